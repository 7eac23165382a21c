#include "engine/variants.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>
#include <parquet/metadata.h>
#include <parquet/statistics.h>

#include <algorithm>

#include "base/error.h"
#include "base/ids.h"
#include "base/parallel.h"
#include "base/text.h"
#include "engine/nested_sql.h"
#include "engine/sql_text.h"
#include "storage/parquet_file.h"

namespace tarn::engine {
namespace {

constexpr std::string_view kStandIn = "tarn-json-null-6f1c0b9e4d7a42c58e35a09d71b2f4c8";
constexpr int64_t kBatchRows = 4096;
// A row's key is its file's index above its own number.
constexpr int kFileShift = 40;

// A sealed variant holds this, the length of its metadata, that, and its value. No user knows it.
const std::string& Seal() {
  static const std::string seal = RandomUuid();
  return seal;
}
constexpr size_t kLengthDigits = 10;

// JSON's null is the one byte 0, and no other value starts with that.
bool IsJsonNull(std::string_view value) { return value.starts_with('\0'); }

bool MayHoldJsonNull(const parquet::FileMetaData& footer, int leaf) {
  for (int i = 0; i < footer.num_row_groups(); ++i) {
    const auto group = footer.RowGroup(i);
    const auto chunk = group->ColumnChunk(leaf);
    const auto stats = chunk->encoded_statistics();
    if (!stats || !chunk->is_stats_set()) return true;
    if (stats->has_null_count && stats->null_count == chunk->num_values()) continue;
    if (!stats->has_min || stats->min().empty() || IsJsonNull(stats->min())) return true;
  }
  return false;
}

// What one row has in the place of a variant. Only an array or a map has room for both.
struct Nulls {
  bool json = false;
  bool sql = false;
};

// `array` has one leaf, which is the variant's value.
void NoteNulls(const arrow::Array& array, int64_t index, Nulls& nulls) {
  if (const auto* list = dynamic_cast<const arrow::ListArray*>(&array)) {
    for (int64_t i = list->value_offset(index); i < list->value_offset(index + 1); ++i) {
      NoteNulls(*list->values(), i, nulls);
    }
    return;
  }
  const arrow::Array& member = *dynamic_cast<const arrow::StructArray&>(array).field(0);
  const auto* values = dynamic_cast<const arrow::BinaryArray*>(&member);
  if (array.IsNull(index)) {
    nulls.sql |= values != nullptr;
  } else if (values == nullptr) {
    NoteNulls(member, index, nulls);
  } else {
    nulls.json |= values->IsValid(index) && IsJsonNull(values->GetView(index));
  }
}

// The rows that have a JSON null.
std::shared_ptr<arrow::RecordBatch> FindRows(ObjectStore& store, const StoredFile& file,
                                             int64_t file_index, int leaf) {
  static const auto kSchema = arrow::schema(
      {arrow::field("row_key", arrow::int64()), arrow::field("has_both", arrow::boolean())});
  arrow::Int64Builder keys;
  arrow::BooleanBuilder both;
  ParquetReader reader(store, std::string(file.url), file.size);
  if (MayHoldJsonNull(reader.metadata(), leaf)) {
    std::vector<int> groups;
    for (int i = 0; i < reader.metadata().num_row_groups(); ++i) groups.push_back(i);
    reader.Scan(groups, {leaf}, kBatchRows);
    int64_t key = file_index << kFileShift;
    while (const auto batch = reader.Next()) {
      const auto column = batch->column(0);
      for (int64_t row = 0; row < batch->num_rows(); ++row, ++key) {
        Nulls nulls;
        NoteNulls(*column, row, nulls);
        if (!nulls.json) continue;
        Check(keys.Append(key), file.url);
        Check(both.Append(nulls.sql), file.url);
      }
    }
  }
  const int64_t count = keys.length();
  return arrow::RecordBatch::Make(kSchema, count,
                                  {Check(keys.Finish(), file.url), Check(both.Finish(), file.url)});
}

}  // namespace

std::string VariantOfJson(std::string_view json) {
  return fmt::format(R"(CAST(CAST(regexp_replace({}, '^\s*null\s*$', '"{}"') AS JSON) AS VARIANT))",
                     json, kStandIn);
}

// DuckDB writes the decimal 0.05 as .05, which is not JSON. The point that is added at the end
// makes each match start where the last one ended, and so never inside a string.
std::string JsonOfVariant(std::string_view variant) {
  constexpr std::string_view kWithZeros =
      R"sql(CASE WHEN regexp_matches(__j, '(^|[-:,\[])\.\d') THEN left(regexp_replace(__j || ' .', )sql"
      R"sql('((?:"(?:[^"\\]|\\.)*"|\d\.|[^".])*)\.', '\10.', 'g'), -3) ELSE __j END)sql";
  return fmt::format(R"(CASE WHEN {0} IS NOT NULL THEN list_transform()"
                     R"([replace(CAST({0} AS JSON), '"{1}"', 'null')], lambda __j: {2})[1] END)",
                     variant, kStandIn, kWithZeros);
}

std::string WithoutStandIn(std::string_view variant) {
  return fmt::format(
      "CASE WHEN variant_typeof({0}) <> 'VARCHAR' THEN {0} "
      "WHEN CAST({0} AS VARCHAR) <> '{1}' THEN {0} END",
      variant, kStandIn);
}

std::string SealVariant(std::string_view stored) {
  return fmt::format(
      "CAST(encode('{0}' || lpad(CAST(octet_length({1}) AS VARCHAR), {2}, '0')) || {1} || {3} AS "
      "VARIANT)",
      Seal(), MemberOf(stored, "metadata"), kLengthDigits, MemberOf(stored, "value"));
}

std::optional<VariantBytes> OpenVariant(std::string_view value) {
  constexpr size_t kHeaderBytes = 5;  // of a binary: its type and its length
  if (value.size() < kHeaderBytes || !value.substr(kHeaderBytes).starts_with(Seal())) {
    return std::nullopt;
  }
  value.remove_prefix(kHeaderBytes + Seal().size());
  const size_t length = ParseInteger(value.substr(0, kLengthDigits)).value();
  return VariantBytes{value.substr(kLengthDigits, length), value.substr(kLengthDigits + length)};
}

bool HasVariant(const Type& type) {
  return type.kind == TypeKind::kVariant ||
         std::ranges::any_of(type.fields, HasVariant, &Field::type);
}

std::string JsonNulls::Restore(const publish::StoredField& stored, const std::string& value) {
  const auto bytes = std::ranges::find(stored.members, "value", &publish::StoredField::name);
  if (bytes == stored.members.end() || bytes->type.kind != TypeKind::kBinary) return value;
  ObjectStore& store = worker_.store();
  std::vector<std::shared_ptr<arrow::RecordBatch>> rows(files_.size());
  ParallelFor(files_.size(), CoreCount() * store.RequestsPerCore(files_.front().url),
              [&](size_t i, size_t /*thread*/) {
                rows[i] = FindRows(store, files_[i], static_cast<int64_t>(i), bytes->leaf);
              });
  std::erase_if(rows, [](const auto& batch) { return batch->num_rows() == 0; });
  if (rows.empty()) return value;
  const std::string alias = fmt::format("json_nulls{}", bytes->leaf);
  joins_ += fmt::format(
      " LEFT JOIN {0} AS {1} ON {1}.row_key = (CAST(file_index AS BIGINT) << {2}) + "
      "file_row_number",
      worker_.Supply(rows), alias, kFileShift);
  const std::string stand_in =
      FailIf(alias + ".has_both",
             QuoteString("Tarn cannot tell JSON's null from NULL among the variants of one row's "
                         "array or map: read or rewrite this column with another engine"),
             fmt::format("'{}'", kStandIn));
  return fmt::format(
      "CASE WHEN {0} IS NULL AND {1}.row_key IS NOT NULL THEN CAST({2} AS VARIANT) ELSE {0} END",
      value, alias, stand_in);
}

}  // namespace tarn::engine
