#include "iceberg/transform.h"

#include "base/test_bytes.h"
#include "base/test_failure.h"
#include "schema/test_values.h"

namespace tarn::iceberg {
namespace {

Value Apply(std::string_view transform, std::string_view type, const Value& value) {
  return ParseTransform(transform).Apply(TypeOf(type), value);
}

TEST(Transform, HashesAsTheSpecificationDoes) {
  const Value time = Time("2017-11-16T22:31:08.000001");
  const struct {
    std::string_view type;
    Value value;
    int32_t hash;
  } cases[] = {
      {"int", Long(34), 2017239379},
      {"long", Long(34), 2017239379},
      {"decimal(9, 2)", Unscaled(1420), -500754589},
      {"date", ParseDate("2017-11-16").value(), -653330422},
      {"time", Time("1970-01-01T22:31:08"), -662762989},
      {"timestamp", time, -1207196810},
      {"timestamp_ns", (std::get<int64_t>(time) * 1000) + 1, -1207196810},
      {"string", Text("iceberg"), 1210000089},
      {"uuid", Unhex("f79c3e09677c4bbda4793f349cb785e7"), 1488055340},
      {"binary", Unhex("00010203"), -188683207},
  };
  for (const auto& c : cases) {
    EXPECT_EQ(Apply("bucket[2147483647]", c.type, c.value), Long(c.hash & INT32_MAX)) << c.type;
  }
}

TEST(Transform, RoundsDownOnBothSidesOfZero) {
  const struct {
    std::string_view transform, type;
    Value value, want;
  } cases[] = {
      {"truncate[10]", "int", Long(-1), Long(-10)},
      {"truncate[10]", "int", Long(INT32_MIN), Long(2147483646)},
      {"truncate[50]", "decimal(9, 2)", Unscaled(1065), Unscaled(1050)},
      {"truncate[2]", "string", Text("é😀x"), Text("é😀")},
      {"truncate[1]", "binary", Unhex("c3a9"), Unhex("c3")},
      {"year", "date", Long(-1), Long(-1)},
      {"month", "date", ParseDate("2024-02-29").value(), Long(649)},
      {"month", "timestamp", Time("1968-12-31T23:59:59"), Long(-13)},
      {"day", "timestamptz", Long(-1), Long(-1)},
      {"hour", "timestamp_ns", Long(3'600'000'000'000), Long(1)},
      {"void", "int", Long(1), {}},
      {"bucket[4]", "int", {}, {}},
  };
  for (const auto& c : cases) {
    EXPECT_EQ(Apply(c.transform, c.type, c.value), c.want) << c.transform << " " << c.type;
  }
  EXPECT_FAILS(kInvalidArgument, "positive", ParseTransform("bucket[0]"));
  EXPECT_FAILS(kUnsupported, "does not know", Apply("zorder", "int", Long(1)));
}

}  // namespace
}  // namespace tarn::iceberg
