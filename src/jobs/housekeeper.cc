#include "jobs/housekeeper.h"

#include <chrono>

#include "base/log.h"
#include "base/sleep.h"
#include "base/worker_pool.h"

namespace tarn::jobs {
namespace {

constexpr int64_t kFollowPeriodMs = 100;

// The chore runs once more when the thread is stopped.
std::jthread Every(int64_t period_ms, std::string_view failure, Task chore) {
  return std::jthread([=, chore = std::move(chore)](const std::stop_token& stop) {
    for (bool last = false; !last;) {
      last = !SleepUnlessStopped(std::chrono::milliseconds(period_ms), stop);
      const auto error = Attempt(chore);
      if (error) Log(LogLevel::kError, failure).With("error", error->what());
    }
  });
}

}  // namespace

Housekeeper::Housekeeper(catalog::Catalog& catalog)
    : syncer_(Every(kSecondMs, "cannot sync metadata files", [&] { catalog.SyncFiles(); })),
      auditor_(Every(kSecondMs / 2, "cannot write the audit",
                     [&] { catalog.ledger().audit().Flush(); })),
      counter_(Every(kSecondMs, "cannot count uses", [&] { catalog.usage().Flush(); })),
      shrinker_(Every(30 * kSecondMs, "cannot shrink the cache", [&] { catalog.ShrinkCache(); })),
      expirer_(Every(kMinuteMs, "cannot expire", [&] { catalog.Expire(); })) {
  if (!catalog.ledger().shared()) return;
  // For the work that no request begins. The renewer reports a metastore that is away.
  follower_ =
      Every(kFollowPeriodMs, "", [&] { Attempt([&] { catalog.ledger().changes().CatchUp(); }); });
  renewer_ = Every(catalog.replicas().lease_ms() / 4, "cannot renew this replica's lease",
                   [&] { catalog.replicas().Renew(); });
}

}  // namespace tarn::jobs
