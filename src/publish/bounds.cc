#include "publish/bounds.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/bytes.h"
#include "schema/string_bounds.h"

namespace tarn::publish {
namespace {

// Iceberg's own writers stop here too, to keep manifests small.
constexpr size_t kMaxFooterColumns = 100;
constexpr size_t kBoundLength = 32;

std::optional<int64_t> DecodeInteger(std::string_view bytes) {
  if (bytes.size() == sizeof(int32_t)) return LoadLittleEndian<int32_t>(bytes.data());
  if (bytes.size() == sizeof(int64_t)) return LoadLittleEndian<int64_t>(bytes.data());
  return std::nullopt;
}

// Decimals in bytes are left out, as several writers have compared them wrongly.
bool HasUsableBounds(const StoredField& stored, const Type& type) {
  const bool same_time =
      stored.type.kind == TypeKind::kTimestamp && type.kind == TypeKind::kTimestampTz;
  return stored.storage == Storage::kStandard &&
         (same_time || IsSameOrPromotion(stored.type, type)) &&
         (type.kind != TypeKind::kDecimal || stored.is_integer);
}

Value DecodeText(std::string_view text, bool upper) {
  if (!IsUtf8(text)) return {};
  const std::string_view prefix = Utf16Prefix(text, kBoundLength);
  return upper && prefix != text ? StringAbove(prefix) : std::string(prefix);
}

// Returns null for a bound that says nothing.
Value DecodeBound(const StoredField& stored, const ChunkStats& chunk, bool upper) {
  const std::optional<std::string_view>& bound = upper ? chunk.max : chunk.min;
  if (!bound) return {};
  const std::string_view bytes = *bound;
  switch (stored.type.kind) {
    case TypeKind::kBoolean:
      return bytes.size() == 1 ? Value(int64_t{bytes[0] == 0 ? 0 : 1}) : Value();
    case TypeKind::kFloat:
      return bytes.size() == 4 ? Value(double{LoadLittleEndian<float>(bytes.data())}) : Value();
    case TypeKind::kDouble:
      return bytes.size() == 8 ? Value(LoadLittleEndian<double>(bytes.data())) : Value();
    case TypeKind::kString:
      return chunk.signed_order ? Value() : DecodeText(bytes, upper);
    case TypeKind::kBinary:
      if (chunk.signed_order) return {};
      if (upper && bytes.size() > kBoundLength) return BytesAbove(bytes.substr(0, kBoundLength));
      return std::string(bytes.substr(0, kBoundLength));
    default:
      const std::optional<int64_t> number = DecodeInteger(bytes);
      if (!number) return {};
      return stored.type.kind == TypeKind::kDecimal ? Value(Int128{*number}) : Value(*number);
  }
}

// Sums one column's row groups.
struct FooterColumn {
  size_t position = 0;
  const StoredField* stored = nullptr;
  bool bounded = false;
  int64_t value_count = 0;
  ColumnStats stats{.null_count = 0};

  void Add(const ChunkStats& chunk) {
    const bool counted = chunk.null_count >= 0 && chunk.null_count <= chunk.value_count;
    if (__builtin_add_overflow(value_count, chunk.value_count, &value_count) || !counted ||
        chunk.value_count < 0 || !stats.null_count) {
      stats.null_count.reset();
    } else {
      *stats.null_count += *chunk.null_count;
    }
    if (!bounded || chunk.value_count == 0 || chunk.null_count == chunk.value_count) return;
    Value lower = DecodeBound(*stored, chunk, false);
    Value upper = DecodeBound(*stored, chunk, true);
    // A NaN makes both bounds meaningless, by Parquet's specification.
    bounded = !IsNull(lower) && !IsNull(upper) && !IsNan(lower) && !IsNan(upper);
    if (!bounded) return;
    if (IsNull(stats.lower) || ValueLess(lower, stats.lower)) stats.lower = std::move(lower);
    if (ValueLess(stats.upper, upper)) stats.upper = std::move(upper);
  }

