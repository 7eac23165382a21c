// The catalog's own chores: syncing new metadata files, freeing memory, and ending what has
// expired.
#pragma once
#include <thread>

#include "catalog/catalog.h"

namespace tarn::jobs {

// Each chore has a thread of its own, so that a long purge does not hold up the syncs.
class Housekeeper {
 public:
  explicit Housekeeper(catalog::Catalog& catalog);

 private:
  std::jthread syncer_;
  std::jthread auditor_;
  std::jthread counter_;
  std::jthread shrinker_;
  std::jthread expirer_;
  // Only where the metastore is shared.
  std::jthread follower_;
  std::jthread renewer_;
};

}  // namespace tarn::jobs
