// The way from a view to the head of the Delta log.
#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "delta/log.h"
#include "publish/draft.h"

namespace tarn::publish {

// A jump to some version, if one is needed, and then each commit after it.
struct Route {
  struct Jump {
    delta::Log log;
    int64_t version = 0;
    Past past = Past::kKept;
  };
  std::optional<Jump> jump;
  std::vector<ObjectInfo> commits;
  std::string notice;  // why the jump loses history, if it does

  bool Empty() const { return !jump && commits.empty(); }
};

// With `trust_probes`, an absent next commit means that there is no later one, which saves listing
// the log. Moves the bookmark's witness if that is all that has changed. Throws kNotFound if there
// is no Delta table.
Route PlanRoute(const Context& context, View& view, bool trust_probes);

// The way round a version that cannot be published: by the first version from `least` on whose
// files are all there, or else straight to the head.
Route PlanDetour(const Context& context, std::optional<int64_t> least, Past past);

}  // namespace tarn::publish
