// What Delta requires of a table's shape. Each check throws kInvalidArgument, with the cure.
#pragma once
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "delta/shape.h"
#include "delta/state.h"

namespace tarn::delta {

// For a table that Spark only reads: it is Spark's writer, and not the protocol, that wants column
// mapping for a name with a space in it.
inline constexpr std::string_view kAnyColumnNameProperty = "tarn.anyColumnName";

// The features that its columns need.
FeatureSet FeaturesFor(const Definition& definition);

std::vector<std::string> PartitionNames(const Definition& definition);
// From the names that a user typed, to the schema's logical names.
std::vector<std::string> ResolvePartitioning(const Type& columns,
                                             const std::vector<std::string>& names);
// The same, to physical names.
std::vector<ColumnPath> ResolveClustering(const Type& columns,
                                          const std::vector<ColumnPath>& paths);

void CheckShape(const Shape& shape);
// With `afresh`, none of the table's files stays.
void CheckSuccession(const Shape& before, const Shape& after, bool afresh);
// For the files that stay when a table goes from `before` to `after`.
void CheckFilesFit(const Shape& before, const Shape& after, std::span<const FilePtr> files);

// Other writers allow more, so these apply only to what is being set.
void CheckNewColumn(const Definition& definition, const ColumnPath& column);
void CheckUniForm(const Shape& shape);
void CheckStatsColumns(const Definition& definition);

// For an entry of a column's delta.typeChanges, under IcebergCompat.
void CheckIcebergWidening(const ColumnPath& column, std::string_view from, std::string_view to);

}  // namespace tarn::delta
