#include "catalog/restored.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/parallel.h"
#include "base/url.h"
#include "catalog/as_delta.h"
#include "catalog/as_delta_upkeep.h"
#include "catalog/catalog.h"
#include "catalog/refreshed.h"
#include "metastore/access_queries.h"
#include "metastore/catalog_queries.h"
#include "metastore/cleaning_queries.h"

namespace tarn::catalog {
namespace {

using iceberg::TableMetadata;
using metastore::Connection;
using metastore::RelationRow;

// The metastore's settings. The first is empty once cleaning has resumed.
constexpr std::string_view kRestoredSetting = "restored_ms";
constexpr std::string_view kBackupSetting = "restored_backup_ms";

constexpr size_t kMostNamed = 100;
// A commit has its time before it lands, and by another machine's clock.
constexpr int64_t kLongestCommitMs = 5 * kMinuteMs;

std::optional<int64_t> FindTime(Catalog& catalog, std::string_view setting) {
  std::optional<std::string> text;
  catalog.ledger().Read([&](Connection& db) { text = FindSetting(db, setting); });
  return ParseInteger(text.value_or(""));
}

// Names start with it. Those of other catalogs may have none.
int64_t VersionOf(std::string_view url) {
  const std::string_view name = BaseName(url);
  return ParseInteger(name.substr(0, name.find('-'))).value_or(-1);
}

// Such a file is no commit that the restore lost, and may be one that is still under way. A file
// that was copied back has a new time, so its contents decide.
bool IsSince(Catalog& catalog, const std::string& url, const ObjectInfo& file,
             int64_t restored_ms) {
  if (file.modified_ms <= restored_ms) return false;
  ViewPtr view;
  const auto error = Attempt([&] { view = catalog.tables().LoadVersion(url); });
  if (error && StatusOf(error->code()).http >= 500) throw Error(*error);
  return !view || view->metadata().last_updated_ms > restored_ms;
}

// The newest metadata file from before the restore, unless the table has been through it. That is
// the highest number or, where commits since then have passed them all, the last written.
std::optional<std::string> FindLater(Catalog& catalog, const std::string& current,
                                     int64_t restored_ms) {
  const std::string url = NormalizeUrl(current);
  std::vector<ObjectInfo> files = catalog.store().List(ParentUrl(url), "");
  std::erase_if(files, [&](const ObjectInfo& file) {
    return !file.name.ends_with(".metadata.json") ||
           (VersionOf(file.name) <= VersionOf(url) && file.modified_ms > restored_ms);
  });
  std::ranges::sort(files, std::greater(), [&](const ObjectInfo& file) {
    return std::tuple(std::max(VersionOf(file.name), VersionOf(url)), file.modified_ms,
                      std::string_view(file.name));
  });
  for (const ObjectInfo& file : files) {
    std::string later = JoinUrl(ParentUrl(url), file.name);
    if (later == url) break;
    if (IsSince(catalog, later, file, restored_ms)) continue;
    // The table's log of its earlier files names it.
    if (catalog.store().Get(url).value_or("").find(file.name) != std::string::npos) break;
    return later;
  }
  return std::nullopt;
}

struct Lagging {
  RelationRow row;
  std::optional<RelationName> name;  // absent if it is dropped
  std::string file;

