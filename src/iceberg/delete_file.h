// Files that delete rows of one data file by position.
#pragma once
#include <map>
#include <string>
#include <string_view>

#include "iceberg/manifest.h"
#include "schema/row_positions.h"
#include "storage/object_store.h"

namespace tarn::iceberg {

// The column of a position-delete file that names the data file.
inline constexpr int32_t kDeletedPathFieldId = 2147483546;

// ".parquet" for format 2's position deletes, ".puffin" for format 3's vectors.
std::string_view DeleteFileExtension(int format_version);

// Writes `rows` of `data_file` to `url`, and returns an entry with its bytes in `batch`. The
// caller adds the partition, snapshot id and sequence numbers.
ManifestEntry WriteDeleteFile(ObjectStore& store, std::string_view url, int format_version,
                              std::string_view data_file, const RowPositions& rows,
                              EntryBatch& batch);

// The rows of `data_file` that the entry's file deletes. Throws kCorrupt if the file is damaged or
// disagrees with the entry, and kNotFound if it is absent.
RowPositions LoadDeleteFile(ObjectStore& store, const ManifestEntry& entry,
                            std::string_view data_file);

// All that a Parquet file of position deletes holds, in any order, by the path of the data file.
std::map<std::string, RowPositions, std::less<>> LoadAllPositions(ObjectStore& store,
                                                                  const std::string& url,
                                                                  int64_t size);

}  // namespace tarn::iceberg
