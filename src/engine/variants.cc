#include "engine/variants.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>
#include <fmt/ranges.h>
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
constexpr std::string_view kBinaryMark = "tarn-had-binary-2b7e41d09c5a4f368d1e7a60c3f9b584";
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

// True if binary is anywhere in a variant's value. What is malformed is left for DuckDB to refuse.
bool HoldsBinary(std::string_view value) {
  constexpr uint8_t kBinary = 15 << 2;
  constexpr int kObject = 2;
  std::vector<size_t> starts{0};
  // Each part takes a byte at least, unless offsets overlap.
  size_t budget = value.size();
  while (!starts.empty()) {
    size_t at = starts.back();
    starts.pop_back();
    if (at >= value.size()) continue;
    const auto read = [&](size_t width) {
      size_t number = 0;
      for (size_t i = 0; i < width && at < value.size(); ++i) {
        number |= size_t{static_cast<uint8_t>(value[at++])} << (8 * i);
      }
      return number;
    };
    const size_t header = read(1);
    if (header == kBinary) return true;
    if ((header & 3) < kObject) continue;
    const bool is_object = (header & 3) == kObject;
    const size_t offset_width = (header >> 2 & 3) + 1;
    const size_t count = read((header & (is_object ? 0x40 : 0x10)) != 0 ? 4 : 1);
    if (count > budget) return true;  // so that it is not written unseen
    budget -= count;
    if (is_object) at += count * ((header >> 4 & 3) + 1);
    const size_t first = at + (count + 1) * offset_width;
    for (size_t i = 0; i < count; ++i) starts.push_back(first + read(offset_width));
  }
  return false;
}

using IsSought = bool (*)(std::string_view value);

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
struct Found {
  bool sought = false;
  bool null = false;
};

// `array` has one leaf, which is the variant's value.
void Note(const arrow::Array& array, int64_t index, IsSought is_sought, Found& found) {
  if (const auto* list = dynamic_cast<const arrow::ListArray*>(&array)) {
    for (int64_t i = list->value_offset(index); i < list->value_offset(index + 1); ++i) {
      Note(*list->values(), i, is_sought, found);
    }
    return;
  }
  const arrow::Array& member = *dynamic_cast<const arrow::StructArray&>(array).field(0);
  const auto* values = dynamic_cast<const arrow::BinaryArray*>(&member);
  if (array.IsNull(index)) {
    found.null |= values != nullptr;
  } else if (values == nullptr) {
    Note(member, index, is_sought, found);
  } else {
    found.sought |= values->IsValid(index) && is_sought(values->GetView(index));
  }
}

