// The bodies of the REST requests that create and change tables and views.
#include <algorithm>
#include <type_traits>

#include "base/error.h"
#include "base/json.h"
#include "iceberg/json_codec.h"
#include "iceberg/view_commit.h"

namespace tarn::iceberg {
namespace {

using namespace update;

// For the members that FindStrings and FindStringMap read, where they are required.
const Json& Having(const Json& json, std::string_view key) {
  GetMember(json, key);
  return json;
}

AddSpec ParseAddSpec(const Json& spec) {
  const Json& fields = GetArray(spec, "fields");
  const size_t with_id = std::ranges::count_if(
      fields, [](const Json& field) { return FindMember(field, "field-id") != nullptr; });
  if (with_id != 0 && with_id != fields.size()) {
    throw Error(ErrorCode::kInvalidArgument, "give 'field-id' for every partition field, or none");
  }
  return {.spec = ParsePartitionSpec(spec), .has_field_ids = with_id != 0};
}

SetSnapshotRef ParseSetSnapshotRef(Json json) {
  std::string name = GetString(json, "ref-name");
  json.erase("action");
  json.erase("ref-name");
  return {.name = std::move(name), .ref = ParseSnapshotRef(json)};
}

SetStatistics ParseSetStatistics(const Json& json) {
  StatisticsFile file = ParseStatisticsFile(GetMember(json, "statistics"));
  if (FindInt64(json, "snapshot-id").value_or(file.snapshot_id) != file.snapshot_id) {
    throw Error(ErrorCode::kInvalidArgument, "'snapshot-id' differs from that of 'statistics'");
  }
  return {std::move(file)};
}

// The updates that tables and views both take.
template <typename Update>
Update ParseSharedUpdate(std::string_view action, const Json& json) {
  if (action == "assign-uuid") return AssignUuid{GetString(json, "uuid")};
  if (action == "upgrade-format-version") {
    return UpgradeFormatVersion{GetInt32(json, "format-version")};
  }
  if (action == "add-schema") {
    return AddSchema{ParseSchema(GetMember(json, "schema")), FindInt32(json, "last-column-id")};
  }
  if (action == "set-location") return SetLocation{GetString(json, "location")};
  if (action == "set-properties") {
    return SetProperties{FindStringMap(Having(json, "updates"), "updates")};
  }
  if (action == "remove-properties") {
    return RemoveProperties{FindStrings(Having(json, "removals"), "removals")};
  }
  throw Error(ErrorCode::kInvalidArgument, "'{:.100}' is not an update that a {} takes", action,
              std::is_same_v<Update, TableUpdate> ? "table" : "view");
}

TableUpdate ParseTableUpdate(const Json& json) {
  const std::string& action = GetString(json, "action");
  if (action == "add-snapshot") return AddSnapshot{ParseSnapshot(GetMember(json, "snapshot"))};
  if (action == "remove-snapshots") return RemoveSnapshots{GetInt64s(json, "snapshot-ids")};
  if (action == "set-snapshot-ref") return ParseSetSnapshotRef(json);
  if (action == "remove-snapshot-ref") return RemoveSnapshotRef{GetString(json, "ref-name")};
  if (action == "set-current-schema") return SetCurrentSchema{GetInt32(json, "schema-id")};
  if (action == "remove-schemas") return RemoveSchemas{GetInt32s(json, "schema-ids")};
  if (action == "add-spec") return ParseAddSpec(GetMember(json, "spec"));
  if (action == "set-default-spec") return SetDefaultSpec{GetInt32(json, "spec-id")};
  if (action == "remove-partition-specs") return RemovePartitionSpecs{GetInt32s(json, "spec-ids")};
  if (action == "add-sort-order") {
    return AddSortOrder{ParseSortOrder(GetMember(json, "sort-order"))};
  }
  if (action == "set-default-sort-order") {
    return SetDefaultSortOrder{GetInt32(json, "sort-order-id")};
  }
  if (action == "set-statistics") return ParseSetStatistics(json);
  if (action == "remove-statistics") return RemoveStatistics{GetInt64(json, "snapshot-id")};
  if (action == "set-partition-statistics") {
    return SetPartitionStatistics{
        ParsePartitionStatisticsFile(GetMember(json, "partition-statistics"))};
  }
  if (action == "remove-partition-statistics") {
    return RemovePartitionStatistics{GetInt64(json, "snapshot-id")};
  }
  if (action == "add-encryption-key") {
    return AddEncryptionKey{ParseEncryptedKey(GetMember(json, "encryption-key"))};
  }
  if (action == "remove-encryption-key") return RemoveEncryptionKey{GetString(json, "key-id")};
  return ParseSharedUpdate<TableUpdate>(action, json);
}

ViewUpdate ParseViewUpdate(const Json& json) {
  const std::string& action = GetString(json, "action");
  if (action == "add-view-version") {
    return AddViewVersion{ParseViewVersion(GetMember(json, "view-version"))};
  }
  if (action == "set-current-view-version") {
    return SetCurrentViewVersion{GetInt32(json, "view-version-id")};
  }
  return ParseSharedUpdate<ViewUpdate>(action, json);
}

TableRequirement ParseTableRequirement(const Json& json) {
  using namespace requirement;
  const std::string& type = GetString(json, "type");
  // An id is in the member that the type names after "assert-".
  const auto id = [&] { return GetInt32(json, type.substr(type.find('-') + 1)); };
  if (type == "assert-create") return Create{};
  if (type == "assert-table-uuid") return TableUuid{GetString(json, "uuid")};
  if (type == "assert-ref-snapshot-id") {
    return RefSnapshotId{GetString(json, "ref"), FindInt64(json, "snapshot-id")};
  }
  if (type == "assert-last-assigned-field-id") return LastAssignedFieldId{id()};
  if (type == "assert-current-schema-id") return CurrentSchemaId{id()};
  if (type == "assert-last-assigned-partition-id") return LastAssignedPartitionId{id()};
  if (type == "assert-default-spec-id") return DefaultSpecId{id()};
  if (type == "assert-default-sort-order-id") return DefaultSortOrderId{id()};
  throw Error(ErrorCode::kInvalidArgument, "'{:.100}' is not a requirement of a table", type);
}

requirement::ViewUuid ParseViewRequirement(const Json& json) {
  const std::string& type = GetString(json, "type");
  if (type == "assert-view-uuid") return {GetString(json, "uuid")};
  throw Error(ErrorCode::kInvalidArgument, "'{:.100}' is not a requirement of a view", type);
}

// A failure names the item at fault.
template <typename T>
std::vector<T> ParseEach(const Json& array, std::string_view key, T (*parse)(const Json&)) {
  std::vector<T> items;
  items.reserve(array.size());
  try {
    for (const Json& item : array) items.push_back(parse(item));
  } catch (const Error& error) {
    throw error.In(fmt::format("{}[{}]", key, items.size()));
  }
  return items;
}

}  // namespace

TableDefinition ParseTableDefinition(const Json& request) {
  TableDefinition definition{.location = FindString(request, "location"),
                             .schema = ParseSchema(GetMember(request, "schema")),
                             .properties = FindStringMap(request, "properties")};
  if (const Json* spec = FindMember(request, "partition-spec")) {
    definition.spec = ParsePartitionSpec(*spec);
  }
  if (const Json* order = FindMember(request, "write-order")) {
    definition.order = ParseSortOrder(*order);
  }
  return definition;
}

TableCommit ParseTableCommit(const Json& request) {
  return {ParseEach(GetArray(request, "requirements"), "requirements", ParseTableRequirement),
          ParseEach(GetArray(request, "updates"), "updates", ParseTableUpdate)};
}

ViewDefinition ParseViewDefinition(const Json& request) {
  return {.location = FindString(request, "location"),
          .schema = ParseSchema(GetMember(request, "schema")),
          .version = ParseViewVersion(GetMember(request, "view-version")),
          .properties = FindStringMap(request, "properties")};
}

ViewCommit ParseViewCommit(const Json& request) {
  return {ParseEach(FindArray(request, "requirements"), "requirements", ParseViewRequirement),
          ParseEach(GetArray(request, "updates"), "updates", ParseViewUpdate)};
}

}  // namespace tarn::iceberg
