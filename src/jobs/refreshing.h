// Refreshes streaming tables and materialized views on their schedules, and as their sources
// change.
#pragma once
#include <functional>
#include <vector>

#include "derived/refresh.h"
#include "jobs/scheduler.h"

namespace tarn::jobs {

// `services` must outlive them.
std::vector<JobKind> Refreshing(query::Services& services);

// These block. The first has a job do it; the second runs `refresh`, and lists that among the jobs.
void RequestRefresh(catalog::Catalog& catalog, const catalog::Caller& caller,
                    const catalog::RelationName& name, bool full);
derived::Refreshed RecordRefresh(catalog::Catalog& catalog, const catalog::Caller& caller,
                                 const catalog::RelationName& name,
                                 const std::function<derived::Refreshed()>& refresh);

}  // namespace tarn::jobs
