#include "iceberg/manifest.h"

#include <algorithm>
#include <random>
#include <tuple>

#include "avro/container.h"
#include "base/test_bytes.h"
#include "base/test_failure.h"
#include "iceberg/manifest_avro.h"

namespace tarn::iceberg {
namespace {

auto Tie(const ManifestEntry& e) {
  return std::tie(e.status, e.content, e.snapshot_id, e.sequence_number, e.file_sequence_number,
                  e.file_path, e.file_format, e.partition, e.record_count, e.file_size_in_bytes,
                  e.metrics.value_counts, e.metrics.null_value_counts, e.metrics.lower_bounds,
                  e.metrics.upper_bounds, e.first_row_id, e.referenced_data_file, e.content_offset,
                  e.content_size_in_bytes, *e.extras);
}

Schema SchemaWith(std::string_view type) {
  Schema schema{.schema_id = 4};
  schema.columns.fields = {{.id = 1, .name = "p", .type = ParsePrimitiveType(type).value()},
                           {.id = 2, .name = "s", .type = {.kind = TypeKind::kString}}};
  return schema;
}

const PartitionSpec kSpec{.spec_id = 3, .fields = {{1, 1000, "p", "identity"}}};

// Of snapshot 77, which has sequence number 9.
EncodedManifest Encode(int version, std::span<const ManifestEntry> entries,
                       ManifestContent content = ManifestContent::kData,
                       std::string_view type = "float") {
  EncodedManifest manifest =
      ManifestEncoder(version, SchemaWith(type), kSpec, 77, 9).Encode(content, entries);
  manifest.file.path = "m.avro";
  return manifest;
}

ManifestEntry Entry(EntryStatus status, int64_t sequence_number, int64_t rows) {
  static const std::string kNullPartition(1, '\0');
  return {.status = status,
          .sequence_number = sequence_number,
          .file_path = "f",
          .file_format = "PARQUET",
          .partition = kNullPartition,
          .record_count = rows};
}

void AddRandomEntry(int version, ManifestContent content, std::mt19937_64& random,
                    EntryBatch& batch) {
  const auto number = [&] { return static_cast<int64_t>(random() >> (16 + (random() % 48))); };
  const Schema schema = SchemaWith("float");
  const Value value = random() % 4 == 0 ? Value() : static_cast<double>(random() % 3);
  std::string partition;
  EncodePartition(PartitionTypes(kSpec, schema), {&value, 1}, partition);
  ManifestEntry entry{.status = static_cast<EntryStatus>(random() % 3),
                      .snapshot_id = number(),
                      .sequence_number = number(),
                      .file_sequence_number = number(),
                      .file_path = batch.Keep(std::string(1 + (random() % 900), 'f')),
                      .file_format = "PARQUET",
                      .partition = batch.Keep(partition),
                      .record_count = number(),
                      .file_size_in_bytes = number()};
  const MetricsColumn column{.id = 2, .type = &schema.columns.fields[1].type};
  const ColumnStats stats{number(), "a", std::string(random() % 900, 'z')};
  if (random() % 2 == 0) entry.metrics = EncodeMetrics({&column, 1}, {&stats, 1}, number(), batch);
  if (content == ManifestContent::kDeletes) {
    entry.content = FileContent::kPositionDeletes;
    entry.referenced_data_file = "data";
    if (version == 3)
      std::tie(entry.content_offset, entry.content_size_in_bytes) = std::pair(4, number());
  } else if (version == 3 && random() % 2 == 0) {
    entry.first_row_id = number();
  }
  if (random() % 2 == 0) {
    entry.extras = batch.KeepExtras({.column_sizes = entry.metrics.value_counts,
                                     .nan_value_counts = entry.metrics.null_value_counts,
                                     .split_offsets = batch.Keep(Unhex("04 08 10 00")),
                                     .equality_ids = batch.Keep(Unhex("02 04 00")),
                                     .key_metadata = "key",
                                     .sort_order_id = 7});
    if (content == ManifestContent::kDeletes) entry.content = FileContent::kEqualityDeletes;
  }
  batch.entries.push_back(entry);
}

TEST(Manifest, GivesBackItsEntries) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 24; ++round) {
    const int version = 2 + (round % 2);
    const auto content = static_cast<ManifestContent>(round / 2 % 2);
    EntryBatch written;
    for (int i = 0; i < round * round; ++i) AddRandomEntry(version, content, random, written);
    const EncodedManifest manifest = Encode(version, written.entries, content);
    const EntryBatch read = ParseManifest(manifest.bytes, manifest.file);
    EXPECT_TRUE(std::ranges::equal(read.entries, written.entries, {}, Tie, Tie)) << round;
  }
}

