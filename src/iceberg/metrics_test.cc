#include <algorithm>
#include <cmath>
#include <random>

#include "base/test_bytes.h"
#include "base/test_failure.h"
#include "iceberg/manifest.h"

namespace tarn::iceberg {
namespace {

EncodedMetrics EncodeOne(const Type& type, const ColumnStats& stats, EntryBatch& batch) {
  const MetricsColumn column{.id = 1, .type = &type};
  return EncodeMetrics({&column, 1}, {&stats, 1}, 10, batch);
}

ColumnStats DecodeOne(const Type& type, const EncodedMetrics& metrics) {
  const MetricsColumn column{.id = 1, .type = &type};
  return DecodeMetrics({&column, 1}, metrics)[0];
}

Type TypeNamed(std::string_view name) { return ParsePrimitiveType(name).value(); }

TEST(Metrics, WritesBoundsAsTheSpecificationsAppendixDoes) {
  const struct {
    std::string_view type;
    Value value;
    std::string_view hex;
  } cases[] = {
      {"boolean", int64_t{1}, "01"},
      {"int", int64_t{-2}, "feffffff"},
      {"date", int64_t{1000}, "e8030000"},
      {"long", int64_t{200}, "c800000000000000"},
      {"timestamptz", int64_t{400'000}, "801a060000000000"},
      {"float", -4.5, "000090c0"},
      {"double", 6.0, "0000000000001840"},
      {"string", "ABC", "414243"},
      {"string", "", ""},
      {"binary", Unhex("00ff"), "00ff"},
      {"decimal(9,2)", Int128{0}, "00"},
      {"decimal(9,2)", Int128{127}, "7f"},
      {"decimal(9,2)", Int128{128}, "0080"},
      {"decimal(9,2)", Int128{-128}, "80"},
      {"decimal(9,2)", Int128{-129}, "ff7f"},
      {"decimal(38,0)", Int128{1} << 126, "40000000000000000000000000000000"},
  };
  for (const auto& c : cases) {
    EntryBatch batch;
    const EncodedMetrics metrics = EncodeOne(TypeNamed(c.type), {.upper = c.value}, batch);
    // One pair, for column 1, with the bound's length; then the array's end.
    EXPECT_EQ(ToHex(metrics.upper_bounds), fmt::format("0202{:02x}{}00", c.hex.size(), c.hex));
    EXPECT_TRUE(DecodeOne(TypeNamed(c.type), metrics).upper == c.value) << c.hex;
  }
}

TEST(Metrics, LeavesOutWhatIsUnknownAndNan) {
  EntryBatch batch;
  const EncodedMetrics metrics = EncodeOne(TypeNamed("double"), {.upper = NAN}, batch);
  EXPECT_TRUE(metrics.value_counts.empty() && metrics.null_value_counts.empty());
  EXPECT_TRUE(metrics.lower_bounds.empty() && metrics.upper_bounds.empty());
}

TEST(Metrics, ReadsBoundsFromBeforeAPromotion) {
  EntryBatch batch;
  const EncodedMetrics narrow = EncodeOne(TypeNamed("int"), {.lower = int64_t{-7}}, batch);
  EXPECT_TRUE(DecodeOne(TypeNamed("long"), narrow).lower == Value(int64_t{-7}));
  EXPECT_FAILS(kCorrupt, "4 bytes", DecodeOne(TypeNamed("boolean"), narrow));
  const EncodedMetrics single = EncodeOne(TypeNamed("float"), {.lower = 0.1F}, batch);
  EXPECT_TRUE(DecodeOne(TypeNamed("double"), single).lower == Value(double{0.1F}));
}

TEST(Metrics, GivesBackAnyColumnsInAnyOrder) {
  std::mt19937_64 random(1);
  const Type number = TypeNamed("long");
  const Type text = TypeNamed("string");
  EntryBatch batch;
  for (int round = 0; round < 100; ++round) {
    std::vector<MetricsColumn> columns;
    std::vector<ColumnStats> stats(round);
    for (ColumnStats& column : stats) {
      const bool is_text = random() % 2 == 0;
      const auto value = [&]() -> Value {
        if (random() % 4 == 0) return {};
        return is_text ? Value(std::string(random() % 300, 'x')) : static_cast<int64_t>(random());
      };
      column = {.lower = value(), .upper = value()};
      if (random() % 4 != 0) column.null_count = random() >> 1;
      columns.push_back(
          {static_cast<int32_t>(INT32_MAX - columns.size()), is_text ? &text : &number});
    }
    const EncodedMetrics metrics = EncodeMetrics(columns, stats, INT64_MAX, batch);
    std::shuffle(columns.begin(), columns.end(), random);
    columns.resize(columns.size() * 2 / 3);
    const std::vector<ColumnStats> decoded = DecodeMetrics(columns, metrics);
    const auto counts = DecodeCounts(columns, metrics.value_counts);
    for (size_t i = 0; i < columns.size(); ++i) {
      const ColumnStats& want = stats[INT32_MAX - columns[i].id];
      ASSERT_TRUE(decoded[i].lower == want.lower && decoded[i].upper == want.upper) << round;
      ASSERT_EQ(decoded[i].null_count, want.null_count);
      ASSERT_EQ(counts[i].value_or(-1), want.null_count ? INT64_MAX : -1);
    }
  }
}

}  // namespace
}  // namespace tarn::iceberg
