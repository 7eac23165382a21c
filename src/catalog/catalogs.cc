#include "catalog/catalogs.h"

#include <algorithm>

#include "catalog/access.h"
#include "catalog/namespaces.h"
#include "catalog/volume_rows.h"
#include "metastore/access_queries.h"
#include "metastore/catalog_queries.h"

namespace tarn::catalog {
namespace {

using metastore::Connection;

// A namespace or a catalog, and all that lies beneath it.
struct Contents {
  std::vector<std::pair<NamespaceName, std::string>> namespaces;  // with their ids, outer first
  std::vector<RelationName> names;
  std::vector<metastore::RelationRow> rows;  // of `names`

  static Contents Of(Connection& db, const NamespaceName& name) {
    if (name.levels.empty() && !HasCatalog(db, name.catalog)) ThrowMissing(Securable::Of(name));
    Contents contents;
    contents.Add(db, name);
    return contents;
  }

  void Add(Connection& db, const NamespaceName& space) {
    if (!space.levels.empty()) {
      namespaces.emplace_back(space, GetNamespace(db, space).id);
      for (metastore::PlacedRelation& placed : ListRelationsIn(db, namespaces.back().second)) {
        names.push_back({space, placed.row.name});
        rows.push_back(std::move(placed.row));
      }
    }
    for (const std::string& level : ListNamespaces(db, space.KeyAsParent(), {})) {
      NamespaceName child = space;
      child.levels.push_back(level);
      Add(db, child);
    }
  }

  void CheckEmpty(const NamespaceName& name, const std::vector<Securable>& others) const {
    const size_t own = name.levels.empty() ? 0 : 1;
    if (namespaces.size() == own && names.empty() && others.empty()) return;
    const Securable held = namespaces.size() > own ? Securable::Of(namespaces[own].first)
                           : names.empty() ? others.front()
                                           : Securable::Of(names.front(), rows.front().kind);
    throw Error(ErrorCode::kConflict, "{} is not empty: it holds {}", Securable::Of(name).Text(),
                held.Text())
        .WithHint("drop what it holds first, or add CASCADE");
  }
};

}  // namespace

Catalogs::Catalogs(const Settings& settings, Ledger& ledger, Grants& grants, Relations& relations)
    : settings_(settings), ledger_(ledger), grants_(grants), relations_(relations) {
  Caller server;
  ledger_.Write(server, [&](Connection& db) {
    const auto insert = [&](const std::string& name) {
      if (InsertCatalog(db, name)) server.Announce(kCatalogTopic, name);
    };
    insert(std::string(kMainCatalog));
    for (const MountSpec& mount : settings.mounts) insert(mount.catalog);
  });
  ledger_.changes().Follow(kCatalogTopic, Changes::Stage::kLearn, [this](Connection& db, auto*) {
    const std::vector<std::string> names = ListCatalogs(db);
    const std::scoped_lock lock(mutex_);
    names_ = {names.begin(), names.end()};
  });
}

std::optional<std::string> Catalogs::Find(std::string_view name) const {
  std::string key = FoldName(name);
  const std::shared_lock lock(mutex_);
  return names_.contains(key) ? std::optional(std::move(key)) : std::nullopt;
}

std::vector<std::string> Catalogs::List() const {
  const std::shared_lock lock(mutex_);
  return {names_.begin(), names_.end()};
}

void Catalogs::Create(Caller& caller, std::string_view name, std::string_view comment,
                      const metastore::Metastore::Work& also) {
  CheckCatalogName(name);
  const NamespaceName created{FoldName(name)};
  if (created.catalog == kSystemCatalog) throw Reserved(name);
  ledger_.Write(caller, [&](Connection& db) {
    if (!InsertCatalog(db, created.catalog)) {
      throw Error(ErrorCode::kAlreadyExists, "Catalog already exists: {}", created.catalog);
    }
    grants_.Created(db, caller, Securable::Of(created), comment);
    if (also) also(db);
    caller.Announce(kCatalogTopic, created.catalog);
  });
}

void Catalogs::CheckDroppable(const NamespaceName& name) const {
  if (!name.levels.empty()) return;
  if (name.catalog == kMainCatalog) {
    throw Error(ErrorCode::kInvalidArgument, "the catalog {} cannot be dropped", kMainCatalog)
        .WithHint("it serves clients that name none; drop its schemas instead");
  }
  const auto mount = std::ranges::find(settings_.mounts, name.catalog, &MountSpec::catalog);
  if (mount == settings_.mounts.end()) return;
  throw Error(ErrorCode::kConflict, "{}.{} is mounted", mount->catalog, mount->schema)
      .WithHint("start the server without that --mount first");
}

void Catalogs::Drop(Caller& caller, const NamespaceName& name, bool cascade) {
  CheckDroppable(name);
  std::vector<RelationName> locked;
  if (cascade) ledger_.Read([&](Connection& db) { locked = Contents::Of(db, name).names; });
  const auto lock = relations_.Lock(locked);
  ledger_.Write(caller, [&](Connection& db) {
    const Contents contents = Contents::Of(db, name);
    const auto functions = grants_.ListWith(kFunctionSetting, Securable::Of(name));
    const auto volumes = FindVolumesIn(db, name);
    if (!cascade) contents.CheckEmpty(name, volumes.empty() ? functions : volumes);
    if (!std::ranges::equal(contents.names, locked, {}, &RelationName::Key, &RelationName::Key)) {
      throw Error(ErrorCode::kConflict, "the tables of {} have just changed",
                  Securable::Of(name).Text())
          .WithHint("nothing was dropped: try again");
    }
    for (size_t i = 0; i < locked.size(); ++i) {
      relations_.RemoveRow(db, caller, locked[i], contents.rows[i], Removal::kPurgeIfManaged);
    }
    const auto forget = [&](const Securable& dropped) {
      grants_.Forgotten(db, caller, dropped);
      caller.Note("drop", dropped.Text());
    };
    std::ranges::for_each(functions, forget);
    for (const Securable& volume : volumes) RemoveVolume(db, grants_, caller, volume);
    for (const auto& [space, id] : contents.namespaces) {
      DeleteNamespace(db, id);
      forget(Securable::Of(space));
    }
    if (!name.levels.empty()) return;
    // A foreign catalog's schemas and tables have entries, and no rows.
    for (const std::string& key : ListKeysBeneath(db, Securable::Of(name).Key())) {
      grants_.Forgotten(db, caller, Securable::OfKey(key));
    }
    DeleteCatalog(db, name.catalog);
    forget(Securable::Of(name));
    caller.Announce(kCatalogTopic, name.catalog);
  });
}

}  // namespace tarn::catalog
