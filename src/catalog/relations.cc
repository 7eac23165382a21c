#include "catalog/relations.h"

#include <algorithm>
#include <array>

#include "base/ids.h"
#include "base/log.h"
#include "base/parallel.h"
#include "base/url.h"
#include "catalog/as_delta_upkeep.h"
#include "catalog/definer.h"
#include "catalog/foreign.h"
#include "catalog/namespaces.h"
#include "catalog/purge.h"
#include "delta/state_loader.h"

namespace tarn::catalog {
namespace {

using metastore::Connection;
using metastore::RelationRow;

std::optional<RelationRow> FindRow(Connection& db, const RelationName& name) {
  return FindRelation(db, name.space.Key(), FoldName(name.name));
}

// Also for a name in a missing namespace: Spark finds t.snapshots only after this very answer.
RelationRow AsKind(std::optional<RelationRow> row, Kind kind, const RelationName& name) {
  if (!row || row->kind != kind) throw NoSuchRelation(kind, name);
  return *std::move(row);
}

RelationRow GetRow(Connection& db, Kind kind, const RelationName& name) {
  return AsKind(FindRow(db, name), kind, name);
}

// Returns the id of the namespace in which `name` is free.
std::string HomeOfNew(Connection& db, Kind kind, const RelationName& name) {
  if (const auto taken = FindRow(db, name)) {
    throw Error(ErrorCode::kAlreadyExists, "{} {}already exists: {}", NounOf(taken->kind),
                NounOf(taken->kind) == NounOf(kind) ? "" : "with same name ", name.Text());
  }
  return GetNamespace(db, name.space).id;
}

bool Purges(Removal removal, const RelationRow& row) {
  if (removal != Removal::kPurgeIfManaged) return removal == Removal::kPurge;
  return row.kind != Kind::kView && !row.managed_folder.empty();
}

void Apply(Connection& db, const Draft& draft) {
  if (draft.ends_staging && !DeleteStagedRelation(db, draft.row.id)) {
    throw Error(ErrorCode::kConflict, "Cannot commit: {} is no longer staged", draft.name.Text())
        .WithHint("create it again");
  }
  if (!draft.old_location) {
    InsertRelation(db, HomeOfNew(db, draft.row.kind, draft.name), FoldName(draft.name.name),
                   draft.row);
  } else if (!SwapMetadata(db, draft.row, *draft.old_location)) {
    throw Error(ErrorCode::kConflict, "Cannot commit: {} has changed", draft.name.Text())
        .WithHint("load it and try again");
  }
}

}  // namespace

Relations::Relations(Context& context, Ledger& ledger, Grants& grants, const Locations& locations,
                     MetadataFiles& files, JobQueue& jobs)
    : context_(context),
      ledger_(ledger),
      grants_(grants),
      files_(files),
      jobs_(jobs),
      locations_(locations),
      cache_(kBusyCacheBytes, ledger.shared()),
      delta_tables_(context, ledger) {
  ledger_.changes().Follow(kPointerTopic, Changes::Stage::kForget,
                           [this](auto&, const Changes::Keys* keys) { cache_.Doubt(keys); });
}

std::vector<std::string> Relations::List(Kind kind, const NamespaceName& space,
                                         const metastore::Range& range) {
  std::vector<std::string> names;
  if (const auto foreign = context_.foreign->Find(space.catalog)) {
    if (kind != Kind::kView) return foreign->ListTables(space, range);
    foreign->LoadProperties(space);
    return names;
  }
  if (space.levels.size() == 1 && FindMountSpec(context_.settings, space)) return names;
  ledger_.Read(
      [&](Connection& db) { names = ListRelations(db, GetNamespace(db, space).id, kind, range); });
  return names;
}

RelationRow Relations::Get(Kind kind, const RelationName& name) {
  return AsKind(Find(name), kind, name);
}

std::optional<RelationRow> Relations::Find(const RelationName& name, std::string_view known_id) {
  std::optional<RelationRow> row;
  ledger_.metastore().Peek([&](Connection& db) { row = FindRow(db, name); });
  if (row && row->id != known_id) ledger_.changes().CatchUp();
  return row;
}

Draft Relations::DraftExternalDelta(Caller& caller, const RelationName& name,
                                    std::string_view location) {
  const std::string url = locations_.CheckDeltaTable(caller, location);
  // A second name would be a way around the grants on the first.
  if (context_.is_mounted(url)) {
    throw Error(ErrorCode::kInvalidArgument, "cannot register {}: a mount serves it", url)
        .WithHint("use it under the mount's name");
  }
  return {.name = name,
          .row = {.id = RandomUuid(),
                  .kind = Kind::kDelta,
                  .name = name.name,
                  .metadata_location = url},
          .claims = {url}};
}

void Relations::RegisterDelta(Caller& caller, Draft draft) {
  const auto lock = Lock(draft.name);
  Save(caller, {&draft, 1});
}

Draft Relations::ReserveDelta(Caller& caller, const RelationName& name,
                              const std::optional<std::string>& location) {
  if (!location) {
    const iceberg::Offer offer = locations_.NewOffer();
    Draft draft{.name = name,
                .row = {.id = offer.uuid,
                        .kind = Kind::kDelta,
                        .name = name.name,
                        .metadata_location = offer.location,
                        .managed_folder = offer.location},
                .claims = {offer.location}};
    Reserve(caller, draft);
    draft.ends_staging = true;
    return draft;
  }
  Draft draft = DraftExternalDelta(caller, name, *location);
  const std::string& url = draft.row.metadata_location;
  const auto is_mount = [&](const MountSpec& mount) { return mount.url == ParentUrl(url); };
  if (std::ranges::any_of(context_.settings.mounts, is_mount)) {
    throw Error(ErrorCode::kInvalidArgument, "cannot create a table at {}: a mount would serve it",
                url)
        .WithHint("choose a folder outside the mount");
  }
  AddFolders(caller, draft, {});
  // VACUUM would take whatever is there for the table's own garbage.
  if (context_.store.Stat(url) || !context_.store.List(url, "").empty()) {
    throw Error(ErrorCode::kInvalidArgument, "cannot create a table at {}: it is not empty", url)
        .WithHint(
            "choose an empty folder, or register a Delta table that is there with only "
            "CREATE TABLE name LOCATION 'url'");
  }
  return draft;
}

void Relations::Unreserve(const RelationName& name, std::string_view folder) {
  const auto error = Attempt([&] {
    // A commit whose outcome was unknown may have landed, and then the folder is no longer staged.
    const std::optional<RelationRow> staged = FindReservation(name, folder);
    if (!staged) return;
    ledger_.metastore().Write([&](Connection& db) {
      SetRelationState(db, staged->id, metastore::State::kPurging,
                       context_.clock.NowMs() + kHourMs);
    });
    DeleteManagedFolder(context_, staged->managed_folder);
    ledger_.metastore().Write([&](Connection& db) { DeleteRelation(db, staged->id); });
  });
  if (error) Log(LogLevel::kWarning, "cannot delete a staged table").With("error", error->what());
}

void Relations::Rename(Caller& caller, Kind kind, const RelationName& from,
                       const RelationName& to) {
  to.Check();
  const auto lock = Lock(std::array{from, to});
  cache_.Erase(from.Key());
  ledger_.Write(caller, [&](Connection& db) {
    const RelationRow row = GetRow(db, kind, from);
    const std::optional<RelationRow> taken = FindRow(db, to);
    const bool respelled = taken && taken->id == row.id && row.name != to.name;
    if (taken && !respelled) {
      throw Error(ErrorCode::kAlreadyExists, "Cannot rename {} to {}. {} already exists",
                  from.Text(), to.Text(), NounOf(taken->kind));
    }
    RenameRelation(db, row.id, GetNamespace(db, to.space).id, FoldName(to.name), to.name);
    caller.Announce(kPointerTopic, from.Key());
    if (kind == Kind::kDelta) delta_tables_.ReloadLater(caller, from);
    grants_.Renamed(db, caller, Securable::Of(from, kind), Securable::Of(to, kind));
    if (kind == Kind::kDelta) delta_tables_.ReloadLater(caller, to);
  });
}

void Relations::Drop(Caller& caller, Kind kind, const RelationName& name, Removal removal) {
  const auto lock = Lock(name);
  Remove(caller, kind, name, removal);
}

void Relations::Remove(Caller& caller, Kind kind, const RelationName& name, Removal removal) {
  RelationRow row;
  ledger_.Write(caller, [&](Connection& db) {
    row = GetRow(db, kind, name);
    RemoveRow(db, caller, name, row, removal);
  });
  // Registering this file brings it back.
  Log(LogLevel::kInfo, "dropped")
      .With("name", fmt::format("{}.{}", name.space.catalog, name.Text()))
      .With("metadata_location", row.metadata_location)
      .With("purge", Purges(removal, row));
}

void Relations::RemoveRow(Connection& db, Caller& caller, const RelationName& name,
                          const RelationRow& row, Removal removal) {
  cache_.Erase(name.Key());
  delta::ForgetStates(row.kind == Kind::kDelta ? row.metadata_location : row.managed_folder);
  caller.Announce(kPointerTopic, name.Key());
  const Securable object = Securable::Of(name, row.kind);
  if (row.kind == Kind::kDelta) delta_tables_.ReloadLater(caller, name, /*drops=*/true);
  if (const TablePtr delta = delta_tables_.Find(name); delta && delta->Status().published) {
    jobs_.Add(db, caller, DroppedViewJob(name, delta->url()));
  }
  grants_.Dropped(db, caller, object, row.id);
  caller.Note(removal == Removal::kUnregister ? "unregister" : "drop", object.Text());
  if (removal == Removal::kUnregister) {
    // Another catalog will commit to it, unseen by a Delta log that it may have.
    if (!row.managed_folder.empty()) jobs_.Add(db, caller, AsDeltaJob(name, row.managed_folder));
    return DeleteRelation(db, row.id);
  }
  using metastore::State;
  DropRelation(db, row.id, Purges(removal, row) ? State::kDoomed : State::kDropped,
               context_.clock.NowMs() + kRecoveryMs, name.space.KeyAsParent());
}

KeyLocks::Guard Relations::Lock(std::span<const RelationName> names) {
  std::vector<std::string> keys;
  for (const RelationName& name : names) keys.push_back(name.Key());
  return locks_.Lock(std::move(keys));
}

void Relations::CheckFree(Kind kind, const RelationName& name) {
  name.Check();
  ledger_.Read([&](Connection& db) { HomeOfNew(db, kind, name); });
}

std::optional<RelationRow> Relations::FindReservation(const RelationName& name,
                                                      std::string_view location) {
  std::optional<RelationRow> staged;
  if (location.size() > kMaxLocationBytes) return staged;
  ledger_.Read([&](Connection& db) {
    for (const RelationRow& row : FindClaimants(db, location)) {
      const bool same = row.managed_folder == location && FoldName(row.name) == FoldName(name.name);
      if (same && row.state == metastore::State::kStaged) staged = row;
    }
  });
  return staged;
}

Draft Relations::DraftNew(Caller& caller, Kind kind, const RelationName& name,
                          const Placement& placement, const iceberg::Offer& offer) {
  Draft draft{.name = name, .row = {.id = RandomUuid(), .kind = kind, .name = name.name}};
  std::vector<std::string_view> folders = placement.Folders();
  const bool offered = placement.location == offer.location;
  if (const auto staged = offered ? std::nullopt : FindReservation(name, placement.location)) {
    draft.row.id = staged->id;
    draft.ends_staging = true;
  }
  if (offered || draft.ends_staging) {
    draft.row.managed_folder = draft.claims.emplace_back(placement.location);
    std::erase(folders, placement.location);
  }
  AddFolders(caller, draft, folders);
  draft.row.metadata_location = placement.NextMetadataLocation("");
  return draft;
}

Draft Relations::DraftNext(Caller& caller, const RelationName& name, const RelationRow& base,
                           const Placement& before, const Placement& after) {
  Draft draft{.name = name, .row = base, .old_location = base.metadata_location};
  std::vector<std::string_view> folders = after.Folders();
  for (const std::string_view folder : before.Folders()) std::erase(folders, folder);
  AddFolders(caller, draft, folders);
  if (after.location != before.location) draft.row.managed_folder.clear();
  draft.row.metadata_location = after.NextMetadataLocation(base.metadata_location);
  return draft;
}

Draft Relations::DraftRegistered(Caller& caller, Kind kind, const RelationName& name,
                                 std::string_view metadata_location,
                                 const std::optional<RelationRow>& base) {
  Draft draft{.name = name,
              .row = {.id = base ? base->id : RandomUuid(),
                      .kind = kind,
                      .name = name.name,
                      .metadata_location = std::string(metadata_location)}};
  if (base) draft.old_location = base->metadata_location;
  draft.claims.push_back(locations_.Check(caller, metadata_location, OwnFolders(draft)));
  AddFolders(caller, draft, {});
  return draft;
}

void Relations::AddFolders(Caller& caller, Draft& draft,
                           std::span<const std::string_view> folders) {
  const std::vector<std::string> own =
      folders.empty() ? std::vector<std::string>() : OwnFolders(draft);
  for (const std::string_view folder : folders) {
    draft.claims.push_back(locations_.CheckFolder(caller, folder, own));
  }
  // Outer folders first, which spares claims on what lies within them.
  std::ranges::sort(draft.claims);
  if (draft.claims.empty()) return;
  // Saving checks again, but by then a file has been read or written there.
  ledger_.Read(
      [&](Connection& db) { locations_.CheckUnclaimed(db, caller, draft.row.id, draft.claims); });
}

std::vector<std::string> Relations::OwnFolders(const Draft& draft) {
  std::vector<std::string> own;
  ledger_.Read([&](Connection& db) { own = ListClaims(db, draft.row.id); });
  if (!draft.row.managed_folder.empty()) own.push_back(draft.row.managed_folder);
  return own;
}

// A folder that the client chose is not claimed: that would block the retry of a failed job.
void Relations::Reserve(const Caller& caller, Draft draft) {
  draft.row.state = metastore::State::kStaged;
  ledger_.metastore().Write([&](Connection& db) {
    locations_.CheckUnclaimed(db, caller, draft.row.id, draft.claims);
    if (!draft.row.managed_folder.empty() && !draft.ends_staging) {
      InsertRelation(db, GetNamespace(db, draft.name.space).id, FoldName(draft.name.name),
                     draft.row, context_.clock.NowMs() + kReservationMs);
      locations_.Claim(db, caller, draft.row.id, {&draft.row.managed_folder, 1});
    }
    // A reservation is what credentials are vended for, and no client may write a Delta table.
    if (draft.row.kind != Kind::kDelta) locations_.Reserve(db, caller, draft.name, draft.claims);
  });
}

void Relations::Save(Caller& caller, std::span<const Draft> drafts) {
  struct File {
    std::string url;
    std::string_view json;
    std::optional<std::string> copy;
  };
  std::vector<File> files;
  for (const Draft& draft : drafts) {
    if (draft.json.empty()) continue;
    files.push_back({.url = NormalizeUrl(draft.row.metadata_location), .json = draft.json});
  }
  try {
    const size_t threads = files.empty() ? 1 : context_.store.RequestsPerCore(files.front().url);
    ParallelFor(files.size(), threads, [&](size_t i, size_t) {
      files[i].copy = files_.Write(files[i].url, files[i].json);
    });
    for (const Draft& draft : drafts) {
      if (draft.old_location) caller.Announce(kPointerTopic, draft.name.Key());
    }
    ledger_.Write(caller, [&](Connection& db) {
      for (const Draft& draft : drafts) {
        Apply(db, draft);
        locations_.Claim(db, caller, draft.row.id, draft.claims);
        const Securable object = Securable::Of(draft.name, draft.row.kind);
        if (!draft.old_location) grants_.Created(db, caller, object, draft.comment);
        if (!draft.old_location && draft.row.kind == Kind::kDelta) {
          grants_.EditSettings(db, caller, object, [&](StringMap& settings) {
            settings.emplace(kDefinerSetting, caller.principal.id);
          });
        }
        if (draft.settings) grants_.EditSettings(db, caller, object, draft.settings);
        for (const NewJob& job : draft.jobs) jobs_.Add(db, caller, job);
        if (draft.row.kind == Kind::kDelta) delta_tables_.ReloadLater(caller, draft.name);
      }
      for (const File& file : files) {
        if (file.copy) files_.Keep(db, file.url, *file.copy);
      }
    });
  } catch (const Error& error) {
    for (const Draft& draft : drafts) cache_.Erase(draft.name.Key());
    if (error.code() == ErrorCode::kOutcomeUnknown) throw;  // the files may be in use
    for (const File& file : files) Attempt([&] { context_.store.Delete(file.url); });
    throw;
  }
}

}  // namespace tarn::catalog
