#include "derived/refresh_definition.h"

#include "base/error.h"
#include "base/json.h"
#include "query/data_type.h"

namespace tarn::derived {
namespace {

constexpr std::string_view kDefinitionSetting = "refreshed.definition";

Json ColumnJson(const table::ColumnDefinition& column) {
  const auto& [field, rules] = column;
  Json json = {{"name", field.name},
               {"required", field.required},
               {"generated_as", rules.generated_as},
               {"default", rules.default_value}};
  if (field.type.kind != TypeKind::kUnknown) {
    json["type"] = query::DataTypeName(field.type, rules.narrow_type);
  }
  if (field.doc) json["comment"] = *field.doc;
  return json;
}

table::ColumnDefinition ParseColumn(const Json& json) {
  const auto type = FindString(json, "type");
  const query::DataType parsed = type ? query::ParseDataType(*type) : query::DataType();
  return {.field = {.name = GetString(json, "name"),
                    .type = parsed.type,
                    .required = GetBool(json, "required"),
                    .doc = FindString(json, "comment")},
          .rules = {.narrow_type = parsed.narrow_type,
                    .generated_as = GetString(json, "generated_as"),
                    .default_value = GetString(json, "default")}};
}

Json LayoutJson(const table::Definition& table) {
  Json json = Json::object();
  for (const auto& column : table.columns) json["columns"].push_back(ColumnJson(column));
  for (const table::PartitionTerm& term : table.partition_by) {
    json["partition_by"].push_back({{"column", term.column}, {"transform", term.transform}});
  }
  return json;
}

}  // namespace

void RefreshDefinition::TakeQuery(const RefreshDefinition& other) {
  if (query.empty()) epoch.clear();
  query = other.query;
  body = other.body;
  catalog = other.catalog;
  schema = other.schema;
  upserts = other.upserts;
}

std::string RefreshDefinition::LayoutText() const { return tarn::ToText(LayoutJson(table)); }

std::string RefreshDefinition::ToText() const {
  Json json = LayoutJson(table);
  json.update({{"kind", kind},
               {"generation", generation},
               {"epoch", epoch},
               {"query", query},
               {"body", upserts ? body : ""},
               {"catalog", catalog},
               {"schema", schema},
               {"iceberg", format == table::Format::kIceberg},
               {"cluster_by", table.cluster_by},
               {"properties", table.properties},
               {"comment", table.comment}});
  if (upserts) {
    json["upserts"] = {{"source", upserts->source},
                       {"keys", upserts->keys},
                       {"sequence", upserts->sequence},
                       {"flow", upserts->flow}};
  }
  return tarn::ToText(json);
}

RefreshDefinition RefreshDefinition::Parse(std::string_view text) {
  const Json json = ParseJson(text);
  RefreshDefinition definition{
      .kind = GetString(json, "kind"),
      .generation = GetInt64(json, "generation"),
      .epoch = GetString(json, "epoch"),
      .query = GetString(json, "query"),
      .body = GetString(json, json.contains("upserts") ? "body" : "query"),
      .catalog = GetString(json, "catalog"),
      .schema = GetString(json, "schema"),
      .format = GetBool(json, "iceberg") ? table::Format::kIceberg : table::Format::kDelta,
      .table = {.cluster_by = GetArray(json, "cluster_by").get<std::vector<table::ColumnPath>>(),
                .properties = FindStringMap(json, "properties"),
                .comment = GetString(json, "comment")}};
  for (const Json& column : FindArray(json, "columns")) {
    definition.table.columns.push_back(ParseColumn(column));
  }
  for (const Json& term : FindArray(json, "partition_by")) {
    definition.table.partition_by.push_back(
        {FindStrings(term, "column"), GetString(term, "transform")});
  }
  if (const Json* flow = FindMember(json, "upserts")) {
    definition.upserts = {GetString(*flow, "source"), FindStrings(*flow, "keys"),
                          GetString(*flow, "sequence"), GetString(*flow, "flow")};
  }
  return definition;
}

std::optional<RefreshDefinition> RefreshDefinition::FindIn(const StringMap& settings) {
  const auto text = Lookup(settings, kDefinitionSetting);
  return text ? std::optional(Parse(*text)) : std::nullopt;
}

void RefreshDefinition::StoreIn(StringMap& settings) const {
  std::string text = ToText();
  if (text.size() > kMaxRefreshBytes) {
    throw Error(ErrorCode::kLimitExceeded, "the definition of a {} has at most {}",
                AsciiLower(kind), FormatByteSize(kMaxRefreshBytes))
        .WithHint("move a part of its query to a view");
  }
  settings[std::string(catalog::kRefreshedSetting)] = kind;
  settings[std::string(kDefinitionSetting)] = std::move(text);
}

}  // namespace tarn::derived