TEST(Manifest, IsSummedUpForItsList) {
  const std::vector entries = {
      Entry(EntryStatus::kAdded, 9, 1), Entry(EntryStatus::kExisting, 5, 20),
      Entry(EntryStatus::kExisting, 7, 300), Entry(EntryStatus::kDeleted, 2, 4000)};
  const EncodedManifest manifest = Encode(2, entries);
  const ManifestFile want{.path = "m.avro",
                          .length = std::ssize(manifest.bytes),
                          .partition_spec_id = 3,
                          .sequence_number = 9,
                          .min_sequence_number = 5,
                          .added_snapshot_id = 77,
                          .added_files_count = 1,
                          .existing_files_count = 2,
                          .deleted_files_count = 1,
                          .added_rows_count = 1,
                          .existing_rows_count = 320,
                          .deleted_rows_count = 4000,
                          .partitions = {{.contains_null = true, .contains_nan = false}}};
  EXPECT_TRUE(manifest.file == want);
}

TEST(Manifest, HasTheHeaderThatTheSpecificationRequires) {
  const std::string bytes = Encode(3, {}, ManifestContent::kDeletes).bytes;
  const avro::ContainerReader header(bytes);
  EXPECT_EQ(header.FindMetadata("schema"), ToJsonText(SchemaWith("float")));
  EXPECT_EQ(header.FindMetadata("schema-id"), "4");
  EXPECT_EQ(header.FindMetadata("partition-spec"), FieldsToJsonText(kSpec));
  EXPECT_EQ(header.FindMetadata("partition-spec-id"), "3");
  EXPECT_EQ(header.FindMetadata("format-version"), "3");
  EXPECT_EQ(header.FindMetadata("content"), "deletes");
}

TEST(Manifest, PassesItsEntriesOnAfterAPromotion) {
  std::mt19937_64 random(1);
  EntryBatch written;
  for (int i = 0; i < 20; ++i) AddRandomEntry(2, ManifestContent::kData, random, written);
  const EncodedManifest old = Encode(2, written.entries);
  const EncodedManifest moved =
      Encode(3, ParseManifest(old.bytes, old.file).entries, ManifestContent::kData, "double");
  EXPECT_TRUE(std::ranges::equal(ParseManifest(moved.bytes, moved.file).entries, written.entries,
                                 {}, Tie, Tie));
  EXPECT_EQ(moved.file.partitions[0].upper_bound, Unhex("0000000000000040"));
}

TEST(Manifest, HandsOutRowIdsToLiveFilesWithoutOne) {
  std::vector entries = {Entry(EntryStatus::kAdded, 9, 10), Entry(EntryStatus::kDeleted, 1, 10),
                         Entry(EntryStatus::kExisting, 1, 10),
                         Entry(EntryStatus::kExisting, 1, 10)};
  entries[2].first_row_id = 5;
  EncodedManifest manifest = Encode(3, entries);
  manifest.file.first_row_id = 100;
  const EntryBatch read = ParseManifest(manifest.bytes, manifest.file);
  std::vector<int64_t> ids;
  for (const ManifestEntry& entry : read.entries) ids.push_back(entry.first_row_id.value_or(-1));
  EXPECT_EQ(ids, (std::vector<int64_t>{100, -1, 5, 110}));
}

TEST(Manifest, RefusesEntriesThatItCannotHold) {
  ManifestEntry entry = Entry(EntryStatus::kAdded, 9, INT64_MAX);
  EXPECT_FAILS(kCorrupt, "impossible", Encode(2, std::vector(2, entry)));
  EXPECT_FAILS(kUnsupported, "format 4", Encode(4, {}));
  EXPECT_FAILS(kUnsupported, "cannot list f", Encode(2, {&entry, 1}, ManifestContent::kDeletes));
  entry.content = FileContent::kPositionDeletes;
  entry.content_offset = 4;
  EXPECT_FAILS(kUnsupported, "format 2", Encode(2, {&entry, 1}, ManifestContent::kDeletes));
}

TEST(Manifest, IsDamagedIfCutAnywhere) {
  const EncodedManifest manifest = Encode(2, std::vector(3, Entry(EntryStatus::kAdded, 9, 1)));
  for (size_t size = 0; size < manifest.bytes.size(); ++size) {
    EXPECT_FAILS(kCorrupt, "m.avro", ParseManifest(manifest.bytes.substr(0, size), manifest.file));
  }
}

