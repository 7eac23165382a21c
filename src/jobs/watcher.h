// Finds, publishes and tidies mounted tables in the background.
#pragma once
#include <memory>

#include "base/clock.h"
#include "catalog/catalog.h"

namespace tarn::jobs {

// Loads never depend on it for freshness: it keeps their catch-ups short, and serves readers that
// open the metadata files directly. Looks that find nothing share one budget of requests, however
// many tables there are.
class Watcher {
 public:
  Watcher(catalog::Catalog& catalog, const Clock& clock);
  // Waits for the work in hand, which stopping the catalog cuts short.
  ~Watcher();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace tarn::jobs
