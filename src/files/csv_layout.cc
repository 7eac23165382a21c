#include "files/csv_layout.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <span>
#include <tuple>

#include "base/error.h"
#include "base/fold.h"
#include "files/decoding.h"

namespace tarn::files {
namespace {

constexpr size_t kSampleRows = 100;
constexpr size_t kMostTitleRows = 30;

// The first rows that are not blank, as one dialect reads them.
class Sample {
 public:
  Sample(std::string_view head, size_t from, bool is_whole, Dialect dialect, const Options& options)
      : dialect_(std::move(dialect)), start_(from) {
    std::string_view rest = head.substr(from);
    int64_t skipped = options.skip_rows.value_or(0);
    Line line;
    while (lines_.size() < kSampleRows && TakeRow(rest, is_whole, dialect_, line, arena_)) {
      line.end = head.size() - rest.size();
      if (skipped-- > 0) {
        start_ = line.end;
      } else if (line.IsBlank()) {
        line.after_blank = true;
      } else {
        line.extent = line.cells.size();
        while (line.extent > 1 && Trim(line.cells[line.extent - 1].text).empty()) --line.extent;
        lines_.push_back(std::exchange(line, {}));
      }
    }
    is_complete_ = is_whole || !lines_.empty();
    is_whole_ = is_whole && rest.empty();
    if (options.skip_rows || options.header == false) return;
    titles_ = CountTitles();
    if (IsAboveHeader(titles_)) ++titles_;
  }

  const Dialect& dialect() const { return dialect_; }
  size_t start() const { return start_; }
  bool is_complete() const { return is_complete_; }
  bool is_whole() const { return is_whole_; }
  // From the header on.
  std::span<const Line> table() const { return From(titles_); }

  // Greater for the dialect that the file more likely has.
  std::tuple<double, int, double> Score() const {
    if (table().empty() || table()[0].cells.size() < 2) return {};
    std::map<size_t, int> widths;
    int split = 0;
    int commonest = 0;
    for (const Line& line : table()) {
      if (line.malformed || line.cells.size() < 2) continue;
      ++split;
      commonest = std::max(commonest, ++widths[line.cells.size()]);
    }
    const auto share = [&](int count) { return count / static_cast<double>(table().size()); };
    return {share(split), -static_cast<int>(titles_), share(commonest)};
  }

 private:
  std::span<const Line> From(size_t row) const { return std::span(lines_).subspan(row); }

  // A row of names has no number, and the surest sign of one is text above numbers or dates.
  size_t CountHeaded(size_t row) const {
    size_t count = 0;
    for (size_t i = 0; i < lines_[row].extent; ++i) {
      if (LookAt(lines_[row], i) == Look::kText && Tally(From(row + 1), i).IsMostlyValues())
        ++count;
    }
    return count;
  }

  // One such column could be a stray value in the first row, beneath a header that lacks a name.
  bool OutdoesRowAbove(size_t row) const {
    const size_t headed = CountHeaded(row);
    const Line& above = lines_[row - 1];
    const size_t width = lines_[row].extent;
    size_t filled = 0;
    for (size_t i = 0; i < above.extent; ++i) filled += LookAt(above, i) == Look::kEmpty ? 0 : 1;
    return headed > 1 || (headed == 1 && (2 * filled <= width || above.cells.size() < width ||
                                          IsSetApart(From(row))));
  }

  // A title may be as wide as the table: names of groups of columns, or a label and a date.
  bool IsAboveHeader(size_t row) const {
    if (row + 2 >= lines_.size()) return false;
    const Line& next = lines_[row + 1];
    bool is_title = next.extent == 1 && IsSetApart(From(row + 1));
    for (size_t i = 0; i < next.extent; ++i) {
      if (LookAt(next, i) != Look::kText) return false;
      const Look look = LookAt(lines_[row], i);
      is_title |= look == Look::kEmpty ? i > 0 : look != Look::kText && IsSetApart(From(row + 1));
    }
    return is_title && next.extent >= std::max(lines_[row].extent, lines_[row + 2].extent) &&
           lines_[row].cells.size() >= next.extent && OutdoesRowAbove(row + 1);
  }

  // Titles are narrower than the table. Where they could be its header, they are.
  size_t CountTitles() const {
    std::vector<size_t> extents;
    for (const Line& line : lines_) extents.push_back(line.extent);
    if (extents.size() < 2) return 0;
    std::ranges::sort(extents, std::greater());
    const size_t width = extents[extents[1] == 1 && lines_.back().after_blank ? 0 : 1];
    size_t row = 0;
    size_t widest = 0;
    for (; lines_[row].extent < width; ++row) widest = std::max(widest, lines_[row].extent);
    if (row == 0 || row > kMostTitleRows) return 0;
    const Line& header = lines_[row];
    for (size_t i = 0; i < header.extent; ++i) {
      if (LookAt(header, i) == Look::kNumber) return 0;
    }
    const bool is_padded = lines_[0].cells.size() >= width;
    const bool is_phrase = width > 2 && lines_[0].text.find(' ') != std::string_view::npos;
    const bool is_comment =
        lines_[row - 1].text.starts_with("# ") || lines_[row - 1].text.starts_with(kMarkdownFence);
    const bool is_sure = OutdoesRowAbove(row) ||
                         (widest == 1 && (is_padded || is_phrase || is_comment)) ||
                         (IsSetApart(From(row)) && (widest == 1 || row > 1));
    return is_sure ? row : 0;
  }

