// Iceberg REST's operations on namespaces.
#include <array>
#include <set>

#include "base/json.h"
#include "base/json_writer.h"
#include "server/errors.h"
#include "server/rest_call.h"

namespace tarn::server {
namespace {

std::string NamespaceJson(const catalog::NamespaceName& name, const StringMap& properties) {
  JsonWriter out;
  out.BeginObject().Key("namespace").Array(name.levels).Member("properties", properties);
  return out.EndObject().Take();
}

Response List(RestCall& call) {
  const Paging paging(call.request);
  const catalog::NamespaceName parent{call.name.space.catalog,
                                      SplitLevels(call.request.Query("parent").value_or(""))};
  call.Authorize(catalog::Action::kBrowse, {.space = parent});
  const std::vector<std::string> names = ListVisible(
      paging.Range(),
      [&](const auto& range) { return call.catalog.namespaces().List(parent, range); },
      [&](const std::string& name) {
        catalog::NamespaceName child = parent;
        child.levels.push_back(name);
        return call.MaySee({.space = child});
      });
  const Paging::Page page = paging.Take(names);
  JsonWriter out;
  out.BeginObject().Key("namespaces").BeginArray();
  for (const std::string& name : page.names) {
    out.BeginArray();
    for (const std::string& level : parent.levels) out.Value(level);
    out.Value(name).EndArray();
  }
  return EndPage(out, page);
}

Response Load(RestCall& call) {
  const catalog::NamespaceName& name = call.name.space;
  return JsonResponse(NamespaceJson(name, call.catalog.namespaces().LoadProperties(name)));
}

Response Exists(RestCall& call) {
  call.catalog.namespaces().LoadProperties(call.name.space);
  return NoContent();
}

Response Create(RestCall& call) {
  const Json body = call.Body();
  const catalog::NamespaceName name{call.name.space.catalog, FindStrings(body, "namespace")};
  name.Check();
  call.Authorize(catalog::Action::kCreateSchema,
                 {.space = call.catalog.namespaces().HomeOfNew(name)});
  const StringMap properties = FindStringMap(body, "properties");
  call.caller.receipt.body = NamespaceJson(name, properties);
  call.catalog.namespaces().Create(call.caller, name, properties);
  return JsonResponse(call.caller.receipt.body);
}

// Returns the UpdateNamespacePropertiesResponse.
std::string Edit(StringMap& properties, const StringMap& updates,
                 const std::set<std::string>& removals) {
  std::vector<std::string_view> updated;
  std::vector<std::string_view> removed;
  std::vector<std::string_view> missing;
  for (const auto& [key, value] : updates) {
    properties[key] = value;
    updated.push_back(key);
  }
  for (const std::string& key : removals) {
    (properties.erase(key) > 0 ? removed : missing).push_back(key);
  }
  JsonWriter out;
  out.BeginObject().Key("updated").Array(updated).Key("removed").Array(removed);
  return out.Key("missing").Array(missing).EndObject().Take();
}

Response UpdateProperties(RestCall& call) {
  const Json body = call.Body();
  const StringMap updates = FindStringMap(body, "updates");
  std::set<std::string> removals;
  for (const std::string& key : FindStrings(body, "removals")) {
    if (updates.contains(key)) {
      return ErrorResponse(422, "UnprocessableEntityException",
                           fmt::format("'{}' is both updated and removed", key));
    }
    removals.insert(key);
  }
  call.catalog.namespaces().EditProperties(call.caller, call.name.space, [&](StringMap& current) {
    call.caller.receipt.body = Edit(current, updates, removals);
  });
  return JsonResponse(call.caller.receipt.body);
}

Response Drop(RestCall& call) {
  call.catalog.namespaces().Drop(call.caller, call.name.space);
  return NoContent();
}

using enum catalog::Action;

constexpr auto kOperations = std::to_array<Operation>({
    {"listNamespaces", "GET", "/namespaces", Rule::InHandler(kBrowse), List},
    {"loadNamespaceMetadata", "GET", "/namespaces/{namespace}", kBrowse, Load},
    {"namespaceExists", "HEAD", "/namespaces/{namespace}", kBrowse, Exists},
    {"createNamespace", "POST", "/namespaces", Rule::InHandler(kCreateSchema), Create},
    {"updateProperties", "POST", "/namespaces/{namespace}/properties", kAlter, UpdateProperties},
    {"dropNamespace", "DELETE", "/namespaces/{namespace}", kAlter, Drop},
});

}  // namespace

std::span<const Operation> NamespaceOperations() { return kOperations; }

}  // namespace tarn::server
