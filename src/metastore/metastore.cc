#include "metastore/metastore.h"

#include <condition_variable>
#include <exception>
#include <utility>

#include "base/error.h"
#include "base/worker_pool.h"
#include "metastore/migrations.h"

namespace tarn::metastore {
namespace {

constexpr size_t kSharedReaders = 8;

thread_local const Metastore::Fence* current_fence = nullptr;

// The transaction has begun.
void Complete(Connection& db, const Metastore::Work& work) {
  try {
    work(db);
    db.Execute("COMMIT");
  } catch (...) {
    Attempt([&] { db.Execute("ROLLBACK"); });  // the database may have done so already
    throw;
  }
}

// Returns what the work threw, with its changes undone and the transaction still open.
std::exception_ptr InSavepoint(Connection& db, const Metastore::Work& work) {
  std::exception_ptr failure;
  db.Defer("SAVEPOINT one_write");
  try {
    work(db);
  } catch (...) {
    failure = std::current_exception();
    // This fails if the failure ended the whole transaction, as a full disk can.
    if (Attempt([&] { db.Execute("ROLLBACK TO one_write"); })) throw;
  }
  db.Defer("RELEASE one_write");
  return failure;
}

}  // namespace

struct Metastore::PendingWrite {
  const Work& work;
  const Fence* fence = current_fence;
  std::condition_variable woken;
  bool done = false;
  std::exception_ptr failure;
};

Metastore::Fence::Fence(Work check)
    : check_(std::move(check)), outer_(std::exchange(current_fence, this)) {}

Metastore::Fence::~Fence() { current_fence = outer_; }

Metastore::Metastore(Connect connect)
    : connect_(std::move(connect)),
      writer_(connect_()),
      shared_(writer_->IsShared()),
      idle_readers_(shared_ ? kSharedReaders : 1) {
  writer_->Begin(Access::kWrite);
  Complete(*writer_, [](Connection& db) { Migrate(db, Migrations()); });
  idle_readers_.back() = connect_();
}

void Metastore::WithReader(Access access, const Work& work) {
  std::unique_lock lock(readers_mutex_);
  reader_freed_.wait(lock, [&] { return !idle_readers_.empty(); });
  std::unique_ptr<Connection> reader = std::move(idle_readers_.back());
  idle_readers_.pop_back();
  lock.unlock();
  std::exception_ptr failure;
  try {
    if (!reader) reader = connect_();
    reader->Begin(access);
    access == Access::kPeek ? work(*reader) : Complete(*reader, work);
  } catch (...) {
    failure = std::current_exception();
  }
  lock.lock();
  idle_readers_.push_back(std::move(reader));
  lock.unlock();
  reader_freed_.notify_one();
  if (failure) std::rethrow_exception(failure);
}

void Metastore::CheckFence() {
  if (current_fence != nullptr) Peek(current_fence->check_);
}

// Whoever finds the database free commits for all who queued while it was busy.
void Metastore::Write(const Work& work) {
  PendingWrite mine{.work = work};
  std::unique_lock lock(queue_mutex_);
  queue_.push_back(&mine);
  mine.woken.wait(lock, [&] { return mine.done || !writing_; });
  if (!mine.done) {
    writing_ = true;
    const std::vector<PendingWrite*> writes = std::exchange(queue_, {});
    lock.unlock();
    CommitTogether(writes);
    lock.lock();
    writing_ = false;
    if (!queue_.empty()) queue_.front()->woken.notify_one();
    for (PendingWrite* write : writes) {
      write->done = true;
      write->woken.notify_one();
    }
  }
  lock.unlock();
  if (mine.failure) std::rethrow_exception(mine.failure);
}

void Metastore::CommitTogether(const std::vector<PendingWrite*>& writes) {
  if (const auto error = Attempt([&] { writer_->Begin(Access::kWrite); })) {
    for (PendingWrite* write : writes) write->failure = std::make_exception_ptr(*error);
    return;
  }
  const auto error = Attempt([&] {
    Complete(*writer_, [&](Connection& db) {
      for (PendingWrite* write : writes) {
        write->failure = InSavepoint(db, [write](Connection& same) {
          if (write->fence != nullptr) write->fence->check_(same);
          write->work(same);
        });
      }
    });
  });
  if (!error) return;
  // Even a refusal is void now, since it may have rested on another write of the group.
  for (PendingWrite* write : writes) {
    write->failure = std::make_exception_ptr(
        Error(ErrorCode::kOutcomeUnknown, "{}", error->message()).WithHint(error->hint()));
  }
}

}  // namespace tarn::metastore
