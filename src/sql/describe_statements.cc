// What a table or a view is: its columns, its properties, and where it lies.
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "catalog/as_delta_upkeep.h"
#include "catalog/compatibility_progress.h"
#include "catalog/definer.h"
#include "catalog/foreign.h"
#include "catalog/publishing.h"
#include "catalog/statistics.h"
#include "derived/refresh_progress.h"
#include "derived/schedule.h"
#include "query/system_tables.h"
#include "sql/description.h"
#include "sql/helpers.h"
#include "sql/table_syntax.h"
#include "table/iceberg_definition.h"

namespace tarn::sql {
namespace {

using catalog::Action;
using catalog::RelationName;
using catalog::Securable;
using Rows = std::vector<Row>;

constexpr std::string_view kConvertedVersion =
    "delta.universalFormat.icebergCompat.convertedDeltaVersion";
constexpr std::string_view kConvertedTimestamp =
    "delta.universalFormat.icebergCompat.convertedDeltaTimestamp";

// Nullopt for a table. Authorises the caller for a view.
std::optional<iceberg::ViewMetadata> FindView(Session& session, const RelationName& name) {
  const auto row = session.catalog.relations().Find(name);
  if (!row || row->kind != catalog::Kind::kView) return std::nullopt;
  Authorize(session, Action::kBrowse, Securable::Of(name));
  return session.catalog.views().Load(name).metadata;
}

table::Layout LayoutOf(const iceberg::ViewMetadata& view) {
  return {.columns = view.CurrentSchema().columns};
}

Row ColumnRow(const table::Layout& layout, const Field& column) {
  return {column.name, TypeText(layout, column), column.doc};
}

Result ColumnsOf(const table::Layout& layout) {
  Result result{.columns = {"col_name", "data_type", "comment"}};
  for (const Field& column : layout.columns.fields)
    result.rows.push_back(ColumnRow(layout, column));
  return result;
}

// Each of `pairs` is a name and a value.
void AddSection(std::string heading, const Rows& pairs, Rows& rows) {
  if (pairs.empty()) return;
  rows.push_back({"", "", ""});
  rows.push_back({std::move(heading), "", ""});
  for (const Row& pair : pairs) rows.push_back({pair[0], pair[1], ""});
}

void AddKeys(std::string heading, const table::Layout& layout, const std::vector<int32_t>& ids,
             Rows& rows) {
  if (ids.empty()) return;
  rows.push_back({std::move(heading), "", ""});
  rows.push_back({"# col_name", "data_type", "comment"});
  for (const int32_t id : ids) {
    if (const Field* key = FindField(layout.columns, id)) rows.push_back(ColumnRow(layout, *key));
  }
}

// Spark lists plain partition columns one way, and transforms another.
void AddPartitioning(const Description& table, Rows& rows) {
  const table::Layout& layout = table.layout();
  std::vector<int32_t> plain;
  for (const iceberg::PartitionField& field : layout.Spec(layout.default_spec_id).fields) {
    if (field.transform == "identity") plain.push_back(field.source_id);
  }
  Rows parts;
  for (std::string& term : table.PartitionTerms()) {
    parts.push_back({fmt::format("Part {}", parts.size()), std::move(term)});
  }
  plain.size() < parts.size() ? AddSection("# Partitioning", parts, rows)
                              : AddKeys("# Partition Information", layout, plain, rows);
}

// A published table is caught up first, as for an engine.
catalog::TableStatus LoadStatus(Session& session, const Description& table) {
  if (!table.delta) return {};
  PublishAndReport(session.catalog, *table.delta);
  catalog::TableStatus status = table.delta->Status();
  if (table.restricted && status.failing) status.error = "only its managers may see the cause";
  return status.published ? status : catalog::TableStatus();
}

StringMap PropertiesOf(const Description& table, const catalog::TableStatus& status) {
  StringMap properties = table.properties;
  if (table.entry.settings.contains(kClusterByAuto)) properties["clusterByAuto"] = "true";
  if (const auto& view = status.publication) {
    properties[std::string(kConvertedVersion)] = std::to_string(view->delta_version);
    properties[std::string(kConvertedTimestamp)] = TimestampCell(view->delta_timestamp_ms).value();
  }
  return properties;
}

Rows UniformLines(const catalog::TableStatus& status) {
  if (!status.published) return {};
  Rows lines;
  if (const auto& view = status.publication) {
    lines = {{"Metadata location", view->metadata_location},
             {"Converted delta version", std::to_string(view->delta_version)},
             {"Converted delta timestamp", TimestampCell(view->delta_timestamp_ms)},
             {std::string(kConvertedVersion), std::to_string(view->delta_version)},
             {"Lag", fmt::format("{} ms", status.lag_ms)}};
  }
  lines.push_back({"Last error", status.error});
  if (status.paused) lines.push_back({"Paused", "true"});
  std::vector<std::string> contract;
  if (status.max_lag_ms) contract.push_back(fmt::format("MAX LAG '{} ms'", *status.max_lag_ms));
  if (status.schema_only_grows) contract.emplace_back("SCHEMA ONLY GROWS");
  if (!contract.empty()) lines.push_back({"Contract", fmt::to_string(fmt::join(contract, " "))});
  if (!status.breach.empty()) lines.push_back({"Contract breach", status.breach});
  return lines;
}

Rows AsDeltaLines(Session& session, const Description& table) {
  const auto status = table.delta ? std::nullopt : FindAsDeltaStatus(session.catalog, table.name);
  if (!status) return {};
  Rows lines = {{"Delta location", table.layout().location}, {"Delta state", status->state}};
  if (status->version >= 0) {
    lines.push_back({"Delta version", std::to_string(status->version)});
    lines.push_back({"Converted snapshot", std::to_string(status->snapshot_id)});
    lines.push_back({"Delta readers", status->readers});
  }
  // It may name a file, whose path tells of a partition's values.
  lines.push_back({"Last error", table.restricted ? "" : status->error});
  return lines;
}

Rows CompatibilityLines(Session& session, const Description& table) {
  const auto copy = catalog::Compatibility::Read(table.entry.settings);
  if (!copy) return {};
  const auto [progress, lag_ms, obstacle] = LoadCopyStatus(session.catalog, table.name, *copy);
  Rows lines = {{"Copy location", copy->url},
                {"Target refresh interval", fmt::format("{} ms", copy->IntervalMs())}};
  if (lag_ms) {
    lines.insert(lines.end(),
                 {{"Copy metadata location", progress.metadata_location},
                  {"Last refreshed version",
                   progress.source_version == -1 ? "" : std::to_string(progress.source_version)},
                  {"Last refreshed at", TimestampCell(progress.refreshed_ms)},
                  {"Copy lag", fmt::format("{} ms", *lag_ms)},
                  {"Copy files", std::to_string(progress.files)},
                  {"Copy bytes", std::to_string(progress.bytes)}});
  }
  lines.push_back({"Last refresh error", obstacle ? obstacle->what() : progress.error});
  return lines;
}

Rows IdentityLines(Session& session, const RelationName& name, std::string_view own_comment) {
  const catalog::Grants::Entry entry = session.catalog.grants().Get(Securable::Of(name));
  return {{"Catalog", name.space.catalog},
          {"Database", name.space.Text()},
          {"Table", name.name},
          {"Owner", session.catalog.principals().NameOf(entry.owner_id)},
          {"Comment", entry.comment.empty() ? std::string(own_comment) : entry.comment}};
}

Rows DetailLines(Session& session, const Description& table, const catalog::TableStatus& status) {
  Rows lines = IdentityLines(session, table.name, table.layout().comment);
  const bool foreign = IsForeign(session.catalog.grants(), table.name.space.catalog);
  lines.push_back(
      {"Type", foreign ? "FOREIGN" : catalog::TableType(table.entry.settings, table.managed)});
  lines.push_back({"Location", table.layout().location});
  lines.push_back({"Provider", table.delta ? "delta" : "iceberg"});
  if (const auto statistics = FindStatistics(session.catalog, session.caller, table.name)) {
    lines.push_back({"Statistics", statistics->Text()});
  }
  if (const Securable object = Securable::Of(table.name); table.managed) {
    lines.push_back(
        {"Predictive Optimization", FindPredictive(session.catalog.grants(), object).Text(object)});
  }
  if (table.entry.settings.contains(catalog::kSafeWritersSetting)) {
    lines.push_back({"Writers", "declared safe"});
  }
  if (table.policy && table.policy->row_filter) {
    lines.push_back(
        {"Row Filter", CallText(table.layout(), *table.policy->row_filter, /*is_mask=*/false)});
  }
  lines.push_back({"Table Properties", PropertiesText(PropertiesOf(table, status))});
  return lines;
}

Rows RefreshLines(Session& session, const Description& table) {
  const StringMap& settings = table.entry.settings;
  const auto definition = derived::RefreshDefinition::FindIn(settings);
  if (!definition) return {};
  const auto progress = derived::ProgressFolder(session.catalog.store(), table.layout().location)
                            .Load(ProgressOf(*table.snapshot));
  Rows lines = {{"View Text", definition->body},
                {"Refresh Schedule", derived::Schedule::In(settings).Text()},
                {"Runs As", session.catalog.principals().NameOf(std::string(
                                Lookup(settings, catalog::kDefinerSetting).value_or("")))}};
  if (progress) lines.push_back({"Last Refreshed", TimestampCell(progress->refreshed_ms)});
  return lines;
}

Rows MaskLines(const Description& table) {
  Rows lines;
  if (!table.policy) return lines;
  for (const catalog::PolicyCall& mask : table.policy->masks) {
    lines.push_back({mask.arguments.front().NameIn(table.layout()),
                     CallText(table.layout(), mask, /*is_mask=*/true)});
  }
  return lines;
}

Result DescribeTable(Session& session, const RelationName& name, bool extended) {
  const auto table = Description::Load(session, Action::kBrowse, name);
  const table::Layout& layout = table.layout();
  Result result = ColumnsOf(layout);
  AddPartitioning(table, result.rows);
  AddKeys("# Clustering Information", layout, layout.cluster_by, result.rows);
  if (!extended) return result;
  const catalog::TableStatus status = LoadStatus(session, table);
  Rows constraints;
  for (const auto& [constraint, condition] : layout.constraints) {
    constraints.push_back({constraint, fmt::format("CHECK ({})", condition)});
  }
  AddSection("# Delta Uniform Iceberg", UniformLines(status), result.rows);
  AddSection("# Published as Delta", AsDeltaLines(session, table), result.rows);
  AddSection("# UniForm Compatibility Information", CompatibilityLines(session, table),
             result.rows);
  AddSection("# Detailed Table Information", DetailLines(session, table, status), result.rows);
  AddSection("# Refresh Information", RefreshLines(session, table), result.rows);
  AddSection("# Column Masks", MaskLines(table), result.rows);
  AddSection("# Constraints", constraints, result.rows);
  return result;
}

Result DescribeView(Session& session, const RelationName& name, const iceberg::ViewMetadata& view,
                    bool extended) {
  Result result = ColumnsOf(LayoutOf(view));
  if (!extended) return result;
  Rows lines = IdentityLines(session, name, Lookup(view.properties, "comment").value_or(""));
  lines.push_back({"Type", "VIEW"});
  for (const iceberg::ViewRepresentation& text : view.CurrentVersion().representations) {
    lines.push_back({fmt::format("View Text ({})", text.dialect), text.sql});
  }
  lines.push_back({"Table Properties", PropertiesText(view.properties)});
  AddSection("# Detailed Table Information", lines, result.rows);
  return result;
}

Result DescribeColumn(Session& session, const RelationName& name, const Path& path, bool extended) {
  const auto table = Description::Load(session, Action::kBrowse, name);
  const Field& column = table::GetColumn(table.layout().columns, path);
  Result result{.columns = {"info_name", "info_value"},
                .rows = {{"col_name", column.name},
                         {"data_type", TypeText(table.layout(), column)},
                         {"comment", column.doc}}};
  if (!extended) return result;
  auto found =
      FindStatistics(session.catalog, session.caller, name).value_or(catalog::Statistics());
  const StringMap& figures = found.columns[catalog::StatisticsKey(table.layout(), column)];
  for (const char* figure :
       {"min", "max", "num_nulls", "distinct_count", "avg_col_len", "max_col_len"}) {
    result.rows.push_back({figure, Cell(Lookup(figures, figure))});
  }
  return result;
}

Plan Describe(Parser& parser) {
  parser.Accept("TABLE");
  const bool extended = parser.Accept("EXTENDED|FORMATTED");
  const Path path = parser.TableName();
  const Path column = parser.AtEnd() ? Path() : parser.DottedName(1, "a column's name");
  return [=](Session& session) {
    const RelationName name = session.Table(path);
    if (const auto columns = query::FindSystemColumns(name))
      return ColumnsOf({.columns = *columns});
    if (!column.empty()) return DescribeColumn(session, name, column, extended);
    const auto view = FindView(session, name);
    return view ? DescribeView(session, name, *view, extended)
                : DescribeTable(session, name, extended);
  };
}

StringMap LoadProperties(Session& session, const RelationName& name) {
  if (const auto view = FindView(session, name)) return view->properties;
  const auto table = Description::Load(session, Action::kBrowse, name);
  return PropertiesOf(table, LoadStatus(session, table));
}

Plan ShowProperties(Parser& parser) {
  const Path path = parser.TableName();
  const auto keys = parser.Sees("(") ? parser.OptionKeys() : std::vector<std::string>();
  return [=](Session& session) {
    const RelationName name = session.Table(path);
    const StringMap properties = LoadProperties(session, name);
    Result result{.columns = {"key", "value"}};
    for (const std::string& key : keys) {
      const std::string absent =
          fmt::format("Table {} does not have property: {}", Securable::Of(name).FullName(), key);
      result.rows.push_back({key, std::string(Lookup(properties, key).value_or(absent))});
    }
    if (!keys.empty()) return result;
    for (const auto& [key, value] : properties) result.rows.push_back({key, value});
    return result;
  };
}

Plan ShowColumns(Parser& parser) {
  Path path = parser.TableName();
  if (path.size() == 1 && parser.Accept("IN|FROM")) {
    const Path schema = parser.SchemaName();
    path.insert(path.begin(), schema.begin(), schema.end());
  }
  return [path](Session& session) {
    const RelationName name = session.Table(path);
    const auto view = FindView(session, name);
    const table::Layout layout =
        view ? LayoutOf(*view) : Description::Load(session, Action::kBrowse, name).layout();
    Result result{.columns = {"col_name"}};
    for (const Field& column : layout.columns.fields) result.rows.push_back({column.name});
    return result;
  };
}

constexpr auto kStatements = std::to_array<Statement>({
    {"DESCRIBE|DESC", Describe},
    {"SHOW TBLPROPERTIES", ShowProperties},
    {"SHOW COLUMNS IN|FROM", ShowColumns},
});

}  // namespace

std::span<const Statement> DescribeStatements() { return kStatements; }

}  // namespace tarn::sql
