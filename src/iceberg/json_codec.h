// JSON for the parts of a table's or a view's metadata (the specification's Appendix C). Parsing
// throws kInvalidArgument, naming the member at fault.
#pragma once
#include <nlohmann/json_fwd.hpp>

#include <initializer_list>
#include <string>
#include <string_view>

#include "base/json_writer.h"
#include "iceberg/table_metadata.h"
#include "iceberg/view_metadata.h"

namespace tarn::iceberg {

Schema ParseSchema(const nlohmann::json& json);
PartitionSpec ParsePartitionSpec(const nlohmann::json& json);
std::vector<PartitionField> ParsePartitionFields(const nlohmann::json& array);
SortOrder ParseSortOrder(const nlohmann::json& json);
Snapshot ParseSnapshot(const nlohmann::json& json);
SnapshotRef ParseSnapshotRef(const nlohmann::json& json);
StatisticsFile ParseStatisticsFile(const nlohmann::json& json);
StatisticsFile ParsePartitionStatisticsFile(const nlohmann::json& json);
EncryptedKey ParseEncryptedKey(const nlohmann::json& json);
ViewVersion ParseViewVersion(const nlohmann::json& json);

void Write(const TableMetadata& metadata, JsonWriter& out);
void Write(const ViewMetadata& metadata, JsonWriter& out);
void Write(const PartitionSpec& spec, JsonWriter& out);
void Write(const SortOrder& order, JsonWriter& out);
void Write(const SnapshotRef& ref, JsonWriter& out);
void Write(const StatisticsFile& file, JsonWriter& out);
void Write(const EncryptedKey& key, JsonWriter& out);

// The array `key` of `object`, which must be there.
std::vector<int32_t> GetInt32s(const nlohmann::json& object, std::string_view key);
std::vector<int64_t> GetInt64s(const nlohmann::json& object, std::string_view key);

// The members of `object` that are not `known`, in the form of an `other_json`. A null counts as
// absent, and is left out: Java cannot read a null default.
std::string OtherMembers(const nlohmann::json& object,
                         std::initializer_list<std::string_view> known);

}  // namespace tarn::iceberg
