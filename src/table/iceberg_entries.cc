#include "table/iceberg_entries.h"

#include <limits>

#include "avro/binary.h"
#include "base/error.h"
#include "schema/string_bounds.h"

namespace tarn::table {
namespace {

// How much of a bound a manifest may hold: nothing, or so many characters or bytes.
constexpr int64_t kNoMetrics = -1;
constexpr int64_t kCountsOnly = 0;
constexpr int64_t kDefaultLength = 16;

int64_t BoundLength(const StringMap& properties, const std::string& path) {
  auto setting = Lookup(properties, "write.metadata.metrics.column." + path);
  if (!setting) setting = Lookup(properties, "write.metadata.metrics.default");
  const std::string mode = AsciiLower(setting.value_or(""));
  if (mode == "none") return kNoMetrics;
  if (mode == "counts") return kCountsOnly;
  if (mode == "full") return std::numeric_limits<int32_t>::max();
  constexpr std::string_view kTruncate = "truncate(";
  if (!mode.starts_with(kTruncate) || !mode.ends_with(')')) return kDefaultLength;
  return ParseInteger<uint32_t>(mode.substr(kTruncate.size(), mode.size() - kTruncate.size() - 1))
      .value_or(kDefaultLength);
}

ColumnStats Shorten(ColumnStats stats, const Type& type, int64_t length) {
  if (length == kCountsOnly) return {.null_count = stats.null_count};
  const bool is_text = type.kind == TypeKind::kString;
  if (!is_text && type.kind != TypeKind::kBinary) return stats;
  const auto prefix = [&](std::string_view whole) {
    return is_text ? Utf16Prefix(whole, length) : whole.substr(0, length);
  };
  if (auto* lower = std::get_if<std::string>(&stats.lower)) lower->resize(prefix(*lower).size());
  if (const auto* upper = std::get_if<std::string>(&stats.upper);
      upper && prefix(*upper) != *upper) {
    stats.upper = is_text ? StringAbove(prefix(*upper)) : BytesAbove(prefix(*upper));
  }
  return stats;
}

// A column with bounds has no NaN, which Java assumes only if a count says so.
const iceberg::EntryExtras* CountNans(std::span<const iceberg::MetricsColumn> columns,
                                      std::span<const ColumnStats> stats,
                                      iceberg::EntryBatch& batch) {
  std::string array;
  for (size_t i = 0; i < columns.size(); ++i) {
    const TypeKind kind = columns[i].type->kind;
    if ((kind != TypeKind::kFloat && kind != TypeKind::kDouble) || IsNull(stats[i].upper)) continue;
    for (const int64_t number : {1, columns[i].id, 0}) avro::AppendLong(number, array);  // a block
  }
  if (array.empty()) return &iceberg::kNoExtras;
  avro::AppendLong(0, array);
  return batch.KeepExtras({.nan_value_counts = batch.Keep(array)});
}

}  // namespace

iceberg::EntryBatch NewFileEntries(const IcebergFiles& files, const Layout& layout,
                                   std::span<const NewFile> added) {
  iceberg::EntryBatch batch;
  if (added.empty()) return batch;
  std::vector<iceberg::MetricsColumn> columns;
  std::vector<int64_t> lengths;
  VisitFields(layout.columns, [&](const Field& field, const std::string& path) {
    const int64_t length = BoundLength(layout.properties, path);
    if (field.type.kind >= TypeKind::kVariant || length == kNoMetrics) return;
    columns.push_back({.id = field.id, .type = &field.type});
    lengths.push_back(length);
  });
  const std::vector<Type> types =
      iceberg::PartitionTypes(layout.Spec(layout.default_spec_id), {.columns = layout.columns});
  for (const NewFile& file : added) {
    if (file.partition.size() != types.size()) {
      throw Error(ErrorCode::kInternal, "the partition of {} does not fit the spec", file.url);
    }
    std::vector<ColumnStats> stats(columns.size());
    for (size_t i = 0; i < columns.size(); ++i) {
      const auto found = file.stats.find(columns[i].id);
      if (found != file.stats.end())
        stats[i] = Shorten(found->second, *columns[i].type, lengths[i]);
    }
    std::string partition;
    iceberg::EncodePartition(types, file.partition, partition);
    batch.entries.push_back({.file_path = batch.Keep(files.Spell(file.url)),
                             .file_format = "PARQUET",
                             .partition = batch.Keep(partition),
                             .record_count = file.record_count,
                             .file_size_in_bytes = file.size,
                             .metrics = EncodeMetrics(columns, stats, file.record_count, batch),
                             .extras = CountNans(columns, stats, batch)});
  }
  return batch;
}

}  // namespace tarn::table
