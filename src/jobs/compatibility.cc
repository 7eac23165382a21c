#include "jobs/compatibility.h"

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>

#include "base/log.h"
#include "catalog/compatibility_folder.h"
#include "catalog/publishing.h"
#include "derived/compat_refresh.h"
#include "table/deletion_lock.h"

namespace tarn::jobs {
namespace {

using catalog::Catalog;
using catalog::Compatibility;
using catalog::CopyProgress;
using catalog::RelationName;
using catalog::Securable;

constexpr int kRefreshers = 3;
constexpr int kMostRaces = 5;
constexpr int64_t kBusyLookMs = 200;
constexpr int64_t kIdleLookMs = 2 * kSecondMs;
constexpr int64_t kTidyPeriodMs = kHourMs;

bool IsTidyDue(Catalog& catalog, const CopyProgress& progress) {
  return catalog.clock().NowMs() >= progress.tidied_ms + kTidyPeriodMs;
}

// True if a mounted table's folder is gone, or a table has a policy under another of its names.
// Its settings stay, and its copy is made again if that passes.
bool IsBarred(Catalog& catalog, const RelationName& name) {
  const catalog::TablePtr delta = FindDelta(catalog, name);
  if (!delta) return catalog.FindMount(name.space) != nullptr;
  return catalog::Grants::Reading(catalog.grants()).FindProtectedAt(delta->url()) != nullptr;
}

// Why a copy that is not failing needs a refresh now. Empty if it needs none.
std::string_view FindReason(Catalog& catalog, const RelationName& name, const Compatibility& copy,
                            const CopyProgress& progress) {
  if (progress.requested > progress.answered) return "a statement or a reader is waiting";
  if (progress.source_stamp.empty()) return "it is new, or in doubt";
  if (catalog.clock().NowMs() - progress.refreshed_ms < copy.IntervalMs()) return "";
  if (IsTidyDue(catalog, progress)) return "it is checked every hour";
  const bool same = catalog::SourceStamp(*LoadSource(catalog, name)) == progress.source_stamp;
  return same ? "" : "its table changed";
}

class Refresher {
 public:
  Refresher(Catalog& catalog, engine::Engine& engine) : catalog_(catalog), engine_(engine) {}

  std::string Run(const catalog::Job& job, const std::stop_token& stop) {
    const RelationName name = Securable::OfKey(job.subject).Name();
    const std::optional<Compatibility> copy = FindCompatibility(catalog_, name);
    if (!copy) return "the table has no copy";
    const table::DeletionLock lock(copy->url);
    const std::optional<CopyProgress> before = FindProgress(catalog_, copy->id);
    if (!before) return "the copy was ended";
    CopyProgress after = *before;
    const auto error = Attempt([&] { Refresh(name, *copy, after, stop); });
    if (stop.stop_requested() && error) throw Error(*error);
    const bool held = EditProgress(
        catalog_, copy->id, [&](CopyProgress& stored) { Record(*before, after, error, stored); });
    if (!held) return "the copy was ended";
    if (error) throw Error(*error);
    return fmt::format("source version: {}, files copied: {}", after.source_version,
                       after.copied_files - before->copied_files);
  }

  void Forget(const std::string& id) {
    const std::scoped_lock lock(mutex_);
    publishers_.erase(id);
  }

