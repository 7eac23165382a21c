// Deletion vectors: the rows that they delete, and the files that hold them.
#pragma once
#include <optional>
#include <string>
#include <string_view>

#include "delta/actions.h"
#include "schema/row_positions.h"
#include "storage/object_store.h"

namespace tarn::delta {

// The file that holds the vector, or nullopt if it is inline. Throws kCorrupt.
std::optional<std::string> VectorUrl(std::string_view table, const DeletionVector& vector);

// Calls `visit` with the file's URL, and then with that of its vector's file if it has one.
void VisitUrls(std::string_view table, const FileAction& file,
               const std::function<void(std::string_view url)>& visit);

// Throws kNotFound if the vector's file is gone, and kCorrupt if it disagrees with its descriptor.
RowPositions LoadDeletedRows(ObjectStore& store, std::string_view table,
                             const DeletionVector& vector);

// Gathers vectors in one new file in the table's folder, or in `folder` beneath it.
class VectorFile {
 public:
  VectorFile() : VectorFile("") {}
  explicit VectorFile(std::string_view folder);

  // The descriptor's text lives in `batch`.
  DeletionVector Add(const RowPositions& rows, ActionBatch& batch);
  bool IsFull() const { return bytes_.size() > (size_t{16} << 20); }
  // Does nothing if no vector was added.
  void Write(ObjectStore& store, std::string_view table) const;

 private:
  std::string name_;
  std::string bytes_;
};

}  // namespace tarn::delta
