// The server's share in writing a file: its statistics, and the types that COPY cannot write.
// `stored` has the file's columns, in order.
#pragma once
#include <cstdint>
#include <set>
#include <string>

#include "storage/object_store.h"
#include "table/change.h"

namespace tarn::engine {

// Reads a footer. The result has no partition, and no bounds for `unbounded_leaves`.
table::NewFile DescribeFile(ObjectStore& store, const std::string& url, const Type& stored,
                            const std::set<int>& unbounded_leaves = {});

// True if COPY gives one of these columns a Parquet type that the format does not allow.
bool NeedsRetyping(table::Format format, const Type& stored);

// Writes a file's rows to `url` with the right types, and returns the size.
int64_t CopyRetyped(ObjectStore& store, const table::NewFile& file, const Type& stored,
                    const std::string& url);

}  // namespace tarn::engine
