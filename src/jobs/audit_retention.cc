#include "jobs/audit_retention.h"

#include "schema/value_text.h"

namespace tarn::jobs {
namespace {

constexpr std::string_view kKind = "expire audit";

std::string Expire(catalog::Catalog& catalog, int64_t retention_ms, const std::stop_token& stop) {
  const int64_t before_ms = catalog.clock().NowMs() - retention_ms;
  // In small steps, since each holds up every commit.
  while (catalog.ledger().audit().ForgetSomeBefore(before_ms)) {
    if (stop.stop_requested()) throw catalog::ShuttingDown();
  }
  catalog.ledger().metastore().Write([&](auto& db) { DeleteTalliesBefore(db, before_ms); });
  return fmt::format("deleted what came before {:.19}Z", FormatTimestamp(before_ms * 1000));
}

}  // namespace

JobKind AuditRetention(catalog::Catalog& catalog, int64_t retention_ms) {
  return {
      .name = std::string(kKind),
      .run = [&, retention_ms](const auto& /*job*/,
                               const auto& stop) { return Expire(catalog, retention_ms, stop); },
      .survey =
          [&](const auto& /*stop*/) {
            catalog.jobs().Add({.kind = std::string(kKind), .reason = "--audit-retention"});
          },
      .survey_period_ms = std::clamp(retention_ms, kSecondMs, kDayMs)};
}

}  // namespace tarn::jobs
