#include "maintain/reorg.h"

#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>

#include <algorithm>

#include "base/parallel.h"
#include "maintain/rewrite.h"
#include "storage/parquet_file.h"

namespace tarn::maintain {
namespace {

using table::DataFile;

// A file that has no ids may use a name that the column has since lost, and is then rewritten too.
bool IsStoredAs(const table::Layout& layout, const Field& field, const arrow::Field& stored) {
  if (layout.match == table::ColumnMatch::kById && stored.HasMetadata()) {
    const auto id = ParseInteger(stored.metadata()->Get("PARQUET:field_id").ValueOr(""));
    if (id) return id == field.id;
  }
  return AsciiLower(stored.name()) ==
         AsciiLower(field.physical_name.empty() ? field.name : field.physical_name);
}

bool HasDroppedPart(const table::Layout& layout, const Type& type, arrow::FieldVector stored) {
  if (type.kind == TypeKind::kMap && stored.size() == 1) stored = stored[0]->type()->fields();
  for (size_t i = 0; type.IsNested() && i < stored.size(); ++i) {
    const auto is_it = [&](const Field& field) { return IsStoredAs(layout, field, *stored[i]); };
    const auto field = type.kind == TypeKind::kStruct
                           ? std::ranges::find_if(type.fields, is_it)
                           : type.fields.begin() + std::min(i, type.fields.size());
    if (field == type.fields.end() ||
        HasDroppedPart(layout, field->type, stored[i]->type()->fields())) {
      return true;
    }
  }
  return false;
}

// The table's columns, and the hidden ones that its files may rightly have.
Type ExpectedColumns(const table::Layout& layout) {
  Type columns = layout.columns;
  if (layout.row_lineage) {
    columns.fields.push_back(layout.row_lineage->row_id);
    columns.fields.push_back(layout.row_lineage->last_updated);
  }
  // Spark leaves this in the data files of a table with a change data feed.
  if (layout.change_data_feed) columns.fields.push_back({.id = -1, .name = "_change_type"});
  return columns;
}

bool PartitionLess(const DataFile& a, const DataFile& b) {
  if (a.spec_id != b.spec_id) return a.spec_id < b.spec_id;
  return std::ranges::lexicographical_compare(a.partition, b.partition, ValueLess);
}

}  // namespace

std::vector<DataFile> FindPurgeable(ObjectStore& store, const table::Snapshot& snapshot,
                                    const Predicate& filter) {
  const table::Layout& layout = snapshot.layout();
  const Type expected = ExpectedColumns(layout);
  std::vector<DataFile> files = snapshot.LoadFiles({.filter = filter});
  std::vector<char> wanted(files.size());
  const size_t threads = CoreCount() * store.RequestsPerCore(layout.location);
  ParallelFor(files.size(), threads, [&](size_t i, size_t /*worker*/) {
    const DataFile& file = files[i];
    wanted[i] = static_cast<char>(
        !file.position_deletes_id.empty() || !file.equality_deletes.empty() ||
        HasDroppedPart(layout, expected,
                       ParquetReader(store, file.url, file.size).schema()->fields()));
  });
  std::vector<DataFile> found;
  for (size_t i = 0; i < files.size(); ++i) {
    if (wanted[i] != 0) found.push_back(std::move(files[i]));
  }
  return found;
}

table::Change RewriteByPartition(engine::Worker& worker, const table::Snapshot& snapshot,
                                 std::vector<DataFile> files) {
  std::ranges::stable_sort(files, PartitionLess);
  table::Change change{.operation = table::Operation::kReorg, .removed = std::move(files)};
  try {
    for (auto first = change.removed.cbegin(); first != change.removed.cend();) {
      const auto end = std::upper_bound(first, change.removed.cend(), *first, PartitionLess);
      const table::Change part = RewriteFiles(worker, snapshot, {first, end});
      change.added.insert(change.added.end(), part.added.begin(), part.added.end());
      first = end;
    }
  } catch (const std::exception&) {
    engine::DiscardFiles(worker.store(), change.added);
    throw;
  }
  NoteRewriteMetrics(change);
  return change;
}

}  // namespace tarn::maintain
