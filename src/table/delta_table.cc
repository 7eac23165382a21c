#include "table/delta_table.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "delta/committer.h"
#include "delta/discovery.h"
#include "delta/history.h"
#include "delta/shape_editor.h"
#include "delta/shape_rules.h"
#include "delta/state_loader.h"
#include "schema/value_text.h"
#include "table/delta_files.h"
#include "table/delta_operations.h"
#include "table/delta_snapshot.h"
#include "table/delta_trial.h"
#include "table/feed.h"

namespace tarn::table {
namespace {

using delta::Shape;
using delta::State;
using delta::StatePtr;
using delta::Transaction;
using Winners = std::span<const delta::CommitPtr>;

// The years 1 and 9999.
constexpr int64_t kMinTimeMs = -62'135'596'800'000;
constexpr int64_t kMaxTimeMs = 253'402'300'799'999;

void CheckMayRemoveRows(const Shape& shape) {
  if (!shape.IsAppendOnly()) return;
  throw Error(ErrorCode::kInvalidArgument,
              "the table has the feature appendOnly, so its rows cannot be changed or removed")
      .WithHint("first run ALTER TABLE ... SET TBLPROPERTIES ('delta.appendOnly' = 'false')");
}

void CheckMayWriteRows(const Shape& shape) {
  const auto is_identity = [](const auto& column) { return column.second.identity; };
  if (std::ranges::none_of(shape.definition.column_rules, is_identity)) return;
  throw Error(ErrorCode::kUnsupported,
              "the table has an identity column, and Tarn cannot write rows under the feature "
              "identityColumns")
      .WithHint("insert, update and merge with Spark; Tarn can read, delete and optimise");
}

// A MERGE that only inserts suits an append-only table, so its commit decides.
void CheckAllows(const Shape& shape, Operation operation) {
  delta::CheckWriterProtocol(shape.protocol);
  using enum Operation;
  if (operation == kCreate || operation == kOverwrite || operation == kDelete ||
      operation == kUpdate)
    CheckMayRemoveRows(shape);
  if (operation == kAppend || operation == kOverwrite || operation == kUpdate ||
      operation == kMerge)
    CheckMayWriteRows(shape);
}

// The last of the winners that changed the table's protocol or metadata, which one did.
const delta::Commit& Redefiner(Winners winners) {
  const auto found = std::find_if(winners.rbegin(), winners.rend(), [](const auto& winner) {
    return !winner->actions.table_actions.metadata.empty();
  });
  return found == winners.rend() ? *winners.back() : **found;
}

// Files that were written for `base` hold for `latest` unless something that shaped them changed.
void CheckSameRules(const DeltaSnapshot& base, const State& latest, Winners winners) {
  const Shape& before = *base.shape();
  const Shape& now = *latest.shape;
  if (&before == &now) return;
  Layout layout = DeltaLayout(latest.table, now);
  layout.properties = base.layout().properties;
  layout.comment = base.layout().comment;
  layout.cluster_by = base.layout().cluster_by;
  if (layout != base.layout() || now.definition.table_id != before.definition.table_id ||
      now.IcebergCompatVersion() != before.IcebergCompatVersion()) {
    throw delta::Conflict(Redefiner(winners), "changed the table's columns, rules or features");
  }
}

void CheckNoNewRows(Winners winners, bool nor_deletes) {
  for (const delta::CommitPtr& winner : winners) {
    const auto changes_data = &delta::FileAction::data_change;
    if (std::ranges::any_of(winner->actions.adds, changes_data) ||
        (nor_deletes && std::ranges::any_of(winner->actions.removes, changes_data))) {
      throw delta::Conflict(*winner, "changed rows that this statement should have read");
    }
  }
}

// `edits` were checked against the rows and columns of `base`.
void CheckEditsHold(const DeltaSnapshot& base, std::span<const Edit> edits, const State& latest,
                    Winners winners) {
  if (latest.shape->definition.columns != base.shape()->definition.columns)
    throw delta::Conflict(Redefiner(winners), "changed the table's columns");
  for (const Edit& edit : edits) {
    if (std::holds_alternative<edit::AddConstraint>(edit)) CheckNoNewRows(winners, false);
  }
}

void CheckDraftHolds(const DeltaSnapshot& draft, const Change& change, const State& latest,
                     Winners winners) {
  if (draft.state()->version < 0 && latest.version >= 0) {
    throw Error(ErrorCode::kAlreadyExists, "another writer has just created a Delta table at {}",
                latest.table)
        .WithHint("choose another location, or register that table");
  }
  if (latest.shape != draft.state()->shape)
    throw delta::Conflict(Redefiner(winners), "changed the table's definition");
  if (change.read.op != Predicate::Op::kFalse) CheckNoNewRows(winners, true);
}

Transaction With(Transaction transaction, const delta::ActionBatch& files, int64_t read_version) {
  transaction.adds = files.adds;
  transaction.removes = files.removes;
  transaction.change_data = files.change_data;
  transaction.read_version = read_version;
  return transaction;
}

// A vacuum on another server may still delete files that are there now, however long it has been
// paused. It looks at the log after its VACUUM START, so only a later RESTORE has to give way.
// `since` holds the commits after `version`, newest first.
void CheckNotBeingVacuumed(int64_t version, std::span<const HistoryEntry> since) {
  std::multiset<int64_t> cutoffs_ms;  // of the vacuums that have not ended
  for (const HistoryEntry& entry : since | std::views::reverse) {
    // An end does not say whose it is, so it is taken for the least harmful one's.
    if (entry.operation == "VACUUM END" && !cutoffs_ms.empty())
      cutoffs_ms.erase(cutoffs_ms.begin());
    if (entry.operation != "VACUUM START") continue;
    auto retention = Lookup(entry.parameters, "specifiedRetentionMillis");
    if (!retention) retention = Lookup(entry.parameters, "defaultRetentionMillis");
    const int64_t retention_ms = ParseInteger(retention.value_or("")).value_or(0);
    cutoffs_ms.insert(entry.timestamp_ms - std::clamp<int64_t>(retention_ms, 0, kMaxTimeMs));
  }
  if (cutoffs_ms.empty() || since.back().timestamp_ms > *cutoffs_ms.rbegin()) return;
  throw Error(ErrorCode::kConflict,
              "cannot restore version {}: a VACUUM that has not ended may delete its files",
              version)
      .WithHint(
          "restore a later version, or copy its rows with INSERT OVERWRITE ... VERSION AS OF");
}

class DeltaTable final : public Table {
 public:
  DeltaTable(ObjectStore& store, const Clock& clock, std::string location, DeltaOptions options)
      : store_(store),
        clock_(clock),
        location_(std::move(location)),
        options_(std::move(options)) {}

