#include "files/csv_text.h"

#include <algorithm>

#include "base/characters.h"
#include "base/text.h"

namespace tarn::files {
namespace {

constexpr size_t kNone = std::string_view::npos;
// It starts a row where files were joined.
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

class Splitter {
 public:
  Splitter(std::string_view text, bool at_end, const Dialect& dialect, Arena& arena)
      : text_(text), at_end_(at_end), dialect_(dialect), arena_(arena) {}

  // Returns the row's length, without its line's end.
  size_t Split(Row& row) {
    if (dialect_.comment != '\0' && text_[0] == dialect_.comment) {
      return std::min(text_.find_first_of("\r\n"), text_.size());
    }
    for (size_t at = 0;; at += dialect_.separator.size()) {
      if (dialect_.padded) at = SkipSpaces(at);
      Cell& cell = row.cells.emplace_back();
      const bool opens = at < text_.size() && dialect_.quote != '\0' && text_[at] == dialect_.quote;
      size_t end = opens ? Quoted(at + 1, dialect_.escape, cell) : kNone;
      if (opens && end == kNone && dialect_.may_use_backslash) end = Quoted(at + 1, '\\', cell);
      if (end == kNone) {
        row.malformed |= opens;
        end = Unquoted(at);
        cell.text = text_.substr(at, end - at);
      }
      at = end;
      if (at == text_.size() || IsLineEnd(text_[at])) return at;
    }
  }

 private:
  size_t SkipSpaces(size_t at) const {
    while (at < text_.size() && text_[at] == ' ' && !EndsCell(at)) ++at;
    return at;
  }

  bool EndsCell(size_t at) const {
    return at == text_.size() || IsLineEnd(text_[at]) ||
           (!dialect_.separator.empty() && text_.substr(at).starts_with(dialect_.separator));
  }

  size_t Unquoted(size_t at) const {
    const char first = dialect_.separator.c_str()[0];
    for (; at < text_.size(); ++at) {
      if ((text_[at] == first || IsLineEnd(text_[at])) && EndsCell(at)) break;
    }
    return at;
  }

  // Returns where the cell ends, or kNone if it is not closed as it should be.
  size_t Quoted(size_t start, char escape, Cell& cell) {
    std::string* unescaped = nullptr;
    for (size_t at = start; at < text_.size(); ++at) {
      const char c = text_[at];
      if (!dialect_.spans_lines && IsLineEnd(c)) return kNone;
      if (c != dialect_.quote && c != escape) continue;
      if (at + 1 < text_.size() && (text_[at + 1] == dialect_.quote || text_[at + 1] == c)) {
        if (unescaped == nullptr) unescaped = &arena_.emplace_back();
        unescaped->append(text_.substr(start, at - start));
        start = ++at;
      } else if (c == dialect_.quote) {
        const size_t end = SkipSpaces(at + 1);
        // What is left may be the start of a long separator.
        if (!at_end_ && text_.size() - end < dialect_.separator.size()) return text_.size();
        if (!EndsCell(end)) return kNone;
        const std::string_view last = text_.substr(start, at - start);
        cell = {unescaped != nullptr ? std::string_view(unescaped->append(last)) : last, true};
        return end;
      }
    }
    return at_end_ ? kNone : text_.size();
  }

  const std::string_view text_;
  const bool at_end_;
  const Dialect& dialect_;
  Arena& arena_;
};

}  // namespace

bool Row::IsBlank() const {
  if (cells.size() == 1 && cells[0].quoted) return false;  // how a lone empty value is written
  // Ctrl-Z ends some files from Windows.
  return text == "\x1a" || std::ranges::all_of(cells, &std::string_view::empty,
                                               [](const Cell& cell) { return Trim(cell.text); });
}

bool TakeRow(std::string_view& text, bool at_end, const Dialect& dialect, Row& row, Arena& arena) {
  const std::string_view rest = text.substr(text.starts_with(kByteOrderMark) ? 3 : 0);
  if (rest.empty()) return false;
  row.cells.clear();
  row.malformed = false;
  const size_t size = Splitter(rest, at_end, dialect, arena).Split(row);
  if (size == rest.size() && !at_end) return false;
  row.text = rest.substr(0, size);
  text = rest.substr(size);
  if (text.starts_with('\r')) text.remove_prefix(1);
  if (text.starts_with('\n')) text.remove_prefix(1);
  return true;
}

size_t CutCsv(std::string_view text, const Dialect& dialect) {
  if (text.find(dialect.quote) == kNone) return text.find_last_of("\r\n") + 1;
  std::string_view rest = text;
  Row row;
  Arena arena;
  while (TakeRow(rest, false, dialect, row, arena)) arena.clear();
  return text.size() - rest.size();
}

}  // namespace tarn::files
