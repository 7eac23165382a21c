#include "sql/like.h"

#include <algorithm>

#include "base/split.h"
#include "base/text.h"
#include "catalog/names.h"

namespace tarn::sql {
namespace {

constexpr size_t kMaxPatternBytes = 1024;

size_t AfterCharacter(std::string_view text, size_t at) {
  ++at;
  while (at < text.size() && (static_cast<uint8_t>(text[at]) & 0xC0U) == 0x80) ++at;
  return at;
}

// Only the last star is ever retried, so no pattern takes exponential time.
bool Fits(std::string_view pattern, std::string_view name) {
  size_t p = 0;
  size_t n = 0;
  std::optional<size_t> after_star;
  size_t star_end = 0;
  while (n < name.size()) {
    const char want = p < pattern.size() ? pattern[p] : '\0';
    if (want == '*') {
      after_star = ++p;
      star_end = n;
    } else if (p < pattern.size() && (want == '.' || want == name[n])) {
      ++p;
      n = want == '.' ? AfterCharacter(name, n) : n + 1;
    } else if (after_star) {
      p = *after_star;
      n = star_end = AfterCharacter(name, star_end);
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', p) == std::string_view::npos;
}

}  // namespace

LikePattern::LikePattern(std::string_view pattern) : alternatives_(std::in_place) {
  if (pattern.size() > kMaxPatternBytes) {
    throw Error(ErrorCode::kLimitExceeded, "a pattern has at most {} bytes", kMaxPatternBytes);
  }
  for (const std::string_view part : Split(Trim(pattern), '|')) {
    alternatives_->push_back(catalog::FoldName(part));
  }
}

bool LikePattern::Matches(std::string_view name) const {
  if (!alternatives_) return true;
  const std::string folded = catalog::FoldName(name);
  return std::ranges::any_of(*alternatives_, [&](const auto& one) { return Fits(one, folded); });
}

}  // namespace tarn::sql
