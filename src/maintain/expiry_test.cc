#include "maintain/expiry.h"

#include <set>

#include "base/test_failure.h"

namespace tarn::maintain {
namespace {

using Ids = std::set<int64_t>;

constexpr int64_t kNowMs = 100 * kDayMs;

// Snapshot n was made on day n. Main is 10, 20, 30, 95; "side" is 10, 40, 50; 60 and 99 are staged.
iceberg::TableMetadata History() {
  iceberg::TableMetadata table;
  for (const auto& [id, parent] : std::map<int64_t, int64_t>{
           {10, 0}, {20, 10}, {30, 20}, {40, 10}, {50, 40}, {60, 0}, {95, 30}, {99, 0}}) {
    table.snapshots.emplace_back(iceberg::Snapshot{
        .snapshot_id = id, .parent_snapshot_id = parent, .timestamp_ms = id * kDayMs});
  }
  table.refs = {{"main", {.snapshot_id = 95}}, {"side", {.snapshot_id = 50}}};
  return table;
}

TEST(PlanExpiry, FollowsEachSetting) {
  using Table = iceberg::TableMetadata;
  const auto loose = [](Table& t) { t.properties.emplace(kShortRetentionProperty, "true"); };
  const struct {
    std::string_view why;
    std::function<void(Table&)> change;
    ExpiryPolicy policy;
    Ids want;
  } cases[] = {
      {"30 was current until lately", [](Table&) {}, {}, {10, 20, 40, 60}},
      {"no retention", loose, {.max_age_ms = 0}, {10, 20, 30, 40, 60, 99}},
      {"a short property alone",
       [](Table& t) { t.properties["history.expire.max-snapshot-age-ms"] = "1"; },
       {},
       {10, 20, 40, 60}},
      {"a long property",
       [](Table& t) {
         t.properties["history.expire.max-snapshot-age-ms"] = std::to_string(55 * kDayMs);
       },
       {},
       {10, 20}},
      {"the last three", loose, {.max_age_ms = 0, .min_snapshots = 3}, {60, 99}},
      {"a tag",
       [](Table& t) { t.refs["v"] = {.snapshot_id = 20, .type = "tag"}; },
       {},
       {10, 40, 60}},
      {"an old tag",
       [](Table& t) {
         t.refs["v"] = {.snapshot_id = 20, .type = "tag", .max_ref_age_ms = 9 * kDayMs};
       },
       {},
       {10, 20, 40, 60}},
      {"old branches, but never main",
       [](Table& t) { t.properties["history.expire.max-ref-age-ms"] = "1"; },
       {},
       {10, 20, 40, 50, 60}},
      {"a branch's count",
       [](Table& t) { t.refs["side"].min_snapshots_to_keep = 2; },
       {},
       {10, 20, 60}},
      {"a branch's age beats the statement's",
       [&](Table& t) { loose(t), t.refs["side"].max_snapshot_age_ms = kNowMs; },
       {.max_age_ms = 0},
       {20, 30, 60, 99}},
      {"a rollback lately left 20",
       [](Table& t) { t.snapshot_log = {{0, 20}, {kNowMs, 95}}; },
       {},
       {10, 40, 60}},
  };
  for (const auto& c : cases) {
    Table table = History();
    c.change(table);
    Ids expired;
    for (const auto& [id, ended_ms] : PlanExpiry(table, c.policy, kNowMs).snapshots)
      expired.insert(id);
    EXPECT_EQ(expired, c.want) << c.why;
  }
}

TEST(PlanExpiry, RefusesASettingThatItCannotRead) {
  iceberg::TableMetadata table = History();
  table.properties["history.expire.max-snapshot-age-ms"] = "30 days";
  EXPECT_FAILS(kInvalidArgument, "max-snapshot-age-ms", PlanExpiry(table, {}, kNowMs));
}

}  // namespace
}  // namespace tarn::maintain
