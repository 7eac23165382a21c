// One Parquet file of a checkpoint: a classic one, a part, a V2 top-level file or a sidecar.
#pragma once
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "delta/actions.h"
#include "storage/object_store.h"

namespace tarn::delta {

// Every call throws kCorrupt, naming the file, if it is damaged. Safe to share between threads.
class CheckpointFile {
 public:
  CheckpointFile(ObjectStore& store, std::string_view table, std::string url, int64_t size);
  ~CheckpointFile();

  int64_t RowCount() const;
  int RowGroupCount() const;

  // Returns the actions called `name`, which is not a file action, as the lines of a commit.
  std::string LoadLines(std::string_view name) const;

  // Gives a row group's adds, some hundreds at a time, and nullopt at its end.
  using Cursor = std::function<std::optional<ActionBatch>()>;
  Cursor ScanAdds(int row_group) const;

  // A row group's adds and removes, with all that a writer needs of them.
  std::vector<ActionBatch> LoadFileActions(int row_group) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace tarn::delta
