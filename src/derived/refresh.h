// Brings a streaming table or a materialized view up to date, on the rights of its definer.
#pragma once
#include <functional>
#include <stop_token>
#include <string>
#include <vector>

#include "catalog/open_table.h"
#include "derived/refresh_definition.h"
#include "query/services.h"

namespace tarn::derived {

struct Refreshed {
  std::string outcome;  // such as "inserted 3 rows"
  std::vector<std::string> notices;
};

// None of these authorises its caller, and each blocks. Any number may run at once for one table,
// on any replicas.
class Refresher {
 public:
  // `services` must outlive it.
  Refresher(query::Services& services, catalog::RelationName name, catalog::Origin origin,
            std::stop_token stop)
      : services_(services),
        name_(std::move(name)),
        origin_(std::move(origin)),
        stop_(std::move(stop)) {}

  // Takes all that is new, in as many commits as that needs.
  Refreshed Refresh();
  // Makes it again from its sources as they are now.
  Refreshed RefreshFully(catalog::Caller& caller) {
    return Redefine(caller, [](RefreshDefinition& its) { its.epoch.clear(); }, false);
  }

  // The table appears with its first rows. `on_draft` is shown its columns before any is written,
  // and `created` is called once it is there.
  struct Creation {
    RefreshDefinition definition;
    catalog::NewTable table;
    std::function<void(const table::Snapshot& draft)> on_draft;
    std::function<void()> created;
  };
  Refreshed Create(catalog::Caller& caller, const Creation& creation);

  // Changes the definition, and refreshes. If that fails before any commit, the old one is put
  // back. With `takes_over`, the caller becomes the definer.
  Refreshed Redefine(catalog::Caller& caller, const std::function<void(RefreshDefinition&)>& edit,
                     bool takes_over);

 private:
  class Batch;
  struct Tally;

  void Drain(Tally& tally);
  int64_t CommittedGeneration(catalog::Caller& caller) const;

  query::Services& services_;
  const catalog::RelationName name_;
  const catalog::Origin origin_;
  const std::stop_token stop_;
};

}  // namespace tarn::derived
