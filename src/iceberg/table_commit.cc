#include "iceberg/table_commit.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "iceberg/history_editor.h"
#include "iceberg/layout_editor.h"

namespace tarn::iceberg {
namespace {

constexpr int32_t kDefaultPreviousVersions = 100;

// The wording is Java's, which its users and its tests match.
class RequirementChecker {
 public:
  explicit RequirementChecker(const TableMetadata& table) : table_(table) {}

  void operator()(requirement::Create) const { Fail("table already exists"); }
  void operator()(const requirement::TableUuid& want) const {
    RequireUuid(table_.table_uuid, want.uuid, "UUID");
  }
  void operator()(requirement::LastAssignedFieldId want) const {
    Compare("last assigned field id", want.id, table_.last_column_id);
  }
  void operator()(requirement::CurrentSchemaId want) const {
    Compare("current schema", want.id, table_.current_schema_id);
  }
  void operator()(requirement::LastAssignedPartitionId want) const {
    Compare("last assigned partition id", want.id, table_.last_partition_id);
  }
  void operator()(requirement::DefaultSpecId want) const {
    Compare("default partition spec", want.id, table_.default_spec_id);
  }
  void operator()(requirement::DefaultSortOrderId want) const {
    Compare("default sort order", want.id, table_.default_sort_order_id);
  }

  void operator()(const requirement::RefSnapshotId& want) const {
    const auto found = table_.refs.find(want.ref);
    if (found == table_.refs.end()) {
      if (!want.snapshot_id) return;
      Fail(fmt::format("branch or tag {} is missing, expected {}", want.ref, *want.snapshot_id));
    }
    const SnapshotRef& ref = found->second;
    if (want.snapshot_id == ref.snapshot_id) return;
    if (!want.snapshot_id) Fail(fmt::format("{} {} was created concurrently", ref.type, want.ref));
    Compare(fmt::format("{} {} has", ref.type, want.ref), *want.snapshot_id, ref.snapshot_id);
  }

 private:
  [[noreturn]] static void Fail(std::string_view why) {
    throw Error(ErrorCode::kConflict, "Requirement failed: {}", why);
  }

  static void Compare(std::string_view what, int64_t want, int64_t actual) {
    if (want != actual) Fail(fmt::format("{} changed: expected id {} != {}", what, want, actual));
  }

  const TableMetadata& table_;
};

// Sends each update to the editor that takes it, and applies the plain ones itself.
class TableEditor : LayoutEditor, HistoryEditor {
 public:
  explicit TableEditor(TableMetadata& table)
      : LayoutEditor(table), HistoryEditor(table), table_(table) {}

  // Returns true if any of them changed the table.
  bool ApplyAll(const std::vector<TableUpdate>& updates) {
    bool changed = false;
    for (const TableUpdate& update : updates) {
      changed |= std::visit([this](const auto& one) { return Apply(one); }, update);
    }
    return changed;
  }

  void Finish() {
    LayoutEditor::Finish();
    HistoryEditor::Finish();
  }

 private:
  using HistoryEditor::Apply;
  using LayoutEditor::Apply;

  bool Apply(const update::AssignUuid& update) {
    Assign(update, table_.table_uuid);
    return false;  // only a new table has none
  }

  bool Apply(const update::UpgradeFormatVersion& update) {
    const int version = update.format_version;
    Require(version >= 1 && version <= kNewestFormatVersion,
            "Unsupported format version: v{} (supported: v1 to v{})", version,
            kNewestFormatVersion);
    Require(version >= table_.format_version, "Cannot downgrade v{} table to v{}",
            table_.format_version, version);
    return std::exchange(table_.format_version, version) != version;
  }

  bool Apply(const update::SetLocation& update) {
    const std::string location = CheckedLocation(update.location);
    return std::exchange(table_.location, location) != location;
  }

  bool Apply(const update::SetProperties& update) {
    for (const auto& [key, value] : update.updates) {
      CheckProperty(key, value);
      table_.properties[key] = value;
    }
    return !update.updates.empty();
  }

  bool Apply(const update::RemoveProperties& update) {
    for (const std::string& key : update.removals) table_.properties.erase(key);
    return !update.removals.empty();
  }

