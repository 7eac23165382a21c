// Cutting text at a mark. Empty text has no parts, and any other has one more than it has marks.
#pragma once
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"

namespace tarn {

// A lazy range of views into `text`.
inline auto Split(std::string_view text, char mark) {
  return std::views::split(text, mark) | std::views::transform([](auto part) {
           return std::string_view(part.begin(), part.end());
         });
}

template <typename Part = std::string_view>
std::vector<Part> SplitAll(std::string_view text, char mark) {
  std::vector<Part> parts;
  for (const std::string_view part : Split(text, mark)) parts.emplace_back(part);
  return parts;
}

// The items of a list that someone typed: trimmed, and without empty ones.
inline std::vector<std::string> SplitItems(std::string_view text, char mark) {
  std::vector<std::string> items;
  for (const std::string_view part : Split(text, mark)) {
    if (const std::string_view item = Trim(part); !item.empty()) items.emplace_back(item);
  }
  return items;
}

}  // namespace tarn
