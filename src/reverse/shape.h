// The protocol and the metaData action of the log that an Iceberg table is published with.
#pragma once
#include <optional>
#include <string>
#include <string_view>

#include "delta/shape.h"
#include "reverse/columns.h"

namespace tarn::reverse {

// The table's properties that the log takes over.
StringMap LogProperties(const iceberg::TableMetadata& table);

// With the lowest protocol under which a reader that accepts the table reads it right.
delta::ShapePtr OpenShape(const iceberg::TableMetadata& table, const Mapping& mapping,
                          bool has_vectors);

// The same with a reader feature that no reader knows, so that none takes old rows for current.
delta::ShapePtr ClosedShape(const delta::Shape& shape, std::string_view cause);
std::optional<std::string_view> WhyClosed(const delta::Shape& shape);

// Tells a user which readers can read such a log.
std::string ReadersOf(const delta::Shape& shape);

// False for a Delta table in its own right.
bool IsOwnLog(const delta::Shape& shape);

}  // namespace tarn::reverse
