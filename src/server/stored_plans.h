// Scan plans in a shared metastore, so that any replica serves them, even once the one that made
// them is gone. These calls block.
#pragma once
#include <optional>
#include <string>

#include "base/json_writer.h"
#include "catalog/ledger.h"
#include "server/plans.h"

namespace tarn::server {

// With neither pages nor a failure, it is not ready.
struct PlanSummary {
  size_t page_count = 0;
  std::string made_from;
  std::optional<Response> failure;
};

// Also forgets expired plans, and the owner's oldest.
void StoreNewPlan(catalog::Ledger& ledger, const std::string& id, const Plans::Owner& owner);
// Does nothing if the plan has been cancelled.
void StoreOutcome(catalog::Ledger& ledger, const std::string& id, const Plans::Outcome& outcome);

// Nullopt also for one whose replica stopped before it was ready.
std::optional<PlanSummary> FindStoredPlan(catalog::Ledger& ledger, const std::string& id,
                                          const Plans::Owner& owner);
// As ScanPages::WritePage. Throws kNotFound if the plan has just ended.
void WriteStoredPage(catalog::Ledger& ledger, const std::string& id, size_t page, JsonWriter& out);
// False if there is no such plan.
bool DeleteStoredPlan(catalog::Ledger& ledger, const std::string& id, const Plans::Owner& owner);

}  // namespace tarn::server
