// Writes compact JSON straight into a string, for paths too hot to build a tree.
#pragma once
#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/text.h"

namespace tarn {

// Places commas and escapes strings; the caller keeps brackets balanced. Bytes that are not UTF-8
// become U+FFFD.
class JsonWriter {
 public:
  // Makes room for `more` bytes.
  void Reserve(size_t more) { text_.reserve(text_.size() + more); }

  JsonWriter& BeginObject() { return Raw("{"); }
  JsonWriter& EndObject() { return Close('}'); }
  JsonWriter& BeginArray() { return Raw("["); }
  JsonWriter& EndArray() { return Close(']'); }
  JsonWriter& Key(std::string_view key) { return Value(key).Close(':'); }

  JsonWriter& Value(std::string_view text);
  JsonWriter& Value(int64_t number);
  JsonWriter& Value(const StringMap& map);
  // A template, so that neither a pointer nor a number converts to it.
  JsonWriter& Value(std::same_as<bool> auto flag) { return Raw(flag ? "true" : "false"); }

  template <typename T>
  JsonWriter& Member(std::string_view key, const T& value) {
    return Key(key).Value(value);
  }

  // Writes nothing if `value` is absent.
  template <typename T>
  JsonWriter& Member(std::string_view key, const std::optional<T>& value) {
    return value ? Member(key, *value) : *this;
  }

  // Writes an array of strings or numbers.
  template <typename Range>
  JsonWriter& Array(const Range& values) {
    BeginArray();
    for (const auto& value : values) Value(value);
    return EndArray();
  }

  // Splices in a value, or the start of one, that is already JSON.
  JsonWriter& Raw(std::string_view json) {
    Separate();
    text_ += json;
    return *this;
  }

  // Splices in the members of `object_json`, which is a JSON object or empty.
  JsonWriter& MembersOf(std::string_view object_json);

  std::string Take() { return std::move(text_); }

 private:
  void Separate() {
    if (text_.empty()) return;
    const char last = text_.back();
    if (last != '{' && last != '[' && last != ':') text_ += ',';
  }

  JsonWriter& Close(char mark) {
    text_ += mark;
    return *this;
  }

  std::string text_;
};

}  // namespace tarn
