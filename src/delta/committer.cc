#include "delta/committer.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "base/log.h"
#include "base/url.h"
#include "delta/checkpoint_writer.h"
#include "delta/hadoop_rename.h"
#include "delta/log.h"
#include "delta/log_cleanup.h"
#include "delta/state_loader.h"

namespace tarn::delta {
namespace {

constexpr int kMaxLostRaces = 500;
constexpr int kMaxPauseMs = 100;
constexpr int kMaxPuts = 3;
constexpr size_t kMaxWinners = 100'000;
constexpr int64_t kDefaultCheckpointInterval = 10;

// Returns whether `text` is the commit of `version`. A write that failed may still land, so only a
// commit that is there settles the doubt, and the way to get one is to write the same bytes again.
bool PutCommit(ObjectStore& store, const std::string& table, int64_t version,
               const std::string& text) {
  const std::string url = CommitUrl(table, version);
  bool in_doubt = false;
  std::string failure = "it vanished";
  for (int attempt = 0; attempt < kMaxPuts; ++attempt) {
    try {
      if (store.PutIfAbsent(url, text) == PutOutcome::kCreated && !MayBeRenamedOver(table))
        return true;
    } catch (const Error& error) {
      if (!in_doubt && error.code() != ErrorCode::kOutcomeUnknown) throw;
      failure = error.message();
    }
    // Even a refusal may answer a request that the store's client sent twice.
    in_doubt = true;
    AwaitRenames(table, version);
    try {
      if (const auto stored = store.Get(url)) return *stored == text;
    } catch (const Error& error) {
      failure = error.message();
    }
  }
  throw Error(ErrorCode::kOutcomeUnknown, "commit {} may or may not have been made: {}", url,
              failure)
      .WithHint("look at DESCRIBE HISTORY before you run the statement again");
}

// Nothing that follows a commit may make it seem to have failed.
void Try(std::string_view event, const State& state, const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception& error) {
    tarn::Log(LogLevel::kWarning, event).With("table", state.table).With("error", error.what());
  }
}

void KeepUp(ObjectStore& store, const State& state, int64_t now_ms) {
  const int64_t interval = std::max<int64_t>(
      1, state.shape->Integer("delta.checkpointInterval", kDefaultCheckpointInterval));
  if (state.version == 0 || state.version % interval != 0) return;
  Try("delta checkpoint failed", state, [&] {
    WriteCheckpoint(store, state, now_ms);
    CleanLog(store, state, state.version - interval, now_ms);
  });
}

}  // namespace

StatePtr CommitAfter(ObjectStore& store, const Clock& clock, StatePtr base, const Planner& plan) {
  StatePtr latest = std::move(base);
  std::vector<CommitPtr> winners;
  for (int lost = 0; lost < kMaxLostRaces; ++lost) {
    // Put-if-absent alone would also succeed in a log that was cleaned or deleted meanwhile.
    const auto newer = LoadNewerCommits(store, *latest, kMaxWinners);
    if (!newer) {
      throw Error(ErrorCode::kConflict,
                  "the table was deleted, re-created or left far behind while the statement ran")
          .WithHint("run the statement again");
    }
    winners.insert(winners.end(), newer->begin(), newer->end());
    if (!newer->empty()) latest = Advanced(*latest, *newer);

    const int64_t version = latest->version + 1;
    const std::string url = CommitUrl(latest->table, version);
    const Transaction transaction = plan(*latest, winners);
    const int64_t now_ms = clock.NowMs();
    const std::string text = EncodeCommit(transaction, *latest, now_ms);
    // Reading it back first shows that the log will stay readable.
    const ObjectInfo object{
        .name = std::string(BaseName(url)), .size = std::ssize(text), .modified_ms = now_ms};
    const CommitPtr commit = std::make_shared<const Commit>(
        ParseCommit(latest->table, version, object, text, Wanted::kEverything));
    const std::shared_ptr<State> next = Advanced(*latest, {&commit, 1});
    if (!PutCommit(store, latest->table, version, text)) {
      const int64_t pause_ms = (RandomId() >> 1) % std::min(2 + (2 * lost), kMaxPauseMs);
      std::this_thread::sleep_for(std::chrono::milliseconds(pause_ms));
      continue;
    }
    Try("delta commit not found", *next, [&] {
      next->witness = store.Stat(url).value();
      if (!next->shape->HasCommitTimestamps()) next->timestamp_ms = next->witness.modified_ms;
    });
    RememberNewest(next);
    KeepUp(store, *next, now_ms);
    return next;
  }
  throw Error(ErrorCode::kConflict, "other writers committed first {} times running", kMaxLostRaces)
      .WithHint("run the statement again");
}

}  // namespace tarn::delta
