#include "table/iceberg_history.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "schema/string_bounds.h"

namespace tarn::table {
namespace {

constexpr std::string_view kOperationKey = "tarn.operation";
constexpr std::string_view kUserKey = "tarn.user";
constexpr std::string_view kParameterPrefix = "tarn.parameter.";
constexpr std::string_view kMetricPrefix = "tarn.metric.";
// Every load of the table carries every summary.
constexpr size_t kLongestParameter = 1000;

// In the order of Operation.
constexpr auto kOperationNames =
    std::to_array<std::string_view>({"CREATE TABLE", "WRITE", "WRITE", "DELETE", "UPDATE", "MERGE",
                                     "OPTIMIZE", "REORG", "VACUUM START", "VACUUM END"});

bool IsStandardMetric(std::string_view key) {
  return std::ranges::any_of(std::array{"added-", "deleted-", "removed-", "total-", "manifests-"},
                             [&](const char* prefix) { return key.starts_with(prefix); });
}

HistoryEntry ToEntry(const iceberg::Snapshot& snapshot) {
  const auto text = [&](std::string_view key) {
    return Lookup(snapshot.summary, key).value_or("");
  };
  HistoryEntry entry{.version = snapshot.snapshot_id,
                     .timestamp_ms = snapshot.timestamp_ms,
                     .user = std::string(text(kUserKey)),
                     .operation = std::string(text(kOperationKey))};
  if (entry.operation.empty()) entry.operation = text("operation");
  entry.engine = Trim(fmt::format("{} {}", text("engine-name"), text("engine-version")));
  for (const auto& [key, value] : snapshot.summary) {
    if (key.starts_with(kParameterPrefix)) {
      entry.parameters.emplace(key.substr(kParameterPrefix.size()), value);
    } else if (key.starts_with(kMetricPrefix)) {
      entry.metrics.emplace(key.substr(kMetricPrefix.size()), value);
    } else if (IsStandardMetric(key)) {
      entry.metrics.emplace(key, value);
    }
  }
  return entry;
}

}  // namespace

StringMap StatementSummary(std::string_view operation, std::string_view user,
                           const StringMap& parameters, const StringMap& metrics) {
  StringMap summary = {{"engine-name", "Tarn"}};
  summary.emplace(kOperationKey, operation);
  if (!user.empty()) summary.emplace(kUserKey, user);
  for (const auto& [key, value] : parameters) {
    summary.emplace(std::string(kParameterPrefix) + key, Utf16Prefix(value, kLongestParameter));
  }
  for (const auto& [key, value] : metrics) summary.emplace(std::string(kMetricPrefix) + key, value);
  return summary;
}

StringMap StatementSummary(const Change& change) {
  const std::string_view usual = kOperationNames.at(static_cast<size_t>(change.operation));
  return StatementSummary(change.history_name.empty() ? usual : change.history_name, change.user,
                          change.parameters, change.metrics);
}

bool IsMaintenance(const iceberg::Snapshot& snapshot) {
  return snapshot.summary.contains(kOperationKey) &&
         Lookup(snapshot.summary, "operation") == "replace";
}

std::vector<HistoryEntry> IcebergHistory(const iceberg::TableMetadata& table, int64_t limit) {
  std::vector<const iceberg::Snapshot*> snapshots;
  for (const auto& snapshot : std::views::reverse(table.snapshots)) snapshots.push_back(&*snapshot);
  std::ranges::stable_sort(snapshots, std::greater(), [](const iceberg::Snapshot* snapshot) {
    return std::pair(snapshot->sequence_number, snapshot->timestamp_ms);
  });
  std::vector<HistoryEntry> history;
  for (const iceberg::Snapshot* snapshot : snapshots) {
    if (std::ssize(history) >= limit) break;
    history.push_back(ToEntry(*snapshot));
  }
  return history;
}

}  // namespace tarn::table
