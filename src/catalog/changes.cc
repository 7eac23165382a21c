#include "catalog/changes.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/ids.h"
#include "base/text.h"
#include "metastore/replica_queries.h"

namespace tarn::catalog {
namespace {

using metastore::Connection;

constexpr int64_t kKeptChanges = 100'000;

}  // namespace

Changes::Changes(metastore::Metastore& metastore)
    : metastore_(metastore), replica_(ToHex(RandomBytes(4))) {
  metastore_.Read([&](Connection& db) {
    const metastore::ChangeRow last = FindLastChange(db);
    seen_ = last.number;
    seen_from_ = last.replica;
  });
}

void Changes::Follow(std::string_view topic, Stage stage, Reload reload) {
  const std::scoped_lock lock(mutex_);
  metastore_.Read([&](Connection& db) { reload(db, nullptr); });
  followers_.emplace(stage, Follower{std::string(topic), std::move(reload)});
}

void Changes::Apply(Connection& db, const Topics* changed) const {
  for (const Follower& follower : std::views::values(followers_)) {
    if (changed == nullptr) {
      follower.reload(db, nullptr);
    } else if (const auto found = changed->find(follower.topic); found != changed->end()) {
      follower.reload(db, &found->second);
    }
  }
}

// Returns false, having done nothing, if the changes have to be read back in a transaction.
bool Changes::ApplyShared(Connection& db, bool in_transaction) {
  std::vector<metastore::ChangeRow> rows = ListChangesFrom(db, seen_);
  // The last one seen is gone if it has been forgotten, or the database was restored.
  const bool continues = !rows.empty() && rows[0].number == seen_ && rows[0].replica == seen_from_;
  Topics changed;
  for (auto& row : rows | std::views::drop(1)) changed[row.topic].insert(std::move(row.key));
  if (!in_transaction && (!continues || changed.size() > changed.count(kPointerTopic)))
    return false;
  Apply(db, continues ? &changed : nullptr);
  const metastore::ChangeRow last = continues ? rows.back() : FindLastChange(db);
  seen_ = last.number;
  seen_from_ = last.replica;
  return true;
}

void Changes::ReadShared() {
  bool done = false;
  metastore_.Peek([&](Connection& db) { done = ApplyShared(db, /*in_transaction=*/false); });
  if (!done) metastore_.Read([&](Connection& db) { ApplyShared(db, /*in_transaction=*/true); });
}

void Changes::CatchUp() {
  if (!MayBeBehind()) return;
  const uint64_t call = ++calls_;
  const std::scoped_lock lock(mutex_);
  if (call > calls_covered_) {
    calls_covered_ = calls_;
    failure_ = Attempt([&] {
      if (metastore_.shared()) return ReadShared();
      metastore_.Read([&](Connection& db) { Apply(db, &unshown_); });
      unshown_.clear();
      failed_ = false;
    });
  }
  if (failure_) throw Error(*failure_);
}

void Changes::AfterCatchUp(Done done) {
  const std::scoped_lock lock(waiters_mutex_);
  waiters_.push_back(std::move(done));
  if (waiters_.size() == 1) catcher_.Post([this] { ServeWaiters(); });
}

void Changes::ServeWaiters() {
  std::unique_lock lock(waiters_mutex_);
  const std::vector<Done> waiters = std::exchange(waiters_, {});
  lock.unlock();
  const std::optional<Error> failure = Attempt([this] { CatchUp(); });
  for (const Done& done : waiters) done(failure);
}

void Changes::Store(Connection& db, const std::vector<Caller::Announcement>& announced) const {
  if (!metastore_.shared()) return;
  for (const auto& [topic, key] : announced) InsertChange(db, replica_, topic, key);
}

void Changes::Show(const std::vector<Caller::Announcement>& announced) {
  const auto is_pointer = [](const auto& one) { return one.topic == kPointerTopic; };
  if (std::ranges::all_of(announced, is_pointer)) return;
  if (metastore_.shared()) return CatchUp();
  const std::scoped_lock lock(mutex_);
  for (const auto& one : announced) {
    if (!is_pointer(one)) unshown_[std::string(one.topic)].insert(one.key);
  }
  try {
    metastore_.Read([&](Connection& db) { Apply(db, &unshown_); });
    unshown_.clear();
  } catch (...) {
    failed_ = true;  // what may be revoked must not stand, so requests now wait for a catch-up
    throw;
  }
}

void Changes::ForgetOld() {
  if (!metastore_.shared()) return;
  metastore_.Write([](Connection& db) { KeepLastChanges(db, kKeptChanges); });
}

}  // namespace tarn::catalog