std::string OneRecord(const AvroRecord& schema, std::string_view hex) {
  avro::ContainerWriter writer(schema.Json(), {}, /*deflate=*/false);
  writer.EndRecord(avro::WriteFixed(Unhex(hex), writer.StartRecord(hex.size())));
  return std::move(writer).Finish();
}

// With fields renamed, reordered, unknown and left to inheritance.
EntryBatch ParseForeign(std::string_view status) {
  const auto file = AvroRecord("file")
                        .Required(103, "rows", "int")
                        .Required(999, "new", "double")
                        .Required(104, "size", "long")
                        .Required(101, "a", "string")
                        .Required(100, "b", "string");
  const auto entry = AvroRecord("entry")
                         .Required(2, "file", file.Json())
                         .Optional(3, "n", "long")
                         .Required(0, "status", "int");
  const std::string bytes =
      OneRecord(entry, fmt::format("0a 0000000000000000 0c 064f5243 0266 00 {}", status));
  return ParseManifest(
      bytes, {.length = std::ssize(bytes), .sequence_number = 9, .added_snapshot_id = 77});
}

TEST(Manifest, ReadsAnotherWritersByFieldId) {
  const ManifestEntry want{.snapshot_id = 77,
                           .sequence_number = 9,
                           .file_sequence_number = 9,
                           .file_path = "f",
                           .file_format = "ORC",
                           .record_count = 5,
                           .file_size_in_bytes = 6};
  EXPECT_TRUE(Tie(ParseForeign("02").entries.at(0)) == Tie(want));
  EXPECT_FAILS(kCorrupt, "lacks its sequence number", ParseForeign("00"));
  EXPECT_FAILS(kCorrupt, "unknown status", ParseForeign("06"));
}

TEST(ManifestList, GivesBackItsManifests) {
  ManifestFile full{"a", 1, 2, ManifestContent::kDeletes, 3, 4, INT64_MAX, 6, 7, 8, 9, 10, 11};
  full.partitions = {{true, true, "", std::string(1000, 'z')}, {}, {false, false}};
  const ManifestFile plain{.path = "b", .length = 1};
  for (const int version : {2, 3}) {
    if (version == 3) full.first_row_id = 12;
    const Snapshot snapshot{.snapshot_id = 77, .sequence_number = 9, .first_row_id = 12};
    const std::string bytes =
        EncodeManifestList(version, snapshot, std::vector<const ManifestFile*>{&full, &plain});
    EXPECT_TRUE(ParseManifestList(bytes) == (std::vector{full, plain}));
    const avro::ContainerReader header(bytes);
    EXPECT_EQ(header.FindMetadata("snapshot-id"), "77");
    EXPECT_EQ(header.FindMetadata("parent-snapshot-id"), "null");
    EXPECT_EQ(header.FindMetadata("first-row-id").has_value(), version == 3);
    EXPECT_TRUE(ParseManifestList(EncodeManifestList(version, snapshot, {})).empty());
  }
}

TEST(ManifestList, TakesFormat1sMissingCountsForMoreThanZero) {
  const auto schema = AvroRecord("m")
                          .Required(500, "path", "string")
                          .Required(501, "length", "long")
                          .Optional(504, "added", "int");
  const ManifestFile file = ParseManifestList(OneRecord(schema, "0261 02 00")).at(0);
  EXPECT_GT(file.added_files_count, 0);
  EXPECT_GT(file.existing_files_count, 0);
  EXPECT_FAILS(kCorrupt, "no path", ParseManifestList(OneRecord(schema, "00 02 00")));
}

TEST(EntryBatch, KeepsItsBytesInPlaceAsItGrowsAndMoves) {
  EntryBatch all;
  for (size_t i = 0; i < 600; ++i) {
    EntryBatch other;
    EntryBatch& into = i % 3 == 0 ? other : all;
    const std::string bytes(i, static_cast<char>(i));
    into.entries.push_back({.file_path = i % 7 == 0 ? into.Adopt(bytes) : into.Keep(bytes)});
    all.Absorb(std::move(other));
  }
  const EntryBatch moved = std::move(all);
  for (size_t i = 0; i < 600; ++i)
    EXPECT_EQ(moved.entries[i].file_path, std::string(i, static_cast<char>(i)));
  EXPECT_GE(moved.ByteSize(), 600 * 599 / 2);
}

}  // namespace
}  // namespace tarn::iceberg
