#include "publish/view.h"

#include "base/error.h"
#include "publish/warnings.h"

namespace tarn::publish {
namespace {

constexpr std::string_view kStatePrefix = "tarn.state.";
constexpr std::string_view kWarningPrefix = "tarn.warning.";

constexpr std::string_view kTableId = "tarn.state.table-id";
constexpr std::string_view kFirstTableId = "tarn.state.first-table-id";
constexpr std::string_view kWitnessName = "tarn.state.witness";
constexpr std::string_view kWitnessTag = "tarn.state.witness-tag";
constexpr std::string_view kWitnessFingerprint = "tarn.state.witness-fingerprint";
constexpr std::string_view kDefinition = "tarn.state.definition";
constexpr std::string_view kChosenTimeZone = "tarn.state.time-zone";
constexpr std::string_view kHistoryMs = "tarn.state.history-ms";
constexpr std::string_view kHistorySnapshots = "tarn.state.history-snapshots";
constexpr std::string_view kSourcePrefix = "tarn.state.source.";

void ReadProperties(View& view) {
  const StringMap& properties = view.metadata.properties;
  const auto text = [&](std::string_view key) {
    if (const auto value = Lookup(properties, key)) return std::string(*value);
    throw Error(ErrorCode::kInvalidArgument, "it lacks the property {}", key);
  };
  const auto number = [&](std::string_view key) {
    if (const auto value = ParseInteger(text(key)); value >= 0) return *value;
    throw Error(ErrorCode::kInvalidArgument, "its property {} is not a count", key);
  };
  view.bookmark = {.version = number(kDeltaVersionProperty),
                   .timestamp_ms = number(kDeltaTimestampProperty),
                   .table_id = text(kTableId),
                   .witness_name = text(kWitnessName),
                   .witness_tag = text(kWitnessTag),
                   .witness_fingerprint =
                       Fingerprint::FromHex(text(kWitnessFingerprint)).value_or(Fingerprint())};
  view.first_table_id = Lookup(properties, kFirstTableId).value_or(view.bookmark.table_id);
  view.definition_url = text(kDefinition);
  view.chosen_time_zone = Lookup(properties, kChosenTimeZone).value_or("");
  if (properties.contains(kHistoryMs)) {
    view.history_ms = number(kHistoryMs);
    view.history_snapshots = number(kHistorySnapshots);
  }
  view.names = NameMapping::Parse(text(kNameMappingProperty));
  for (const auto& [key, value] : properties) {
    if (key.starts_with(kWarningPrefix)) view.warnings[key.substr(kWarningPrefix.size())] = value;
    if (key.starts_with(kSourcePrefix)) view.sources.push_back(value);
  }
}

Error Damaged(const Context& context, std::string_view url, std::string_view problem) {
  return Error(ErrorCode::kCorrupt, "{} is damaged: {}", url, problem)
      .WithHint(fmt::format("delete {} and sync again", context.output.url()));
}

}  // namespace

int64_t View::Total(std::string_view key) const {
  if (!HasSnapshot()) return 0;
  return ParseInteger(Lookup(metadata.snapshots.back()->summary, key).value_or("")).value_or(0);
}

std::optional<View> LoadView(const Context& context, const MetadataFile& file) {
  const std::optional<std::string> json = context.store.Get(file.url);
  if (!json) return std::nullopt;
  try {
    View view{.file = file, .metadata = iceberg::ParseTableMetadata(*json)};
    ReadProperties(view);
    if (!view.HasSnapshot() ||
        view.metadata.CurrentSnapshot() != &*view.metadata.snapshots.back()) {
      throw Error(ErrorCode::kInvalidArgument, "its last snapshot is not the current one");
    }
    return view;
  } catch (const Error& error) {
    throw Damaged(context, file.url, error.message());
  }
}

void LoadDetails(const Context& context, const Manifests& known, View& view) {
  if (view.layout || !view.HasSnapshot()) return;
  view.manifests = LoadManifests(context, *view.metadata.snapshots.back(), known);
  const std::string lines = LoadOwnFile(context, view.definition_url);
  try {
    delta::ActionBatch batch(context.options.table);
    delta::ParseActions(lines, delta::Wanted::kAllButFiles, batch);
    view.layout = PlanLayout(delta::ParseDefinition(batch.table_actions), view.names).layout;
  } catch (const Error& error) {
    throw Damaged(context, view.definition_url, error.message());
  }
  if (!view.layout)
    throw Damaged(context, view.file.url, "its name mapping does not fit its columns");
}

void StoreInProperties(View& view) {
  StringMap& properties = view.metadata.properties;
  std::erase_if(properties, [](const auto& property) {
    return property.first.starts_with(kStatePrefix) || property.first.starts_with(kWarningPrefix);
  });
  const auto set = [&](std::string_view key, const auto& value) {
    properties[std::string(key)] = fmt::to_string(value);
  };
  set(kDeltaVersionProperty, view.bookmark.version);
  set(kDeltaTimestampProperty, view.bookmark.timestamp_ms);
  set(kTableId, view.bookmark.table_id);
  if (view.first_table_id != view.bookmark.table_id) set(kFirstTableId, view.first_table_id);
  set(kWitnessName, view.bookmark.witness_name);
  set(kWitnessTag, view.bookmark.witness_tag);
  set(kWitnessFingerprint, view.bookmark.witness_fingerprint.Hex());
  set(kDefinition, view.definition_url);
  if (!view.chosen_time_zone.empty()) set(kChosenTimeZone, view.chosen_time_zone);
  if (view.history_ms) {
    set(kHistoryMs, *view.history_ms);
    set(kHistorySnapshots, view.history_snapshots);
  }
  if (view.warnings.contains(warning::kNewEncodings))
    set("read.parquet.vectorization.enabled", "false");
  for (size_t i = 0; i < view.sources.size(); ++i) {
    set(fmt::format("{}{}", kSourcePrefix, i), view.sources[i]);
  }
  set(kNameMappingProperty, view.names.ToJsonText());
  for (const auto& [topic, text] : view.warnings) set(std::string(kWarningPrefix) + topic, text);
}

Publication Describe(const View& view) {
  Publication publication{.metadata_location = view.file.url,
                          .metadata = view.metadata,
                          .delta_version = view.bookmark.version,
                          .delta_timestamp_ms = view.bookmark.timestamp_ms,
                          .data_files = view.Total("total-data-files"),
                          .delete_files = view.Total("total-delete-files"),
                          .copied_files = view.Total(kCopiedFilesSummary),
                          .copied_bytes = view.Total(kCopiedBytesSummary),
                          .sources = view.sources};
  for (const auto& [topic, text] : view.warnings) publication.warnings.push_back(text);
  return publication;
}

}  // namespace tarn::publish
