#include "verify/verify.h"

#include <algorithm>

#include "base/url.h"
#include "delta/log.h"
#include "delta/snapshot.h"
#include "verify/columns.h"
#include "verify/files.h"

namespace tarn::verify {
namespace {

constexpr std::string_view kMetadataSuffix = ".metadata.json";

// The folder of vN.metadata.json files and their version-hint.text.
class MetadataFolder {
 public:
  MetadataFolder(ObjectStore& store, const Options& options)
      : store_(store),
        url_(JoinUrl(options.output.empty() ? JoinUrl(options.table, "_iceberg") : options.output,
                     "metadata")) {
    for (const ObjectInfo& file : store.List(url_, "")) {
      const std::string_view name = file.name;
      if (!name.starts_with('v') || !name.ends_with(kMetadataSuffix)) continue;
      const auto number = ParseInteger(name.substr(1, name.size() - 1 - kMetadataSuffix.size()));
      newest_ = std::max(newest_, number.value_or(0));
    }
    if (newest_ > 0) return;
    throw Error(ErrorCode::kNotFound, "{} has no Iceberg view in {}", options.table,
                ParentUrl(url_))
        .WithHint("run tarn sync first, or pass the --output that it was given");
  }

  iceberg::TableMetadata LoadNewest() const {
    const std::optional<std::string> json = store_.Get(Url(newest_));
    try {
      iceberg::TableMetadata metadata = iceberg::ParseTableMetadata(json.value_or(""));
      if (metadata.CurrentSnapshot() != nullptr) return metadata;
      throw Error(ErrorCode::kCorrupt, "it has no current snapshot");
    } catch (const Error& error) {
      throw error.In(fmt::format("{} is damaged", Url(newest_)));
    }
  }

  // Readers that have no catalog go by the hint. A publisher may have moved it on since.
  void CheckHint(Differences& differences) const {
    const std::string url = JoinUrl(url_, "version-hint.text");
    const int64_t hinted = ParseInteger(Trim(store_.Get(url).value_or(""))).value_or(0);
    if (hinted == newest_ || (hinted > newest_ && store_.Stat(Url(hinted)))) return;
    differences.Add("{} does not name the newest metadata, which is number {}", url, newest_);
  }

 private:
  std::string Url(int64_t number) const {
    return fmt::format("{}/v{}{}", url_, number, kMetadataSuffix);
  }

  ObjectStore& store_;
  std::string url_;
  int64_t newest_ = 0;
};

int64_t ShownVersion(const iceberg::TableMetadata& metadata) {
  const auto text = Lookup(metadata.CurrentSnapshot()->summary, "delta-version");
  const std::optional<int64_t> version = ParseInteger(text.value_or(""));
  if (version >= 0 && text == Lookup(metadata.properties, "delta-version")) return *version;
  throw Error(ErrorCode::kCorrupt,
              "the view's properties and its current snapshot do not name one Delta version");
}

// The files of the version that the view shows, if the log has them.
std::optional<delta::Segment> FindSegment(ObjectStore& store, const std::string& table,
                                          const delta::Log& log, int64_t version,
                                          Differences& differences) {
  const int64_t head = *log.Head();
  if (version == head) return log.SegmentFor(version);
  const delta::Log whole = delta::ListLogFrom(store, table, 0);
  if (version < head || version > whole.Head()) {
    differences.Add("the view shows Delta version {}, and the table is at {}: run tarn sync",
                    version, head);
  }
  if (version < whole.OldestReachable() || version > whole.Head()) return std::nullopt;
  return whole.SegmentFor(version);
}

}  // namespace

Report Verify(ObjectStore& store, const Options& options) {
  // In this order, so that a commit made meanwhile does not make the view look stale.
  const delta::Log log = delta::ListRecentLog(store, options.table);
  const MetadataFolder folder(store, options);

  Report report{.delta_version = *log.Head()};
  Differences differences;
  iceberg::TableMetadata metadata;
  const bool readable = differences.Attempt([&] {
    metadata = folder.LoadNewest();
    report.delta_version = ShownVersion(metadata);
  });
  if (const auto segment =
          readable ? FindSegment(store, options.table, log, report.delta_version, differences)
                   : std::nullopt) {
    const delta::Snapshot table(store, options.table, *segment);
    std::optional<Columns> columns;
    differences.Attempt([&] { columns = MatchColumns(table.definition(), metadata, differences); });
    if (columns) CompareFiles(store, options, table, metadata, *columns, differences, report);
  }
  folder.CheckHint(differences);
  report.differences = differences.List();
  return report;
}

}  // namespace tarn::verify
