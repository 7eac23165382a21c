#include "delta/snapshot.h"

#include <algorithm>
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
    json_.Append(parts[0], LogPiece::kCheckpoint);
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
  sidecars_ = std::move(found.sidecars);
  open(sidecars_);
}

std::vector<LogPiece> Snapshot::LoadEverything() const {
  std::vector<std::pair<const CheckpointFile*, int>> groups;
  ActionBatch others(table_);
  for (const auto& file : checkpoint_) {
    for (int group = 0; group < file->RowGroupCount(); ++group)
      groups.emplace_back(file.get(), group);
    ParseActions(file->LoadLines("txn") + file->LoadLines("domainMetadata"), Wanted::kEverything,
                 others);
  }
  std::vector<std::vector<ActionBatch>> files(groups.size());
  ParallelFor(groups.size(), CoreCount(), [&](size_t i, size_t) {
    files[i] = groups[i].first->LoadFileActions(groups[i].second);
  });
  std::vector<LogPiece> pieces = {{.actions = std::make_shared<ActionBatch>(std::move(others))}};
  for (ActionBatch& batch : files | std::views::join) {
    pieces.push_back({.actions = std::make_shared<ActionBatch>(std::move(batch))});
  }
  const size_t chunks = json_.chunks().size();
  pieces.resize(pieces.size() + chunks);
  ParallelFor(chunks, CoreCount() * store_.RequestsPerCore(table_), [&](size_t i, size_t) {
    pieces[pieces.size() - 1 - i] = {
        .version = json_.chunks()[i].version,
        .actions = std::make_shared<ActionBatch>(json_.Load(i, Wanted::kEverything))};
  });
  // A commit's chunks came in reverse, and its files should keep their order.
  for (auto run = pieces.end() - static_cast<ptrdiff_t>(chunks); run != pieces.end();) {
    const auto end = std::find_if(run, pieces.end(),
                                  [&](const LogPiece& p) { return p.version != run->version; });
    std::reverse(run, end);
    run = end;
  }
  return pieces;
}

int64_t Snapshot::EstimateFileCount() const {
  int64_t count = 0;
  for (const auto& chunk : json_.chunks()) count += chunk.length / kTypicalAddBytes;
  for (const auto& file : checkpoint_) count += file->RowCount();
  return count;
}

}  // namespace tarn::delta
