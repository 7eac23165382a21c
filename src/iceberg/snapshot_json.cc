// Snapshots, and the branches and tags that name them.
#include "base/error.h"
#include "base/json.h"
#include "iceberg/json_codec.h"

namespace tarn::iceberg {

std::string ToJsonText(const Snapshot& snapshot) {
  JsonWriter out;
  out.BeginObject();
  // Zero marks a snapshot of format 1, which must not have the member.
  if (snapshot.sequence_number != 0) out.Member("sequence-number", snapshot.sequence_number);
  out.Member("snapshot-id", snapshot.snapshot_id);
  out.Member("parent-snapshot-id", snapshot.parent_snapshot_id);
  out.Member("timestamp-ms", snapshot.timestamp_ms);
  if (!snapshot.summary.empty()) out.Member("summary", snapshot.summary);
  if (!snapshot.manifest_list.empty()) out.Member("manifest-list", snapshot.manifest_list);
  out.Member("schema-id", snapshot.schema_id);
  out.Member("first-row-id", snapshot.first_row_id).Member("added-rows", snapshot.added_rows);
  return out.MembersOf(snapshot.other_json).EndObject().Take();
}

Snapshot ParseSnapshot(const Json& json) {
  // Format 1 may list the manifests in place, which leaves them among the other members. Those
  // that engines read are read here too, to check their types.
  const bool lists_manifests = FindMember(json, "manifests") != nullptr;
  FindStrings(json, "manifests");
  FindString(json, "key-id");
  return {
      .snapshot_id = GetInt64(json, "snapshot-id"),
      .parent_snapshot_id = FindInt64(json, "parent-snapshot-id"),
      .sequence_number = FindInt64(json, "sequence-number").value_or(0),
      .timestamp_ms = GetInt64(json, "timestamp-ms"),
      .manifest_list = lists_manifests ? FindString(json, "manifest-list").value_or("")
                                       : GetString(json, "manifest-list"),
      .summary = FindStringMap(json, "summary"),
      .schema_id = FindInt32(json, "schema-id"),
      .first_row_id = FindInt64(json, "first-row-id"),
      .added_rows = FindInt64(json, "added-rows"),
      .other_json = OtherMembers(
          json, {"snapshot-id", "parent-snapshot-id", "sequence-number", "timestamp-ms",
                 "manifest-list", "summary", "schema-id", "first-row-id", "added-rows"}),
  };
}

void Write(const SnapshotRef& ref, JsonWriter& out) {
  out.BeginObject().Member("snapshot-id", ref.snapshot_id).Member("type", ref.type);
  out.Member("min-snapshots-to-keep", ref.min_snapshots_to_keep);
  out.Member("max-snapshot-age-ms", ref.max_snapshot_age_ms);
  out.Member("max-ref-age-ms", ref.max_ref_age_ms).MembersOf(ref.other_json).EndObject();
}

SnapshotRef ParseSnapshotRef(const Json& json) {
  SnapshotRef ref{
      .snapshot_id = GetInt64(json, "snapshot-id"),
      .type = AsciiLower(GetString(json, "type")),
      .min_snapshots_to_keep = FindInt32(json, "min-snapshots-to-keep"),
      .max_snapshot_age_ms = FindInt64(json, "max-snapshot-age-ms"),
      .max_ref_age_ms = FindInt64(json, "max-ref-age-ms"),
      .other_json = OtherMembers(json, {"snapshot-id", "type", "min-snapshots-to-keep",
                                        "max-snapshot-age-ms", "max-ref-age-ms"}),
  };
  if (ref.type != "branch" && ref.type != "tag") {
    throw Error(ErrorCode::kInvalidArgument, "a reference's 'type' must be 'branch' or 'tag'");
  }
  return ref;
}

}  // namespace tarn::iceberg
