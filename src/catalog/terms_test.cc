#include "catalog/terms.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace tarn::catalog {
namespace {

TEST(FindLoss, AllowsOnlyGrowth) {
  const StringMap promised = {{"n", "int"}, {"s", "struct"}, {"s.d", "decimal(9, 2)"}};
  const struct {
    std::string path, type, want;
  } cases[] = {
      {"s.new", "date", ""},
      {"n", "long", ""},
      {"s.d", "decimal(12, 2)", ""},
      {"s.d", "decimal(12, 3)", "the column s.d changes from decimal(9, 2) to decimal(12, 3)"},
      {"s", "list", "the column s changes from struct to list"},
      {"s.d", "", "the column s.d is dropped or renamed"},
  };
  for (const auto& c : cases) {
    StringMap now = promised;
    now.erase(c.path);
    if (!c.type.empty()) now[c.path] = c.type;
    EXPECT_EQ(FindLoss(promised, now), c.want);
  }
}

RC_GTEST_PROP(Terms, ReplaceEarlierOnesAndLeaveOtherSettings,
              (bool by_property, bool paused, bool has_lag, bool grows, int64_t lag_ms,
               const std::map<std::string, std::string>& columns)) {
  Terms terms{.by_property = by_property, .paused = paused};
  if (has_lag) terms.max_lag_ms = lag_ms;
  if (grows) terms.columns.emplace(columns.begin(), columns.end());
  StringMap settings = {{"other", "kept"}};
  Terms{true, true, 1, StringMap{{"old", "int"}}}.Write(settings);
  terms.Write(settings);
  RC_ASSERT(Terms::Read(settings) == terms);
  RC_ASSERT(settings.at("other") == "kept");
}

}  // namespace
}  // namespace tarn::catalog