  std::string Text() const {
    return name ? Securable::Of(*name).FullName() : "the dropped table " + QuoteName(row.name);
  }
};

std::optional<Lagging> FindLag(Catalog& catalog, const RelationRow& row, int64_t restored_ms) {
  if (row.kind != Kind::kTable) return std::nullopt;
  auto file = FindLater(catalog, row.metadata_location, restored_ms);
  if (!file) return std::nullopt;
  Lagging table{.row = row, .file = *std::move(file)};
  std::vector<metastore::PlacedRelation> live;
  catalog.ledger().Read([&](Connection& db) { live = FindLiveRelation(db, row.id); });
  if (live.empty()) return table;
  table.name = {NamespaceOfKey(live[0].namespace_key), row.name};
  // A materialized view that has been refreshed since has no use for its other rows.
  const bool is_remade =
      RefreshedKind(catalog.grants(), *table.name) == kMaterializedView &&
      catalog.store().Stat(NormalizeUrl(row.metadata_location)) &&
      catalog.tables().Load(*table.name)->metadata().last_updated_ms > restored_ms;
  return is_remade ? std::nullopt : std::optional(table);
}

std::vector<Lagging> ListLagging(Catalog& catalog, int64_t restored_ms) {
  std::vector<RelationRow> rows;
  catalog.ledger().Read([&](Connection& db) { rows = ListStoredTables(db); });
  std::vector<std::optional<Lagging>> found(rows.size());
  ParallelFor(rows.size(), 8 * CoreCount(), [&](size_t i, size_t /*worker*/) {
    found[i] = FindLag(catalog, rows[i], restored_ms);
  });
  std::vector<Lagging> tables;
  for (std::optional<Lagging>& table : found) {
    if (table) tables.push_back(*std::move(table));
  }
  std::ranges::sort(tables, {}, &Lagging::Text);
  return tables;
}

// Throws unless `later` has every commit that the table has. Its log may not reach that far back,
// and the table's own file may have been vacuumed, which leaves `current` null.
void CheckContinues(const Lagging& table, const TableMetadata* current, const TableMetadata& later,
                    int64_t restored_ms) {
  const std::string& location = table.row.metadata_location;
  const auto is_current = [&](const auto& entry) { return entry.metadata_file == location; };
  if (std::ranges::any_of(later.metadata_log, is_current)) return;
  if (current != nullptr && current->last_updated_ms > restored_ms) {
    throw Error(ErrorCode::kConflict, "it has been written to since the restore");
  }
  if (VersionOf(table.file) - VersionOf(location) <= std::ssize(later.metadata_log) ||
      (current != nullptr && current->table_uuid != later.table_uuid)) {
    throw Error(ErrorCode::kConflict, "that file does not continue its history");
  }
}

void MoveOn(Catalog& catalog, Caller& caller, const Lagging& table, int64_t backup_ms,
            int64_t restored_ms) {
  if (!table.name) throw Error(ErrorCode::kConflict, "it is dropped: UNDROP it first");
  const RelationName& name = *table.name;
  const std::string& location = table.row.metadata_location;
  const ViewPtr view = catalog.tables().LoadVersion(table.file);
  const TableMetadata& later = view->metadata();
  iceberg::CheckLoadable(later);
  const ViewPtr current = catalog.store().Stat(NormalizeUrl(location))
                              ? catalog.tables().LoadVersion(location)
                              : nullptr;
  CheckContinues(table, current ? &current->metadata() : nullptr, later, restored_ms);
  if (later.last_updated_ms < backup_ms - kLongestCommitMs) {
    throw Error(ErrorCode::kConflict, "that file is older than the backup, which did without it");
  }

  Relations& relations = catalog.relations();
  Draft draft{.name = name, .row = table.row, .old_location = location};
  draft.row.metadata_location = table.file;
  // The table's writers can put a file there, so it must lead to no folder that they lacked.
  const std::vector<std::string> own = relations.OwnFolders(draft);
  for (const std::string_view folder : Placement{later.location, later.properties}.Folders()) {
    if (std::ranges::any_of(own, std::bind_front(LiesIn, PlainUrl(folder)))) continue;
    throw Error(ErrorCode::kConflict, "that file moves it to {}", folder);
  }
  const std::string& folder = table.row.managed_folder;
  if (!folder.empty() && NormalizeUrl(later.location) != folder) {
    throw Error(ErrorCode::kConflict, "that file moves it to {}", later.location);
  }
  if (!folder.empty() &&
      (IsPublishedAsDelta(later) || !current || IsPublishedAsDelta(current->metadata()))) {
    draft.jobs.push_back(AsDeltaJob(name, folder));
  }
  const auto lock = relations.Lock(name);
  caller.Note("recover commits", Securable::Of(name).Text(), table.file);
  relations.cache().Erase(name.Key());
  relations.Save(caller, {&draft, 1});
}

void CheckNoneIsBehind(Catalog& catalog, int64_t restored_ms) {
  const std::vector<Lagging> tables = ListLagging(catalog, restored_ms);
  if (tables.empty()) return;
  std::vector<std::string> named;
  for (const Lagging& table : std::span(tables).first(std::min(tables.size(), kMostNamed))) {
    named.push_back(fmt::format("{} ({})", table.Text(), table.file));
  }
  throw Error(ErrorCode::kConflict,
              "storage has newer metadata than the catalog for {} of its tables: {}", tables.size(),
              fmt::join(named, ", "))
      .WithHint("run ALTER METASTORE RECOVER COMMITS, or add FORCE to give those commits up");
}

}  // namespace

void NoteRestore(Connection& db, int64_t backup_ms, int64_t now_ms) {
  PutSetting(db, kRestoredSetting, std::to_string(now_ms));
  PutSetting(db, kBackupSetting, std::to_string(backup_ms));
  // A table that was brought back after the backup must be recoverable once more.
  PostponeExpiry(db, std::max<int64_t>(now_ms - backup_ms, 0));
}

bool IsCleaningHeld(Catalog& catalog) { return FindTime(catalog, kRestoredSetting).has_value(); }

std::vector<Behind> RecoverCommits(Catalog& catalog, Caller& caller) {
  const std::optional<int64_t> restored_ms = FindTime(catalog, kRestoredSetting);
  if (!restored_ms) {
    throw Error(ErrorCode::kConflict, "the metastore was not restored, or cleaning has resumed")
        .WithHint("commits are recovered between tarn restore and ALTER METASTORE RESUME CLEANING");
  }
  const int64_t backup_ms = FindTime(catalog, kBackupSetting).value_or(0);
  std::vector<Behind> outcomes;
  for (const Lagging& table : ListLagging(catalog, *restored_ms)) {
    const auto error = Attempt([&] { MoveOn(catalog, caller, table, backup_ms, *restored_ms); });
    outcomes.push_back({table.Text(), table.file, error ? error->message() : ""});
  }
  return outcomes;
}

void ResumeCleaning(Catalog& catalog, Caller& caller, bool force) {
  const std::optional<int64_t> restored_ms = FindTime(catalog, kRestoredSetting);
  if (!restored_ms) return;
  if (!force) CheckNoneIsBehind(catalog, *restored_ms);
  caller.Note("resume cleaning", Securable::Metastore().Text(), force ? "forced" : "");
  catalog.ledger().Write(caller, [](Connection& db) { PutSetting(db, kRestoredSetting, ""); });
}

}  // namespace tarn::catalog
