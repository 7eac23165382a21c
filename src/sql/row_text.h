// A query's values as text, the way Databricks' Statement Execution API writes them.
#pragma once
#include "engine/engine.h"
#include "query/term.h"
#include "sql/result_rows.h"

namespace tarn::sql {

// Has the worker turn into text what AddRows could not, such as a variant or an interval.
query::Term Printable(query::Term column);

// Returns false once `rows` takes no more.
bool AddRows(const arrow::RecordBatch& batch, ResultRows& rows);

}  // namespace tarn::sql
