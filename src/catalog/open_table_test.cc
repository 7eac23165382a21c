#include "catalog/open_table.h"

#include <filesystem>

#include "base/url.h"
#include "catalog/publishing.h"
#include "catalog/purge.h"
#include "catalog/recovery.h"
#include "catalog/test_catalog.h"

namespace tarn::catalog {
namespace {

using table::Format;

class OpenTableTest : public CatalogTest, public testing::WithParamInterface<Format> {
 protected:
  OpenTableTest() {
    Start();
    catalog_->namespaces().Create(caller_, name_.space, {});
  }

  table::TablePtr OpenNew() {
    return OpenNewTable(*catalog_, caller_, name_, {.format = GetParam()});
  }

  // With a stray file in its folder, as a statement's first rows would be.
  table::SnapshotPtr DraftOf(table::Table& table) {
    const Field column{.name = "id", .type = {.kind = TypeKind::kLong}};
    table::SnapshotPtr draft = table.Draft({.columns = {{.field = column}}});
    disk_->Put(JoinUrl(draft->layout().data_folder, "rows.parquet"), "rows");
    return draft;
  }

  static void Commit(table::Table& table, const table::Snapshot& draft) {
    table.Commit(draft, {.operation = table::Operation::kCreate});
  }

  table::SnapshotPtr Create() {
    const table::TablePtr table = OpenNew();
    table::SnapshotPtr draft = DraftOf(*table);
    Commit(*table, *draft);
    return draft;
  }

  void Drop() {
    const Kind kind = GetParam() == Format::kDelta ? Kind::kDelta : Kind::kTable;
    catalog_->relations().Drop(caller_, kind, name_, Removal::kPurgeIfManaged);
  }

  void Pass(int64_t ms) {
    clock_.Skip(ms);
    catalog_->Expire();
  }

  static bool HasFolder(const table::SnapshotPtr& table) {
    return std::filesystem::exists(SplitUrl(table->layout().location).path);
  }

  const RelationName name_{{"main", {"n"}}, "t"};
  Caller caller_{.principal = {.id = "admin", .name = "admin", .is_admin = true}};
};

TEST_P(OpenTableTest, ADroppedManagedTableKeepsItsFilesForSevenDays) {
  const table::SnapshotPtr table = Create();
  Pass(30 * kDayMs);
  Drop();
  Pass(kRecoveryMs - kHourMs);
  Undrop(*catalog_, caller_, ListDropped(*catalog_, caller_, name_.space).at(0));
  Pass(kDayMs);
  EXPECT_EQ(OpenTable(*catalog_, caller_, name_)->Load()->layout().columns.fields.size(), 1);
  Drop();
  Pass(kRecoveryMs + 1);
  EXPECT_FALSE(HasFolder(table));
}

TEST_P(OpenTableTest, TheLoserOfARaceForANameLeavesNothing) {
  table::TablePtr loser = OpenNew();
  const table::SnapshotPtr lost = DraftOf(*loser);
  const table::SnapshotPtr won = Create();
  EXPECT_THROW(Commit(*loser, *lost), Error);
  loser.reset();
  EXPECT_FALSE(HasFolder(lost));
  EXPECT_EQ(OpenTable(*catalog_, caller_, name_)->Load()->layout().location,
            won->layout().location);
}

TEST_P(OpenTableTest, ACommitDoesNotReachTheNextTableOfTheSameName) {
  Create();
  const table::TablePtr first = OpenTable(*catalog_, caller_, name_);
  const table::SnapshotPtr base = first->Load();
  Drop();
  Create();
  const table::Edit edit = table::edit::SetProperties{{{"k", "v"}}};
  EXPECT_THROW(first->Alter(*base, {&edit, 1}, "admin"), Error);
  EXPECT_FALSE(OpenTable(*catalog_, caller_, name_)->Load()->layout().properties.contains("k"));
}

TEST_P(OpenTableTest, WhatACrashLeavesOfANewTableIsPurged) {
  const table::TablePtr table = OpenNew();
  const table::SnapshotPtr draft = DraftOf(*table);
  Pass(kReservationMs - kHourMs);
  EXPECT_TRUE(HasFolder(draft));
  Pass(2 * kHourMs);
  EXPECT_FALSE(HasFolder(draft));
}

TEST_P(OpenTableTest, AnEngineMayStillCommitTheIcebergTableThatItStaged) {
  caller_.origin.outside = true;
  const table::TablePtr table = OpenNew();
  const table::SnapshotPtr draft = DraftOf(*table);
  Pass(kReservationMs + kHourMs);
  EXPECT_EQ(HasFolder(draft), GetParam() == Format::kIceberg);
}

using DroppedViewTest = OpenTableTest;

TEST_F(DroppedViewTest, AViewThatItsDropLeftBehindIsDeletedLater) {
  const table::TablePtr table = OpenNewTable(*catalog_, caller_, name_, {});
  const table::SnapshotPtr draft = DraftOf(*table);
  Commit(*table, *draft);
  const TablePtr delta = FindDelta(*catalog_, name_);
  ChangeTerms(*catalog_, caller_, *delta, [](Terms& terms) { terms.by_property = false; });
  PublishAndReport(*catalog_, *delta);
  const std::string view = std::string(SplitUrl(delta->url()).path) + "/_iceberg";
  std::filesystem::copy(view, view + "-kept", std::filesystem::copy_options::recursive);
  catalog_->relations().Drop(caller_, Kind::kDelta, name_, Removal::kDrop);
  std::filesystem::rename(view + "-kept", view);
  clock_.Skip(kHourMs);
  RunDroppedViewJob(*catalog_, catalog_->jobs().Take(kDroppedViewJob).value());
  EXPECT_FALSE(std::filesystem::exists(view));
}

INSTANTIATE_TEST_SUITE_P(Formats, OpenTableTest, testing::Values(Format::kDelta, Format::kIceberg));

}  // namespace
}  // namespace tarn::catalog
