// The statements that change rows, once parsed. Each writes its files and returns the change to
// commit. They authorise what their queries read, but not the target. Texts are in Tarn's dialect.
#pragma once
#include <optional>
#include <string>
#include <vector>

#include "query/cursor.h"
#include "query/row_changes.h"

namespace tarn::query {

// An expression, or nullopt for DEFAULT.
using GivenValue = std::optional<std::string>;

struct Insert {
  bool overwrite = false;
  std::string replace_where;
  // PARTITION (name [= value], ...): one with no value takes it from the rows.
  std::vector<std::pair<std::string, std::string>> partition;
  std::vector<std::string> columns;
  bool by_name = false;
  // One of the two.
  std::string query;
  std::vector<std::vector<GivenValue>> values;
};

struct Setting {
  Path column;  // it may start with the target's alias, and go on into a struct
  GivenValue value;
};

// One of MERGE's WHEN clauses.
struct Clause {
  enum class When : uint8_t { kMatched, kNotMatched, kNotMatchedBySource };

  When when = When::kMatched;
  std::string condition;
  bool deletes = false;  // or else it updates, or for kNotMatched inserts
  std::vector<Setting> settings;
  bool star = false;  // every column but those in `except` is set from the source
  std::vector<std::string> except;
};

struct Merge {
  std::string source;  // a query
  std::string source_alias;
  std::string condition;
  std::vector<Clause> clauses;
};

// What the statement calls its target, and the version that it works on.
struct Target {
  std::string alias;
  const table::Snapshot& snapshot;
};

Modified RunInsert(Query& query, const Target& target, const Insert& insert);
// For these two, an empty condition takes every row.
Modified RunDelete(Query& query, const Target& target, const std::string& condition);
Modified RunUpdate(Query& query, const Target& target, const std::vector<Setting>& settings,
                   const std::string& condition);
Modified RunMerge(Query& query, const Target& target, const Merge& merge);

}  // namespace tarn::query
