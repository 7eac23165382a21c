#include "catalog/volumes.h"

#include <algorithm>

#include "base/ids.h"
#include "base/log.h"
#include "base/url.h"
#include "catalog/catalog.h"
#include "catalog/foreign.h"
#include "catalog/volume_rows.h"
#include "metastore/access_queries.h"
#include "metastore/volume_queries.h"
#include "storage/delete_folder.h"

namespace tarn::catalog {
namespace {

using metastore::Connection;

// kVolumeSetting holds its id.
constexpr std::string_view kNameSetting = "volume.name";  // as it was spelt
constexpr std::string_view kUrlSetting = "volume.url";
constexpr std::string_view kManagedSetting = "volume.managed";

// Its names must be one part each of a path.
void CheckVolumeName(const RelationName& name) {
  name.Check();
  const std::string all = name.space.catalog + name.space.Text() + name.name;
  if (name.space.levels.size() == 1 && all.find_first_of("/\\*?[{") == std::string::npos) return;
  throw Error(ErrorCode::kInvalidArgument, "no path could name {}", Securable::Volume(name).Text())
      .WithHint(R"(use a schema of one level, and names without / \ * ? [ or {)");
}

void CheckFree(Connection& db, Catalog& catalog, const RelationName& name) {
  if (catalog.FindMount(name.space) == nullptr) GetNamespace(db, name.space);
  const Securable object = Securable::Volume(name);
  if (LoadSecurables(db, object.Key()).empty()) return;
  throw Error(ErrorCode::kAlreadyExists, "{} already exists", object.Text());
}

// Its grants would reach the files of foreign tables, which claim no folder.
void CheckOutsideForeign(Catalog& catalog, const std::string& url) {
  if (!catalog.foreign().MayHaveFilesAt(url)) return;
  throw Error(ErrorCode::kInvalidArgument, "{} overlaps a foreign catalog's authorized paths", url)
      .WithHint("choose another folder, or narrow that catalog's authorized_paths");
}

metastore::VolumeRow GetVolume(Connection& db, const Securable& volume) {
  for (metastore::VolumeRow& row : FindVolumesByKey(db, volume.Key())) {
    if (row.key == volume.Key()) return std::move(row);
  }
  ThrowMissing(volume);
}

}  // namespace

std::optional<Volume> FindVolume(Catalog& catalog, const RelationName& name) {
  const Grants::Reading grants(catalog.grants());
  const Grants::Entry* entry = grants.Find(Securable::Volume(name).Key());
  if (entry == nullptr || !entry->settings.contains(kVolumeSetting)) return std::nullopt;
  const auto setting = [&](std::string_view key) { return entry->settings.find(key)->second; };
  return Volume{.name = {name.space, setting(kNameSetting)},
                .id = setting(kVolumeSetting),
                .url = setting(kUrlSetting),
                .managed = entry->settings.contains(kManagedSetting),
                .comment = entry->comment,
                .owner_id = entry->owner_id};
}

std::vector<Volume> ListVolumes(Catalog& catalog, const NamespaceName& space) {
  std::vector<Volume> volumes;
  for (const Securable& object : catalog.grants().ListWith(kVolumeSetting, Securable::Of(space))) {
    if (auto volume = FindVolume(catalog, object.Name())) volumes.push_back(*std::move(volume));
  }
  return volumes;
}

void CreateVolume(Catalog& catalog, Caller& caller, const RelationName& name,
                  const std::optional<std::string>& location, std::string_view comment) {
  catalog.access().Authorize(caller, Action::kCreateVolume, Securable::Of(name.space));
  CheckVolumeName(name);
  const Locations& locations = catalog.relations().locations();
  const std::string url =
      location ? locations.CheckVolume(caller, *location) : locations.NewOffer().location;
  if (location) CheckOutsideForeign(catalog, url);
  const Securable object = Securable::Volume(name);
  const auto held = catalog.relations().Lock(name);
  catalog.ledger().Write(caller, [&](Connection& db) {
    CheckFree(db, catalog, name);
    locations.CheckUnclaimed(db, caller, "", {&url, 1});
    // These are dropped tables of the caller's, which can no longer be recovered.
    for (const metastore::RelationRow& table : FindClaimants(db, url)) DeleteRelation(db, table.id);
    metastore::PutVolume(db, {url, object.Key()});
    catalog.grants().Created(db, caller, object, comment);
    catalog.grants().EditSettings(db, caller, object, [&](StringMap& settings) {
      settings.emplace(kVolumeSetting, RandomUuid());
      settings.emplace(kNameSetting, name.name);
      settings.emplace(kUrlSetting, url);
      if (!location) settings.emplace(kManagedSetting, "true");
    });
  });
}

void RenameVolume(Catalog& catalog, Caller& caller, const RelationName& from,
                  const RelationName& to) {
  const Securable before = Securable::Volume(from);
  const Securable after = Securable::Volume(to);
  const auto held = catalog.relations().Lock(std::array{from, to});
  catalog.access().Authorize(caller, Action::kAlter, before);
  catalog.access().Authorize(caller, Action::kCreateVolume, Securable::Of(to.space));
  CheckVolumeName(to);
  catalog.ledger().Write(caller, [&](Connection& db) {
    const std::string url = GetVolume(db, before).url;
    if (before.Key() != after.Key()) {
      CheckFree(db, catalog, to);
      metastore::PutVolume(db, {url, after.Key()});
      catalog.grants().Renamed(db, caller, before, after);
    }
    catalog.grants().EditSettings(db, caller, after, [&](StringMap& settings) {
      settings[std::string(kNameSetting)] = to.name;
    });
  });
}

void DropVolume(Catalog& catalog, Caller& caller, const RelationName& name) {
  const Securable object = Securable::Volume(name);
  {
    const auto held = catalog.relations().Lock(name);
    catalog.access().Authorize(caller, Action::kAlter, object);
    catalog.ledger().Write(
        caller, [&](Connection& db) { RemoveVolume(db, catalog.grants(), caller, object); });
  }
  DeleteDroppedVolumes(catalog.store(), catalog.ledger().metastore());
}

std::vector<Securable> FindVolumesIn(Connection& db, const NamespaceName& space) {
  const std::string parent = Securable::Of(space).Key();
  std::vector<Securable> volumes;
  for (const metastore::VolumeRow& row : FindVolumesByKey(db, parent)) {
    const char next = row.key[parent.size()];
    if (next == '/' || next == ':') volumes.push_back(Securable::OfKey(row.key));
  }
  return volumes;
}

void RemoveVolume(Connection& db, Grants& grants, Caller& caller, const Securable& volume) {
  const std::string url = GetVolume(db, volume).url;
  grants.EditSettings(db, caller, volume, [&](const StringMap& settings) {
    settings.contains(kManagedSetting) ? metastore::PutVolume(db, {url, ""})
                                       : metastore::DeleteVolume(db, url);
  });
  grants.Forgotten(db, caller, volume);
  caller.Note("drop", volume.Text());
}

void DeleteDroppedVolumes(ObjectStore& store, metastore::Metastore& metastore) {
  std::vector<metastore::VolumeRow> dropped;
  metastore.Read([&](Connection& db) { dropped = ListDroppedVolumes(db); });
  for (const metastore::VolumeRow& volume : dropped) {
    const auto error = Attempt([&] {
      DeleteFolder(store, volume.url);
      metastore.Write([&](Connection& db) { metastore::DeleteVolume(db, volume.url); });
    });
    if (error)
      Log(LogLevel::kWarning, "a dropped volume's files stay").With("error", error->what());
  }
}

}  // namespace tarn::catalog
