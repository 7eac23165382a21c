// Statements as Delta's history names them, and as a table's shape takes them. Only the Delta
// table's own files include this.
#pragma once
#include <cstdint>
#include <span>

#include "delta/transaction.h"
#include "table/change.h"

namespace tarn::table {

// `replaced` is null for a new table.
delta::ShapePtr NewShape(const Definition& definition, const delta::Shape* replaced,
                         int64_t now_ms);
delta::ShapePtr EditedShape(const delta::Shape& shape, std::span<const Edit> edits);

// These fill in the operation, its parameters and its metrics, as Spark would.
delta::Transaction Describe(const Change& change, const Layout& layout, bool replaces);
delta::Transaction Describe(std::span<const Edit> edits);

}  // namespace tarn::table
