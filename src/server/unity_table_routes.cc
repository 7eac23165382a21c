// The operations of Unity Catalog's API on tables, and on the credentials for their files.
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <ranges>

#include "base/json.h"
#include "catalog/refreshed.h"
#include "delta/discovery.h"
#include "delta/schema_json.h"
#include "query/data_type.h"
#include "query/quoting.h"
#include "server/unity_call.h"
#include "sql/helpers.h"

namespace tarn::server {
namespace {

using catalog::Action;
using catalog::Kind;
using catalog::RelationName;
using catalog::Securable;
using catalog::TableFacts;
using query::NameToken;
using query::StringToken;

// Each costs a look at its log.
constexpr int64_t kTablesInPage = 100;
constexpr int64_t kSummariesInPage = 100'000;

constexpr std::string_view kDeltaRs = "deltalake-";
// The clients that commit by put-if-absent, by how their User-Agent starts. This guards against
// accidents only: whoever may write a table can harm it with any client.
constexpr auto kSafeWriters = std::to_array<std::string_view>({kDeltaRs, "polars"});

// Delta's name for a field's type, or its kind if it is nested.
std::string DeltaName(const table::Layout& layout, const Field& field) {
  if (field.type.IsNested())
    return field.type.kind == TypeKind::kList ? "array" : TypeName(field.type);
  const auto rules = layout.column_rules.find(field.id);
  if (field.type.kind == TypeKind::kInt && rules != layout.column_rules.end() &&
      !rules->second.narrow_type.empty()) {
    return rules->second.narrow_type;
  }
  return delta::PrimitiveName(field.type).value_or(TypeName(field.type));
}

// As Spark's DDL spells it.
std::string TypeText(const table::Layout& layout, const Field& field) {
  const std::string name = DeltaName(layout, field);
  if (!field.type.IsNested()) {
    return query::DataTypeName(field.type, name == "byte" || name == "short" ? name : "");
  }
  std::vector<std::string> parts;
  for (const Field& child : field.type.fields) {
    parts.push_back((name == "struct" ? catalog::QuoteName(child.name) + ':' : "") +
                    TypeText(layout, child));
  }
  return fmt::format("{}<{}>", name, fmt::join(parts, ","));
}

void WriteField(const table::Layout& layout, const Field& field, JsonWriter& out);

void WriteType(const table::Layout& layout, const Field& field, JsonWriter& out) {
  const std::vector<Field>& children = field.type.fields;
  if (!field.type.IsNested()) {
    out.Value(DeltaName(layout, field));
    return;
  }
  out.BeginObject().Member("type", DeltaName(layout, field));
  if (field.type.kind == TypeKind::kStruct) {
    out.Key("fields").BeginArray();
    for (const Field& child : children) WriteField(layout, child, out);
    out.EndArray();
  } else if (field.type.kind == TypeKind::kList) {
    WriteType(layout, children.at(0),
              out.Member("containsNull", !children.at(0).required).Key("elementType"));
  } else {
    WriteType(layout, children.at(0), out.Key("keyType"));
    WriteType(layout, children.at(1), out.Key("valueType"));
    out.Member("valueContainsNull", !children.at(1).required);
  }
  out.EndObject();
}

// Not the log's own text, whose metadata has numbers, which Polars refuses.
void WriteField(const table::Layout& layout, const Field& field, JsonWriter& out) {
  WriteType(layout, field, out.BeginObject().Member("name", field.name).Key("type"));
  out.Member("nullable", !field.required);
  out.Key("metadata").BeginObject().Member("comment", field.doc).EndObject().EndObject();
}

// The API's ColumnTypeName.
std::string KindName(const table::Layout& layout, const Field& field) {
  if (!field.type.IsNested() && !delta::PrimitiveName(field.type)) return "USER_DEFINED_TYPE";
  std::string name = DeltaName(layout, field);
  name.resize(std::min(name.find('('), name.size()));
  for (char& c : name) c = static_cast<char>(std::toupper(c));
  return name == "INTEGER" ? "INT" : name == "VOID" ? "NULL" : name;
}

void WriteColumns(const table::Layout& layout, JsonWriter& out) {
  int64_t position = 0;
  for (const Field& column : layout.columns.fields) {
    JsonWriter type;
    WriteField(layout, column, type);
    out.BeginObject().Member("name", column.name).Member("position", position++);
    out.Member("type_name", KindName(layout, column)).Member("type_text", TypeText(layout, column));
    out.Member("type_json", type.Take()).Member("nullable", !column.required);
    out.Member("comment", column.doc);
    if (column.type.kind == TypeKind::kDecimal) {
      out.Member("type_precision", column.type.precision).Member("type_scale", column.type.scale);
    }
    for (const iceberg::PartitionSpec& spec : layout.specs) {
      const auto key =
          std::ranges::find(spec.fields, column.id, &iceberg::PartitionField::source_id);
      if (key != spec.fields.end()) out.Member("partition_index", key - spec.fields.begin());
    }
    out.EndObject();
  }
}

std::string TableType(const UnityCall& call, const TableFacts& table) {
  if (table.kind == Kind::kView) return "VIEW";
  const catalog::Grants::Entry entry = call.session.catalog.grants().Get(Securable::Of(table.name));
  const std::string type = catalog::TableType(entry.settings, table.managed);
  // Spark asks so for streaming tables and materialized views.
  return call.Flag(fmt::format("read_{}_as_managed", AsciiLower(type))) ? "MANAGED" : type;
}

void WriteTable(const UnityCall& call, const TableFacts& table, JsonWriter& out) {
  static const table::Layout kUnread;
  const table::Layout& layout = table.layout ? *table.layout : kUnread;
  call.Begin(Securable::Of(table.name), table.name.name, layout.comment, out);
  out.Member("catalog_name", table.name.space.catalog)
      .Member("schema_name", table.name.space.Text());
  out.Member("table_id", table.id).Member("table_type", TableType(call, table));
  // The API has no word for Iceberg, and one that a client does not know fails its whole list.
  if (table.opens_as_delta) out.Member("data_source_format", "DELTA");
  if (!table.location.empty()) out.Member("storage_location", table.location);
  if (!table.view_text.empty()) out.Member("view_definition", table.view_text);
  out.Member("created_at", table.created_ms).Member("updated_at", table.updated_ms);
  WriteColumns(layout, out.Member("properties", layout.properties).Key("columns").BeginArray());
  out.EndArray().EndObject();
}

Response Described(const UnityCall& call, const TableFacts& table) {
  JsonWriter out;
  WriteTable(call, table, out);
  return JsonResponse(out.Take());
}

Response ListTables(UnityCall& call) {
  const auto schema = SchemaName(call.Required("catalog_name"), call.Required("schema_name"));
  const bool names_only = call.Flag("omit_columns") && call.Flag("omit_properties");
  const UnityPage page(call.request, names_only ? kSummariesInPage : kTablesInPage);
  return page.Reply(
      "tables", call.tables.List(call.session.caller, schema, page.Range(), !names_only),
      [](const TableFacts& table) { return table.name.name; },
      std::bind_front(WriteTable, std::cref(call)));
}

Response GetTable(UnityCall& call) {
  const RelationName name = NameInSchema(call.target);
  catalog::Caller& caller = call.session.caller;
  return Described(call, call.Flag("include_browse") ? call.tables.Browse(caller, name, true)
                                                     : call.tables.Open(caller, name));
}

Response TableExists(UnityCall& call) {
  call.tables.Browse(call.session.caller, NameInSchema(call.target), /*with_layout=*/false);
  return JsonResponse(R"({"table_exists":true})");
}

// The columns and the partitions, as CREATE TABLE takes them.
std::string ColumnClauses(const Json& body) {
  std::multimap<int64_t, std::string> columns;
  std::multimap<int64_t, std::string> partitions;
  for (const Json& column : FindArray(body, "columns")) {
    const std::string name = NameToken(GetString(column, "name"));
    // Parsed and printed again, so that it is nothing but a type.
    const query::DataType type = query::ParseDataType(GetString(column, "type_text"));
    const auto comment = FindString(column, "comment");
    columns.emplace(FindInt64(column, "position").value_or(std::ssize(columns)),
                    fmt::format("{} {}{}{}", name, query::DataTypeName(type.type, type.narrow_type),
                                FindBool(column, "nullable").value_or(true) ? "" : " NOT NULL",
                                comment ? " COMMENT " + StringToken(*comment) : ""));
    if (const auto index = FindInt64(column, "partition_index")) partitions.emplace(*index, name);
  }
  const auto listed = [](std::string_view start, const auto& parts) {
    if (parts.empty()) return std::string();
    return fmt::format("{}({})", start, fmt::join(std::views::values(parts), ", "));
  };
  return listed("", columns) + listed(" PARTITIONED BY ", partitions);
}

void CheckCreatable(const Json& body, bool has_location) {
  const std::string type = GetString(body, "table_type");
  const std::string format = FindString(body, "data_source_format").value_or("DELTA");
  if ((type != "MANAGED" && type != "EXTERNAL") || format != "DELTA") {
    throw Error(ErrorCode::kUnsupported,
                "this API creates managed and external Delta tables, not {:.40} {:.40} ones", type,
                format)
        .WithHint("use `tarn sql` for a view or an Iceberg table");
  }
  if (has_location == (type == "EXTERNAL")) return;
  throw Error(ErrorCode::kInvalidArgument,
              "an external table needs a storage_location, and a managed one takes none");
}

Response CreateTable(UnityCall& call) {
  const Json body = call.Body();
  const RelationName name{
      SchemaName(GetString(body, "catalog_name"), GetString(body, "schema_name")),
      GetString(body, "name")};
  if (name.name.find('.') != std::string::npos) {
    throw Error(ErrorCode::kInvalidArgument, "a table's name has no dot here");
  }
  catalog::Catalog& catalog = call.session.catalog;
  Authorize(call.session, Action::kCreateTable, Securable::Of(name.space));
  const std::string location = FindString(body, "storage_location").value_or("");
  CheckCreatable(body, !location.empty());
  // Spark has written the log by now, and its "properties" hold its own storage settings too.
  const bool registers =
      !location.empty() &&
      delta::IsDeltaTable(catalog.store(), catalog.relations().locations().CheckDeltaTable(
                                               call.session.caller, location));
  std::string statement = fmt::format("CREATE {} {} COMMENT {}", SqlText(Securable::Of(name)),
                                      registers ? "" : ColumnClauses(body),
                                      StringToken(FindString(body, "comment").value_or("")));
  if (!location.empty()) statement += " LOCATION " + StringToken(location);
  const StringMap properties = FindStringMap(body, "properties");
  if (!registers && !properties.empty()) statement += " TBLPROPERTIES " + SqlText(properties);
  call.Run(statement);
  return Described(call, call.tables.Browse(call.session.caller, name, /*with_layout=*/true));
}

Response CreateStagingTable(UnityCall& /*call*/) {
  throw Error(ErrorCode::kUnsupported,
              "Tarn stages no Delta table, since its logs, not the catalog, decide each commit")
      .WithHint("give the table a LOCATION, or create it with `tarn sql` and then write to it");
}

Response UpdateTable(UnityCall& call) {
  const Json body = call.Body();
  const RelationName name = NameInSchema(call.target);
  Authorize(call.session, Action::kManage, Securable::Of(name));
  call.tables.Browse(call.session.caller, name, /*with_layout=*/false);
  call.Update(Securable::Of(name), body);
  return JsonResponse("{}");
}

Response DeleteTable(UnityCall& call) {
  call.Run("DROP " + SqlText(Securable::Of(NameInSchema(call.target))));
  return JsonResponse("{}");
}

// The value whose key starts so. Azure's keys end in the account's name.
std::optional<std::string> Setting(const ClientCredential& credential, const std::string& key) {
  const auto found = credential.config.lower_bound(key);
  if (found == credential.config.end() || !found->first.starts_with(key)) return std::nullopt;
  return found->second;
}

void WriteCredential(const ClientCredential& given, JsonWriter& out) {
  if (const auto key = Setting(given, "s3.access-key-id")) {
    out.Key("aws_temp_credentials").BeginObject().Member("access_key_id", key);
    out.Member("secret_access_key", Setting(given, "s3.secret-access-key"));
    out.Member("session_token", Setting(given, "s3.session-token"));
    // delta-rs and Polars take it for the endpoint.
    out.Member("access_point", Setting(given, "s3.endpoint"));
  } else if (const auto token = Setting(given, "gcs.oauth2.token")) {
    out.Key("gcp_oauth_token").BeginObject().Member("oauth_token", token);
  } else {
    out.Key("azure_user_delegation_sas").BeginObject();
    out.Member("sas_token", Setting(given, "adls.sas-token."));
  }
  out.EndObject();
}

Response Granted(const UnityCall& call, const catalog::FolderAccess& access) {
  // It would refuse a reply with no credential, without saying why. A made-up one must not be
  // given: under a uc:// name it takes a folder's listing for sorted, and misses commits.
  if (!access.credential && call.request.Header("User-Agent").starts_with(kDeltaRs)) {
    throw Error(ErrorCode::kUnsupported, "delta-rs misreads a local table under a uc:// name")
        .WithHint("open it at its storage_location, which is " + access.url);
  }
  JsonWriter out;
  out.BeginObject().Member("url", access.url).Member("expiration_time", access.expires_ms);
  if (access.credential) WriteCredential(*access.credential, out);
  return UncachedObject(out);
}

catalog::AccessRequest Wanted(const UnityCall& call, std::string_view operation,
                              std::string_view prefix) {
  const std::string read = fmt::format("{}READ", prefix);
  if (operation != read && operation != read + "_WRITE") {
    throw Error(ErrorCode::kInvalidArgument, "the operation is '{0:.40}', not {1} or {1}_WRITE",
                operation, read);
  }
  const std::string_view agent = call.request.Header("User-Agent");
  const auto is_agent = [&](std::string_view start) { return agent.starts_with(start); };
  return {.writes = operation != read,
          .commits_safely = std::ranges::any_of(kSafeWriters, is_agent)};
}

Response TableCredentials(UnityCall& call) {
  const Json body = call.Body();
  return Granted(call, call.tables.VendTable(call.session.caller, GetString(body, "table_id"),
                                             Wanted(call, GetString(body, "operation"), "")));
}

Response PathCredentials(UnityCall& call) {
  const Json body = call.Body();
  const std::string& url = GetString(body, "url");
  const std::string& operation = GetString(body, "operation");
  catalog::Caller& caller = call.session.caller;
  return Granted(call, operation == "PATH_CREATE_TABLE"
                           ? call.tables.VendNewFolder(caller, url)
                           : call.tables.VendPath(caller, url, Wanted(call, operation, "PATH_")));
}

constexpr auto kOperations = std::to_array<UnityOperation>({
    {"getTable", "GET", "/tables/{name}", GetTable},
    {"generateTemporaryTableCredentials", "POST", "/temporary-table-credentials", TableCredentials},
    {"generateTemporaryPathCredentials", "POST", "/temporary-path-credentials", PathCredentials},
    {"listTables", "GET", "/tables", ListTables},
    {"createTable", "POST", "/tables", CreateTable},
    {"createStagingTable", "POST", "/staging-tables", CreateStagingTable},
    {"tableExists", "GET", "/tables/{name}/exists", TableExists},
    {"updateTable", "PATCH", "/tables/{name}", UpdateTable},
    {"deleteTable", "DELETE", "/tables/{name}", DeleteTable},
});

}  // namespace

std::span<const UnityOperation> UnityTableOperations() { return kOperations; }

}  // namespace tarn::server
