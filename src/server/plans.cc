#include "server/plans.h"

#include <algorithm>
#include <utility>

#include "catalog/context.h"
#include "server/errors.h"
#include "table/rest_scan.h"

namespace tarn::server {
namespace {

bool IsReady(const Plans::Outcome& outcome) { return outcome.pages || outcome.failure; }

}  // namespace

std::string Plans::Start(Owner owner, Work work, std::string id) {
  const std::scoped_lock lock(mutex_);
  if (stopped_) throw catalog::ShuttingDown();
  if (auto refusal = MakeRoom(owner.principal_id, 1, 0)) throw Error(*refusal);
  if (!std::exchange(sweeping_, true)) SweepLater();
  plans_[id] = {.owner = std::move(owner), .used_ms = clock_.NowMs()};
  workers_.Post([this, id, work = std::move(work)] { Run(id, work); });
  return id;
}

std::optional<Plans::Outcome> Plans::Find(const std::string& id, const Owner& owner,
                                          int64_t wait_ms) {
  std::unique_lock lock(mutex_);
  Plan* plan = nullptr;
  changed_.wait_for(lock, std::chrono::milliseconds(wait_ms), [&] {
    plan = Lookup(id);
    return plan == nullptr || plan->owner != owner || IsReady(plan->outcome) || stopped_;
  });
  if (plan == nullptr || plan->owner != owner) return std::nullopt;
  plan->used_ms = clock_.NowMs();
  if (plan->outcome.failure) plan->pages_left = 0;
  return plan->outcome;
}

void Plans::NoteFetched(const std::string& id, size_t page) {
  const std::scoped_lock lock(mutex_);
  Plan* plan = Lookup(id);
  if (plan == nullptr || plan->fetched.at(page)) return;
  plan->fetched[page] = true;
  --plan->pages_left;
}

bool Plans::Cancel(const std::string& id, const Owner& owner) {
  const std::scoped_lock lock(mutex_);
  const Plan* plan = Lookup(id);
  return plan != nullptr && plan->owner == owner && plans_.erase(id) > 0;
}

void Plans::Stop() {
  std::unique_lock lock(mutex_);
  stopped_ = true;
  lock.unlock();
  changed_.notify_all();
  timer_.Stop();
  workers_.Stop();
}

int64_t Plans::OpenCount() {
  const std::scoped_lock lock(mutex_);
  Sweep();
  return std::ranges::count_if(plans_, [](const auto& entry) { return entry.second.IsOpen(); });
}

Plans::Plan* Plans::Lookup(const std::string& id) {
  const auto found = plans_.find(id);
  if (found == plans_.end()) return nullptr;
  return clock_.NowMs() < found->second.used_ms + limits_.lifetime_ms ? &found->second : nullptr;
}

void Plans::Sweep() {
  const int64_t oldest_ms = clock_.NowMs() - limits_.lifetime_ms;
  std::erase_if(plans_, [&](const auto& entry) { return entry.second.used_ms <= oldest_ms; });
}

// So that an idle server lets go of its plans too.
void Plans::SweepLater() {
  timer_.At(SteadyMs() + kMinuteMs, [this] {
    const std::scoped_lock lock(mutex_);
    Sweep();
    sweeping_ = !plans_.empty();
    if (sweeping_) SweepLater();
  });
}

void Plans::Run(const std::string& id, const Work& work) {
  std::unique_lock lock(mutex_);
  if (Lookup(id) == nullptr) return;
  lock.unlock();
  Outcome outcome = work();
  if (!IsReady(outcome)) {
    return timer_.At(SteadyMs() + kSecondMs,
                     [this, id, work] { workers_.Post([this, id, work] { Run(id, work); }); });
  }
  lock.lock();
  Finish(id, std::move(outcome));
  lock.unlock();
  changed_.notify_all();
}

void Plans::Finish(const std::string& id, Outcome outcome) {
  Plan* plan = Lookup(id);
  if (plan == nullptr) return;
  if (outcome.pages) {
    const auto bytes = static_cast<int64_t>(outcome.pages->ByteSize());
    const auto refusal = MakeRoom(std::string(plan->owner.principal_id), 0, bytes);
    plan = Lookup(id);
    if (plan == nullptr) return;
    if (refusal) {
      outcome = {.failure = ErrorResponse(*refusal)};
    } else {
      plan->bytes = bytes;
      plan->pages_left = outcome.pages->page_count();
      plan->fetched.resize(plan->pages_left);
    }
  }
  plan->outcome = std::move(outcome);
}

std::optional<Error> Plans::MakeRoom(const std::string& principal_id, int64_t plans,
                                     int64_t bytes) {
  if (bytes > limits_.bytes / 2) {
    return Error(ErrorCode::kLimitExceeded, "the plan takes over {}",
                 FormatByteSize(limits_.bytes / 2))
        .WithHint("narrow the filter, ask for fewer statistics, or plan on the client");
  }
  Sweep();
  struct Load {
    int64_t plans;
    int64_t bytes;
  };
  Load all{plans, bytes};
  Load own = all;
  int64_t kept_bytes = 0;
  std::vector<decltype(plans_)::iterator> kept;
  for (auto at = plans_.begin(); at != plans_.end(); ++at) {
    const Plan& plan = at->second;
    if (!plan.IsOpen()) {
      kept.push_back(at);
      kept_bytes += plan.bytes;
      continue;
    }
    all = {all.plans + 1, all.bytes + plan.bytes};
    if (plan.owner.principal_id == principal_id) own = {own.plans + 1, own.bytes + plan.bytes};
  }
  if (std::max(all.plans, 2 * own.plans) > limits_.open_plans ||
      std::max(all.bytes, 2 * own.bytes) > limits_.bytes) {
    return Error(ErrorCode::kUnavailable, "too many scan plans are open, {} of them yours",
                 own.plans - plans)
        .WithHint("fetch or cancel some, and try again");
  }
  while (!kept.empty() && (std::ssize(kept) >= limits_.kept_plans ||
                           kept_bytes > std::min(limits_.bytes / 16, limits_.bytes - all.bytes))) {
    const auto oldest =
        std::ranges::min_element(kept, {}, [](auto at) { return at->second.used_ms; });
    kept_bytes -= (*oldest)->second.bytes;
    plans_.erase(*oldest);
    kept.erase(oldest);
  }
  return std::nullopt;
}

}  // namespace tarn::server
