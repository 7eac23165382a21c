#include "catalog/namespaces.h"

#include <algorithm>

#include "base/ids.h"
#include "base/json.h"
#include "base/json_writer.h"
#include "catalog/access.h"
#include "catalog/foreign.h"
#include "catalog/volume_rows.h"
#include "metastore/catalog_queries.h"

namespace tarn::catalog {
namespace {

using metastore::Connection;

std::string EncodeProperties(const StringMap& properties) {
  std::string json = JsonWriter().Value(properties).Take();
  if (json.size() > kMaxNamespacePropertyBytes) {
    throw Error(ErrorCode::kLimitExceeded, "a namespace's properties may take {} at most",
                FormatByteSize(kMaxNamespacePropertyBytes));
  }
  return json;
}

StringMap DecodeProperties(const std::string& json) { return ParseJson(json).get<StringMap>(); }

Error AlreadyExists(const NamespaceName& name) {
  return {ErrorCode::kAlreadyExists, "Namespace already exists: {}", name.Text()};
}

// Names one thing that the namespace holds, if it holds any.
std::optional<std::string> FindContent(Connection& db, const NamespaceName& name,
                                       std::string_view id) {
  const metastore::Range first{.limit = 1};
  const auto children = ListNamespaces(db, name.KeyAsParent(), first);
  if (!children.empty()) return "namespace " + children.front();
  for (const Kind kind : {Kind::kTable, Kind::kView}) {
    const auto names = ListRelations(db, id, kind, first);
    if (!names.empty()) return fmt::format("{} {}", AsciiLower(NounOf(kind)), names.front());
  }
  return std::nullopt;
}

}  // namespace

metastore::NamespaceRow GetNamespace(Connection& db, const NamespaceName& name) {
  auto row = FindNamespace(db, name.Key());
  if (!row) throw NoSuchNamespace(name);
  return *std::move(row);
}

Namespaces::Namespaces(const Settings& settings, Ledger& ledger, Grants& grants,
                       ForeignCatalogs& foreign)
    : settings_(settings), ledger_(ledger), grants_(grants), foreign_(foreign) {
  ledger_.Read([&](Connection& db) {
    for (const MountSpec& mount : settings.mounts) {
      if (!FindNamespace(db, NamespaceName{mount.catalog, {mount.schema}}.Key())) continue;
      throw Error(ErrorCode::kInvalidArgument, "cannot mount {}.{}: that namespace already exists",
                  mount.catalog, mount.schema)
          .WithHint("give the mount another name, or drop the namespace first");
    }
  });
}

std::vector<std::string> Namespaces::List(const NamespaceName& parent,
                                          const metastore::Range& range) {
  if (const auto foreign = foreign_.Find(parent.catalog))
    return foreign->ListNamespaces(parent, range);
  std::vector<std::string> names;
  if (parent.levels.size() == 1 && FindMountSpec(settings_, parent) != nullptr) return names;
  ledger_.Read([&](Connection& db) {
    if (!parent.levels.empty()) GetNamespace(db, parent);
    names = ListNamespaces(db, parent.KeyAsParent(), range);
  });
  if (!parent.levels.empty()) return names;
  for (const MountSpec& mount : settings_.mounts) {
    if (mount.catalog != parent.catalog || mount.schema <= range.after_key) continue;
    names.insert(std::ranges::lower_bound(names, mount.schema, {}, FoldName), mount.schema);
  }
  names.resize(std::min(std::ssize(names), range.limit));
  return names;
}

StringMap Namespaces::LoadProperties(const NamespaceName& name) {
  if (const auto foreign = foreign_.Find(name.catalog)) return foreign->LoadProperties(name);
  const MountSpec* mount = FindMountSpec(settings_, name);
  if (mount != nullptr && name.levels.size() == 1) return {{"location", mount->url}};
  std::string json;
  ledger_.Read([&](Connection& db) { json = GetNamespace(db, name).properties; });
  return DecodeProperties(json);
}

NamespaceName Namespaces::HomeOfNew(NamespaceName name) {
  ledger_.Read([&](Connection& db) {
    do {
      name.levels.pop_back();
    } while (!name.levels.empty() && !FindNamespace(db, name.Key()) &&
             !FindMountSpec(settings_, name));
  });
  return name;
}

void Namespaces::Create(Caller& caller, const NamespaceName& name, const StringMap& properties,
                        std::string_view comment) {
  name.Check();
  if (FoldName(name.levels.front()) == kInformationSchema) throw Reserved(name.levels.front());
  if (name.levels.size() == 1 && FindMountSpec(settings_, name)) throw AlreadyExists(name);
  const std::string json = EncodeProperties(properties);
  ledger_.Write(caller, [&](Connection& db) {
    if (FindNamespace(db, name.Key())) throw AlreadyExists(name);
    NamespaceName step{.catalog = name.catalog};
    if (!HasCatalog(db, name.catalog)) ThrowMissing(Securable::Of(step));
    for (const std::string& level : name.levels) {
      step.levels.push_back(level);
      if (FindNamespace(db, step.Key())) continue;
      const bool last = step.levels.size() == name.levels.size();
      InsertNamespace(db, step.Key(), {RandomUuid(), level, last ? json : "{}"});
      grants_.Created(db, caller, Securable::Of(step), last ? comment : "");
    }
  });
}

void Namespaces::EditProperties(Caller& caller, const NamespaceName& name,
                                const std::function<void(StringMap&)>& edit) {
  ledger_.Write(caller, [&](Connection& db) {
    const metastore::NamespaceRow row = GetNamespace(db, name);
    StringMap properties = DecodeProperties(row.properties);
    edit(properties);
    SetNamespaceProperties(db, row.id, EncodeProperties(properties));
  });
}

void Namespaces::Drop(Caller& caller, const NamespaceName& name) {
  ledger_.Write(caller, [&](Connection& db) {
    const std::string id = GetNamespace(db, name).id;
    auto others = grants_.ListWith(kFunctionSetting, Securable::Of(name));
    if (others.empty()) others = FindVolumesIn(db, name);
    if (const auto content = others.empty() ? FindContent(db, name, id)
                                            : AsciiLower(KeywordOf(others.front().type)) + ' ' +
                                                  others.front().path.back()) {
      throw NameError(NameError::Cause::kNamespaceNotEmpty,
                      Error(ErrorCode::kConflict, "Namespace {} is not empty: it holds the {}",
                            name.Text(), *content)
                          .WithHint("drop what it holds first"));
    }
    DeleteNamespace(db, id);
    grants_.Forgotten(db, caller, Securable::Of(name));
    caller.Note("drop", Securable::Of(name).Text());
  });
}

}  // namespace tarn::catalog
