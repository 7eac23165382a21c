#include "files/csv_remarks.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "files/decoding.h"
#include "files/numerals.h"

namespace tarn::files {
namespace {

constexpr auto kTotalWords = std::to_array<std::string_view>(
    {"total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt", "totale", "totaal"});
constexpr size_t kLongestTotalWord = 11;

// Fewer rows show no pattern.
constexpr int kFewestRows = 2;

bool IsEmpty(const Cell& cell) { return Trim(cell.text).empty(); }

// The place of a word such as Total, if the row starts with one and has only numbers after it.
std::optional<size_t> FindTotalLabel(const Row& row) {
  const size_t label = std::ranges::find_if_not(row.cells, IsEmpty) - row.cells.begin();
  if (label == row.cells.size()) return std::nullopt;
  std::string_view word = Trim(row.cells[label].text);
  if (word.ends_with(':')) word.remove_suffix(1);
  if (word.empty() || word.size() > kLongestTotalWord || word[0] <= '9' ||
      std::ranges::count(kTotalWords, AsciiLower(word)) == 0) {
    return std::nullopt;
  }
  bool has_number = false;
  for (size_t i = label + 1; i < row.cells.size(); ++i) {
    const Look look = LookAt(row, i);
    if (look == Look::kText || look == Look::kDate) return std::nullopt;
    has_number |= look != Look::kEmpty;
  }
  return has_number ? std::optional(label) : std::nullopt;
}

// Text in the first cell alone. Where the other cells are there, one word may well be a key.
bool MayBeNote(const Row& row) {
  return std::ranges::all_of(std::span(row.cells).subspan(1), IsEmpty) &&
         (row.cells.size() == 1 || Trim(row.cells[0].text).find(' ') != std::string_view::npos) &&
         LookAt(row, 0) == Look::kText;
}

// True if the first line has text only above numbers and dates, or is set apart as a header is.
bool StartsWithUnits(std::span<const Line> lines) {
  if (std::ssize(lines) <= kFewestRows || lines[1].cells.size() < 2) return false;
  bool heads_values = false;
  for (size_t i = 0; i < lines[0].extent; ++i) {
    const Look look = LookAt(lines[0], i);
    if (look == Look::kEmpty) continue;
    if (look != Look::kText) return false;
    const bool is_above_values = Tally(lines.subspan(1), i).IsMostlyValues();
    if (!is_above_values && !IsSetApart(lines)) return false;
    heads_values |= is_above_values;
  }
  return heads_values && lines[0].extent > 1;
}

double NumberAt(const Row& row, size_t column, DecimalMark mark) {
  if (column >= row.cells.size()) return 0;
  std::string buffer;
  const auto numeral = ParseNumeral(Trim(row.cells[column].text), mark, buffer);
  return numeral ? ToDouble(*numeral).value_or(0) : 0;
}

bool IsSumOf(const Row& total, std::span<const Line> lines) {
  for (const DecimalMark mark : {DecimalMark::kPoint, DecimalMark::kComma}) {
    for (size_t i = 0; i < total.cells.size(); ++i) {
      double sum = 0;
      for (const Line& line : lines) sum += NumberAt(line, i, mark);
      if (std::abs(sum - NumberAt(total, i, mark)) < 1e-9 * std::abs(sum)) return true;
    }
  }
  return false;
}

}  // namespace

Remarks::Remarks(std::span<const Line> lines, bool is_whole, const Options& options) {
  if (StartsWithUnits(lines)) {
    RepairUtf8(units_ = lines[0].text, options);
    lines = lines.subspan(1);
  }
  std::vector<Line> data;
  size_t width = 0;
  for (const Line& line : lines) {
    if (FindTotalLabel(line) || MayBeNote(line)) continue;
    width = std::max(width, data.emplace_back(line).extent);
  }
  if (std::ssize(data) < kFewestRows || width < 2) return;
  for (size_t i = 0; i < width; ++i) columns_.emplace_back(data, i);
  const auto total = std::ranges::find_if(
      lines, [](const Line& line) { return FindTotalLabel(line).has_value(); });
  if (is_whole && total != lines.end() && total->end > data.back().end && IsSumOf(*total, data)) {
    RepairUtf8(total_ = total->text, options);
  }
}

// Total may also be a name or a category, but not in a column of numbers or dates, nor in a row
// that lacks what all others have.
bool Remarks::BreaksPattern(const Row& total, size_t label) const {
  for (size_t i = 0; i < columns_.size(); ++i) {
    const Tally& column = columns_[i];
    const bool is_needed = column.empty == 0 && (column.numbers == 0 || i < label);
    if (i == label ? column.IsMostlyValues() : is_needed && LookAt(total, i) == Look::kEmpty) {
      return true;
    }
  }
  return false;
}

std::string_view Remarks::Explain(const Row& row) const {
  if (row.text == units_) return "it looks like units, or a second header";
  if (columns_.empty()) return "";
  if (Trim(row.text) == kMarkdownFence) return "it looks like the end of a Markdown block";
  const auto label = FindTotalLabel(row);
  if (label && (row.text == total_ || BreaksPattern(row, *label))) return "it looks like a total";
  return columns_[0].IsMostlyValues() && MayBeNote(row) ? "it looks like a note" : "";
}

}  // namespace tarn::files
