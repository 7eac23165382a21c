// The actions of a Delta log, as far as a reader needs them.
#pragma once
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/ids.h"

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

// An `add` or a `remove`. Its bytes belong to an ActionBatch.
struct FileAction {
  std::string_view url;  // decoded, absolute and in the stored form
  Fingerprint key;       // of `url`
  std::span<const PartitionValue> partition_values;
  int64_t size = 0;
  bool data_change = true;
  std::string_view stats;  // JSON, or empty
  std::optional<DeletionVector> deletion_vector;
  std::optional<int64_t> base_row_id;

  // Tells this file's deletion vectors apart. Zero if it has none.
  uint64_t VectorId() const;
};

struct CommitInfo {
  std::string operation;
  std::optional<int64_t> in_commit_timestamp_ms;
  // Of a "VACUUM START": files removed longer ago than this are about to be deleted.
  std::optional<int64_t> vacuum_retention_ms;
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

enum class Wanted : uint8_t { kEverything, kAllButFiles };

// Adds the actions on each line of `text` to `batch`. Throws kCorrupt.
void ParseActions(std::string_view text, Wanted wanted, ActionBatch& batch);

}  // namespace tarn::delta
