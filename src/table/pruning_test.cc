#include "table/pruning.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "iceberg/transform.h"
#include "schema/test_values.h"

namespace tarn::table {
namespace {

using Op = Predicate::Op;
using enum Predicate::Op;

Layout OneColumn(std::string_view type, const std::string& transform) {
  Layout layout{.specs = {{.fields = {{.source_id = 1, .transform = transform}}}}};
  layout.columns.fields = {{.id = 1, .name = "c", .type = TypeOf(type)}};
  return layout;
}

Predicate Leaf(Op op, Value value) { return {op, 1, "", {std::move(value)}}; }

// As SQL has it: nullopt for null, with NaN above every number and the zeros equal.
std::optional<bool> Evaluate(const Predicate& filter, const Type& type, Value value) {
  if (filter.op == kNot) {
    const auto inner = Evaluate(filter.children[0], type, value);
    return inner ? std::optional(!*inner) : inner;
  }
  if (filter.op == kAnd || filter.op == kOr) {
    const auto a = Evaluate(filter.children[0], type, value);
    const auto b = Evaluate(filter.children[1], type, value);
    const bool decisive = filter.op == kOr;
    if (a == decisive || b == decisive) return decisive;
    return a && b ? std::optional(!decisive) : std::nullopt;
  }
  if (filter.op <= kNotNull) return IsNull(value) == (filter.op == kIsNull);
  if (IsNull(value)) return std::nullopt;
  if (filter.op <= kNotNan) return IsNan(value) == (filter.op == kIsNan);
  if (!filter.transform.empty())
    value = iceberg::ParseTransform(filter.transform).Apply(type, value);
  const auto equals = [&](const Value& other) {
    return value == other || (IsNan(value) && IsNan(other));
  };
  const Value& first = filter.values[0];
  if (filter.op >= kStartsWith) {
    return std::get<std::string>(value).starts_with(std::get<std::string>(first)) ==
           (filter.op == kStartsWith);
  }
  const bool equal = std::ranges::any_of(filter.values, equals);
  if (filter.op == kEq || filter.op == kIn) return equal;
  if (filter.op == kNotEq || filter.op == kNotIn) return !equal;
  if (equal) return filter.op == kLtEq || filter.op == kGtEq;
  return ValueLess(value, first) == (filter.op == kLt || filter.op == kLtEq);
}

struct Domain {
  std::string_view type;
  std::vector<Value> values;
  std::vector<std::string> transforms;
};

class RandomCase {
 public:
  RandomCase(const Domain& domain, std::mt19937& random) : domain_(domain), random_(random) {}

  template <typename T>
  const T& Pick(const std::vector<T>& choices) {
    return choices[random_() % choices.size()];
  }

  Predicate Filter(int depth) {
    if (depth > 0) {
      Predicate filter{.op = Pick(std::vector{kAnd, kOr, kNot}), .children = {Filter(depth - 1)}};
      if (filter.op != kNot) filter.children.push_back(Filter(depth - 1));
      return filter;
    }
    const int ops = static_cast<int>(domain_.type == "string" ? kNotStartsWith : kNotIn) - 4;
    Predicate leaf{.op = static_cast<Op>(5 + (random_() % ops)), .field_id = 1};
    if (leaf.op < kEq) return leaf;
    if (random_() % 4 == 0 && leaf.op < kStartsWith) leaf.transform = Pick(domain_.transforms);
    for (int n = leaf.op == kIn || leaf.op == kNotIn ? 3 : 1; n > 0; --n) {
      leaf.values.push_back(
          Through(leaf.transform.empty() ? "identity" : leaf.transform, Pick(domain_.values)));
    }
    return leaf;
  }

  // Fills `rows` with values of one partition.
  DataFile File(const std::string& transform, std::vector<Value>& rows) {
    DataFile file;
    ColumnStats stats{.null_count = 0};
    const bool uses_partition = random_() % 2 == 0;
    for (int n = 0; n < 3; ++n) {
      const Value value = random_() % 8 == 0 ? Value() : Pick(domain_.values);
      const std::vector partition = {Through(transform, value)};
      if (uses_partition && n == 0) file.partition = partition;
      if (uses_partition && n > 0 && partition != file.partition) continue;
      rows.push_back(value);
      *stats.null_count += IsNull(value) ? 1 : 0;
      if (IsNull(value) || IsNan(value)) continue;
      if (IsNull(stats.lower) || ValueLess(value, stats.lower)) stats.lower = value;
      if (ValueLess(stats.upper, value)) stats.upper = value;
    }
    if (random_() % 8 == 0) stats.upper = {};
    if (random_() % 8 == 0) stats.null_count.reset();
    if (random_() % 3 > 0) file.stats[1] = stats;
    file.record_count = std::ssize(rows);
    return file;
  }

