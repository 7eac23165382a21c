#include "publish/route.h"

#include <algorithm>
#include <atomic>

#include "base/url.h"
#include "delta/deletion_vector.h"
#include "publish/retention.h"

namespace tarn::publish {
namespace {

constexpr size_t kMostProbes = 8;
// Comparing this many files costs about as much as following one commit.
constexpr int64_t kFilesPerCommit = 200;
constexpr int64_t kLeastSkippedCommits = 1000;

constexpr const char* kRecreated =
    "the Delta table was re-created, so the view starts again as a new table";

enum class Witness : uint8_t { kHolds, kGone, kReplaced };

Witness CheckWitness(const Context& context, Bookmark& bookmark) {
  const std::string& table = context.options.table;
  const std::string url = JoinUrl(delta::LogFolder(table), bookmark.witness_name);
  const std::optional<ObjectInfo> object = context.store.Stat(url);
  if (!object) return Witness::kGone;
  if (object->tag == bookmark.witness_tag) return Witness::kHolds;
  if (url != delta::CommitUrl(table, bookmark.version)) return Witness::kGone;
  // A file that was only touched, or restored from a backup, is the same commit.
  const delta::Commit commit =
      delta::LoadCommitStart(context.store, table, bookmark.version, *object);
  if (commit.fingerprint != bookmark.witness_fingerprint) return Witness::kReplaced;
  bookmark.witness_tag = object->tag;
  return Witness::kHolds;
}

// Returns nullopt if one of them is missing.
std::optional<std::vector<ObjectInfo>> CommitsAfter(const delta::Log& log, int64_t version) {
  std::vector<ObjectInfo> commits;
  while (version < log.Head()) {
    const ObjectInfo* commit = log.FindCommit(++version);
    if (commit == nullptr) return std::nullopt;
    commits.push_back(*commit);
  }
  return commits;
}

std::optional<std::vector<ObjectInfo>> FindNewCommits(const Context& context, int64_t version,
                                                      bool trust_probes) {
  const std::string& table = context.options.table;
  std::vector<ObjectInfo> commits;
  while (trust_probes && commits.size() < kMostProbes) {
    auto next = context.store.Stat(delta::CommitUrl(table, version + std::ssize(commits) + 1));
    if (!next) return commits;
    commits.push_back(std::move(*next));
  }
  return CommitsAfter(delta::ListLogFrom(context.store, table, version), version);
}

Route JumpAndFollow(delta::Log log, int64_t version, Past past) {
  std::vector<ObjectInfo> commits = CommitsAfter(log, version).value();
  return {.jump = Route::Jump{.log = std::move(log), .version = version, .past = past},
          .commits = std::move(commits)};
}

// True if VACUUM has taken a file that the version before this commit needs.
bool RemovedFilesAreGone(const Context& context, const delta::Commit& commit) {
  const std::string& table = context.options.table;
  const auto& may_read = context.options.may_read_outside;
  std::atomic<bool> gone = false;
  const auto look = [&](std::string_view url) {
    if (gone || (may_read && !IsWithin(url, table) && !may_read(url))) return;
    if (!context.store.Stat(url)) gone = true;
  };
  const auto& removes = commit.actions.removes;
  ParallelFor(removes.size(), context.store.RequestsPerCore(table), [&](size_t i, size_t) {
    look(removes[i].url);
    if (!removes[i].deletion_vector) return;
    if (const auto url = delta::VectorUrl(table, *removes[i].deletion_vector)) look(*url);
  });
  return gone;
}

// The oldest version, from `least` on, that the log can rebuild and whose files are all there.
int64_t FindHistoryStart(const Context& context, const delta::Log& log, int64_t least) {
  const int64_t head = log.Head().value();
  const int64_t oldest =
      std::max({std::min(least, head), log.OldestReachable(), head - kMostSnapshots + 1});
  for (int64_t version = head; version > oldest; --version) {
    context.Report("finding the oldest version", head - version, head - oldest);
    const delta::Commit commit =
        delta::LoadCommit(context.store, context.options.table, version, *log.FindCommit(version));
    if (RemovedFilesAreGone(context, commit)) return version;
  }
  return oldest;
}

delta::Log ListWholeLog(const Context& context) {
  delta::Log log = delta::ListLogFrom(context.store, context.options.table, 0);
  return log.Head() ? log : delta::ListRecentLog(context.store, context.options.table);
}

int64_t OldestPublishedVersion(const View& view) {
  const auto version = Lookup(view.metadata.snapshots.front()->summary, kDeltaVersionProperty);
  return ParseInteger(version.value_or("")).value_or(0);
}

Route JumpToHead(const Context& context, Past past) {
  delta::Log log = delta::ListRecentLog(context.store, context.options.table);
  const int64_t head = log.Head().value();
  return JumpAndFollow(std::move(log), head, past);
}

Route StartOver(const Context& context, std::string notice) {
  Route route = JumpToHead(context, Past::kOtherTable);
  route.notice = std::move(notice);
  return route;
}

// For a log that no longer has the bookmark's commit, or has lost one after it.
Route Rejoin(const Context& context, View& view) {
  Bookmark& bookmark = view.bookmark;
  delta::Log log = ListWholeLog(context);
  const int64_t head = log.Head().value();
  const delta::Snapshot table(context.store, context.options.table, log.SegmentFor(head));
  if (head < bookmark.version || table.definition().table_id != bookmark.table_id) {
    return StartOver(context, kRecreated);
  }
  if (head > bookmark.version) {
    const int64_t first = std::max(log.OldestReachable(), bookmark.version + 1);
    return JumpAndFollow(std::move(log), first, Past::kKept);
  }
  const ObjectInfo& witness = *log.FindWitness(head);
  bookmark.witness_name = witness.name;
  bookmark.witness_tag = witness.tag;
  return {};
}

// Snapshots that would expire at once are not worth making, if there are very many.
Route SkipSurplus(const Context& context, const View& view, Route route) {
  const int64_t kept = SnapshotRoom(view, context.clock.NowMs());
  const int64_t surplus = std::ssize(route.commits) - kept;
  if (surplus < std::max(kLeastSkippedCommits, view.Total("total-data-files") / kFilesPerCommit))
    return route;
  delta::Log log = ListWholeLog(context);
  const int64_t first = std::max(log.OldestReachable(), log.Head().value() - kept + 1);
  return JumpAndFollow(std::move(log), first, route.jump ? route.jump->past : Past::kKept);
}

Route Continue(const Context& context, View& view, bool trust_probes) {
  if (!view.HasSnapshot()) return StartOver(context, "");
  if (view.metadata.location != context.options.table) {
    return StartOver(context,
                     fmt::format("the table was at {}, so the view starts again as a new table",
                                 view.metadata.location));
  }
  // The commits come first: a clean-up of the log takes the witness before any of them.
  auto commits = FindNewCommits(context, view.bookmark.version, trust_probes);
  const Witness witness = CheckWitness(context, view.bookmark);
  if (witness == Witness::kReplaced) {
    return StartOver(context, kRecreated);
  }
  if (witness == Witness::kGone || !commits)
    return SkipSurplus(context, view, Rejoin(context, view));
  return SkipSurplus(context, view, {.commits = std::move(*commits)});
}

Route WithHistory(const Context& context, const View& view, Route route) {
  delta::Log log = ListWholeLog(context);
  const int64_t start = FindHistoryStart(context, log, 0);
  const bool other_table = route.jump && route.jump->past == Past::kOtherTable;
  if (!other_table && start >= OldestPublishedVersion(view)) return route;
  Route longer =
      JumpAndFollow(std::move(log), start, other_table ? Past::kOtherTable : Past::kRebuilt);
  longer.notice = std::move(route.notice);
  return longer;
}

}  // namespace

Route PlanRoute(const Context& context, View& view, bool trust_probes) {
  Route route = Continue(context, view, trust_probes);
  const bool other_table = route.jump && route.jump->past == Past::kOtherTable;
  if (context.options.history && (other_table || !view.history_ms)) {
    route = WithHistory(context, view, std::move(route));
  }
  if (route.Empty() ? OptionsDiffer(view, context.options) : context.preview) {
    // A preview cannot read back what it writes, so it has only one step.
    Route direct = JumpToHead(context, other_table ? Past::kOtherTable : Past::kKept);
    direct.notice = std::move(route.notice);
    return direct;
  }
  return route;
}

Route PlanDetour(const Context& context, std::optional<int64_t> least, Past past) {
  if (!least) return JumpToHead(context, past);
  delta::Log log = ListWholeLog(context);
  const int64_t start = FindHistoryStart(context, log, *least);
  return JumpAndFollow(std::move(log), start, past);
}

}  // namespace tarn::publish
