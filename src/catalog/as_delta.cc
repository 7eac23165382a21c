#include "catalog/as_delta.h"

#include <algorithm>
#include <chrono>
#include <future>
#include <map>
#include <mutex>

#include "base/url.h"
#include "catalog/as_delta_upkeep.h"
#include "catalog/catalog.h"
#include "delta/log.h"
#include "maintain/garbage.h"
#include "publish/uniform_switch.h"
#include "reverse/delta_log.h"
#include "reverse/shape.h"

namespace tarn::catalog {
namespace {

using delta::StatePtr;
using iceberg::TableMetadata;
using metastore::Connection;

constexpr int64_t kRetryMs = 5 * kMinuteMs;
constexpr std::string_view kLater = " (again)";

Error NotManaged() {
  return Error(ErrorCode::kUnsupported, "it is not a managed table")
      .WithHint("leave a managed table's location to the server");
}

// Delta's readers get credentials for the table's own folders, and no others.
void CheckOwnPath(const std::vector<std::string>& folders, std::string_view path) {
  const std::string url = NormalizeUrl(path);
  if (std::ranges::any_of(folders, std::bind_front(LiesIn, url))) return;
  throw Error(ErrorCode::kUnsupported, "{} lies outside the table's folders", path)
      .WithHint("rewrite that file into the table");
}

void CheckFolders(const TableMetadata& table, const std::string& location) {
  const std::vector<std::string> folders = Placement{table.location, table.properties}.Urls();
  for (const std::string& folder : std::span(folders).subspan(1)) {
    if (!IsWithin(folder, delta::LogFolder(location))) continue;
    throw Error(ErrorCode::kUnsupported, "its files would be written to {}", folder)
        .WithHint("give write.data.path and write.metadata.path folders of their own");
  }
}

// By its folder, so that a table is followed through a rename or a drop. The name only finds
// its metadata in the cache.
StatePtr Publish(Catalog& catalog, const std::string& folder, const RelationName& name) {
  std::vector<std::string> claims;
  const auto load = [&]() -> table::MetadataPtr {
    std::optional<metastore::RelationRow> row;
    catalog.ledger().Read([&](Connection& db) {
      for (metastore::RelationRow& other : FindClaimants(db, folder)) {
        if (other.kind == Kind::kTable && other.managed_folder == folder) row = std::move(other);
      }
      if (row) claims = ListClaims(db, row->id);
    });
    if (!row || row->state == metastore::State::kPurging) return nullptr;
    ViewPtr view = catalog.tables().LoadCached(name);
    if (!view || view->metadata_location() != row->metadata_location) {
      view = catalog.tables().LoadVersion(row->metadata_location);
    }
    if (!IsPublishedAsDelta(view->metadata())) return nullptr;
    return {view, &view->metadata()};
  };
  return reverse::Publish({catalog.store(), catalog.clock(), folder, load,
                           std::bind_front(CheckOwnPath, std::cref(claims)), [&] {
                             if (catalog.stopping()) throw ShuttingDown();
                           }});
}

// Those who ask while a table's catch-up runs share the next one. It only saves work: the log
// itself decides between publishers.
class CatchUps {
 public:
  static StatePtr Await(Catalog& catalog, const std::string& folder, const RelationName& name,
                        std::optional<int64_t> wait_ms, const std::stop_token& stop) {
    static CatchUps all;
    const std::shared_future<StatePtr> result = all.Join(catalog, folder, name);
    const int64_t start_ms = SteadyMs();
    while (result.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) {
      if (catalog.stopping() || stop.stop_requested()) throw ShuttingDown();
      if (wait_ms && SteadyMs() - start_ms > *wait_ms) {
        throw Error(ErrorCode::kUnavailable, "its Delta log is still catching up")
            .WithHint("try again shortly");
      }
    }
    if (catalog.stopping()) throw ShuttingDown();
    return result.get();
  }

 private:
  struct Run {
    std::promise<StatePtr> promise;
    std::shared_future<StatePtr> result = promise.get_future();
  };

