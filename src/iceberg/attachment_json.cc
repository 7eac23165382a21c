// Statistics files and encryption keys. Tarn only carries most of their members, but checks every
// one that an engine reads when it loads the table.
#include "base/error.h"
#include "base/json.h"
#include "iceberg/json_codec.h"

namespace tarn::iceberg {
namespace {

void CheckSize(const Json& file, std::string_view key) {
  if (GetInt64(file, key) < 0) throw Error(ErrorCode::kInvalidArgument, "'{}' is negative", key);
}

// Java refuses a null where it would accept nothing.
Json WithoutNulls(const Json& object) {
  Json copy;
  copy.merge_patch(object);
  return copy;
}

Json CheckedBlob(const Json& blob) {
  GetString(blob, "type");
  GetInt64(blob, "snapshot-id");
  GetInt64(blob, "sequence-number");
  GetInt32s(blob, "fields");
  FindStringMap(blob, "properties");
  return WithoutNulls(blob);
}

bool IsBase64(std::string_view text) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  const size_t digits = std::min(text.find_first_not_of(kDigits), text.size());
  const std::string_view padding = text.substr(digits);
  return digits % 4 != 1 && (padding.empty() || padding == std::string((4 - digits % 4) % 4, '='));
}

}  // namespace

StatisticsFile ParsePartitionStatisticsFile(const Json& json) {
  CheckSize(json, "file-size-in-bytes");
  return {.snapshot_id = GetInt64(json, "snapshot-id"),
          .path = GetString(json, "statistics-path"),
          .other_json = OtherMembers(json, {"snapshot-id", "statistics-path"})};
}

StatisticsFile ParseStatisticsFile(const Json& json) {
  CheckSize(json, "file-footer-size-in-bytes");
  Json blobs = Json::array();
  for (const Json& blob : GetArray(json, "blob-metadata")) blobs.push_back(CheckedBlob(blob));
  Json file = json;
  file["blob-metadata"] = std::move(blobs);
  return ParsePartitionStatisticsFile(file);
}

void Write(const StatisticsFile& file, JsonWriter& out) {
  out.BeginObject().Member("snapshot-id", file.snapshot_id).Member("statistics-path", file.path);
  out.MembersOf(file.other_json).EndObject();
}

EncryptedKey ParseEncryptedKey(const Json& json) {
  if (!IsBase64(GetString(json, "encrypted-key-metadata"))) {
    throw Error(ErrorCode::kInvalidArgument, "'encrypted-key-metadata' must be Base64");
  }
  FindString(json, "encrypted-by-id");
  FindStringMap(json, "properties");
  return {.key_id = GetString(json, "key-id"),
          .other_json = OtherMembers(WithoutNulls(json), {"key-id"})};
}

void Write(const EncryptedKey& key, JsonWriter& out) {
  out.BeginObject().Member("key-id", key.key_id).MembersOf(key.other_json).EndObject();
}

}  // namespace tarn::iceberg
