#include "reverse/delta_log.h"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "base/json.h"
#include "base/log.h"
#include "base/url.h"
#include "base/worker_pool.h"
#include "delta/checkpoint_writer.h"
#include "delta/committer.h"
#include "delta/deletion_vector.h"
#include "delta/log.h"
#include "delta/state_loader.h"
#include "reverse/changes.h"
#include "reverse/conversion.h"
#include "reverse/shape.h"
#include "table/iceberg_snapshot.h"

namespace tarn::reverse {
namespace {

using delta::State;
using delta::StatePtr;
using iceberg::TableMetadata;

// The bookmark is kept as `txn` actions, which checkpoints carry forward: the snapshot's id, a hash
// of where its manifests are listed, a hash of all else that the log was made from, and the last
// version up to which Tarn alone has written.
constexpr std::string_view kSnapshotMark = "tarn.iceberg.snapshot";
constexpr std::string_view kManifestsMark = "tarn.iceberg.manifests";
constexpr std::string_view kDefinitionMark = "tarn.iceberg.definition";
constexpr std::string_view kVersionMark = "tarn.version";

constexpr std::string_view kUnpublished = "the table is no longer published as Delta";
constexpr int kMaxLostRaces = 100;
// Readers would be slow to replay a commit with more actions.
constexpr size_t kLargeCommit = 10'000;

using Marks = std::map<std::string, int64_t, std::less<>>;

std::optional<int64_t> FindMark(const State& log, std::string_view name) {
  const auto action = Lookup(log.transactions, name);
  return action ? FindInt64(ParseJson(*action), "version") : std::nullopt;
}

int64_t Hash(std::string_view text) { return static_cast<int64_t>(Fingerprint::Of(text).low >> 1); }

int64_t ManifestsHash(const iceberg::Snapshot* snapshot) {
  return snapshot == nullptr ? 0 : Hash(snapshot->manifest_list + snapshot->other_json);
}

Marks MarksOf(const TableMetadata& table) {
  const iceberg::Snapshot* snapshot = table.CurrentSnapshot();
  Json definition = {ToJsonText(table.CurrentSchema()), Json(LogProperties(table))};
  for (const char* key : {"schema.name-mapping.default", "comment"}) {
    definition.push_back(Lookup(table.properties, key).value_or(""));
  }
  return {{std::string(kSnapshotMark), snapshot != nullptr ? snapshot->snapshot_id : -1},
          {std::string(kManifestsMark), ManifestsHash(snapshot)},
          {std::string(kDefinitionMark), Hash(ToText(definition))}};
}

bool IsTrusted(const State& log) {
  return log.version < 0 || FindMark(log, kVersionMark) == log.version;
}

Base BaseOf(const State& log, const TableMetadata& table) {
  if (!IsTrusted(log)) {
    Log(LogLevel::kWarning, "another writer committed to a published Delta log; undoing that")
        .With("table", log.table);
    return {.log = log, .trusted = false};
  }
  const auto* snapshot = table.FindSnapshot(ConvertedSnapshotId(log));
  const bool is_same = FindMark(log, kManifestsMark) == ManifestsHash(snapshot);
  return {.log = log, .snapshot = is_same ? snapshot : nullptr};
}

// A vector stays while a version that readers may still ask for names it. One that is young may
// belong to a commit that is yet to be made.
void CleanVectors(ObjectStore& store, const State& log, int64_t now_ms) {
  std::unordered_set<std::string> named;
  for (const auto* files : {&log.files, &log.tombstones}) {
    for (const delta::FilePtr& file : *files) {
      if (!file->deletion_vector) continue;
      if (auto url = VectorUrl(log.table, *file->deletion_vector)) named.insert(*std::move(url));
    }
  }
  const std::string folder = JoinUrl(log.table, kVectorFolder);
  for (const ObjectInfo& object : store.List(folder, "")) {
    const std::string url = JoinUrl(folder, object.name);
    const bool is_old = object.modified_ms < log.shape->TombstoneCutoffMs(now_ms);
    if (is_old && !object.is_folder && !named.contains(url)) store.Delete(url);
  }
}

// Returns null if another publisher got there first. It may have seen a later version of the
// table, so the transaction is never tried again.
StatePtr Commit(const Publication& to, const StatePtr& log, delta::Transaction transaction) try {
  transaction.read_version = log->version;
  StatePtr next = CommitAfter(to.store, to.clock, log, [&](const State&, const auto winners) {
    if (!winners.empty()) throw Conflict(*winners.front(), "published the table");
    return transaction;
  });
  const int64_t interval = next->shape->Integer("delta.checkpointInterval", 1);
  const auto error = Attempt([&] {
    if (next->version > 0 && next->version % std::max<int64_t>(interval, 1) == 0) {
      CleanVectors(to.store, *next, to.clock.NowMs());
    } else if (transaction.adds.size() + transaction.removes.size() > kLargeCommit) {
      WriteCheckpoint(to.store, *next, to.clock.NowMs());
    }
  });
  if (error) Log(LogLevel::kWarning, "cannot tidy a Delta log").With("error", error->what());
  return next;
} catch (const Error& error) {
  if (error.code() != ErrorCode::kConflict) throw;
  return nullptr;
}

// A log is started even for this, as it is where the cause is kept.
StatePtr Close(const Publication& to, const StatePtr& log, const TableMetadata* table,
               std::string_view cause) {
  if (log->shape && WhyClosed(*log->shape) == cause) return log;
  // Readers complain of a table with no columns before they look at its protocol.
  const Field filler{.id = 1, .name = "unpublished", .type = {.kind = TypeKind::kBoolean}};
  const Mapping columns({.kind = TypeKind::kStruct, .fields = {filler}}, {});
  const delta::ShapePtr shape = log->shape ? log->shape : OpenShape(*table, columns, false);
  delta::Transaction closing{.operation = "STOP PUBLISHING",
                             .parameters = {{"cause", std::string(cause)}},
                             .shape = ClosedShape(*shape, cause)};
  if (IsTrusted(*log)) closing.applications.emplace(kVersionMark, log->version + 1);
  return Commit(to, log, closing);
}

StatePtr Advance(const Publication& to, const StatePtr& log, const table::MetadataPtr& table) {
  const Conversion next = Convert({to.store, table, to.check_path, to.check_running},
                                  BaseOf(*log, *table), to.clock.NowMs());
  delta::Transaction transaction{.operation = "CONVERT",
                                 .applications = MarksOf(*table),
                                 .adds = next.actions.adds,
                                 .removes = next.actions.removes};
  transaction.parameters = {
      {"icebergSnapshotId", std::to_string(transaction.applications.find(kSnapshotMark)->second)}};
  transaction.applications.emplace(kVersionMark, log->version + 1);
  const auto metadata = [](const delta::Shape& shape) {
    return ParseJson(shape.definition.actions.metadata);
  };
  if (!log->shape || log->shape->protocol != next.shape->protocol ||
      metadata(*log->shape) != metadata(*next.shape)) {
    transaction.shape = next.shape;
  }
  return Commit(to, log, transaction);
}

}  // namespace

bool Lasts(const Error& error) {
  const ErrorCode code = error.code();
  return code != ErrorCode::kStorage && code != ErrorCode::kOutcomeUnknown &&
         code != ErrorCode::kUnavailable && code != ErrorCode::kInternal;
}

StatePtr FindLog(ObjectStore& store, const std::string& location) try {
  return delta::LoadNewestState(store, location);
} catch (const Error& error) {
  if (error.code() == ErrorCode::kNotFound) return nullptr;
  if (!Lasts(error)) throw;
  throw error.WithHint(
      fmt::format("delete {}, and Tarn writes it anew", delta::LogFolder(location)));
}

bool IsCurrent(const State& log, const TableMetadata& table) {
  if (log.version < 0 || !IsTrusted(log) || WhyClosed(*log.shape)) return false;
  return std::ranges::all_of(
      MarksOf(table), [&](const auto& mark) { return FindMark(log, mark.first) == mark.second; });
}

int64_t ConvertedSnapshotId(const State& log) { return FindMark(log, kSnapshotMark).value_or(-1); }

StatePtr Publish(const Publication& to) {
  for (int lost = 0; lost < kMaxLostRaces; ++lost) {
    // The log first: then each of its versions shows the table no earlier than the one before.
    StatePtr log = FindLog(to.store, to.location);
    const table::MetadataPtr table = to.load();
    if (!table && (!log || !IsOwnLog(*log->shape))) return nullptr;
    if (!log) log = std::make_shared<State>(State{.table = to.location});
    if (table && IsCurrent(*log, *table)) return log;
    StatePtr next;
    const auto error = Attempt(
        [&] { next = table ? Advance(to, log, table) : Close(to, log, nullptr, kUnpublished); });
    if (next) return next;
    if (error && (!table || !Lasts(*error) || Close(to, log, table.get(), error->what())))
      throw Error(*error);
  }
  throw Error(ErrorCode::kUnavailable, "other publishers committed first {} times running",
              kMaxLostRaces);
}

void CheckPublishable(ObjectStore& store, const TableMetadata& table, const iceberg::Snapshot* from,
                      const table::PathCheck& check_path) {
  CheckColumns(table.CurrentSchema().columns);
  if (from != nullptr && ManifestsHash(from) == ManifestsHash(table.CurrentSnapshot())) return;
  FindChanges({store, table, check_path}, table::IcebergLayout(table, table.CurrentSchema()), from);
}

}  // namespace tarn::reverse
