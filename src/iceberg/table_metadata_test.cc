#include "iceberg/table_metadata.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/error.h"
#include "base/json.h"

namespace tarn::iceberg {
namespace {

// Every object has a member "x" that no version of the specification defines.
constexpr std::string_view kFormat3 = R"json({
  "format-version": 3, "table-uuid": "9c12d441-03fe-4693-9a96-a0705ddf69c1", "x": [1],
  "location": "s3://b/t", "last-sequence-number": 2, "last-updated-ms": 30, "next-row-id": 9,
  "last-column-id": 7, "current-schema-id": 1,
  "schemas": [{"type": "struct", "schema-id": 1, "identifier-field-ids": [1], "x": 2, "fields": [
    {"id": 1, "name": "i\"d", "required": true, "type": "long", "doc": "", "initial-default": 4},
    {"id": 2, "name": "m", "required": false, "type": {
      "type": "map", "key-id": 3, "key": "decimal(9, 2)", "value-id": 4, "value-required": false,
      "x": 3, "value": {"type": "list", "element-id": 5, "element-required": true, "x": 4,
        "element": {"type": "struct", "fields": [
          {"id": 6, "name": "g", "required": false, "type": "geography(srid:4326, karney)"}]}}}}]}],
  "default-spec-id": 0, "last-partition-id": 1001,
  "partition-specs": [{"spec-id": 0, "x": 5, "fields": [
    {"source-id": 1, "field-id": 1000, "name": "b", "transform": "bucket[4]", "x": 6},
    {"source-ids": [1, 6], "field-id": 1001, "name": "z", "transform": "zorder"}]}],
  "default-sort-order-id": 1,
  "sort-orders": [{"order-id": 1, "x": 7, "fields": [{"source-id": 1, "transform": "identity",
    "direction": "desc", "null-order": "nulls-last", "x": 8}]}],
  "properties": {"owner": "ann"}, "current-snapshot-id": 9007199254740993,
  "refs": {"main": {"snapshot-id": 9007199254740993, "type": "branch", "max-snapshot-age-ms": 5,
                    "min-snapshots-to-keep": 2},
           "v1": {"snapshot-id": 1, "type": "tag", "max-ref-age-ms": 6, "x": 9}},
  "snapshots": [
    {"snapshot-id": 1, "timestamp-ms": 10, "manifests": ["s3://b/t/m.avro"]},
    {"snapshot-id": 9007199254740993, "parent-snapshot-id": 1, "sequence-number": 2,
     "timestamp-ms": 20, "manifest-list": "s3://b/t/2.avro", "summary": {"operation": "append"},
     "schema-id": 1, "first-row-id": 0, "added-rows": 9, "key-id": "k"}],
  "snapshot-log": [{"timestamp-ms": 10, "snapshot-id": 1},
                   {"timestamp-ms": 20, "snapshot-id": 9007199254740993}],
  "metadata-log": [{"timestamp-ms": 10, "metadata-file": "s3://b/t/v1.json"}],
  "statistics": [{"snapshot-id": 1, "statistics-path": "s3://b/t/1.stats", "x": 10,
    "file-size-in-bytes": 9, "file-footer-size-in-bytes": 4, "blob-metadata": [
      {"type": "t", "snapshot-id": 1, "sequence-number": 1, "fields": [1], "x": 11}]}],
  "partition-statistics": [{"snapshot-id": 1, "statistics-path": "s3://b/t/1.parquet",
                            "file-size-in-bytes": 9, "x": 12}],
  "encryption-keys": [{"key-id": "k", "encrypted-key-metadata": "a2V5cw==", "x": 13}]})json";

TEST(TableMetadata, KeepsEveryMember) {
  const TableMetadata metadata = ParseTableMetadata(kFormat3);
  EXPECT_EQ(ParseJson(ToJsonText(metadata)), ParseJson(kFormat3));
  EXPECT_EQ(metadata.CurrentSnapshot()->manifest_list, "s3://b/t/2.avro");
  EXPECT_EQ(FindField(metadata.CurrentSchema().columns, 3)->type.scale, 2);
  EXPECT_EQ(metadata.FindSnapshot(2), nullptr);
}

