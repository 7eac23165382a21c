// One record of JSON or CSV, as a flat list of its values. What follows parsing is the same for
// both.
#pragma once
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace tarn::files {

struct Node {
  enum class Kind : uint8_t {
    kNull,
    kBoolean,
    kNumber,
    kString,
    kObject,
    kArray,
    kCell,     // of CSV, or a folder's value: text that may spell anything
    kSurplus,  // a cell beyond the header's last
    kBroken,   // a string with half a surrogate pair, which UTF-8 cannot hold
  };

  std::string_view key;   // in its object
  std::string_view text;  // a string's or a cell's characters, or else its JSON
  uint32_t size = 1;      // itself and all that it holds, which follow it
  Kind kind = Kind::kNull;

  const Node* begin() const { return this + 1; }
  const Node* end() const { return this + size; }
  const Node* next() const { return end(); }
};

// Holds the texts that had to be unescaped.
using Arena = std::deque<std::string>;

struct Record {
  std::vector<Node> nodes;     // an object first, or none if nothing could be read
  std::string_view malformed;  // its text, if it breaks its format's rules or is no data
  std::string_view cause;      // why a well-formed row is no data
};

}  // namespace tarn::files