  SnapshotPtr Load(const AsOf& as_of) override { return Open(LoadState(as_of)); }

  std::vector<HistoryEntry> LoadHistory(int64_t limit) override {
    return delta::LoadHistory(store_, *LoadState({}), limit);
  }

  SnapshotPtr Draft(const Definition& definition) override {
    const StatePtr state = delta::IsDeltaTable(store_, location_)
                               ? LoadState({})
                               : std::make_shared<State>(State{.table = location_});
    if (state->shape) CheckAllows(*state->shape, Operation::kCreate);
    return Open(state, NewShape(definition, state->shape.get(), clock_.NowMs()));
  }

  void CheckWritable(const Snapshot& base, Operation operation) override {
    const DeltaSnapshot& own = DeltaSnapshot::Of(base);
    if (own.is_draft() != (operation == Operation::kCreate))
      throw Error(ErrorCode::kInternal, "a draft, and only a draft, is committed by creation");
    const State& state = *own.state();
    if (state.shape) CheckAllows(*state.shape, operation);
    Approve(state, *own.shape());
  }

  Committed Commit(const Snapshot& base, const Change& change) override {
    CheckWritable(base, change.operation);
    const DeltaSnapshot& own = DeltaSnapshot::Of(base);
    if (!change.marked.empty() && base.layout().row_deletes != RowDeletes::kMarkRows)
      throw Error(ErrorCode::kInternal, "{} does not take deletion vectors", location_);
    if (change.operation == Operation::kMerge && !(change.marked.empty() && change.removed.empty()))
      CheckMayRemoveRows(*own.shape());
    delta::ActionBatch files = ChangeActions(own, change, clock_.NowMs());
    if (own.is_draft()) return Create(own, change, files);

    const State& read = *own.state();
    const auto was_read =
        change.read.op == Predicate::Op::kFalse ? nullptr : own.Matcher(change.read);
    return Run(own.state(), [&](const State& latest, Winners winners) {
      CheckProgress(change, delta::ApplicationVersion(latest, kProgressKey));
      CheckSameRules(own, latest, winners);
      delta::CheckFileConflicts(read, winners, files.removes, was_read);
      if (latest.shape != read.shape) {
        CheckAllows(*latest.shape, change.operation);
        if (std::ranges::any_of(files.removes, &delta::FileAction::data_change))
          CheckMayRemoveRows(*latest.shape);
        Approve(latest, *latest.shape);
      }
      return With(Describe(change, base.layout(), false), files, read.version);
    });
  }

  // The edits are made afresh on each newer version, so that they undo no other writer's.
  Committed Alter(const Snapshot& base, std::span<const Edit> edits,
                  std::string_view user) override {
    const DeltaSnapshot& own = DeltaSnapshot::Of(base);
    delta::ActionBatch files(location_);
    return Run(own.state(), [&](const State& latest, Winners winners) {
      delta::CheckWriterProtocol(latest.shape->protocol);
      CheckEditsHold(own, edits, latest, winners);
      const delta::ShapePtr shape = EditedShape(*latest.shape, edits);
      delta::CheckFilesFit(*latest.shape, *shape, latest.files);
      Approve(latest, *shape);
      const bool backfills = shape->TracksRows() && !latest.shape->TracksRows();
      files = backfills ? BackfillActions(own, latest) : delta::ActionBatch(location_);
      Transaction transaction = With(Describe(edits), files, own.state()->version);
      transaction.user = user;
      transaction.shape = shape;
      return transaction;
    });
  }

