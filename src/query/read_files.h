// read_files(path, option => value, ...): the rows of JSON, CSV and Parquet files.
#pragma once
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "catalog/caller.h"
#include "engine/engine.h"
#include "schema/type.h"

namespace tarn::catalog {
class Catalog;
}

namespace tarn::query {

inline constexpr size_t kMaxSourceFiles = 1'000'000;

// The arguments, each as text. An option's name is as it was written.
struct FileCall {
  std::string path;
  StringMap options;
};

struct SourceFile {
  std::string url;
  std::string name;  // beneath the source's folder, so it outlasts a volume's renaming
  int64_t size = 0;
  int64_t modified_ms = 0;
};

struct FileRows {
  // A SELECT in DuckDB's SQL, which may be run any number of times on the worker.
  std::string sql;
  // Its columns, as a struct with no ids. Those that were known keep their types, though a struct
  // may gain fields. A name may hold any character. `_rescued_data` is among them.
  Type columns;
  // The last column is `_metadata`, which * leaves out. A file's own column may take that name.
  bool has_metadata = false;
  // What to give the next Read as `known`. It changes only when the files teach something new.
  std::string learned;
};

// For one thread, and every call blocks.
class FileSource {
 public:
  // Checks the options, and authorises the path. `catalog` must outlive it.
  FileSource(catalog::Catalog& catalog, catalog::Caller& caller, const FileCall& call);
  ~FileSource();

  // The files that are there now, in order of name. It reads none of them.
  std::vector<SourceFile> List() const;

  // Reads these files once to find their columns, which it adds to those that are `known`: an
  // earlier result's `learned`, or empty. There may be no files, and then no rows.
  FileRows Read(engine::Worker& worker, std::span<const SourceFile> files,
                std::string_view known = "") const;

  // For streams: the options of these names, and whether any columns were declared.
  bool include_existing_files() const;
  bool allow_overwrites() const;
  int64_t max_files_per_trigger() const;  // 0 if it is not given, as for the next
  int64_t max_bytes_per_trigger() const;
  bool has_schema() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tarn::query
