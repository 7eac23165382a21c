// The operations of Unity Catalog's API on catalogs, schemas and volumes.
#include <algorithm>
#include <array>

#include "base/json.h"
#include "catalog/foreign.h"
#include "catalog/listing.h"
#include "catalog/volumes.h"
#include "query/quoting.h"
#include "server/unity_call.h"
#include "sql/helpers.h"

namespace tarn::server {
namespace {

using catalog::Action;
using catalog::NamespaceName;
using catalog::Securable;
using query::StringToken;

// delta-rs reads only the first page of schemas.
constexpr int64_t kNamesInPage = 100'000;

NamespaceName SchemaInPath(const UnityCall& call) {
  const std::string_view name = call.target;
  const size_t dot = std::min(name.find('.'), name.size());
  return SchemaName(name.substr(0, dot), name.substr(std::min(dot + 1, name.size())));
}

// Clients send every member that they know of, so only one that holds something is refused.
void RefuseMember(const Json& body, std::string_view key, std::string_view reason) {
  const Json* value = FindMember(body, key);
  if (value == nullptr || (value->is_string() ? GetString(body, key).empty() : value->empty()))
    return;
  throw Error(ErrorCode::kUnsupported, "cannot set {}: {}", key, reason).WithHint("leave it out");
}

std::string CommentClause(const Json& body) {
  RefuseMember(body, "storage_root", "managed tables live under the server's --storage");
  return "COMMENT " + StringToken(FindString(body, "comment").value_or(""));
}

// Polars and delta-rs need these, and Tarn does not keep them.
JsonWriter& WriteNoTimes(JsonWriter& out) {
  return out.Member("created_at", 0).Member("updated_at", 0);
}

void WriteCatalog(const UnityCall& call, const NamespaceName& name, JsonWriter& out) {
  call.Begin(Securable::Of(name), name.catalog, "", out);
  WriteNoTimes(out).Member("properties", StringMap()).EndObject();
}

void WriteSchema(const UnityCall& call, const NamespaceName& name, JsonWriter& out) {
  catalog::Catalog& catalog = call.session.catalog;
  // A list would ask a foreign catalog's remote once for each.
  const bool is_dear = call.target.empty() && IsForeign(catalog.grants(), name.catalog);
  const StringMap properties = is_dear ? StringMap() : catalog.namespaces().LoadProperties(name);
  call.Begin(Securable::Of(name), name.Text(), Lookup(properties, "comment").value_or(""), out);
  out.Member("catalog_name", name.catalog).Member("properties", properties);
  // delta-rs needs these two.
  out.Member("catalog_type", "MANAGED_CATALOG").Member("metastore_id", "tarn");
  WriteNoTimes(out).EndObject();
}

Response Described(const UnityCall& call, const NamespaceName& name) {
  JsonWriter out;
  name.levels.empty() ? WriteCatalog(call, name, out) : WriteSchema(call, name, out);
  return JsonResponse(out.Take());
}

std::string NameOf(const NamespaceName& name) {
  return name.levels.empty() ? name.catalog : name.Text();
}

// A name with a dot in one of its parts could not be asked for.
std::vector<NamespaceName> Visible(UnityCall& call, std::vector<NamespaceName> names,
                                   const metastore::Range& range) {
  const auto key_of = [](const NamespaceName& name) { return catalog::FoldName(NameOf(name)); };
  const auto has_dot = [](const std::string& part) { return part.find('.') != std::string::npos; };
  std::erase_if(names, [&](const NamespaceName& name) {
    const Securable object = Securable::Of(name);
    return key_of(name) <= range.after_key || std::ranges::any_of(object.path, has_dot) ||
           !MaySee(call.session, object);
  });
  std::ranges::sort(names, {}, key_of);
  return names;
}

Response ListCatalogs(UnityCall& call) {
  Authorize(call.session, Action::kBrowse, Securable::Metastore());
  const UnityPage page(call.request, kNamesInPage);
  std::vector<NamespaceName> names;
  for (const std::string& name : call.session.catalog.catalogs().List()) names.push_back({name});
  return page.Reply("catalogs", Visible(call, std::move(names), page.Range()), NameOf,
                    std::bind_front(WriteCatalog, std::cref(call)));
}

std::vector<NamespaceName> VisibleSchemas(UnityCall& call, const metastore::Range& range) {
  const NamespaceName parent = CatalogName(call.Required("catalog_name"));
  Browse(call.session, parent);
  return Visible(call, ListSchemas(call.session.catalog, parent.catalog), range);
}

Response ListSchemas(UnityCall& call) {
  const UnityPage page(call.request, kNamesInPage);
  return page.Reply("schemas", VisibleSchemas(call, page.Range()), NameOf,
                    std::bind_front(WriteSchema, std::cref(call)));
}

Response Get(UnityCall& call, const NamespaceName& name) {
  Browse(call.session, name);
  return Described(call, name);
}

Response CreateCatalog(UnityCall& call) {
  const Json body = call.Body();
  const NamespaceName name = CatalogName(GetString(body, "name"));
  RefuseMember(body, "properties", "a catalog has none");
  call.Run(fmt::format("CREATE {} {}", SqlText(Securable::Of(name)), CommentClause(body)));
  return Described(call, name);
}

Response CreateSchema(UnityCall& call) {
  const Json body = call.Body();
  const NamespaceName name = SchemaName(GetString(body, "catalog_name"), GetString(body, "name"));
  const StringMap properties = FindStringMap(body, "properties");
  call.Run(fmt::format("CREATE {} {} {}", SqlText(Securable::Of(name)), CommentClause(body),
                       properties.empty() ? "" : "WITH DBPROPERTIES " + SqlText(properties)));
  return Described(call, name);
}

Response Update(UnityCall& call, const NamespaceName& name) {
  const Json body = call.Body();
  const Securable object = Securable::Of(name);
  Authorize(call.session, Action::kManage, object);
  if (!call.session.catalog.FindCatalog(name.catalog)) ThrowMissing(object);
  const std::string new_name = FindString(body, "new_name").value_or("");
  if (catalog::FoldName(new_name) != catalog::FoldName(NameOf(name))) {
    RefuseMember(body, "new_name", "a catalog or a schema keeps its name");
  }
  if (name.levels.empty()) RefuseMember(body, "properties", "a catalog has none");
  // As in Unity Catalog, they replace all that there were, unless there are none.
  if (const StringMap properties = FindStringMap(body, "properties"); !properties.empty()) {
    Authorize(call.session, Action::kAlter, object);
    call.session.catalog.namespaces().EditProperties(
        call.session.caller, name, [&](StringMap& stored) { stored = properties; });
  }
  call.Update(object, body);
  return Described(call, name);
}

Response Delete(UnityCall& call, const NamespaceName& name) {
  call.Run(fmt::format("DROP {} {}", SqlText(Securable::Of(name)),
                       call.Flag("force") ? "CASCADE" : "RESTRICT"));
  return JsonResponse("{}");
}

// Its folder is left out, as its files are reached only through the server.
void WriteVolume(const UnityCall& call, const catalog::Volume& volume, JsonWriter& out) {
  call.Begin(Securable::Volume(volume.name), volume.name.name, "", out);
  out.Member("catalog_name", volume.name.space.catalog)
      .Member("schema_name", volume.name.space.Text());
  out.Member("volume_id", volume.id).Member("volume_type", volume.managed ? "MANAGED" : "EXTERNAL");
  out.EndObject();
}

Response ListVolumes(UnityCall& call) {
  const auto schema = SchemaName(call.Required("catalog_name"), call.Required("schema_name"));
  Browse(call.session, schema);
  const UnityPage page(call.request, kNamesInPage);
  const auto key_of = [](const catalog::Volume& volume) {
    return catalog::FoldName(volume.name.name);
  };
  std::vector<catalog::Volume> volumes = ListVolumes(call.session.catalog, schema);
  std::erase_if(volumes, [&](const catalog::Volume& volume) {
    return volume.name.space.levels.size() != schema.levels.size() ||
           key_of(volume) <= page.Range().after_key ||
           !MaySee(call.session, Securable::Volume(volume.name));
  });
  std::ranges::sort(volumes, {}, key_of);
  return page.Reply("volumes", volumes, key_of, std::bind_front(WriteVolume, std::cref(call)));
}

Response GetVolume(UnityCall& call) {
  const Securable object = Securable::Volume(NameInSchema(call.target));
  Authorize(call.session, Action::kBrowse, object);
  const auto volume = FindVolume(call.session.catalog, object.Name());
  if (!volume) ThrowMissing(object);
  JsonWriter out;
  WriteVolume(call, *volume, out);
  return JsonResponse(out.Take());
}

template <Response (*kHandle)(UnityCall&, const NamespaceName&)>
Response OfCatalog(UnityCall& call) {
  return kHandle(call, CatalogName(call.target));
}

template <Response (*kHandle)(UnityCall&, const NamespaceName&)>
Response OfSchema(UnityCall& call) {
  return kHandle(call, SchemaInPath(call));
}

constexpr auto kOperations = std::to_array<UnityOperation>({
    {"listCatalogs", "GET", "/catalogs", ListCatalogs},
    {"createCatalog", "POST", "/catalogs", CreateCatalog},
    {"getCatalog", "GET", "/catalogs/{name}", OfCatalog<Get>},
    {"updateCatalog", "PATCH", "/catalogs/{name}", OfCatalog<Update>},
    {"deleteCatalog", "DELETE", "/catalogs/{name}", OfCatalog<Delete>},
    {"listSchemas", "GET", "/schemas", ListSchemas},
    {"createSchema", "POST", "/schemas", CreateSchema},
    {"getSchema", "GET", "/schemas/{name}", OfSchema<Get>},
    {"updateSchema", "PATCH", "/schemas/{name}", OfSchema<Update>},
    {"deleteSchema", "DELETE", "/schemas/{name}", OfSchema<Delete>},
    {"listVolumes", "GET", "/volumes", ListVolumes},
    {"getVolume", "GET", "/volumes/{name}", GetVolume},
});

}  // namespace

std::span<const UnityOperation> UnityCatalogOperations() { return kOperations; }

}  // namespace tarn::server
