#include "table/iceberg_table.h"

#include <algorithm>
#include <chrono>
#include <set>
#include <thread>

#include "base/error.h"
#include "base/ids.h"
#include "storage/staged_files.h"
#include "table/iceberg_change.h"
#include "table/iceberg_conflicts.h"
#include "table/iceberg_history.h"
#include "table/iceberg_snapshot.h"

namespace tarn::table {
namespace {

namespace requirement = iceberg::requirement;
namespace update = iceberg::update;
using iceberg::TableCommit;
using iceberg::TableMetadata;

constexpr int kMostAttempts = 200;
constexpr int64_t kLongestPauseMs = 250;

// A snapshot with what a commit on it needs.
class Base final : public Snapshot {
 public:
  SnapshotPtr view;
  MetadataPtr metadata;
  // For a draft: the table that it replaces, if any, and the updates that define it.
  MetadataPtr replaced;
  TableUpdates definition;

  std::optional<int64_t> version() const override { return view->version(); }
  const Layout& layout() const override { return view->layout(); }
  std::vector<DataFile> LoadFiles(const ScanOptions& options) const override {
    return view->LoadFiles(options);
  }
  RowPositions LoadDeletedRows(const DataFile& file) const override {
    return view->LoadDeletedRows(file);
  }
};

// The same table with another current snapshot, or none.
MetadataPtr WithHead(TableMetadata table, std::optional<int64_t> snapshot_id) {
  const std::string main(iceberg::kMainBranch);
  table.refs.erase(main);
  if (snapshot_id) table.refs[main].snapshot_id = *snapshot_id;
  return std::make_shared<const TableMetadata>(std::move(table));
}

TableMetadata After(const TableMetadata& table, const TableUpdates& updates) {
  return ApplyCommit(table, "", {.updates = updates}, table.last_updated_ms).value_or(table);
}

TableUpdates Joined(TableUpdates first, const TableUpdates& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// A commit that holds only while the table's head and definition are as they are in `table`.
TableCommit OnTopOf(const TableMetadata& table, TableUpdates updates) {
  const iceberg::Snapshot* head = table.CurrentSnapshot();
  return {.requirements = {requirement::TableUuid{table.table_uuid},
                           requirement::RefSnapshotId{
                               std::string(iceberg::kMainBranch),
                               head ? std::optional(head->snapshot_id) : std::nullopt},
                           requirement::CurrentSchemaId{table.current_schema_id},
                           requirement::LastAssignedFieldId{table.last_column_id},
                           requirement::DefaultSpecId{table.default_spec_id}},
          .updates = std::move(updates)};
}

// A progress always moves with the head, so the head's requirement guards it.
TableCommit With(TableCommit commit, const Change& change) {
  if (!change.progress) return commit;
  commit.updates.emplace_back(update::SetProperties{
      StringMap{{std::string(kProgressKey), std::to_string(change.progress->to)}}});
  return commit;
}

void CheckSameTable(const TableMetadata& before, const TableMetadata& current) {
  if (before.table_uuid != current.table_uuid) ThrowConflict(before, "dropped it");
}

std::string_view PreviousFile(const TableMetadata& table) {
  return table.metadata_log.empty() ? std::string_view() : table.metadata_log.back().metadata_file;
}

class StoredTable final : public IcebergTable {
 public:
  StoredTable(ObjectStore& store, const Clock& clock, std::unique_ptr<IcebergPointer> pointer,
              PathCheck check_path)
      : store_(store),
        clock_(clock),
        pointer_(std::move(pointer)),
        check_path_(std::move(check_path)) {}

  MetadataPtr LoadMetadata() override {
    if (MetadataPtr metadata = pointer_->Load()) return metadata;
    throw Error(ErrorCode::kNotFound, "the table does not exist");
  }

  SnapshotPtr Load(const AsOf& as_of) override { return Open(LoadMetadata(), as_of); }

  Step LoadStep(const MetadataPtr& metadata, const iceberg::Snapshot& commit) override {
    return LoadIcebergStep(store_, metadata, commit, check_path_);
  }

  std::vector<HistoryEntry> LoadHistory(int64_t limit) override {
    return IcebergHistory(*LoadMetadata(), limit);
  }

  SnapshotPtr Draft(const Definition& definition) override {
    const MetadataPtr old = pointer_->Load();
    const MetadataPtr staged = old ? nullptr : pointer_->Stage(ToIceberg(definition));
    TableUpdates updates = old ? ReplacementUpdates(*old, definition) : CreationUpdates(*staged);
    const auto draft = Open(old ? WithHead(After(*old, updates), std::nullopt) : staged);
    draft->replaced = old;
    draft->definition = std::move(updates);
    return draft;
  }

  void CheckWritable(const Snapshot& base, Operation) override {
    const TableMetadata& table = *dynamic_cast<const Base&>(base).metadata;
    if (table.properties.contains("encryption.key-id") || !table.encryption_keys.empty()) {
      throw Error(ErrorCode::kUnsupported, "Tarn cannot write the encrypted table at {}",
                  table.location)
          .WithHint("write it with an engine that holds its keys");
    }
    iceberg::PartitionTypes(table.DefaultSpec(), table.CurrentSchema());
  }

  Committed Commit(const Snapshot& snapshot, const Change& change) override {
    CheckWritable(snapshot, change.operation);
    const Base& base = dynamic_cast<const Base&>(snapshot);
    StagedFiles delete_files(store_);
    const IcebergChange prepared({delete_files, *base.metadata, check_path_}, base, change);
    if (!base.definition.empty() && !base.replaced) return {Open(Create(base, change, prepared))};
    const auto plan_rows = [&](const IcebergFiles& files) {
      CheckSameTable(*base.metadata, files.table);
      CheckProgress(change, ProgressIn(files.table.properties));
      if (base.replaced) return PlanReplacement(files, base, prepared);
      CheckConflicts(*base.metadata, base, change, files.table,
                     [&](auto id) { return Open(WithHead(files.table, id)); });
      return OnTopOf(files.table, prepared.Apply(files, files.table.CurrentSnapshot(),
                                                 base.layout().default_spec_id, clock_.NowMs()));
    };
    const auto plan = [&](const IcebergFiles& files) { return With(plan_rows(files), change); };
    return {Open(Retry(plan, &delete_files))};
  }

  Committed Alter(const Snapshot& snapshot, std::span<const Edit> edits,
                  std::string_view) override {
    const TableMetadata& before = *dynamic_cast<const Base&>(snapshot).metadata;
    const MetadataPtr after = Retry([&](const IcebergFiles& files) {
      const TableMetadata& table = files.table;
      CheckSameTable(before, table);
      if (table.current_schema_id != before.current_schema_id) {
        ThrowConflict(table, "changed its columns");
      }
      return OnTopOf(table, AlterationUpdates(table, edits, LiveSpecs(files)));
    });
    Committed committed{Open(after)};
    if (after->format_version != before.format_version) {
      committed.notices.push_back(
          fmt::format("the table is now in Iceberg format {0}, which cannot be undone: readers "
                      "that do not support format {0} can no longer read it",
                      after->format_version));
    }
    return committed;
  }

  // A rollback, and on top of it an empty snapshot that records who made it. The rollback fails if
  // the target has expired meanwhile, so no VACUUM can have begun to delete its files.
  Committed Restore(const AsOf& as_of, std::string_view user) override {
    const MetadataPtr before = LoadMetadata();
    const SnapshotPtr wanted = Open(before, as_of);
    CheckWritable(*wanted, Operation::kOverwrite);
    const int64_t id = wanted->version().value_or(-1);
    return {Open(Retry([&](const IcebergFiles& files) {
      CheckSameTable(*before, files.table);
      const iceberg::Snapshot* target = files.table.FindSnapshot(id);
      if (target == nullptr) {
        throw Error(ErrorCode::kNotFound, "the table at {} has no such snapshot, or it has expired",
                    files.table.location)
            .WithHint("DESCRIBE HISTORY lists those that it has");
      }
      TableUpdates updates = RestorationUpdates(files.table, target->schema_id.value_or(-1));
      const TableMetadata restored = After(files.table, updates);
      updates.emplace_back(
          update::SetSnapshotRef{std::string(iceberg::kMainBranch), {.snapshot_id = id}});
      NextSnapshot next({files.store, restored, check_path_}, target, clock_.NowMs());
      StringMap summary = StatementSummary("RESTORE", user, {{"version", std::to_string(id)}});
      return OnTopOf(files.table, Joined(updates, next.Finish(std::move(summary), true)));
    }))};
  }

  MetadataPtr CommitMetadata(const Plan& plan) override {
    return Retry([&](const IcebergFiles& files) { return plan(files.table); });
  }

  MetadataPtr RewriteManifests(const ChooseManifests& choose, std::string_view user) override {
    std::set<std::string> chosen;
    const MetadataPtr after = Retry([&](const IcebergFiles& files) {
      NextSnapshot next(files, files.table.CurrentSnapshot(), clock_.NowMs());
      std::vector<iceberg::ManifestFile> manifests = next.carried();
      choose(manifests);
      chosen.clear();
      for (iceberg::ManifestFile& file : manifests) chosen.insert(std::move(file.path));
      if (chosen.empty()) return TableCommit();
      next.Repack([&](const iceberg::ManifestFile& file) { return chosen.contains(file.path); });
      StringMap summary = StatementSummary("REWRITE MANIFESTS", user);
      summary.emplace("operation", "replace");
      return OnTopOf(files.table, next.Finish(std::move(summary), false));
    });
    return chosen.empty() ? nullptr : after;
  }

 private:
  std::shared_ptr<Base> Open(MetadataPtr metadata, const AsOf& as_of = {}) const {
    auto base = std::make_shared<Base>();
    base->view = OpenIcebergSnapshot(store_, metadata, as_of, check_path_);
    base->metadata = std::move(metadata);
    return base;
  }

  static std::set<int32_t> LiveSpecs(const IcebergFiles& files) {
    std::set<int32_t> ids;
    const iceberg::Snapshot* head = files.table.CurrentSnapshot();
    if (head == nullptr || files.table.partition_specs.size() == 1) return ids;
    const ManifestListPtr list = files.LoadList(*head);
    for (const iceberg::ManifestFile& file : *list) {
      if (file.added_files_count > 0 || file.existing_files_count > 0) {
        ids.insert(file.partition_spec_id);
      }
    }
    return ids;
  }

  MetadataPtr Create(const Base& draft, const Change& change, const IcebergChange& prepared) {
    StagedFiles staged(store_);
    TableUpdates rows;
    if (!change.added.empty()) {
      rows = prepared.Apply({staged, *draft.metadata, check_path_}, nullptr,
                            draft.metadata->default_spec_id, clock_.NowMs());
    }
    return Send(With({{requirement::Create{}}, Joined(draft.definition, rows)}, change), staged,
                nullptr);
  }

  // The new snapshot has no parent, as in Java, and the old ones stay for time travel.
  TableCommit PlanReplacement(const IcebergFiles& files, const Base& draft,
                              const IcebergChange& prepared) const {
    const TableMetadata& table = files.table;
    if (table.last_column_id != draft.replaced->last_column_id ||
        table.format_version != draft.replaced->format_version) {
      ThrowConflict(table, "changed its definition");
    }
    const TableMetadata next = After(table, draft.definition);
    TableCommit commit = OnTopOf(
        table, Joined(draft.definition, prepared.Apply({files.store, next, check_path_}, nullptr,
                                                       next.default_spec_id, clock_.NowMs())));
    commit.requirements.emplace_back(requirement::LastAssignedPartitionId{table.last_partition_id});
    return commit;
  }

  // The files stay staged, and so get deleted, only if it is sure that the commit was not made.
  MetadataPtr Send(const TableCommit& commit, StagedFiles& files, StagedFiles* more) {
    std::vector<std::string> more_urls = more ? more->Release() : std::vector<std::string>();
    std::vector<std::string> urls;
    try {
      urls = files.Release();
      return pointer_->Commit(commit);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::kOutcomeUnknown || error.code() == ErrorCode::kInternal) throw;
      if (!urls.empty()) files.Reclaim(std::move(urls));
      if (more) more->Reclaim(std::move(more_urls));
      throw;
    }
  }

  // A race can also show as a manifest that has expired, or an update that is no longer valid.
  bool LostRace(const Error& error, bool was_sent, const TableMetadata& table) {
    switch (error.code()) {
      case ErrorCode::kConflict:
        return was_sent;
      case ErrorCode::kInvalidArgument:
      case ErrorCode::kNotFound:
      case ErrorCode::kCorrupt:
        return PreviousFile(*LoadMetadata()) != PreviousFile(table);
      default:
        return false;
    }
  }

  // `lasting` holds the files that every attempt shares.
  MetadataPtr Retry(const std::function<TableCommit(const IcebergFiles&)>& plan,
                    StagedFiles* lasting = nullptr) {
    for (int attempt = 1;; ++attempt) {
      const MetadataPtr current = LoadMetadata();
      bool was_sent = false;
      try {
        StagedFiles staged(store_);
        const TableCommit commit = plan({staged, *current, check_path_});
        if (commit.updates.empty()) return current;
        was_sent = true;
        return Send(commit, staged, lasting);
      } catch (const Error& error) {
        if (!was_sent && error.code() == ErrorCode::kOutcomeUnknown) {
          throw Error(ErrorCode::kStorage, "nothing was committed: {}", error.message());
        }
        if (attempt == kMostAttempts || !LostRace(error, was_sent, *current)) throw;
      }
      const int64_t longest_ms = std::min(int64_t{attempt} * attempt, kLongestPauseMs);
      std::this_thread::sleep_for(std::chrono::milliseconds(RandomId() % longest_ms));
    }
  }

  ObjectStore& store_;
  const Clock& clock_;
  const std::unique_ptr<IcebergPointer> pointer_;
  const PathCheck check_path_;
};

}  // namespace

TablePtr OpenIcebergTable(ObjectStore& store, const Clock& clock,
                          std::unique_ptr<IcebergPointer> pointer, PathCheck check_path) {
  return std::make_shared<StoredTable>(store, clock, std::move(pointer), std::move(check_path));
}

}  // namespace tarn::table
