// What the statements that look after a table share.
#pragma once
#include "catalog/refreshed.h"
#include "sql/helpers.h"

namespace tarn::sql {

// Nobody may modify a streaming table or a materialized view, so its owner looks after it.
inline catalog::Action ActionToMaintain(Session& session, const catalog::RelationName& name) {
  const bool is_plain = catalog::RefreshedKind(session.catalog.grants(), name).empty();
  return is_plain ? catalog::Action::kModify : catalog::Action::kAlter;
}

// A managed table takes MODIFY. Any other is for its owner, as Tarn is not alone in its folder.
inline void AuthorizeMaintenance(Session& session, const catalog::RelationName& name) {
  const catalog::Securable table = catalog::Securable::Of(name);
  Authorize(session, ActionToMaintain(session, name), table);
  const auto row = session.catalog.relations().Find(name);
  if (!row || row->managed_folder.empty()) Authorize(session, catalog::Action::kAlter, table);
}

}  // namespace tarn::sql
