// Spark, for a statement or job that rewrites one table.
#pragma once
#include <optional>
#include <stop_token>

#include "catalog/catalog.h"
#include "maintain/spark.h"

namespace tarn::catalog {

// Nullopt unless the operator has named one. The caller is authorised, and outlives the result.
std::optional<maintain::Spark> SparkFor(Catalog& catalog, const Caller& caller,
                                        const RelationName& name, const std::stop_token& stop);

}  // namespace tarn::catalog