TEST(TableMetadata, FillsInWhatFormat1LeavesOut) {
  const TableMetadata metadata = ParseTableMetadata(R"({
    "format-version": 1, "location": "/t", "last-updated-ms": 1, "last-column-id": 1,
    "schema": {"type": "struct", "fields": [{"id": 1, "name": "a", "required": true, "type": "int"}]},
    "partition-spec": [{"source-id": 1, "name": "a", "transform": "identity"}],
    "current-snapshot-id": 5,
    "snapshots": [{"snapshot-id": 5, "timestamp-ms": 1, "manifest-list": "/t/5.avro"}]})");
  EXPECT_EQ(metadata.last_partition_id, 1000);
  EXPECT_EQ(metadata.refs.at("main").snapshot_id, 5);
  const Json written = ParseJson(ToJsonText(metadata));
  EXPECT_EQ(written.at("schema"), written.at("schemas").at(0));
  EXPECT_EQ(written.at("partition-spec").at(0).at("field-id"), 1000);
  EXPECT_EQ(written.at("sort-orders"), ParseJson(R"([{"order-id": 0, "fields": []}])"));
  EXPECT_FALSE(written.contains("last-sequence-number"));
  EXPECT_FALSE(written.at("snapshots").at(0).contains("sequence-number"));
}

TEST(TableMetadata, SpellsNoSnapshotAsEachFormatDoes) {
  TableMetadata metadata = ParseTableMetadata(kFormat3);
  metadata.refs.clear();
  EXPECT_THAT(ToJsonText(metadata), testing::HasSubstr(R"("current-snapshot-id":null)"));
  metadata.format_version = 2;
  EXPECT_THAT(ToJsonText(metadata), testing::HasSubstr(R"("current-snapshot-id":-1)"));
  EXPECT_EQ(ParseTableMetadata(ToJsonText(metadata)).CurrentSnapshot(), nullptr);
}

TEST(TableMetadata, NamesTheMemberAtFault) {
  const struct {
    std::string pointer, value, want;
  } cases[] = {
      {"/format-version", "4", "reads 1 to 3"},
      {"/next-row-id", "null", "'next-row-id' is missing"},
      {"/current-schema-id", "2", "'current-schema-id' is 2"},
      {"/default-spec-id", "2", "'default-spec-id' is 2"},
      {"/default-sort-order-id", "2", "'default-sort-order-id' is 2"},
      {"/current-snapshot-id", "1", "'main' is at"},
      {"/refs/v1/snapshot-id", "2", "'v1' is at snapshot 2"},
      {"/refs/v1/type", R"("twig")", "'branch' or 'tag'"},
      {"/schemas/0/fields/0/type", R"("huge")", "'huge' is not an Iceberg type"},
      {"/schemas/0/fields/0/name", R"("m")", "two fields are named 'm'"},
      {"/schemas/0/identifier-field-ids/0", "1.5", "'identifier-field-ids' must be"},
      {"/snapshots/1/key-id", "1", "'key-id' must be"},
      {"/statistics/0/blob-metadata/0/fields", R"(["a"])", "'fields' must be"},
      {"/partition-statistics/0/file-size-in-bytes", "-1", "'file-size-in-bytes' is negative"},
      {"/encryption-keys/0/encrypted-key-metadata", R"("a=b")", "must be Base64"},
      {"/sort-orders/0/fields/0/source-id", "-1", "'source-id' is negative"},
      {"/sort-orders/0/fields/0/direction", R"("up")", "'direction' must be"},
  };
  for (const auto& c : cases) {
    Json json = ParseJson(kFormat3);
    json[Json::json_pointer(c.pointer)] = ParseJson(c.value);
    EXPECT_THAT([&] { ParseTableMetadata(ToText(json)); },
                testing::ThrowsMessage<Error>(testing::HasSubstr(c.want)));
  }
}

}  // namespace
}  // namespace tarn::iceberg
