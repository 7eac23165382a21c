#include "query/row_changes.h"

#include <arrow/array/array_primitive.h>
#include <arrow/record_batch.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "engine/scan.h"
#include "engine/sql_text.h"
#include "engine/variants.h"
#include "engine/write.h"
#include "table/pruning.h"

namespace tarn::query {
namespace {

using engine::kFileColumn;
using engine::kLastUpdatedColumn;
using engine::kPositionColumn;
using engine::kRowIdColumn;

constexpr std::string_view kPicked = "__tarn_picked";

int64_t Number(const std::optional<std::string>& text) {
  return ParseInteger(text.value()).value();
}

// The rows that no position deletes, if the metadata tells.
std::optional<int64_t> UnmarkedRows(const table::DataFile& file) {
  const auto deleted = file.position_deletes_id.empty() ? 0 : file.deleted_count;
  if (!file.record_count || !deleted) return std::nullopt;
  return *file.record_count - *deleted;
}

std::string ColumnList(const table::Layout& layout) {
  std::vector<std::string> names;
  for (const Field& column : layout.columns.fields) names.push_back(engine::QuoteName(column.name));
  return fmt::to_string(fmt::join(names, ", "));
}

std::string Union(const std::vector<std::string>& selects) {
  return fmt::format("({})", fmt::join(selects, ") UNION ALL ("));
}

std::string Join(const std::string& scan, std::string_view kind, std::string_view list) {
  return fmt::format("SELECT {} FROM ({}) {} JOIN {} USING ({}, {})", list, scan, kind, kPicked,
                     kFileColumn, kPositionColumn);
}

}  // namespace

std::string SealedColumn(const Field& column) { return fmt::format("__tarn_sealed_{}", column.id); }

void RowChanges::Consider(Predicate filter) {
  files_ = snapshot_.LoadFiles({.filter = filter});
  while (considered_.size() < files_.size()) considered_.push_back(considered_.size());
  result_.change.read = std::move(filter);
}

void RowChanges::DeleteWhere(std::string_view condition, const std::string& alias) {
  if (condition.empty()) {
    Consider({});
    dropped_ = std::exchange(considered_, {});
    return;
  }
  const std::string test = query_.Condition(condition, {{alias, layout_.columns, &layout_}});
  result_.change.read = query_.Implied(condition, layout_, alias);
  const table::Pruner survivors(
      query_.Implied(fmt::format("({}) IS NOT TRUE", condition), layout_, alias), layout_);
  files_ = snapshot_.LoadFiles({result_.change.read, survivors.stats_fields()});
  for (size_t i = 0; i < files_.size(); ++i) {
    (survivors.MayMatch(files_[i]) ? considered_ : dropped_).push_back(i);
  }
  if (considered_.empty()) return;
  Pick(fmt::format("SELECT {}, {}, true FROM ({}) AS {} WHERE {}", kFileColumn, kPositionColumn,
                   Scan(), engine::QuoteName(alias), test));
}

// Whichever files it reads, it numbers them as files_ does.
const std::string& RowChanges::ScanOf(const FileNumbers& numbers, bool sealed) {
  std::string& scan = scans_[{numbers, sealed && engine::HasVariant(layout_.columns)}];
  if (!scan.empty()) return scan;
  std::vector<table::DataFile> files;
  for (const size_t number : numbers) files.push_back(files_[number]);
  scan = engine::PrepareScan(
      query_.worker(), snapshot_, files,
      {.position = true, .lineage = true, .seals_variants = sealed, .marks_binary = true});
  if (!numbers.empty() && numbers.back() >= numbers.size()) {
    scan = fmt::format("SELECT * REPLACE (([{0}]::BIGINT[])[{1} + 1] AS {1}) FROM ({2})",
                       fmt::join(numbers, ", "), kFileColumn, scan);
  }
  if (!layout_.row_lineage) {
    scan = fmt::format("SELECT *, NULL::BIGINT AS {}, NULL::BIGINT AS {} FROM ({})", kRowIdColumn,
                       kLastUpdatedColumn, scan);
  }
  return scan;
}

std::string RowChanges::Scan() { return ScanOf(considered_, /*sealed=*/false); }

void RowChanges::Pick(std::string_view select) {
  engine::Worker& worker = query_.worker();
  worker.Execute(fmt::format("CREATE TEMP TABLE {} AS FROM ({}) AS given({}, {}, __tarn_deletes)",
                             kPicked, select, kFileColumn, kPositionColumn));
  for (const engine::TextRow& row : worker.QueryText(fmt::format(
           "SELECT {}, count(*), count(*) FILTER (__tarn_deletes) FROM {} GROUP BY 1 ORDER BY 1",
           kFileColumn, kPicked))) {
    const size_t file = touched_.emplace_back(Number(row[0]));
    if (UnmarkedRows(files_[file]) != Number(row[1])) partial_.push_back(file);
    result_.deleted += Number(row[2]);
    result_.updated += Number(row[1]) - Number(row[2]);
  }
}

std::string RowChanges::Picked() {
  std::string rows = Join(ScanOf(touched_, /*sealed=*/false), "INNER", "*");
  std::string sealed;
  for (const Field& column : layout_.columns.fields) {
    if (!engine::HasVariant(column.type)) continue;
    sealed += fmt::format(", {} AS {}", engine::QuoteName(column.name), SealedColumn(column));
  }
  if (sealed.empty()) return rows;
  return fmt::format("SELECT * FROM ({0}) JOIN (SELECT {1}, {2}{3} FROM ({4})) USING ({1}, {2})",
                     rows, kFileColumn, kPositionColumn, sealed, ScanOf(touched_, /*sealed=*/true));
}

void RowChanges::CountDropped() {
  FileNumbers uncounted;
  for (const size_t file : dropped_) {
    const auto rows = UnmarkedRows(files_[file]);
    if (rows && files_[file].equality_deletes.empty()) {
      result_.deleted += *rows;
    } else {
      uncounted.push_back(file);
    }
  }
  if (uncounted.empty()) return;
  result_.deleted += Number(query_.worker().QueryText(
      fmt::format("SELECT count(*) FROM ({})", ScanOf(uncounted, /*sealed=*/false)))[0][0]);
}

// One SELECT of them all, or nothing. With `keep`, it gives the same rows each time.
std::string RowChanges::Gather(const std::vector<std::string>& selects, bool keep) {
  if (selects.empty()) return "";
  if (!keep) return Union(selects);
  const std::string name = fmt::format("__tarn_new_{}", ++tables_);
  query_.worker().Execute(fmt::format("CREATE TEMP TABLE {} AS {}", name, Union(selects)));
  return "FROM " + name;
}

// The rows that have an identity already.
void RowChanges::WriteKept(const std::string& replacements) {
  const std::string columns = fmt::format("{}, {}", ColumnList(layout_), kRowIdColumn);
  std::vector<std::string> parts;
  if (!partial_.empty() && layout_.row_deletes == table::RowDeletes::kRewriteFile) {
    parts.push_back(Join(ScanOf(partial_, /*sealed=*/true), "ANTI",
                         fmt::format("{}, {}", columns, kLastUpdatedColumn)));
  }
  if (!replacements.empty()) {
    parts.push_back(fmt::format("SELECT {}, NULL::BIGINT AS {} FROM ({})", columns,
                                kLastUpdatedColumn, replacements));
  }
  if (parts.empty()) return;
  result_.change.added =
      engine::WriteFiles(query_.worker(), layout_, Union(parts), {.lineage = true});
  result_.copied = engine::CountRows(result_.change.added) - result_.updated;
}

void RowChanges::WriteChangeData(const std::string& replacements, const std::string& insertions) {
  std::vector<std::string> parts;
  const auto add = [&](const std::string& rows, std::string_view kind) {
    if (rows.empty()) return;
    parts.push_back(
        fmt::format("SELECT {}, {} AS _change_type FROM ({})", ColumnList(layout_), kind, rows));
  };
  add(Join(ScanOf(touched_, /*sealed=*/true), "INNER", "*"),
      "CASE WHEN __tarn_deletes THEN 'delete' ELSE 'update_preimage' END");
  add(dropped_.empty() ? "" : ScanOf(dropped_, /*sealed=*/true), "'delete'");
  add(replacements, "'update_postimage'");
  add(insertions, "'insert'");
  result_.change.change_data =
      engine::WriteFiles(query_.worker(), layout_, Union(parts), {.change_data = true});
}

void RowChanges::MarkRows() {
  std::vector<table::MarkedRows>& marked = result_.change.marked;
  std::vector<RowPositions*> positions(files_.size());
  marked.reserve(partial_.size());
  for (const size_t file : partial_) positions[file] = &marked.emplace_back(files_[file]).rows;
  const auto take = [&](const std::shared_ptr<arrow::RecordBatch>& batch) {
    const arrow::Int64Array files(batch->column_data(0));
    const arrow::Int64Array rows(batch->column_data(1));
    for (int64_t i = 0; i < batch->num_rows(); ++i) {
      if (RowPositions* set = positions.at(files.Value(i))) set->Add(rows.Value(i));
    }
    return true;
  };
  query_.worker().Query(
      fmt::format("SELECT {}::BIGINT, {}::BIGINT FROM {}", kFileColumn, kPositionColumn, kPicked),
      {[](const arrow::Schema&) {}, take});
}

Modified RowChanges::Write() {
  table::Change& change = result_.change;
  const bool marks = layout_.row_deletes == table::RowDeletes::kMarkRows && !partial_.empty();
  // Without change data, a feed's reader takes each file that comes or goes for all of its rows.
  const bool feeds = layout_.change_data_feed && (!partial_.empty() || result_.updated > 0);
  CountDropped();
  if (marks) MarkRows();
  for (const size_t file : dropped_) change.removed.push_back(files_[file]);
  for (const size_t file : touched_) {
    if (!marks || !std::ranges::binary_search(partial_, file))
      change.removed.push_back(files_[file]);
  }
  if (result_.updated == 0) replacements_.clear();
  const std::string replacements = Gather(replacements_, feeds);
  const std::string insertions = Gather(insertions_, feeds);
  WriteKept(replacements);
  try {
    if (!insertions.empty()) {
      const auto files = engine::WriteFiles(query_.worker(), layout_, insertions);
      result_.inserted = engine::CountRows(files);
      change.added.insert(change.added.end(), files.begin(), files.end());
    }
    if (feeds) WriteChangeData(replacements, insertions);
  } catch (const std::exception&) {
    engine::DiscardFiles(query_.worker().store(), change.added);
    throw;
  }
  return std::move(result_);
}

}  // namespace tarn::query
