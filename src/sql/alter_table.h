// Changes to a table's definition that other statements make too.
#pragma once
#include <string>
#include <vector>

#include "sql/statement.h"

namespace tarn::sql {

// All of ALTER TABLE ... SET TBLPROPERTIES, authorisation included. Returns its notices.
std::vector<std::string> SetTableProperties(Session& session, const catalog::RelationName& name,
                                            const StringMap& properties);

}  // namespace tarn::sql
