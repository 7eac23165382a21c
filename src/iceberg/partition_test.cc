#include "iceberg/partition.h"

#include <cmath>

#include "base/test_bytes.h"
#include "base/test_failure.h"

namespace tarn::iceberg {
namespace {

Type TypeNamed(std::string_view name) { return ParsePrimitiveType(name).value(); }

std::string Tuple(const Type& type, const Value& value) {
  std::string bytes;
  EncodePartition({&type, 1}, {&value, 1}, bytes);
  return bytes;
}

std::string InManifest(const Type& type, const Value& value) {
  std::string bytes;
  WriteManifestPartition({&type, 1}, {&value, 1}, bytes);
  return bytes;
}

std::string SchemaOf(const Type& type) {
  return PartitionAvroSchema({.fields = {{.field_id = 1000, .name = "p"}}}, {&type, 1});
}

TEST(Partition, IsStoredAsTheSpecificationMapsEachTypeToAvro) {
  const struct {
    std::string_view type;
    Value value;
    std::string_view avro, hex;
  } cases[] = {
      {"boolean", int64_t{1}, R"("boolean")", "02 01"},
      {"int", int64_t{-1}, R"("int")", "02 01"},
      {"long", {}, R"(["null","long"])", "00"},
      {"float", 1.5, R"("float")", "02 0000c03f"},
      {"double", -0.0, R"("double")", "02 0000000000000080"},
      {"date", int64_t{64}, R"("int","logicalType":"date")", "02 8001"},
      {"timestamp", int64_t{1}, R"("timestamp-micros","adjust-to-utc":false)", "02 02"},
      {"timestamptz", int64_t{1}, R"("timestamp-micros","adjust-to-utc":true)", "02 02"},
      {"string", "", R"("string")", "02 00"},
      {"binary", "\xff", R"("bytes")", "02 02ff"},
      {"fixed[2]", "ab", R"("size":2)", "02 6162"},
      {"decimal(2,1)", Int128{-99}, R"("size":1,"logicalType":"decimal","precision":2,"scale":1)",
       "02 9d"},
      {"decimal(9,0)", Int128{128}, R"("size":4,)", "02 00000080"},
      {"decimal(10,0)", Int128{-1}, R"("size":5,)", "02 ffffffffff"},
      {"decimal(19,0)", Int128{1}, R"("size":9,)", "02 000000000000000001"},
      {"decimal(38,0)", Int128{-2}, R"("size":16,)", "02 fffffffffffffffffffffffffffffffe"},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.type);
    const Type type = TypeNamed(c.type);
    EXPECT_NE(SchemaOf(type).find(c.avro), std::string::npos) << SchemaOf(type);
    const std::string stored = InManifest(type, c.value);
    EXPECT_EQ(ToHex(stored), ToHex(Unhex(c.hex)));
    avro::Decoder in(stored);
    std::string tuple;
    ReadManifestPartition(*avro::ParseSchema(SchemaOf(type)), in, tuple);
    EXPECT_EQ(tuple, Tuple(type, c.value));
    EXPECT_TRUE(DecodePartition({&type, 1}, tuple) == std::vector{c.value});
  }
}

TEST(Partition, HasEqualBytesForEqualValuesOnly) {
  EXPECT_EQ(Tuple(TypeNamed("int"), int64_t{-5}), Tuple(TypeNamed("long"), int64_t{-5}));
  EXPECT_EQ(Tuple(TypeNamed("float"), 0.1), Tuple(TypeNamed("double"), double{0.1F}));
  EXPECT_EQ(Tuple(TypeNamed("decimal(3,1)"), Int128{5}),
            Tuple(TypeNamed("decimal(30,1)"), Int128{5}));
  EXPECT_EQ(Tuple(TypeNamed("double"), std::nan("1")), Tuple(TypeNamed("double"), -std::nan("2")));
  EXPECT_NE(Tuple(TypeNamed("double"), 0.0), Tuple(TypeNamed("double"), -0.0));
  EXPECT_NE(Tuple(TypeNamed("string"), ""), Tuple(TypeNamed("string"), {}));
}

TEST(Partition, GivesAwkwardColumnsDistinctAvroNames) {
  PartitionSpec spec;
  for (const char* name : {"a b", "a_x20b", "1st", "\"é"}) spec.fields.push_back({.name = name});
  const std::string schema = PartitionAvroSchema(spec, std::vector(4, TypeNamed("int")));
  for (const char* name : {"a_x20b", "a_x20b_", "_1st", "_x22_xC3_xA9"}) {
    EXPECT_NE(schema.find(fmt::format(R"("name":"{}")", name)), std::string::npos) << schema;
  }
}

TEST(Partition, RefusesWhatDoesNotFit) {
  const Type type = TypeNamed("decimal(2,0)");
  EXPECT_FAILS(kCorrupt, "does not fit", InManifest(type, Int128{1000}));
  EXPECT_FAILS(kCorrupt, "does not match", DecodePartition({&type, 1}, Unhex("00 00")));
  EXPECT_FAILS(kUnsupported, "variant", SchemaOf(TypeNamed("variant")));
  EXPECT_FAILS(kUnsupported, "zorder", PartitionTypes({.fields = {{1, 1000, "p", "zorder"}}}, {}));
  EXPECT_FAILS(kCorrupt, "column 1", PartitionTypes({.fields = {{1, 1000, "p", "identity"}}}, {}));
}

TEST(PartitionSummarizer, KeepsNullAndNanOutOfTheBounds) {
  const std::vector types = {TypeNamed("double"), TypeNamed("string"), TypeNamed("int"),
                             TypeNamed("float")};
  PartitionSummarizer summarizer(types);
  summarizer.Add(std::vector<Value>{0.0, "é", {}, NAN});
  summarizer.Add(std::vector<Value>{NAN, {}, {}, NAN});
  summarizer.Add(std::vector<Value>{-0.0, "z", {}, NAN});
  const std::vector<FieldSummary> want = {
      {false, true, Unhex("0000000000000080"), Unhex("0000000000000000")},
      {true, false, "z", "é"},
      {true, false},
      {false, true}};
  EXPECT_TRUE(summarizer.Summaries() == want);
}

}  // namespace
}  // namespace tarn::iceberg