  TableMetadata& table_;
};

// Time travel reads a snapshot with its own schema. One is missing after a race between a writer
// and a clean-up, which either can mend by trying again.
void CheckSnapshotSchemas(const TableMetadata& table, const TableCommit& commit) {
  std::unordered_set<int32_t> missing;
  for (const TableUpdate& update : commit.updates) {
    if (const auto* removal = std::get_if<update::RemoveSchemas>(&update)) {
      missing.insert(removal->schema_ids.begin(), removal->schema_ids.end());
    } else if (const auto* addition = std::get_if<update::AddSnapshot>(&update)) {
      if (const auto id = addition->snapshot.schema_id) missing.insert(*id);
    }
  }
  if (missing.empty()) return;
  for (const auto& schema : table.schemas) missing.erase(schema->schema_id);
  if (missing.empty()) return;
  for (const auto& snapshot : table.snapshots) {
    if (!snapshot->schema_id || !missing.contains(*snapshot->schema_id)) continue;
    throw Error(ErrorCode::kConflict, "snapshot {} needs schema {}, which the table would not have",
                snapshot->snapshot_id, *snapshot->schema_id);
  }
}

void LogPreviousFile(TableMetadata& table, MetadataLogEntry previous) {
  const int32_t limit = IntegerProperty(table.properties, "write.metadata.previous-versions-max",
                                        kDefaultPreviousVersions);
  auto& log = table.metadata_log;
  const int64_t keep = std::clamp<int64_t>(limit - 1, 0, std::ssize(log));
  log.erase(log.begin(), log.end() - keep);
  log.push_back(std::move(previous));
}

// A new table is in the first format that its commit names, even if that is older than the default.
int InitialFormatVersion(const TableCommit& commit) {
  for (const TableUpdate& update : commit.updates) {
    if (const auto* upgrade = std::get_if<update::UpgradeFormatVersion>(&update)) {
      return upgrade->format_version;
    }
  }
  return TableMetadata().format_version;
}

bool IsCreate(const TableRequirement& requirement) {
  return std::holds_alternative<requirement::Create>(requirement);
}

}  // namespace

bool TableCommit::Creates() const { return std::ranges::any_of(requirements, IsCreate); }

TableMetadata NewTable(const TableCommit& commit, const Offer& offer, int64_t now_ms) {
  Require(std::ranges::all_of(commit.requirements, IsCreate),
          "Invalid create requirements: a commit with assert-create can have no other");
  TableMetadata table{.format_version = InitialFormatVersion(commit),
                      .location = offer.location,
                      .last_updated_ms = now_ms};
  TableEditor editor(table);
  editor.ApplyAll(commit.updates);
  Require(!table.schemas.empty(), "a commit that creates a table must add a schema");
  if (table.table_uuid.empty()) table.table_uuid = offer.uuid;
  if (table.partition_specs.empty()) table.partition_specs.emplace_back();
  editor.ApplyAll({update::SetDefaultSortOrder{table.default_sort_order_id}});
  editor.Finish();
  CheckSnapshotSchemas(table, commit);
  return table;
}

std::optional<TableMetadata> ApplyCommit(const TableMetadata& base, std::string_view base_file,
                                         const TableCommit& commit, int64_t now_ms) {
  for (const auto& wanted : commit.requirements) std::visit(RequirementChecker(base), wanted);
  TableMetadata table = base;
  TableEditor editor(table);
  if (!editor.ApplyAll(commit.updates)) return std::nullopt;
  // The logs must stay in order even if the clock goes back.
  table.last_updated_ms = std::max(now_ms, base.last_updated_ms);
  editor.Finish();
  CheckSnapshotSchemas(table, commit);
  LogPreviousFile(table, {base.last_updated_ms, std::string(base_file)});
  return table;
}

TableMetadata WithReferencedSnapshots(TableMetadata metadata) {
  std::unordered_set<int64_t> named;
  for (const auto& [name, ref] : metadata.refs) named.insert(ref.snapshot_id);
  // The snapshot log and the statistics stay whole: Java fetches only the snapshots later.
  std::erase_if(metadata.snapshots, [&](const auto& s) { return !named.contains(s->snapshot_id); });
  return metadata;
}

}  // namespace tarn::iceberg
