#include "delta/properties.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/split.h"
#include "delta/partition_value.h"
#include "delta/shape.h"

namespace tarn::delta {
namespace {

enum class Kind : uint8_t { kChoice, kInteger, kInterval, kText, kInternal };

struct Property {
  std::string_view key;
  Kind kind = Kind::kChoice;
  std::string_view choices = "true, false";
  std::string_view feature;  // which any choice but the last needs
  int64_t least = 1;
};

constexpr Property Flag(std::string_view key, std::string_view feature = "") {
  return {.key = key, .feature = feature};
}

constexpr auto kProperties = std::to_array<Property>({
    Flag("delta.appendOnly", "appendOnly"),
    Flag("delta.autoOptimize"),
    Flag("delta.autoOptimize.optimizeWrite"),
    Flag("delta.checkpoint.writeStatsAsJson"),
    Flag("delta.checkpoint.writeStatsAsStruct"),
    Flag("delta.enableChangeDataFeed", "changeDataFeed"),
    Flag("delta.enableDeletionVectors", "deletionVectors"),
    Flag("delta.enableExpiredLogCleanup"),
    Flag("delta.enableFullRetentionRollback"),
    Flag("delta.enableIcebergCompatV1", "icebergCompatV1"),
    Flag("delta.enableIcebergCompatV2", "icebergCompatV2"),
    Flag("delta.enableIcebergCompatV3", "icebergCompatV3"),
    Flag("delta.enableInCommitTimestamps", "inCommitTimestamp"),
    Flag("delta.enableMaterializePartitionColumnsFeature", "materializePartitionColumns"),
    Flag("delta.enableRowTracking", "rowTracking"),
    Flag("delta.enableTypeWidening", "typeWidening"),
    Flag("delta.enableVariantShredding", "variantShredding"),
    Flag("delta.randomizeFilePrefixes"),
    Flag("delta.rowTrackingSuspended"),
    Flag("delta.writePartitionColumnsToParquet"),
    {"delta.autoOptimize.autoCompact", Kind::kChoice, "true, auto, false"},
    {"delta.checkpointPolicy", Kind::kChoice, "v2, classic", "v2Checkpoint"},
    {"delta.columnMapping.mode", Kind::kChoice, "name, id, none", "columnMapping"},
    {"delta.isolationLevel", Kind::kChoice, "Serializable, WriteSerializable"},
    {"delta.universalFormat.enabledFormats", Kind::kChoice, "iceberg, "},
    {kReaderVersionProperty, Kind::kChoice, "1, 2, 3"},
    {kWriterVersionProperty, Kind::kChoice, "1, 2, 3, 4, 5, 6, 7"},
    {"delta.checkpointInterval", Kind::kInteger},
    {.key = "delta.dataSkippingNumIndexedCols", .kind = Kind::kInteger, .least = -1},
    {"delta.dataSkippingStringPrefixLength", Kind::kInteger},
    {"delta.randomPrefixLength", Kind::kInteger},
    {"delta.checkpointRetentionDuration", Kind::kInterval},
    {"delta.deletedFileRetentionDuration", Kind::kInterval},
    {"delta.logRetentionDuration", Kind::kInterval},
    {"delta.setTransactionRetentionDuration", Kind::kInterval},
    {"delta.dataSkippingStatsColumns", Kind::kText},
    {"delta.targetFileSize", Kind::kText},
    {"delta.columnMapping.maxColumnId", Kind::kInternal},
    {"delta.requireCheckpointProtectionBeforeVersion", Kind::kInternal},
    {kRowIdColumnProperty, Kind::kInternal},
    {kRowVersionColumnProperty, Kind::kInternal},
    {kTimestampsSinceTimeProperty, Kind::kInternal},
    {kTimestampsSinceVersionProperty, Kind::kInternal},
});

const Property* FindProperty(std::string_view key) {
  const auto* found = std::ranges::find(kProperties, AsciiLower(key),
                                        [](const Property& p) { return AsciiLower(p.key); });
  return found == kProperties.end() ? nullptr : found;
}

std::vector<std::string_view> SplitTrimmed(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (const std::string_view part : Split(text, separator)) parts.push_back(Trim(part));
  return parts;
}

// Spark takes less than ParseDurationMs does, and fails on a table that holds anything else.
bool IsSparkInterval(std::string_view lower) {
  constexpr auto kUnits = std::to_array<std::string_view>(
      {"microsecond", "millisecond", "second", "minute", "hour", "day", "week"});
  std::vector<std::string_view> words = SplitTrimmed(lower, ' ');
  std::erase(words, "");
  if (!words.empty() && words[0] == "interval") words.erase(words.begin());
  if (words.empty() || words.size() % 2 != 0) return false;
  for (size_t i = 0; i < words.size(); i += 2) {
    std::string_view unit = words[i + 1];
    if (unit.ends_with('s')) unit.remove_suffix(1);
    if (ParseInteger<int32_t>(words[i]) < 0 || std::ranges::count(kUnits, unit) == 0) return false;
  }
  return true;
}

std::string CanonicalValue(const Property& property, std::string_view value) {
  const std::string lower = AsciiLower(Trim(value));
  std::string expected;
  if (property.kind == Kind::kChoice) {
    for (const std::string_view choice : SplitTrimmed(property.choices, ',')) {
      if (AsciiLower(choice) == lower) return std::string(choice);
      expected += fmt::format("{}'{}'", expected.empty() ? "" : " or ", choice);
    }
  } else if (property.kind == Kind::kInteger) {
    if (ParseInteger<int32_t>(lower) >= property.least) return lower;
    expected = fmt::format("a whole number of at least {}", property.least);
  } else if (property.kind == Kind::kInterval) {
    if (IsSparkInterval(lower)) return std::string(Trim(value));
    expected = "an interval such as 'interval 7 days', in weeks or smaller units";
  } else {
    if (property.key == "delta.targetFileSize") ParseByteSize(value);
    return std::string(value);
  }
  throw Error(ErrorCode::kInvalidArgument, "the property {} cannot be '{:.80}'", property.key,
              value)
      .WithHint("it takes " + expected);
}

}  // namespace

std::string CanonicalKey(std::string_view key) {
  const std::string lower = AsciiLower(key);
  if (lower.starts_with(kConstraintPrefix)) {
    throw Error(ErrorCode::kInvalidArgument, "the property {} belongs to a constraint", key)
        .WithHint("use ALTER TABLE ... ADD CONSTRAINT or DROP CONSTRAINT");
  }
  if (lower.starts_with(kFeaturePrefix))
    return fmt::format("{}{}", kFeaturePrefix, FeatureName(key.substr(kFeaturePrefix.size())));
  const Property* property = FindProperty(key);
  if (property != nullptr && property->kind == Kind::kInternal) {
    throw Error(ErrorCode::kInvalidArgument, "the property {} is kept by Delta's writers",
                property->key)
        .WithHint("leave it out");
  }
  return std::string(property == nullptr ? key : property->key);
}

std::pair<std::string, std::string> CanonicalProperty(std::string_view key,
                                                      std::string_view value) {
  const std::string name = CanonicalKey(key);
  if (name.starts_with(kFeaturePrefix))
    return {name, CanonicalValue({.key = name, .choices = "supported, enabled"}, value)};
  if (const Property* property = FindProperty(name))
    return {name, CanonicalValue(*property, value)};
  if (AsciiLower(name).starts_with("delta.")) {
    throw Error(ErrorCode::kInvalidArgument, "{:.200} is not a Delta property that Tarn knows", key)
        .WithHint("check its spelling; a property of your own must not start with 'delta.'");
  }
  if (name == kTimeZoneProperty) CheckTimeZone(value);
  return {name, std::string(value)};
}

FeatureSet FeaturesFor(const StringMap& configuration) {
  FeatureSet features;
  for (const auto& [key, value] : configuration) {
    if (key.starts_with(kConstraintPrefix)) features.emplace("checkConstraints");
    const auto* property = std::ranges::find(kProperties, key, &Property::key);
    if (property == kProperties.end() || property->feature.empty()) continue;
    std::vector<std::string_view> active = SplitTrimmed(property->choices, ',');
    active.pop_back();
    if (std::ranges::count(active, AsciiLower(value)) > 0) features.emplace(property->feature);
  }
  return features;
}

}  // namespace tarn::delta
