#include "delta/history.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "base/json.h"
#include "base/parallel.h"
#include "delta/log.h"
#include "schema/value_text.h"

namespace tarn::delta {
namespace {

// The commits of a log, oldest first, and their times.
class Timeline {
 public:
  Timeline(ObjectStore& store, const State& newest, const Log& log)
      : store_(store), table_(newest.table) {
    const Shape& shape = *newest.shape;
    stamped_from_ = shape.HasCommitTimestamps() ? shape.Integer(kTimestampsSinceVersionProperty, 0)
                                                : newest.version + 1;
    for (const auto& [version, object] : log.commits()) {
      if (version > newest.version) continue;
      // As in Spark, a file that is no newer than the last counts as a millisecond newer.
      const int64_t earliest_ms = entries_.empty() ? 0 : entries_.back().file_ms + 1;
      entries_.push_back({version, &object, std::max(object.modified_ms, earliest_ms)});
    }
  }

  size_t size() const { return entries_.size(); }
  int64_t Version(size_t index) const { return entries_[index].version; }

  Commit Load(size_t index, Wanted wanted) const {
    return LoadCommit(store_, table_, Version(index), *entries_[index].object, wanted);
  }

  int64_t TimeMs(size_t index, const CommitInfo& info) const {
    const int64_t file_ms = entries_[index].file_ms;
    return Version(index) < stamped_from_ ? file_ms : info.in_commit_timestamp_ms.value_or(file_ms);
  }

  int64_t LoadTimeMs(size_t index) const {
    if (Version(index) < stamped_from_) return entries_[index].file_ms;
    return TimeMs(index, Load(index, Wanted::kAllButFiles).actions.commit_info);
  }

  // How many commits were made by then. A copied table's files are newer than its in-commit
  // timestamps, so the two kinds of time are searched apart.
  size_t CountUpTo(int64_t timestamp_ms) const {
    size_t low =
        std::ranges::lower_bound(entries_, stamped_from_, {}, &Entry::version) - entries_.begin();
    size_t high = size();
    if (low == high || LoadTimeMs(low) > timestamp_ms) high = std::exchange(low, 0);
    while (low < high) {
      const size_t middle = (low + high) / 2;
      if (LoadTimeMs(middle) <= timestamp_ms) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

 private:
  struct Entry {
    int64_t version;
    const ObjectInfo* object;
    int64_t file_ms;
  };

  ObjectStore& store_;
  const std::string& table_;
  int64_t stamped_from_ = 0;
  std::vector<Entry> entries_;
};

// commitInfo is free-form, so any value is taken as text.
std::string AsText(const Json& value) {
  if (value.is_null()) return "";
  return value.is_string() ? value.get<std::string>() : ToText(value);
}

StringMap AsTexts(const Json& object) {
  StringMap texts;
  if (!object.is_object()) return texts;
  for (const auto& [key, value] : object.items()) texts[key] = AsText(value);
  return texts;
}

HistoryEntry LoadEntry(const Timeline& timeline, size_t index) {
  CommitInfo info = timeline.Load(index, Wanted::kAllButFiles).actions.commit_info;
  // Some writers put it last.
  if (info.json.empty()) info = timeline.Load(index, Wanted::kLiveFiles).actions.commit_info;
  Json json = info.json.starts_with('{') ? ParseJson(info.json) : Json::object();
  return {.version = timeline.Version(index),
          .timestamp_ms = timeline.TimeMs(index, info),
          .user = AsText(json["userName"]),
          .operation = info.operation,
          .parameters = AsTexts(json["operationParameters"]),
          .metrics = AsTexts(json["operationMetrics"]),
          .engine = AsText(json[json.contains("engineInfo") ? "engineInfo" : "clientVersion"])};
}

size_t Threads(ObjectStore& store, const State& state) {
  return CoreCount() * store.RequestsPerCore(state.table);
}

}  // namespace

std::vector<HistoryEntry> LoadHistory(ObjectStore& store, const State& newest, int64_t limit) {
  const Log log = ListLogFrom(store, newest.table, 0);
  const Timeline timeline(store, newest, log);
  std::vector<HistoryEntry> entries(std::clamp<int64_t>(limit, 0, std::ssize(timeline)));
  ParallelFor(entries.size(), Threads(store, newest),
              [&](size_t i, size_t) { entries[i] = LoadEntry(timeline, timeline.size() - 1 - i); });
  return entries;
}

std::optional<int64_t> FindVersionAt(ObjectStore& store, const State& newest, const Log& log,
                                     int64_t timestamp_ms) {
  const Timeline timeline(store, newest, log);
  const size_t count = timeline.CountUpTo(timestamp_ms);
  return count > 0 ? std::optional(timeline.Version(count - 1)) : std::nullopt;
}

int64_t FindVersionAt(ObjectStore& store, const State& newest, int64_t timestamp_ms) {
  const Log log = ListLogFrom(store, newest.table, 0);
  if (const auto version = FindVersionAt(store, newest, log, timestamp_ms)) return *version;
  const Timeline timeline(store, newest, log);
  const int64_t first_ms = timeline.size() > 0 ? timeline.LoadTimeMs(0) : newest.timestamp_ms;
  if (timestamp_ms >= first_ms) return newest.version;
  throw Error(ErrorCode::kNotFound, "the table has no version as old as {}Z",
              FormatTimestamp(timestamp_ms * 1000))
      .WithHint(fmt::format("its log starts at {}Z", FormatTimestamp(first_ms * 1000)));
}

void VisitCommitsSince(ObjectStore& store, const State& newest, int64_t since_ms,
                       const std::function<void(const Commit&)>& visit) {
  const Log log = ListLogFrom(store, newest.table, 0);
  const Timeline timeline(store, newest, log);
  const size_t first = timeline.CountUpTo(since_ms - 1);
  std::mutex mutex;
  ParallelFor(timeline.size() - first, Threads(store, newest), [&](size_t i, size_t) {
    const Commit commit = timeline.Load(first + i, Wanted::kEverything);
    const std::scoped_lock lock(mutex);
    visit(commit);
  });
}

}  // namespace tarn::delta
