#include "engine/slots.h"

#include <algorithm>
#include <chrono>
#include <map>

#include "base/error.h"
#include "base/worker_pool.h"

namespace tarn::engine {
namespace {

constexpr int kMaxDepth = 8;

}  // namespace

std::optional<Slots::Ticket> Slots::Acquire(const Limits& limits, const std::stop_token& stop,
                                            int64_t deadline_ms) {
  Claim claim{
      .depth = limits.awaited ? 1 : 0, .owner = limits.owner, .thread = std::this_thread::get_id()};
  std::unique_lock lock(mutex_);
  for (const Claim& other : claims_) {
    if (other.thread != claim.thread) continue;
    claim.depth = std::max(claim.depth, other.depth + 1);
    if (claim.owner.empty()) claim.owner = other.owner;
  }
  if (claim.depth > kMaxDepth) {
    throw Error(ErrorCode::kLimitExceeded, "queries depend on each other more than {} deep",
                kMaxDepth);
  }
  claim.background = limits.background && claim.depth == 0;
  const auto ticket = claims_.insert(claims_.end(), std::move(claim));
  ticket->held = changed_.wait_for(lock, stop, std::chrono::milliseconds(deadline_ms - SteadyMs()),
                                   [&] { return IsNext(*ticket); });
  changed_.notify_all();
  if (ticket->held) return ticket;
  claims_.erase(ticket);
  return std::nullopt;
}

void Slots::Release(Ticket ticket) {
  const std::scoped_lock lock(mutex_);
  claims_.erase(ticket);
  changed_.notify_all();
}

// The next is the oldest claim among those whose owners hold least.
bool Slots::IsNext(const Claim& claim) const {
  const auto competes = [&](const Claim& other) {
    return other.depth == claim.depth && other.background == claim.background;
  };
  int taken = 0;
  std::map<std::string_view, int> held;
  for (const Claim& other : claims_) {
    if (!other.held || !competes(other)) continue;
    ++taken;
    ++held[other.owner];
  }
  const bool is_statement = claim.depth == 0 && !claim.background;
  if (taken >= (is_statement ? count_ : (count_ + 1) / 2)) return false;
  if (is_statement && held[claim.owner] >= std::max(1, count_ - 1)) return false;
  const Claim* next = nullptr;
  for (const Claim& other : claims_) {
    if (other.held || !competes(other)) continue;
    if (next == nullptr || held[other.owner] < held[next->owner]) next = &other;
  }
  return next == &claim;
}

}  // namespace tarn::engine
