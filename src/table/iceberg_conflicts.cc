#include "table/iceberg_conflicts.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "base/error.h"
#include "iceberg/rules.h"
#include "table/iceberg_change.h"

namespace tarn::table {
namespace {

using iceberg::TableMetadata;
using FilesByUrl = std::unordered_map<std::string, DataFile>;

bool Is(const iceberg::Snapshot& snapshot, std::string_view operation) {
  return Lookup(snapshot.summary, "operation") == operation;
}

// The name is not enough: a writer may add delete files under it.
bool OnlyAddsRows(const iceberg::Snapshot* snapshot) {
  return Is(*snapshot, "append") && snapshot->summary.contains("added-data-files") &&
         Lookup(snapshot->summary, "added-delete-files").value_or("0") == "0";
}

FilesByUrl LoadByUrl(const Snapshot& snapshot, const Predicate& filter) {
  FilesByUrl files;
  for (DataFile& file : snapshot.LoadFiles({.filter = filter})) {
    std::string url = file.url;
    files.emplace(std::move(url), std::move(file));
  }
  return files;
}

std::set<std::string_view> EqualityUrls(const DataFile& file) {
  std::set<std::string_view> urls;
  for (const auto& deletes : file.equality_deletes) urls.insert(deletes->url);
  return urls;
}

// With `keeps_number`, the rows' new files are subject to later equality deletes too.
void CheckUntouched(const TableMetadata& table, const DataFile& file, const FilesByUrl& later,
                    bool keeps_number) {
  const auto found = later.find(file.url);
  if (found == later.end()) ThrowConflict(table, fmt::format("removed {}", file.url));
  const auto then = EqualityUrls(file);
  const auto now = EqualityUrls(found->second);
  if (file.position_deletes_id != found->second.position_deletes_id ||
      !(keeps_number ? std::ranges::includes(now, then) : now == then)) {
    ThrowConflict(table, fmt::format("deleted rows of {}", file.url));
  }
}

void CheckRowsUnchanged(const TableMetadata& table, const Snapshot& from, const Snapshot& to,
                        const Predicate& read) {
  const FilesByUrl then = LoadByUrl(from, read);
  const FilesByUrl now = LoadByUrl(to, read);
  for (const auto& [url, file] : then) CheckUntouched(table, file, now, /*keeps_number=*/false);
  if (now.size() != then.size()) ThrowConflict(table, "written rows that this one had to read");
}

// New files lack any column that was added meanwhile, and a dropped one is simply not read. A
// replacement gives new ids to columns of the same name, whose values would then be lost.
void CheckColumns(const Type& written, const TableMetadata& current, bool follows_base) {
  const iceberg::Schema schema{.columns = written};
  const iceberg::ColumnIndex then(schema);
  const iceberg::ColumnIndex now(current.CurrentSchema());
  VisitFields(current.CurrentSchema().columns, [&](const Field& field, const std::string& path) {
    const auto* old = then.Find(field.id);
    const auto* parent = now.Find(field.id)->parent;
    const bool may_be_null =
        old != nullptr ? !old->field->required : parent == nullptr || then.Find(parent->field->id);
    const bool narrowed = old != nullptr && !field.type.IsNested() &&
                          !IsSameOrPromotion(old->field->type, field.type);
    if ((field.required && may_be_null) || narrowed ||
        (old == nullptr && !follows_base && then.Find(path) != nullptr)) {
      ThrowConflict(current, fmt::format("redefined the column {}", path));
    }
  });
}

void CheckOwnFiles(const Snapshot& base, const Change& change, const TableMetadata& current,
                   const Snapshot& head, bool follows_base) {
  const FilesByUrl files = LoadByUrl(head, {});
  const bool keeps_number = follows_base && KeepsNumber(base, change);
  for (const DataFile& file : change.removed) CheckUntouched(current, file, files, keeps_number);
  for (const MarkedRows& marked : change.marked) CheckUntouched(current, marked.file, files, false);
}

}  // namespace

std::optional<Commits> CommitsBetween(const TableMetadata& table, std::optional<int64_t> base,
                                      std::optional<int64_t> head) {
  Commits commits;
  for (auto id = head; id != base; id = commits.back()->parent_snapshot_id) {
    const iceberg::Snapshot* snapshot = id ? table.FindSnapshot(*id) : nullptr;
    if (snapshot == nullptr || commits.size() == table.snapshots.size()) return std::nullopt;
    commits.push_back(snapshot);
  }
  return commits;
}

void ThrowConflict(const TableMetadata& table, std::string_view what) {
  throw Error(ErrorCode::kConflict, "a concurrent commit to the table at {} has {}", table.location,
              what)
      .WithHint("run the statement again");
}

void CheckConflicts(const TableMetadata& before, const Snapshot& base, const Change& change,
                    const TableMetadata& current, const OpenVersion& open) {
  const bool touches_files = !change.removed.empty() || !change.marked.empty();
  if (touches_files && current.format_version != before.format_version) {
    ThrowConflict(current, "changed its format version");
  }
  const iceberg::Snapshot* newest = current.CurrentSnapshot();
  const auto head_id = newest == nullptr ? std::nullopt : std::optional(newest->snapshot_id);
  const std::optional<Commits> commits = CommitsBetween(current, base.version(), head_id);
  if (!change.added.empty() && base.layout().columns != current.CurrentSchema().columns) {
    CheckColumns(base.layout().columns, current, commits.has_value());
  }
  if (commits && std::ranges::all_of(*commits, OnlyAddsRows)) return;

  const SnapshotPtr head = open(head_id);
  if (touches_files) CheckOwnFiles(base, change, current, *head, commits.has_value());
  if (change.read.op == Predicate::Op::kFalse || KeepsRows(change.operation)) return;
  if (!commits) return CheckRowsUnchanged(current, base, *head, change.read);
  for (const iceberg::Snapshot* commit : *commits) {
    if (Is(*commit, "append") || Is(*commit, "replace")) continue;
    const SnapshotPtr parent =
        commit == commits->back() ? nullptr : open(commit->parent_snapshot_id);
    CheckRowsUnchanged(current, parent ? *parent : base, *open(commit->snapshot_id), change.read);
  }
}

}  // namespace tarn::table
