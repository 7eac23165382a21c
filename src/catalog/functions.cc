#include "catalog/functions.h"

#include "base/ids.h"
#include "base/json.h"
#include "base/json_writer.h"
#include "catalog/catalog.h"
#include "catalog/definer.h"
#include "metastore/access_queries.h"

namespace tarn::catalog {
namespace {

constexpr std::string_view kIdSetting = "function.id";

std::string Encode(const Function& function) {
  JsonWriter out;
  out.BeginObject().Key("name").Array(Securable::Function(function.name).path);
  out.Key("parameters").BeginArray();
  for (const auto& [name, type] : function.parameters) {
    out.BeginObject().Member("name", name).Member("type", type).EndObject();
  }
  out.EndArray().Member("returns", function.returns).Member("body", function.body);
  out.Member("catalog", function.catalog).Member("schema", function.schema);
  return out.EndObject().Take();
}

std::optional<Function> Decode(const Grants::Entry* entry) {
  const auto text = entry != nullptr ? Lookup(entry->settings, kFunctionSetting) : std::nullopt;
  if (!text) return std::nullopt;
  const Json json = ParseJson(*text);
  Function function{.name = Securable{SecurableType::kFunction, FindStrings(json, "name")}.Name(),
                    .returns = GetString(json, "returns"),
                    .body = GetString(json, "body"),
                    .catalog = GetString(json, "catalog"),
                    .schema = GetString(json, "schema"),
                    .comment = entry->comment,
                    .id = std::string(Lookup(entry->settings, kIdSetting).value()),
                    .owner_id = entry->owner_id,
                    .definer_id = std::string(Lookup(entry->settings, kDefinerSetting).value())};
  for (const Json& parameter : GetArray(json, "parameters")) {
    function.parameters.push_back({GetString(parameter, "name"), GetString(parameter, "type")});
  }
  return function;
}

}  // namespace

std::optional<Function> FindFunction(Catalog& catalog, const RelationName& name) {
  return Decode(Grants::Reading(catalog.grants()).Find(Securable::Function(name).Key()));
}

std::vector<Function> ListFunctions(Catalog& catalog, const NamespaceName& space) {
  std::vector<Function> functions;
  for (const Securable& object :
       catalog.grants().ListWith(kFunctionSetting, Securable::Of(space))) {
    if (auto function = FindFunction(catalog, object.Name())) functions.push_back(*function);
  }
  return functions;
}

bool MaySeeBody(const Catalog& catalog, const Caller& caller, const Function& function) {
  const Securable object = Securable::Function(function.name);
  return catalog.access().Allows(caller, Action::kExecute, object) ||
         catalog.access().Allows(caller, Action::kInspect, object);
}

void SaveFunction(Catalog& catalog, Caller& caller, const Function& function,
                  const Function* replaced) {
  function.name.Check();
  const Securable object = Securable::Function(function.name);
  const std::string text = Encode(function);
  if (text.size() + function.comment.size() > kMaxFunctionBytes) {
    throw Error(ErrorCode::kLimitExceeded, "a function may take {} at most",
                FormatByteSize(kMaxFunctionBytes))
        .WithHint("keep long lists in a table, and look them up there");
  }
  Grants& grants = catalog.grants();
  catalog.ledger().Write(caller, [&](metastore::Connection& db) {
    const NamespaceName& space = function.name.space;
    if (catalog.FindMount(space) == nullptr) GetNamespace(db, space);
    auto rows = LoadSecurables(db, object.Key());
    if (rows.empty()) {
      grants.Created(db, caller, object, function.comment);
    } else {
      rows.front().comment = function.comment;
      PutSecurable(db, rows.front());
    }
    grants.EditSettings(db, caller, object, [&](StringMap& settings) {
      if (rows.empty()) {
        settings.emplace(kIdSetting, RandomUuid());
      } else if (replaced == nullptr || Lookup(settings, kIdSetting) != replaced->id) {
        throw Error(ErrorCode::kAlreadyExists, "{} already exists", object.Text())
            .WithHint("write CREATE OR REPLACE FUNCTION");
      }
      settings[std::string(kFunctionSetting)] = text;
      settings[std::string(kDefinerSetting)] = caller.principal.id;
    });
  });
}

void DropFunction(Catalog& catalog, Caller& caller, const RelationName& name) {
  const Securable object = Securable::Function(name);
  catalog.ledger().Write(caller, [&](metastore::Connection& db) {
    if (LoadSecurables(db, object.Key()).empty()) ThrowMissing(object);
    catalog.grants().Forgotten(db, caller, object);
    caller.Note("drop", object.Text());
  });
}

}  // namespace tarn::catalog