 private:
  void Refresh(const RelationName& name, const Compatibility& copy, CopyProgress& progress,
               const std::stop_token& stop) {
    const auto is_ended = [&] { return !FindProgress(catalog_, copy.id); };
    const auto check_wanted = [&] {
      catalog_.ledger().metastore().CheckFence();
      if (is_ended()) throw Error(ErrorCode::kUnavailable, "the copy was ended");
    };
    const derived::CopyRefresh work{catalog_.store(),
                                    catalog_.clock(),
                                    engine_,
                                    copy.url,
                                    AuthorizeOwnerToCopy(catalog_, name, copy.url).principal.name,
                                    [&] { return LoadSource(catalog_, name); },
                                    check_wanted,
                                    is_ended,
                                    stop};
    MarkFolder(work.store, copy);
    const std::shared_ptr<publish::Publisher> publisher = PublisherOf(copy);
    const auto error = Attempt([&] {
      if (progress.error.empty() && FindReason(catalog_, name, copy, progress).empty()) return;
      CopyProgress next = RunUntilWon(work, progress);
      next.metadata_location = publisher->Sync()->metadata_location;
      progress = std::move(next);
    });
    // Whatever stops the copying, erased rows must not stay.
    const int64_t asked_ms = progress.vacuum_retention_ms;
    if (asked_ms >= 0 || IsTidyDue(catalog_, progress)) {
      progress.tidied_ms = work.clock.NowMs();
      check_wanted();
      work.Vacuum(asked_ms >= 0 ? std::min(asked_ms, derived::kCopyRetentionMs)
                                : derived::kCopyRetentionMs);
      if (!error) {
        publisher->Sync();
        publisher->Tidy();
        progress.metadata_location = publisher->Last()->metadata_location;
      }
    }
    if (error) throw Error(*error);
  }

  static CopyProgress RunUntilWon(const derived::CopyRefresh& work, const CopyProgress& from) {
    for (int race = 1;; ++race) {
      CopyProgress next = from;
      const auto error = Attempt([&] { work.Run(next); });
      if (!error) return next;
      const bool lost =
          error->code() == ErrorCode::kConflict || error->code() == ErrorCode::kAlreadyExists;
      if (!lost || race == kMostRaces) throw Error(*error);
    }
  }

  void Record(const CopyProgress& before, CopyProgress after, const std::optional<Error>& error,
              CopyProgress& stored) const {
    // Another server has ended an attempt meanwhile. The next one finds out whose was the newer.
    if (stored.attempts != before.attempts) return stored.source_stamp.clear();
    ++after.attempts;
    after.attempted_ms = catalog_.clock().NowMs();
    after.error = error ? error->what() : "";
    if (error) after.error_code = error->code();
    after.answered = before.requested;
    after.requested = stored.requested;
    after.vacuum_retention_ms = after.requested > after.answered ? stored.vacuum_retention_ms : -1;
    stored = std::move(after);
  }

  // One that lives on remembers the manifests.
  std::shared_ptr<publish::Publisher> PublisherOf(const Compatibility& copy) {
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<publish::Publisher>& publisher = publishers_[copy.id];
    if (publisher) return publisher;
    const publish::Options options{.table = copy.url,
                                   .output = copy.url,
                                   .format_version = 2,
                                   .may_read_outside = [](std::string_view) { return false; }};
    publisher = std::make_shared<publish::Publisher>(catalog_.store(), catalog_.clock(), options);
    return publisher;
  }

  Catalog& catalog_;
  engine::Engine& engine_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<publish::Publisher>> publishers_;  // by the copy's id
};

// It remembers only when to look next. For one thread.
class Surveyor {
 public:
  Surveyor(Catalog& catalog, std::shared_ptr<Refresher> refresher)
      : catalog_(catalog), refresher_(std::move(refresher)) {}

  void Survey(const std::stop_token& stop) {
    const int64_t now_ms = SteadyMs();
    const int64_t period_ms = listed_at_ == catalog_.grants().version() ? kMinuteMs : kSecondMs;
    if (!listed_at_ || now_ms >= listed_ms_ + period_ms) List();
    for (auto& [id, watched] : watched_) {
      if (stop.stop_requested() || now_ms < watched.look_at_ms) continue;
      if (!catalog_.replicas().Holds(watched.copy.url)) continue;
      watched.look_at_ms = now_ms + (10 * kSecondMs);  // if it fails
      LogFailure(watched.copy.url, [&] { watched.look_at_ms = now_ms + Look(watched); });
    }
  }

 private:
  struct Watched {
    RelationName name;
    Compatibility copy;
    int64_t look_at_ms = 0;
  };

