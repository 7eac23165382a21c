#include "delta/log.h"

#include <algorithm>

#include "base/json.h"
#include "base/split.h"
#include "base/text.h"
#include "base/url.h"

namespace tarn::delta {
namespace {

constexpr size_t kVersionDigits = 20;
constexpr size_t kPartDigits = 10;
constexpr size_t kUuidLength = 36;

std::optional<int64_t> ParsePadded(std::string_view text, size_t digits) {
  return text.size() == digits && !text.starts_with('-') ? ParseInteger(text) : std::nullopt;
}

// The number of parts that a checkpoint file's name promises; nullopt for any other name.
std::optional<int64_t> CheckpointPartCount(const std::vector<std::string_view>& name) {
  if (name[1] != "checkpoint") return std::nullopt;
  const bool parquet = name.back() == "parquet";
  if (name.size() == 3 && parquet) return 1;
  if (name.size() == 4 && name[2].size() == kUuidLength && (parquet || name[3] == "json")) return 1;
  if (name.size() != 5 || !parquet) return std::nullopt;
  const auto part = ParsePadded(name[2], kPartDigits);
  const auto count = ParsePadded(name[3], kPartDigits);
  return part >= 1 && part <= count ? count : std::nullopt;
}

// _last_checkpoint is only a hint, so a damaged one is no error.
int64_t HintedCheckpoint(ObjectStore& store, std::string_view table) {
  const auto hint = store.Get(JoinUrl(LogFolder(table), "_last_checkpoint"));
  try {
    return hint ? GetInt64(ParseJson(*hint), "version") : 0;
  } catch (const Error&) {
    return 0;
  }
}

}  // namespace

std::string LogFolder(std::string_view table) { return JoinUrl(table, "_delta_log"); }

std::string CommitUrl(std::string_view table, int64_t version) {
  return fmt::format("{}/_delta_log/{:020}.json", table, version);
}

Error InLogFile(const Error& error, std::string_view url) {
  if (error.code() != ErrorCode::kCorrupt) return error;
  const bool named = error.message().find(url) != std::string::npos;
  const bool rebuildable = BaseName(url).find(".c") != std::string_view::npos;
  return (named ? error : error.In(fmt::format("{} is damaged", url)))
      .WithHint(rebuildable ? "restore it from a backup, or delete it if the commits that it sums "
                              "up are still there"
                            : "restore it from a backup");
}

Log::Log(const std::vector<ObjectInfo>& files) {
  std::map<std::pair<int64_t, int64_t>, std::vector<ObjectInfo>> parts;  // by version and count
  for (const ObjectInfo& file : files) {
    const std::vector<std::string_view> name = SplitAll(file.name, '.');
    const auto version =
        name.size() < 2 || file.is_folder ? std::nullopt : ParsePadded(name[0], kVersionDigits);
    if (!version) continue;
    if (name.size() == 2 && name[1] == "json") {
      commits_.emplace_hint(commits_.end(), *version, file);
    } else if (file.size == 0) {
      continue;  // a writer began it and failed
    } else if (const auto count = CheckpointPartCount(name)) {
      auto& found = parts[{*version, *count}];
      found.push_back(file);
      if (std::ssize(found) == *count) checkpoints_[*version] = found;
    } else if (name.size() == 4 && name[2] == "compacted" && name[3] == "json") {
      const auto last = ParsePadded(name[1], kVersionDigits);
      if (last > version)
        compactions_.emplace(*version, JsonFile{.version = *last, .object = file});
    }
  }
}

std::optional<int64_t> Log::Head() const {
  std::optional<int64_t> head;
  if (!commits_.empty()) head = commits_.rbegin()->first;
  if (!checkpoints_.empty()) head = std::max(head.value_or(0), checkpoints_.rbegin()->first);
  return head;
}

const ObjectInfo* Log::FindCommit(int64_t version) const {
  const auto found = commits_.find(version);
  return found == commits_.end() ? nullptr : &found->second;
}

const ObjectInfo* Log::FindWitness(int64_t version) const {
  if (const ObjectInfo* commit = FindCommit(version)) return commit;
  const auto found = checkpoints_.find(version);
  return found == checkpoints_.end() ? nullptr : &found->second.front();
}

int64_t Log::OldestReachable() const {
  int64_t oldest = Head().value_or(0);
  for (int64_t version = oldest; version >= 0; --version) {
    const bool committed = commits_.contains(version);
    if (checkpoints_.contains(version) || (version == 0 && committed)) oldest = version;
    if (!committed) break;
  }
  return oldest;
}

Segment Log::SegmentFor(int64_t version) const {
  Segment segment{.version = version};
  int64_t reached = -1;
  if (const auto after = checkpoints_.upper_bound(version); after != checkpoints_.begin()) {
    std::tie(reached, segment.checkpoint) = *std::prev(after);
  }
  while (reached < version) {
    const int64_t next = reached + 1;
    std::optional<JsonFile> longest;
    if (const ObjectInfo* commit = FindCommit(next)) longest = {.version = next, .object = *commit};
    for (auto [at, end] = compactions_.equal_range(next); at != end; ++at) {
      const int64_t last = at->second.version;
      if (last <= version && (!longest || last > longest->version)) longest = at->second;
    }
    if (!longest) {
      throw Error(ErrorCode::kCorrupt,
                  "commit {:020}.json is missing from _delta_log, and version {} needs it", next,
                  version)
          .WithHint("restore it from a backup");
    }
    reached = longest->version;
    segment.commits.push_back(std::move(*longest));
  }
  return segment;
}

Log ListLogFrom(ObjectStore& store, std::string_view table, int64_t first) {
  return Log(store.List(LogFolder(table), fmt::format("{:020}", first)));
}

Log ListRecentLog(ObjectStore& store, std::string_view table) {
  if (const int64_t hinted = HintedCheckpoint(store, table); hinted > 0) {
    if (Log log = ListLogFrom(store, table, hinted); log.HasCheckpoint()) return log;
  }
  Log log = ListLogFrom(store, table, 0);
  if (!log.Head()) {
    throw Error(ErrorCode::kNotFound,
                "{} is not a Delta table: there is no commit in its _delta_log", table)
        .WithHint("give the folder that holds _delta_log");
  }
  return log;
}

}  // namespace tarn::delta
