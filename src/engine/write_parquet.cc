#include "engine/write_parquet.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/builder_binary.h>
#include <arrow/array/util.h>
#include <arrow/extension/uuid.h>
#include <arrow/record_batch.h>
#include <parquet/metadata.h>
#include <parquet/statistics.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "engine/variants.h"
#include "storage/parquet_file.h"

namespace tarn::engine {
namespace {

using enum TypeKind;

// One for each of the file's leaf columns: null for those that get no statistics.
void ListLeaves(const Field& field, bool repeated, std::vector<const Field*>& leaves) {
  if (field.type.kind == kVariant) {
    leaves.insert(leaves.end(), 2, nullptr);
  } else if (!field.type.IsNested()) {
    leaves.push_back(repeated ? nullptr : &field);
  }
  for (const Field& member : field.type.fields) {
    ListLeaves(member, repeated || field.type.kind != kStruct, leaves);
  }
}

Value ParseBound(const Type& type, parquet::Type::type physical, const std::string& bytes) {
  if (type.kind != kDecimal || physical == parquet::Type::FIXED_LEN_BYTE_ARRAY) {
    return ParseBinaryValue(type, bytes);
  }
  return ParseTwosComplement(std::string(bytes.rbegin(), bytes.rend()));
}

// DuckDB gives no bounds to a row group that has NaN, or a long string that it cannot cut.
ColumnStats ReadStats(std::span<const std::unique_ptr<parquet::RowGroupMetaData>> groups, int leaf,
                      const Type& type) {
  ColumnStats stats{.null_count = 0};
  bool bounded = true;
  for (const auto& group : groups) {
    const auto chunk = group->ColumnChunk(leaf);
    const auto found = chunk->encoded_statistics();
    if (!found || !found->has_null_count) return {};
    *stats.null_count += found->null_count;
    if (found->null_count == group->num_rows()) continue;
    bounded &= found->has_min && found->has_max;
    if (!bounded) continue;
    const Value lower = ParseBound(type, chunk->type(), found->min());
    const Value upper = ParseBound(type, chunk->type(), found->max());
    bounded &= !IsNan(lower) && !IsNan(upper);
    if (IsNull(stats.lower) || ValueLess(lower, stats.lower)) stats.lower = lower;
    if (ValueLess(stats.upper, upper)) stats.upper = upper;
  }
  if (!bounded) return {.null_count = stats.null_count};
  // DuckDB takes the two zeros for equal, and Iceberg does not.
  if (stats.lower == Value(0.0)) stats.lower = -0.0;
  if (stats.upper == Value(0.0)) stats.upper = 0.0;
  return stats;
}

using Data = std::shared_ptr<arrow::ArrayData>;

Data ToFixed(const Data& data, int32_t length) {
  arrow::FixedSizeBinaryBuilder builder(arrow::fixed_size_binary(length));
  for (const auto value : arrow::BinaryArray(data)) {
    Check(value ? builder.Append(*value) : builder.AppendNull(), "a fixed column");
  }
  return Check(builder.Finish(), "a fixed column")->data();
}

// Opens those that are sealed. Both members become required.
void FinishVariants(const arrow::StructArray& written, arrow::ArrayData& finished) {
  // DuckDB says of every variant that the keys in its metadata are sorted, and they need not be.
  constexpr char kSorted = 0x10;
  const arrow::BinaryArray metadata(written.field(0)->data());
  const arrow::BinaryArray values(written.field(1)->data());
  std::array<arrow::BinaryBuilder, 2> builders;
  std::string unsorted;
  for (int64_t i = 0; i < written.length(); ++i) {
    std::optional<VariantBytes> bytes = OpenVariant(values.GetView(i));
    if (!bytes) {
      unsorted = metadata.GetView(i);
      if (!unsorted.empty()) unsorted[0] &= ~kSorted;
      bytes = {unsorted, values.GetView(i)};
    }
    Check(builders[0].Append(bytes->metadata), "a variant column");
    Check(builders[1].Append(bytes->value), "a variant column");
  }
  arrow::FieldVector fields = written.type()->fields();
  for (size_t i = 0; i < builders.size(); ++i) {
    fields[i] = fields[i]->WithNullable(false);
    finished.child_data[i] = Check(builders[i].Finish(), "a variant column")->data();
  }
  finished.type = arrow::struct_(fields);
}

Data Retype(const Data& original, const Type& type) {
  if (type.kind == kFixed) return ToFixed(original, type.precision);
  const Data data = original->Copy();
  arrow::FieldVector fields = data->type->fields();
  const auto retype_child = [&](size_t i, const Type& child) {
    data->child_data[i] = Retype(data->child_data[i], child);
    fields[i] = fields[i]->WithType(data->child_data[i]->type);
  };
  if (type.kind == kTimestampTzNs) {
    data->type = arrow::timestamp(arrow::TimeUnit::NANO, "UTC");
  } else if (type.kind == kUuid) {
    data->type = arrow::extension::uuid();
  } else if (type.kind == kVariant) {
    FinishVariants(arrow::StructArray(original), *data);
  } else if (type.kind == kMap) {
    retype_child(0, {.kind = kStruct, .fields = type.fields});
    data->type = std::make_shared<arrow::MapType>(fields[0]);
  } else if (type.IsNested()) {
    for (size_t i = 0; i < fields.size(); ++i) retype_child(i, type.fields[i].type);
    data->type = type.kind == kList ? arrow::list(fields[0]) : arrow::struct_(fields);
  }
  return data;
}

std::shared_ptr<arrow::RecordBatch> Retype(const arrow::RecordBatch& batch, const Type& stored) {
  arrow::FieldVector fields = batch.schema()->fields();
  std::vector<Data> columns = batch.column_data();
  for (size_t i = 0; i < columns.size(); ++i) {
    columns[i] = Retype(columns[i], stored.fields[i].type);
    fields[i] = fields[i]->WithType(columns[i]->type);
  }
  return arrow::RecordBatch::Make(arrow::schema(fields), batch.num_rows(), columns);
}

}  // namespace

table::NewFile DescribeFile(ObjectStore& store, const std::string& url, const Type& stored,
                            const std::set<int>& unbounded_leaves) {
  table::NewFile file{.url = url, .size = store.Stat(url).value().size};
  const ParquetReader reader(store, url, file.size);
  const parquet::FileMetaData& footer = reader.metadata();
  file.record_count = footer.num_rows();
  std::vector<const Field*> leaves;
  for (const Field& column : stored.fields) ListLeaves(column, false, leaves);
  if (std::ssize(leaves) != footer.num_columns()) {
    throw Error(ErrorCode::kInternal, "a new file has {} columns, and not {}", footer.num_columns(),
                leaves.size());
  }
  std::vector<std::unique_ptr<parquet::RowGroupMetaData>> groups;
  for (int i = 0; i < footer.num_row_groups(); ++i) groups.push_back(footer.RowGroup(i));
  for (int i = 0; i < footer.num_columns(); ++i) {
    if (leaves[i] == nullptr) continue;
    ColumnStats& stats = file.stats[leaves[i]->id] = ReadStats(groups, i, leaves[i]->type);
    if (unbounded_leaves.contains(i)) stats = {.null_count = stats.null_count};
  }
  return file;
}

bool NeedsRetyping(table::Format format, const Type& stored) {
  if (stored.kind == kDecimal) {
    // COPY gives all of these 16 bytes, where Iceberg demands the fewest.
    return format == table::Format::kIceberg && stored.precision > 18 && stored.precision < 36;
  }
  return stored.kind == kFixed || stored.kind == kTimestampTzNs || stored.kind == kVariant ||
         std::ranges::any_of(stored.fields,
                             [&](const Field& field) { return NeedsRetyping(format, field.type); });
}

int64_t CopyRetyped(ObjectStore& store, const table::NewFile& file, const Type& stored,
                    const std::string& url) {
  constexpr int64_t kBatchRows = 4096;
  ParquetReader reader(store, file.url, file.size);
  reader.ScanAll(kBatchRows);
  std::optional<ParquetWriter> writer;
  while (const auto batch = reader.Next()) {
    const auto retyped = Retype(*batch, stored);
    if (!writer) writer.emplace(store, url, retyped->schema());
    writer->Write(*retyped);
  }
  return writer.value().Commit();
}

}  // namespace tarn::engine
