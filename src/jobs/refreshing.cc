#include "jobs/refreshing.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <memory>
#include <utility>

#include "base/log.h"
#include "base/long_waits.h"
#include "base/worker_pool.h"
#include "catalog/definer.h"
#include "catalog/server_caller.h"
#include "derived/refresh_sources.h"
#include "derived/schedule.h"

namespace tarn::jobs {
namespace {

using catalog::Securable;
using derived::Schedule;
using metastore::Connection;

// Two kinds, so that a long scheduled refresh holds up no stream.
constexpr std::string_view kRefreshJob = "refresh";
constexpr std::string_view kTriggeredJob = "triggered refresh";
// The payloads of a REFRESH ... ASYNC. That of a scheduled job is its schedule's start.
constexpr std::string_view kAsked = "asked";
constexpr std::string_view kAskedFull = "asked full";

constexpr int64_t kLookPeriodMs = 500;
// Looking at a source takes no more than this share of the time.
constexpr int64_t kRestPerLook = 10;
constexpr size_t kMostLooksAtOnce = 8;
constexpr int64_t kJobsKeptPerTable = 10;

const catalog::Origin& JobOrigin() {
  static const catalog::Origin kOrigin{.endpoint = "jobs"};
  return kOrigin;
}

Schedule ScheduleOf(catalog::Catalog& catalog, const Securable& table) {
  return Schedule::In(catalog.grants().Get(table).settings);
}

void PlanNext(catalog::Catalog& catalog, const Securable& table, const Schedule& schedule) {
  const int64_t now_ms = catalog.clock().NowMs();
  const auto next_ms = schedule.NextMs(now_ms);
  if (!next_ms) return;
  catalog.jobs().Add({.kind = std::string(kRefreshJob),
                      .subject = table.Key(),
                      .payload = std::to_string(schedule.since_ms),
                      .reason = schedule.Text(),
                      .delay_ms = *next_ms - now_ms});
}

// Whether the schedule that made the job still stands. If so its next job is planned now, so that
// neither a failure nor a crash ends it.
bool IsWanted(catalog::Catalog& catalog, const Securable& table, const catalog::Job& job) {
  if (job.payload.starts_with(kAsked))
    return catalog.grants().FindSetting(table, catalog::kRefreshedSetting).has_value();
  const Schedule schedule = ScheduleOf(catalog, table);
  if (job.kind == kTriggeredJob) return schedule.FollowsSources();
  if (job.payload != std::to_string(schedule.since_ms)) return false;
  PlanNext(catalog, table, schedule);
  return true;
}

std::string RunJob(query::Services& services, const catalog::Job& job,
                   const std::stop_token& stop) {
  catalog::Catalog& catalog = services.catalog;
  const Securable table = Securable::OfKey(job.subject);
  catalog.ledger().metastore().Write(
      [&](Connection& db) { TrimEndedJobs(db, job, kJobsKeptPerTable - 1); });
  if (!IsWanted(catalog, table, job)) return "skipped: its table or its schedule is gone";
  derived::Refresher refresher(services, table.Name(), JobOrigin(), stop);
  if (job.payload != kAskedFull) return refresher.Refresh().outcome;
  catalog::Caller server = catalog::ServerCaller(job.kind, JobOrigin());
  return refresher.RefreshFully(server).outcome;
}

// Looks at one table's sources, as its last refresh listed them, and adds a job when they differ.
// It reads no row and decides no access: the job does both.
class Watch : public std::enable_shared_from_this<Watch> {
 public:
  Watch(catalog::Catalog& catalog, Securable table) : catalog_(catalog), table_(std::move(table)) {}

  // On a thread of `pool`, so that a source which does not answer holds up no other table.
  void Start(WorkerPool& pool, Relay& relay, const Schedule& schedule,
             const std::string& definer_id) {
    if (is_looking_ || SteadyMs() < next_look_ms_) return;
    is_looking_ = true;
    const Task look = [self = shared_from_this(), schedule, definer_id] {
      const auto error = Attempt([&] { self->Look(schedule, definer_id); });
      self->is_looking_ = false;
      if (error) throw Error(*error);
    };
    pool.Post([&relay, look] { relay.Run(look); });
  }

