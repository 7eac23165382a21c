// The scans that are being planned, and the plans that their clients have yet to fetch.
#pragma once
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/clock.h"
#include "base/ids.h"
#include "base/worker_pool.h"
#include "catalog/table_view.h"
#include "server/http.h"

namespace tarn::table {
class ScanPages;
}

namespace tarn::server {

struct PlanLimits {
  int64_t lifetime_ms = 15 * kMinuteMs;  // since a plan was last asked for
  // Of plans with pages still to fetch. One principal may take half of each.
  int64_t open_plans = 512;
  int64_t bytes = int64_t{1} << 30;
  // Plans that were fetched whole are kept in case of a repeat, while there is room.
  int64_t kept_plans = 256;
};

// Safe to share between threads.
class Plans {
 public:
  // To anyone else, and under any other table, a plan does not exist.
  struct Owner {
    std::string principal_id;
    std::string table_key;

    bool operator==(const Owner&) const = default;
  };

  // With neither pages nor a failure, the plan is not ready.
  struct Outcome {
    std::shared_ptr<const table::ScanPages> pages;
    std::string made_from;  // tells whether the pages are still what the owner may see
    catalog::Footprint footprint;
    std::optional<Response> failure;
  };

  // It must not throw. An outcome that is not ready has it called again, until the plan ends.
  using Work = std::function<Outcome()>;

  explicit Plans(const Clock& clock, PlanLimits limits = {}) : clock_(clock), limits_(limits) {}
  ~Plans() { Stop(); }

  // Returns the plan's id. Throws kUnavailable if too many are open.
  std::string Start(Owner owner, Work work, std::string id = RandomUuid());
  // Waits so long for it to be ready. Nullopt if there is no such plan.
  std::optional<Outcome> Find(const std::string& id, const Owner& owner, int64_t wait_ms = 0);
  void NoteFetched(const std::string& id, size_t page);
  // False if there is no such plan.
  bool Cancel(const std::string& id, const Owner& owner);

  void Stop();

  // For /metrics.
  std::atomic<int64_t> server_scans = 0;
  std::atomic<int64_t> client_scans = 0;
  std::atomic<int64_t> sql_scans = 0;
  // By where the answer tells the client to plan.
  std::atomic<int64_t> server_loads = 0;
  std::atomic<int64_t> client_loads = 0;
  int64_t OpenCount();

 private:
  struct Plan {
    Owner owner;
    int64_t used_ms = 0;
    Outcome outcome;
    int64_t bytes = 0;
    std::vector<bool> fetched;  // by page
    size_t pages_left = 1;

    bool IsOpen() const { return pages_left > 0; }
  };

  Plan* Lookup(const std::string& id);
  void Sweep();
  void SweepLater();
  void Run(const std::string& id, const Work& work);
  void Finish(const std::string& id, Outcome outcome);
  // Says why not, if so many more plans and bytes cannot be open.
  std::optional<Error> MakeRoom(const std::string& principal_id, int64_t plans, int64_t bytes);

  const Clock& clock_;
  const PlanLimits limits_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::unordered_map<std::string, Plan> plans_;
  bool sweeping_ = false;
  bool stopped_ = false;
  WorkerPool workers_{64};
  Timer timer_;
};

}  // namespace tarn::server
