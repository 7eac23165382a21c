#include "maintain/auto_keys.h"

#include <gtest/gtest.h>

namespace tarn::maintain {
namespace {

TEST(ChooseKeys, FollowsTheFiltersWithoutFlapping) {
  using Keys = std::vector<table::ColumnPath>;
  const Type number{TypeKind::kLong};
  const Type inner{.kind = TypeKind::kStruct, .fields = {{5, "x", number}}};
  const Type columns{
      .kind = TypeKind::kStruct,
      .fields = {
          {1, "a", number}, {2, "b", number}, {3, "f", {TypeKind::kBoolean}}, {4, "s", inner}}};
  const struct {
    std::string_view why;
    std::vector<int32_t> keys;
    FilterCounts counts;
    std::optional<Keys> want;
  } cases[] = {
      {"too few scans", {}, {{"a", 4}}, std::nullopt},
      {"the most used first", {}, {{"a", 10}, {"s.x", 30}}, Keys{{"s", "x"}, {"a"}}},
      {"a rare one is left out", {}, {{"a", 100}, {"b", 20}}, Keys{{"a"}}},
      {"but stays if it is a key", {1, 2}, {{"a", 100}, {"b", 26}}, std::nullopt},
      {"a key that nobody uses goes", {1}, {{"b", 9}}, Keys{{"b"}}},
      {"no bounds, or no column", {}, {{"f", 9}, {"gone", 9}}, std::nullopt},
  };
  for (const auto& c : cases) {
    EXPECT_EQ(ChooseKeys({.columns = columns, .cluster_by = c.keys}, c.counts), c.want) << c.why;
  }
}

}  // namespace
}  // namespace tarn::maintain
