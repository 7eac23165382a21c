// Settings from the environment.
#pragma once
#include <cstdlib>
#include <initializer_list>
#include <optional>
#include <string>

namespace tarn {

// The value of the first of these variables that is set and not empty.
inline std::optional<std::string> FindVariable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing here changes the environment
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0') return value;
  }
  return std::nullopt;
}

}  // namespace tarn
