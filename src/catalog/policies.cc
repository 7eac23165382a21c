#include "catalog/policies.h"

#include <algorithm>
#include <ranges>

#include "base/ids.h"
#include "base/json.h"
#include "base/json_writer.h"
#include "catalog/catalog.h"
#include "catalog/compatibility.h"

namespace tarn::catalog {
namespace {

constexpr std::string_view kPolicySetting = "policy";

void Write(const PolicyCall& call, JsonWriter& out) {
  out.BeginObject().Key("function").Array(Securable::Function(call.function).path);
  out.Member("function-id", call.function_id).Key("arguments").BeginArray();
  for (const PolicyArgument& argument : call.arguments) {
    out.BeginObject().Member("text", argument.text).Member("field-id", argument.field_id);
    out.Member("physical-name", argument.physical_name).EndObject();
  }
  out.EndArray().EndObject();
}

PolicyCall ParseCall(const Json& json) {
  const Securable function{SecurableType::kFunction, FindStrings(json, "function")};
  PolicyCall call{.function = function.Name(), .function_id = GetString(json, "function-id")};
  for (const Json& argument : GetArray(json, "arguments")) {
    call.arguments.push_back({GetString(argument, "text"), GetInt32(argument, "field-id"),
                              GetString(argument, "physical-name")});
  }
  return call;
}

}  // namespace

std::optional<Policy> PolicyIn(const StringMap& settings) {
  const auto text = Lookup(settings, kPolicySetting);
  if (!text) return std::nullopt;
  const Json json = ParseJson(*text);
  Policy policy{.id = GetString(json, "id"),
                .location = std::string(Lookup(settings, kProtectedLocationSetting).value())};
  if (const Json* filter = FindMember(json, "row-filter")) policy.row_filter = ParseCall(*filter);
  for (const Json& mask : GetArray(json, "masks")) policy.masks.push_back(ParseCall(mask));
  return policy;
}

PolicyArgument PolicyArgument::Of(const table::Layout& layout, const Field& column) {
  if (layout.format == table::Format::kIceberg) return {.text = column.name, .field_id = column.id};
  return {.text = column.name, .physical_name = column.physical_name};
}

const Field* PolicyArgument::FindIn(const table::Layout& layout) const {
  const auto found = std::ranges::find_if(
      layout.columns.fields, [&](const Field& column) { return IsSameColumn(Of(layout, column)); });
  return found != layout.columns.fields.end() ? &*found : nullptr;
}

const std::string& PolicyArgument::NameIn(const table::Layout& layout) const {
  const Field* column = FindIn(layout);
  return column != nullptr ? column->name : text;
}

std::string PolicyCall::ArgumentsText(const table::Layout& layout, size_t first) const {
  std::string text;
  for (const PolicyArgument& argument : arguments | std::views::drop(first)) {
    if (!text.empty()) text += ", ";
    text += argument.IsColumn() ? QuoteName(argument.NameIn(layout)) : argument.text;
  }
  return text;
}

std::vector<const PolicyCall*> Policy::Calls() const {
  std::vector<const PolicyCall*> calls;
  if (row_filter) calls.push_back(&*row_filter);
  for (const PolicyCall& mask : masks) calls.push_back(&mask);
  return calls;
}

void Policy::StoreIn(StringMap& settings) const {
  settings.erase(std::string(kPolicySetting));
  settings.erase(std::string(kProtectedLocationSetting));
  if (Calls().empty()) return;
  JsonWriter out;
  out.BeginObject().Member("id", RandomUuid());
  if (row_filter) Write(*row_filter, out.Key("row-filter"));
  out.Key("masks").BeginArray();
  for (const PolicyCall& mask : masks) Write(mask, out);
  settings.emplace(kPolicySetting, out.EndArray().EndObject().Take());
  settings.emplace(kProtectedLocationSetting, location);
  CheckCopyIsUnprotected(settings);
}

std::optional<Policy> FindPolicy(Catalog& catalog, const RelationName& table) {
  const Grants::Reading grants(catalog.grants());
  const Grants::Entry* entry = grants.Find(Securable::Of(table).Key());
  return entry != nullptr ? PolicyIn(entry->settings) : std::nullopt;
}

std::vector<RelationName> ListProtected(Catalog& catalog, const NamespaceName& space) {
  const Securable above = space.catalog.empty() ? Securable::Metastore() : Securable::Of(space);
  std::vector<RelationName> names;
  for (const Securable& table : catalog.grants().ListWith(kPolicySetting, above)) {
    names.push_back(table.Name());
  }
  return names;
}

void EditPolicy(Catalog& catalog, Caller& caller, const RelationName& table,
                const std::function<void(Policy&)>& edit) {
  catalog.grants().EditSettings(caller, Securable::Of(table), [&](StringMap& settings) {
    Policy policy = PolicyIn(settings).value_or(Policy());
    edit(policy);
    policy.StoreIn(settings);
  });
}

}  // namespace tarn::catalog
