// Tells a Delta client, which came by Unity Catalog's API, from an Iceberg engine.
#pragma once
#include <string_view>

#include "catalog/caller.h"

namespace tarn::catalog {

// How each endpoint of that API starts.
inline constexpr std::string_view kDeltaDoor = "unity/";

// Beneath a Delta table's own folder. No writer's credentials reach it.
inline constexpr std::string_view kPublishedFolder = "_iceberg";

inline bool IsDeltaClient(const Origin& origin) { return origin.endpoint.starts_with(kDeltaDoor); }

}  // namespace tarn::catalog
