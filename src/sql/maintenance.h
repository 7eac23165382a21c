// What the statements that look after a table share.
#pragma once
#include "sql/helpers.h"

namespace tarn::sql {

// A managed table takes MODIFY. Any other is for its owner, as Tarn is not alone in its folder.
inline void AuthorizeMaintenance(Session& session, const catalog::RelationName& name) {
  const catalog::Securable table = catalog::Securable::Of(name);
  Authorize(session, catalog::Action::kModify, table);
  const auto row = session.catalog.relations().Find(name);
  if (!row || row->managed_folder.empty()) Authorize(session, catalog::Action::kAlter, table);
}

}  // namespace tarn::sql
