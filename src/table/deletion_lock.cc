#include "table/deletion_lock.h"

#include <condition_variable>
#include <mutex>
#include <set>

namespace tarn::table {
namespace {

struct Holders {
  std::mutex mutex;
  std::condition_variable freed;
  std::set<std::string> locations;
};

Holders& AllHolders() {
  static Holders holders;
  return holders;
}

}  // namespace

DeletionLock::DeletionLock(std::string location) : location_(std::move(location)) {
  Holders& holders = AllHolders();
  std::unique_lock lock(holders.mutex);
  holders.freed.wait(lock, [&] { return holders.locations.insert(location_).second; });
}

DeletionLock::~DeletionLock() {
  Holders& holders = AllHolders();
  const std::scoped_lock lock(holders.mutex);
  holders.locations.erase(location_);
  holders.freed.notify_all();
}

}  // namespace tarn::table