 private:
  void Look(const Schedule& schedule, const std::string& definer_id) {
    const int64_t start_ms = SteadyMs();
    std::string seen;
    if (const auto error = Attempt([&] { seen = Sources(definer_id); })) seen = error->message();
    // One slow look may only have been cold.
    const int64_t took_before_ms = std::exchange(took_ms_, SteadyMs() - start_ms);
    next_look_ms_ = start_ms + (kRestPerLook * std::min(took_ms_, took_before_ms));
    // The hour brings a new date, and another try after a failure.
    const int64_t now_ms = catalog_.clock().NowMs();
    seen += fmt::format(" {} {} {}", now_ms / kHourMs, schedule.since_ms, definer_id);
    if (seen == seen_) return;
    catalog_.jobs().Add(
        {.kind = std::string(kTriggeredJob),
         .subject = table_.Key(),
         .payload = std::to_string(schedule.since_ms),
         .reason = schedule.Text(),
         .delay_ms = std::max<int64_t>(0, progress_.refreshed_ms + schedule.interval_ms - now_ms)});
    seen_ = std::move(seen);
  }

  std::string Sources(const std::string& definer_id) {
    const auto definer = catalog_.principals().directory().Resolve(definer_id);
    if (!definer) return "";
    catalog::Caller caller{*definer, JobOrigin()};
    FollowProgress(caller);
    std::string text = std::to_string(progress_.definition.generation);
    for (const std::string& key : progress_.watched) {
      const catalog::RelationName name = Securable::OfKey(key).Name();
      const auto row = catalog_.relations().Find(name);
      text += ' ' + (row ? row->metadata_location : "");
      if (row && row->kind != catalog::Kind::kDelta) continue;
      text += std::to_string(OpenTable(catalog_, caller, name)->Load()->version().value_or(-1));
    }
    for (const auto& [call, reader_id] : progress_.watched_files) {
      const auto reader =
          reader_id.empty() ? definer : catalog_.principals().directory().Resolve(reader_id);
      if (!reader) continue;
      catalog::Caller rights{*reader, JobOrigin()};
      auto& source = folders_[call.path + fmt::format("{}", call.options)];
      if (!source) source = std::make_unique<query::FileSource>(catalog_, rights, call);
      text += ' ' + derived::ListingText(source->List());
    }
    return text;
  }

  void FollowProgress(catalog::Caller& caller) {
    // A volume may have been made again elsewhere, or a grant revoked.
    if (const uint64_t version = catalog_.grants().version(); version != grants_version_) {
      grants_version_ = version;
      folders_.clear();
    }
    const table::SnapshotPtr head = OpenTable(catalog_, caller, table_.Name())->Load();
    const int64_t number = ProgressOf(*head);
    if (number == progress_.number) return;
    const derived::ProgressFolder folder(catalog_.store(), head->layout().location);
    if (auto progress = folder.Load(number)) progress_ = *std::move(progress);
  }

  catalog::Catalog& catalog_;
  const Securable table_;
  derived::Progress progress_;
  std::map<std::string, std::unique_ptr<query::FileSource>> folders_;
  uint64_t grants_version_ = 0;
  std::string seen_;
  std::atomic<bool> is_looking_ = false;
  int64_t took_ms_ = 0;
  int64_t next_look_ms_ = 0;
};

// The scheduler calls it from one thread at a time.
class Surveyor {
 public:
  explicit Surveyor(catalog::Catalog& catalog) : catalog_(catalog) {}

  void Survey(const std::stop_token& stop) {
    if (catalog_.grants().version() != grants_version_) FindSchedules();
    for (auto& [key, table] : tables_) {
      if (stop.stop_requested()) return;
      if (!catalog_.replicas().Holds(key)) continue;
      if (table.schedule.FollowsSources()) {
        table.watch->Start(lookers_, relay_, table.schedule, table.definer_id);
      } else if (SteadyMs() >= table.next_plan_ms) {
        // Each job plans the next, unless its server died as it began.
        table.next_plan_ms = SteadyMs() + (10 * kMinuteMs);
        PlanNext(catalog_, Securable::OfKey(key), table.schedule);
      }
    }
  }

