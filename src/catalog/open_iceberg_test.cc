// Commits to an Iceberg table: races between them, and storage that fails.
#include <random>

#include "catalog/test_files.h"
#include "table/iceberg_change.h"
#include "table/iceberg_plan.h"

namespace tarn::catalog {
namespace {

using table::Change;
using table::Operation;

class IcebergCommitTest : public FilesTest {
 protected:
  void CreateWithFiles(int format_version) {
    Create(table::Format::kIceberg, {{"format-version", std::to_string(format_version)}});
    Commit({.added = {Write(1), Write(2), Write(3, /*part=*/1)}});
  }

  Change Marking(int64_t number, std::initializer_list<int64_t> positions) {
    Change change{.operation = Operation::kDelete};
    change.marked.push_back({.file = File(number)});
    for (const int64_t position : positions) change.marked[0].rows.Add(position);
    return change;
  }

  Change Compaction() {
    return {.operation = Operation::kOptimize, .added = {Write(12)}, .removed = {File(1), File(2)}};
  }

  // As Flink would, in partition 0.
  void DeleteByEquality() {
    Iceberg().CommitMetadata([&](const iceberg::TableMetadata& current) {
      const table::PathCheck no_check;
      table::NextSnapshot next({*disk_, current, no_check}, current.CurrentSnapshot(),
                               clock_.NowMs());
      iceberg::EntryBatch batch;
      const auto& task = static_cast<const table::ScanTask&>(*(first_ = File(1)).origin);
      batch.entries.push_back({.content = iceberg::FileContent::kEqualityDeletes,
                               .file_path = batch.Keep(current.location + "/data/equal.parquet"),
                               .file_format = "PARQUET",
                               .partition = task.data.entry->partition,
                               .record_count = 1,
                               .extras = batch.KeepExtras({.equality_ids = {"\x02\x02\x00", 3}})});
      next.Add(iceberg::ManifestContent::kDeletes, 0, std::move(batch));
      return iceberg::TableCommit{.updates = next.Finish({}, true)};
    });
  }

  std::string Summary(std::string_view key) {
    return std::string(
        Lookup(Iceberg().LoadMetadata()->CurrentSnapshot()->summary, key).value_or(""));
  }

