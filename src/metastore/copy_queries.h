// The folders that hold the copies of Compatibility Mode. No two overlap.
#pragma once
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "metastore/connection.h"

namespace tarn::metastore {

// The setting of a table that holds its copy's id.
inline constexpr std::string_view kCopySetting = "compatibility";

struct CopyRow {
  std::string id;
  std::string url;
  bool ended = false;    // its files are being deleted
  std::string progress;  // a JSON object
};

std::optional<CopyRow> FindCopy(Connection& db, std::string_view id);
// Those at, above or beneath `url`.
std::vector<CopyRow> FindCopies(Connection& db, std::string_view url);
std::vector<CopyRow> ListCopies(Connection& db);
void PutCopy(Connection& db, const CopyRow& row);
void DeleteEndedCopy(Connection& db, std::string_view id);
// True if a table that is not dropped has this copy. It looks at every securable.
bool IsCopyWanted(Connection& db, std::string_view id);

}  // namespace tarn::metastore