 private:
  struct Scheduled {
    Schedule schedule;
    std::string definer_id;
    std::shared_ptr<Watch> watch;
    int64_t next_plan_ms = 0;
  };

  void FindSchedules() {
    const uint64_t version = catalog_.grants().version();
    std::map<std::string, Scheduled> before = std::exchange(tables_, {});
    for (const Securable& object :
         catalog_.grants().ListWith(derived::kScheduleSetting, Securable::Metastore())) {
      const StringMap settings = catalog_.grants().Get(object).settings;
      const Schedule schedule = Schedule::In(settings);
      if (schedule.kind == Schedule::Kind::kManual) continue;
      Scheduled& table = tables_[object.Key()];
      const auto known = before.find(object.Key());
      if (known != before.end() && known->second.schedule.since_ms == schedule.since_ms) {
        table = std::move(before.extract(known).mapped());
      } else {
        table = {.schedule = schedule, .watch = std::make_shared<Watch>(catalog_, object)};
      }
      table.definer_id = Lookup(settings, catalog::kDefinerSetting).value_or("");
    }
    grants_version_ = version;
    for (const auto& [key, ended] : before) {
      const std::string_view kind = ended.schedule.FollowsSources() ? kTriggeredJob : kRefreshJob;
      catalog_.ledger().metastore().Write([&](Connection& db) {
        DeleteWaitingJob(db, {.kind = std::string(kind),
                              .subject = key,
                              .payload = std::to_string(ended.schedule.since_ms)});
      });
    }
  }

  catalog::Catalog& catalog_;
  std::optional<uint64_t> grants_version_;
  std::map<std::string, Scheduled> tables_;  // by key
  Relay relay_;
  WorkerPool lookers_{kMostLooksAtOnce};
};

}  // namespace

std::vector<JobKind> Refreshing(query::Services& services) {
  catalog::Catalog& catalog = services.catalog;
  const auto run = std::bind_front(RunJob, std::ref(services));
  return {{.name = "refresh survey",
           .survey = std::bind_front(&Surveyor::Survey, std::make_shared<Surveyor>(catalog)),
           .survey_period_ms = kLookPeriodMs},
          {.name = std::string(kRefreshJob), .run = run},
          {.name = std::string(kTriggeredJob), .run = run},
          {.name = std::string(kTriggeredJob), .run = run}};
}

void RequestRefresh(catalog::Catalog& catalog, const catalog::Caller& caller,
                    const catalog::RelationName& name, bool full) {
  catalog.jobs().Add({.kind = std::string(kRefreshJob),
                      .subject = Securable::Of(name).Key(),
                      .payload = std::string(full ? kAskedFull : kAsked),
                      .reason = "asked by " + caller.principal.name});
}

derived::Refreshed RecordRefresh(catalog::Catalog& catalog, const catalog::Caller& caller,
                                 const catalog::RelationName& name,
                                 const std::function<derived::Refreshed()>& refresh) {
  catalog::Job job{.id = RandomUuid(),
                   .kind = std::string(kRefreshJob),
                   .subject = Securable::Of(name).Key(),
                   .reason = "asked by " + caller.principal.name,
                   .attempts = 1,
                   .created_ms = catalog.clock().NowMs()};
  derived::Refreshed refreshed;
  const auto error = Attempt([&] { refreshed = refresh(); });
  job.state = error ? "failed" : "succeeded";
  job.outcome = error ? error->what() : refreshed.outcome;
  job.due_ms = catalog.clock().NowMs();
  const auto failure = Attempt([&] {
    if (catalog::RefreshedKind(catalog.grants(), name).empty()) return;
    catalog.ledger().metastore().Write([&](Connection& db) {
      TrimEndedJobs(db, job, kJobsKeptPerTable - 1);
      InsertJob(db, job);
    });
  });
  if (failure) Log(LogLevel::kWarning, "cannot record a refresh").With("error", failure->what());
  if (error) throw Error(*error);
  return refreshed;
}

}  // namespace tarn::jobs
