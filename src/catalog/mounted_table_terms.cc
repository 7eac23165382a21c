// The half of MountedTable that decides whether it is published, and deletes its view once it is
// not.
#include <chrono>
#include <utility>

#include "base/log.h"
#include "catalog/attempt_unlocked.h"
#include "catalog/mounted_table.h"

namespace tarn::catalog {
namespace {

bool EnablesIceberg(const publish::Publication& view) {
  return publish::EnablesIceberg(view.metadata.properties);
}

}  // namespace

Terms MountedTable::terms() const {
  const Lock lock(mutex_);
  return terms_;
}

void MountedTable::SetTerms(Terms terms) {
  const Lock lock(mutex_);
  terms_ = std::move(terms);
  saw_property_ = false;
  if (!terms_.by_property) published_ = true;
  if (published_) fate_ = Fate::kKeep;
  FollowLog();
}

void MountedTable::FollowTerms(Terms terms) {
  if (terms != this->terms()) SetTerms(std::move(terms));
  const Lock lock(mutex_);
  decided_ = false;
}

void MountedTable::NoteCommit() {
  Lock lock(mutex_);
  retry_at_ms_ = 0;
  if (!published_) return;
  lock.unlock();
  context_.on_activity(shared_from_this());
}

bool MountedTable::IsPublished(bool last_look_will_do) {
  Lock lock(mutex_);
  if (!decided_ || !last_look_will_do) Decide(lock);
  return published_;
}

void MountedTable::Settle() {
  Lock lock(mutex_);
  std::optional<Error> error = Decide(lock);
  if (fate_ == Fate::kDiscard) AwaitIdle(lock);
  if (!error && fate_ == Fate::kDiscard) error = DiscardView(lock);
  if (error) throw Error(*error);
}

void MountedTable::Redo() {
  Lock lock(mutex_);
  AwaitIdle(lock);
  if (const auto error = DiscardView(lock)) throw Error(*error);
}

void MountedTable::Withdraw() {
  Lock lock(mutex_);
  if (std::exchange(published_, false)) fate_ = Fate::kDiscard;
  if (fate_ == Fate::kKeep && !decided_) fate_ = Fate::kSuspect;
  Answer(next_ticket_, {}, lock);
  if (!Attempt([&] { AwaitIdle(lock); }) && fate_ != Fate::kKeep) DiscardView(lock);
}

void MountedTable::AwaitIdle(Lock& lock) {
  // A catalog that stops drops the work that was about to run.
  while (!idle_.wait_for(lock, std::chrono::milliseconds(100), [&] { return !working_; })) {
    if (context_.stopping) throw ShuttingDown();
  }
}

// While a table's view keeps up, the view itself tells whether the property is still set.
bool MountedTable::IsInDoubt() const {
  if (!terms_.by_property) return false;
  const auto last = publisher_.Last();
  return !published_ || terms_.paused || failure_ || (last && !EnablesIceberg(*last));
}

// Brings published_ in line with the table's properties, if they decide. A failure changes nothing.
std::optional<Error> MountedTable::Decide(Lock& lock) {
  if (!terms_.by_property) return std::nullopt;
  const Ticket covered = next_ticket_;
  if (auto error = AttemptUnlocked(lock, [&] { switch_.Look(); })) return error;
  // A retired table's view may be served under another name by now.
  if (retired_ || !terms_.by_property) return std::nullopt;
  const bool was_published = std::exchange(published_, switch_.on());
  if (!std::exchange(decided_, true) && fate_ == Fate::kKeep) fate_ = Fate::kSuspect;
  if (published_ || was_published) fate_ = published_ ? Fate::kKeep : Fate::kDiscard;
  if (published_ != was_published) context_.on_activity(shared_from_this());
  if (!published_) Answer(covered, {}, lock);
  return std::nullopt;
}

// No other work may be running.
std::optional<Error> MountedTable::DiscardView(Lock& lock) {
  working_ = discarding_ = true;
  const Fate fate = fate_;
  current_until_ms_.reset();
  std::optional<Error> error = AttemptUnlocked(lock, [&] {
    if (fate == Fate::kSuspect) {
      publisher_.Recall();
      if (const auto last = publisher_.Last(); last && !EnablesIceberg(*last)) return;
    }
    publisher_.Discard();
  });
  if (error && fate != Fate::kSuspect) {
    Log(LogLevel::kError, "cannot delete a view")
        .With("table", FullName())
        .With("error", error->what());
  } else if (fate_ == fate) {
    fate_ = Fate::kKeep;
  }
  discarding_ = behind_ = false;
  failure_.reset();
  schema_breach_.clear();
  viewed_.reset();
  view_.reset();
  FinishWork();
  return error;
}

// Moves the terms on with the newest publication. A property that has been set decides from then
// on, and a column that readers have seen is one that they were promised.
void MountedTable::FollowLog() {
  schema_breach_.clear();
  const auto last = publisher_.Last();
  if (!last) return;
  bool moved = false;
  if (!terms_.by_property && (saw_property_ || EnablesIceberg(*last)) &&
      FindMountSpec(context_.settings, name_.space) == nullptr) {
    terms_.by_property = moved = true;
  }
  if (terms_.columns) {
    StringMap columns = ColumnTypes(last->metadata.CurrentSchema().columns);
    schema_breach_ = FindLoss(*terms_.columns, columns);
    if (schema_breach_.empty() && columns != terms_.columns) {
      terms_.columns = std::move(columns);
      moved = true;
    }
  }
  if (!moved) return;
  context_.looks.Post([self = shared_from_this()] { self->context_.on_new_terms(*self); });
}

}  // namespace tarn::catalog
