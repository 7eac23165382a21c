// What the parts of a table's or a view's metadata must obey, so that engines can load it: the
// specification's rules, and those that Java, PyIceberg or DuckDB add when they parse. Each check
// throws kInvalidArgument.
#pragma once
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "iceberg/table_metadata.h"

namespace tarn::iceberg {

template <typename... Args>
void Require(bool holds, fmt::format_string<Args...> format, Args&&... args) {
  if (!holds) throw Error(ErrorCode::kInvalidArgument, format, std::forward<Args>(args)...);
}

// Higher ids are reserved for metadata columns.
inline constexpr int32_t kMaxColumnId = 2147483447;
// Java refuses logs that run backward by more than this.
inline constexpr int64_t kClockSkewMs = 60'000;

// A schema's columns at every depth. It points into the schema, and refuses one in which an id or
// a dotted path is repeated.
class ColumnIndex {
 public:
  struct Column {
    const Field* field;
    const Column* parent;  // null at the top
    std::string path;

    bool InListOrMap() const;
  };

  explicit ColumnIndex(const Schema& schema);
  ColumnIndex(const ColumnIndex&) = delete;

  // These return null if there is none.
  const Column* Find(int32_t id) const;
  const Column* Find(std::string_view path) const;

  int32_t highest_id() const { return highest_id_; }

 private:
  void Add(const Type& type, const Column* parent);

  std::unordered_map<int32_t, Column> by_id_;
  std::unordered_map<std::string_view, const Column*> by_path_;
  size_t path_bytes_ = 0;
  int32_t highest_id_ = 0;
};

// Returns the highest column id.
int32_t CheckSchema(const Schema& schema, int format_version);

// How strictly a spec or an order is held to the current schema.
enum class Standing : uint8_t {
  kRetired,  // its columns may have been dropped
  kDefault,
  kNew,  // as kDefault, and Tarn must know its transforms
};
void CheckSpec(const PartitionSpec& spec, const ColumnIndex& columns, Standing standing);
void CheckSortOrder(const SortOrder& order, const ColumnIndex& columns, Standing standing);

// Checks every spec and order against the current schema.
void CheckLayout(const TableMetadata& metadata);

void CheckSnapshot(const Snapshot& snapshot);
void CheckRef(std::string_view name, const SnapshotRef& ref);
void CheckUuid(std::string_view uuid);

// Returns `location` without trailing slashes.
std::string CheckedLocation(std::string_view location);

// Checks the value of a table property that engines parse whenever they load or commit.
void CheckProperty(std::string_view key, std::string_view value);

// What a new table stores of the properties that it is given.
StringMap StoredProperties(StringMap properties);

// Returns `fallback` if the property is not set.
int32_t IntegerProperty(const StringMap& properties, std::string_view key, int32_t fallback);

// These two read the JSON that a field and a property carry as text.
void CheckDefaults(const Field& field, int format_version);
void CheckNameMapping(std::string_view json);

}  // namespace tarn::iceberg
