// The daily counts of how tables are used.
#pragma once
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "metastore/connection.h"

namespace tarn::metastore {

struct Use {
  enum class Kind : uint8_t { kRead = 0, kWrite = 1, kFilter = 2 };

  Kind kind = Kind::kRead;
  std::string table_key;
  std::string detail;  // a write's source, as a key, or a filter's column
  std::string principal;
  bool outside = false;  // by an engine, rather than Tarn's own SQL
  int64_t day = 0;

  auto operator<=>(const Use&) const = default;
};

struct Tally {
  Use use;
  int64_t count = 0;
  int64_t last_ms = 0;
};

void AddTally(Connection& db, const Use& use, int64_t count, int64_t last_ms);
// An empty key stands for every table.
std::vector<Tally> LoadTallies(Connection& db, Use::Kind kind, int64_t since_ms,
                               std::string_view table_key);
// When each table was last used so, by its key.
std::map<std::string, int64_t> LoadLastUses(Connection& db, Use::Kind kind);
void DeleteTalliesBefore(Connection& db, int64_t ms);

}  // namespace tarn::metastore
