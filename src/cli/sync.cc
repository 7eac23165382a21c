#include <algorithm>
#include <cstdio>
#include <optional>

#include "base/worker_pool.h"
#include "cli/progress_bar.h"
#include "cli/publishing.h"
#include "cli/report.h"
#include "cli/stop_signal.h"
#include "cli/verbs.h"
#include "jobs/backoff.h"

namespace tarn::cli {
namespace {

void PrintJson(const publish::Publication& publication) {
  JsonWriter json;
  json.BeginObject().Member("metadata_location", publication.metadata_location);
  WriteMembers(publication, json);
  fmt::print("{}\n", json.EndObject().Take());
}

void PrintText(const publish::Publication& publication) {
  fmt::print(
      "Delta version {} is published as Iceberg format {} (data files: {}, copied: {})\n{}\n",
      publication.delta_version, publication.metadata.format_version, publication.data_files,
      publication.copied_files, publication.metadata_location);
}

// Publishes one table, once or for as long as it is watched.
class Syncer {
 public:
  explicit Syncer(const Arguments& arguments)
      : json_(arguments.Has("--json")), publisher_(*store_, clock_, WithProgress(arguments)) {}

  void SyncOnce() {
    bar_.emplace();
    try {
      const std::shared_ptr<const publish::Publication> synced = publisher_.Sync();
      next_tidy_ms_ = publisher_.Tidy();
      bar_.reset();
      Print(*publisher_.Last(), synced->warnings);
    } catch (const Error& error) {
      // A refused commit must not keep erased rows alive in copies. The refusal is what is told.
      if (StatusOf(error.code()).http < 500) std::ignore = Attempt([&] { publisher_.Tidy(); });
      bar_.reset();
      throw;
    }
  }

  void Watch() {
    CatchStopSignals();
    SyncOnce();  // a mistake on the command line ends the program; later trouble does not
    jobs::Backoff backoff;
    while (!WaitForStop(Look(backoff))) {
    }
  }

 private:
  publish::Options WithProgress(const Arguments& arguments) {
    publish::Options options = PublishingOptions(arguments);
    options.on_progress = [this](const publish::Progress& progress) {
      if (StopRequested()) throw Error(ErrorCode::kUnavailable, "stopped by a signal");
      bar_->Show(progress.activity, progress.done, progress.total);
    };
    return options;
  }

  // Returns how long to wait before the next look.
  int64_t Look(jobs::Backoff& backoff) {
    const int64_t start_ms = clock_.NowMs();
    try {
      const bool behind = publisher_.FindBacklog(/*check_output=*/true).has_value();
      if (behind || (next_tidy_ms_ && *next_tidy_ms_ <= start_ms)) SyncOnce();
      last_failure_.clear();
      return behind ? backoff.AfterChange() : backoff.AfterNoChange();
    } catch (const Error& error) {
      if (!StopRequested() && last_failure_ != error.message()) Report(error);
      last_failure_ = error.message();
      return backoff.AfterFailure(clock_.NowMs() - start_ms);
    }
  }

  // Says only what has changed since the last call.
  void Print(publish::Publication publication, const std::vector<std::string>& warnings) {
    if (publication.metadata_location == last_location_) return;
    for (const std::string& warning : warnings) {
      if (std::ranges::count(last_warnings_, warning) > 0) continue;
      fmt::print(stderr, "warning: {}\n", Printable(warning));
    }
    last_location_ = publication.metadata_location;
    publication.warnings = last_warnings_ = warnings;
    json_ ? PrintJson(publication) : PrintText(publication);
    std::ignore = std::fflush(stdout);
  }

  const bool json_;
  const SystemClock clock_;
  const std::unique_ptr<ObjectStore> store_ = OpenStorage();
  publish::Publisher publisher_;
  std::optional<ProgressBar> bar_;
  std::optional<int64_t> next_tidy_ms_;
  std::string last_location_;
  std::vector<std::string> last_warnings_;
  std::string last_failure_;
};

int Run(const Arguments& arguments) {
  Syncer syncer(arguments);
  arguments.Has("--watch") ? syncer.Watch() : syncer.SyncOnce();
  return 0;
}

}  // namespace

Verb SyncVerb() {
  return {
      .name = "sync",
      .summary = "Publish a Delta table as Iceberg, or bring its Iceberg view up to date",
      .options = WithPublishingOptions(
          {{"TABLE", "", "The Delta table: a path, or a file://, s3://, abfss:// or gs:// URL"},
           {"--watch", "", "Keep running, and publish each new commit"}}),
      .examples = {"tarn sync /data/sales/orders", "tarn sync s3://lake/orders --history --watch",
                   "tarn sync s3://theirs/orders --output s3://ours/orders --json"},
      .run = Run,
  };
}

}  // namespace tarn::cli
