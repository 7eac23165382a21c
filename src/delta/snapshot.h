// A Delta table at one version: its definition, and a stream of its live files.
#pragma once
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "delta/actions.h"
#include "delta/checkpoint.h"
#include "delta/definition.h"
#include "delta/json_chunks.h"
#include "delta/log.h"
#include "storage/object_store.h"

namespace tarn::delta {

// Some of a commit's actions, or of the checkpoint's.
struct LogPiece {
  static constexpr int64_t kCheckpoint = -1;
  int64_t version = kCheckpoint;
  std::shared_ptr<const ActionBatch> actions;
};

class Snapshot {
 public:
  // Reads as much of the log as the definition needs. Throws kCorrupt or kUnsupported.
  Snapshot(ObjectStore& store, std::string table, const Segment& segment);

  int64_t version() const { return version_; }
  const Definition& definition() const { return definition_; }
  // A guess, for progress reports.
  int64_t EstimateFileCount() const;

  // Calls `consume` with each live file once, in batches, from every core at the same time. Memory
  // grows only with the files that the commits since the checkpoint name.
  using Consumer = std::function<void(std::span<const FileAction>)>;
  void ScanLiveFiles(const Consumer& consume) const;

  // Every action that a writer must carry forward, oldest first.
  std::vector<LogPiece> LoadEverything() const;
  const std::vector<Sidecar>& sidecars() const { return sidecars_; }

 private:
  void OpenCheckpoint(const std::vector<ObjectInfo>& parts, TableActions& actions);

  ObjectStore& store_;
  std::string table_;
  int64_t version_;
  // The commits, newest first, then the checkpoint if it is JSON.
  JsonChunks json_;
  std::vector<std::unique_ptr<CheckpointFile>> checkpoint_;
  std::vector<Sidecar> sidecars_;
  Definition definition_;
};

}  // namespace tarn::delta
