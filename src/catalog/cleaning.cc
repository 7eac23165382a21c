#include "catalog/cleaning.h"

#include <algorithm>

#include "catalog/as_delta_upkeep.h"
#include "catalog/open_format.h"
#include "catalog/publishing.h"
#include "catalog/restored.h"
#include "catalog/shared_files.h"
#include "maintain/expiry.h"
#include "maintain/file_use.h"
#include "table/delta_table.h"
#include "table/iceberg_next_snapshot.h"

namespace tarn::catalog {
namespace {

using maintain::Vacuumed;
using maintain::VacuumOptions;

table::IcebergTable& AsIceberg(table::Table& table, const RelationName& name,
                               std::string_view part) {
  if (auto* iceberg = dynamic_cast<table::IcebergTable*>(&table)) return *iceberg;
  throw Error(ErrorCode::kUnsupported, "{} is a Delta table, which has no {}",
              Securable::Of(name).FullName(), part)
      .WithHint("use VACUUM to delete its old files");
}

maintain::Surroundings SurroundingsOf(Catalog& catalog, const RelationName& name,
                                      const metastore::RelationRow& row) {
  maintain::Surroundings around{.store = catalog.store(),
                                .clock = catalog.clock(),
                                .check_path = SharedPaths(catalog, name),
                                .is_external = row.managed_folder.empty()};
  if (row.kind == Kind::kDelta) return around;
  catalog.ledger().Read([&](auto& db) { around.other_folders = ListClaims(db, row.id); });
  around.metadata_location = [&catalog, name] {
    return catalog.tables().Load(name)->metadata_location();
  };
  return around;
}

Vacuumed VacuumOpened(Catalog& catalog, Caller& caller, const RelationName& name,
                      table::Table& table, VacuumOptions options) {
  const std::optional<metastore::RelationRow> row = catalog.relations().Find(name);
  if (!row) {
    throw Error(ErrorCode::kForbidden, "{} is read-only: it is mounted",
                Securable::Of(name).FullName());
  }
  if (!options.dry_run && IsCleaningHeld(catalog)) {
    throw Error(ErrorCode::kConflict, "no file is deleted since the metastore was restored")
        .WithHint("an admin ends that with ALTER METASTORE RESUME CLEANING");
  }
  const TablePtr delta = row->kind == Kind::kDelta ? FindDelta(catalog, name) : nullptr;
  maintain::Surroundings around = SurroundingsOf(catalog, name, *row);
  // The notes are only for the history, so a table that is not safe to commit to goes without.
  around.writes_notes =
      !delta || !around.is_external || !Attempt([&] { CheckWritersAreSafe(catalog, *delta); });
  around.owns_delta_log = [&] { return OwnsDeltaLog(catalog, name); };
  around.spare_shared = [&](maintain::Garbage& garbage) {
    if (delta) {
      // A view that follows the log gives up its old snapshots when it sees VACUUM START.
      const TableStatus status = delta->Status();
      const bool follows = status.published && !status.paused && !status.failing;
      if (!(options.dry_run && follows && around.writes_notes)) SpareView(catalog, *delta, garbage);
    }
    if (!delta) SpareAsDelta(catalog, name, garbage, options.stop);
    SpareOtherTables(catalog, *row, garbage, options.stop);
  };
  options.user = caller.principal.name;
  Vacuumed done = maintain::Vacuum(table, around, options);
  if (options.dry_run) return done;
  if (delta && !done.files.empty()) DeleteCopiesOf(catalog, *delta, done.files);
  caller.Note("vacuum", Securable::Of(name).Text(),
              fmt::format("{} files, {} bytes", done.files.size(), done.bytes));
  catalog.ledger().Write(caller, [](metastore::Connection&) {});
  return done;
}

}  // namespace

Vacuumed Vacuum(Catalog& catalog, Caller& caller, const RelationName& name, VacuumOptions options) {
  return VacuumOpened(catalog, caller, name, *OpenTable(catalog, caller, name), std::move(options));
}

Vacuumed ExpireSnapshots(Catalog& catalog, Caller& caller, const RelationName& name,
                         VacuumOptions options) {
  const table::TablePtr table = OpenTable(catalog, caller, name);
  options.orphans = false;
  return VacuumOpened(catalog, caller, name, AsIceberg(*table, name, "snapshots to expire"),
                      std::move(options));
}

maintain::RewrittenManifests RewriteManifests(Catalog& catalog, Caller& caller,
                                              const RelationName& name, bool only_small) {
  const table::TablePtr table = OpenTable(catalog, caller, name);
  table::IcebergTable& iceberg = AsIceberg(*table, name, "manifests");
  iceberg.CheckWritable(*iceberg.Load(), table::Operation::kOptimize);
  return maintain::RewriteManifests(iceberg, only_small, caller.principal.name);
}

CleaningEstimate EstimateCleaning(Catalog& catalog, Caller& caller, const RelationName& name) {
  const table::TablePtr table = OpenTable(catalog, caller, name);
  const int64_t now_ms = catalog.clock().NowMs();
  auto* const iceberg = dynamic_cast<table::IcebergTable*>(table.get());
  if (iceberg == nullptr) {
    const table::SnapshotPtr head = table->Load();
    const int64_t old_ms = now_ms - maintain::DeltaRetentionMs(head->layout().properties);
    return {.vacuum_may_help = table::DescribeDelta(*head).created_ms.value_or(0) <= old_ms};
  }
  const table::MetadataPtr metadata = iceberg->LoadMetadata();
  CleaningEstimate estimate;
  if (maintain::MayDeleteFiles(metadata->properties)) {
    estimate.expirable_snapshots =
        std::ssize(maintain::PlanExpiry(*metadata, {}, now_ms).snapshots);
    estimate.vacuum_may_help = true;
  }
  if (const iceberg::Snapshot* head = metadata->CurrentSnapshot()) {
    const table::PathCheck check_path = SharedPaths(catalog, name);
    const table::PathCheck own_or_shared = [&](std::string_view url) {
      const ViewPtr view = catalog.tables().Load(name);
      if (std::ranges::none_of(view->footprint().folders, std::bind_front(LiesIn, url)))
        check_path(url);
    };
    auto manifests =
        *table::IcebergFiles{catalog.store(), *metadata, own_or_shared}.LoadList(*head);
    maintain::ChooseManifests(manifests, /*only_small=*/true);
    estimate.small_manifests = std::ssize(manifests);
  }
  return estimate;
}

}  // namespace tarn::catalog
