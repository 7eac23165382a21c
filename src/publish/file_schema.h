// The columns that a Parquet file really holds.
#pragma once
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "schema/type.h"

namespace tarn::publish {

// How a leaf's values are stored, where that is not simply as Iceberg stores its type.
enum class Storage : uint8_t {
  kStandard,
  kInt96,
  kMilliseconds,
  kNanoseconds,
  kUnsigned,
  kFixedLength,
  kAllNull,
  kForeign,  // no Delta type is stored so
};

struct StoredField {
  std::string name;          // "element", "key" or "value" in a list or map
  std::string written_name;  // what the file calls it
  std::optional<int32_t> id;
  Type type;  // without its fields, which are `members`
  Storage storage = Storage::kStandard;
  std::string description;  // of a leaf's type, for messages
  int leaf = -1;            // a leaf's position among the file's leaves
  bool is_integer = false;  // a leaf that is physically INT32 or INT64
  std::vector<StoredField> members;
};

// True if the field, or any beneath it, has an id.
bool HasAnyId(const StoredField& field);

struct FileSchema {
  StoredField root;
  // The forms from before the Parquet specification settled on one.
  bool has_old_lists = false;
  bool has_old_maps = false;
  // What lists call their repeated groups, if not "list". DuckDB takes that for the element's name.
  std::set<std::string> list_group_names;
  bool has_int96 = false;
  bool has_null_type = false;  // a leaf whose type allows only nulls
};

// Throws kCorrupt.
FileSchema ParseFileSchema(std::string_view footer);

// What a file's writer did that its schema does not show.
struct WriterHabits {
  bool view_types = false;     // its Arrow schema has string_view or binary_view
  bool new_encodings = false;  // those that came with Parquet's version 2 pages
};

// A footer that Arrow cannot read shows none.
WriterHabits FindWriterHabits(std::string_view footer);

}  // namespace tarn::publish
