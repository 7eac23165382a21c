// A file's column statistics, as the Avro arrays of a manifest entry.
#include <algorithm>
#include <cmath>

#include "avro/binary.h"
#include "iceberg/manifest.h"

namespace tarn::iceberg {
namespace {

using avro::WriteLong;

// Room for a column id and a count or length, and for a bound that is not a string.
constexpr size_t kPairSize = (2 * avro::kMaxLongSize) + sizeof(Int128);

bool IsBound(const Value& value) {
  const double* number = std::get_if<double>(&value);
  return number != nullptr ? !std::isnan(*number) : !IsNull(value);
}

size_t StringSize(const Value& value) {
  const auto* text = std::get_if<std::string>(&value);
  return text == nullptr ? 0 : text->size();
}

template <typename T>
char* WriteNumber(T number, char* out) {
  return avro::WriteBytes({reinterpret_cast<const char*>(&number), sizeof number}, out);
}

// The commonest types go straight to `out`; the result is the same as the general way's.
char* WriteBound(const Type& type, const Value& value, char* out) {
  switch (type.kind) {
    case TypeKind::kInt:
    case TypeKind::kDate:
      return WriteNumber(static_cast<int32_t>(std::get<int64_t>(value)), out);
    case TypeKind::kLong:
    case TypeKind::kTimestamp:
    case TypeKind::kTimestampTz:
      return WriteNumber(std::get<int64_t>(value), out);
    case TypeKind::kDouble:
      return WriteNumber(std::get<double>(value), out);
    case TypeKind::kString:
      return avro::WriteBytes(std::get<std::string>(value), out);
    default:
      thread_local std::string bytes;
      bytes.clear();
      AppendBinaryValue(type, value, bytes);
      return avro::WriteBytes(bytes, out);
  }
}

// Writes an array of `count` pairs, or nothing for none. `write_pair` writes column i's, if any.
template <typename WritePair>
char* WriteArray(int64_t count, size_t columns, char* out, const WritePair& write_pair) {
  if (count == 0) return out;
  out = WriteLong(count, out);
  for (size_t i = 0; i < columns; ++i) out = write_pair(i, out);
  return WriteLong(0, out);
}

// Calls `read_value(in, index)` for each pair, with the index of its column or nullopt.
template <typename ReadValue>
void ReadArray(std::string_view array, std::span<const MetricsColumn> columns,
               const ReadValue& read_value) {
  if (array.empty()) return;
  avro::Decoder in(array);
  auto next = columns.begin();  // pairs mostly come in the order of the columns
  in.ReadItems([&] {
    const int32_t id = in.ReadInt();
    auto found = std::ranges::find(next, columns.end(), id, &MetricsColumn::id);
    if (found == columns.end()) found = std::ranges::find(columns, id, &MetricsColumn::id);
    if (found != columns.end()) next = found;
    read_value(
        in, found == columns.end() ? std::nullopt : std::optional<size_t>(found - columns.begin()));
  });
}

}  // namespace

[[gnu::flatten]] EncodedMetrics EncodeMetrics(std::span<const MetricsColumn> columns,
                                              std::span<const ColumnStats> stats,
                                              int64_t record_count, EntryBatch& batch) {
  int64_t counts = 0;
  int64_t lowers = 0;
  int64_t uppers = 0;
  size_t room = 4 * kPairSize * (columns.size() + 1);
  for (const ColumnStats& column : stats.first(columns.size())) {
    counts += column.null_count ? 1 : 0;
    lowers += IsBound(column.lower) ? 1 : 0;
    uppers += IsBound(column.upper) ? 1 : 0;
    room += StringSize(column.lower) + StringSize(column.upper);
  }
  thread_local std::string scratch;
  if (scratch.size() < room) scratch.resize(room);

  const auto write_counts = [&](bool of_nulls, char* at) {
    return WriteArray(counts, columns.size(), at, [&](size_t i, char* out) {
      const std::optional<int64_t>& nulls = stats[i].null_count;
      return nulls ? WriteLong(of_nulls ? *nulls : record_count, WriteLong(columns[i].id, out))
                   : out;
    });
  };
  const auto write_bounds = [&](Value ColumnStats::* side, int64_t count, char* at) {
    return WriteArray(count, columns.size(), at, [&](size_t i, char* out) {
      const Value& bound = stats[i].*side;
      return IsBound(bound) ? WriteBound(*columns[i].type, bound, WriteLong(columns[i].id, out))
                            : out;
    });
  };
  char* const values_at = scratch.data();
  char* const nulls_at = write_counts(false, values_at);
  char* const lowers_at = write_counts(true, nulls_at);
  char* const uppers_at = write_bounds(&ColumnStats::lower, lowers, lowers_at);
  char* const end = write_bounds(&ColumnStats::upper, uppers, uppers_at);

  const std::string_view kept = batch.Keep({values_at, end});
  const auto part = [&](const char* from, const char* to) {
    return kept.substr(from - values_at, to - from);
  };
  return {.value_counts = part(values_at, nulls_at),
          .null_value_counts = part(nulls_at, lowers_at),
          .lower_bounds = part(lowers_at, uppers_at),
          .upper_bounds = part(uppers_at, end)};
}

std::vector<std::optional<int64_t>> DecodeCounts(std::span<const MetricsColumn> columns,
                                                 std::string_view counts) {
  std::vector<std::optional<int64_t>> decoded(columns.size());
  ReadArray(counts, columns, [&](avro::Decoder& in, std::optional<size_t> i) {
    const int64_t count = in.ReadLong();
    if (i) decoded[*i] = count;
  });
  return decoded;
}

std::vector<int64_t> DecodeNumbers(std::string_view array) {
  std::vector<int64_t> numbers;
  avro::Decoder in(array);
  if (!array.empty()) in.ReadItems([&] { numbers.push_back(in.ReadLong()); });
  return numbers;
}

std::vector<ColumnStats> DecodeMetrics(std::span<const MetricsColumn> columns,
                                       const EncodedMetrics& metrics) {
  std::vector<ColumnStats> stats(columns.size());
  const auto null_counts = DecodeCounts(columns, metrics.null_value_counts);
  for (size_t i = 0; i < stats.size(); ++i) stats[i].null_count = null_counts[i];
  const auto read_bounds = [&](std::string_view array, Value ColumnStats::* side) {
    ReadArray(array, columns, [&](avro::Decoder& in, std::optional<size_t> i) {
      const std::string_view bytes = in.ReadBytes();
      if (i) stats[*i].*side = ParseBinaryValue(*columns[*i].type, bytes);
    });
  };
  read_bounds(metrics.lower_bounds, &ColumnStats::lower);
  read_bounds(metrics.upper_bounds, &ColumnStats::upper);
  return stats;
}

}  // namespace tarn::iceberg
