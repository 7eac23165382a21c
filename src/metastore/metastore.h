// Transactions on the catalog's database.
#pragma once
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "metastore/connection.h"

namespace tarn::metastore {

// Safe to share between threads. Its calls block, and pass on whatever the work throws. The work
// holds others up, so it must not wait for storage or call the metastore again.
class Metastore {
 public:
  using Work = std::function<void(Connection& db)>;
  using Connect = std::function<std::unique_ptr<Connection>()>;

  // While one lives, each write of its thread begins with `check`, in the write's own transaction.
  class Fence {
   public:
    explicit Fence(Work check);
    Fence(const Fence&) = delete;
    ~Fence();

   private:
    friend Metastore;
    const Work check_;
    const Fence* const outer_;
  };

  // Opens connections with `connect`, now and later, and brings the schema up to date.
  explicit Metastore(Connect connect);

  // True if other servers use the database too.
  bool shared() const { return shared_; }

  // The work sees one state of the database, with every write that has returned.
  void Read(const Work& work) { WithReader(Access::kRead, work); }
  // A quicker Read, for work of one statement.
  void Peek(const Work& work) { WithReader(Access::kPeek, work); }
  // Throws what this thread's fence does, if it has one. For a change that lies outside the
  // database, and so cannot share a transaction with the check.
  void CheckFence();

  // Runs the work alone, perhaps on another writer's thread, and returns once its changes are
  // durable. Work that throws changes nothing. Writes that arrive together share one commit, and
  // if that fails, each throws kOutcomeUnknown.
  void Write(const Work& work);

 private:
  struct PendingWrite;

  void WithReader(Access access, const Work& work);
  void CommitTogether(const std::vector<PendingWrite*>& writes);

  const Connect connect_;
  std::unique_ptr<Connection> writer_;
  const bool shared_;
  std::mutex queue_mutex_;
  std::vector<PendingWrite*> queue_;
  bool writing_ = false;

  std::mutex readers_mutex_;
  std::condition_variable reader_freed_;
  std::vector<std::unique_ptr<Connection>> idle_readers_;  // null until first used
};

}  // namespace tarn::metastore