  // With a deletion vector the log may describe only the live rows, so the footer comes first.
  void CopyTo(ColumnStats& logged, bool overrule) {
    if (!logged.null_count) logged.null_count = stats.null_count;
    if (!bounded) return;
    if (overrule || IsNull(logged.lower)) logged.lower = std::move(stats.lower);
    if (IsNan(logged.upper)) return;
    if (overrule || IsNull(logged.upper)) logged.upper = std::move(stats.upper);
  }
};

void ReadFooterColumns(const Footer& footer, std::vector<FooterColumn>& columns) {
  std::ranges::sort(columns, {}, [](const FooterColumn& column) { return column.stored->leaf; });
  auto next = columns.begin();
  footer.VisitChunks([&](size_t leaf, const ChunkStats& chunk) {
    if (leaf == 0) next = columns.begin();
    for (; next != columns.end() && std::cmp_equal(next->stored->leaf, leaf); ++next)
      next->Add(chunk);
  });
}

// True if the column's statistics show some value other than `value`.
bool HoldsOtherThan(const FooterColumn& column, const Value& value) {
  const auto& [null_count, lower, upper] = column.stats;
  if (null_count && null_count != (IsNull(value) ? column.value_count : 0)) return true;
  if (!column.bounded || IsNull(lower)) return false;
  // A bound that is shorter than the value may have been cut.
  const auto* text = std::get_if<std::string>(&value);
  if (text != nullptr && lower != value) {
    return !text->starts_with(std::get<std::string>(lower)) || !ValueLess(value, upper);
  }
  return lower != value || upper != value;
}

}  // namespace

void SettleStats(const Layout& layout, const Verdict& verdict, const Footer& footer,
                 bool has_deletion_vector, delta::FileStats& stats) {
  const int64_t rows = footer.row_count();
  // Statistics of some other rows than the file's are of no use.
  const bool log_is_wrong = stats.num_records && stats.num_records != rows && !has_deletion_vector;
  std::vector<FooterColumn> from_footer;
  for (size_t i = 0; i < stats.columns.size(); ++i) {
    ColumnStats& column = stats.columns[i];
    const StoredField* stored = verdict.stats_sources[i];
    if (stored == nullptr || stored->storage == Storage::kAllNull) {
      column = {.null_count = rows};
      continue;
    }
    if (log_is_wrong) column = {};
    if (has_deletion_vector || column.null_count > rows) column.null_count.reset();
    const bool has_bounds = !IsNull(column.lower) && !IsNull(column.upper);
    if (column.null_count && (has_bounds || column.null_count == rows)) continue;
    const bool bounded = HasUsableBounds(*stored, layout.stats_fields[i]->type);
    if (i < kMaxFooterColumns && (bounded || !column.null_count)) {
      from_footer.push_back({.position = i, .stored = stored, .bounded = bounded});
    }
  }
  if (!from_footer.empty()) ReadFooterColumns(footer, from_footer);
  for (FooterColumn& column : from_footer) {
    if (column.value_count == rows)
      column.CopyTo(stats.columns[column.position], has_deletion_vector);
  }
  for (size_t i = 0; i < stats.columns.size(); ++i) {
    const TypeKind kind = layout.stats_fields[i]->type.kind;
    if ((kind == TypeKind::kFloat || kind == TypeKind::kDouble) && verdict.stats_sources[i]) {
      delta::WidenFloating(verdict.stats_sources[i]->type.kind == TypeKind::kFloat,
                           stats.columns[i]);
    }
  }
}

bool ContradictsPartition(const Layout& layout, const Verdict& verdict, const Footer& footer,
                          std::span<const Value> partition) {
  if (verdict.partition_leaves.empty()) return false;
  std::vector<FooterColumn> columns;
  for (const auto& [stored, position] : verdict.partition_leaves) {
    const Type& type = layout.partition_types[position];
    // The log's timestamps may name no zone, so the file's own are the better evidence.
    const bool bounded = type.kind != TypeKind::kTimestampTz && HasUsableBounds(*stored, type);
    columns.push_back({.position = position, .stored = stored, .bounded = bounded});
  }
  ReadFooterColumns(footer, columns);
  return std::ranges::any_of(columns, [&](const FooterColumn& column) {
    return HoldsOtherThan(column, partition[column.position]);
  });
}

std::optional<int64_t> StoredMinimum(const Footer& footer, const StoredField& stored) {
  if (!stored.is_integer) return std::nullopt;
  std::vector<FooterColumn> columns = {{.stored = &stored, .bounded = true}};
  ReadFooterColumns(footer, columns);
  if (!columns[0].bounded) return std::nullopt;
  const auto* least = std::get_if<int64_t>(&columns[0].stats.lower);
  return least != nullptr ? *least : std::numeric_limits<int64_t>::max();
}

}  // namespace tarn::publish
