// The tables of catalog `system` that tell what has happened: the audit, lineage, publishing and
// maintenance.
#include <fmt/ranges.h>

#include <array>
#include <map>

#include "base/json.h"
#include "catalog/delta_door.h"
#include "catalog/earlier_uses.h"
#include "catalog/predictive.h"
#include "catalog/publishing.h"
#include "query/system_scan.h"
#include "schema/value_text.h"

namespace tarn::query {
namespace {

using catalog::Action;
using catalog::Securable;
using catalog::Use;
using engine::TextRow;

bool WantsAnyUpTo(const SystemScan& scan, int64_t ms) {
  return scan.Wants("event_time", {.nulls = false, .nans = false, .upper = ms * 1000}) &&
         scan.Wants("event_date", {.nulls = false, .nans = false, .upper = ms / kDayMs});
}

// The worker parses the events, on all its cores.
void FillAudit(SystemScan& scan) {
  scan.catalog().access().Authorize(scan.caller(), Action::kObserve, Securable::Metastore());
  scan.catalog().ledger().audit().Visit([&](int64_t written_ms, std::string_view lines) {
    if (!WantsAnyUpTo(scan, written_ms)) return false;
    scan.Add({std::string(Trim(lines))});
    return true;
  });
}

constexpr std::string_view kAuditSelect = R"(
SELECT make_timestamptz(e.time_ms * 1000) AS event_time, CAST(event_time AS DATE) AS event_date,
  struct_pack(email := e.principal) AS user_identity, e.principal, e.action AS action_name,
  e.object, e.outcome, e.detail, e.endpoint AS service_name, e.peer AS source_ip_address,
  e.request_id
FROM (SELECT from_json(unnest(string_split(lines, chr(10))), '{{"time_ms": "BIGINT",
  "principal": "VARCHAR", "action": "VARCHAR", "object": "VARCHAR", "outcome": "VARCHAR",
  "detail": "VARCHAR", "endpoint": "VARCHAR", "peer": "VARCHAR", "request_id": "VARCHAR"}}') AS e
  FROM {}))";

void AppendName(const std::optional<Securable>& table, TextRow& row) {
  if (!table) return row.resize(row.size() + 4);
  const catalog::RelationName name = table->Name();
  row.insert(row.end(), {table->FullName(), name.space.catalog, name.space.Text(), name.name});
}

// Who uses a table is for its owner to know, and a name is shown only to who may browse it.
void AddLineage(SystemScan& scan, const catalog::Tally& tally) {
  const Use& use = tally.use;
  std::optional<Securable> source = Securable::OfKey(use.table_key);
  std::optional<Securable> target;
  if (use.kind == Use::Kind::kWrite) {
    target = std::exchange(source, std::nullopt);
    if (!use.detail.empty()) source = Securable::OfKey(use.detail);
  }
  const auto allows = [&](Action action, const auto& end) {
    return end && scan.Allows(action, *end);
  };
  const auto manages = [&](const std::optional<Securable>& end) {
    return allows(Action::kInspect, end) &&
           (scan.caller().principal.is_admin ||
            !IsEarlierUse(scan.catalog().grants(), *end, tally.last_ms));
  };
  if (!manages(source) && !manages(target)) return;
  if ((source && !allows(Action::kBrowse, source)) ||
      (target && !allows(Action::kBrowse, target))) {
    return;
  }
  const char* engine = use.detail == catalog::kDeltaDoor ? "UNITY_REST" : "ICEBERG_REST";
  TextRow row;
  AppendName(source, row);
  AppendName(target, row);
  row.insert(row.end(), {use.principal, use.outside ? engine : "SQL", TimeCell(tally.last_ms),
                         FormatDate(use.day), NumberCell(tally.count)});
  scan.Add(std::move(row));
}

void FillLineage(SystemScan& scan) {
  constexpr int kMostDaysBack = 1 << 15;
  int64_t since_ms = scan.catalog().clock().NowMs();
  for (int days = 1; days < kMostDaysBack && WantsAnyUpTo(scan, since_ms); days *= 2) {
    since_ms -= days * kDayMs;
  }
  for (const Use::Kind kind : {Use::Kind::kRead, Use::Kind::kWrite}) {
    for (const auto& tally : scan.catalog().usage().Load(kind, since_ms)) AddLineage(scan, tally);
  }
}

// No one may by a second name of a protected table.
bool MaySeeFiles(SystemScan& scan, const catalog::MountedTable& table) {
  const catalog::Access& access = scan.catalog().access();
  const catalog::RelationName& name = table.relation();
  if (access.IsProtected(name)) return scan.Allows(Action::kReadRaw, Securable::Of(name));
  return !Attempt([&] { access.CheckUnprotected(name, table.url()); });
}

