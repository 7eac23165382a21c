#include "server/stored_plans.h"

#include "avro/compression.h"
#include "metastore/replica_queries.h"
#include "table/rest_scan.h"

namespace tarn::server {
namespace {

using metastore::Connection;

constexpr int64_t kLifetimeMs = kHourMs;
constexpr size_t kStatusDigits = 3;

metastore::PlanKey KeyOf(const std::string& id, const Plans::Owner& owner) {
  return {.id = id, .principal_id = owner.principal_id, .table_key = owner.table_key};
}

}  // namespace

void StoreNewPlan(catalog::Ledger& ledger, const std::string& id, const Plans::Owner& owner) {
  ledger.metastore().Write([&](Connection& db) {
    const int64_t now_ms = SharedNowMs(db);
    DeleteOldPlans(db, now_ms - kLifetimeMs, owner.principal_id, PlanLimits().kept_plans);
    InsertPlan(db, KeyOf(id, owner), ledger.changes().replica(), now_ms);
  });
}

// A write for each page, so that a large plan holds up no commit for long.
void StoreOutcome(catalog::Ledger& ledger, const std::string& id, const Plans::Outcome& outcome) {
  metastore::PlanRow row{.made_from = outcome.made_from};
  if (outcome.failure)
    row.failure = std::to_string(outcome.failure->status) + *outcome.failure->body;
  if (outcome.pages) row.page_count = static_cast<int64_t>(outcome.pages->page_count());
  std::string scratch;
  for (int64_t page = 0; page < row.page_count; ++page) {
    JsonWriter out;
    outcome.pages->WritePage(page, out.BeginObject());
    const std::string_view bytes = avro::Deflate(out.EndObject().Take(), scratch);
    ledger.metastore().Write([&](Connection& db) { InsertPlanPage(db, id, page, bytes); });
  }
  ledger.metastore().Write([&](Connection& db) { FinishPlan(db, id, row); });
}

std::optional<PlanSummary> FindStoredPlan(catalog::Ledger& ledger, const std::string& id,
                                          const Plans::Owner& owner) {
  std::optional<metastore::PlanRow> row;
  ledger.metastore().Peek(
      [&](Connection& db) { row = FindPlan(db, KeyOf(id, owner), SharedNowMs(db) - kLifetimeMs); });
  if (!row) return std::nullopt;
  PlanSummary plan{.page_count = static_cast<size_t>(row->page_count), .made_from = row->made_from};
  if (row->failure.empty()) return plan;
  plan.failure = JsonResponse(row->failure.substr(kStatusDigits));
  plan.failure->status = ParseInteger<int>(row->failure.substr(0, kStatusDigits)).value();
  return plan;
}

void WriteStoredPage(catalog::Ledger& ledger, const std::string& id, size_t page, JsonWriter& out) {
  std::optional<std::string> bytes;
  ledger.metastore().Peek(
      [&](Connection& db) { bytes = FindPlanPage(db, id, static_cast<int64_t>(page)); });
  if (!bytes) throw Error(ErrorCode::kNotFound, "the plan has just ended").WithHint("plan again");
  std::string scratch;
  out.MembersOf(avro::Decompress(avro::Codec::kDeflate, *bytes, PlanLimits().bytes, scratch));
}

bool DeleteStoredPlan(catalog::Ledger& ledger, const std::string& id, const Plans::Owner& owner) {
  bool found = false;
  ledger.metastore().Write([&](Connection& db) { found = DeletePlan(db, KeyOf(id, owner)); });
  return found;
}

}  // namespace tarn::server
