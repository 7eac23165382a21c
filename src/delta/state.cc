#include "delta/state.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "delta/reconciler.h"

namespace tarn::delta {
namespace {

void ApplyOthers(const ActionBatch& batch, State& state) {
  for (const auto& [application, action] : batch.transactions)
    state.transactions[application] = action;
  for (const auto& [name, configuration] : batch.domains) {
    if (configuration) {
      state.domains[name] = *configuration;
    } else {
      state.domains.erase(name);
    }
  }
}

void ApplyFiles(std::span<const LogPiece> commits, State& state) {
  Reconciler reconciler;
  std::vector<std::vector<FilePtr>> live;
  std::vector<FilePtr> tombstones;
  std::unordered_set<Fingerprint> settled;  // logical files that are live, or have a tombstone
  for (const LogPiece& piece : commits | std::views::reverse) {
    live.emplace_back();
    reconciler.Apply(*piece.actions, piece.version, [&](const FileAction& add) {
      live.back().emplace_back(piece.actions, &add);
      settled.insert(add.LogicalKey());
    });
  }
  for (const LogPiece& piece : commits | std::views::reverse) {
    for (const FileAction& remove : piece.actions->removes) {
      if (settled.insert(remove.LogicalKey()).second)
        tombstones.emplace_back(piece.actions, &remove);
    }
  }
  if (settled.empty()) return;
  std::erase_if(state.files, [&](const FilePtr& file) { return reconciler.Hides(*file); });
  std::erase_if(state.tombstones,
                [&](const FilePtr& file) { return settled.contains(file->LogicalKey()); });
  std::ranges::move(live | std::views::reverse | std::views::join, std::back_inserter(state.files));
  std::ranges::move(tombstones, std::back_inserter(state.tombstones));
}

void Apply(std::span<const LogPiece> pieces, State& state) {
  for (const LogPiece& piece : pieces) ApplyOthers(*piece.actions, state);
  for (; !pieces.empty() && pieces[0].version == LogPiece::kCheckpoint;
       pieces = pieces.subspan(1)) {
    const auto& batch = pieces[0].actions;
    for (const FileAction& add : batch->adds) state.files.emplace_back(batch, &add);
    for (const FileAction& remove : batch->removes) state.tombstones.emplace_back(batch, &remove);
  }
  ApplyFiles(pieces, state);
}

void Reshape(TableActions actions, State& state) {
  state.shape =
      ParseShape(std::move(actions), Lookup(state.domains, kClusteringDomain).value_or(""));
}

std::shared_ptr<State> Finish(State state, const Commit& last) {
  state.version = last.version;
  state.timestamp_ms = last.TimestampMs(state.shape->definition);
  state.witness = last.object;
  state.witness_fingerprint = last.fingerprint;
  return std::make_shared<State>(std::move(state));
}

}  // namespace

StatePtr Replay(std::string table, TableActions actions, std::span<const LogPiece> pieces,
                const Commit& last) {
  State state{.table = std::move(table)};
  Apply(pieces, state);
  Reshape(std::move(actions), state);
  return Finish(std::move(state), last);
}

std::shared_ptr<State> Advanced(const State& state, std::span<const CommitPtr> commits) {
  State next = state;
  // Otherwise a table that is followed for months would keep them all.
  if (next.shape) {
    const int64_t cutoff_ms = next.shape->TombstoneCutoffMs(next.witness.modified_ms);
    std::erase_if(next.tombstones, [&](const FilePtr& file) { return file->time_ms < cutoff_ms; });
  }
  std::vector<LogPiece> pieces;
  for (const CommitPtr& commit : commits)
    pieces.push_back({.version = commit->version, .actions = {commit, &commit->actions}});
  Apply(pieces, next);

  TableActions actions;
  for (const CommitPtr& commit : commits | std::views::reverse)
    actions.FillFrom(commit->actions.table_actions);
  if (!next.shape || !actions.protocol.empty() || !actions.metadata.empty() ||
      Lookup(next.domains, kClusteringDomain) != Lookup(state.domains, kClusteringDomain)) {
    if (next.shape) actions.FillFrom(next.shape->definition.actions);
    Reshape(std::move(actions), next);
  }
  return Finish(std::move(next), *commits.back());
}

}  // namespace tarn::delta