 private:
  Value Through(const std::string& transform, const Value& value) const {
    return iceberg::ParseTransform(transform).Apply(TypeOf(domain_.type), value);
  }

  const Domain& domain_;
  std::mt19937& random_;
};

TEST(Pruner, NeverContradictsTheRows) {
  const Domain domains[] = {
      {"int",
       {Long(INT32_MIN), Long(-11), Long(-10), Long(-1), Long(0), Long(9), Long(10),
        Long(INT32_MAX)},
       {"identity", "bucket[3]", "truncate[10]"}},
      {"long", {Long(INT64_MIN), Long(-1), Long(0), Long(2), Long(INT64_MAX)}, {"truncate[3]"}},
      {"double", {-1.5, -0.0, 0.0, 2.0, double{INFINITY}, double{NAN}}, {"identity"}},
      {"decimal(9, 2)", {Unscaled(-5), Unscaled(-1), Unscaled(4), Unscaled(5)}, {"truncate[5]"}},
      {"string",
       {Text(""), Text("a"), Text("ab"), Text("abc"), Text("abd"), Text("b"), Text("é")},
       {"identity", "bucket[2]", "truncate[2]"}},
      {"timestamp",
       {Long(-kDayUs - 1), Long(-kDayUs), Long(-1), Long(0), Long(kDayUs - 1), Long(40 * kDayUs)},
       {"hour", "day", "month", "year"}},
  };
  std::mt19937 random(1);
  int pruned = 0;
  int whole = 0;
  constexpr int kRounds = 30'000;
  for (int round = 0; round < kRounds; ++round) {
    const Domain& domain = domains[round % std::size(domains)];
    RandomCase some(domain, random);
    const std::string& transform = some.Pick(domain.transforms);
    const Predicate filter = some.Filter(static_cast<int>(random() % 3));
    std::vector<Value> rows;
    const DataFile file = some.File(transform, rows);
    const Pruner pruner(filter, OneColumn(domain.type, transform));
    const auto passes = [&](const Value& v) {
      return Evaluate(filter, TypeOf(domain.type), v) == true;
    };
    ASSERT_TRUE(pruner.MayMatch(file) || std::ranges::none_of(rows, passes)) << round;
    ASSERT_TRUE(!pruner.MustMatch(file) || std::ranges::all_of(rows, passes)) << round;
    pruned += pruner.MayMatch(file) ? 0 : 1;
    whole += pruner.MustMatch(file) ? 1 : 0;
  }
  EXPECT_GT(std::min(pruned, whole), kRounds / 8);
}

TEST(Pruner, KnowsWhereAPartitionEnds) {
  const Layout layout = OneColumn("timestamp", "day");
  const DataFile second_day{.partition = {Long(1)}};
  EXPECT_FALSE(Pruner(Leaf(kLt, Long(kDayUs)), layout).MayMatch(second_day));
  EXPECT_TRUE(Pruner(Leaf(kLtEq, Long(kDayUs)), layout).MayMatch(second_day));
  EXPECT_TRUE(Pruner(Leaf(kGtEq, Long(kDayUs)), layout).MustMatch(second_day));
  EXPECT_FALSE(Pruner(Leaf(kGt, Long(kDayUs)), layout).MustMatch(second_day));
  EXPECT_TRUE(Pruner(Leaf(kLt, Long(2 * kDayUs)), layout).MustMatch(second_day));
}

TEST(Pruner, TakesNothingFromATestThatItCannotRead) {
  const Layout layout = OneColumn("int", "identity");
  const DataFile file{.partition = {Long(1)}};
  for (const Predicate& leaf : {Predicate{kIsNull, 7}, Leaf(kEq, {}), Leaf(kEq, Text("2")),
                                Predicate{kEq, 1, "zorder", {Long(2)}}}) {
    for (const Predicate& filter : {leaf, Predicate{.op = kNot, .children = {leaf}}}) {
      EXPECT_TRUE(Pruner(filter, layout).MayMatch(file));
      EXPECT_FALSE(Pruner(filter, layout).MustMatch(file));
    }
  }
}

}  // namespace
}  // namespace tarn::table
