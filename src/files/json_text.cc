#include "files/json_text.h"

#include <emmintrin.h>

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "base/characters.h"
#include "base/text.h"

namespace tarn::files {
namespace {

using Kind = Node::Kind;

bool IsSpace(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }
// Outside records, an array's marks only keep them apart.
bool IsBetween(char c) { return IsSpace(c) || c == ',' || c == '[' || c == ']'; }

// The first quote, backslash or line's end, or else `end`.
const char* FindStop(const char* at, const char* end) {
  for (; end - at >= 16; at += 16) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(at));
    const auto is = [&](char c) { return _mm_cmpeq_epi8(bytes, _mm_set1_epi8(c)); };
    const unsigned found = _mm_movemask_epi8(is('"') | is('\\') | is('\n'));
    if (found != 0) return at + std::countr_zero(found);
  }
  return std::find_if(at, end, [](char c) { return c == '"' || c == '\\' || c == '\n'; });
}

// Each call returns false at the first fault.
class Parser {
 public:
  Parser(std::string_view text, bool spans_lines, std::vector<Node>& nodes, Arena& arena)
      : at_(text.data()),
        end_(at_ + text.size()),
        spans_lines_(spans_lines),
        nodes_(nodes),
        arena_(arena) {}

  std::string_view rest() const { return {at_, end_}; }

  // Reads the object that starts the text. It is one loop with every step inlined, so that the
  // place in the text stays in a register.
  bool Object() {
    for (std::string_view key;;) {
      Node& node = nodes_.emplace_back();
      node.key = key;
      const char first = Peek();
      if (first == '{' || first == '[' ? !Open(node) : !Scalar(first, node) || !TakeComma()) {
        return false;
      }
      while (TakeMark(closer_)) {
        Close();
        if (depth_ == 0) return true;
        if (!TakeComma()) return false;
      }
      key = {};
      if (closer_ == '}' && (Peek() != '"' || !String(key) || broken_ || !TakeMark(':'))) {
        return false;
      }
    }
  }

 private:
  // Until it is closed, a container's size holds the index of the one around it.
  bool Open(Node& node) {
    node.kind = *at_ == '{' ? Kind::kObject : Kind::kArray;
    node.text = {at_, at_};
    ++at_;
    node.size = std::exchange(open_, nodes_.size() - 1);
    closer_ = CloserOf(node);
    return ++depth_ <= kMaxJsonNesting;
  }

  void Close() {
    Node& node = nodes_[open_];
    node.text = {node.text.data(), at_};
    open_ = std::exchange(node.size, nodes_.size() - open_);
    closer_ = CloserOf(nodes_[open_]);
    --depth_;
  }

  static char CloserOf(const Node& node) { return node.kind == Kind::kObject ? '}' : ']'; }

  bool Scalar(char first, Node& node) {
    const char* start = at_;
    if (first == '"') {
      node.kind = Kind::kString;
      if (!String(node.text)) return false;
      if (!std::exchange(broken_, false)) return true;
      node.kind = Kind::kBroken;
    } else if (first == 't' || first == 'f') {
      node.kind = Kind::kBoolean;
      if (!Take("true") && !Take("false")) return false;
    } else if (first == 'n') {
      if (!Take("null")) return false;
    } else {
      node.kind = Kind::kNumber;
      if (!Number()) return false;
    }
    node.text = {start, at_};
    return true;
  }

  // Passes over spaces, and gives NUL at the end.
  char Peek() {
    for (; at_ < end_; ++at_) {
      const char c = *at_;
      if (c > ' ' || !IsSpace(c) || (c == '\n' && !spans_lines_)) return c;
    }
    return '\0';
  }

  bool Take(char c) { return at_ < end_ && *at_ == c && (++at_, true); }
  bool Take(std::string_view word) {
    return rest().starts_with(word) && (at_ += word.size(), true);
  }
  bool TakeMark(char c) { return Peek() == c && (++at_, true); }
  bool TakeComma() { return TakeMark(',') || Peek() == closer_; }

  bool Digits() {
    const char* start = at_;
    while (at_ < end_ && IsDigit(*at_)) ++at_;
    return at_ > start;
  }

  bool Number() {
    Take('-');
    if (!Take('0') && !Digits()) return Take("NaN") || Take("Infinity");
    if (Take('.') && !Digits()) return false;
    if (!Take('e') && !Take('E')) return true;
    if (!Take('+')) Take('-');
    return Digits();
  }

  bool String(std::string_view& text) {
    const char* start = ++at_;
    at_ = FindStop(at_, end_);
    text = {start, at_};
    if (Take('"')) return true;
    // A call that is not inlined would take this object, and `text`, out of their registers.
    Parser slow = *this;
    std::string_view decoded = text;
    const bool is_closed = slow.Unescape(decoded);
    at_ = slow.at_;
    broken_ = slow.broken_;
    text = decoded;
    return is_closed;
  }