  Dialect dialect_;
  size_t start_;
  Arena arena_;
  std::vector<Line> lines_;
  size_t titles_ = 0;
  bool is_complete_ = false;
  bool is_whole_ = false;
};

Dialect ChooseDialect(std::string_view head, size_t from, bool is_whole, const Options& options,
                      const std::string& separator) {
  Dialect best{.separator = separator,
               .quote = options.quote.c_str()[0],
               .escape = (options.escape.empty() ? options.quote : options.escape).c_str()[0],
               .comment = options.comment.c_str()[0],
               .spans_lines = options.multi_line.value_or(true),
               .padded = options.trim_left};
  std::vector<char> escapes{best.escape};
  if (options.escape.empty() && head.find("\\\"") != head.npos) escapes.push_back('\\');
  std::tuple<double, int, double> best_score;
  // Among equals the comma comes last, since it is the one that values hold too.
  for (const std::string& each :
       separator.empty() ? std::vector<std::string>{"\t", ";", "|", ","} : std::vector{separator}) {
    for (const char escape : escapes) {
      Dialect dialect = best;
      dialect.separator = each;
      dialect.escape = escape;
      const Sample sample(head, from, is_whole, dialect, options);
      if (sample.Score() <= best_score) continue;
      best_score = sample.Score();
      best = dialect;
      const auto cells = std::span(sample.table()[0].cells).subspan(1);
      best.padded = options.trim_left || std::ranges::all_of(cells, [](const Cell& cell) {
                      return !cell.quoted && cell.text.starts_with(' ');
                    });
    }
  }
  best.may_use_backslash = options.escape.empty();
  return best;
}

// True if the first row has a number or a date, and no cell that is unlike all those beneath it.
bool MayBeValues(std::span<const Line> table) {
  const auto looks_like_value = [&](size_t i) { return LookAt(table[0], i) > Look::kText; };
  if (std::ranges::none_of(std::views::iota(size_t{0}, table[0].extent), looks_like_value)) {
    return false;
  }
  bool has_value = false;
  for (size_t i = 0; i < table[0].extent; ++i) {
    const Look look = LookAt(table[0], i);
    if (look == Look::kEmpty) continue;
    const Tally below(table.subspan(1), i);
    const int alike = look == Look::kText   ? below.texts
                      : look == Look::kDate ? below.dates
                                            : below.numbers;
    if (alike == 0 && below.texts + below.values() > 0) return false;
    has_value |= look > Look::kYear || (look == Look::kYear && 2 * below.years > below.numbers);
  }
  return has_value;
}

std::vector<std::string> NameColumns(const std::vector<std::string>& header) {
  std::vector<std::string> names;
  std::set<std::string> taken;
  std::map<std::string, int> repeats;
  for (const std::string& cell : header) taken.insert(FoldCase(Trim(cell)));
  for (const std::string& cell : header) {
    const std::string first(Trim(cell).empty() ? NameOfPlace(names.size()) : Trim(cell));
    std::string& name = names.emplace_back(first);
    int& count = ++repeats[FoldCase(first)];
    if (count == 1) continue;
    for (--count; !taken.insert(FoldCase(name)).second;)
      name = fmt::format("{}_{}", first, ++count);
  }
  return names;
}

}  // namespace

std::string NameOfPlace(size_t index) { return fmt::format("_c{}", index); }

CsvLayout FindLayout(std::string_view head, bool is_whole, const Options& options,
                     const Type& schema) {
  // Excel's own first line.
  const bool declares = head.starts_with("sep=") && head.find_first_of("\r\n") == 5;
  const size_t from = declares ? 5 : 0;
  const std::string separator(declares ? head.substr(4, 1) : options.separator);
  const Sample sample(head, from, is_whole, ChooseDialect(head, from, is_whole, options, separator),
                      options);
  if (!sample.is_complete()) {
    throw Error(ErrorCode::kLimitExceeded, "no row ends in its first {}",
                FormatByteSize(static_cast<int64_t>(head.size())));
  }
  CsvLayout layout{.dialect = sample.dialect(), .first_byte = sample.start()};
  for (const Field& field : schema.fields) layout.names.push_back(field.name);
  if (sample.table().empty() || options.header == false) return layout;

  std::vector<std::string> header;
  for (const Cell& cell : sample.table()[0].cells) {
    header.emplace_back(cell.text);
    RepairUtf8(header.back(), options);
  }
  const std::vector<std::string> names = NameColumns(header);
  std::set<std::string> declared;
  for (const std::string& name : layout.names) declared.insert(FoldCase(name));
  const bool is_named = std::ranges::any_of(
      names, [&](const std::string& name) { return declared.contains(FoldCase(name)); });
  if (!options.header && !is_named) {
    if (!declared.empty()) return layout;
    if (MayBeValues(sample.table())) {
      throw Error(ErrorCode::kInvalidArgument, "its first row, {}, looks like values, not names",
                  Excerpt(sample.table()[0].text, options))
          .WithHint("add header => false, or header => true");
    }
  }
  if (is_named || declared.empty()) layout.names = names;
  layout.header = std::move(header);
  layout.first_byte = sample.table()[0].end;
  if (declared.empty() && options.infer_types) {
    layout.remarks = Remarks(sample.table().subspan(1), sample.is_whole(), options);
  }
  return layout;
}

}  // namespace tarn::files