  Committed Restore(const AsOf& as_of, std::string_view user) override {
    const StatePtr base = LoadState({});
    const auto target = Open(LoadState(as_of));
    delta::ActionBatch files(location_);
    return Run(base, [&](const State& latest, Winners) {
      delta::CheckWriterProtocol(latest.shape->protocol);
      const delta::ShapePtr shape = delta::RestoredShape(*latest.shape, *target->shape());
      Approve(latest, *shape);
      files = RestoreActions(latest, *target);
      if (!files.adds.empty()) {
        const int64_t version = target->state()->version;
        CheckNotBeingVacuumed(version,
                              delta::LoadHistory(store_, latest, latest.version - version));
      }
      if (!files.removes.empty()) CheckMayRemoveRows(*latest.shape);
      const Transaction transaction{
          .operation = "RESTORE",
          .user = std::string(user),
          .parameters = {{"version", std::to_string(target->state()->version)}},
          .metrics = {{"numRestoredFiles", std::to_string(files.adds.size())},
                      {"numRemovedFiles", std::to_string(files.removes.size())},
                      {"numOfFilesAfterRestore", std::to_string(target->state()->files.size())}},
          .shape = shape};
      return With(transaction, files, base->version);
    });
  }

 private:
  std::shared_ptr<const DeltaSnapshot> Open(StatePtr state, delta::ShapePtr draft = nullptr) const {
    return std::make_shared<DeltaSnapshot>(store_, std::move(state), options_.check_path,
                                           std::move(draft));
  }

  StatePtr LoadState(const AsOf& as_of) const {
    if (!as_of.ref.empty()) {
      throw Error(ErrorCode::kNotFound, "a Delta table has no branch or tag, such as '{}'",
                  as_of.ref)
          .WithHint("give a version number, as DESCRIBE HISTORY lists them");
    }
    if (as_of.version) return delta::LoadState(store_, location_, *as_of.version);
    StatePtr newest = delta::LoadNewestState(store_, location_);
    if (!as_of.timestamp_ms) return newest;
    const int64_t time_ms = std::clamp(*as_of.timestamp_ms, kMinTimeMs, kMaxTimeMs);
    // The minute allows for the clocks of other machines.
    if (time_ms > std::max(clock_.NowMs(), newest->timestamp_ms) + kMinuteMs) {
      throw Error(ErrorCode::kNotFound, "the table has no version for {}Z, which is in the future",
                  FormatTimestamp(time_ms * 1000))
          .WithHint(
              fmt::format("its newest is from {}Z", FormatTimestamp(newest->timestamp_ms * 1000)));
    }
    return delta::LoadState(store_, location_, delta::FindVersionAt(store_, *newest, time_ms));
  }

  void Approve(const State& state, const Shape& after) const {
    if (!options_.check_commit) return;
    const Layout layout = DeltaLayout(location_, after);
    if (!state.shape) return options_.check_commit(nullptr, layout);
    const Layout before =
        state.shape.get() == &after ? layout : DeltaLayout(location_, *state.shape);
    options_.check_commit(&before, layout);
  }

  Committed Create(const DeltaSnapshot& draft, const Change& change, delta::ActionBatch& files) {
    return Run(draft.state(), [&](const State& latest, Winners winners) {
      CheckDraftHolds(draft, change, latest, winners);
      CheckProgress(change, delta::ApplicationVersion(latest, kProgressKey));
      files.removes.clear();
      for (const delta::FilePtr& file : latest.files)
        files.removes.emplace_back(*file).data_change = true;
      Transaction transaction = Describe(change, draft.layout(), latest.version >= 0);
      transaction.shape = draft.shape();
      return With(std::move(transaction), files, draft.state()->version);
    });
  }

  Committed Run(const StatePtr& base, const delta::Planner& plan) {
    Committed committed;
    committed.snapshot =
        Open(delta::CommitAfter(store_, clock_, base, [&](const State& latest, Winners winners) {
          Transaction transaction = plan(latest, winners);
          if (latest.shape && transaction.shape) {
            committed.notices =
                delta::UpgradeNotices(latest.shape->protocol, transaction.shape->protocol);
          }
          return transaction;
        }));
    return committed;
  }

  ObjectStore& store_;
  const Clock& clock_;
  std::string location_;
  DeltaOptions options_;
};

}  // namespace

void TryDeltaProperties(const Snapshot& base, std::span<const StringMap> steps) {
  delta::ShapePtr shape = DeltaSnapshot::Of(base).shape();
  for (const StringMap& properties : steps) {
    const Edit set = edit::SetProperties{properties};
    shape = EditedShape(*shape, {&set, 1});
  }
}

TablePtr OpenDeltaTable(ObjectStore& store, const Clock& clock, std::string location,
                        DeltaOptions options) {
  return std::make_shared<DeltaTable>(store, clock, std::move(location), std::move(options));
}

}  // namespace tarn::table
