#include "server/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include "derived/sanitiser.h"
#include "server/plans.h"
#include "table/manifest_cache.h"

namespace tarn::server {
namespace {

double Seconds(int64_t ms) { return static_cast<double>(ms) / kSecondMs; }

// Built afresh for each scrape, so that a table that has vanished leaves no series behind.
std::vector<prometheus::MetricFamily> CollectTables(const catalog::Catalog& catalog) {
  prometheus::Registry registry;
  const auto gauges = [&](const std::string& name, const std::string& help) -> auto& {
    return prometheus::BuildGauge().Name("tarn_table_" + name).Help(help).Register(registry);
  };
  auto& version = gauges("delta_version", "The newest Delta version that is published");
  auto& timestamp = gauges("delta_timestamp_seconds", "When that version was committed");
  auto& lag = gauges("lag_seconds", "The age of the oldest commit known to be unpublished");
  auto& looked = gauges("last_look_timestamp_seconds", "When the Delta log was last looked at");
  auto& failing = gauges("failing", "1 if the last attempt to publish failed");
  auto& paused = gauges("paused", "1 while publishing is paused");
  auto& breached = gauges("contract_breached", "1 while the table breaks its contract");
  auto& replicas = prometheus::BuildGauge()
                       .Name("tarn_replicas")
                       .Help("The servers that share the metastore")
                       .Register(registry);
  replicas.Add({}).Set(static_cast<double>(catalog.replicas().count()));
  for (const catalog::TablePtr& table : catalog.PublishedTables()) {
    const catalog::TableStatus status = table->Status();
    // The replica that watches a table is the one that knows how it is doing.
    if (status.missing || !catalog.replicas().Holds(table->url())) continue;
    const prometheus::Labels labels = {{"table", table->FullName()}};
    failing.Add(labels).Set(status.failing ? 1 : 0);
    paused.Add(labels).Set(status.paused ? 1 : 0);
    breached.Add(labels).Set(status.breach.empty() ? 0 : 1);
    if (status.looked_at_ms) looked.Add(labels).Set(Seconds(*status.looked_at_ms));
    if (!status.publication) continue;
    version.Add(labels).Set(static_cast<double>(status.publication->delta_version));
    timestamp.Add(labels).Set(Seconds(status.publication->delta_timestamp_ms));
    lag.Add(labels).Set(Seconds(status.lag_ms));
  }
  return registry.Collect();
}

std::vector<prometheus::MetricFamily> CollectPlanning(Plans& plans,
                                                      const derived::Sanitiser& sanitiser) {
  prometheus::Registry registry;
  const auto counters = [&](const std::string& name, const std::string& help) -> auto& {
    return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
  };
  const auto gauge = [&](const std::string& name, const std::string& help, int64_t value) {
    auto& family = prometheus::BuildGauge().Name(name).Help(help).Register(registry);
    family.Add({}).Set(static_cast<double>(value));
  };
  const auto count = [](auto& family, const prometheus::Labels& labels, int64_t value) {
    family.Add(labels).Increment(static_cast<double>(value));
  };
  auto& scans = counters("tarn_scans_total", "Scans that Tarn planned, or that clients reported");
  count(scans, {{"planned_by", "server"}}, plans.server_scans);
  count(scans, {{"planned_by", "client"}}, plans.client_scans);
  count(scans, {{"planned_by", "sql"}}, plans.sql_scans);
  auto& loads =
      counters("tarn_loads_total", "Loads of tables, by where the client was told to plan");
  count(loads, {{"planning", "server"}}, plans.server_loads);
  count(loads, {{"planning", "client"}}, plans.client_loads);
  count(counters("tarn_sanitised_files_total", "Data files to which a policy was applied"), {},
        sanitiser.files_sanitised());
  gauge("tarn_open_plans", "Plans that are being made, or have pages to fetch", plans.OpenCount());
  const table::ManifestCache::Usage cache = table::ManifestCache::Shared().usage();
  auto& reads = counters("tarn_manifest_reads_total", "Reads of manifests and manifest lists");
  count(reads, {{"from", "cache"}}, cache.hits);
  count(reads, {{"from", "storage"}}, cache.misses);
  gauge("tarn_manifest_cache_bytes", "The memory that cached manifests take", cache.bytes);
  return registry.Collect();
}

}  // namespace

struct Metrics::State {
  const catalog::Catalog& catalog;
  Plans& plans;
  const derived::Sanitiser& sanitiser;
  prometheus::Registry registry;
  prometheus::Family<prometheus::Counter>& requests = prometheus::BuildCounter()
                                                          .Name("tarn_http_requests_total")
                                                          .Help("Requests that were answered")
                                                          .Register(registry);
  prometheus::Family<prometheus::Histogram>& durations =
      prometheus::BuildHistogram()
          .Name("tarn_http_request_duration_seconds")
          .Help("The time from a request's last byte until its answer was ready")
          .Register(registry);
};

Metrics::Metrics(const catalog::Catalog& catalog, Plans& plans, const derived::Sanitiser& sanitiser)
    : state_(std::make_unique<State>(catalog, plans, sanitiser)) {}

Metrics::~Metrics() = default;

Metrics::Meter Metrics::MeterFor(const std::string& route) {
  const prometheus::Histogram::BucketBoundaries bounds = {0.001, 0.005, 0.025, 0.1, 0.5, 2, 10, 30};
  auto& durations = state_->durations.Add({{"route", route}}, bounds);
  const auto counter = [&requests = state_->requests, route](int status) -> auto& {
    return requests.Add({{"route", route}, {"status", std::to_string(status)}});
  };
  // Finding a counter by its labels takes a lock, so the usual one is found beforehand.
  return [&durations, &ok = counter(200), counter](int status, std::chrono::nanoseconds took) {
    (status == 200 ? ok : counter(status)).Increment();
    durations.Observe(std::chrono::duration<double>(took).count());
  };
}

std::string Metrics::Text() const {
  const prometheus::TextSerializer serializer;
  return serializer.Serialize(state_->registry.Collect()) +
         serializer.Serialize(CollectTables(state_->catalog)) +
         serializer.Serialize(CollectPlanning(state_->plans, state_->sanitiser));
}

}  // namespace tarn::server
