// A folder that a scope lists for reading stays read-only, even beneath one that it lists for
// writing. Keys that cannot state that must refuse to mint.
#pragma once
#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "base/url.h"
#include "storage/keys.h"

namespace tarn {

// Those that lie in any of the scope's writable folders.
inline std::vector<std::string> ReadOnlyFolders(const Scope& scope) {
  std::vector<std::string> folders;
  for (const std::string& folder : scope.read) {
    const auto holds = [&](std::string_view writable) { return IsWithin(folder, writable); };
    if (std::ranges::any_of(scope.write, holds)) folders.push_back(folder);
  }
  return folders;
}

}  // namespace tarn
