// The metastore's schema, as numbered steps that only go forward.
#pragma once
#include <span>
#include <string_view>

#include "metastore/connection.h"

namespace tarn::metastore {

// The first is number 1. A step that has been released is never edited.
std::span<const std::string_view> Migrations();

// Applies the steps that the database lacks. Call it in a transaction. Throws kUnsupported if the
// database has more steps than these.
void Migrate(Connection& db, std::span<const std::string_view> steps);

}  // namespace tarn::metastore
