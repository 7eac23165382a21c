#include "delta/protocol.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/json.h"
#include "base/json_writer.h"

namespace tarn::delta {
namespace {

// What delta-rs 1.6 can do with a table that has a feature. The interop tests check it.
enum class DeltaRs : uint8_t { kWrites, kReads, kNothing };

struct Feature {
  std::string_view name;
  int reader_version;  // the lowest that can have it
  int writer_version;
  std::string_view since;  // no earlier release of Delta Lake for Spark has it
  DeltaRs delta_rs;
  std::string_view needs;
};

// The features that Tarn honours. A table with any other is not written to.
constexpr auto kFeatures = std::to_array<Feature>({
    {"appendOnly", 1, 2, "0.1", DeltaRs::kWrites},
    {"invariants", 1, 2, "0.1", DeltaRs::kWrites},
    {"checkConstraints", 1, 3, "0.8", DeltaRs::kWrites},
    {"generatedColumns", 1, 4, "1.0", DeltaRs::kWrites},
    {"changeDataFeed", 1, 4, "2.0", DeltaRs::kWrites},
    {"columnMapping", 2, 5, "1.2", DeltaRs::kWrites},
    {"identityColumns", 1, 6, "3.3", DeltaRs::kReads},  // by adding no rows to such a column
    {"allowColumnDefaults", 1, 7, "3.1", DeltaRs::kReads},
    {"domainMetadata", 1, 7, "3.0", DeltaRs::kReads},
    {"clustering", 1, 7, "3.1", DeltaRs::kReads, "domainMetadata"},
    {"rowTracking", 1, 7, "3.2", DeltaRs::kReads, "domainMetadata"},
    {"inCommitTimestamp", 1, 7, "3.3", DeltaRs::kReads},
    {"icebergCompatV1", 1, 7, "3.0", DeltaRs::kReads, "columnMapping"},
    {"icebergCompatV2", 1, 7, "3.1", DeltaRs::kReads, "columnMapping"},
    {"icebergCompatV3", 1, 7, "4.0", DeltaRs::kReads, "columnMapping"},
    {"materializePartitionColumns", 1, 7, "4.0", DeltaRs::kReads},
    {"checkpointProtection", 1, 7, "4.0", DeltaRs::kReads},
    {"deletionVectors", 3, 7, "2.3", DeltaRs::kWrites},
    {"timestampNtz", 3, 7, "2.4", DeltaRs::kWrites},
    {"v2Checkpoint", 3, 7, "3.0", DeltaRs::kWrites},
    {"vacuumProtocolCheck", 3, 7, "3.2", DeltaRs::kNothing},
    {"typeWidening", 3, 7, "4.0", DeltaRs::kNothing},
    {"typeWidening-preview", 3, 7, "3.2", DeltaRs::kNothing},
    {"variantType", 3, 7, "4.0", DeltaRs::kWrites},
    {"variantType-preview", 3, 7, "4.0", DeltaRs::kWrites},
    {"variantShredding", 3, 7, "4.0", DeltaRs::kNothing, "variantType"},
    {"variantShredding-preview", 3, 7, "4.0", DeltaRs::kNothing},
});

const Feature& GetFeature(std::string_view name) {
  const auto* found = std::ranges::find(kFeatures, AsciiLower(name),
                                        [](const Feature& f) { return AsciiLower(f.name); });
  if (found != kFeatures.end()) return *found;
  throw Error(ErrorCode::kUnsupported, "Tarn cannot write to a Delta table with the feature {}",
              name)
      .WithHint("write to it with an engine that has the feature, or drop the feature there");
}

void AddImplied(int reader_version, int writer_version, FeatureSet& features) {
  if (writer_version >= Protocol::kListingWriter) return;
  for (const Feature& feature : kFeatures) {
    if (feature.reader_version <= reader_version && feature.writer_version <= writer_version)
      features.emplace(feature.name);
  }
}

bool DefeatsPyArrow(const Feature& feature) {
  return feature.name == "columnMapping" || feature.name == "deletionVectors" ||
         feature.name == "v2Checkpoint";
}

// Names the clients that lack one of `features`, which is not empty.
std::string ClientsWithout(const std::vector<Feature>& features, DeltaRs too_little) {
  const std::string_view since = std::ranges::max(features, {}, &Feature::since).since;
  const bool delta_rs = std::ranges::max(features, {}, &Feature::delta_rs).delta_rs >= too_little;
  std::vector<std::string_view> names;
  for (const Feature& feature : features) names.push_back(feature.name);
  return fmt::format("{}, such as Spark with Delta Lake before {}{}", fmt::join(names, " or "),
                     since, delta_rs ? " and delta-rs 1.6" : "");
}

}  // namespace

Protocol ParseProtocol(std::string_view json) try {
  const Json action = ParseJson(json);
  Protocol protocol{.reader_version = GetInt32(action, "minReaderVersion"),
                    .writer_version = FindInt32(action, "minWriterVersion").value_or(1)};
  for (const char* key : {"readerFeatures", "writerFeatures"}) {
    for (const std::string& name : FindStrings(action, key)) protocol.features.insert(name);
  }
  AddImplied(protocol.reader_version, protocol.writer_version, protocol.features);
  return protocol;
} catch (const Error& error) {
  throw Error(ErrorCode::kCorrupt, "the log's protocol action is damaged: {}", error.message())
      .WithHint("restore the files of _delta_log from a backup");
}

std::string ToJson(const Protocol& protocol) {
  JsonWriter json;
  json.BeginObject()
      .Member("minReaderVersion", int64_t{protocol.reader_version})
      .Member("minWriterVersion", int64_t{protocol.writer_version});
  if (protocol.reader_version >= Protocol::kListingReader) {
    json.Key("readerFeatures").BeginArray();
    for (const std::string& name : protocol.features) {
      if (GetFeature(name).reader_version > 1) json.Value(name);
    }
    json.EndArray();
  }
  if (protocol.writer_version >= Protocol::kListingWriter)
    json.Key("writerFeatures").Array(protocol.features);
  return json.EndObject().Take();
}

std::string_view FeatureName(std::string_view name) { return GetFeature(name).name; }

void CheckWriterProtocol(const Protocol& protocol) {
  if (protocol.writer_version > Protocol::kListingWriter) {
    throw Error(ErrorCode::kUnsupported,
                "the table needs Delta writer version {}, and Tarn writes 1 to {}",
                protocol.writer_version, Protocol::kListingWriter)
        .WithHint("upgrade Tarn");
  }
  for (const std::string& name : protocol.features) GetFeature(name);
}

Protocol Upgraded(const Protocol& protocol, const Protocol& wanted) {
  Protocol result{.reader_version = std::max(protocol.reader_version, wanted.reader_version),
                  .writer_version = std::max(protocol.writer_version, wanted.writer_version),
                  .features = protocol.features};
  FeatureSet names = wanted.features;
  AddImplied(wanted.reader_version, wanted.writer_version, names);
  for (std::string_view name : names) {
    for (; !name.empty() && !result.Has(name); name = GetFeature(name).needs) {
      const Feature& feature = GetFeature(name);
      result.features.emplace(name);
      result.reader_version = std::max(result.reader_version, feature.reader_version);
      result.writer_version = std::max(result.writer_version, feature.writer_version);
    }
  }
  if (result.reader_version >= Protocol::kListingReader)
    result.writer_version = Protocol::kListingWriter;
  // Reader version 2 means column mapping, so a list must say so.
  if (result.writer_version >= Protocol::kListingWriter && result != protocol &&
      (protocol.reader_version == 2 || result.reader_version == 2)) {
    result.features.emplace("columnMapping");
  }
  AddImplied(result.reader_version, result.writer_version, result.features);
  return result;
}

std::vector<std::string> UpgradeNotices(const Protocol& before, const Protocol& after) {
  if (before == after) return {};
  std::vector<Feature> for_readers;
  std::vector<Feature> for_writers;
  for (const std::string& name : after.features) {
    if (before.Has(name)) continue;
    const Feature& feature = for_writers.emplace_back(GetFeature(name));
    if (feature.reader_version > 1) for_readers.push_back(feature);
  }
  std::vector<std::string> notices = {fmt::format(
      "The table's Delta protocol is upgraded to reader version {} and writer version {}, from {} "
      "and {}. The upgrade is one-way: unsetting a property does not undo it.",
      after.reader_version, after.writer_version, before.reader_version, before.writer_version)};
  if (!for_readers.empty()) {
    notices.push_back(fmt::format("It shuts out Delta readers that lack {}.",
                                  ClientsWithout(for_readers, DeltaRs::kNothing)));
    if (std::ranges::any_of(for_readers, DefeatsPyArrow)) {
      notices.emplace_back(
          "delta-rs 1.6 reads such a table with QueryBuilder, but its to_pyarrow_table and "
          "to_pandas fail, or return NULL for mapped columns.");
    }
  } else if (after.reader_version > before.reader_version) {
    notices.push_back(fmt::format("It shuts out Delta readers that lack reader version {}.",
                                  after.reader_version));
  } else {
    notices.emplace_back("It shuts out no reader.");
  }
  if (!for_writers.empty()) {
    notices.push_back(fmt::format("It shuts out Delta writers that lack {}.",
                                  ClientsWithout(for_writers, DeltaRs::kReads)));
  }
  return notices;
}

}  // namespace tarn::delta
