// The part of a vacuum that differs between the formats: which files a table needs, and how the
// vacuum shows in its history.
#pragma once
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "maintain/file_set.h"
#include "maintain/vacuum.h"

namespace tarn::maintain {

// Every call blocks.
class FileUse {
 public:
  struct Task {
    table::Table& table;
    const Surroundings& around;
    const VacuumOptions& options;
    const Garbage& garbage;
    const std::string& location;
    int64_t now_ms;
  };

  explicit FileUse(const Task& task) : needed(task.location), released(task.location) {}
  virtual ~FileUse() = default;

  // Commits, unless it is a dry run, what must come before any deletion. Returns how many snapshots
  // that expires.
  virtual int64_t Begin() = 0;
  // Adds to `needed` what later commits need. Returns false if there are none.
  virtual bool Refresh() = 0;
  virtual void End(std::span<const StoredFile> /*deleted*/) {}

  int64_t retention_ms = 0;
  FileSet needed;
  // These were committed once, so no write in flight is waiting to commit them.
  FileSet released;
};

// These throw unless they can read all that the table needs. `task` must outlive the result.
std::unique_ptr<FileUse> LoadDeltaUse(const FileUse::Task& task);
std::unique_ptr<FileUse> LoadIcebergUse(const FileUse::Task& task);

// delta.deletedFileRetentionDuration, but no less than the table allows.
int64_t DeltaRetentionMs(const StringMap& properties);

}  // namespace tarn::maintain
