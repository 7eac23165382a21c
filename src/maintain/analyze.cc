#include "maintain/analyze.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_primitive.h>
#include <arrow/record_batch.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <cstring>

#include "base/ids.h"
#include "base/url.h"
#include "engine/scan.h"
#include "engine/sql_text.h"
#include "iceberg/theta_sketch.h"
#include "table/iceberg_table.h"

namespace tarn::maintain {
namespace {

constexpr std::array kFigures{"min", "max", "num_nulls", "avg_col_len", "max_col_len"};

std::string FiguresSql(const Field& column) {
  const std::string name = engine::QuoteName(column.name);
  std::string length = "CAST(NULL AS INTEGER)";
  if (column.type.kind == TypeKind::kString) length = fmt::format("strlen({})", name);
  if (column.type.kind == TypeKind::kBinary) length = fmt::format("octet_length({})", name);
  return fmt::format(
      "left(CAST(min({0}) AS VARCHAR), 64), left(CAST(max({0}) AS VARCHAR), 64), "
      "count(*) - count({0}), CAST(ceil(avg({1})) AS BIGINT), max({1})",
      name, length);
}

// Has the column arrive with the bytes of Iceberg's single-value form, unless it is a decimal.
std::string BytesSql(const Field& column) {
  std::string name = engine::QuoteName(column.name);
  if (column.type.kind == TypeKind::kBoolean) return fmt::format("CAST({} AS TINYINT)", name);
  if (column.type.kind != TypeKind::kUuid) return name;
  return fmt::format("unhex(replace(CAST({} AS VARCHAR), '-', ''))", name);
}

std::string_view BytesAt(const arrow::Array& array, int64_t row) {
  if (arrow::is_binary_like(array.type_id())) {
    return static_cast<const arrow::BinaryArray&>(array).GetView(row);
  }
  if (arrow::is_large_binary_like(array.type_id())) {
    return static_cast<const arrow::LargeBinaryArray&>(array).GetView(row);
  }
  const int width = array.type()->byte_width();
  return {array.data()->GetValues<char>(1, (array.offset() + row) * width), size_t(width)};
}

void AddValues(const Type& type, const arrow::Array& array, iceberg::ThetaSketch& sketch) {
  std::string decimal;
  for (int64_t row = 0; row < array.length(); ++row) {
    if (array.IsNull(row)) continue;
    std::string_view bytes = BytesAt(array, row);
    if (type.kind == TypeKind::kDecimal) {
      Int128 unscaled = 0;
      std::memcpy(&unscaled, bytes.data(), sizeof(unscaled));
      decimal.clear();
      AppendBinaryValue(type, unscaled, decimal);
      bytes = decimal;
    }
    sketch.Add(bytes);
  }
}

std::vector<iceberg::ThetaSketch> Sketch(engine::Worker& worker, std::string_view scan,
                                         std::span<const Field> columns) {
  std::vector<iceberg::ThetaSketch> sketches(columns.size());
  if (columns.empty()) return sketches;
  std::vector<std::string> list;
  for (const Field& column : columns) list.push_back(BytesSql(column));
  const auto add = [&](const std::shared_ptr<arrow::RecordBatch>& batch) {
    for (int i = 0; i < batch->num_columns(); ++i) {
      AddValues(columns[i].type, *batch->column(i), sketches[i]);
    }
    return true;
  };
  worker.Query(fmt::format("SELECT {} FROM ({})", fmt::join(list, ", "), scan),
               {.on_schema = [](const arrow::Schema&) {}, .on_batch = add});
  return sketches;
}

}  // namespace

bool CanAnalyze(const Type& type) {
  return type.kind > TypeKind::kUnknown && type.kind <= TypeKind::kBinary;
}

Analysis Analyze(engine::Worker& worker, const table::Snapshot& snapshot,
                 std::span<const table::DataFile> files, std::span<const Field> columns) {
  const std::string scan = engine::PrepareScan(worker, snapshot, files);
  std::string list = "count(*)";
  for (const Field& column : columns) list += ", " + FiguresSql(column);
  const engine::TextRow row = worker.QueryText(fmt::format("SELECT {} FROM ({})", list, scan))[0];
  const std::vector<iceberg::ThetaSketch> sketches = Sketch(worker, scan, columns);

  auto cell = row.begin();
  Analysis analysis{.rows = ParseInteger((cell++)->value()).value()};
  for (size_t i = 0; i < columns.size(); ++i) {
    const int64_t distinct = sketches[i].Estimate();
    StringMap figures{{"distinct_count", std::to_string(distinct)}};
    for (const char* name : kFigures) {
      if (const auto& figure = *cell++) figures[name] = *figure;
    }
    analysis.figures.push_back(std::move(figures));
    analysis.sketches.push_back({columns[i].id, distinct, sketches[i].Serialize()});
  }
  return analysis;
}

void ShareWithEngines(ObjectStore& store, table::Table& table, const table::Snapshot& snapshot,
                      const Analysis& analysis) {
  auto* iceberg = dynamic_cast<table::IcebergTable*>(&table);
  const std::optional<int64_t> id = snapshot.version();
  if (iceberg == nullptr || !id || analysis.sketches.empty()) return;
  const std::string url =
      JoinUrl(snapshot.layout().location, fmt::format("metadata/{}-{}.stats", *id, RandomUuid()));
  iceberg->CommitMetadata([&](const iceberg::TableMetadata& current) -> iceberg::TableCommit {
    const iceberg::Snapshot* measured = current.FindSnapshot(*id);
    if (measured == nullptr) return {};  // it has expired meanwhile
    auto [bytes, file] = EncodeStatistics(*measured, url, analysis.sketches);
    store.Put(url, bytes);
    return {.updates = {iceberg::update::SetStatistics{std::move(file)}}};
  });
}

}  // namespace tarn::maintain
