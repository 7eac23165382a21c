#include "base/bytes.h"
#include "base/ids.h"
#include "fuzz/one_file_store.h"
#include "fuzz/targets.h"
#include "iceberg/manifest.h"
#include "iceberg/puffin.h"
#include "publish/footer.h"

namespace tarn::fuzz {
namespace {

std::vector<Type> Types(std::initializer_list<std::string_view> names) {
  std::vector<Type> types;
  for (const std::string_view name : names) types.push_back(ParsePrimitiveType(name).value());
  return types;
}

void CheckRoundTrip(const RowPositions& rows) {
  Require(rows.Count() == 0 ? rows.Last() == -1 : rows.Contains(rows.Last()),
          "the last position is one of the positions");
  Must([&] { Require(RowPositions::ParseFramed(rows.SerializeFramed()) == rows, "round trip"); });
}

}  // namespace

void Manifest(std::string_view bytes) {
  // As the seeds have them.
  static const auto kColumnTypes = Types({"long", "string", "double", "decimal(12, 2)", "boolean"});
  static const auto kPartitionTypes = Types({"date", "string", "float", "decimal(5, 1)"});
  std::vector<iceberg::MetricsColumn> columns;
  for (const Type& type : kColumnTypes) {
    columns.push_back({.id = static_cast<int32_t>(columns.size() + 1), .type = &type});
  }
  const iceberg::EntryBatch batch = iceberg::ParseManifest(
      bytes, {.length = std::ssize(bytes), .sequence_number = 3, .first_row_id = 5});
  for (const iceberg::ManifestEntry& entry : batch.entries) {
    Try([&] { iceberg::DecodeMetrics(columns, entry.metrics); });
    Try([&] { iceberg::DecodePartition(kPartitionTypes, entry.partition); });
  }
}

void ManifestList(std::string_view bytes) {
  const std::vector<iceberg::ManifestFile> manifests = iceberg::ParseManifestList(bytes);
  std::vector<const iceberg::ManifestFile*> pointers;
  for (const iceberg::ManifestFile& manifest : manifests) pointers.push_back(&manifest);
  const std::string again = iceberg::EncodeManifestList(3, {.first_row_id = 0}, pointers);
  Must([&] { Require(iceberg::ParseManifestList(again) == manifests, "round trip"); });
}

void DeletionVector(std::string_view bytes) {
  Try([&] { CheckRoundTrip(RowPositions::Parse(bytes)); });
  Try([&] { CheckRoundTrip(RowPositions::ParseFramed(bytes)); });
  if (bytes.size() < 8) return;
  // The first blob of a Puffin file starts with its length, less the frame.
  const iceberg::BlobRange first{.offset = 4,
                                 .length = int64_t{8} + LoadBigEndian<uint32_t>(&bytes[4])};
  CheckRoundTrip(iceberg::ParsePuffinVector(bytes, first, "data.parquet"));
}

void ParquetFooter(std::string_view bytes) {
  // Hashing a string touches every byte that it claims to have.
  const auto walk = [](std::string_view footer_bytes) {
    const publish::Footer footer(footer_bytes, "");
    Require(footer.row_count() >= 0, "a row count is not negative");
    Require(publish::Footer(footer_bytes, footer.schema()).row_count() == footer.row_count(),
            "a known schema changes nothing");
    Try([&] {
      footer.VisitChunks([](size_t, const publish::ChunkStats& chunk) {
        Fingerprint::Of(std::string(chunk.min.value_or("")).append(chunk.max.value_or("")));
      });
    });
    footer.VisitKeyValues([](std::string_view key, std::string_view value) {
      Fingerprint::Of(std::string(key).append(value));
    });
  };
  Try([&] { walk(bytes); });
  OneFileStore store(bytes);
  int64_t size = std::ssize(bytes) / 2 * 2;  // the log's size is wrong half the time
  std::atomic<int64_t> recent_length = 0;
  publish::FooterLoader loader(store, "file:///t", recent_length);
  walk(loader.Load("file:///t/f", size));
}

}  // namespace tarn::fuzz
