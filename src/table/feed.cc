#include "table/feed.h"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <unordered_map>

#include "base/error.h"
#include "base/parallel.h"
#include "delta/log.h"
#include "delta/state_loader.h"
#include "delta/transaction.h"
#include "table/delta_snapshot.h"
#include "table/iceberg_history.h"
#include "table/iceberg_table.h"

namespace tarn::table {
namespace {

// Commits are read this many at a time, and at most so many for one feed.
constexpr size_t kCommitsAtOnce = 32;
constexpr size_t kMostCommits = 4096;

class FileList final : public Snapshot {
 public:
  FileList(SnapshotPtr whole, Layout layout, std::vector<DataFile> files)
      : whole_(std::move(whole)), layout_(std::move(layout)), files_(std::move(files)) {}

  std::optional<int64_t> version() const override {
    return whole_ ? whole_->version() : std::nullopt;
  }
  const Layout& layout() const override { return layout_; }
  std::vector<DataFile> LoadFiles(const ScanOptions&) const override { return files_; }
  RowPositions LoadDeletedRows(const DataFile& file) const override {
    return whole_ ? whole_->LoadDeletedRows(file) : RowPositions();
  }

 private:
  const SnapshotPtr whole_;
  const Layout layout_;
  const std::vector<DataFile> files_;
};

Error Replaced() { return {ErrorCode::kNotFound, "it was replaced or rolled back"}; }

Error Lost(int64_t version) {
  return {ErrorCode::kNotFound, "its history no longer reaches back to version {}", version};
}

void Append(Step step, std::vector<Step>& steps) {
  if (step.OnlyAdds() && step.added.empty()) return;
  if (steps.empty() || !step.OnlyAdds() || !steps.back().OnlyAdds()) {
    steps.push_back(std::move(step));
    return;
  }
  steps.back().version = step.version;
  std::ranges::move(step.added, std::back_inserter(steps.back().added));
}

// Adds what `load` makes of each of `count` commits, and returns whether it got to their end.
bool Gather(size_t count, const std::function<Step(size_t)>& load, size_t most_steps, Feed& feed) {
  for (size_t first = 0; first < count; first += kCommitsAtOnce) {
    if (first >= kMostCommits) return false;
    std::vector<Step> steps(std::min(kCommitsAtOnce, count - first));
    ParallelFor(steps.size(), steps.size(), [&](size_t i, size_t) { steps[i] = load(first + i); });
    for (Step& step : steps) {
      if (feed.steps.size() == most_steps) return false;
      feed.end.version = step.version;
      Append(std::move(step), feed.steps);
    }
  }
  return true;
}

const std::string& StoredName(const Field& field) {
  return field.physical_name.empty() ? field.name : field.physical_name;
}

std::vector<std::string> PartitionNames(const Layout& layout) {
  std::vector<std::string> names;
  for (const auto& field : layout.Spec(layout.default_spec_id).fields) {
    names.push_back(StoredName(*FindField(layout.columns, field.source_id)));
  }
  return names;
}

// A feed's files are read with the head's layout. An overwrite may give a table another, in which
// the columns of older files would read as NULL.
void CheckReadAlike(const Layout& before, const Layout& head) {
  if (PartitionNames(before) != PartitionNames(head)) throw Replaced();
  for (const Field& old : before.columns.fields) {
    const auto now = std::ranges::find(head.columns.fields, old.name, &Field::name);
    if (now != head.columns.fields.end() && StoredName(*now) != StoredName(old)) throw Replaced();
  }
}

Step DeltaStep(const DeltaSnapshot& head, int64_t version, int64_t after) {
  const std::string& table = head.state()->table;
  const auto object = head.store().Stat(delta::CommitUrl(table, version));
  if (!object) throw Lost(after);
  const auto commit = std::make_shared<const delta::Commit>(
      delta::LoadCommit(head.store(), table, version, *object, delta::Wanted::kEverything));
  const delta::ActionBatch& actions = commit->actions;
  const std::string& operation = actions.commit_info.operation;
  if (operation.starts_with("CREATE") || operation.starts_with("REPLACE")) throw Replaced();
  std::vector<delta::FilePtr> adds;
  for (const delta::FileAction& add : actions.adds) {
    if (add.data_change) adds.emplace_back(commit, &add);
  }
  // What a RESTORE adds has been read before.
  const bool removes = std::ranges::any_of(actions.removes, &delta::FileAction::data_change) ||
                       (operation == "RESTORE" && !adds.empty());
  if (removes && !actions.table_actions.metadata.empty()) {
    const delta::StatePtr before = delta::LoadState(head.store(), table, version - 1);
    CheckReadAlike(DeltaLayout(table, *before->shape), head.layout());
  }
  return {.version = version,
          .parent = version - 1,
          .added = head.Describe(adds, {}),
          .removes_rows = removes};
}

// Oldest first.
std::vector<const iceberg::Snapshot*> IcebergCommits(const iceberg::TableMetadata& table,
                                                     int64_t after, std::optional<int64_t> head) {
  std::unordered_map<int64_t, const iceberg::Snapshot*> unvisited;
  for (const auto& snapshot : table.snapshots) unvisited[snapshot->snapshot_id] = &*snapshot;
  std::vector<const iceberg::Snapshot*> commits;
  for (auto id = head; id != after; id = commits.back()->parent_snapshot_id) {
    if (!id) throw Replaced();
    const auto node = unvisited.extract(*id);
    if (node.empty()) throw Lost(after);
    if (Lookup(node.mapped()->summary, kSameRowsKey) == std::to_string(after)) break;
    commits.push_back(node.mapped());
  }
  std::ranges::reverse(commits);
  return commits;
}

}  // namespace

int64_t ProgressIn(const StringMap& iceberg_properties) {
  return ParseInteger(Lookup(iceberg_properties, kProgressKey).value_or("")).value_or(0);
}

int64_t ProgressOf(const Snapshot& snapshot) {
  if (snapshot.layout().format == Format::kIceberg) return ProgressIn(snapshot.layout().properties);
  return delta::ApplicationVersion(*DeltaSnapshot::Of(snapshot).state(), kProgressKey);
}

void CheckProgress(const Change& change, int64_t current) {
  if (!change.progress || change.progress->from == current) return;
  throw Error(ErrorCode::kConflict, "another refresh has committed first")
      .WithHint("run the statement again");
}

Bookmark BookmarkOf(Table& table, const Snapshot& head) {
  auto* iceberg = dynamic_cast<IcebergTable*>(&table);
  return {iceberg != nullptr ? iceberg->LoadMetadata()->table_uuid
                             : DeltaSnapshot::Of(head).shape()->definition.table_id,
          head.version()};
}

Feed LoadFeed(Table& table, const Snapshot& head, const Bookmark& after, size_t most_steps) {
  const Bookmark newest = BookmarkOf(table, head);
  Feed feed{.end = newest};
  if (!after.version) {
    Append({.version = head.version().value_or(0), .added = head.LoadFiles({})}, feed.steps);
    return feed;
  }
  if (after.table_id != newest.table_id) throw Replaced();
  bool whole = false;
  if (auto* iceberg = dynamic_cast<IcebergTable*>(&table)) {
    const MetadataPtr metadata = iceberg->LoadMetadata();
    const auto commits = IcebergCommits(*metadata, *after.version, head.version());
    const auto load = [&](size_t i) { return iceberg->LoadStep(metadata, *commits[i]); };
    whole = Gather(commits.size(), load, most_steps, feed);
  } else {
    if (head.version() < after.version) throw Replaced();
    const auto load = [&](size_t i) {
      return DeltaStep(DeltaSnapshot::Of(head), *after.version + 1 + static_cast<int64_t>(i),
                       *after.version);
    };
    whole = Gather(*head.version() - *after.version, load, most_steps, feed);
  }
  if (whole) feed.end = newest;
  return feed;
}

SnapshotPtr LoadAffected(Table& table, const Step& step) {
  const SnapshotPtr before = table.Load({.version = step.parent.value_or(-1)});
  const std::vector<DataFile> after = table.Load({.version = step.version})->LoadFiles({});
  std::unordered_map<std::string_view, const DataFile*> kept;
  for (const DataFile& file : after) kept[file.url] = &file;
  std::vector<DataFile> files = before->LoadFiles({});
  std::erase_if(files, [&](const DataFile& file) {
    const auto found = kept.find(file.url);
    const auto url = [](const auto& deletes) { return deletes->url; };
    return found != kept.end() && found->second->position_deletes_id == file.position_deletes_id &&
           std::ranges::equal(found->second->equality_deletes, file.equality_deletes, {}, url, url);
  });
  return Subset(before, std::move(files));
}

SnapshotPtr Subset(SnapshotPtr whole, std::vector<DataFile> files) {
  const Layout& layout = whole->layout();
  return std::make_shared<FileList>(std::move(whole), layout, std::move(files));
}

SnapshotPtr LooseFiles(Layout layout, std::vector<DataFile> files) {
  return std::make_shared<FileList>(nullptr, std::move(layout), std::move(files));
}

}  // namespace tarn::table
