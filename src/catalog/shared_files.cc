#include "catalog/shared_files.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include "base/log.h"
#include "base/parallel.h"
#include "base/url.h"
#include "catalog/await.h"
#include "maintain/file_use.h"
#include "maintain/reachable.h"
#include "metastore/cleaning_queries.h"
#include "publish/copies.h"
#include "publish/output_folder.h"
#include "table/delta_table.h"

namespace tarn::catalog {
namespace {

using maintain::FileSet;
using maintain::Reach;
using publish::OutputFolder;
using Paths = std::vector<std::string>;

void AllowAny(std::string_view) {}

// Where `tarn sync` puts a table's view, and where the server does if that is elsewhere.
std::vector<OutputFolder> ViewFolders(ObjectStore& store, const std::string& url,
                                      const MountedTable* entry) {
  std::vector<OutputFolder> folders = {{store, url, ""}};
  if (const auto publication = entry != nullptr ? entry->Status().publication : nullptr) {
    const std::string output(ParentUrl(ParentUrl(publication->metadata_location)));
    if (output != folders[0].url()) folders.emplace_back(store, url, output);
  }
  return folders;
}

void AddLiveFiles(ObjectStore& store, const iceberg::TableMetadata& metadata,
                  table::PathCheck check_path, Paths& paths) {
  maintain::ManifestWalk(store, NormalizeUrl(metadata.location), std::move(check_path))
      .WalkAll(metadata, [&](std::string_view path, Reach reach) {
        if (reach == Reach::kLiveFile) paths.emplace_back(path);
      });
}

table::PathCheck OnlyWithin(Paths folders) {
  return [folders = std::move(folders)](std::string_view url) {
    if (std::ranges::any_of(folders, std::bind_front(IsWithin, url))) return;
    throw Error(ErrorCode::kCorrupt, "it names the manifest {}, which is not its own", url);
  };
}

void AddViewFiles(ObjectStore& store, const OutputFolder& folder, Paths& paths) try {
  const std::optional<publish::MetadataFile> newest = folder.FindNewest();
  if (!newest) return;
  const iceberg::TableMetadata view =
      iceberg::ParseTableMetadata(store.Get(newest->url).value_or(""));
  // A link may give a local table several paths.
  const Paths own = {folder.url(), JoinUrl(NormalizeUrl(view.location), BaseName(folder.url()))};
  Paths listed;
  AddLiveFiles(store, view, OnlyWithin(own), listed);
  std::set<std::string_view> names;
  for (const std::string& path : listed) {
    if (!IsWithin(path, own[0]) && !IsWithin(path, own[1])) continue;
    names.insert(BaseName(path));
  }
  for (publish::StoredCopies& copies : publish::ListCopies(store, folder)) {
    const auto is_listed = [&](const std::string& url) { return names.contains(BaseName(url)); };
    if (std::ranges::any_of(copies.urls, is_listed)) paths.push_back(std::move(copies.source));
  }
  std::ranges::move(listed, std::back_inserter(paths));
} catch (const Error& error) {
  throw error.In(fmt::format("cannot read the Iceberg view in {}", folder.url()));
}

// What was learnt of the tables that were read whole, so that most need not be read again.
class Verdicts {
 public:
  struct Verdict {
    std::string version;
    bool names_others_files = false;
  };

  static Verdicts& Shared() {
    static Verdicts verdicts;
    return verdicts;
  }

  std::optional<Verdict> Find(const std::string& table) {
    const std::scoped_lock lock(mutex_);
    const auto found = by_table_.find(table);
    return found == by_table_.end() ? std::nullopt : std::optional(found->second);
  }

  void Put(const std::string& table, Verdict verdict) {
    const std::scoped_lock lock(mutex_);
    by_table_[table] = std::move(verdict);
  }

