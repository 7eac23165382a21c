// How one file's text is read as values. The survey and the rows agree by both asking here.
#pragma once
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/fold.h"
#include "files/job.h"
#include "files/moments.h"
#include "files/numerals.h"
#include "files/options.h"

namespace tarn::files {

// Not seen in values: the file has semicolons, as those with decimal commas do.
inline constexpr Habits kSemicolons = 16;
// Nor is this: the file has commas between its cells, so another's decimal commas say nothing of
// it.
inline constexpr Habits kCommas = 32;

struct Spelling {
  DecimalMark mark = DecimalMark::kPlain;
  DateOrder order = DateOrder::kUnknown;

  // What a file shows of itself counts first, and then what all files agree on.
  static Spelling Of(Habits own, Habits all, const Options& options) {
    constexpr Habits kMarks = kDecimalPoint | kDecimalComma;
    constexpr Habits kOrders = kDayFirst | kMonthFirst;
    Spelling spelling;
    int marks = ((own & kMarks) != 0 ? own : all) & kMarks;
    if ((own & (kMarks | kCommas)) == kCommas && marks == kDecimalComma) marks = 0;
    if ((own & kSemicolons) != 0) spelling.mark = DecimalMark::kDoubtful;
    if (marks == kDecimalPoint || (own & kDecimalPoint) != 0) spelling.mark = DecimalMark::kPoint;
    if (marks == kDecimalComma) spelling.mark = DecimalMark::kComma;
    if (options.decimal_separator == ".") spelling.mark = DecimalMark::kPoint;
    if (options.decimal_separator == ",") spelling.mark = DecimalMark::kComma;
    const int orders = ((own & kOrders) != 0 ? own : all) & kOrders;
    if (orders == kDayFirst) spelling.order = DateOrder::kDayFirst;
    if (orders == kMonthFirst) spelling.order = DateOrder::kMonthFirst;
    return spelling;
  }
};

// In a column that is not text, these cells are NULL.
inline bool MeansMissing(std::string_view text) {
  if (text.size() > 4 || (!text.empty() && text[0] >= '0' && text[0] <= '9')) return false;
  const std::string word = AsciiLower(text);
  return word.empty() || word == "null" || word == "na" || word == "n/a" || word == "#n/a" ||
         word == "\\n";
}

inline std::optional<bool> ParseBoolean(std::string_view text) {
  const std::string word = AsciiLower(text.substr(0, 6));
  return word == "true" || word == "false" ? std::optional(word == "true") : std::nullopt;
}

inline std::optional<Moment> ParseMoment(std::string_view text, DateOrder order,
                                         const Options& options) {
  if (options.date_format.empty() && options.timestamp_format.empty()) {
    return ParseMoment(text, order);
  }
  if (auto moment = ParseMoment(text, options.date_format)) return moment;
  if (auto moment = ParseMoment(text, options.timestamp_format)) return moment;
  return ParseMoment(text, DateOrder::kUnknown);
}

// Finds members by their names in any letter case. Records mostly repeat one order, so the name
// that followed the previous one last time is tried first.
class NameIndex {
 public:
  static constexpr size_t kAbsent = SIZE_MAX;

  // `previous` is what was found for the member before, or kAbsent.
  size_t Find(std::string_view name, size_t previous) {
    size_t& likely = followers_[previous + 1];
    if (likely < spellings_.size() && IsSame(spellings_[likely], name)) return likely;
    const auto found = places_.find(FoldCase(name));
    if (found == places_.end()) return kAbsent;
    spellings_[found->second] = name;
    return likely = found->second;
  }

  size_t Add(std::string_view name) {
    spellings_.emplace_back(name);
    followers_.push_back(spellings_.size());
    return places_[FoldCase(name)] = spellings_.size() - 1;
  }

 private:
  // Names are too short to repay a call of memcmp.
  static bool IsSame(std::string_view a, std::string_view b) {
    if (a.size() != b.size()) return false;
    int difference = 0;
    for (size_t i = 0; i < a.size(); ++i) difference |= a[i] ^ b[i];
    return difference == 0;
  }

  std::vector<std::string> spellings_;  // the last that each had
  std::vector<size_t> followers_{0};
  std::unordered_map<std::string, size_t> places_;
};

}  // namespace tarn::files
