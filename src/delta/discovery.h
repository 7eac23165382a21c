// Finds Delta tables in storage.
#pragma once
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "storage/object_store.h"

namespace tarn::delta {

// True if the folder's _delta_log holds a commit or a checkpoint.
bool IsDeltaTable(ObjectStore& store, std::string_view url);

struct Finds {
  std::vector<std::string> tables;          // sorted
  std::map<std::string, Error> unreadable;  // folders that may hold more
};

// The tables at or beneath `folder`. A table's own folders are not searched.
// Throws kLimitExceeded for folders that nest more than 32 deep.
Finds FindTables(ObjectStore& store, std::string_view folder);

}  // namespace tarn::delta
