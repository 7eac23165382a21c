// Transactions on the catalog's database.
#pragma once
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

  // Opens connections with `connect`, and brings the schema up to date.
  explicit Metastore(const std::function<std::unique_ptr<Connection>()>& connect);

  // The work sees one state of the database, with every write that has returned.
  void Read(const Work& work);

  // Runs the work alone, perhaps on another writer's thread, and returns once its changes are
  // durable. Work that throws changes nothing. Writes that arrive together share one commit, and
  // if that fails, each throws kOutcomeUnknown.
  void Write(const Work& work);

 private:
  struct PendingWrite;

  void CommitTogether(const std::vector<PendingWrite*>& writes);

  std::unique_ptr<Connection> writer_;
  std::mutex queue_mutex_;
  std::vector<PendingWrite*> queue_;
  bool writing_ = false;

  std::mutex reader_mutex_;
  std::unique_ptr<Connection> reader_;
};

}  // namespace tarn::metastore
