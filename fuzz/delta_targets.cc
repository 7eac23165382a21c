#include "base/json.h"
#include "delta/commit.h"
#include "delta/deletion_vector.h"
#include "delta/partition_value.h"
#include "delta/schema_json.h"
#include "delta/stats.h"
#include "fuzz/one_file_store.h"
#include "fuzz/targets.h"
#include "iceberg/manifest.h"

namespace tarn::fuzz {
namespace {

constexpr std::string_view kTable = "s3://bucket/t";

// Whatever the log's parsers accept, a manifest must be able to hold.
void ReadValues(const delta::Definition& definition, const delta::FileAction& file) {
  std::vector<iceberg::MetricsColumn> columns;
  for (const Field* field : delta::StatsFields(definition.columns, definition)) {
    columns.push_back({.id = static_cast<int32_t>(columns.size() + 1), .type = &field->type});
  }
  delta::FileStats stats;
  Must([&] {
    delta::StatsParser(definition).Parse(file.stats, stats);
    iceberg::EntryBatch batch;
    iceberg::DecodeMetrics(columns, iceberg::EncodeMetrics(columns, stats.columns, 1, batch));
  });

  std::vector<Type> types;
  for (const size_t at : definition.partition_columns) {
    types.push_back(definition.columns.fields[at].type);
  }
  std::vector<Value> values;
  delta::PartitionParser(definition, "+05:30").Parse(file, values);
  std::string partition;
  iceberg::EncodePartition(types, values, partition);
  Must([&] { iceberg::DecodePartition(types, partition); });
}

}  // namespace

void DeltaCommit(std::string_view lines) {
  OneFileStore store(lines);
  const ObjectInfo object{.name = "00000000000000000000.json", .size = std::ssize(lines)};
  const delta::Commit commit = delta::LoadCommit(store, kTable, 0, object);

  // A large commit is read in pieces, which may be cut anywhere.
  const int64_t cut = object.size / 2;
  delta::ActionBatch pieces(kTable);
  Must([&] {
    for (const auto& [offset, length] : {std::pair(int64_t{0}, cut), {cut, object.size - cut}}) {
      if (length == 0) continue;
      delta::ParseActions(delta::LoadLines(store, "", object.size, offset, length),
                          delta::Wanted::kLiveFiles, pieces);
    }
  });
  Require(pieces.adds.size() == commit.actions.adds.size(), "pieces hold what the whole does");
  Try([&] {
    delta::ActionBatch for_writers(kTable);
    delta::ParseActions(lines, delta::Wanted::kEverything, for_writers);
  });

  const delta::Definition definition = delta::ParseDefinition(commit.actions.table_actions);
  for (const delta::FileAction& file : commit.actions.adds) {
    Try([&] { ReadValues(definition, file); });
    if (!file.deletion_vector) continue;
    Try([&] { delta::LoadDeletedRows(store, kTable, *file.deletion_vector); });
  }
}

void DeltaValues(std::string_view lines) {
  const std::string_view schema = TakeLine(lines);
  delta::Definition definition;
  if (schema.find("physicalName") != std::string_view::npos) {
    definition.column_mapping = delta::ColumnMapping::kName;
  }
  delta::ParseSchema(schema, definition);
  delta::FileAction file{.stats = TakeLine(lines)};
  ReadValues(definition, file);

  const StringMap texts = FindStringMap(ParseJson(TakeLine(lines)), "partitionValues");
  for (size_t at = 0; at < definition.columns.fields.size(); ++at) {
    const Field& column = definition.columns.fields[at];
    const auto text = Lookup(texts, column.physical_name);
    if (!text || column.type.IsNested() || FirstFormatVersion(column.type.kind) > 2) continue;
    const delta::PartitionValue value{.column = column.physical_name, .text = *text};
    const delta::Definition one{.columns = {.kind = TypeKind::kStruct, .fields = {column}},
                                .partition_columns = {0}};
    Try([&] { ReadValues(one, {.partition_values = {&value, 1}}); });
  }
}

}  // namespace tarn::fuzz