  static void LogFailure(const std::string& url, const std::function<void()>& work) {
    const auto error = Attempt(work);
    if (!error) return;
    Log(LogLevel::kWarning, "cannot look after a copy")
        .With("location", url)
        .With("error", error->what());
  }

  void List() {
    listed_at_ = catalog_.grants().version();
    listed_ms_ = SteadyMs();
    const std::map<std::string, Watched> before = std::exchange(watched_, {});
    for (const Securable& table :
         catalog_.grants().ListWith(metastore::kCopySetting, Securable::Metastore())) {
      const std::optional<Compatibility> copy = FindCompatibility(catalog_, table.Name());
      if (!copy) continue;
      const auto old = before.find(copy->id);
      const bool same = old != before.end() && old->second.copy == *copy;
      watched_[copy->id] = {table.Name(), *copy, same ? old->second.look_at_ms : 0};
    }
    for (const auto& [id, watched] : before) {
      if (!watched_.contains(id)) refresher_->Forget(id);
    }
    std::vector<metastore::CopyRow> rows;
    catalog_.ledger().Read([&](metastore::Connection& db) { rows = ListCopies(db); });
    for (const metastore::CopyRow& row : rows) {
      if (watched_.contains(row.id) && !row.ended) continue;
      LogFailure(row.url, [&] { DeleteCopyIfUnwanted(catalog_, row.id); });
    }
  }

  // Returns how long to wait for the next look.
  int64_t Look(const Watched& watched) {
    const auto& [name, copy, look_at_ms] = watched;
    if (FindCompatibility(catalog_, name) != copy) return 0;
    const std::optional<CopyProgress> progress = FindProgress(catalog_, copy.id);
    if (IsBarred(catalog_, name)) {
      if (progress) DeleteCopy(catalog_, copy.id);
      return kIdleLookMs;
    }
    if (!progress) {
      ClaimFolderAgain(catalog_, name, copy);
      return 0;
    }
    const int64_t now_ms = catalog_.clock().NowMs();
    std::string_view reason;
    if (progress->error.empty() || progress->requested > progress->answered) {
      const auto error = Attempt([&] { reason = FindReason(catalog_, name, copy, *progress); });
      if (error) reason = "its table cannot be read";
      if (reason.empty() && IsTidyDue(catalog_, *progress)) reason = "its old files may be due";
    } else if (now_ms >= progress->attempted_ms + kMinuteMs) {
      reason = "the last refresh failed";  // the queue makes the first retries
    }
    if (!reason.empty()) {
      RequestRefresh(catalog_, name, copy, std::string(reason));
      return 0;
    }
    // A table that has been still for long is looked at less often.
    const int64_t idle_ms = now_ms - progress->refreshed_ms;
    const int64_t pause_ms = std::max(idle_ms / 100, copy.IntervalMs() / 100);
    return std::clamp<int64_t>(pause_ms, 0, kIdleLookMs);
  }

  Catalog& catalog_;
  const std::shared_ptr<Refresher> refresher_;
  std::map<std::string, Watched> watched_;  // by the copy's id
  std::optional<uint64_t> listed_at_;       // the version of the grants
  int64_t listed_ms_ = 0;
};

}  // namespace

std::vector<JobKind> CompatibilityJobs(Catalog& catalog, engine::Engine& engine) {
  const auto refresher = std::make_shared<Refresher>(catalog, engine);
  std::vector<JobKind> kinds(kRefreshers, {.name = std::string(catalog::kCompatibilityJob),
                                           .run = std::bind_front(&Refresher::Run, refresher)});
  const auto surveyor = std::make_shared<Surveyor>(catalog, refresher);
  kinds.push_back({.name = "compatibility survey",
                   .survey = std::bind_front(&Surveyor::Survey, surveyor),
                   .survey_period_ms = kBusyLookMs});
  return kinds;
}

}  // namespace tarn::jobs
