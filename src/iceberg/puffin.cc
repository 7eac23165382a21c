#include "iceberg/puffin.h"

#include "base/bytes.h"
#include "base/error.h"
#include "base/json.h"

namespace tarn::iceberg {
namespace {

constexpr std::string_view kMagic = "PFA1";
constexpr std::string_view kVectorType = "deletion-vector-v1";
constexpr std::string_view kSketchType = "apache-datasketches-theta-v1";
constexpr int32_t kRowPositionFieldId = 2147483645;  // the metadata column _pos
constexpr size_t kTrailerSize = 12;                  // the footer's length, flags, and the magic

// The footer's JSON, as a part of `bytes`.
std::string_view FindFooter(std::string_view bytes) {
  const size_t framing = (2 * kMagic.size()) + kTrailerSize;
  if (bytes.size() < framing || !bytes.starts_with(kMagic) || !bytes.ends_with(kMagic)) {
    throw Error(ErrorCode::kCorrupt, "it is not a Puffin file");
  }
  const size_t end = bytes.size() - kTrailerSize;
  const auto size = LoadLittleEndian<uint32_t>(&bytes[end]);
  if (size > bytes.size() - framing || !bytes.substr(0, end - size).ends_with(kMagic)) {
    throw Error(ErrorCode::kCorrupt, "its footer is not as long as it says");
  }
  if (LoadLittleEndian<uint32_t>(&bytes[end + 4]) != 0) {
    throw Error(ErrorCode::kCorrupt, "its footer is compressed, or has unknown flags");
  }
  return bytes.substr(end - size, size);
}

StringMap VectorProperties(std::string_view footer, BlobRange range) try {
  const Json json = ParseJson(footer);
  for (const Json& blob : GetArray(json, "blobs")) {
    // Nothing here needs these, but other readers refuse a footer without them.
    GetArray(blob, "fields");
    GetInt64(blob, "snapshot-id");
    GetInt64(blob, "sequence-number");
    if (GetString(blob, "type") == kVectorType && GetInt64(blob, "offset") == range.offset &&
        GetInt64(blob, "length") == range.length) {
      return FindStringMap(blob, "properties");
    }
  }
  throw Error(ErrorCode::kCorrupt, "no vector of {} bytes is at offset {}", range.length,
              range.offset);
} catch (const Error& error) {
  throw Error(ErrorCode::kCorrupt, "in its footer, {}", error.message());
}

struct Framed {
  std::string bytes;
  size_t footer_size = 0;
};

Framed Frame(std::string_view payload, const Json& blobs) {
  const std::string footer = ToText({{"blobs", blobs}, {"properties", {{"created-by", "Tarn"}}}});
  std::string bytes = fmt::format("{0}{1}{0}{2}", kMagic, payload, footer);
  AppendLittleEndian(static_cast<uint32_t>(footer.size()), bytes);
  AppendLittleEndian(uint32_t{0}, bytes);
  bytes += kMagic;
  return {std::move(bytes), kMagic.size() + footer.size() + kTrailerSize};
}

}  // namespace

EncodedPuffin EncodePuffin(std::string_view data_file, const RowPositions& rows) {
  const std::string vector = rows.SerializeFramed();
  const BlobRange range{.offset = kMagic.size(), .length = std::ssize(vector)};
  const Json blob = {
      {"type", kVectorType},
      {"fields", Json::array({kRowPositionFieldId})},
      {"snapshot-id", -1},
      {"sequence-number", -1},
      {"offset", range.offset},
      {"length", range.length},
      {"properties",
       {{"referenced-data-file", data_file}, {"cardinality", std::to_string(rows.Count())}}}};
  return {.bytes = Frame(vector, Json::array({blob})).bytes, .vector = range};
}

EncodedStatistics EncodeStatistics(const Snapshot& snapshot, std::string path,
                                   std::span<const ColumnSketch> columns) {
  std::string payload;
  Json stored = Json::array();
  Json listed = Json::array();
  for (const ColumnSketch& column : columns) {
    Json blob = {{"type", kSketchType},
                 {"fields", Json::array({column.field_id})},
                 {"snapshot-id", snapshot.snapshot_id},
                 {"sequence-number", snapshot.sequence_number},
                 {"properties", {{"ndv", std::to_string(column.distinct_count)}}}};
    listed.push_back(blob);
    blob["offset"] = kMagic.size() + payload.size();
    blob["length"] = column.bytes.size();
    stored.push_back(std::move(blob));
    payload += column.bytes;
  }
  Framed framed = Frame(payload, stored);
  const Json rest = {{"file-size-in-bytes", framed.bytes.size()},
                     {"file-footer-size-in-bytes", framed.footer_size},
                     {"blob-metadata", listed}};
  return {std::move(framed.bytes), {snapshot.snapshot_id, std::move(path), ToText(rest)}};
}

RowPositions ParsePuffinVector(std::string_view bytes, BlobRange range,
                               std::string_view data_file) {
  const StringMap properties = VectorProperties(FindFooter(bytes), range);
  if (Lookup(properties, "referenced-data-file") != data_file) {
    throw Error(ErrorCode::kCorrupt, "its vector is not for {}", data_file);
  }
  if (range.offset < 0 || range.length < 0 || range.length > std::ssize(bytes) - range.offset) {
    throw Error(ErrorCode::kCorrupt, "its vector lies outside it");
  }
  RowPositions rows = RowPositions::ParseFramed(bytes.substr(range.offset, range.length));
  if (ParseInteger(Lookup(properties, "cardinality").value_or("")) != rows.Count()) {
    throw Error(ErrorCode::kCorrupt, "its footer miscounts the {} rows of its vector",
                rows.Count());
  }
  return rows;
}

}  // namespace tarn::iceberg
