#include "catalog/connections.h"

#include "base/hex.h"
#include "base/ids.h"
#include "base/json.h"
#include "base/json_writer.h"
#include "base/url.h"
#include "catalog/catalog.h"
#include "catalog/foreign.h"
#include "federation/endpoint.h"
#include "metastore/access_queries.h"
#include "metastore/catalog_queries.h"

namespace tarn::catalog {
namespace {

using metastore::Connection;

constexpr std::string_view kNameSetting = "connection.name";  // as it was spelt

// Whoever gives options chooses the hosts that the server calls.
std::string Seal(Catalog& catalog, Caller& caller, const Securable& object,
                 const StringMap& given) {
  catalog.access().Authorize(caller, Action::kCreateConnection, Securable::Metastore());
  const StringMap options = federation::StandardOptions(given);
  const federation::Endpoint endpoint = federation::ParseEndpoint(options);
  if (endpoint.RestsOnServer()) {
    try {
      catalog.access().Authorize(caller, Action::kAdminister, Securable::Metastore());
    } catch (const Error& error) {
      throw error.In("a connection that uses the server's own identity or files is for admins");
    }
  }
  caller.Note("set options", object.Text(), endpoint.uri);
  return ToHex(catalog.vault().Seal(JsonWriter().Value(options).Take()));
}

void CheckFree(Connection& db, const Securable& object) {
  CheckName(object.path.front());
  if (LoadSecurables(db, object.Key()).empty()) return;
  throw Error(ErrorCode::kAlreadyExists, "{} already exists", object.Text());
}

void CheckExists(Connection& db, const Securable& object) {
  if (LoadSecurables(db, object.Key()).empty()) ThrowMissing(object);
}

std::vector<Securable> FindUsers(Connection& db, const std::string& connection) {
  std::vector<Securable> users;
  for (const std::string& name : ListCatalogs(db)) {
    const Securable object = Securable::Of(NamespaceName{name});
    for (const metastore::SecurableRow& row : LoadSecurables(db, object.Key())) {
      if (FindString(ParseJson(row.settings), kForeignSetting) == FoldName(connection)) {
        users.push_back(object);
      }
    }
  }
  return users;
}

}  // namespace

StringMap UnsealConnection(const Catalog& catalog, std::string_view setting) {
  return ParseJson(catalog.vault().Open(FromHex(setting).value())).get<StringMap>();
}

std::optional<ConnectionInfo> FindConnection(Catalog& catalog, const std::string& name) {
  const StringMap settings = catalog.grants().Get(Securable::Connection(name)).settings;
  const auto sealed = Lookup(settings, kConnectionSetting);
  if (!sealed) return std::nullopt;
  ConnectionInfo info{.name = std::string(Lookup(settings, kNameSetting).value()),
                      .options = UnsealConnection(catalog, *sealed)};
  for (auto& [option, value] : info.options) {
    if (federation::IsSecretOption(option)) value = "(secret)";
  }
  return info;
}

std::vector<ConnectionInfo> ListConnections(Catalog& catalog) {
  const std::string above = Securable{SecurableType::kConnection}.Key();
  std::vector<std::string> keys;
  catalog.ledger().Read([&](Connection& db) { keys = ListKeysBeneath(db, above); });
  std::vector<ConnectionInfo> connections;
  for (const std::string& key : keys) {
    auto info = FindConnection(catalog, PercentDecode(key.substr(above.size() + 1)));
    if (info) connections.push_back(*std::move(info));
  }
  return connections;
}

void CreateConnection(Catalog& catalog, Caller& caller, const std::string& name,
                      std::string_view type, const StringMap& options, std::string_view comment) {
  if (AsciiLower(type) != AsciiLower(kConnectionType)) {
    throw Error(ErrorCode::kUnsupported, "no connection has the TYPE {:.30}", type)
        .WithHint(fmt::format("Glue, Horizon, Polaris and Unity Catalog are all of the TYPE {}",
                              kConnectionType));
  }
  const Securable object = Securable::Connection(name);
  const std::string sealed = Seal(catalog, caller, object, options);
  catalog.ledger().Write(caller, [&](Connection& db) {
    CheckFree(db, object);
    catalog.grants().Created(db, caller, object, comment);
    catalog.grants().EditSettings(db, caller, object, [&](StringMap& settings) {
      settings.emplace(kConnectionSetting, sealed);
      settings.emplace(kNameSetting, name);
    });
  });
}

void SetConnectionOptions(Catalog& catalog, Caller& caller, const std::string& name,
                          const StringMap& options) {
  const Securable object = Securable::Connection(name);
  catalog.access().Authorize(caller, Action::kAlter, object);
  const std::string sealed = Seal(catalog, caller, object, options);
  catalog.ledger().Write(caller, [&](Connection& db) {
    CheckExists(db, object);
    // The remote decides which of their files those catalogs' readers get.
    for (const Securable& user : FindUsers(db, name)) {
      if (catalog.access().Allows(caller, Action::kManage, user)) continue;
      const StringMap before = UnsealConnection(
          catalog, catalog.grants().FindSetting(object, kConnectionSetting).value());
      if (Lookup(before, "uri") == Lookup(federation::StandardOptions(options), "uri")) break;
      throw Error(ErrorCode::kForbidden, "{} is used by a catalog that {} does not manage",
                  object.Text(), caller.principal.name)
          .WithHint("keep its uri, or have an admin change it");
    }
    catalog.grants().EditSettings(db, caller, object, [&](StringMap& settings) {
      settings[std::string(kConnectionSetting)] = sealed;
    });
  });
}

void RenameConnection(Catalog& catalog, Caller& caller, const std::string& name,
                      const std::string& to) {
  const Securable before = Securable::Connection(name);
  const Securable after = Securable::Connection(to);
  catalog.access().Authorize(caller, Action::kAlter, before);
  Grants& grants = catalog.grants();
  catalog.ledger().Write(caller, [&](Connection& db) {
    CheckExists(db, before);
    if (before.Key() != after.Key()) CheckFree(db, after);
    grants.Renamed(db, caller, before, after);
    grants.EditSettings(db, caller, after,
                        [&](StringMap& settings) { settings[std::string(kNameSetting)] = to; });
    for (const Securable& user : FindUsers(db, name)) {
      grants.EditSettings(db, caller, user, [&](StringMap& settings) {
        settings[std::string(kForeignSetting)] = FoldName(to);
      });
    }
  });
}

void DropConnection(Catalog& catalog, Caller& caller, const std::string& name) {
  const Securable object = Securable::Connection(name);
  catalog.access().Authorize(caller, Action::kAlter, object);
  caller.Note("drop", object.Text());
  catalog.ledger().Write(caller, [&](Connection& db) {
    CheckExists(db, object);
    if (const std::vector<Securable> users = FindUsers(db, name); !users.empty()) {
      throw Error(ErrorCode::kConflict, "{} is used by {}", object.Text(),
                  catalog.access().MayKnow(caller, users[0]) ? users[0].Text() : "a catalog")
          .WithHint("drop that catalog first");
    }
    catalog.grants().Forgotten(db, caller, object);
  });
}

}  // namespace tarn::catalog
