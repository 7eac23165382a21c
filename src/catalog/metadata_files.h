// Reads and writes the metadata files of tables and views.
//
// On local disk a commit waits for one sync, the metastore's. A small file is written unsynced, its
// bytes go into the commit's own transaction, and they stay there until the file has been synced.
#pragma once
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "metastore/metastore.h"
#include "metastore/queries.h"
#include "storage/object_store.h"

namespace tarn::catalog {

inline constexpr size_t kMaxMetadataBytes = 128 << 20;

// True if `url` is local and the kernel knows, without asking any disk, that it exists.
bool IsKnownToExist(const std::string& url);

// Safe to share between threads. Its calls block.
class MetadataFiles {
 public:
  // Restores the files that a crash lost or damaged.
  MetadataFiles(ObjectStore& store, metastore::Metastore& metastore);

  // Returns the file's JSON, which may be stored with gzip. Throws kNotFound.
  std::string Load(std::string_view location);

  // Writes a file under a name that nobody else knows. If the file is not yet durable, this returns
  // a copy of it, which the transaction that names the file must pass to Keep.
  [[nodiscard]] std::optional<std::string> Write(const std::string& url, std::string_view json);
  void Keep(metastore::Connection& db, const std::string& url, std::string_view copy);

  // Makes the kept files durable, and lets go of their bytes.
  void Sync();

 private:
  void Rewrite(std::span<const metastore::UnsyncedFile> files, bool only_if_damaged);

  ObjectStore& store_;
  metastore::Metastore& metastore_;
  int64_t last_number_ = 0;  // writes to the metastore take turns, which guards it
  std::mutex sync_mutex_;
  bool flush_failed_ = false;
};

}  // namespace tarn::catalog
