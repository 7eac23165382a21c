// The columns of the Parquet files that Spark reads and writes.
#pragma once
#include <cstdint>
#include <map>
#include <utility>

#include "base/error.h"
#include "engine/stored_files.h"
#include "table/layout.h"

namespace tarn::maintain {

template <typename... Args>
Error NotForSpark(fmt::format_string<Args...> format, Args&&... args) {
  return Error(ErrorCode::kUnsupported, format, std::forward<Args>(args)...);
}

// Throws kUnsupported for a type that Spark lacks.
void CheckSparkTypes(const Type& columns);

// Names columns as one file does. Spark then reads by exact name, and decides no match itself.
// Throws kUnsupported if Spark could not read the file exactly.
Type NameAsStored(const table::Layout& layout, const engine::Shape& shape, Type columns);

// The ids that a file lacks.
using MissingIds = std::map<const publish::StoredField*, int32_t>;

// Returns false if a struct's member lacks its id. Notes the parts of lists and maps that do.
bool CheckIds(const Type& type, const publish::StoredField& stored, MissingIds& bare);

// Spark gives no ids to the parts of lists and maps. This copies a file's bytes over itself with
// those in its footer, and returns the new size.
int64_t AddIds(ObjectStore& store, const engine::StoredFile& file, const MissingIds& ids);

}  // namespace tarn::maintain
