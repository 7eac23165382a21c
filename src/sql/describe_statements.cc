// What a table or a view is: its columns, its properties, and where it lies.
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "sql/helpers.h"

namespace tarn::sql {
namespace {

using catalog::Kind;
using catalog::RelationName;
using catalog::Securable;

// In Databricks' spelling, or in Iceberg's where Databricks has no such type.
std::string SqlType(const Type& type) {
  switch (type.kind) {
    case TypeKind::kUnknown:
      return "void";
    case TypeKind::kLong:
      return "bigint";
    case TypeKind::kDecimal:
      return fmt::format("decimal({},{})", type.precision, type.scale);
    case TypeKind::kTimestamp:
      return "timestamp_ntz";
    case TypeKind::kTimestampTz:
      return "timestamp";
    case TypeKind::kList:
      return fmt::format("array<{}>", SqlType(type.fields[0].type));
    case TypeKind::kMap:
      return fmt::format("map<{},{}>", SqlType(type.fields[0].type), SqlType(type.fields[1].type));
    case TypeKind::kStruct: {
      std::vector<std::string> fields;
      fields.reserve(type.fields.size());
      for (const Field& field : type.fields) {
        fields.push_back(catalog::QuoteName(field.name) + ':' + SqlType(field.type));
      }
      return fmt::format("struct<{}>", fmt::join(fields, ","));
    }
    default:
      return TypeName(type);
  }
}

struct Description {
  Type columns;
  std::vector<iceberg::PartitionField> partitioning;
  StringMap properties;
  std::vector<Row> details;  // each a name and a value
  std::vector<Row> uniform;  // likewise
};

Description DescribeView(Session& session, const RelationName& name) {
  const iceberg::ViewMetadata view = session.catalog.views().Load(name).metadata;
  Description description{.properties = view.properties, .details = {{"Type", "VIEW"}}};
  for (const iceberg::ViewVersion& version : view.versions) {
    if (version.version_id != view.current_version_id) continue;
    for (const auto& schema : view.schemas) {
      if (schema->schema_id == version.schema_id) description.columns = schema->columns;
    }
    for (const iceberg::ViewRepresentation& text : version.representations) {
      description.details.push_back({fmt::format("View Text ({})", text.dialect), text.sql});
    }
  }
  return description;
}

Description DescribeTable(const catalog::TableView& view, bool managed, const char* provider) {
  const iceberg::TableMetadata& table = view.metadata();
  return {.columns = table.CurrentSchema().columns,
          .partitioning = table.DefaultSpec().fields,
          .properties = table.properties,
          .details = {{"Type", managed ? "MANAGED" : "EXTERNAL"},
                      {"Location", table.location},
                      {"Provider", provider}}};
}

// It is caught up first, as for an engine.
Description DescribeDelta(Session& session, const RelationName& name) {
  const auto view = Await<catalog::ViewPtr>(
      session.catalog, [&](const auto& done) { session.catalog.LoadDelta(name, done); });
  if (!view) throw NoSuchRelation(Kind::kTable, name);
  Description description = DescribeTable(*view, /*managed=*/false, "delta");
  const auto property = [&](std::string_view key) {
    return Lookup(view->metadata().properties, key).value_or("");
  };
  description.uniform = {
      {"Metadata location", view->metadata_location()},
      {"Converted delta version", std::string(property(publish::kDeltaVersionProperty))},
      {"Converted delta timestamp",
       TimestampCell(ParseInteger(property(publish::kDeltaTimestampProperty)))}};
  return description;
}

Description Describe(Session& session, const RelationName& name) {
  Authorize(session, catalog::Action::kBrowse, Securable::Of(name));
  const auto row = session.catalog.relations().Find(name);
  if (!row || row->kind == Kind::kDelta) return DescribeDelta(session, name);
  if (row->kind == Kind::kView) return DescribeView(session, name);
  return DescribeTable(*session.catalog.tables().Load(name), !row->managed_folder.empty(),
                       "iceberg");
}

Row ColumnRow(const Field& field) { return {field.name, SqlType(field.type), field.doc}; }

void AddSection(std::string heading, const std::vector<Row>& pairs, std::vector<Row>& rows) {
  if (pairs.empty()) return;
  rows.push_back({"", "", ""});
  rows.push_back({std::move(heading), "", ""});
  for (const Row& pair : pairs) rows.push_back({pair[0], pair[1], ""});
}

// Spark lists plain partition columns one way, and transforms another.
void AddPartitioning(const Description& description, std::vector<Row>& rows) {
  std::vector<Row> columns;
  std::vector<Row> parts;
  for (const iceberg::PartitionField& field : description.partitioning) {
    const Field* source = FindField(description.columns, field.source_id);
    if (source == nullptr || field.transform == "void") continue;
    const bool plain = field.transform == "identity";
    if (plain) columns.push_back(ColumnRow(*source));
    parts.push_back({fmt::format("Part {}", parts.size()),
                     plain ? source->name : fmt::format("{}({})", field.transform, source->name)});
  }
  if (parts.empty() || columns.size() < parts.size())
    return AddSection("# Partitioning", parts, rows);
  rows.push_back({"# Partition Information", "", ""});
  rows.push_back({"# col_name", "data_type", "comment"});
  rows.insert(rows.end(), columns.begin(), columns.end());
}

void AddDetails(Session& session, const RelationName& name, const Description& description,
                std::vector<Row>& rows) {
  const catalog::Grants::Entry entry = session.catalog.grants().Get(Securable::Of(name));
  const std::string_view own_comment = Lookup(description.properties, "comment").value_or("");
  std::vector<Row> details = {
      {"Catalog", name.space.catalog},
      {"Database", name.space.Text()},
      {"Table", name.name},
      {"Owner", session.catalog.principals().NameOf(entry.owner_id)},
      {"Comment", entry.comment.empty() ? std::string(own_comment) : entry.comment}};
  details.insert(details.end(), description.details.begin(), description.details.end());
  details.push_back({"Table Properties", PropertiesText(description.properties)});
  AddSection("# Delta Uniform Iceberg", description.uniform, rows);
  AddSection("# Detailed Table Information", details, rows);
}

Plan DescribeRelation(Parser& parser) {
  parser.Accept("TABLE");
  const bool extended = parser.Accept("EXTENDED|FORMATTED");
  return [extended, path = parser.TableName()](Session& session) {
    const RelationName name = session.Table(path);
    const Description description = Describe(session, name);
    Result result{.columns = {"col_name", "data_type", "comment"}};
    std::ranges::transform(description.columns.fields, std::back_inserter(result.rows), ColumnRow);
    AddPartitioning(description, result.rows);
    if (extended) AddDetails(session, name, description, result.rows);
    return result;
  };
}

Plan ShowProperties(Parser& parser) {
  return [path = parser.TableName()](Session& session) {
    Result result{.columns = {"key", "value"}};
    for (const auto& [key, value] : Describe(session, session.Table(path)).properties) {
      result.rows.push_back({key, value});
    }
    return result;
  };
}

constexpr auto kStatements = std::to_array<Statement>({
    {"DESCRIBE|DESC", DescribeRelation},
    {"SHOW TBLPROPERTIES", ShowProperties},
});

}  // namespace

std::span<const Statement> DescribeStatements() { return kStatements; }

}  // namespace tarn::sql
