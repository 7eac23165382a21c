// Iceberg has no place for a file's cluster tag, so it stands at the end of the file's name.
#pragma once
#include <string>
#include <string_view>

namespace tarn::table {

inline constexpr std::string_view kClusterMark = "-cluster-";

// What a name has before its extension. Empty for no tag.
inline std::string ClusterSuffix(std::string_view tag) {
  return tag.empty() ? "" : std::string(kClusterMark) + std::string(tag);
}

inline std::string_view ClusterTagInName(std::string_view url) {
  const std::string_view name = url.substr(url.rfind('/') + 1);
  const size_t mark = name.find(kClusterMark);
  if (mark == std::string_view::npos) return {};
  const std::string_view rest = name.substr(mark + kClusterMark.size());
  return rest.substr(0, rest.find('.'));
}

}  // namespace tarn::table
