#include "delta/shape_rules.h"

#include <algorithm>

#include "base/error.h"
#include "delta/column_references.h"

namespace tarn::delta {
namespace {

constexpr size_t kMaxClusteringColumns = 4;
constexpr const char* kPurge =
    "run ALTER TABLE ... SET TBLPROPERTIES ('delta.enableDeletionVectors' = 'false') and then "
    "REORG TABLE ... APPLY (PURGE); or use delta.enableIcebergCompatV3, which allows them";

template <typename... Args>
[[noreturn]] void Refuse(std::string cure, fmt::format_string<Args...> why, Args&&... args) {
  throw Error(ErrorCode::kInvalidArgument, why, std::forward<Args>(args)...)
      .WithHint(std::move(cure));
}

std::vector<const Field*> GetPath(const Type& columns, const ColumnPath& path) {
  std::vector<const Field*> fields = FollowPath(columns, path, &Field::name);
  if (fields.empty()) Refuse("check its spelling", "the table has no column {}", FormatPath(path));
  return fields;
}

// Only a literal starts with a digit, a sign or a quote, or with a type's name and then a quote.
bool IsLiteral(std::string_view sql) {
  const std::vector<ColumnPath> words = ColumnReferences(sql);
  const std::string lower = AsciiLower(Trim(sql));
  const bool quoted = lower.ends_with('\'') || lower.ends_with('"');
  if (words.size() > 1) return false;
  if (words.empty() || quoted) return quoted;
  return lower == "null" || lower == "true" || lower == "false" ||
         lower.find_first_of("+-.0123456789") == 0;
}

void CheckIcebergCompat(const Shape& shape, int version) {
  const Definition& definition = shape.definition;
  if (definition.column_mapping == ColumnMapping::kNone) {
    Refuse("set delta.columnMapping.mode to 'name', or leave it out",
           "IcebergCompatV{} needs column mapping", version);
  }
  if (version == 3 && !shape.TracksRows())
    Refuse("leave delta.enableRowTracking on", "IcebergCompatV3 needs row tracking");
  if (version == 1 && shape.protocol.Has("deletionVectors")) {
    Refuse("use delta.enableIcebergCompatV2 or V3",
           "IcebergCompatV1 does not allow the feature deletionVectors");
  }
  if (version == 2 && shape.MarksDeletedRows())
    Refuse(kPurge, "IcebergCompatV2 does not allow deletion vectors, and they are enabled");
  VisitFields(definition.columns, [&](const Field& field, const std::string& path) {
    const TypeKind kind = field.type.kind;
    if (kind == TypeKind::kUnknown || (kind == TypeKind::kVariant && version < 3) ||
        ((kind == TypeKind::kList || kind == TypeKind::kMap) && version < 2)) {
      Refuse(kind == TypeKind::kUnknown ? "drop the column" : "use a later IcebergCompat version",
             "IcebergCompatV{} does not allow column {}, of type {}", version, path,
             kind == TypeKind::kUnknown ? "void" : TypeName(field.type));
    }
  });
  for (const auto& [place, rules] : definition.column_rules) {
    if (version == 3 && !rules.default_value.empty() && !IsLiteral(rules.default_value)) {
      Refuse("use a literal, or delta.enableIcebergCompatV2",
             "IcebergCompatV3 does not allow the default {:.80}", rules.default_value);
    }
  }
}

std::string_view ModeName(const Shape& shape) {
  const ColumnMapping mode = shape.definition.column_mapping;
  return mode == ColumnMapping::kNone ? "none" : mode == ColumnMapping::kId ? "id" : "name";
}

}  // namespace

FeatureSet FeaturesFor(const Definition& definition) {
  FeatureSet features;
  VisitFields(definition.columns, [&](const Field& field, const std::string&) {
    if (field.type.kind == TypeKind::kTimestamp) features.emplace("timestampNtz");
    if (field.type.kind == TypeKind::kVariant) features.emplace("variantType");
  });
  for (const auto& [place, rules] : definition.column_rules) {
    if (!rules.generated_as.empty()) features.emplace("generatedColumns");
    if (!rules.default_value.empty()) features.emplace("allowColumnDefaults");
  }
  return features;
}

std::vector<std::string> PartitionNames(const Definition& definition) {
  std::vector<std::string> names;
  for (const size_t position : definition.partition_columns)
    names.push_back(definition.columns.fields[position].name);
  return names;
}

std::vector<std::string> ResolvePartitioning(const Type& columns,
                                             const std::vector<std::string>& names) {
  std::vector<std::string> resolved;
  for (const std::string& name : names) {
    const std::string& spelled = GetPath(columns, {name})[0]->name;
    if (std::ranges::count(resolved, spelled) > 0)
      Refuse("list it once", "partition column {} is listed twice", name);
    resolved.push_back(spelled);
  }
  return resolved;
}

std::vector<ColumnPath> ResolveClustering(const Type& columns,
                                          const std::vector<ColumnPath>& paths) {
  if (paths.size() > kMaxClusteringColumns) {
    Refuse("keep those that queries filter by most",
           "a Delta table has at most {} clustering columns", kMaxClusteringColumns);
  }
  std::vector<ColumnPath> resolved;
  for (const ColumnPath& path : paths) {
    ColumnPath physical;
    for (const Field* field : GetPath(columns, path)) {
      physical.push_back(field->physical_name);
      const TypeKind kind = field->type.kind;
      const bool has_bounds = !field->type.IsNested() && kind != TypeKind::kBoolean &&
                              kind != TypeKind::kBinary && kind != TypeKind::kVariant;
      if (physical.size() == path.size() ? !has_bounds : kind != TypeKind::kStruct) {
        Refuse("cluster by numbers, strings, dates or timestamps outside lists and maps",
               "cannot cluster by {}: Delta keeps no bounds for a {}", FormatPath(path),
               TypeName(field->type));
      }
    }
    if (std::ranges::count(resolved, physical) > 0)
      Refuse("list it once", "clustering column {} is listed twice", FormatPath(path));
    resolved.push_back(std::move(physical));
  }
  return resolved;
}

void CheckShape(const Shape& shape) {
  const Definition& definition = shape.definition;
  if (definition.columns.fields.size() == definition.partition_columns.size())
    Refuse("add one", "a Delta table needs a column that is not a partition column");
  if (shape.protocol.Has("clustering") && !definition.partition_columns.empty()) {
    Refuse("use one of CLUSTER BY and PARTITIONED BY, in a new table if this one has the other",
           "a Delta table that has the feature clustering cannot be partitioned");
  }
  if (shape.TracksRows() && !shape.AssignsRowIds()) {
    Refuse("set one of them to false",
           "delta.enableRowTracking and delta.rowTrackingSuspended cannot both be true");
  }
  for (const char* name : {"_change_type", "_commit_version", "_commit_timestamp"}) {
    if (shape.HasChangeDataFeed() && !FollowPath(definition.columns, {name}, &Field::name).empty())
      Refuse("rename the column", "the change data feed reserves the column name {}", name);
  }
  if (const int version = shape.IcebergCompatVersion()) CheckIcebergCompat(shape, version);
}

void CheckSuccession(const Shape& before, const Shape& after, bool afresh) {
  const std::string_view from = ModeName(before);
  const std::string_view to = ModeName(after);
  if (!afresh && from != to && !(from == "none" && to == "name")) {
    Refuse(from == "none" ? "use 'name'" : "rewrite the table with CREATE OR REPLACE TABLE",
           "delta.columnMapping.mode cannot go from '{}' to '{}', as the table's files would no "
           "longer be read rightly",
           from, to);
  }
  const std::vector<std::string> partitioning = PartitionNames(before.definition);
  if (afresh && after.IcebergCompatVersion() > 0 && !partitioning.empty() &&
      partitioning != PartitionNames(after.definition)) {
    Refuse("keep the partition columns, or drop the table first",
           "IcebergCompatV{} does not allow a table's partitioning to change",
           after.IcebergCompatVersion());
  }
}

void CheckFilesFit(const Shape& before, const Shape& after, std::span<const FilePtr> files) {
  if (after.IcebergCompatVersion() != 2 || before.IcebergCompatVersion() == 2) return;
  const auto count = std::ranges::count_if(
      files, [](const FilePtr& file) { return file->deletion_vector.has_value(); });
  if (count == 0) return;
  Refuse(kPurge, "IcebergCompatV2 does not allow deletion vectors, and {} of the table's files {}",
         count, count == 1 ? "has one" : "have one");
}

void CheckNewColumn(const Definition& definition, const ColumnPath& column) {
  if (definition.column_mapping != ColumnMapping::kNone) return;
  if (definition.Enables(kAnyColumnNameProperty)) return;
  const auto check = [](const Field& field, const std::string&) {
    if (field.name.find_first_of(" ,;{}()\n\t=") == std::string::npos) return;
    Refuse("rename it, or set the property delta.columnMapping.mode to 'name'",
           "the column name {:?} has a space or one of ,;{{}}()=, which needs column mapping",
           field.name);
  };
  const Field& field = *GetPath(definition.columns, column).back();
  check(field, "");
  VisitFields(field.type, check);
}

void CheckUniForm(const Shape& shape) {
  const auto formats =
      Lookup(shape.definition.configuration, "delta.universalFormat.enabledFormats");
  if (formats != "iceberg" || shape.IcebergCompatVersion() > 0) return;
  Refuse("set delta.enableIcebergCompatV2, or V3, to 'true' with it",
         "delta.universalFormat.enabledFormats = 'iceberg' needs IcebergCompat");
}

void CheckStatsColumns(const Definition& definition) {
  const auto named = Lookup(definition.configuration, "delta.dataSkippingStatsColumns");
  for (const ColumnPath& path : ColumnReferences(named.value_or(""))) {
    const Field* outermost = GetPath(definition.columns, path)[0];
    if (definition.IsPartitionColumn(outermost - definition.columns.fields.data()))
      Refuse("leave it out", "partition column {} has no statistics", FormatPath(path));
  }
}

void CheckIcebergWidening(const ColumnPath& column, std::string_view from, std::string_view to) {
  const auto from_decimal = ParsePrimitiveType(from.starts_with("decimal") ? from : "");
  const auto to_decimal = ParsePrimitiveType(to.starts_with("decimal") ? to : "");
  if (from == "float" || to == "short" || to == "integer" || to == "long" ||
      (from_decimal && to_decimal && IsSameOrPromotion(*from_decimal, *to_decimal))) {
    return;
  }
  Refuse("rewrite the table with CREATE OR REPLACE TABLE ... AS SELECT",
         "IcebergCompat does not allow column {}, which was widened from {} to {}",
         FormatPath(column), from, to);
}

}  // namespace tarn::delta
