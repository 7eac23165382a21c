#include "jobs/predictive.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <set>

#include "base/ids.h"
#include "base/json_writer.h"
#include "base/log.h"
#include "base/parallel.h"
#include "base/sleep.h"
#include "catalog/cleaning.h"
#include "catalog/foreign.h"
#include "catalog/listing.h"
#include "catalog/predictive.h"
#include "catalog/restored.h"
#include "catalog/spark.h"
#include "jobs/assessment.h"
#include "maintain/optimize.h"
#include "metastore/cleaning_queries.h"

namespace tarn::jobs {
namespace {

using catalog::Securable;
using catalog::Use;

constexpr int64_t kLongestBatchMs = 6 * kHourMs;
// In one survey. After a day's outage every table is due, and must not hold up the busy ones.
constexpr size_t kMostDailyLooks = 500;
constexpr int64_t kHoursInDay = kDayMs / kHourMs;

catalog::Caller Tarn() {
  return {.principal = {.id = std::string(catalog::kAdminId),
                        .name = std::string(catalog::kPredictiveJob),
                        .is_admin = true},
          .origin = {.endpoint = "jobs"}};
}

// Keeps work within a share of the processors, by resting in proportion to it.
class Budget {
 public:
  explicit Budget(int64_t percent)
      : cores_(static_cast<double>(CoreCount()) * static_cast<double>(percent) / 100) {}

  int threads() const { return std::max(1, static_cast<int>(cores_)); }

  // Rests for the work that has been done since Start, or the last rest.
  void Start() { since_ms_ = SteadyMs(); }
  void Rest(const std::stop_token& stop) {
    const std::chrono::duration<double, std::milli> worked(SteadyMs() - since_ms_);
    SleepUnlessStopped(worked * ((threads() / cores_) - 1), stop);
    Start();
  }

 private:
  const double cores_;
  int64_t since_ms_ = 0;
};

// The scheduler calls it from one thread at a time.
class Tender {
 public:
  Tender(catalog::Catalog& catalog, engine::Engine& engine) : catalog_(catalog), engine_(engine) {}

  void Survey(const std::stop_token& stop) {
    // A commit would part a restored table from those that it has yet to recover.
    if (IsCleaningHeld(catalog_)) return;
    budget_.Start();
    for (const auto& [key, daily] : TakeCandidates()) {
      if (stop.stop_requested()) return;
      const auto error = Attempt([&] {
        catalog::Caller caller = Tarn();
        const auto table = TendedTable::Open(catalog_, caller, Securable::OfKey(key).Name());
        if (!table) return;
        for (const catalog::NewJob& job : table->Assess(daily)) catalog_.jobs().Add(job);
      });
      if (error) {
        Log(LogLevel::kWarning, "cannot assess a table")
            .With("table", Securable::OfKey(key).FullName())
            .With("error", error->what());
      }
      budget_.Rest(stop);
    }
  }

  // Returns its metrics, as a JSON object.
  std::string Run(const catalog::Job& job, const std::stop_token& stop) {
    if (IsCleaningHeld(catalog_)) return R"({"skipped":"the metastore was restored"})";
    budget_.Start();
    catalog::Caller caller = Tarn();
    const auto table = TendedTable::Open(catalog_, caller, Securable::OfKey(job.subject).Name());
    const StringMap metrics =
        table ? Do(job.payload, *table, stop) : StringMap{{"skipped", "gone, or disabled"}};
    budget_.Rest(stop);
    return JsonWriter().Value(metrics).Take();
  }

 private:
  // The tables that were written or filtered since the last call. Once an hour, a twenty-fourth of
  // all tables join them, marked true, which finds what no request told of.
  std::map<std::string, bool> TakeCandidates() {
    std::map<std::string, bool> candidates;
    const int64_t now_ms = catalog_.clock().NowMs();
    for (const auto& tally : catalog_.usage().Load(Use::Kind::kWrite, surveyed_ms_)) {
      candidates[tally.use.table_key];
    }
    for (const auto& tally : catalog_.usage().Load(Use::Kind::kFilter, surveyed_ms_)) {
      const std::string& key = tally.use.table_key;
      if (catalog_.grants().FindSetting(Securable::OfKey(key), catalog::kClusterByAuto)) {
        candidates[key];
      }
    }
    if (now_ms / kHourMs != surveyed_ms_ / kHourMs) AddDue(now_ms);
    for (size_t taken = 0; taken < kMostDailyLooks && !due_.empty(); ++taken) {
      candidates[due_.extract(due_.begin()).value()] = true;
    }
    surveyed_ms_ = now_ms;
    return candidates;
  }