// The rows that have a value that is sought.
std::shared_ptr<arrow::RecordBatch> FindRows(ObjectStore& store, const StoredFile& file,
                                             int64_t file_index, int leaf, IsSought is_sought) {
  static const auto kSchema = arrow::schema(
      {arrow::field("row_key", arrow::int64()), arrow::field("has_both", arrow::boolean())});
  arrow::Int64Builder keys;
  arrow::BooleanBuilder both;
  ParquetReader reader(store, std::string(file.url), file.size);
  if (is_sought != IsJsonNull || MayHoldJsonNull(reader.metadata(), leaf)) {
    std::vector<int> groups;
    for (int i = 0; i < reader.metadata().num_row_groups(); ++i) groups.push_back(i);
    reader.Scan(groups, {leaf}, kBatchRows);
    int64_t key = file_index << kFileShift;
    while (const auto batch = reader.Next()) {
      const auto column = batch->column(0);
      for (int64_t row = 0; row < batch->num_rows(); ++row, ++key) {
        Found found;
        Note(*column, row, is_sought, found);
        if (!found.sought) continue;
        Check(keys.Append(key), file.url);
        Check(both.Append(found.null), file.url);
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
  const std::string unmarked = fmt::format(
      R"(CASE WHEN starts_with(__j, '"{}') THEN substr(json_extract_string(__j, '$'), {}) ELSE {} END)",
      kBinaryMark, kBinaryMark.size() + 1, kWithZeros);
  return fmt::format(R"(CASE WHEN {0} IS NOT NULL THEN list_transform()"
                     R"([replace(CAST({0} AS JSON), '"{1}"', 'null')], lambda __j: {2})[1] END)",
                     variant, kStandIn, unmarked);
}

std::string WithoutStandIn(std::string_view variant) {
  return fmt::format(
      "CASE WHEN variant_typeof({0}) <> 'VARCHAR' THEN {0} "
      "WHEN starts_with(CAST({0} AS VARCHAR), '{2}') THEN error('Tarn cannot copy a variant that "
      "holds binary: write parse_json(to_json(column)), which makes that base64 text, or copy it "
      "with another engine') "
      "WHEN CAST({0} AS VARCHAR) <> '{1}' THEN {0} END",
      variant, kStandIn, kBinaryMark);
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

std::string VariantLosses::Join(int leaf, IsSought is_sought) {
  ObjectStore& store = worker_.store();
  std::vector<std::shared_ptr<arrow::RecordBatch>> rows(files_.size());
  ParallelFor(files_.size(), CoreCount() * store.RequestsPerCore(files_.front().url),
              [&](size_t i, size_t /*thread*/) {
                rows[i] = FindRows(store, files_[i], static_cast<int64_t>(i), leaf, is_sought);
              });
  std::erase_if(rows, [](const auto& batch) { return batch->num_rows() == 0; });
  if (rows.empty()) return "";
  std::string alias = fmt::format("variant_rows{}", join_count_++);
  joins_ += fmt::format(
      " LEFT JOIN {0} AS {1} ON {1}.row_key = (CAST(file_index AS BIGINT) << {2}) + "
      "file_row_number",
      worker_.Supply(rows), alias, kFileShift);
  return alias;
}

std::string VariantLosses::RestoreNulls(const publish::StoredField& stored,
                                        const std::string& value) {
  const auto bytes = std::ranges::find(stored.members, "value", &publish::StoredField::name);
  if (bytes == stored.members.end() || bytes->type.kind != TypeKind::kBinary) return value;
  const std::string alias = Join(bytes->leaf, IsJsonNull);
  if (alias.empty()) return value;
  const std::string stand_in =
      FailIf(alias + ".has_both",
             QuoteString("Tarn cannot tell JSON's null from NULL among the variants of one row's "
                         "array or map: read or rewrite this column with another engine"),
             fmt::format("'{}'", kStandIn));
  return fmt::format(
      "CASE WHEN {0} IS NULL AND {1}.row_key IS NOT NULL THEN CAST({2} AS VARIANT) ELSE {0} END",
      value, alias, stand_in);
}

void VariantLosses::FindBinary(const publish::StoredField& stored,
                               std::vector<std::string>& conditions) {
  for (const publish::StoredField& member : stored.members) FindBinary(member, conditions);
  if (stored.type.kind != TypeKind::kBinary || stored.name == "metadata") return;
  const IsSought any = [](std::string_view) { return true; };
  const std::string alias = Join(stored.leaf, stored.name == "value" ? HoldsBinary : any);
  if (!alias.empty()) conditions.push_back(alias + ".row_key IS NOT NULL");
}

std::string VariantLosses::Restore(const publish::StoredField& stored, const std::string& value) {
  std::string restored = RestoreNulls(stored, value);
  std::vector<std::string> conditions;
  if (marks_binary_) FindBinary(stored, conditions);
  if (conditions.empty()) return restored;
  return fmt::format("CASE WHEN {} THEN CAST('{}' || {} AS VARIANT) ELSE {} END",
                     fmt::join(conditions, " OR "), kBinaryMark, JsonOfVariant(restored), restored);
}

}  // namespace tarn::engine
