// DuckDB's error messages, as Errors.
#pragma once
#include <cstdint>
#include <string_view>

#include "base/error.h"

namespace tarn::engine {

bool IsOutOfMemory(std::string_view message);
Error OutOfMemory(int64_t limit_bytes);

// Keeps the message, "Binder Error: " and the like included, but not its excerpt of the SQL, which
// is Tarn's translation and nothing that the user wrote.
Error ParseFailure(std::string_view message);

// A message for DuckDB to fail with, from which ParseFailure gives this error again.
std::string PassThroughDuckDb(const Error& error);

}  // namespace tarn::engine
