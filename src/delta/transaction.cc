#include "delta/transaction.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "base/json.h"
#include "base/json_writer.h"
#include "delta/stats_writer.h"

namespace tarn::delta {
namespace {

constexpr std::string_view kRowTrackingDomain = "delta.rowTracking";

void AppendLine(std::string_view action, std::string_view json, std::string& text) {
  fmt::format_to(std::back_inserter(text), "{{\"{}\":{}}}\n", action, json);
}

void AppendDomain(std::string_view name, std::string_view configuration, std::string& text) {
  JsonWriter json;
  json.BeginObject().Member("domain", name).Member("configuration", configuration);
  AppendLine("domainMetadata", json.Member("removed", false).EndObject().Take(), text);
}

void WritePairs(std::string_view key, std::span<const PartitionValue> pairs, JsonWriter& json) {
  json.Key(key).BeginObject();
  for (const auto& [name, text] : pairs) {
    json.Key(name);
    text.empty() ? json.Raw("null") : json.Value(text);
  }
  json.EndObject();
}

// Leaves the object open.
JsonWriter StartFile(const FileAction& file) {
  JsonWriter json;
  json.BeginObject().Member("path", file.path);
  WritePairs("partitionValues", file.partition_values, json);
  json.Member("size", file.size).Member("dataChange", file.data_change);
  if (!file.tags.empty()) WritePairs("tags", file.tags, json);
  if (const auto& vector = file.deletion_vector) {
    json.Key("deletionVector")
        .BeginObject()
        .Member("storageType", std::string_view(&vector->storage_type, 1))
        .Member("pathOrInlineDv", vector->path_or_inline)
        .Member("offset", vector->offset)
        .Member("sizeInBytes", vector->size_in_bytes)
        .Member("cardinality", vector->cardinality)
        .EndObject();
  }
  json.Member("baseRowId", file.base_row_id)
      .Member("defaultRowCommitVersion", file.default_row_commit_version);
  if (!file.stats.empty()) json.Member("stats", file.stats);
  return json;
}

int64_t HighestRowId(const State& state) {
  const auto domain = Lookup(state.domains, kRowTrackingDomain);
  return domain ? GetInt64(ParseJson(*domain), "rowIdHighWaterMark") : -1;
}

void AppendAdds(std::span<const FileAction> adds, const Shape& shape, const State& latest,
                std::string& text) {
  const bool assigns_ids = shape.AssignsRowIds();
  const int64_t highest_before = assigns_ids ? HighestRowId(latest) : -1;
  int64_t highest = highest_before;
  for (FileAction add : adds) {
    if (assigns_ids && !add.base_row_id) {
      add.base_row_id = highest + 1;
      highest += RecordCount(add.stats).value();
    }
    if (assigns_ids && !add.default_row_commit_version)
      add.default_row_commit_version = latest.version + 1;
    JsonWriter json = StartFile(add);
    json.Member("modificationTime", add.time_ms);
    if (!add.clustering_provider.empty())
      json.Member("clusteringProvider", add.clustering_provider);
    AppendLine("add", json.EndObject().Take(), text);
  }
  if (highest != highest_before)
    AppendDomain(kRowTrackingDomain, fmt::format(R"({{"rowIdHighWaterMark":{}}})", highest), text);
}

bool IsSerializable(const Shape& shape) {
  return Lookup(shape.definition.configuration, "delta.isolationLevel") == "Serializable";
}

std::string CommitInfoJson(const Transaction& transaction, const Shape& shape, int64_t time_ms) {
  JsonWriter json;
  json.BeginObject();
  if (shape.HasCommitTimestamps()) json.Member("inCommitTimestamp", time_ms);
  json.Member("timestamp", time_ms);
  if (!transaction.user.empty()) json.Member("userName", transaction.user);
  json.Member("operation", transaction.operation)
      .Member("operationParameters", transaction.parameters);
  if (transaction.read_version >= 0) json.Member("readVersion", transaction.read_version);
  json.Member("isolationLevel", IsSerializable(shape) ? "Serializable" : "WriteSerializable")
      .Member("isBlindAppend", transaction.blind_append)
      .Member("operationMetrics", transaction.metrics);
  if (shape.TracksRows()) json.Member("tags", StringMap{{"delta.rowTracking.preserved", "true"}});
  return json.Member("engineInfo", "Tarn").Member("txnId", RandomUuid()).EndObject().Take();
}

void AppendShape(const Shape& shape, const State& latest, int64_t time_ms, std::string& text) {
  const Shape* before = latest.shape.get();
  if (before == nullptr || before->protocol != shape.protocol)
    AppendLine("protocol", shape.definition.actions.protocol, text);
  Json metadata = ParseJson(shape.definition.actions.metadata);
  if (before != nullptr && !before->HasCommitTimestamps() && shape.HasCommitTimestamps()) {
    metadata["configuration"][kTimestampsSinceVersionProperty] = fmt::to_string(latest.version + 1);
    metadata["configuration"][kTimestampsSinceTimeProperty] = fmt::to_string(time_ms);
  }
  AppendLine("metaData", ToText(metadata), text);
  if (shape.protocol.Has("clustering") &&
      (!latest.domains.contains(kClusteringDomain) || before->clustering != shape.clustering)) {
    AppendDomain(kClusteringDomain, ClusteringJson(shape.clustering), text);
  }
}

// A file whose rows were only moved loses none, so reading it is no conflict.
void CheckRowsRemain(const State& base, std::span<const CommitPtr> winners,
                     const std::function<bool(const FileAction&)>& was_read) {
  std::unordered_map<Fingerprint, const Commit*> deleters;
  for (const CommitPtr& winner : winners) {
    for (const FileAction& remove : winner->actions.removes) {
      if (remove.data_change) deleters.emplace(remove.key, winner.get());
    }
  }
  if (deleters.empty()) return;
  // A remove need not have statistics, so the file is judged by its add.
  const auto check = [&](const FileAction& add) {
    const auto found = deleters.find(add.key);
    if (found != deleters.end() && was_read(add))
      throw Conflict(*found->second, "deleted rows that this statement read");
  };
  for (const FilePtr& file : base.files) check(*file);
  for (const CommitPtr& winner : winners) std::ranges::for_each(winner->actions.adds, check);
}

}  // namespace

int64_t ApplicationVersion(const State& state, std::string_view application) {
  const auto action = Lookup(state.transactions, application);
  return action ? GetInt64(ParseJson(*action), "version") : 0;
}

std::string EncodeCommit(const Transaction& transaction, const State& latest, int64_t now_ms) {
  const Shape& shape = transaction.shape ? *transaction.shape : *latest.shape;
  const int64_t time_ms =
      shape.HasCommitTimestamps() ? std::max(now_ms, latest.timestamp_ms + 1) : now_ms;
  std::string text;
  AppendLine("commitInfo", CommitInfoJson(transaction, shape, time_ms), text);
  if (transaction.shape) AppendShape(shape, latest, time_ms, text);
  for (const auto& [application, version] : transaction.applications) {
    JsonWriter json;
    json.BeginObject().Member("appId", application).Member("version", version);
    AppendLine("txn", json.EndObject().Take(), text);
  }
  for (const FileAction& remove : transaction.removes) {
    JsonWriter json = StartFile(remove);
    json.Member("deletionTimestamp", time_ms).Member("extendedFileMetadata", true);
    AppendLine("remove", json.EndObject().Take(), text);
  }
  AppendAdds(transaction.adds, shape, latest, text);
  for (const FileAction& file : transaction.change_data)
    AppendLine("cdc", StartFile(file).EndObject().Take(), text);
  return text;
}

Error Conflict(const Commit& winner, std::string_view what) {
  const std::string& operation = winner.actions.commit_info.operation;
  return Error(ErrorCode::kConflict, "a concurrent {:.40} (version {}) {}",
               operation.empty() ? "commit" : operation, winner.version, what)
      .WithHint("run the statement again");
}

void CheckFileConflicts(const State& base, std::span<const CommitPtr> winners,
                        std::span<const FileAction> removes,
                        const std::function<bool(const FileAction&)>& was_read) {
  if (winners.empty()) return;
  std::unordered_set<Fingerprint> changed;
  for (const FileAction& remove : removes) changed.insert(remove.key);
  const auto is_changed = [&](const FileAction& file) { return changed.contains(file.key); };
  const auto is_new_and_read = [&](const FileAction& add) {
    return add.data_change && was_read(add);
  };
  for (const CommitPtr& winner : winners) {
    const ActionBatch& actions = winner->actions;
    if (std::ranges::any_of(actions.removes, is_changed) ||
        std::ranges::any_of(actions.adds, is_changed)) {
      throw Conflict(*winner, "changed a file that this statement changes");
    }
    // A blind append can be taken to have come after this transaction.
    const bool comes_after = actions.commit_info.blind_append && !IsSerializable(*base.shape);
    if (was_read && !comes_after && std::ranges::any_of(actions.adds, is_new_and_read))
      throw Conflict(*winner, "wrote rows that this statement should have read");
  }
  if (was_read) CheckRowsRemain(base, winners, was_read);
}

}  // namespace tarn::delta