  // Hours pass unseen while the server is down or a job runs, so their tables are due as well,
  // unless they have been vacuumed since their hour came.
  void AddDue(int64_t now_ms) {
    const int64_t hour = now_ms / kHourMs;
    std::map<std::string, int64_t> vacuumed_ms;
    catalog_.ledger().Read([&](metastore::Connection& db) {
      vacuumed_ms = LastEndedJobs(db, catalog::kPredictiveJob, kVacuum, now_ms - kDayMs);
    });
    for (const std::string& name : catalog_.catalogs().List()) {
      if (IsForeign(catalog_.grants(), name)) continue;
      for (const catalog::NamespaceName& schema : ListSchemas(catalog_, name)) {
        if (catalog_.FindMount(schema) != nullptr) continue;
        for (const catalog::ListedRelation& relation : ListRelations(catalog_, schema)) {
          const std::string key = Securable::Of(relation.name).Key();
          const auto offset = static_cast<int64_t>(Fingerprint::Of(key).low % kHoursInDay);
          const int64_t its_hour = hour - ((hour + offset) % kHoursInDay);
          const bool due = its_hour > std::max(surveyed_ms_, vacuumed_ms[key]) / kHourMs;
          if (relation.managed && due) due_.insert(key);
        }
      }
    }
  }

  StringMap Do(std::string_view operation, const TendedTable& table, const std::stop_token& stop) {
    if (operation == kKeySelection) return SelectKeys(table);
    if (operation == kManifestRewrite) {
      const auto done = RewriteManifests(catalog_, table.caller, table.name, /*only_small=*/true);
      return {{"number_of_rewritten_manifests", std::to_string(done.replaced)},
              {"number_of_output_manifests", std::to_string(done.created)}};
    }
    if (operation == kVacuum) {
      const auto done =
          catalog::Vacuum(catalog_, table.caller, table.name, {.quiet = true, .stop = stop});
      return {{"number_of_deleted_files", std::to_string(done.files.size())},
              {"amount_of_data_deleted_bytes", std::to_string(done.bytes)},
              {"number_of_expired_snapshots", std::to_string(done.expired_snapshots)}};
    }
    return Rewrite(table, stop);
  }

  StringMap SelectKeys(const TendedTable& table) {
    const auto keys = table.ChooseKeys();
    if (!keys) return {{"skipped", "its keys fit"}};
    const table::Edit edit = table::edit::SetClustering{*keys};
    table.table->Alter(*table.snapshot, {&edit, 1}, table.caller.principal.name);
    const auto altered = TendedTable::Open(catalog_, table.caller, table.name);
    if (altered) {
      for (const catalog::NewJob& job : altered->Assess(/*daily=*/false)) catalog_.jobs().Add(job);
    }
    std::vector<std::string> names;
    for (const table::ColumnPath& key : *keys) names.push_back(fmt::to_string(fmt::join(key, ".")));
    return {{"new_clustering_columns", fmt::to_string(fmt::join(names, ","))}};
  }

  StringMap Rewrite(const TendedTable& table, const std::stop_token& stop) {
    const auto take_worker = [&] {
      budget_.Rest(stop);
      return engine_.Take(stop, {.memory_bytes = catalog_.settings().maintenance_memory_bytes,
                                 .time_ms = kLongestBatchMs,
                                 .threads = budget_.threads(),
                                 .background = true});
    };
    const maintain::Optimized done =
        maintain::Optimize(take_worker, *table.table, *table.snapshot,
                           {.effort = maintain::Effort::kThrifty,
                            .user = table.caller.principal.name,
                            .spark = SparkFor(catalog_, table.caller, table.name, stop)});
    StringMap metrics{{"number_of_compacted_files", std::to_string(done.files_removed)},
                      {"amount_of_data_compacted_bytes", std::to_string(done.bytes_removed)},
                      {"number_of_output_files", std::to_string(done.files_added)},
                      {"amount_of_output_data_bytes", std::to_string(done.bytes_added)},
                      {"number_of_yielded_files", std::to_string(done.files_yielded)}};
    if (done.spark_applications.empty()) return metrics;
    budget_.Start();  // waiting for Spark was no work
    metrics["spark_applications"] = fmt::to_string(fmt::join(done.spark_applications, ","));
    return metrics;
  }

  catalog::Catalog& catalog_;
  engine::Engine& engine_;
  Budget budget_{catalog_.settings().maintenance_cpu_percent};
  std::set<std::string> due_;
  int64_t surveyed_ms_ = catalog_.clock().NowMs() - kDayMs;
};

}  // namespace

JobKind PredictiveOptimization(catalog::Catalog& catalog, engine::Engine& engine) {
  const auto tender = std::make_shared<Tender>(catalog, engine);
  return {.name = std::string(catalog::kPredictiveJob),
          .run = std::bind_front(&Tender::Run, tender),
          .survey = std::bind_front(&Tender::Survey, tender),
          .survey_period_ms = catalog.settings().maintenance_interval_ms};
}

}  // namespace tarn::jobs
