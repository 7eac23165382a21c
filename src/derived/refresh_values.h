// Makes a refresh's rows fit its table, whose columns may be older than the query's.
#pragma once
#include <string>
#include <string_view>

#include "derived/refresh_definition.h"
#include "query/query.h"

namespace tarn::derived {

// As query::Conform, by name. For a stream, a struct's field that the query no longer has is NULL,
// and a value that its column would round fails, unless the declared type asks for that.
std::string Fitted(query::Query& query, const RefreshDefinition& definition,
                   const table::Layout& layout, std::string_view select, const Type& columns,
                   std::string_view carried = "");

}  // namespace tarn::derived
