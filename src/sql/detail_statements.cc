// A table's past, what it takes in storage, and the statement that would make it again.
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/json_writer.h"
#include "base/url.h"
#include "catalog/as_delta_upkeep.h"
#include "catalog/publishing.h"
#include "delta/log.h"
#include "derived/refresh_progress.h"
#include "derived/sanitiser.h"
#include "derived/schedule.h"
#include "query/data_type.h"
#include "query/quoting.h"
#include "query/system_scan.h"
#include "sql/description.h"
#include "sql/helpers.h"
#include "sql/table_syntax.h"
#include "table/delta_table.h"

namespace tarn::sql {
namespace {

using catalog::Action;
using query::NumberCell;
using query::StringToken;
using enum ColumnType;

Cell TextCell(const std::string& text) { return text.empty() ? std::nullopt : Cell(text); }
Type MapType() { return query::ParseDataType("MAP<STRING, STRING>").type; }
Type ListType() { return query::ParseDataType("ARRAY<STRING>").type; }
Cell MapCell(const StringMap& map) { return JsonWriter().Value(map).Take(); }
Cell ListCell(const std::vector<std::string>& list) { return JsonWriter().Array(list).Take(); }

Plan DescribeHistory(Parser& parser) {
  const Path path = parser.TableName();
  const int64_t limit = parser.Accept("LIMIT") ? parser.Integer() : INT64_MAX;
  return [=](Session& session) {
    const auto table = Description::Load(session, Action::kRead, session.Table(path));
    Result result{.columns = {{"version", kLong},
                              {"timestamp", kTimestamp},
                              "userName",
                              "operation",
                              {"operationParameters", MapType()},
                              {"operationMetrics", MapType()},
                              "engineInfo"}};
    for (HistoryEntry& entry : table.table->LoadHistory(limit)) {
      // Conditions hold values, and counts tell of rows, that a policy may hide.
      if (table.restricted) entry.parameters = entry.metrics = {};
      result.rows.push_back({NumberCell(entry.version), TimestampCell(entry.timestamp_ms),
                             TextCell(entry.user), TextCell(entry.operation),
                             MapCell(entry.parameters), MapCell(entry.metrics),
                             TextCell(entry.engine)});
    }
    return result;
  };
}

struct Bytes {
  int64_t files = 0;
  int64_t bytes = 0;
};

// The files in a folder, and `depth` levels beneath. Neither format's metadata goes deeper than
// one.
Bytes Measure(ObjectStore& store, std::string_view folder, std::string_view suffix = "",
              int depth = 1) {
  Bytes total;
  for (const ObjectInfo& object : store.List(folder, "")) {
    Bytes part;
    if (!object.is_folder && object.name.ends_with(suffix)) part = {1, object.size};
    if (object.is_folder && depth > 0) {
      part = Measure(store, JoinUrl(folder, object.name), suffix, depth - 1);
    }
    total = {total.files + part.files, total.bytes + part.bytes};
  }
  return total;
}

// What the two formats tell in different ways.
struct Details {
  std::string id;
  std::optional<int64_t> created_ms;
  std::optional<int64_t> modified_ms;
  std::optional<int64_t> reader_version;
  std::optional<int64_t> writer_version;
  std::vector<std::string> features;
  int64_t log_bytes = 0;
  int64_t iceberg_bytes = 0;
  Bytes copies;
};

Details DeltaDetails(Session& session, const Description& table) {
  ObjectStore& store = session.catalog.store();
  const table::DeltaDetail delta = table::DescribeDelta(*table.snapshot);
  PublishAndReport(session.catalog, *table.delta);
  const std::string view = table.delta->OutputUrl();
  const Bytes copies = Measure(store, JoinUrl(view, "data"), ".parquet");
  return {.id = delta.table_id,
          .created_ms = delta.created_ms,
          .modified_ms = delta.modified_ms,
          .reader_version = delta.reader_version,
          .writer_version = delta.writer_version,
          .features = delta.features,
          .log_bytes = Measure(store, delta::LogFolder(table.delta->url())).bytes,
          .iceberg_bytes = Measure(store, view).bytes - copies.bytes,
          .copies = copies};
}

Details IcebergDetails(Session& session, const Description& table) {
  const catalog::ViewPtr view = session.catalog.tables().Load(table.name);
  const std::string file = NormalizeUrl(view->metadata_location());
  const bool has_log = table.managed && OwnsDeltaLog(session.catalog, table.name);
  const std::string log = delta::LogFolder(NormalizeUrl(table.layout().location));
  return {.id = view->metadata().table_uuid,
          .modified_ms = view->metadata().last_updated_ms,
          .log_bytes = has_log ? Measure(session.catalog.store(), log).bytes : 0,
          .iceberg_bytes = Measure(session.catalog.store(), ParentUrl(file), "", 0).bytes};
}

int64_t SanitisedBytes(catalog::Catalog& catalog, const Description& table) {
  if (!table.policy || table.restricted) return 0;
  const std::string url = derived::CopiesUrl(catalog, table.name, table.policy->id);
  return Measure(catalog.store(), url, "", 2).bytes;
}

Plan DescribeDetail(Parser& parser) {
  return [path = parser.TableName()](Session& session) {
    const auto table = Description::Load(session, Action::kRead, session.Table(path));
    const Details details = (table.delta ? DeltaDetails : IcebergDetails)(session, table);
    Bytes data;
    // Sizes tell of the rows that a policy hides.
    const auto size = [&](int64_t number) {
      return table.restricted ? Cell() : NumberCell(number);
    };
    for (const table::DataFile& file :
         table.restricted ? std::vector<table::DataFile>() : table.snapshot->LoadFiles({})) {
      data = {data.files + 1, data.bytes + file.size};
    }
    const std::vector<std::pair<Column, Cell>> cells = {
        {"format", table.delta ? "delta" : "iceberg"},
        {"id", details.id},
        {"name", catalog::Securable::Of(table.name).FullName()},
        {"description", TextCell(table.comment())},
        {"location", table.layout().location},
        {{"createdAt", kTimestamp}, TimestampCell(details.created_ms)},
        {{"lastModified", kTimestamp}, TimestampCell(details.modified_ms)},
        {{"partitionColumns", ListType()}, ListCell(table.PartitionTerms())},
        {{"clusteringColumns", ListType()}, ListCell(table.ClusteringKeys())},
        {{"numFiles", kLong}, size(data.files)},
        {{"sizeInBytes", kLong}, size(data.bytes)},
        {{"properties", MapType()}, MapCell(table.properties)},
        {{"minReaderVersion", kLong}, NumberCell(details.reader_version)},
        {{"minWriterVersion", kLong}, NumberCell(details.writer_version)},
        {{"tableFeatures", ListType()}, ListCell(details.features)},
        {{"clusterByAuto", kBoolean}, BooleanCell(table.entry.settings.contains(kClusterByAuto))},
        {{"deltaLogSizeInBytes", kLong}, size(details.log_bytes)},
        {{"icebergMetadataSizeInBytes", kLong}, size(details.iceberg_bytes)},
        {{"numRepairedCopies", kLong}, size(details.copies.files)},
        {{"repairedCopiesSizeInBytes", kLong}, size(details.copies.bytes)},
        {{"sanitisedCopiesSizeInBytes", kLong}, size(SanitisedBytes(session.catalog, table))},
    };
    Result result{.rows = {{}}};
    for (const auto& [column, cell] : cells) {
      result.columns.push_back(column);
      result.rows.front().push_back(cell);
    }
    return result;
  };
}

std::string ColumnText(const table::Layout& layout, const Field& column) {
  std::string text =
      fmt::format("{} {}", catalog::QuoteName(column.name), TypeText(layout, column));
  if (column.required) text += " NOT NULL";
  if (const auto found = layout.column_rules.find(column.id); found != layout.column_rules.end()) {
    const table::ColumnRules& rules = found->second;
    if (!rules.generated_as.empty()) text += " GENERATED ALWAYS AS (" + rules.generated_as + ")";
    if (!rules.default_value.empty()) text += " DEFAULT " + rules.default_value;
  }
  return column.doc ? text + " COMMENT " + StringToken(*column.doc) : text;
}

// The table keeps these for itself, and a new one gets its own.
bool IsBookkeeping(std::string_view key) {
  return key == "delta.columnMapping.maxColumnId" || key.starts_with("delta.rowTracking.") ||
         key.starts_with("delta.inCommitTimestampEnablement") ||
         key.starts_with("delta.constraints.") || key == table::kProgressKey;
}

std::string RefreshText(const derived::RefreshDefinition& definition,
                        const derived::Schedule& schedule) {
  std::string text;
  if (schedule.kind != derived::Schedule::Kind::kManual) {
    text = fmt::format("\n{}{}", schedule.FollowsSources() ? "" : "SCHEDULE ", schedule.Text());
  }
  if (definition.body.empty()) return text;
  return text + (definition.upserts ? "\nFLOW AUTO CDC " : "\nAS ") + definition.body;
}

std::string CreateText(const Description& table) {
  const table::Layout& layout = table.layout();
  const auto refreshed = derived::RefreshDefinition::FindIn(table.entry.settings);
  std::vector<std::string> columns;
  for (const Field& column : layout.columns.fields) columns.push_back(ColumnText(layout, column));
  const std::string kind = table.managed || table.delta ? "TABLE" : "EXTERNAL TABLE";
  std::string text =
      fmt::format("CREATE {} {} (\n  {})\nUSING {}", refreshed ? refreshed->kind : kind,
                  catalog::Securable::Of(table.name).FullName(), fmt::join(columns, ",\n  "),
                  table.delta ? "delta" : "iceberg");
  const auto add_list = [&](std::string_view clause, const auto& items, std::string_view between) {
    if (!items.empty()) text += fmt::format("\n{}{})", clause, fmt::join(items, between));
  };
  add_list("PARTITIONED BY (", table.PartitionTerms(), ", ");
  if (table.entry.settings.contains(kClusterByAuto)) {
    text += "\nCLUSTER BY AUTO";
  } else {
    add_list("CLUSTER BY (", table.ClusteringKeys(), ", ");
  }
  if (!table.comment().empty()) text += "\nCOMMENT " + StringToken(table.comment());
  if (!table.managed) text += "\nLOCATION " + StringToken(layout.location);
  std::vector<std::string> properties;
  for (const auto& [key, value] : table.properties) {
    if (!IsBookkeeping(key)) properties.push_back(StringToken(key) + " = " + StringToken(value));
  }
  add_list("TBLPROPERTIES (\n  ", properties, ",\n  ");
  if (refreshed) text += RefreshText(*refreshed, derived::Schedule::In(table.entry.settings));
  const std::string alter = ";\nALTER TABLE " + catalog::Securable::Of(table.name).FullName();
  for (const auto& [name, condition] : layout.constraints) {
    text +=
        fmt::format("{} ADD CONSTRAINT {} CHECK ({})", alter, catalog::QuoteName(name), condition);
  }
  const catalog::Policy policy = table.policy.value_or(catalog::Policy());
  if (policy.row_filter) {
    text += alter + " SET ROW FILTER " + CallText(layout, *policy.row_filter, /*is_mask=*/false);
  }
  for (const catalog::PolicyCall& mask : policy.masks) {
    text += fmt::format("{} ALTER COLUMN {} SET MASK {}", alter,
                        catalog::QuoteName(mask.arguments.front().NameIn(layout)),
                        CallText(layout, mask, /*is_mask=*/true));
  }
  return text;
}

Plan ShowCreateTable(Parser& parser) {
  return [path = parser.TableName()](Session& session) {
    const auto table = Description::Load(session, Action::kBrowse, session.Table(path));
    return Result{.columns = {"createtab_stmt"}, .rows = {{CreateText(table)}}};
  };
}

constexpr auto kStatements = std::to_array<Statement>({
    {"DESCRIBE|DESC HISTORY", DescribeHistory},
    {"DESCRIBE|DESC DETAIL", DescribeDetail},
    {"SHOW CREATE TABLE", ShowCreateTable},
});

}  // namespace

std::span<const Statement> DetailStatements() { return kStatements; }

}  // namespace tarn::sql
