// What a streaming table or a materialized view is made from. It is among the table's settings in
// the catalog, where the table's readers cannot reach it.
#pragma once
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "catalog/refreshed.h"
#include "table/change.h"

namespace tarn::derived {

inline constexpr size_t kMaxRefreshBytes = 256 << 10;

// AUTO CDC. The definition's query gives the table's columns, then an event's sequence, and then
// whether it deletes its key.
struct Upserts {
  std::string source;  // what follows FROM
  std::vector<std::string> keys;
  std::string sequence;
  std::string flow;  // its name, if CREATE FLOW made it
};

struct RefreshDefinition {
  std::string kind;  // catalog::kStreamingTable or kMaterializedView
  // It grows with each change, so that a refresh which holds an earlier one gives way.
  int64_t generation = 1;
  // Rows that were made in another epoch are made again. Clearing it starts a new one.
  std::string epoch;

  std::string query;  // empty while a streaming table waits for CREATE FLOW
  std::string body;   // the query, or all of an AUTO CDC from its FROM on, as it was written
  // What the query's short names are relative to.
  std::string catalog;
  std::string schema;
  std::optional<Upserts> upserts;

  table::Format format = table::Format::kDelta;
  // As it was declared: there may be no columns, or columns with no type.
  table::Definition table;

  bool IsView() const { return kind == catalog::kMaterializedView; }
  // Takes the other's query, with all that goes with it.
  void TakeQuery(const RefreshDefinition& other);

  std::string ToText() const;
  static RefreshDefinition Parse(std::string_view text);
  // The declared columns and partitions, which only a new table can change.
  std::string LayoutText() const;

  // Nullopt for an ordinary table.
  static std::optional<RefreshDefinition> FindIn(const StringMap& settings);
  // Throws kLimitExceeded past kMaxRefreshBytes.
  void StoreIn(StringMap& settings) const;
};

}  // namespace tarn::derived
