#include "avro/schema.h"

#include "base/test_bytes.h"
#include "base/test_failure.h"

namespace tarn::avro {
namespace {

std::string Record(std::string_view name, std::initializer_list<std::string_view> types) {
  std::string fields;
  int id = 0;
  for (const std::string_view type : types) {
    ++id;
    fields += fmt::format(R"({0}{{"name":"f{1}","field-id":{1},"type":{2}}})", id > 1 ? "," : "",
                          id, type);
  }
  return fmt::format(R"({{"type":"record","name":"{}","fields":[{}]}})", name, fields);
}

TEST(AvroSchema, SkipsExactlyOneValueOfEachType) {
  const struct {
    std::string schema;
    std::string_view value;
  } cases[] = {
      {R"("null")", ""},
      {R"("boolean")", "01"},
      {R"({"type":"int","logicalType":"date"})", "8001"},
      {R"("float")", "00000000"},
      {R"({"type":{"type":"double"}})", "0000000000000000"},
      {R"("string")", "04 6162"},
      {R"({"type":"enum","name":"e","symbols":["a","b"]})", "02"},
      {R"({"type":"fixed","name":"f","size":3})", "010203"},
      {R"({"type":"array","items":"long"})", "04 02 04 00"},
      {R"({"type":"map","values":"null"})", "02 0261 00"},
      {R"(["string","null"])", "02"},
      {R"(["null","bytes"])", "02 0261"},
      {Record("a.r", {R"({"type":"fixed","name":"f","size":1})", R"("f")", R"("a.f")"}),
       "01 02 03"},
      {Record("r", {Record("empty", {}), R"("long")"}), "02"},
  };
  for (const auto& c : cases) {
    const std::string bytes = Unhex(c.value) + "!";
    Decoder in(bytes);
    SkipValue(*ParseSchema(c.schema), in);
    EXPECT_EQ(in.remaining(), 1) << c.schema;
  }
}

TEST(AvroSchema, OffersFieldsByIdAndSkipsTheRest) {
  const auto schema =
      ParseSchema(Record("r", {R"("string")", R"(["null","long"])", R"(["null","long"])"}));
  const std::string bytes = Unhex("0261 00 020e");
  Decoder in(bytes);
  std::vector<int64_t> seen;
  ReadFields(*schema, in, [&](int32_t id, const Schema& type) {
    seen.push_back(id);
    if (id == 3) seen.push_back(As(Kind::kLong, type, in).ReadLong());
    return id == 3;
  });
  EXPECT_EQ(seen, (std::vector<int64_t>{1, 3, 7}));
}

TEST(AvroSchema, RefusesWhatCouldNotBeReadInBoundedTime) {
  std::string nested = R"("long")";
  std::string chained = R"([{"type":"fixed","name":"r0","size":1})";
  for (int i = 0; i < kMaxSchemaDepth; ++i) {
    nested = R"({"type":"array","items":)" + nested + "}";
    chained += "," + Record(fmt::format("r{}", i + 1), {fmt::format(R"("r{}")", i)});
  }
  const struct {
    std::string schema;
    std::string_view words;
  } cases[] = {
      {"", "malformed"},
      {R"({"type":"array"})", "malformed"},
      {R"("integer")", "unknown type 'integer'"},
      {Record("r", {R"(["null","r"])"}), "unknown type 'r'"},
      {R"({"type":"array","items":"null"})", "array of nothing"},
      {R"({"type":"fixed","name":"f","size":-1})", "negative"},
      {R"([["null"]])", "union in a union"},
      {nested, "too deeply"},
      {chained + "]", "too deeply"},
  };
  for (const auto& c : cases) EXPECT_FAILS(kCorrupt, c.words, ParseSchema(c.schema)) << c.words;
}

}  // namespace
}  // namespace tarn::avro
