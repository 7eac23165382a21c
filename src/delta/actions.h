// The actions of a Delta log.
#pragma once
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/ids.h"
#include "base/text.h"

namespace tarn::delta {

struct DeletionVector {
  char storage_type = 0;  // 'u' (named by a UUID), 'p' (by a path) or 'i' (inline)
  std::string_view path_or_inline;
  std::optional<int64_t> offset;
  int64_t size_in_bytes = 0;
  int64_t cardinality = 0;
};

struct PartitionValue {
  std::string_view column;  // its physical name
  std::string_view text;    // empty for null
};

using Tag = PartitionValue;  // a key and its text

// An `add`, a `remove` or a `cdc`. Its bytes belong to an ActionBatch.
struct FileAction {
  std::string_view url;  // decoded, absolute and in the stored form
  Fingerprint key;       // of `url`
  std::span<const PartitionValue> partition_values;
  int64_t size = 0;
  bool data_change = true;
  std::string_view stats;  // JSON, or empty
  std::optional<DeletionVector> deletion_vector;
  std::optional<int64_t> base_row_id;

  // These are read only for Wanted::kEverything, as are a remove's size, partition and row id.
  std::string_view path;  // as the log spells it, which a remove must repeat
  int64_t time_ms = 0;    // of its writing, or of its removal
  std::span<const Tag> tags;
  std::string_view clustering_provider;
  std::optional<int64_t> default_row_commit_version;

  // Tells this file's deletion vectors apart. Zero if it has none.
  uint64_t VectorId() const;
  // Stands for the file together with its deletion vector.
  Fingerprint LogicalKey() const { return {.high = key.high ^ VectorId(), .low = key.low}; }
  // Empty if there is no such tag.
  std::string_view FindTag(std::string_view name) const;
};

struct CommitInfo {
  std::string operation;
  std::optional<int64_t> in_commit_timestamp_ms;
  // Of a "VACUUM START": files removed longer ago than this are about to be deleted.
  std::optional<int64_t> vacuum_retention_ms;
  bool blind_append = false;  // it added rows without reading any
  std::string json;           // the whole action, or empty if the commit has none
};

// The two actions that define a table, each as its JSON object, or empty.
struct TableActions {
  std::string protocol;
  std::string metadata;

  bool Complete() const { return !protocol.empty() && !metadata.empty(); }
  // Takes from an older state whatever this one does not replace.
  void FillFrom(const TableActions& older);
  // Both as the lines of a commit.
  std::string ToLines() const;
};

struct Sidecar {
  std::string url;
  int64_t size = 0;
};

// Actions from part of a log file, with the bytes that they point into. Moving it keeps them valid.
class ActionBatch {
 public:
  explicit ActionBatch(std::string_view table);
  ActionBatch(ActionBatch&&) noexcept;
  ActionBatch& operator=(ActionBatch&&) noexcept;
  ~ActionBatch();

  std::vector<FileAction> adds;
  std::vector<FileAction> removes;
  TableActions table_actions;
  CommitInfo commit_info;
  std::vector<Sidecar> sidecars;
  // These are read only for Wanted::kEverything.
  std::vector<FileAction> change_data;
  StringMap transactions;  // each `txn` action as JSON, by its application
  std::map<std::string, std::optional<std::string>> domains;  // configurations; nullopt if removed

  // Starts an action for the file that the log calls `path`.
  FileAction NewFileAction(std::string_view path);
  void AddSidecar(std::string_view path, int64_t size);

  std::string_view Keep(std::string_view bytes);
  std::span<const PartitionValue> Keep(std::span<const PartitionValue> values);
  // Keeps other memory that the actions point into.
  void KeepAlive(std::shared_ptr<const void> owner);

 private:
  struct Memory;
  std::unique_ptr<Memory> memory_;
};

// Turns a path in the log, which is a URI and may be relative to `base`, into a stored-form URL.
std::string ResolvePath(std::string_view base, std::string_view path);

// The inverse, for a file of the table at `base`.
std::string LogPath(std::string_view base, std::string_view url);

enum class Wanted : uint8_t {
  kAllButFiles,
  kLiveFiles,   // and what tells which files are live, and how to read them
  kEverything,  // and what a writer must carry forward
};

// Adds the actions on each line of `text` to `batch`. Throws kCorrupt.
void ParseActions(std::string_view text, Wanted wanted, ActionBatch& batch);

}  // namespace tarn::delta
