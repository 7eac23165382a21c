#include "verify/rows.h"

#include <algorithm>

#include "verify/digest.h"

namespace tarn::verify {
namespace {

class RowComparer {
 public:
  RowComparer(const iceberg::ManifestEntry& entry, Differences& differences)
      : entry_(entry), differences_(differences) {}

  void Compare(const ColumnDigest& delta, const ColumnDigest& iceberg, bool repeated) {
    if (delta.checksum != iceberg.checksum) {
      Differ(iceberg, "has other values in Iceberg than in Delta");
      return;
    }
    const Field& field = *iceberg.source.field;
    if (field.required && iceberg.nulls > 0) Differ(iceberg, "holds nulls, but is required");
    if (!field.type.IsNested() && field.type.kind != TypeKind::kVariant && !repeated) {
      with_statistics_.push_back(&iceberg);
    }
    for (size_t i = 0; i < delta.members.size(); ++i) {
      Compare(delta.members[i], iceberg.members[i],
              repeated || field.type.kind != TypeKind::kStruct);
    }
  }

  // Where a file has a partition column, some readers take that rather than the manifest's value.
  void ComparePartition(const ColumnDigest& column, const Value& value) {
    if (!column.source.position) return;
    bool same =
        column.nulls == 0 && column.nans == 0 && column.least == value && column.greatest == value;
    if (IsNull(value)) same = column.values == 0;
    if (IsNan(value)) same = column.nans == entry_.record_count;
    if (!same && entry_.record_count > 0) Differ(column, "does not hold its partition's value");
  }

  void CheckStatistics() {
    std::vector<iceberg::MetricsColumn> columns;
    for (const ColumnDigest* column : with_statistics_) {
      columns.push_back({.id = column->source.field->id, .type = &column->source.field->type});
    }
    const std::vector<ColumnStats> claims = iceberg::DecodeMetrics(columns, entry_.metrics);
    const auto counts = iceberg::DecodeCounts(columns, entry_.metrics.value_counts);
    for (size_t i = 0; i < columns.size(); ++i) {
      CheckClaims(*with_statistics_[i], claims[i], counts[i]);
    }
  }

 private:
  void CheckClaims(const ColumnDigest& column, const ColumnStats& claim,
                   std::optional<int64_t> value_count) {
    const int64_t nulls = entry_.record_count - column.values;
    if (claim.null_count.value_or(nulls) != nulls) {
      Differ(column,
             fmt::format("has {} nulls, and its manifest says {}", nulls, *claim.null_count));
    }
    if (value_count.value_or(entry_.record_count) != entry_.record_count) {
      Differ(column, "has a wrong count of values in its manifest");
    }
    if (IsNull(column.least)) return;
    if (!IsNull(claim.lower) && ValueLess(column.least, claim.lower)) {
      Differ(column, "holds a value below its lower bound, so a filter would lose rows");
    }
    if (!IsNull(claim.upper) && ValueLess(claim.upper, column.greatest)) {
      Differ(column, "holds a value above its upper bound, so a filter would lose rows");
    }
  }

  void Differ(const ColumnDigest& column, std::string_view how) {
    differences_.Add("{}: column {} {}", entry_.file_path, column.source.path, how);
  }

  const iceberg::ManifestEntry& entry_;
  Differences& differences_;
  std::vector<const ColumnDigest*> with_statistics_;
};

}  // namespace

int64_t SizeOf(ObjectStore& store, std::string_view url) {
  if (const std::optional<ObjectInfo> object = store.Stat(url)) return object->size;
  throw Error(ErrorCode::kNotFound, "{} is missing", url);
}

int64_t CompareRows(ObjectStore& store, const Columns& columns, const std::string& source,
                    const iceberg::ManifestEntry& entry, Differences& differences) {
  const std::string url(entry.file_path);
  std::vector<Format> formats = {Format::kIceberg};
  if (url == source) formats.push_back(Format::kDelta);
  std::vector<FileDigest> digests =
      DigestFile(store, url, entry.file_size_in_bytes, columns, formats);
  if (url != source) {
    digests.push_back(
        DigestFile(store, source, SizeOf(store, source), columns, {Format::kDelta}).front());
  }
  const FileDigest& iceberg = digests[0];
  const FileDigest& delta = digests[1];
  if (iceberg.rows != delta.rows || iceberg.rows != entry.record_count) {
    differences.Add("{} has {} rows, its manifest says {}, and Delta reads {}", url, iceberg.rows,
                    entry.record_count, delta.rows);
    return iceberg.rows;
  }

  RowComparer comparer(entry, differences);
  const std::vector<size_t>& partitioning = columns.partition_columns;
  const auto partition = iceberg::DecodePartition(columns.partition_types, entry.partition);
  for (size_t i = 0; i < iceberg.columns.size(); ++i) {
    if (const auto found = std::ranges::find(partitioning, i); found != partitioning.end()) {
      comparer.ComparePartition(iceberg.columns[i], partition[found - partitioning.begin()]);
    } else {
      comparer.Compare(delta.columns[i], iceberg.columns[i], /*repeated=*/false);
    }
  }
  try {
    comparer.CheckStatistics();
  } catch (const Error& error) {
    throw error.In(fmt::format("the statistics of {}", url));
  }
  return iceberg.rows;
}

}  // namespace tarn::verify
