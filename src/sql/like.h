// The patterns of SHOW ... LIKE.
#pragma once
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tarn::sql {

// `*` stands for any characters, `.` for one, and `|` parts alternatives. Letter case is ignored.
class LikePattern {
 public:
  LikePattern() = default;  // matches everything
  // Throws kLimitExceeded for a pattern longer than any use.
  explicit LikePattern(std::string_view pattern);

  bool Matches(std::string_view name) const;

 private:
  std::optional<std::vector<std::string>> alternatives_;
};

}  // namespace tarn::sql
