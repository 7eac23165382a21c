#include <simdjson.h>

#include "base/error.h"
#include "base/text.h"
#include "delta/actions.h"

namespace tarn::delta {
namespace {

using simdjson::dom::element;
using simdjson::dom::object;

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

template <typename T>
std::optional<T> Find(const object& parent, std::string_view key) {
  element member;
  if (parent[key].get(member) != simdjson::SUCCESS || member.is_null()) return std::nullopt;
  T value{};
  if (member.get(value) != simdjson::SUCCESS) {
    throw Error(ErrorCode::kCorrupt, "an action's '{}' has the wrong type", key);
  }
  return value;
}

template <typename T>
T Get(const object& parent, std::string_view key) {
  if (const auto value = Find<T>(parent, key)) return *value;
  throw Error(ErrorCode::kCorrupt, "an action lacks its '{}'", key);
}

// commitInfo is free-form, so nothing in it is an error. Its parameters are often quoted numbers.
std::optional<int64_t> LenientInteger(simdjson::simdjson_result<element> member) {
  if (int64_t number = 0; member.get(number) == simdjson::SUCCESS) return number;
  if (std::string_view text; member.get(text) == simdjson::SUCCESS) return ParseInteger(text);
  return std::nullopt;
}

CommitInfo ParseCommitInfo(element action) {
  CommitInfo info{.in_commit_timestamp_ms = LenientInteger(action["inCommitTimestamp"])};
  if (std::string_view name; action["operation"].get(name) == simdjson::SUCCESS)
    info.operation = name;
  info.json = simdjson::minify(action);
  if (action["isBlindAppend"].get(info.blind_append) != simdjson::SUCCESS) {
    // delta-rs does not say.
    std::string_view mode;
    info.blind_append = info.operation == "WRITE" &&
                        action["operationParameters"]["mode"].get(mode) == simdjson::SUCCESS &&
                        mode == "Append";
  }
  if (info.operation == "VACUUM START") {
    const auto parameters = action["operationParameters"];
    info.vacuum_retention_ms =
        LenientInteger(parameters["specifiedRetentionMillis"])
            .value_or(LenientInteger(parameters["defaultRetentionMillis"]).value_or(0));
  }
  return info;
}

FileAction ParseFileAction(const object& action, ActionBatch& batch) {
  FileAction file = batch.NewFileAction(Get<std::string_view>(action, "path"));
  file.data_change = Find<bool>(action, "dataChange").value_or(true);
  if (const auto vector = Find<object>(action, "deletionVector")) {
    const auto storage_type = Get<std::string_view>(*vector, "storageType");
    file.deletion_vector = DeletionVector{
        .storage_type = storage_type.size() == 1 ? storage_type[0] : '?',
        .path_or_inline = batch.Keep(Get<std::string_view>(*vector, "pathOrInlineDv")),
        .offset = Find<int64_t>(*vector, "offset"),
        .size_in_bytes = Get<int64_t>(*vector, "sizeInBytes"),
        .cardinality = Get<int64_t>(*vector, "cardinality")};
  }
  return file;
}

std::span<const PartitionValue> ParsePairs(const object& action, std::string_view key,
                                           std::string_view noun, ActionBatch& batch) {
  const auto map = Find<object>(action, key);
  if (!map) return {};
  std::vector<PartitionValue> values;
  for (const auto [column, value] : *map) {
    std::string_view text;
    if (value.get(text) != simdjson::SUCCESS && !value.is_null()) {
      throw Error(ErrorCode::kCorrupt, "the value of {} {} is not a string", noun, column);
    }
    values.push_back({.column = batch.Keep(column), .text = batch.Keep(text)});
  }
  return batch.Keep(values);
}

FileAction ParseAdd(const object& action, ActionBatch& batch) {
  FileAction file = ParseFileAction(action, batch);
  file.size = Get<int64_t>(action, "size");
  file.stats = batch.Keep(Find<std::string_view>(action, "stats").value_or(""));
  file.base_row_id = Find<int64_t>(action, "baseRowId");
  file.partition_values = ParsePairs(action, "partitionValues", "partition column", batch);
  return file;
}

void ParseDetails(const object& action, std::string_view time, FileAction& file,
                  ActionBatch& batch) {
  file.path = batch.Keep(Get<std::string_view>(action, "path"));
  file.time_ms = LenientInteger(action[time]).value_or(0);
  file.tags = ParsePairs(action, "tags", "tag", batch);
  file.clustering_provider =
      batch.Keep(Find<std::string_view>(action, "clusteringProvider").value_or(""));
  file.default_row_commit_version = Find<int64_t>(action, "defaultRowCommitVersion");
}

// Completes the action that ParseLine has just read, or reads one that only writers need.
void ParseForWriters(const object& line, std::string_view name, ActionBatch& batch) {
  if (name == "add") {
    ParseDetails(Get<object>(line, name), "modificationTime", batch.adds.back(), batch);
  } else if (name == "remove") {
    const auto action = Get<object>(line, name);
    FileAction& file = batch.removes.back();
    ParseDetails(action, "deletionTimestamp", file, batch);
    file.size = Find<int64_t>(action, "size").value_or(0);
    file.base_row_id = Find<int64_t>(action, "baseRowId");
    file.partition_values = ParsePairs(action, "partitionValues", "partition column", batch);
  } else if (name == "cdc") {
    batch.change_data.push_back(ParseFileAction(Get<object>(line, name), batch));
  } else if (name == "txn") {
    const auto action = Get<object>(line, name);
    batch.transactions[std::string(Get<std::string_view>(action, "appId"))] =
        simdjson::minify(action);
  } else if (name == "domainMetadata") {
    const auto action = Get<object>(line, name);
    auto& configuration = batch.domains[std::string(Get<std::string_view>(action, "domain"))];
    configuration = Find<std::string_view>(action, "configuration").value_or("");
    if (Find<bool>(action, "removed").value_or(false)) configuration.reset();
  }
}

void ParseLine(const object& line, Wanted wanted, ActionBatch& batch) {
  for (const auto [name, action] : line) {
    if (action.is_null()) continue;
    if (name == "add" && wanted != Wanted::kAllButFiles) {
      batch.adds.push_back(ParseAdd(Get<object>(line, name), batch));
    } else if (name == "remove" && wanted != Wanted::kAllButFiles) {
      batch.removes.push_back(ParseFileAction(Get<object>(line, name), batch));
    } else if (name == "protocol") {
      batch.table_actions.protocol = simdjson::minify(action);
    } else if (name == "metaData") {
      batch.table_actions.metadata = simdjson::minify(action);
    } else if (name == "commitInfo") {
      batch.commit_info = ParseCommitInfo(action);
    } else if (name == "sidecar") {
      const auto sidecar = Get<object>(line, name);
      batch.AddSidecar(Get<std::string_view>(sidecar, "path"),
                       Get<int64_t>(sidecar, "sizeInBytes"));
    }
    if (wanted == Wanted::kEverything) ParseForWriters(line, name, batch);
  }
}

std::string Fault(std::string_view line, simdjson::error_code error) {
  if (error == simdjson::UTF8_ERROR || line.find('\0') != std::string_view::npos)
    return "is not UTF-8";
  if (line.find("}\r{") != std::string_view::npos) return "ends in CR, with no LF";
  return fmt::format("is not a JSON object ({})", simdjson::error_message(error));
}

}  // namespace

void ParseActions(std::string_view text, Wanted wanted, ActionBatch& batch) {
  simdjson::dom::parser parser;
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  while (!text.empty()) {
    const size_t end = std::min(text.find('\n'), text.size() - 1);
    const std::string_view line = Trim(text.substr(0, end + 1));
    text.remove_prefix(end + 1);
    if (line.empty()) continue;
    if (wanted == Wanted::kAllButFiles &&
        (line.starts_with(R"({"add":{)") || line.starts_with(R"({"remove":{)"))) {
      continue;
    }
    // simdjson reads a little past the end, so only the last lines need copying.
    const bool copy = text.size() < simdjson::SIMDJSON_PADDING;
    object parsed;
    if (const auto error = parser.parse(line.data(), line.size(), copy).get(parsed)) {
      throw Error(ErrorCode::kCorrupt, "the line that starts {:?} {}", line.substr(0, 60),
                  Fault(line, error));
    }
    ParseLine(parsed, wanted, batch);
  }
}

}  // namespace tarn::delta