  table::DataFile first_;
};

TEST_F(IcebergCommitTest, ARaceIsLostOnlyWhereBothCannotHold) {
  const auto reading = [&](int64_t id) {
    return Change{.operation = Operation::kMerge,
                  .added = {Write(9)},
                  .read = {.op = Predicate::Op::kEq, .field_id = kIdColumn, .values = {id}}};
  };
  const auto compaction = [&] { return Compaction(); };
  const auto update = [&] {
    return Change{.operation = Operation::kUpdate, .added = {Write(11)}, .removed = {File(1)}};
  };
  const auto replace = [&] {
    table::Definition other = Defined({});
    other.columns[0].field.type.kind = TypeKind::kString;
    table_->Commit(*table_->Draft(other), {.operation = Operation::kCreate});
  };
  const struct {
    std::string_view why;
    std::function<Change()> ours;
    std::function<void()> theirs;
    std::optional<Numbers> want;  // none for a conflict
  } cases[] = {
      {"compaction, append", compaction, [&] { Append(4); }, Numbers{3, 4, 12}},
      {"compaction, delete elsewhere", compaction, [&] { Commit(Marking(3, {0})); },
       Numbers{3, 12}},
      {"compaction, position delete", compaction, [&] { Commit(Marking(2, {0})); }},
      {"compaction, removal", compaction, [&] { Remove(1); }},
      {"compaction, equality delete", compaction, [&] { DeleteByEquality(); }, Numbers{3, 12}},
      {"update, equality delete", update, [&] { DeleteByEquality(); }},
      {"update, compaction", update, [&] { Commit(Compaction()); }},
      {"two marks", [&] { return Marking(1, {0}); }, [&] { Commit(Marking(1, {1})); }},
      {"read, append", [&] { return reading(1); }, [&] { Append(1); }, Numbers{1, 1, 2, 3, 9}},
      {"read, compaction", [&] { return reading(1); }, [&] { Commit(Compaction()); },
       Numbers{3, 9, 12}},
      {"read, removal elsewhere", [&] { return reading(1); }, [&] { Remove(2); }, Numbers{1, 3, 9}},
      {"read, removal", [&] { return reading(1); }, [&] { Remove(1); }},
      {"read, mark", [&] { return reading(1); }, [&] { Commit(Marking(1, {0})); }},
      {"two merges of one key", [&] { return reading(9); }, [&] { Commit(reading(9)); }},
      {"append, replacement", [&] { return Change{.added = {Write(4)}}; }, replace},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.why);
    CreateWithFiles(2);
    const table::SnapshotPtr base = table_->Load();
    const Change ours = c.ours();
    c.theirs();
    if (c.want) {
      table_->Commit(*base, ours);
      EXPECT_EQ(Live(), *c.want);
      continue;
    }
    const size_t files = Count("metadata", ".avro") + Count("data", "-deletes.parquet");
    EXPECT_FAILS(kConflict, "concurrent commit", table_->Commit(*base, ours));
    EXPECT_EQ(Count("metadata", ".avro") + Count("data", "-deletes.parquet"), files);
  }
}

TEST_F(IcebergCommitTest, AnEqualityDeleteOutlivesACompactionThatMissedItAndNoOther) {
  CreateWithFiles(2);
  const table::SnapshotPtr base = table_->Load();
  const Change compaction = Compaction();
  DeleteByEquality();
  table_->Commit(*base, compaction);
  EXPECT_EQ(File(12).equality_deletes.size(), 1);
  Commit({.operation = Operation::kOptimize, .added = {Write(13)}, .removed = {File(12)}});
  EXPECT_TRUE(File(13).equality_deletes.empty());
  EXPECT_EQ(Summary("total-delete-files"), "0");
  EXPECT_EQ(Summary("operation"), "replace");
}

TEST_F(IcebergCommitTest, ACompactionUndoesNoDeleteThatCallsItselfAnAppend) {
  CreateWithFiles(2);
  const table::SnapshotPtr base = table_->Load();
  const Change compaction = Compaction();
  const Change deletion = Marking(2, {0});
  Iceberg().CommitMetadata([&](const iceberg::TableMetadata& current) {
    const table::PathCheck no_check;
    const table::IcebergFiles files{*disk_, current, no_check};
    auto updates = table::IcebergChange(files, *base, deletion)
                       .Apply(files, current.CurrentSnapshot(), 0, clock_.NowMs());
    std::get<iceberg::update::AddSnapshot>(updates[0]).snapshot.summary["operation"] = "append";
    return iceberg::TableCommit{.updates = std::move(updates)};
  });
  EXPECT_FAILS(kConflict, "deleted rows of", table_->Commit(*base, compaction));
}

TEST_F(IcebergCommitTest, RowsThatACompactionMovesEscapeTheDeletesOfTheirNewPartition) {
  namespace update = iceberg::update;
  const auto alter = [&](const table::TableUpdates& updates) {
    Iceberg().CommitMetadata([&](const auto&) { return iceberg::TableCommit{.updates = updates}; });
  };
  CreateWithFiles(2);
  alter({update::AddSpec{{.spec_id = 1}}, update::SetDefaultSpec{1}});
  table::NewFile unpartitioned = Write(5);
  unpartitioned.partition.clear();
  Commit({.added = {unpartitioned}});
  alter({update::SetDefaultSpec{0}});
  const table::SnapshotPtr base = table_->Load();
  const Change move{.operation = Operation::kOptimize, .added = {Write(15)}, .removed = {File(5)}};
  DeleteByEquality();
  ASSERT_TRUE(File(5).equality_deletes.empty());
  table_->Commit(*base, move);
  EXPECT_TRUE(File(15).equality_deletes.empty());
}

TEST_F(IcebergCommitTest, AFileHasOneDeleteFileWhichGoesWithIt) {
  for (const int version : {2, 3}) {
    CreateWithFiles(version);
    Commit(Marking(1, {0, 1}));
    Commit(Marking(1, {7}));
    EXPECT_EQ(table_->Load()->LoadDeletedRows(File(1)).Count(), 3);
    EXPECT_EQ(Summary("total-delete-files"), "1");
    EXPECT_EQ(Summary("total-position-deletes"), "3");
    Commit(Marking(1, {2, 3, 4, 5, 6, 8, 9}));
    EXPECT_EQ(Live(), (Numbers{2, 3}));
    EXPECT_EQ(Summary("total-delete-files"), "0");
    EXPECT_EQ(Summary("operation"), "delete");
  }
}

// A seeded walk through upgrades, with the manifests merging beneath it.
TEST_F(IcebergCommitTest, RowIdsAreDistinctAndLastAndManifestsStayFew) {
  std::mt19937 random(testing::UnitTest::GetInstance()->random_seed() + 1);
  Create(table::Format::kIceberg, {{"format-version", "1"}});
  Numbers model;
  std::map<int64_t, int64_t> row_ids;
  for (int64_t step = 1; step <= 60; ++step) {
    if (step == 15 || step == 30) {
      const table::Edit edit =
          table::edit::SetProperties{{{"format-version", step == 15 ? "2" : "3"}}};
      EXPECT_EQ(table_->Alter(*table_->Load(), {&edit, 1}, "").notices.size(), 1);
    }
    if (model.size() > 2 && random() % 4 == 0) {
      Remove(model.extract(std::next(model.begin(), random() % model.size())).value());
    } else {
      Append(*model.insert(step), random() % 3);
    }
    ASSERT_EQ(Live(), model);
    ASSERT_EQ(Summary("total-records"), std::to_string(10 * model.size()));
    ASSERT_LE(*ParseInteger(Summary("manifests-kept")), 14);
    if (step < 30) continue;
    std::set<int64_t> firsts;
    for (const table::DataFile& file : table_->Load()->LoadFiles({})) {
      ASSERT_EQ(row_ids.emplace(NumberOf(file.url), file.first_row_id.value()).first->second,
                file.first_row_id);
      ASSERT_TRUE(*file.first_row_id % 10 == 0 && firsts.insert(*file.first_row_id).second);
      ASSERT_LT(*file.first_row_id, Iceberg().LoadMetadata()->next_row_id);
    }
  }
}

TEST_F(IcebergCommitTest, ACommitIsWholeOrAbsentWhateverStorageCallFails) {
  for (const Fault fault : {Fault::kBefore, Fault::kAfter}) {
    CreateWithFiles(3);
    for (int64_t call = 0;; ++call) {
      Change change = Marking(1, {0});
      change.added = {Write(4)};
      change.removed = {File(2)};
      const size_t files = Count("metadata", ".avro") + Count("data", ".puffin");
      const table::SnapshotPtr base = table_->Load();
      store_.FailAt(call, fault);
      const auto error = Attempt([&] { table_->Commit(*base, change); });
      store_.Heal();
      if (Live() == Numbers{1, 3, 4}) {
        EXPECT_TRUE(!error || error->code() == ErrorCode::kOutcomeUnknown);
        EXPECT_EQ(table_->Load()->LoadDeletedRows(File(1)).Count(), 1);
        EXPECT_GT(call, 4);
        break;
      }
      ASSERT_TRUE(error);
      ASSERT_EQ(Live(), (Numbers{1, 2, 3}));
      if (error->code() == ErrorCode::kOutcomeUnknown) continue;
      ASSERT_EQ(Count("metadata", ".avro") + Count("data", ".puffin"), files) << error->what();
    }
  }
}

}  // namespace
}  // namespace tarn::catalog
