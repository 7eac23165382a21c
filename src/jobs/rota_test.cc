#include "jobs/rota.h"

#include <gtest/gtest.h>

namespace tarn::jobs {
namespace {

TEST(Rota, GivesAKeyOnceItIsDueAtItsLatestPlace) {
  Rota<int> rota(10);
  EXPECT_EQ(rota.NextMs(), Rota<int>::kNever);
  rota.Put(1, 100, /*favoured=*/false);
  rota.Put(1, 200, /*favoured=*/true);
  EXPECT_EQ(rota.Take(199), std::nullopt);
  EXPECT_EQ(rota.Take(200), 1);
  EXPECT_EQ(rota.Take(200), std::nullopt);
}

TEST(Rota, KeepsToItsBudgetAndNeitherStarvesNorDelays) {
  constexpr int kFavoured = -1;
  Rota<int> rota(300);
  for (int key = 0; key < 5000; ++key) rota.Put(key, 0, /*favoured=*/false);
  rota.Put(kFavoured, 0, /*favoured=*/true);
  std::map<int, int> turns;
  int requests = 0;
  for (int64_t now_ms = kHourMs; now_ms < 3 * kHourMs; now_ms += 100) {
    while (const auto key = rota.Take(now_ms)) {
      ++turns[*key];
      requests += 2;
      rota.Spend(2, now_ms);
      rota.Put(*key, now_ms, *key == kFavoured);
    }
  }
  EXPECT_NEAR(requests, 2.0 * kHourMs / 300, 6);
  EXPECT_EQ(turns.size(), 5001);
  EXPECT_NEAR(turns[kFavoured], requests / 4.0, 1);
}

}  // namespace
}  // namespace tarn::jobs
