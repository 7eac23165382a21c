// All that a table is apart from its files, as a writer sees it.
#pragma once
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "delta/definition.h"
#include "delta/protocol.h"

namespace tarn::delta {

// Names of nested columns, outermost first.
using ColumnPath = std::vector<std::string>;

inline constexpr std::string_view kClusteringDomain = "delta.clustering";
inline constexpr std::string_view kRowIdColumnProperty =
    "delta.rowTracking.materializedRowIdColumnName";
inline constexpr std::string_view kRowVersionColumnProperty =
    "delta.rowTracking.materializedRowCommitVersionColumnName";
inline constexpr std::string_view kTimestampsSinceVersionProperty =
    "delta.inCommitTimestampEnablementVersion";
inline constexpr std::string_view kTimestampsSinceTimeProperty =
    "delta.inCommitTimestampEnablementTimestamp";

struct Shape {
  Definition definition;
  Protocol protocol;
  std::vector<ColumnPath> clustering;  // physical names

  // A feature is active if the protocol has it and its property is true.
  bool IsAppendOnly() const;
  bool HasChangeDataFeed() const;
  bool MarksDeletedRows() const;
  bool HasCommitTimestamps() const;
  bool TracksRows() const;
  // New files get row ids even before row tracking is active.
  bool AssignsRowIds() const;
  // 0 if none is active.
  int IcebergCompatVersion() const;

  // These give `otherwise` for a property that is absent. One that is malformed is taken as absent,
  // or as a retention without end.
  int64_t Integer(std::string_view property, int64_t otherwise) const;
  int64_t RetentionMs(std::string_view property, int64_t otherwise) const;
  // Tombstones older than this at `now_ms` have expired.
  int64_t TombstoneCutoffMs(int64_t now_ms) const;
};

using ShapePtr = std::shared_ptr<const Shape>;

// `clustering` is that domain's configuration, or empty. Throws as ParseDefinition does.
ShapePtr ParseShape(TableActions actions, std::string_view clustering);
std::string ClusteringJson(const std::vector<ColumnPath>& columns);

// The fields along `path`, matched by their `name` in any letter case. Empty if one is missing.
std::vector<const Field*> FollowPath(const Type& columns, const ColumnPath& path,
                                     std::string Field::* name);

// The condition in a column's `delta.invariants`. Throws kCorrupt.
std::string InvariantCondition(const ColumnRules& rules);

// When the table was made, if its metaData action says.
std::optional<int64_t> CreatedMs(const Definition& definition);

}  // namespace tarn::delta
