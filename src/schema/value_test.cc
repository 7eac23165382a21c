#include "schema/value.h"

#include <cmath>
#include <random>

#include "base/test_bytes.h"
#include "base/test_failure.h"
#include "schema/test_values.h"

namespace tarn {
namespace {

std::string Binary(const Type& type, const Value& value) {
  std::string bytes;
  AppendBinaryValue(type, value, bytes);
  return bytes;
}

TEST(ValueLess, OrdersAsIcebergDoes) {
  const std::vector<Value> ascending[] = {
      {Value(), -HUGE_VAL, -1.0, -0.0, 0.0, 5e-324, HUGE_VAL, std::nan("")},
      {Value(), Text(""), Text("a"), Text("ab"), Text("é"), Text("\uFFFD"), Text("😀")},
      {Value(), Long(INT64_MIN), Long(0)},
      {Value(), Unscaled(-PowerOfTen(37)), Unscaled(1), Unscaled(PowerOfTen(37))}};
  for (const std::vector<Value>& values : ascending) {
    for (size_t a = 0; a < values.size(); ++a) {
      for (size_t b = 0; b < values.size(); ++b) {
        EXPECT_EQ(ValueLess(values[a], values[b]), a < b) << a << " " << b;
      }
    }
  }
}

TEST(BinaryValue, IsAsAppendixDHasIt) {
  const struct {
    std::string_view type;
    Value value;
    std::string_view hex;
  } cases[] = {
      {"boolean", Long(1), "01"},
      {"int", Long(-2), "feffffff"},
      {"date", Long(17486), "4e440000"},
      {"long", Long(258), "0201000000000000"},
      {"timestamptz", Long(-1), "ffffffffffffffff"},
      {"float", 1.0, "0000803f"},
      {"double", -0.0, "0000000000000080"},
      {"string", Text("é"), "c3a9"},
      {"decimal(9, 2)", Unscaled(0), "00"},
      {"decimal(9, 2)", Unscaled(127), "7f"},
      {"decimal(9, 2)", Unscaled(128), "0080"},
      {"decimal(9, 2)", Unscaled(-128), "80"},
      {"decimal(9, 2)", Unscaled(-129), "ff7f"},
      {"decimal(38, 0)", Unscaled(PowerOfTen(38) - 1), "4b3b4ca85a86c47a098a223fffffffff"},
  };
  for (const auto& c : cases) {
    EXPECT_EQ(ToHex(Binary(TypeOf(c.type), c.value)), c.hex);
    EXPECT_EQ(ParseBinaryValue(TypeOf(c.type), Unhex(c.hex)), c.value) << c.hex;
  }
}

TEST(BinaryValue, IsReadAfterAPromotion) {
  EXPECT_EQ(ParseBinaryValue(TypeOf("long"), Binary(TypeOf("int"), Long(-5))), Long(-5));
  EXPECT_EQ(ParseBinaryValue(TypeOf("double"), Binary(TypeOf("float"), 1.1)), Value(double{1.1F}));
}

TEST(BinaryValue, OfAWrongLengthIsCorrupt) {
  const std::pair<const char*, size_t> cases[] = {{"boolean", 0},      {"int", 3},
                                                  {"timestamp", 4},    {"double", 9},
                                                  {"decimal(9,0)", 0}, {"decimal(9,0)", 17}};
  for (const auto& [type, size] : cases) {
    EXPECT_FAILS(kCorrupt, "bytes long", ParseBinaryValue(TypeOf(type), std::string(size, 'x')));
  }
}

TEST(BinaryValue, DecimalsTakeTheirFewestBytes) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 2000; ++i) {
    const Int128 number = ((Int128{static_cast<int64_t>(random())} << 64) | random()) >> (i % 128);
    const std::string bytes = Binary(TypeOf("decimal(38, 0)"), number);
    ASSERT_EQ(ParseTwosComplement(bytes), number);
    ASSERT_TRUE(bytes.size() == 1 || ParseTwosComplement(bytes.substr(1)) != number);
  }
}

}  // namespace
}  // namespace tarn
