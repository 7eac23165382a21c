// A local Delta table for tests. Its data files are only names, unless a test writes them.
#pragma once
#include <algorithm>

#include "base/ids.h"
#include "base/test_failure.h"
#include "base/url.h"
#include "delta/log.h"
#include "storage/stores.h"
#include "storage/test_store.h"
#include "table/delta_table.h"

namespace tarn::table {

inline ColumnDefinition ColumnOf(std::string name, TypeKind kind, std::vector<Field> fields = {}) {
  return {.field = {.name = std::move(name), .type = {.kind = kind, .fields = std::move(fields)}}};
}

inline Predicate IdIs(int64_t id) {
  return {.op = Predicate::Op::kEq, .field_id = 1, .values = {id}};
}

class DeltaTableTest : public testing::Test {
 protected:
  using Names = std::vector<std::string>;

  static Definition Plain(StringMap properties = {}) {
    return {.columns = {ColumnOf("id", TypeKind::kLong), ColumnOf("text", TypeKind::kString)},
            .properties = std::move(properties)};
  }

  SnapshotPtr Create(const Definition& definition, std::vector<NewFile> files = {}) {
    const Change change{.operation = Operation::kCreate, .added = std::move(files)};
    return table->Commit(*table->Draft(definition), change).snapshot;
  }

  // Ten rows, whose ids start at `first`.
  NewFile File(std::string_view name, int64_t first = 0) const {
    return {.url = JoinUrl(location, name),
            .size = 100,
            .record_count = 10,
            .stats = {{1, {.null_count = 0, .lower = first, .upper = first + 9}}}};
  }

  SnapshotPtr Append(std::string_view name, int64_t first = 0) {
    return table->Commit(*table->Load(), {.added = {File(name, first)}}).snapshot;
  }

  static DataFile Find(const Snapshot& snapshot, std::string_view name) {
    for (DataFile& file : snapshot.LoadFiles({})) {
      if (BaseName(file.url) == name) return std::move(file);
    }
    throw Error(ErrorCode::kNotFound, "no file {}", name);
  }

  static Change Marking(const Snapshot& base, std::string_view name, std::vector<int64_t> rows) {
    Change change{.operation = Operation::kDelete};
    MarkedRows& marked = change.marked.emplace_back(MarkedRows{.file = Find(base, name)});
    for (const int64_t row : rows) marked.rows.Add(row);
    return change;
  }

  Committed Alter(const Edit& edit) { return table->Alter(*table->Load(), {&edit, 1}, "ann"); }
  Committed Set(StringMap properties) { return Alter(edit::SetProperties{std::move(properties)}); }

  static Names Files(const SnapshotPtr& snapshot, const Predicate& filter = {}) {
    Names names;
    for (const DataFile& file : snapshot->LoadFiles({.filter = filter}))
      names.emplace_back(BaseName(file.url));
    std::ranges::sort(names);
    return names;
  }

  std::string CommitText(int64_t version) {
    return disk->Get(delta::CommitUrl(location, version)).value();
  }

  // As another writer would make it. ' stands for ".
  void CommitRaw(std::string lines) {
    std::ranges::replace(lines, '\'', '"');
    disk->Put(delta::CommitUrl(location, *table->Load()->version() + 1), lines);
  }

  // A copy of the log, which no cache knows, without the commits before `first`.
  SnapshotPtr LoadAfresh(int64_t first = 0) {
    const std::string copy = JoinUrl(folder.url(), RandomUuid());
    const std::string log = delta::LogFolder(location);
    for (const ObjectInfo& file : disk->List(log, fmt::format("{:020}", first)))
      disk->Put(JoinUrl(delta::LogFolder(copy), file.name), *disk->Get(JoinUrl(log, file.name)));
    return OpenDeltaTable(*disk, clock, copy, {})->Load();
  }

  TempFolder folder{"/dev/shm"};  // on a disk, each commit would wait for it
  std::string location = JoinUrl(folder.url(), "t");
  std::unique_ptr<ObjectStore> disk = OpenLocalStore();
  FaultyStore store{*disk};
  SkippingClock clock;
  TablePtr table = OpenDeltaTable(store, clock, location, {});
};

}  // namespace tarn::table