  // Forgets the tables that are gone, once they outnumber the rest.
  void KeepOnly(const std::vector<metastore::RelationRow>& rows,
                const std::vector<TablePtr>& mounted) {
    const std::scoped_lock lock(mutex_);
    if (by_table_.size() <= 2 * (rows.size() + mounted.size())) return;
    std::map<std::string, Verdict> kept;
    for (const metastore::RelationRow& row : rows) {
      kept.insert(by_table_.extract(row.kind == Kind::kDelta ? row.metadata_location : row.id));
    }
    for (const TablePtr& table : mounted) kept.insert(by_table_.extract(table->url()));
    by_table_ = std::move(kept);
  }

 private:
  std::mutex mutex_;
  std::map<std::string, Verdict> by_table_;
};

// Another table, of which only the files outside its own folder matter.
struct Other {
  std::string key;  // a Delta table's URL, or an Iceberg table's id
  std::optional<metastore::RelationRow> iceberg;
  TablePtr entry;

  Paths LoadForeignFiles(Catalog& catalog) const {
    return iceberg ? LoadFromIceberg(catalog) : LoadFromDelta(catalog);
  }

  // Nullopt if it has never been read.
  std::optional<bool> IsKnownToShare() const {
    const auto publication = entry ? entry->Status().publication : nullptr;
    if (publication && !publication->sources.empty()) return true;
    if (const auto verdict = Verdicts::Shared().Find(key)) return verdict->names_others_files;
    return publication ? std::optional(false) : std::nullopt;
  }

 private:
  bool IsKnownApart(const std::string& version) const {
    const auto verdict = Verdicts::Shared().Find(key);
    return verdict && verdict->version == version && !verdict->names_others_files;
  }

  Paths Judge(Paths paths, std::string_view location, std::string version) const {
    std::erase_if(paths, [&](const std::string& path) { return IsWithin(path, location); });
    Verdicts::Shared().Put(key, {std::move(version), !paths.empty()});
    return paths;
  }

  Paths LoadFromDelta(Catalog& catalog) const {
    const table::SnapshotPtr head =
        table::OpenDeltaTable(catalog.store(), catalog.clock(), key, {.check_path = AllowAny})
            ->Load();
    std::string version =
        fmt::format("{} {}", table::DescribeDelta(*head).table_id, head->version().value_or(0));
    if (IsKnownApart(version)) return {};
    const int64_t since_ms =
        catalog.clock().NowMs() - maintain::DeltaRetentionMs(head->layout().properties);
    const table::DeltaFileUse use = table::LoadDeltaFileUse(*head, since_ms);
    Paths paths(use.needed.begin(), use.needed.end());
    const auto is_foreign = [&](const std::string& path) { return !IsWithin(path, key); };
    if (std::ranges::any_of(paths, is_foreign) || IsKnownToShare().value_or(false)) {
      for (const OutputFolder& folder : ViewFolders(catalog.store(), key, entry.get())) {
        AddViewFiles(catalog.store(), folder, paths);
      }
    }
    return Judge(std::move(paths), key, std::move(version));
  }