void FillPublished(SystemScan& scan) {
  for (const catalog::TablePtr& table : scan.catalog().PublishedTables()) {
    const catalog::RelationName& name = table->relation();
    if (!scan.Allows(Action::kBrowse, Securable::Of(name))) continue;
    // Another replica watches it, so this one has to look.
    if (!scan.catalog().replicas().Holds(table->url())) PublishAndReport(scan.catalog(), *table);
    catalog::TableStatus status = table->Status();
    // It may quote a path or a value that a policy hides.
    if (!status.error.empty() && !MaySeeFiles(scan, *table)) {
      status.error = "withheld, as the table has a row filter or a mask";
    }
    const auto& last = status.publication;
    const char* state = status.failing ? "FAILING" : (status.lag_ms > 0 ? "BEHIND" : "CURRENT");
    scan.Add({name.space.catalog, name.space.Text(), name.name, status.paused ? "PAUSED" : state,
              last ? NumberCell(last->delta_version) : std::nullopt,
              last ? TimeCell(last->delta_timestamp_ms) : std::nullopt, NumberCell(status.lag_ms),
              NumberCell(status.max_lag_ms), TimeCell(status.looked_at_ms),
              UnlessEmpty(status.error), UnlessEmpty(status.breach)});
  }
}

void FillPublishedReads(SystemScan& scan) {
  catalog::Catalog& catalog = scan.catalog();
  std::map<std::string, int64_t> times;
  catalog.usage().Flush();
  catalog.ledger().Read([&](auto& db) { times = LoadLastUses(db, Use::Kind::kRead); });
  for (const catalog::TablePtr& table : catalog.PublishedTables()) {
    const catalog::RelationName& name = table->relation();
    const Securable object = Securable::Of(name);
    if (!scan.Allows(Action::kInspect, object)) continue;
    const auto last = times.find(object.Key());
    const bool was_read =
        last != times.end() && !IsEarlierUse(catalog.grants(), object, last->second);
    scan.Add({name.space.catalog, name.space.Text(), name.name,
              catalog.principals().NameOf(catalog.grants().Get(object).owner_id),
              was_read ? TimeCell(last->second) : std::nullopt});
  }
}

// From a JSON object of strings. DuckDB reads JSON's quotes, but has = for its colon.
std::optional<std::string> MapCell(std::string_view json) {
  std::vector<std::string> pairs;
  for (const auto& [key, value] : ParseJson(json).get<StringMap>()) {
    pairs.push_back(ToText(key) + '=' + ToText(value));
  }
  return fmt::format("{{{}}}", fmt::join(pairs, ", "));
}

void FillOptimizations(SystemScan& scan) {
  for (const catalog::Job& job : scan.catalog().jobs().ListEnded(catalog::kPredictiveJob)) {
    const Securable table = Securable::OfKey(job.subject);
    if (!scan.Allows(Action::kInspect, table)) continue;
    const catalog::RelationName name = table.Name();
    const bool succeeded = job.state == "succeeded";
    scan.Add({name.space.catalog, name.space.Text(), name.name, job.id, job.payload,
              succeeded ? "SUCCESSFUL" : "FAILED", job.reason, TimeCell(job.started_ms),
              TimeCell(job.due_ms), UnlessEmpty(succeeded ? "" : job.outcome),
              succeeded ? MapCell(job.outcome) : std::nullopt});
  }
}

constexpr auto kTables = std::to_array<SystemTable>({
    {"access.audit",
     "event_time timestamp, event_date date, user_identity struct<email: string>, principal, "
     "action_name, object, outcome, detail, service_name, source_ip_address, request_id",
     FillAudit, kAuditSelect, "lines"},
    {"access.table_lineage",
     "source_table_full_name, source_table_catalog, source_table_schema, source_table_name, "
     "target_table_full_name, target_table_catalog, target_table_schema, target_table_name, "
     "created_by, entity_type, event_time timestamp, event_date date, event_count bigint",
     FillLineage},
    {"access.published_table_reads",
     "catalog_name, schema_name, table_name, table_owner, last_read_at timestamp",
     FillPublishedReads},
    {"storage.published_tables",
     "catalog_name, schema_name, table_name, state, converted_delta_version bigint, "
     "converted_delta_timestamp timestamp, lag_ms bigint, max_lag_ms bigint, checked_at timestamp, "
     "last_error, contract_breach",
     FillPublished},
    {"storage.predictive_optimization_operations_history",
     "catalog_name, schema_name, table_name, operation_id, operation_type, operation_status, "
     "reason, start_time timestamp, end_time timestamp, error, operation_metrics map<string, "
     "string>",
     FillOptimizations},
});

}  // namespace

std::span<const SystemTable> SystemCatalog() { return kTables; }

}  // namespace tarn::query
