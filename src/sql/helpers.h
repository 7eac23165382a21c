// What the statements on catalogs, schemas and tables share.
#pragma once
#include <functional>

#include "catalog/await.h"
#include "sql/statement.h"

namespace tarn::sql {

// For IF EXISTS and IF NOT EXISTS: runs `work`, and if `allowed`, lets it fail with `code`.
inline Result Unless(bool allowed, ErrorCode code, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    if (!allowed || error.code() != code) throw;
  }
  return {};
}

inline void Authorize(Session& session, catalog::Action action, const catalog::Securable& object) {
  session.catalog.access().Authorize(session.caller, action, object);
}

inline bool MaySee(const Session& session, const catalog::Securable& object) {
  return session.catalog.access().Allows(session.caller, catalog::Action::kBrowse, object);
}

// Throws unless the caller may browse this schema or catalog, and it exists.
void Browse(Session& session, const catalog::NamespaceName& name);

// "[a=1, b=2]"
std::string PropertiesText(const StringMap& properties);

// One row for each, or no result if there are none.
Result Notices(const std::vector<std::string>& notices);

using catalog::Await;

}  // namespace tarn::sql
