// Who may see and change principals and their secrets.
#pragma once
#include <optional>
#include <string>

#include "sql/statement.h"

namespace tarn::sql {

// For what only admins may do.
inline catalog::Principals& Authorized(Session& session, catalog::Action action) {
  session.catalog.access().Authorize(session.caller, action, catalog::Securable::Metastore());
  return session.catalog.principals();
}

// For what a principal may also do to itself. `holder_id` is absent if there is no such principal
// or secret, which only admins get to learn.
inline void AuthorizeUnlessOwn(Session& session, catalog::Action action,
                               const std::optional<std::string>& holder_id) {
  const catalog::Principal& principal = session.caller.principal;
  if (holder_id != principal.id || (Writes(action) && principal.read_only)) {
    Authorized(session, action);
    return;
  }
  session.catalog.ledger().audit().Record(session.caller, Writes(action) ? "administer" : "observe",
                                          "PRINCIPAL " + catalog::QuoteName(principal.name),
                                          catalog::Audit::Outcome::kAllowed, "its own");
}

}  // namespace tarn::sql