  [[gnu::noinline]] bool Unescape(std::string_view& text) {
    std::string& decoded = arena_.emplace_back(text);
    while (Take('\\') && Escape(decoded)) {
      const char* start = at_;
      at_ = FindStop(at_, end_);
      text = decoded.append(start, at_);
      if (Take('"')) return true;
    }
    return false;
  }

  std::optional<uint32_t> Hex() {
    const auto code = end_ - at_ >= 4 ? ParseInteger<uint32_t>({at_, 4}, 16) : std::nullopt;
    if (code) at_ += 4;
    return code;
  }

  bool Escape(std::string& out) {
    if (!Take('u')) {
      const size_t which = at_ < end_ ? std::string_view("\"\\/bfnrt").find(*at_++) : SIZE_MAX;
      return which != SIZE_MAX && (out += "\"\\/\b\f\n\r\t"[which], true);
    }
    std::optional<uint32_t> code = Hex();
    if (code && *code >> 10 == 0x36 && Take("\\u")) {
      const auto low = Hex();
      if (!low) return false;
      if (*low >> 10 == 0x37) code = 0x10000 + ((*code & 0x3ff) << 10) + (*low & 0x3ff);
    }
    if (!code) return false;
    broken_ |= *code >> 11 == 0x1b;
    AppendUtf8(*code, out);
    return true;
  }

  const char* at_;
  const char* const end_;
  const bool spans_lines_;
  bool broken_ = false;
  int depth_ = 0;
  uint32_t open_ = 0;   // the index of the innermost container
  char closer_ = '\0';  // its last mark
  std::vector<Node>& nodes_;
  Arena& arena_;
};

void SkipBetween(std::string_view& text) {
  text.remove_prefix(std::ranges::find_if_not(text, IsBetween) - text.begin());
}

// The length of the record that starts the text, judged by its braces alone, or npos if it may go
// on.
size_t Extent(std::string_view text) {
  const char* end = text.data() + text.size();
  int depth = 0;
  for (const char* at = text.data(); at < end; ++at) {
    if (depth == 0 && at > text.data() && (IsLineEnd(*at) || *at == '{')) return at - text.data();
    if (*at == '{') ++depth;
    if (*at == '}' && --depth <= 0) return at + 1 - text.data();
    if (*at != '"') continue;
    while ((at = FindStop(at + 1, end)) < end - 1 && *at == '\\') ++at;
    if (at == end) break;
  }
  return std::string_view::npos;
}

}  // namespace

bool SpansLines(std::string_view head) {
  // A comment or a log's banner may come first, and is rescued.
  for (int lines = 0; lines < 20 && Trim(head).find_first_of("{[") > 0; ++lines) {
    if (head.find('\n') == head.npos) break;
    head.remove_prefix(head.find('\n') + 1);
  }
  const bool in_array = Trim(head).starts_with('[');
  SkipBetween(head);
  if (head.empty() || !head.starts_with('{')) return head.empty();
  if (in_array) return true;
  std::vector<Node> nodes;
  Arena arena;
  Parser parser(head, true, nodes, arena);
  const bool is_whole = parser.Object();
  const std::string_view first = head.substr(0, head.size() - parser.rest().size());
  if (is_whole) return first.find('\n') != first.npos || head.find('\n') == head.npos;
  // A first line that is cut short must not take the next lines with it.
  const size_t second_line = head.find_first_not_of("\r\n", head.find('\n'));
  return second_line == head.npos || head[second_line] != '{';
}

size_t CutJson(std::string_view text, bool spans_lines) {
  if (!spans_lines) return text.rfind('\n') + 1;
  std::string_view rest = text;
  for (size_t size = 0; size != std::string_view::npos; size = Extent(rest)) {
    rest.remove_prefix(size);
    SkipBetween(rest);
  }
  return text.size() - rest.size();
}

[[gnu::flatten]] bool TakeJson(std::string_view& text, bool spans_lines, Record& record,
                               Arena& arena) {
  const auto is_gap = [&](char c) { return spans_lines ? IsBetween(c) : IsSpace(c) || c == ','; };
  for (bool marked = true; marked;) {
    text.remove_prefix(std::ranges::find_if_not(text, is_gap) - text.begin());
    marked = !spans_lines && text.starts_with("\xef\xbb\xbf");  // where files were joined
    if (marked) text.remove_prefix(3);
  }
  if (text.empty()) return false;
  record.nodes.clear();
  record.malformed = {};
  Parser parser(text, spans_lines, record.nodes, arena);
  if (text.starts_with('{') && parser.Object()) {
    text = parser.rest();
    return true;
  }
  record.nodes.clear();
  record.malformed = text.substr(0, spans_lines ? Extent(text) : text.find('\n'));
  text.remove_prefix(record.malformed.size());
  if (record.malformed.ends_with('\r')) record.malformed.remove_suffix(1);
  return true;
}

}  // namespace tarn::files
