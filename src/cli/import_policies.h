// A source table's row filter and masks, as Tarn's statements.
#pragma once
#include <nlohmann/json_fwd.hpp>

#include <string>
#include <vector>

#include "cli/import_source.h"
#include "cli/import_target.h"

namespace tarn::cli {

struct ImportedPolicy {
  // Why it cannot be carried over, if it cannot.
  std::string obstacle;
  // They create its functions and set it, the filter last: until then the table stays closed.
  std::vector<std::string> statements;

  bool Exists() const { return !obstacle.empty() || !statements.empty(); }
};

// True if the source's description of a table has a row filter or a mask.
bool HasPolicy(const nlohmann::json& table);

// `sql_name` is the table's here. Creates the groups that the policy names.
ImportedPolicy ReadPolicy(ImportSource& source, ImportTarget& target, const nlohmann::json& table,
                          const std::string& full_name, const std::string& sql_name);

}  // namespace tarn::cli
