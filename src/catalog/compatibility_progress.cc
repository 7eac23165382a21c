#include "catalog/compatibility_progress.h"

#include <algorithm>
#include <limits>

#include "base/ids.h"
#include "base/json.h"
#include "base/sleep.h"
#include "catalog/catalog.h"
#include "catalog/compatibility_folder.h"
#include "catalog/open_table.h"
#include "delta/log.h"
#include "table/delta_table.h"

namespace tarn::catalog {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(CopyProgress, source_stamp, source_version,
                                                refreshed_ms, metadata_location, files, bytes,
                                                rowless_keys, copied_files, copied_bytes, attempts,
                                                attempted_ms, tidied_ms, error, error_code,
                                                requested, answered, vacuum_retention_ms)

namespace {

using metastore::Connection;

constexpr int64_t kForEver = std::numeric_limits<int64_t>::max();
// Readers of a copy that fails have it tried again this often at most.
constexpr int64_t kRetryMs = kSecondMs;
constexpr int64_t kLongestPollMs = 100;
constexpr int64_t kSearchedSnapshots = 1000;
constexpr size_t kMostViews = 1000;

Error FailureOf(const CopyProgress& progress) {
  // A 404 would read as a missing table.
  const bool missing = progress.error_code == ErrorCode::kNotFound;
  return {missing ? ErrorCode::kStorage : progress.error_code, "{}", progress.error};
}

// Returns the progress as the request found it.
CopyProgress Request(Catalog& catalog, const RelationName& table, const Compatibility& copy,
                     std::optional<int64_t> retention_ms) {
  CopyProgress found;
  const auto request = [&](CopyProgress& progress) {
    ++progress.requested;
    int64_t& least_ms = progress.vacuum_retention_ms;
    if (retention_ms && (least_ms < 0 || *retention_ms < least_ms)) least_ms = *retention_ms;
    found = progress;
  };
  if (!EditProgress(catalog, copy.id, request)) {
    ClaimFolderAgain(catalog, table, copy);
    EditProgress(catalog, copy.id, request);
  }
  RequestRefresh(catalog, table, copy, "a statement or a reader is waiting");
  return found;
}

CopyProgress AwaitAnswer(Catalog& catalog, const RelationName& table, const Compatibility& copy,
                         int64_t number, int64_t wait_ms, const std::stop_token& stop) {
  for (const int64_t start_ms = SteadyMs();;) {
    const std::optional<CopyProgress> progress = FindProgress(catalog, copy.id);
    if (!progress || FindCompatibility(catalog, table).value_or(Compatibility()).id != copy.id) {
      throw Error(ErrorCode::kUnavailable, "the copy was ended, moved or renamed meanwhile");
    }
    if (progress->answered >= number) {
      if (!progress->error.empty()) throw FailureOf(*progress);
      return *progress;
    }
    if (catalog.stopping()) throw ShuttingDown();
    const int64_t waited_ms = SteadyMs() - start_ms;
    const std::chrono::milliseconds pause(std::min(2 + (waited_ms / 20), kLongestPollMs));
    if (waited_ms >= wait_ms || !SleepUnlessStopped(pause, stop)) {
      throw Error(ErrorCode::kUnavailable, "the copy is still being refreshed")
          .WithHint("try again shortly: the work goes on");
    }
  }
}

// When the commit after the copied one was made. Where the table no longer tells, it was no earlier
// than the refresh.
int64_t BehindSinceMs(Catalog& catalog, const RelationName& name, const table::Layout& layout,
                      const CopyProgress& progress) {
  int64_t since_ms = 0;
  if (layout.format == table::Format::kDelta) {
    const std::string next = delta::CommitUrl(layout.location, progress.source_version + 1);
    since_ms = catalog.store().Stat(next).value_or(ObjectInfo()).modified_ms;
  } else {
    Caller server;
    const auto history = OpenTable(catalog, server, name)->LoadHistory(kSearchedSnapshots);
    const auto copied = std::ranges::find(history, progress.source_version, &HistoryEntry::version);
    if (copied != history.begin() && copied != history.end()) since_ms = copied[-1].timestamp_ms;
  }
  return std::max(since_ms, progress.refreshed_ms);
}

}  // namespace

std::optional<CopyProgress> FindProgress(Catalog& catalog, const std::string& id) {
  std::optional<metastore::CopyRow> row;
  catalog.ledger().Read([&](Connection& db) { row = FindCopy(db, id); });
  if (!row || row->ended) return std::nullopt;
  return ParseJson(row->progress).get<CopyProgress>();
}

bool EditProgress(Catalog& catalog, const std::string& id,
                  const std::function<void(CopyProgress&)>& edit) {
  bool held = false;
  catalog.ledger().metastore().Write([&](Connection& db) {
    std::optional<metastore::CopyRow> row = FindCopy(db, id);
    held = row && !row->ended;
    if (!held) return;
    auto progress = ParseJson(row->progress).get<CopyProgress>();
    edit(progress);
    row->progress = ToText(progress);
    PutCopy(db, *row);
  });
  return held;
}

std::string ColumnMark(const table::Layout& layout, const Field& field, std::string_view path) {
  const auto rules = layout.column_rules.find(field.id);
  const std::string text =
      fmt::format("{:?} {:?} {} {} {}", path, field.physical_name,
                  layout.match == table::ColumnMatch::kById ? field.id : 0, TypeName(field.type),
                  rules != layout.column_rules.end() ? rules->second.narrow_type : "");
  return fmt::format("{:016x}", Fingerprint::Of(text).low);
}

std::string SourceStamp(const table::Snapshot& source) {
  const table::Layout& layout = source.layout();
  std::string text = fmt::format("{} {}", layout.location, source.version().value_or(-1));
  if (layout.format == table::Format::kDelta) text += DescribeDelta(source).table_id;
  VisitFields(layout.columns, [&](const Field& field, const std::string& path) {
    text += ColumnMark(layout, field, path);
  });
  return Fingerprint::Of(text).Hex();
}

table::SnapshotPtr LoadSource(Catalog& catalog, const RelationName& table) {
  Caller server;
  return OpenTable(catalog, server, table)->Load();
}

void RequestRefresh(Catalog& catalog, const RelationName& table, const Compatibility& copy,
                    std::string reason) {
  // A job that has failed, and waits for its retry, must not stand in for this one.
  const int64_t attempts = FindProgress(catalog, copy.id).value_or(CopyProgress()).attempts;
  catalog.jobs().Add({.kind = std::string(kCompatibilityJob),
                      .subject = Securable::Of(table).Key(),
                      .payload = fmt::format("{} {}", copy.id, attempts),
                      .reason = std::move(reason)});
}

CopyProgress RefreshNow(Catalog& catalog, const RelationName& table, const Compatibility& copy,
                        const std::stop_token& stop, std::optional<int64_t> retention_ms) {
  const CopyProgress before = Request(catalog, table, copy, retention_ms);
  CopyProgress after = AwaitAnswer(catalog, table, copy, before.requested, kForEver, stop);
  after.copied_files -= before.copied_files;
  after.copied_bytes -= before.copied_bytes;
  return after;
}

CopyStatus LoadCopyStatus(Catalog& catalog, const RelationName& table, const Compatibility& copy) {
  const table::SnapshotPtr source = LoadSource(catalog, table);
  CopyStatus status{FindProgress(catalog, copy.id).value_or(CopyProgress())};
  const CopyProgress& last = status.progress;
  if (last.source_stamp == SourceStamp(*source)) return {last, 0};
  const int64_t now_ms = catalog.clock().NowMs();
  if (!last.metadata_location.empty()) {
    const int64_t since_ms = BehindSinceMs(catalog, table, source->layout(), last);
    status.lag_ms = std::max<int64_t>(now_ms - since_ms, 1);
    if (*status.lag_ms <= copy.IntervalMs()) return status;
  }
  status.obstacle = Attempt([&] {
    const bool has_just_failed = !last.error.empty() && now_ms < last.attempted_ms + kRetryMs;
    if (has_just_failed) throw FailureOf(last);
    const int64_t number = Request(catalog, table, copy, std::nullopt).requested;
    status = {AwaitAnswer(catalog, table, copy, number, catalog.settings().load_wait_ms, {}), 0};
  });
  return status;
}

ViewPtr CopyViews::Load(Catalog& catalog, const RelationName& table) {
  const std::optional<Compatibility> copy = FindCompatibility(catalog, table);
  if (!copy) throw NoSuchRelation(Kind::kTable, table);
  const auto [progress, lag_ms, obstacle] = LoadCopyStatus(catalog, table, *copy);
  if (obstacle) {
    // As for a published table, the default rides out slow storage and hides no lasting fault.
    const bool passing = StatusOf(obstacle->code()).http >= 500;
    const int64_t most_ms = catalog.settings().max_lag_ms.value_or(passing ? kDefaultMaxLagMs : 0);
    if (!lag_ms || *lag_ms - copy->IntervalMs() > most_ms) {
      throw obstacle->In(fmt::format("cannot load {}, whose Compatibility Mode copy is behind",
                                     Securable::Of(table).FullName()));
    }
  }
  const auto view_of = [&](iceberg::TableMetadata metadata, int64_t behind_ms) {
    metadata.properties[std::string(kLagProperty)] = std::to_string(behind_ms);
    return std::make_shared<const TableView>(progress.metadata_location, std::move(metadata),
                                             Footprint(Footprint::Role::kPublished, {copy->url}));
  };
  std::unique_lock lock(mutex_);
  auto [refreshed_ms, view] = views_[copy->id];
  lock.unlock();
  if (!view || refreshed_ms != progress.refreshed_ms ||
      view->metadata_location() != progress.metadata_location) {
    const std::optional<std::string> text = catalog.store().Get(progress.metadata_location);
    if (!text) {
      Request(catalog, table, *copy, std::nullopt);
      throw Error(ErrorCode::kUnavailable, "{} is gone", progress.metadata_location)
          .WithHint("try again shortly: the copy is being made again");
    }
    view = view_of(iceberg::ParseTableMetadata(*text), 0);
    lock.lock();
    if (views_.size() > kMostViews) views_.clear();
    views_[copy->id] = {progress.refreshed_ms, view};
  }
  return *lag_ms == 0 ? view : view_of(view->metadata(), *lag_ms);
}

}  // namespace tarn::catalog
