#include "publish/draft.h"

#include <algorithm>
#include <utility>

#include "publish/retention.h"
#include "publish/snapshot_builder.h"

namespace tarn::publish {
namespace {

// A larger commit is streamed with the rest of the table, rather than held in memory.
constexpr int64_t kMaxLoadedCommitBytes = 64 << 20;
constexpr size_t kLoggedVersions = 10;

bool SameActions(const delta::TableActions& a, const delta::TableActions& b) {
  return a.protocol == b.protocol && a.metadata == b.metadata;
}

Bookmark MakeBookmark(const delta::Commit& commit, const delta::Definition& definition) {
  return {.version = commit.version,
          .timestamp_ms = std::max<int64_t>(commit.TimestampMs(definition), 0),
          .table_id = definition.table_id,
          .witness_name = commit.object.name,
          .witness_tag = commit.object.tag,
          .witness_fingerprint = commit.fingerprint};
}

}  // namespace

Draft::Draft(const Context& context, Copies& copies, View view, Manifests known)
    : context_(context),
      copies_(copies),
      view_(std::move(view)),
      known_(std::move(known)),
      files_(context, view_.file.number + 1) {}

View Draft::Begin(Past past) {
  if (past == Past::kOtherTable)
    return {.file = view_.file, .chosen_time_zone = view_.chosen_time_zone};
  if (past == Past::kKept) LoadDetails(context_, known_, view_);
  View next = view_;
  if (past == Past::kRebuilt) StartNewHistory(next);
  return next;
}

Evolution Draft::Prepare(View& next, delta::Definition definition) {
  const bool stored =
      next.layout && SameActions(next.layout->definition.actions, definition.actions);
  if (context_.options.on_properties) context_.options.on_properties(definition.configuration);
  Evolution evolution = Evolve(next, std::move(definition), context_.options);
  if (view_.file.number == 0 && !changed_) context_.output.Claim();
  if (!stored) {
    next.definition_url = files_.NewUrl(context_.output.ManifestFolder(), "-definition.json");
    files_.Put(next.definition_url, next.layout->definition.actions.ToLines());
  }
  return evolution;
}

void Draft::ApplyCommit(const ObjectInfo& commit_file) {
  ObjectStore& store = context_.store;
  const std::string& table = context_.options.table;
  const int64_t version = view_.bookmark.version + 1;
  if (commit_file.size > kMaxLoadedCommitBytes) {
    JumpTo(delta::ListLogFrom(store, table, 0), version, Past::kKept);
    return;
  }
  const delta::Commit commit = delta::LoadCommit(store, table, version, commit_file);
  View next = Begin(Past::kKept);
  delta::TableActions actions = commit.actions.table_actions;
  actions.FillFrom(next.layout->definition.actions);
  Evolution evolution;
  if (!SameActions(actions, next.layout->definition.actions) ||
      OptionsDiffer(next, context_.options)) {
    evolution = Prepare(next, delta::ParseDefinition(std::move(actions)));
  }
  next.bookmark = MakeBookmark(commit, next.layout->definition);
  SnapshotBuilder builder(context_, files_, copies_, next);
  if (evolution.continuity == Continuity::kExtend) {
    builder.ApplyCommit(commit.actions);
  } else {
    builder.ReplaceAll({store, table, delta::ListLogFrom(store, table, 0).SegmentFor(version)});
    read_whole_table_ = true;
  }
  builder.Finish();
  Accept(std::move(next), commit, evolution);
}

void Draft::JumpTo(const delta::Log& log, int64_t version, Past past) {
  const delta::Snapshot table(context_.store, context_.options.table, log.SegmentFor(version));
  const ObjectInfo* witness = log.FindWitness(version);
  const delta::Commit commit =
      delta::LoadCommitStart(context_.store, context_.options.table, version,
                             witness != nullptr ? *witness : ObjectInfo());
  View next = Begin(past);
  if (past == Past::kOtherTable) {
    // The head decides, so that a table has the same format with and without its history.
    const int64_t head = log.Head().value();
    next.metadata.format_version =
        FirstFormat(version == head ? table.definition()
                                    : delta::Snapshot(context_.store, context_.options.table,
                                                      log.SegmentFor(head))
                                          .definition());
    next.first_table_id = table.definition().table_id;
  }
  const Evolution evolution = Prepare(next, table.definition());
  next.bookmark = MakeBookmark(commit, table.definition());
  const bool extends = next.HasSnapshot() && evolution.continuity == Continuity::kExtend;
  SnapshotBuilder builder(context_, files_, copies_, next);
  if (extends) {
    builder.ApplyDifference(table);
  } else {
    builder.ReplaceAll(table);
  }
  builder.Finish();
  if (version > view_.bookmark.version + 1) ExpireBeforeGap(next);
  read_whole_table_ = true;
  Accept(std::move(next), commit, evolution);
}

void Draft::Accept(View next, const delta::Commit& commit, const Evolution& evolution) {
  view_ = std::move(next);
  changed_ = true;
  if (evolution.continuity == Continuity::kNewHistory) {
    notices_.push_back(fmt::format(
        "the view's history starts again at Delta version {}, as Iceberg cannot express that {}",
        commit.version, evolution.reason));
  }
  if (const auto retention_ms = commit.actions.commit_info.vacuum_retention_ms) {
    ExpireBeforeVacuum(view_, *retention_ms);
  }
}

void Draft::KeepHistory(int64_t snapshots) {
  view_.history_ms = context_.clock.NowMs();
  view_.history_snapshots = snapshots;
  changed_ = true;
}

void Draft::Expire() { changed_ |= ExpireSnapshots(view_, context_.clock.NowMs()); }

bool Draft::Commit() {
  Expire();
  iceberg::TableMetadata& metadata = view_.metadata;
  if (metadata.last_updated_ms > 0) {
    auto& log = metadata.metadata_log;
    log.push_back({.timestamp_ms = metadata.last_updated_ms, .metadata_file = view_.file.url});
    if (log.size() > kLoggedVersions) log.erase(log.begin());
  }
  metadata.last_updated_ms = std::max(
      {context_.clock.NowMs(), metadata.last_updated_ms, metadata.snapshots.back()->timestamp_ms});
  StoreInProperties(view_);
  if (std::exchange(read_whole_table_, false)) SaveIndex(context_, view_.manifests);
  changed_ = false;
  if (context_.preview) return true;

  const int64_t number = view_.file.number + 1;
  std::vector<std::string> referenced = files_.Release();
  try {
    if (context_.output.Write(number, iceberg::ToJsonText(metadata)) ==
        PutOutcome::kAlreadyExists) {
      files_.Reclaim(std::move(referenced));
      return false;
    }
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kOutcomeUnknown) files_.Reclaim(std::move(referenced));
    throw;
  }
  // A stalled publisher can write a number that was deleted, so only a listing says who won.
  const std::optional<MetadataFile> newest = context_.output.FindNewest();
  if (!newest || newest->number != number) return false;
  view_.file = *newest;
  return true;
}

}  // namespace tarn::publish
