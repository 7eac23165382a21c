#include "catalog/tables.h"

#include <algorithm>
#include <unordered_set>

#include "base/log.h"
#include "base/url.h"
#include "catalog/as_delta_upkeep.h"
#include "catalog/foreign.h"
#include "delta/discovery.h"

namespace tarn::catalog {
namespace {

using iceberg::TableMetadata;

constexpr int kMostAttempts = 50;

Placement PlacementOf(const TableMetadata& metadata) {
  return {metadata.location, metadata.properties};
}

ViewPtr ViewOf(const StoredTablePtr& table) { return {table, &table->view}; }

bool IsLocal(const StoredTable& table) { return table.metadata_url.starts_with("file:"); }

bool IsAt(const StoredTable& table, const std::optional<metastore::RelationRow>& row) {
  return row && row->id == table.row.id && row->metadata_location == table.row.metadata_location;
}

// Call it with the name's lock held.
std::pair<Draft, TableMetadata> DraftTable(Relations& relations, const Clock& clock, Caller& caller,
                                           const RelationName& name,
                                           const iceberg::TableDefinition& definition) {
  relations.CheckFree(Kind::kTable, name);
  const iceberg::Offer offer = relations.locations().NewOffer();
  TableMetadata metadata = NewTable(definition, offer, clock.NowMs());
  Draft draft = relations.DraftNew(caller, Kind::kTable, name, PlacementOf(metadata), offer);
  return {std::move(draft), std::move(metadata)};
}

}  // namespace

// A metadata file never changes, so an object store is not asked again. A local one costs next to
// nothing to look for, and its loss is better reported at once than after the next restart.
ViewPtr Tables::LoadCached(const RelationName& name) {
  const StoredTablePtr table = relations_.cache().Find(name.Key());
  if (!table || (IsLocal(*table) && !IsKnownToExist(table->metadata_url))) return nullptr;
  return ViewOf(table);
}

ViewPtr Tables::Load(const RelationName& name) {
  if (const auto foreign = context_.foreign->Find(name.space.catalog)) return foreign->Load(name);
  const std::string key = name.Key();
  const auto lock = relations_.Lock(name);
  const StoredTablePtr cached = relations_.cache().Find(key);
  if (cached && IsLocal(*cached) && !context_.store.Stat(cached->metadata_url)) {
    relations_.cache().Erase(key);
  }
  return ViewOf(Get(name));
}

ViewPtr Tables::LoadVersion(const std::string& metadata_location) {
  return std::make_shared<TableView>(metadata_location, LoadMetadata(metadata_location));
}

ViewPtr Tables::Create(Caller& caller, const RelationName& name,
                       const iceberg::TableDefinition& definition) {
  const auto lock = relations_.Lock(name);
  auto [draft, metadata] = DraftTable(relations_, context_.clock, caller, name, definition);
  return Save(caller, {StepTo(std::move(draft), std::move(metadata), nullptr)}).front();
}

ViewPtr Tables::Stage(Caller& caller, const RelationName& name,
                      const iceberg::TableDefinition& definition) {
  const auto lock = relations_.Lock(name);
  auto [draft, metadata] = DraftTable(relations_, context_.clock, caller, name, definition);
  PrepareAsDelta(context_.store, relations_, nullptr, metadata, draft);
  // No engine can commit what Tarn's own statement staged, so the purge may delete that.
  if (!caller.origin.outside) draft.row.metadata_location = draft.row.managed_folder;
  relations_.Reserve(caller, std::move(draft));
  Footprint footprint(Footprint::Role::kStaged, PlacementOf(metadata).Urls());
  return std::make_shared<TableView>("", std::move(metadata), std::move(footprint));
}

ViewPtr Tables::Register(Caller& caller, const RelationName& name,
                         std::string_view metadata_location, bool overwrite) {
  const auto lock = relations_.Lock(name);
  auto base = overwrite ? relations_.Find(name) : std::nullopt;
  if (!base || base->kind != Kind::kTable) relations_.CheckFree(Kind::kTable, name);
  Draft draft = relations_.DraftRegistered(caller, Kind::kTable, name, metadata_location, base);
  TableMetadata metadata = LoadMetadata(metadata_location);
  CheckLoadable(metadata);
  relations_.AddFolders(caller, draft, PlacementOf(metadata).Folders());
  // It is not managed from now on, so a Delta log that it was published with must be closed.
  for (const std::string& folder :
       {NormalizeUrl(metadata.location), base ? base->managed_folder : ""}) {
    if (!folder.empty() && delta::IsDeltaTable(context_.store, folder)) {
      draft.jobs.push_back(AsDeltaJob(name, folder));
    }
  }
  auto next = std::make_shared<StoredTable>(name.Key(), draft.row, std::move(metadata));
  return Save(caller, {{.next = std::move(next), .draft = std::move(draft)}}).front();
}

ViewPtr Tables::Unregister(Caller& caller, const RelationName& name) {
  const auto lock = relations_.Lock(name);
  const StoredTablePtr table = Get(name);
  files_.Sync();  // the next catalog cannot restore them
  caller.receipt.metadata_location = table->row.metadata_location;
  relations_.Remove(caller, Kind::kTable, name, Removal::kUnregister);
  return ViewOf(table);
}

std::vector<ViewPtr> Tables::Commit(Caller& caller, std::span<const TableChange> changes) {
  if (changes.size() > kMaxTablesPerCommit) {
    throw Error(ErrorCode::kLimitExceeded, "one commit may change {} tables at most",
                kMaxTablesPerCommit);
  }
  std::vector<RelationName> names;
  std::unordered_set<std::string> keys;
  for (const TableChange& change : changes) {
    names.push_back(change.name);
    if (keys.insert(change.name.Key()).second) continue;
    throw Error(ErrorCode::kInvalidArgument, "the commit names {} twice", change.name.Text())
        .WithHint("put all of a table's updates in one change");
  }
  const auto lock = relations_.Lock(names);
  const std::vector<Caller::Change> notes = caller.changes;
  for (int attempt = 1;; ++attempt) {
    std::vector<Step> steps;
    steps.reserve(changes.size());
    for (const TableChange& change : changes) steps.push_back(Prepare(caller, change));
    try {
      return Save(caller, steps);
    } catch (const Error& error) {
      // Another replica got there first, and yet the requirements may still hold.
      const auto has_moved = [&](const Step& step) {
        return step.base && !IsAt(*step.base, relations_.Find(step.draft.name, step.base->row.id));
      };
      if (error.code() != ErrorCode::kConflict || attempt == kMostAttempts ||
          std::ranges::none_of(steps, has_moved)) {
        throw;
      }
      caller.changes = notes;
    }
  }
}

StoredTablePtr Tables::Find(const RelationName& name) {
  const std::string key = name.Key();
  TableCache& cache = relations_.cache();
  if (StoredTablePtr cached = cache.Find(key)) return cached;
  StoredTablePtr table = cache.BeginCheck(key);
  auto row = relations_.Find(name, table ? table->row.id : "");
  if (table && IsAt(*table, row)) {
    cache.Confirm(key);
    return table;
  }
  cache.Erase(key);
  while (row && row->kind == Kind::kTable) {
    try {
      table = std::make_shared<StoredTable>(key, *row, LoadMetadata(row->metadata_location));
      cache.Put({&table, 1});
      return table;
    } catch (const Error& error) {
      // Commits on another replica may have deleted the file since.
      const std::string tried = row->metadata_location;
      if (error.code() == ErrorCode::kNotFound) row = relations_.Find(name);
      if (row && row->metadata_location == tried) throw;
    }
  }
  return nullptr;
}

StoredTablePtr Tables::Get(const RelationName& name) {
  StoredTablePtr table = Find(name);
  if (!table) throw NoSuchRelation(Kind::kTable, name);
  return table;
}

Tables::Step Tables::Prepare(Caller& caller, const TableChange& change) {
  const RelationName& name = change.name;
  const iceberg::TableCommit& commit = change.commit;
  const int64_t now_ms = context_.clock.NowMs();
  const StoredTablePtr base = commit.Creates() ? Find(name) : Get(name);
  if (!base) {
    relations_.CheckFree(Kind::kTable, name);
    const iceberg::Offer offer = relations_.locations().NewOffer();
    TableMetadata metadata = NewTable(commit, offer, now_ms);
    Draft draft = relations_.DraftNew(caller, Kind::kTable, name, PlacementOf(metadata), offer);
    draft.comment = change.comment;
    draft.settings = change.settings;
    return StepTo(std::move(draft), std::move(metadata), nullptr);
  }
  // Its caller need not be allowed to read the table, so no other requirement is looked at.
  if (commit.Creates()) {
    throw Error(ErrorCode::kConflict, "Requirement failed: table already exists: {}", name.Text());
  }
  const metastore::RelationRow& row = base->row;
  if (!change.relation_id.empty() && change.relation_id != row.id) {
    throw NoSuchRelation(Kind::kTable, name);
  }
  const TableMetadata& before = base->view.metadata();
  std::optional<TableMetadata> after = ApplyCommit(before, row.metadata_location, commit, now_ms);
  if (!after) {
    // Swapping the pointer for itself makes sure that the requirements still hold.
    return {base, base, {.name = name, .row = row, .old_location = row.metadata_location}};
  }
  Draft draft = relations_.DraftNext(caller, name, row, PlacementOf(before), PlacementOf(*after));
  return StepTo(std::move(draft), *std::move(after), base);
}

Tables::Step Tables::StepTo(Draft draft, TableMetadata metadata, StoredTablePtr base) const {
  PrepareAsDelta(context_.store, relations_, base.get(), metadata, draft);
  auto next = std::make_shared<StoredTable>(draft.name.Key(), draft.row, std::move(metadata));
  draft.json = next->view.AsText().metadata;
  return {.base = std::move(base), .next = std::move(next), .draft = std::move(draft)};
}

std::vector<ViewPtr> Tables::Save(Caller& caller, const std::vector<Step>& steps) {
  std::vector<Draft> drafts;
  std::vector<StoredTablePtr> tables;
  std::vector<ViewPtr> views;
  for (const Step& step : steps) {
    drafts.push_back(step.draft);
    tables.push_back(step.next);
    views.push_back(ViewOf(step.next));
  }
  if (steps.size() == 1) caller.receipt.metadata_location = tables[0]->row.metadata_location;
  relations_.Save(caller, drafts);
  relations_.cache().Put(tables);
  for (const Step& step : steps) DeleteOldMetadata(step);
  return views;
}

// Deletes the files that have left the metadata log, if the table asks for that.
void Tables::DeleteOldMetadata(const Step& step) {
  const TableMetadata& metadata = step.next->view.metadata();
  const auto wanted = Lookup(metadata.properties, "write.metadata.delete-after-commit.enabled");
  if (!step.base || AsciiLower(wanted.value_or("")) != "true") return;
  std::unordered_set<std::string_view> kept = {step.next->row.metadata_location};
  for (const auto& entry : metadata.metadata_log) kept.insert(entry.metadata_file);
  const std::vector<std::string_view> folders = PlacementOf(metadata).Folders();
  for (const auto& entry : step.base->view.metadata().metadata_log) {
    if (kept.contains(entry.metadata_file)) continue;
    // The commit has landed, so no failure here may reach the client.
    const auto error = Attempt([&] {
      // The log of a registered table can name any file.
      const std::string url = NormalizeUrl(entry.metadata_file);
      const auto holds = [&](auto folder) { return LiesIn(url, NormalizeUrl(folder)); };
      if (url.ends_with(".metadata.json") && std::ranges::any_of(folders, holds)) {
        context_.store.Delete(url);
      }
    });
    if (error) Log(LogLevel::kWarning, "cannot delete old metadata").With("error", error->what());
  }
}

TableMetadata Tables::LoadMetadata(std::string_view location) {
  const std::string json = files_.Load(location);
  try {
    return iceberg::ParseTableMetadata(json);
  } catch (const Error& error) {
    throw error.In(fmt::format("{} is not a table's metadata", location));
  }
}

}  // namespace tarn::catalog
