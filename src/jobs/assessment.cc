#include "jobs/assessment.h"

#include <cmath>

#include "base/url.h"
#include "base/worker_pool.h"
#include "catalog/cleaning.h"
#include "catalog/open_table.h"
#include "catalog/predictive.h"
#include "engine/write.h"
#include "maintain/auto_keys.h"
#include "maintain/optimize.h"

namespace tarn::jobs {
namespace {

using catalog::Securable;
using catalog::Use;

constexpr int64_t kFilterWindowMs = 30 * kDayMs;
constexpr int64_t kReadWindowMs = 7 * kDayMs;
// Tarn's own commits merge manifests before there are this many.
constexpr int64_t kManyManifests = 32;

// Benefits and costs are in files opened. Reading this many bytes takes about as long as that.
constexpr double kBytesPerOpen = 1 << 20;
constexpr double kCommitCost = 10;
constexpr double kRewriteFactor = 4;  // writing a byte, against reading it
constexpr double kPrunedShare = 0.5;  // of clustered bytes, in a typical scan

struct Proposal {
  std::string_view operation;
  std::string reason;
  double benefit = 0;  // to each scan
  double cost = kCommitCost;
};

std::optional<Proposal> ProposeRewrite(const table::Snapshot& snapshot) {
  const bool clustering = !snapshot.layout().cluster_by.empty();
  int64_t files = 0;
  int64_t with_deletes = 0;
  int64_t bytes = 0;
  for (const auto& batch :
       maintain::PlanOptimize(snapshot, {.effort = maintain::Effort::kThrifty})) {
    files += std::ssize(batch.files);
    bytes += batch.bytes;
    for (const table::DataFile& file : batch.files) {
      with_deletes += file.position_deletes_id.empty() && file.equality_deletes.empty() ? 0 : 1;
    }
  }
  if (files == 0) return std::nullopt;
  const int64_t fewer = files - (bytes / engine::TargetFileBytes(snapshot.layout()));
  const double opens = static_cast<double>(bytes) / kBytesPerOpen;
  return Proposal{
      clustering ? kClustering : kCompaction,
      fmt::format("{} {} files of {} in all, {} of them with deleted rows", files,
                  clustering ? "unclustered" : "small", FormatByteSize(bytes), with_deletes),
      static_cast<double>(std::max<int64_t>(fewer, 0) + with_deletes) +
          (clustering ? opens * kPrunedShare : 0),
      kCommitCost + static_cast<double>(files) + (opens * kRewriteFactor)};
}

void ProposeCleaning(const catalog::CleaningEstimate& estimate, bool daily,
                     std::vector<Proposal>& proposals) {
  if (const auto count = static_cast<double>(estimate.small_manifests); count >= kManyManifests) {
    proposals.push_back(
        {kManifestRewrite, fmt::format("{} small manifests", count), count, kCommitCost + count});
  }
  if (daily && (estimate.vacuum_may_help || estimate.expirable_snapshots > 0)) {
    // It frees storage and speeds up no scan, so it comes last.
    proposals.push_back({kVacuum, fmt::format("the daily look, with {} snapshots past retention",
                                              estimate.expirable_snapshots)});
  }
}

}  // namespace

std::optional<TendedTable> TendedTable::Open(catalog::Catalog& catalog, catalog::Caller& caller,
                                             const catalog::RelationName& name) {
  const auto row = catalog.relations().Find(name);
  if (!row || row->kind == catalog::Kind::kView || row->managed_folder.empty() ||
      !FindPredictive(catalog.grants(), Securable::Of(name)).enabled) {
    return std::nullopt;
  }
  table::TablePtr table = OpenTable(catalog, caller, name);
  table::SnapshotPtr snapshot = table->Load();
  // Another table may have taken the name meanwhile, or this one may have been moved out.
  if (!IsWithin(NormalizeUrl(snapshot->layout().location), row->managed_folder))
    return std::nullopt;
  return TendedTable{catalog, caller, name, std::move(table), std::move(snapshot)};
}

std::optional<std::vector<table::ColumnPath>> TendedTable::ChooseKeys() const {
  const Securable object = Securable::Of(name);
  if (!catalog.grants().FindSetting(object, catalog::kClusterByAuto)) return std::nullopt;
  maintain::FilterCounts counts;
  const int64_t since_ms = catalog.clock().NowMs() - kFilterWindowMs;
  for (const auto& tally : catalog.usage().Load(Use::Kind::kFilter, since_ms, object.Key())) {
    counts[tally.use.detail] += tally.count;
  }
  return maintain::ChooseKeys(snapshot->layout(), counts);
}

std::vector<catalog::NewJob> TendedTable::Assess(bool daily) const {
  std::vector<Proposal> proposals;
  if (ChooseKeys()) {
    proposals.push_back({kKeySelection, "its scans filter by other columns than its keys", 1, 1});
  } else {
    // A table with files that Tarn cannot read, such as ORC, is cleaned all the same.
    const auto error = Attempt([&] {
      if (auto rewrite = ProposeRewrite(*snapshot)) proposals.push_back(*std::move(rewrite));
    });
    if (error && error->code() != ErrorCode::kUnsupported) throw Error(*error);
  }
  ProposeCleaning(EstimateCleaning(catalog, caller, name), daily, proposals);

  const std::string key = Securable::Of(name).Key();
  const int64_t since_ms = catalog.clock().NowMs() - kReadWindowMs;
  double scans = 1;
  for (const auto& tally : catalog.usage().Load(Use::Kind::kRead, since_ms, key)) {
    scans += static_cast<double>(tally.count);
  }
  std::vector<catalog::NewJob> jobs;
  jobs.reserve(proposals.size());
  for (Proposal& proposal : proposals) {
    jobs.push_back({.kind = std::string(catalog::kPredictiveJob),
                    .subject = key,
                    .payload = std::string(proposal.operation),
                    .reason = std::move(proposal.reason),
                    .priority = std::llround(1000 * scans * proposal.benefit / proposal.cost)});
  }
  return jobs;
}

}  // namespace tarn::jobs
