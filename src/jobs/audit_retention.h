// The job that deletes audit events and lineage once they are older than the operator wants.
#pragma once
#include "catalog/catalog.h"
#include "jobs/scheduler.h"

namespace tarn::jobs {

JobKind AuditRetention(catalog::Catalog& catalog, int64_t retention_ms);

}  // namespace tarn::jobs