  // Engines give a table a name mapping when they add files that it did not write.
  Paths LoadFromIceberg(Catalog& catalog) const {
    if (IsKnownApart(iceberg->metadata_location)) return {};
    const ViewPtr view = catalog.tables().LoadVersion(iceberg->metadata_location);
    const iceberg::TableMetadata& table = view->metadata();
    Paths paths;
    if (table.properties.contains("schema.name-mapping.default") ||
        table.properties.contains("gc.enabled")) {
      Paths folders;
      catalog.ledger().Read([&](auto& db) { folders = ListClaims(db, iceberg->id); });
      AddLiveFiles(catalog.store(), table, OnlyWithin(std::move(folders)), paths);
    }
    return Judge(std::move(paths), table.location, iceberg->metadata_location);
  }
};

std::vector<Other> ListOthers(Catalog& catalog, const metastore::RelationRow& self) {
  std::vector<metastore::RelationRow> rows;
  catalog.ledger().Read([&](auto& db) { rows = metastore::ListStoredTables(db); });
  std::vector<Other> others;
  for (const metastore::RelationRow& row : rows) {
    if (row.id == self.id) continue;
    if (row.kind != Kind::kDelta) {
      others.push_back({.key = row.id, .iceberg = row});
    } else if (const std::string& url = row.metadata_location; url != self.metadata_location) {
      others.push_back({.key = url, .entry = catalog.relations().delta_tables().Holding(url)});
    }
  }
  std::vector<TablePtr> mounted;
  for (const auto& mount : catalog.mounts()) {
    Await<std::vector<std::string>>(catalog, [&](auto done) { mount->ListTables(true, done); });
    std::ranges::move(mount->KnownTables(), std::back_inserter(mounted));
  }
  for (const TablePtr& entry : mounted) others.push_back({.key = entry->url(), .entry = entry});
  Verdicts::Shared().KeepOnly(rows, mounted);
  return others;
}

// One broken table must not stop every vacuum in the catalog. It stops them if it is known to name
// another's files, or if storage fails before it could ever be read.
Paths LoadSharedFiles(Catalog& catalog, const metastore::RelationRow& table,
                      const std::stop_token& stop) {
  const std::vector<Other> others = ListOthers(catalog, table);
  std::vector<Paths> paths(others.size());
  ParallelFor(others.size(), 2 * CoreCount(), [&](size_t i, size_t) {
    maintain::CheckRunning(stop);
    const auto error = Attempt([&] { paths[i] = others[i].LoadForeignFiles(catalog); });
    if (!error || (error->code() == ErrorCode::kNotFound && !others[i].iceberg)) return;
    const bool stops = others[i].IsKnownToShare().value_or(StatusOf(error->code()).http >= 500);
    // The caller may have no right to know of that table, so only the log names it.
    Log(LogLevel::kWarning, "a vacuum cannot read another table")
        .With("table", others[i].key)
        .With("error", error->what());
    if (!stops) return;
    throw Error(ErrorCode::kUnavailable, "cannot read another table, which may share these files")
        .WithHint("the server's log names it: mend it or unregister it, and try again");
  });
  Paths all;
  for (Paths& some : paths) std::ranges::move(some, std::back_inserter(all));
  return all;
}

int64_t Spare(const Paths& paths, maintain::Garbage& garbage) {
  FileSet needed(garbage.location());
  for (const std::string& path : paths) needed.AddWithTargets(path);
  return garbage.Spare(needed);
}

}  // namespace

void SpareView(Catalog& catalog, MountedTable& table, maintain::Garbage& garbage) {
  // One that cannot catch up keeps all that it lists.
  Attempt([&] { Await<ViewPtr>(catalog, [&](const auto& done) { table.Load(done); }); });
  Paths paths;
  for (const OutputFolder& folder : ViewFolders(catalog.store(), table.url(), &table)) {
    AddViewFiles(catalog.store(), folder, paths);
    garbage.Spare(
        [&](const maintain::StoredFile& file) { return IsWithin(file.url, folder.url()); });
  }
  Spare(paths, garbage);
}

void SpareOtherTables(Catalog& catalog, const metastore::RelationRow& table,
                      maintain::Garbage& garbage, const std::stop_token& stop) {
  if (!garbage.files().empty()) Spare(LoadSharedFiles(catalog, table, stop), garbage);
}

bool PurgeGuard::IsAnyNeeded(std::span<const std::string> folders) {
  if (!needed_) needed_ = LoadSharedFiles(catalog_, {}, {});
  if (needed_->empty() || folders.empty()) return false;
  maintain::Garbage garbage(catalog_.store(), folders.front(), folders, {});
  return Spare(*needed_, garbage) > 0;
}

void DeleteCopiesOf(Catalog& catalog, const MountedTable& table,
                    std::span<const maintain::StoredFile> deleted) {
  ObjectStore& store = catalog.store();
  for (const OutputFolder& folder : ViewFolders(store, table.url(), &table)) {
    const std::vector<publish::StoredCopies> all = publish::ListCopies(store, folder);
    if (all.empty()) continue;
    FileSet gone(table.url());
    for (const maintain::StoredFile& file : deleted) gone.Add(file.url);
    for (const publish::StoredCopies& copies : all) {
      if (!gone.Has(copies.source) || store.Stat(copies.source)) continue;
      for (const std::string& url : copies.urls) store.Delete(url);
    }
  }
}

}  // namespace tarn::catalog
