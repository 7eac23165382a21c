#include "maintain/cluster_order.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "engine/nested_sql.h"
#include "engine/sql_text.h"
#include "maintain/hilbert.h"

namespace tarn::maintain {
namespace {

constexpr int kSampleRows = 100'000;
// The grid has about a thousand cells for each file, so few cells are split between two.
constexpr int kBitsPerFile = 10;
constexpr int kMostGridBits = 18;

// The values from `least` up to the next step's, and the coordinate that they share.
struct Step {
  std::string least;  // as SQL
  int64_t coordinate = 0;
};

// A value that fills several quantiles stands in the middle of them.
std::vector<Step> LoadSteps(engine::Worker& worker, std::string_view sample, size_t key,
                            const Type& type, int bits) {
  std::vector<Step> steps;
  for (const engine::TextRow& row : worker.QueryText(fmt::format(
           "SELECT least, (min(tile) + max(tile) - 2) * {1} // (2 * any_value(tiles)) FROM ("
           "SELECT tile, min(v) AS least, count(*) OVER () AS tiles FROM ("
           "SELECT k{2} AS v, ntile({1}) OVER (ORDER BY k{2}) AS tile FROM {0} "
           "WHERE k{2} IS NOT NULL) GROUP BY tile) GROUP BY least ORDER BY least",
           sample, 1 << bits, key))) {
    steps.push_back(
        {fmt::format("CAST({} AS {})", engine::QuoteString(row[0].value()), engine::SqlType(type)),
         ParseInteger(row[1].value()).value()});
  }
  return steps;
}

// A binary search. NULL fails every test, and so comes first.
std::string CoordinateSql(std::string_view column, std::span<const Step> steps) {
  if (steps.size() <= 1) return fmt::to_string(steps.empty() ? 0 : steps.front().coordinate);
  const size_t middle = steps.size() / 2;
  return fmt::format("CASE WHEN {} >= {} THEN {} ELSE {} END", column, steps[middle].least,
                     CoordinateSql(column, steps.subspan(middle)),
                     CoordinateSql(column, steps.first(middle)));
}

}  // namespace

int GridBits(int dimensions, int64_t file_count) {
  const int wanted_bits = kBitsPerFile + std::bit_width(static_cast<uint64_t>(file_count));
  return std::min(wanted_bits, kMostGridBits) / dimensions;
}

std::string PrepareClusterOrder(engine::Worker& worker, std::string_view scan, const Type& columns,
                                std::span<const int32_t> keys, int64_t file_count) {
  std::vector<std::string> names;
  std::vector<std::string> sampled;
  for (const int32_t id : keys) {
    const auto column = engine::FindColumnSql(columns, id);
    if (!column) {
      throw Error(ErrorCode::kInvalidArgument, "the clustering key with id {} is no column", id)
          .WithHint("choose keys again with ALTER TABLE ... CLUSTER BY");
    }
    names.push_back(*column);
    sampled.push_back(fmt::format("{} AS k{}", names.back(), sampled.size()));
  }
  if (keys.size() == 1) {
    // A sort rebuilds a column that is its key from that key, in which -0.0 has become 0.0.
    const TypeKind kind = FindField(columns, keys.front())->type.kind;
    return names.front() + (kind == TypeKind::kFloat || kind == TypeKind::kDouble ? " + 0" : "");
  }

  constexpr std::string_view kSample = "tarn_cluster_sample";
  worker.Execute(fmt::format(
      "CREATE OR REPLACE TEMP TABLE {} AS SELECT * FROM (SELECT {} FROM ({})) USING SAMPLE {} ROWS",
      kSample, fmt::join(sampled, ", "), scan, kSampleRows));
  const int dimensions = static_cast<int>(keys.size());
  const int bits = GridBits(dimensions, file_count);
  std::string cell = "0";
  for (size_t i = 0; i < keys.size(); ++i) {
    const std::vector<Step> steps =
        LoadSteps(worker, kSample, i, FindField(columns, keys[i])->type, bits);
    cell = fmt::format("({}) * {} + {}", cell, 1 << bits, CoordinateSql(names[i], steps));
  }
  return fmt::format("CAST('[{}]' AS INTEGER[])[{} + 1]",
                     fmt::join(HilbertPlaces(dimensions, bits), ","), cell);
}

}  // namespace tarn::maintain
