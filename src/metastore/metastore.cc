#include "metastore/metastore.h"

#include <condition_variable>
#include <exception>
#include <utility>

#include "base/error.h"
#include "base/worker_pool.h"
#include "metastore/migrations.h"

namespace tarn::metastore {
namespace {

void InTransaction(Connection& db, const Metastore::Work& work) {
  db.Execute("BEGIN");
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
  db.Execute("SAVEPOINT one_write");
  try {
    work(db);
  } catch (...) {
    failure = std::current_exception();
    // This fails if the failure ended the whole transaction, as a full disk can.
    if (Attempt([&] { db.Execute("ROLLBACK TO one_write"); })) throw;
  }
  db.Execute("RELEASE one_write");
  return failure;
}

}  // namespace

struct Metastore::PendingWrite {
  const Work& work;
  std::condition_variable woken;
  bool done = false;
  std::exception_ptr failure;
};

Metastore::Metastore(const std::function<std::unique_ptr<Connection>()>& connect)
    : writer_(connect()) {
  InTransaction(*writer_, [](Connection& db) { Migrate(db, Migrations()); });
  reader_ = connect();
}

void Metastore::Read(const Work& work) {
  const std::scoped_lock lock(reader_mutex_);
  InTransaction(*reader_, work);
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
  const auto error = Attempt([&] {
    InTransaction(*writer_, [&](Connection& db) {
      for (PendingWrite* write : writes) write->failure = InSavepoint(db, write->work);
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
