#include "catalog/purge.h"

#include <algorithm>
#include <atomic>
#include <set>

#include "base/ids.h"
#include "base/log.h"
#include "base/parallel.h"
#include "base/url.h"
#include "catalog/catalog.h"
#include "iceberg/manifest.h"
#include "storage/delete_folder.h"

namespace tarn::catalog {
namespace {

using metastore::Connection;
using metastore::RelationRow;
using metastore::State;

// Damage does not heal, so what it hides is left behind. Storage may, so its failures pass on.
void SkippingDamage(const std::function<void()>& work) {
  const std::optional<Error> error = Attempt(work);
  if (!error) return;
  if (StatusOf(error->code()).http >= 500) throw Error(*error);
  Log(LogLevel::kWarning, "a purge passes over a file").With("error", error->what());
}

// Deletes a file before the one that names it, so that a purge which is cut short can go on.
class Purge {
 public:
  Purge(const Context& context, metastore::Metastore& metastore, std::string id,
        std::vector<std::string> claims)
      : context_(context), metastore_(metastore), id_(std::move(id)), claims_(std::move(claims)) {}

  void Run(const RelationRow& table, MetadataFiles& files, const IsAnyNeeded& is_any_needed) {
    std::optional<iceberg::TableMetadata> metadata;
    if (table.kind != Kind::kDelta && table.metadata_location != table.managed_folder) {
      SkippingDamage(
          [&] { metadata = iceberg::ParseTableMetadata(files.Load(table.metadata_location)); });
    }
    // Iceberg's way to say that another table shares the files.
    if (metadata &&
        AsciiLower(Lookup(metadata->properties, "gc.enabled").value_or("")) == "false") {
      return;
    }
    if (is_any_needed(claims_)) {
      throw Error(ErrorCode::kConflict, "another table, such as a shallow clone, names its files")
          .WithHint("they are deleted once that table has been rewritten or dropped");
    }
    if (metadata && claims_ != std::vector{table.managed_folder}) {
      DeleteReachable(*metadata);
      Delete({table.metadata_location});
    }
    if (!table.managed_folder.empty()) {
      DeleteFolder(context_.store, table.managed_folder, [this] { CheckStillDue(); });
    }
  }

 private:
  // While this server was paused, another may have finished the purge and so freed the folders.
  void CheckStillDue() const {
    if (context_.stopping) throw ShuttingDown();
    const int64_t now_ms = SteadyMs();
    if (now_ms < checked_ms_ + kSecondMs) return;
    metastore_.Peek([&](Connection& db) {
      if (ListClaims(db, id_).empty()) throw Error(ErrorCode::kUnavailable, "it is purged already");
    });
    checked_ms_ = now_ms;
  }

  // Whoever writes a table can name any path in it.
  std::optional<std::string> OwnUrl(std::string_view location) const {
    std::string url;
    if (Attempt([&] { url = NormalizeUrl(location); })) return std::nullopt;
    const bool own = std::ranges::any_of(claims_, [&](auto& claim) { return LiesIn(url, claim); });
    return own ? std::optional(url) : std::nullopt;
  }

  std::optional<std::string> Load(std::string_view location) const {
    const std::optional<std::string> url = OwnUrl(location);
    return url ? context_.store.Get(*url) : std::nullopt;
  }

  void Delete(const std::vector<std::string>& locations) const {
    const size_t threads = context_.store.RequestsPerCore(claims_.front());
    ParallelFor(locations.size(), threads, [&](size_t i, size_t) {
      CheckStillDue();
      if (const auto url = OwnUrl(locations[i])) context_.store.Delete(*url);
    });
  }

  void DeleteManifest(const iceberg::ManifestFile& manifest) const {
    const std::optional<std::string> bytes = Load(manifest.path);
    if (!bytes) return;
    const iceberg::EntryBatch batch = ParseManifest(*bytes, manifest);
    std::vector<std::string> paths;
    for (const iceberg::ManifestEntry& entry : batch.entries) paths.emplace_back(entry.file_path);
    Delete(paths);
    Delete({manifest.path});
  }

