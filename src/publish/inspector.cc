#include "publish/inspector.h"

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "publish/bounds.h"
#include "publish/warnings.h"

namespace tarn::publish {
namespace {

const char* CureFor(ErrorCode code) {
  if (code == ErrorCode::kNotFound) {
    return "restore it, or take it out of the table with FSCK REPAIR TABLE";
  }
  return code == ErrorCode::kCorrupt ? "restore it from a backup, or rewrite its rows" : "";
}

// True if the log shows that no value is old enough for the calendar to matter.
bool IsLoggedAsModern(const Verdict::TimeLeaf& leaf, const Inspection& file) {
  if (!leaf.stats_position) return false;
  const ColumnStats& stats = file.stats.columns[*leaf.stats_position];
  const auto* lower = std::get_if<int64_t>(&stats.lower);
  if (lower == nullptr) return stats.null_count == file.footer->row_count();
  // The bound has the column's type, which may be a timestamp where the file has a date.
  return *lower >= delta::LegacyCalendar::FirstModernValue(leaf.stored->type.kind);
}

// PyIceberg reads INT96 as 64 bits of nanoseconds, so other years than these come out as nonsense.
constexpr int64_t kMostInt96Us = std::numeric_limits<int64_t>::max() / 1000;
constexpr const char* kInt96Years = "INT96 timestamps outside the years 1678 to 2261";

// Returns nullopt if the log does not tell. Footers have no bounds for INT96.
std::optional<bool> OverflowsNanoseconds(const Verdict::TimeLeaf& leaf, const Inspection& file) {
  if (!leaf.stats_position) return std::nullopt;
  const ColumnStats& stats = file.stats.columns[*leaf.stats_position];
  if (stats.null_count == file.footer->row_count()) return false;
  const auto* lower = std::get_if<int64_t>(&stats.lower);
  const auto* upper = std::get_if<int64_t>(&stats.upper);
  if ((lower && *lower < -kMostInt96Us) || (upper && *upper > kMostInt96Us)) return true;
  return lower && upper ? std::optional(false) : std::nullopt;
}

bool IsStoredAsModern(const StoredField& leaf, const Footer& footer) {
  return leaf.storage == Storage::kStandard &&
         StoredMinimum(footer, leaf) >= delta::LegacyCalendar::FirstModernValue(leaf.type.kind);
}

}  // namespace

SourceFile Inspection::AsSource(std::string_view url) const {
  SourceFile source{.url = std::string(url), .size = size, .verdict = *verdict};
  footer->VisitKeyValues(
      [&](std::string_view key, std::string_view value) { source.calendar.Note(key, value); });
  return source;
}

Inspector::Inspector(const Context& context, const Layout& layout, NameMapping& names)
    : context_(context), layout_(layout), names_(names) {
  const std::vector<size_t>& partition = layout.definition.partition_columns;
  for (size_t i = 0; i < partition.size(); ++i) {
    const Field& column = layout.columns.fields[partition[i]];
    if (column.required) promises_.emplace_back(column.id, true, i);
  }
  for (size_t i = 0; i < layout.stats_fields.size(); ++i) {
    const Field& column = *layout.stats_fields[i];
    if (column.required) promises_.emplace_back(column.id, false, i);
  }
}

void Inspector::Inspect(const delta::FileAction& file, std::span<const Value> partition,
                        Inspection& result) try {
  if (!result.loader) {
    result.loader.emplace(context_.store, context_.options.table, recent_footer_length_);
  }
  result.size = file.size;
  result.footer.emplace(result.loader->Load(file.url, result.size), result.judged_schema);
  if (result.footer->schema() != result.judged_schema) Judge(result);
  layout_.stats_parser.Parse(file.stats, result.stats);
  SettleStats(layout_, *result.verdict, *result.footer, file.deletion_vector.has_value(),
              result.stats);
  CheckPromises(result, partition);
  result.flaw = result.verdict->flaw;
  if (result.flaw.empty()) CheckInt96(result);
  if (HasLegacyValues(file.url, result) && result.flaw.empty()) {
    result.flaw = "it has dates before 1582 in Spark's legacy calendar";
  }
  if (result.flaw.empty() &&
      ContradictsPartition(layout_, *result.verdict, *result.footer, partition)) {
    result.flaw = "it stores a partition column with other values than the log gives";
  }
  if (result.flaw.empty()) JudgeWriter(result);
} catch (const Error& error) {
  if (StatusOf(error.code()).http >= 500) throw;
  throw error.In(fmt::format("data file {}", file.url))
      .WithHint(error.hint().empty() ? CureFor(error.code()) : error.hint());
}

void Inspector::Judge(Inspection& result) {
  const std::scoped_lock lock(mutex_);
  auto found = verdicts_.find(result.footer->schema());
  if (found == verdicts_.end()) {
    auto verdict =
        std::make_unique<Verdict>(ParseFileSchema(result.footer->bytes()), layout_, names_);
    found = verdicts_.emplace(result.footer->schema(), std::move(verdict)).first;
  }
  result.judged_schema = found->first;
  result.verdict = found->second.get();
}

// One file stands for its writer. These habits make readers throw, and never return wrong rows, so
// they are not worth walking every footer for.
void Inspector::JudgeWriter(Inspection& result) {
  constexpr size_t kMostWriters = 32;
  const Footer& footer = *result.footer;
  if (!result.judged_tail.empty() && footer.bytes().ends_with(result.judged_tail)) return;
  if (too_many_writers_) return;
  const std::string_view tail = footer.Tail();
  const std::scoped_lock lock(mutex_);
  auto found = writers_.find(tail);
  if (found == writers_.end())
    found = writers_.emplace(tail, FindWriterHabits(footer.bytes())).first;
  result.judged_tail = found->first;
  too_many_writers_ = writers_.size() >= kMostWriters;
}

// An empty string passes Delta's NOT NULL and then is a null partition value, and a table that was
// converted in place was never checked.
void Inspector::CheckPromises(const Inspection& result, std::span<const Value> partition) {
  for (Promise& promise : promises_) {
    const bool has_nulls = promise.is_partition
                               ? IsNull(partition[promise.position])
                               : result.stats.columns[promise.position].null_count > 0;
    if (has_nulls && !promise.broken) promise.broken = true;
  }
}

void Inspector::CheckInt96(Inspection& result) {
  static const std::string kFlaw = fmt::format("it has {}", kInt96Years);
  for (const Verdict::TimeLeaf& leaf : result.verdict->time_leaves) {
    if (leaf.stored->storage != Storage::kInt96) continue;
    const std::optional<bool> overflows = OverflowsNanoseconds(leaf, result);
    if (overflows == true) result.flaw = kFlaw;
    if (!overflows && unbounded_int96_.load(std::memory_order_relaxed) == nullptr) {
      unbounded_int96_ = &leaf;
    }
  }
}

// Rows are read only as a last resort: for a legacy file's column that has no modern lower bound.
bool Inspector::HasLegacyValues(std::string_view url, Inspection& result) const {
  std::optional<SourceFile> source;
  bool found = false;
  for (const Verdict::TimeLeaf& leaf : result.verdict->time_leaves) {
    if (IsLoggedAsModern(leaf, result)) continue;
    if (!source) source.emplace(result.AsSource(url));
    const StoredField& stored = *leaf.stored;
    if (!source->UsesLegacyCalendar(stored) || IsStoredAsModern(stored, *result.footer) ||
        !HoldsLegacyValues(context_.store, *source, stored)) {
      continue;
    }
    found = true;
    if (!leaf.stats_position) continue;
    // Its bounds may be in either calendar.
    ColumnStats& stats = result.stats.columns[*leaf.stats_position];
    stats = {.null_count = stats.null_count};
  }
  return found;
}

std::set<int32_t> Inspector::NullableColumnIds() const {
  std::set<int32_t> ids;
  for (const Promise& promise : promises_) {
    if (promise.broken) ids.insert(promise.id);
  }
  for (const auto& [schema, verdict] : verdicts_)
    ids.insert(verdict->absent_ids.begin(), verdict->absent_ids.end());
  return ids;
}

void Inspector::AddWarnings(int format_version, StringMap& warnings) const {
  if (const Verdict::TimeLeaf* leaf = unbounded_int96_) {
    warnings.emplace(warning::kInt96Range,
                     fmt::format("PyIceberg misreads {}, and the log has no bounds to rule those "
                                 "out in column {}; if it may hold any, add it to "
                                 "delta.dataSkippingStatsColumns and compute Delta's statistics",
                                 kInt96Years, leaf->column));
  }
  for (const auto& [tail, habits] : writers_) {
    if (habits.view_types) {
      warnings.emplace(
          warning::kViewTypes,
          "some files have Arrow's string_view type, as delta-rs rewrites them, on "
          "which PyIceberg's to_arrow() and filters throw; use to_arrow_batch_reader()");
    }
    if (habits.new_encodings) {
      warnings.emplace(warning::kNewEncodings,
                       "some files have Parquet's version 2 encodings, so the view turns off "
                       "Spark's vectorised reader, which lacks some of them");
    }
  }
  for (const auto& [schema, verdict] : verdicts_) {
    if (!verdict->flaw.empty()) continue;
    if (verdict->schema.has_old_lists) {
      warnings.emplace(warning::kOldLists,
                       "some files have Parquet's old two-level lists, on which DuckDB throws; "
                       "OPTIMIZE without spark.sql.parquet.writeLegacyFormat rewrites them");
    }
    if (verdict->schema.has_int96 && format_version >= 3) {
      warnings.emplace(warning::kInt96,
                       "some files have INT96 timestamps, on which PyIceberg throws in Iceberg "
                       "format 3 unless downcast-ns-timestamp-to-us-on-write is set");
    }
    if (verdict->schema.has_null_type && format_version < 3) {
      warnings.emplace(
          warning::kNullType,
          "some files store a void column, on which PyIceberg throws in Iceberg format "
          "2; give the column a type, or pass --format-version 3");
    }
    if (verdict->schema.has_old_maps) {
      warnings.emplace(warning::kOldMaps,
                       "some files have maps whose pairs are not called key_value, on which DuckDB "
                       "throws; OPTIMIZE from Spark rewrites them");
    }
  }
}

}  // namespace tarn::publish
