// The columns of read_files that do not come from its files' contents.
#pragma once
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/engine.h"
#include "files/job.h"
#include "files/options.h"
#include "query/read_files.h"

namespace tarn::query {

// Reads the option schema or schemaHints: "id BIGINT, user.born DATE, tags.element INT".
Type ParseDeclaredColumns(std::string_view text);

// What is known of each file from its place: its key=value folders, and _metadata.
class FileFacts {
 public:
  // The references must outlive it. `job` has the same files.
  FileFacts(std::span<const SourceFile> files, const files::Job& job,
            const files::Options& options);

  // Adds each folder's key that is not a column yet.
  void AddKeys(Type& columns) const;
  // Completes `scan`, which is as engine::ScanFiles gives it for the job's columns. Blocks.
  FileRows Join(engine::Worker& worker, std::string_view scan) const;

 private:
  struct Key {
    std::string name;
    std::vector<std::optional<std::string>> values;  // by file
  };

  void Note(size_t file, std::string_view folder);
  void AddValues(const Key& key, std::vector<engine::TextRow>& rows) const;

  std::span<const SourceFile> files_;
  const files::Job& job_;
  const files::Options& options_;
  std::vector<Key> keys_;
};

}  // namespace tarn::query