  void DeleteReachable(const iceberg::TableMetadata& metadata) const {
    std::set<std::string> seen;
    std::vector<std::string> rest;
    for (const auto& snapshot : metadata.snapshots) {
      rest.push_back(snapshot->manifest_list);
      std::vector<iceberg::ManifestFile> manifests;
      if (const auto bytes = Load(snapshot->manifest_list)) {
        SkippingDamage([&] { manifests = iceberg::ParseManifestList(*bytes); });
      }
      for (const iceberg::ManifestFile& manifest : manifests) {
        if (seen.insert(manifest.path).second) SkippingDamage([&] { DeleteManifest(manifest); });
      }
    }
    for (const auto& file : metadata.statistics) rest.push_back(file.path);
    for (const auto& file : metadata.partition_statistics) rest.push_back(file.path);
    for (const auto& entry : metadata.metadata_log) rest.push_back(entry.metadata_file);
    Delete(rest);
  }

  const Context& context_;
  metastore::Metastore& metastore_;
  const std::string id_;
  const std::vector<std::string> claims_;
  mutable std::atomic<int64_t> checked_ms_ = 0;
};

}  // namespace

void DeleteManagedFolder(const Context& context, const std::string& folder) {
  DeleteFolder(context.store, folder, [&] {
    if (context.stopping) throw ShuttingDown();
  });
}

std::string RegisteredOutput(const Settings& settings, std::string_view url) {
  if (settings.output.empty()) return "";
  return fmt::format("{}/_registered/{}", settings.output, Fingerprint::Of(url).Hex());
}

NewJob DroppedViewJob(const RelationName& name, const std::string& url) {
  return {.kind = std::string(kDroppedViewJob),
          .subject = Securable::Of(name).Key(),
          .payload = url,
          .reason = "the table was dropped",
          .delay_ms = kMinuteMs};
}

std::string RunDroppedViewJob(Catalog& catalog, const Job& job) {
  const std::string& url = job.payload;
  const auto serves = [&](const auto& mount) { return mount->Holding(url) != nullptr; };
  if (catalog.relations().delta_tables().Holding(url) ||
      std::ranges::any_of(catalog.mounts(), serves)) {
    return "the table is served again";
  }
  publish::Publisher publisher(catalog.store(), catalog.clock(),
                               {.table = url, .output = RegisteredOutput(catalog.settings(), url)});
  SkippingDamage([&] { publisher.Recall(); });
  const auto view = publisher.Last();
  if (view && view->metadata.last_updated_ms > job.created_ms) return "it has been published since";
  catalog.ledger().metastore().CheckFence();
  publisher.Discard();
  return "its view is gone";
}

void PurgeExpired(const Context& context, metastore::Metastore& metastore, MetadataFiles& files,
                  const IsAnyNeeded& is_any_needed) {
  while (!context.stopping) {
    const int64_t now_ms = context.clock.NowMs();
    std::optional<RelationRow> row;
    std::vector<std::string> claims;
    const auto keeps_files = [&] {
      // One that points at its bare folder was staged by Tarn itself, and left by a crash.
      if (row->state == State::kStaged) return row->metadata_location != row->managed_folder;
      return row->state != State::kDoomed && row->state != State::kPurging;
    };
    // Once it is marked, nothing can be created or registered where the files are being deleted.
    metastore.Write([&](Connection& db) {
      row = FindExpiredRelation(db, now_ms);
      if (!row) return;
      if (keeps_files()) return DeleteRelation(db, row->id);
      SetRelationState(db, row->id, State::kPurging, now_ms + kHourMs);
      claims = ListClaims(db, row->id);
    });
    if (!row) return;
    if (keeps_files()) continue;
    const auto error = Attempt([&] {
      Purge(context, metastore, row->id, std::move(claims)).Run(*row, files, is_any_needed);
      metastore.Write([&](Connection& db) { DeleteRelation(db, row->id); });
    });
    Log(error ? LogLevel::kError : LogLevel::kInfo, error ? "cannot purge" : "purged")
        .With("metadata_location", row->metadata_location)
        .With("error", error ? std::optional<std::string>(error->what()) : std::nullopt);
  }
}

}  // namespace tarn::catalog
