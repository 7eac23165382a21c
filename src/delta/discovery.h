// Finds Delta tables in storage.
#pragma once
#include <string>
#include <string_view>
#include <vector>

#include "storage/object_store.h"

namespace tarn::delta {

// True if the folder's _delta_log holds a commit or a checkpoint.
bool IsDeltaTable(ObjectStore& store, std::string_view url);

// The URLs of the tables at or beneath `folder`, sorted. A table's own folders are not searched.
// Throws kLimitExceeded for folders that nest more than 32 deep.
std::vector<std::string> FindTables(ObjectStore& store, std::string_view folder);

}  // namespace tarn::delta
