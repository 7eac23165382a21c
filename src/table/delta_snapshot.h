// One version of a Delta table, for reading. Only the Delta table's own files include this.
#pragma once
#include <functional>

#include "delta/state.h"
#include "storage/object_store.h"
#include "table/snapshot.h"

namespace tarn::table {

Layout DeltaLayout(const std::string& location, const delta::Shape& shape);

class DeltaSnapshot final : public Snapshot {
 public:
  // With a `draft`, it is an empty table of that shape, which would take the place of `state`.
  DeltaSnapshot(ObjectStore& store, delta::StatePtr state, PathCheck check_path,
                delta::ShapePtr draft = nullptr);

  // These throw kInternal for those of another format.
  static const DeltaSnapshot& Of(const Snapshot& snapshot);
  static const delta::FileAction& AddOf(const DataFile& file);

  std::optional<int64_t> version() const override;
  const Layout& layout() const override { return layout_; }
  std::vector<DataFile> LoadFiles(const ScanOptions& options) const override;
  RowPositions LoadDeletedRows(const DataFile& file) const override;

  // As LoadFiles, of any of the table's adds.
  std::vector<DataFile> Describe(std::span<const delta::FilePtr> adds,
                                 const ScanOptions& options) const;
  // Tells whether a file may hold a row that passes `filter`. It is for one thread.
  std::function<bool(const delta::FileAction&)> Matcher(const Predicate& filter) const;
  // Applies the PathCheck to the file and to its deletion vector.
  void CheckPaths(const delta::FileAction& file) const;

  ObjectStore& store() const { return store_; }
  const delta::StatePtr& state() const { return state_; }
  const delta::ShapePtr& shape() const { return draft_ ? draft_ : state_->shape; }
  bool is_draft() const { return draft_ != nullptr; }

 private:
  ObjectStore& store_;
  delta::StatePtr state_;
  PathCheck check_path_;
  delta::ShapePtr draft_;
  Layout layout_;
};

}  // namespace tarn::table
