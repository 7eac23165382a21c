// Walks the members of a small JSON object, leaving each value as the text that it was written as.
//
// A file's statistics are hundreds of short tokens whose types the schema gives. simdjson's
// iterators stall the processor on each, which made them a first publication's largest cost.
#pragma once
#include <cstddef>
#include <string_view>

namespace tarn::delta {

// It checks the structure that it walks. Whoever uses a token checks that.
class JsonCursor {
 public:
  explicit JsonCursor(std::string_view text) : at_(text.data()), end_(at_ + text.size()) {}

  bool AtObject() { return Peek() == '{'; }

  // Calls `visit(key)`, with the key still escaped, for each member of the object that comes next.
  // `visit` must take the value. Returns false if the JSON is malformed, or `visit` does.
  template <typename Visit>
  bool VisitMembers(const Visit& visit) {
    if (!Take('{')) return false;
    if (Take('}')) return true;
    do {
      const std::string_view key = Peek() == '"' ? TakeString() : "";
      if (key.empty() || !Take(':') || !visit(key.substr(1, key.size() - 2))) return false;
    } while (Take(','));
    return Take('}');
  }

  // Takes a whole value, with its quotes or brackets. Returns nothing if there is none.
  std::string_view TakeValue() {
    const char first = Peek();
    if (first == '"') return TakeString();
    if (first == '{' || first == '[') return TakeNested();
    const char* start = at_;
    while (at_ != end_ && *at_ > ' ' && *at_ != ',' && *at_ != '}') ++at_;
    return {start, at_};
  }

 private:
  char Peek() {
    while (at_ != end_ && static_cast<unsigned char>(*at_) <= ' ') ++at_;
    return at_ == end_ ? '\0' : *at_;
  }

  bool Take(char wanted) {
    if (Peek() != wanted) return false;
    ++at_;
    return true;
  }

  std::string_view TakeString() {
    const char* start = at_;
    for (const char* at = start + 1; at != end_; ++at) {
      if (*at == '"') return {start, at_ = at + 1};
      if (*at == '\\' && ++at == end_) break;
    }
    at_ = end_;
    return {};
  }

  std::string_view TakeNested() {
    const char* start = at_;
    for (size_t depth = 0; at_ != end_;) {
      if (*at_ == '"') {
        TakeString();
        continue;
      }
      const char next = *at_++;
      if (next == '{' || next == '[') ++depth;
      if ((next == '}' || next == ']') && --depth == 0) return {start, at_};
    }
    return {};
  }

  const char* at_;
  const char* end_;
};

}  // namespace tarn::delta
