// How a foreign catalog is defined, and found by its name.
#include <algorithm>

#include "base/ids.h"
#include "base/json.h"
#include "base/json_writer.h"
#include "base/split.h"
#include "base/url.h"
#include "catalog/catalog.h"
#include "catalog/connections.h"
#include "catalog/foreign.h"
#include "metastore/access_queries.h"

namespace tarn::catalog {
namespace {

constexpr std::string_view kDefinitionSetting = "foreign.definition";
constexpr size_t kMaxListed = 1000;

Securable CatalogNamed(const std::string& name) { return Securable::Of(NamespaceName{name}); }

std::optional<ForeignDefinition> DefinitionIn(const StringMap& settings) {
  const auto connection = Lookup(settings, kForeignSetting);
  if (!connection) return std::nullopt;
  const Json json = ParseJson(Lookup(settings, kDefinitionSetting).value());
  return ForeignDefinition{.id = GetString(json, "id"),
                           .connection = std::string(*connection),
                           .warehouse = GetString(json, "warehouse"),
                           .authorized_paths = FindStrings(json, "authorized-paths"),
                           .storage_root = GetString(json, "storage-root"),
                           .allowed_namespaces = FindStrings(json, "allowed-namespaces")};
}

std::string Encode(const ForeignDefinition& definition) {
  JsonWriter out;
  out.BeginObject().Member("id", definition.id).Member("warehouse", definition.warehouse);
  out.Member("storage-root", definition.storage_root);
  out.Key("authorized-paths").Array(definition.authorized_paths);
  return out.Key("allowed-namespaces").Array(definition.allowed_namespaces).EndObject().Take();
}

std::vector<std::string> SplitList(std::string_view option, std::string_view text) {
  std::vector<std::string> items = SplitItems(text, ',');
  if (items.size() <= kMaxListed && text.size() <= kMaxListed * kMaxLocationBytes) return items;
  throw Error(ErrorCode::kLimitExceeded, "{} may list {} at most", option, kMaxListed);
}

// Returns the stored form of a folder in an external location that the caller may use.
std::string CheckPlace(Catalog& catalog, Caller& caller, std::string_view option,
                       std::string_view path) {
  std::string url = PlainUrl(path);
  const auto objects = catalog.external_storage().Current();
  const ExternalLocation* holder = objects->Holding(url);
  const auto object = Securable::ExternalLocation(holder != nullptr ? holder->name : "");
  if (holder == nullptr || !catalog.access().MayKnow(caller, object) || !LiesIn(url, holder->url)) {
    throw Error(ErrorCode::kInvalidArgument,
                "{} names {}, which is in no external location that you may use", option, url)
        .WithHint(
            "CREATE EXTERNAL LOCATION for a folder that holds it, and grant CREATE FOREIGN "
            "SECURABLE on that");
  }
  catalog.access().Authorize(caller, Action::kCreateForeignCatalog, object);
  return url;
}

// Every folder is checked again, since new options decide anew what is read there.
void Apply(Catalog& catalog, Caller& caller, const StringMap& options,
           ForeignDefinition& definition) {
  catalog.access().Authorize(caller, Action::kCreateForeignCatalog,
                             Securable::Connection(definition.connection));
  for (const auto& [name, value] : federation::StandardOptions(options)) {
    if (name == "authorized_paths") {
      definition.authorized_paths = SplitList(name, value);
    } else if (name == "allowed_namespaces") {
      definition.allowed_namespaces = SplitList(name, value);
    } else if (name == "storage_root") {
      definition.storage_root = value;
    } else if (name == "warehouse" || name == "catalog" || name == "database") {
      definition.warehouse = value.substr(0, federation::kMaxOptionBytes);
    } else {
      throw Error(ErrorCode::kInvalidArgument, "a foreign catalog has no option {:.30}", name)
          .WithHint("they are authorized_paths, storage_root, allowed_namespaces and warehouse");
    }
  }
  if (definition.authorized_paths.empty()) {
    throw Error(ErrorCode::kInvalidArgument, "a foreign catalog needs the option authorized_paths")
        .WithHint("list the folders that its tables may lie in, with commas between them");
  }
  if (definition.storage_root.empty()) {
    throw Error(ErrorCode::kInvalidArgument, "a foreign catalog needs the option storage_root")
        .WithHint("give a folder in an external location, for the files that Tarn itself writes");
  }
  for (std::string& path : definition.authorized_paths) {
    path = CheckPlace(catalog, caller, "authorized_paths", path);
  }
  definition.storage_root = CheckPlace(catalog, caller, "storage_root", definition.storage_root);
}

}  // namespace

bool IsForeign(const Grants& grants, const std::string& catalog_name) {
  return grants.FindSetting(CatalogNamed(catalog_name), kForeignSetting).has_value();
}

Error ForeignIsReadOnly(std::string_view catalog_name) {
  return Error(ErrorCode::kForbidden, "{} is read-only: it is a foreign catalog",
               QuoteName(catalog_name))
      .WithHint(
          "write through the catalog that owns its tables, and the next load shows the change");
}

std::string ForeignDefinition::SanitisedFolder() const {
  return fmt::format("{}/_sanitised/{}", storage_root, id);
}

std::optional<ForeignDefinition> FindForeignDefinition(const Grants& grants,
                                                       const std::string& catalog_name) {
  const Grants::Reading reading(grants);
  const Grants::Entry* entry = reading.Find(CatalogNamed(catalog_name).Key());
  return entry != nullptr ? DefinitionIn(entry->settings) : std::nullopt;
}

void CreateForeignCatalog(Catalog& catalog, Caller& caller, const std::string& name,
                          const std::string& connection, const StringMap& options,
                          std::string_view comment) {
  catalog.access().Authorize(caller, Action::kCreateCatalog, Securable::Metastore());
  ForeignDefinition definition{.id = RandomUuid(), .connection = FoldName(connection)};
  Apply(catalog, caller, options, definition);
  // Whoever reads or cleans a table or a volume there would reach the copies.
  const std::string own = definition.SanitisedFolder();
  const Locations& locations = catalog.relations().locations();
  locations.Check(caller, own, {&own, 1});
  const Securable object = CatalogNamed(name);
  const Securable remote = Securable::Connection(connection);
  caller.Note("set options", object.Text(), remote.Text() + " " + Encode(definition));
  catalog.catalogs().Create(caller, name, comment, [&](metastore::Connection& db) {
    if (LoadSecurables(db, remote.Key()).empty()) ThrowMissing(remote);
    locations.CheckUnclaimed(db, caller, "", {&own, 1});
    catalog.grants().EditSettings(db, caller, object, [&](StringMap& settings) {
      settings.emplace(kForeignSetting, definition.connection);
      settings.emplace(kDefinitionSetting, Encode(definition));
    });
  });
}

void AlterForeignCatalog(Catalog& catalog, Caller& caller, const std::string& name,
                         const StringMap& options) {
  const Securable object = CatalogNamed(name);
  catalog.access().Authorize(caller, Action::kAlter, object);
  if (!catalog.FindCatalog(name)) ThrowMissing(object);
  const auto before = FindForeignDefinition(catalog.grants(), name);
  if (!before) {
    throw Error(ErrorCode::kInvalidArgument, "{} is not foreign, so it has no options",
                object.Text());
  }
  ForeignDefinition after = *before;
  Apply(catalog, caller, options, after);
  if (after.storage_root != before->storage_root) {
    throw Error(ErrorCode::kUnsupported, "the storage_root of {} cannot change", object.Text())
        .WithHint("drop the catalog, and create it again");
  }
  caller.Note("set options", object.Text(), Encode(after));
  catalog.grants().EditSettings(caller, object, [&](StringMap& settings) {
    if (Lookup(settings, kDefinitionSetting) != Encode(*before)) {
      throw Error(ErrorCode::kConflict, "{} has just changed", object.Text()).WithHint("try again");
    }
    settings[std::string(kDefinitionSetting)] = Encode(after);
  });
}

std::shared_ptr<ForeignCatalog> ForeignCatalogs::Find(const std::string& catalog_name) {
  const Grants& grants = catalog_.grants();
  if (!IsForeign(grants, catalog_name)) return nullptr;
  auto definition = FindForeignDefinition(grants, catalog_name);
  if (!definition) return nullptr;
  const Securable connection = Securable::Connection(definition->connection);
  const auto sealed = grants.FindSetting(connection, kConnectionSetting);
  if (!sealed) {
    throw Error(ErrorCode::kUnavailable, "{} is being renamed", connection.Text())
        .WithHint("try again");
  }
  std::string made_from = Encode(*definition) + definition->connection + *sealed;
  const std::scoped_lock lock(mutex_);
  Opened& opened = opened_[FoldName(catalog_name)];
  if (opened.made_from == made_from) return opened.catalog;
  auto endpoint = federation::ParseEndpoint(UnsealConnection(catalog_, *sealed));
  if (!definition->warehouse.empty()) endpoint.warehouse = definition->warehouse;
  opened.catalog = std::make_shared<ForeignCatalog>(catalog_, FoldName(catalog_name),
                                                    *std::move(definition), std::move(endpoint));
  opened.made_from = std::move(made_from);
  return opened.catalog;
}

void ForeignCatalogs::Forget(const std::string& catalog_name) {
  const std::scoped_lock lock(mutex_);
  opened_.erase(FoldName(catalog_name));
}

std::vector<ForeignDefinition> ForeignCatalogs::Definitions() const {
  std::vector<ForeignDefinition> definitions;
  for (const std::string& name : catalog_.catalogs().List()) {
    if (auto found = FindForeignDefinition(catalog_.grants(), name)) {
      definitions.push_back(*std::move(found));
    }
  }
  return definitions;
}

bool ForeignCatalogs::MayHaveFilesAt(std::string_view url) const {
  return std::ranges::any_of(Definitions(), [&](const ForeignDefinition& foreign) {
    return std::ranges::any_of(foreign.authorized_paths, std::bind_front(Overlap, url));
  });
}

std::vector<std::string> ForeignCatalogs::FindProtectedAround(const std::string& url) {
  const Grants& grants = catalog_.grants();
  const std::scoped_lock lock(protected_mutex_);
  if (const uint64_t version = grants.policy_version(); version != policy_version_) {
    protected_keys_.clear();
    for (const Securable& table : grants.ListWith(kProtectedLocationSetting, {})) {
      const auto location = grants.FindSetting(table, kProtectedLocationSetting);
      if (location) protected_keys_.emplace(*location, table.Key());
    }
    policy_version_ = version;
  }
  std::vector<std::string> keys;
  const auto add = [&](auto first, auto last) {
    for (; first != last; ++first) keys.push_back(first->second);
  };
  add(protected_keys_.lower_bound(url + '/'), protected_keys_.lower_bound(url + '0'));
  for (std::string_view above = url; above.find('/') != above.npos; above = ParentUrl(above)) {
    add(protected_keys_.lower_bound(above), protected_keys_.upper_bound(above));
  }
  return keys;
}

}  // namespace tarn::catalog
