// Reading the rows that a deletion vector deletes.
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

// Throws kNotFound if the vector's file is gone, and kCorrupt if it disagrees with its descriptor.
RowPositions LoadDeletedRows(ObjectStore& store, std::string_view table,
                             const DeletionVector& vector);

}  // namespace tarn::delta
