#include "delta/snapshot.h"

#include <ranges>

#include "base/parallel.h"
#include "base/url.h"

namespace tarn::delta {
namespace {

constexpr int64_t kTypicalAddBytes = 1000;

}  // namespace

Snapshot::Snapshot(ObjectStore& store, std::string table, const Segment& segment)
    : store_(store), table_(std::move(table)), version_(segment.version), json_(store, table_) {
  for (const JsonFile& commit : segment.commits | std::views::reverse) {
    json_.Append(commit.object, commit.version);
  }
  TableActions actions = json_.FindTableActions();
  if (!segment.checkpoint.empty()) OpenCheckpoint(segment.checkpoint, actions);
  definition_ = ParseDefinition(std::move(actions));
}

void Snapshot::OpenCheckpoint(const std::vector<ObjectInfo>& parts, TableActions& actions) {
  const auto open = [&](const std::vector<Sidecar>& files) {
    const size_t first = checkpoint_.size();
    checkpoint_.resize(first + files.size());
    ParallelFor(files.size(), CoreCount() * store_.RequestsPerCore(table_), [&](size_t i, size_t) {
      checkpoint_[first + i] =
          std::make_unique<CheckpointFile>(store_, table_, files[i].url, files[i].size);
    });
  };
  ActionBatch found(table_);
  if (parts[0].name.ends_with(".json")) {
    const size_t first = json_.chunks().size();
    json_.Append(parts[0], -1);
    found = json_.LoadAllButFiles(first);
  } else {
    std::vector<Sidecar> files;
    for (const ObjectInfo& part : parts)
      files.push_back({.url = JoinUrl(LogFolder(table_), part.name), .size = part.size});
    open(files);
    std::vector<std::string_view> names = {"sidecar"};
    if (actions.metadata.empty()) names.emplace_back("metaData");
    if (actions.protocol.empty()) names.emplace_back("protocol");
    std::vector<std::string> lines(files.size() * names.size());
    ParallelFor(lines.size(), CoreCount(), [&](size_t i, size_t) {
      lines[i] = checkpoint_[i / names.size()]->LoadLines(names[i % names.size()]);
    });
    try {
      for (const std::string& text : lines) ParseActions(text, Wanted::kAllButFiles, found);
    } catch (const Error& error) {
      throw InLogFile(error, files[0].url);
    }
  }
  actions.FillFrom(found.table_actions);
  open(found.sidecars);
}

int64_t Snapshot::EstimateFileCount() const {
  int64_t count = 0;
  for (const auto& chunk : json_.chunks()) count += chunk.length / kTypicalAddBytes;
  for (const auto& file : checkpoint_) count += file->RowCount();
  return count;
}

}  // namespace tarn::delta