  std::shared_future<StatePtr> Join(Catalog& catalog, const std::string& folder,
                                    const RelationName& name) {
    const std::scoped_lock lock(mutex_);
    if (const auto run = waiting_[folder].lock()) return run->result;
    const auto run = std::make_shared<Run>();
    waiting_[folder] = run;
    catalog.catch_ups().Post([this, &catalog, folder, name, run] {
      const auto alone = running_.Lock({folder});
      std::unique_lock started(mutex_);
      waiting_.erase(folder);
      started.unlock();
      try {
        run->promise.set_value(Publish(catalog, folder, name));
      } catch (...) {
        run->promise.set_exception(std::current_exception());
      }
    });
    return run->result;
  }

  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<Run>> waiting_;
  KeyLocks running_;
};

std::string SqlName(const RelationName& name) { return Securable::Of(name).FullName(); }

}  // namespace

bool IsPublishedAsDelta(const TableMetadata& metadata) {
  return publish::EnablesFormat(metadata.properties, "delta");
}

DeltaView LoadAsDelta(Catalog& catalog, const RelationName& name) {
  ViewPtr view = catalog.tables().LoadCached(name);
  if (!view) view = catalog.tables().Load(name);
  const Footprint& footprint = view->footprint();
  StatePtr log;
  if (footprint.has_delta_log) {
    const std::string& folder = footprint.folders.front();
    const auto error = Attempt(
        [&] { log = CatchUps::Await(catalog, folder, name, catalog.settings().load_wait_ms, {}); });
    if (error) throw error->In(fmt::format("cannot publish {} as Delta", SqlName(name)));
  }
  if (!log || reverse::WhyClosed(*log->shape)) {
    throw Error(ErrorCode::kUnsupported, "{} is an Iceberg table that is not published as Delta",
                SqlName(name))
        .WithHint(fmt::format("if it is managed, run: ALTER TABLE {} SET TBLPROPERTIES ('{}' = "
                              "'delta')",
                              SqlName(name), publish::kEnabledFormatsProperty));
  }
  return {log->table, log->version, log->shape, footprint};
}

NewJob AsDeltaJob(const RelationName& name, const std::string& folder) {
  return {.kind = std::string(kAsDeltaJob),
          .subject = Securable::Of(name).Key(),
          .payload = folder,
          .reason = "the table changed"};
}

std::string RunAsDeltaJob(Catalog& catalog, const Job& job, const std::stop_token& stop) try {
  std::string folder = job.payload;
  if (folder.ends_with(kLater)) folder.resize(folder.size() - kLater.size());
  // Storage may be down for longer than a job's attempts last. The next job has another payload,
  // or it would stand in for that of a commit, which must not wait.
  if (job.attempts == kMostJobAttempts) {
    catalog.jobs().Add({.kind = job.kind,
                        .subject = job.subject,
                        .payload = folder + std::string(kLater),
                        .reason = "earlier attempts failed",
                        .delay_ms = kRetryMs});
  }
  const RelationName name = Securable::OfKey(job.subject).Name();
  const StatePtr log = CatchUps::Await(catalog, folder, name, std::nullopt, stop);
  if (!log || reverse::WhyClosed(*log->shape)) return "the table is not published";
  return fmt::format("Delta version {}", log->version);
} catch (const Error& error) {
  if (!reverse::Lasts(error)) throw;
  return fmt::format("stopped: {}", error.what());  // until the table changes again
}

void PrepareAsDelta(ObjectStore& store, Relations& relations, const StoredTable* base,
                    const TableMetadata& next, Draft& draft) try {
  const bool was_published = base != nullptr && base->view.footprint().has_delta_log;
  if (was_published) draft.jobs.push_back(AsDeltaJob(draft.name, base->row.managed_folder));
  if (!IsPublishedAsDelta(next)) return;
  const std::string& folder = draft.row.managed_folder;
  if (folder.empty()) {
    // On a table that was registered with it, the property has no effect.
    if (!was_published && base != nullptr && IsPublishedAsDelta(base->view.metadata())) return;
    throw NotManaged();
  }
  CheckFolders(next, folder);
  const auto check_path = [&, once = std::make_shared<std::once_flag>(),
                           own = std::make_shared<std::vector<std::string>>()](auto path) {
    std::call_once(*once, [&] {
      *own = relations.OwnFolders(draft);
      own->insert(own->end(), draft.claims.begin(), draft.claims.end());
    });
    CheckOwnPath(*own, path);
  };
  reverse::CheckPublishable(
      store, next, was_published ? base->view.metadata().CurrentSnapshot() : nullptr, check_path);
  if (!was_published) draft.jobs.push_back(AsDeltaJob(draft.name, folder));
} catch (const Error& error) {
  if (error.code() != ErrorCode::kUnsupported) throw;
  throw error.In(fmt::format("{} cannot be published as Delta", SqlName(draft.name)))
      .WithHint(fmt::format("{}{}take 'delta' out of {}", error.hint(),
                            error.hint().empty() ? "" : ", or ", publish::kEnabledFormatsProperty));
}

std::string PublishAsDeltaAndReport(Catalog& catalog, const RelationName& name) try {
  const DeltaView view = LoadAsDelta(catalog, name);
  return fmt::format("{} is published as Delta version {} at {}; its readers: {}", SqlName(name),
                     view.version, view.location, reverse::ReadersOf(*view.shape));
} catch (const Error& error) {
  return fmt::format("Delta clients cannot read it yet: {}", error.what());
}

std::optional<AsDeltaStatus> FindAsDeltaStatus(Catalog& catalog, const RelationName& name) {
  const ViewPtr view = catalog.tables().Load(name);
  if (!IsPublishedAsDelta(view->metadata())) return std::nullopt;
  AsDeltaStatus status{.state = "behind"};
  const auto error = Attempt([&] {
    if (!view->footprint().has_delta_log) throw NotManaged();
    const StatePtr log = reverse::FindLog(catalog.store(), view->footprint().folders.front());
    if (!log) return;
    status.version = log->version;
    status.snapshot_id = reverse::ConvertedSnapshotId(*log);
    status.readers = reverse::ReadersOf(*log->shape);
    status.error = reverse::WhyClosed(*log->shape).value_or("");
    if (reverse::IsCurrent(*log, view->metadata())) status.state = "current";
  });
  if (error) status.error = error->what();
  if (!status.error.empty()) status.state = "stopped";
  return status;
}

bool OwnsDeltaLog(Catalog& catalog, const RelationName& name) {
  // The first version may be under way.
  const ViewPtr view = catalog.tables().Load(name);
  if (view->footprint().has_delta_log) return true;
  StatePtr log;
  Attempt([&] { log = reverse::FindLog(catalog.store(), view->footprint().folders.front()); });
  return log && reverse::IsOwnLog(*log->shape);
}

void SpareAsDelta(Catalog& catalog, const RelationName& name, maintain::Garbage& garbage,
                  const std::stop_token& stop) {
  if (!garbage.HasFolder("_delta_log")) return;
  const std::string& folder = garbage.location();
  Attempt([&] { CatchUps::Await(catalog, folder, name, std::nullopt, stop); });
  const StatePtr log = reverse::FindLog(catalog.store(), folder);
  if (!log || reverse::WhyClosed(*log->shape)) return;
  maintain::FileSet needed(folder);
  for (const delta::FilePtr& file : log->files) needed.AddWithTargets(file->url);
  garbage.Spare(needed);
}

}  // namespace tarn::catalog
