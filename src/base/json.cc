#include "base/json.h"

#include <limits>

#include "base/error.h"

namespace tarn {
namespace {

const Json& Expect(const Json& value, bool fits, std::string_view key, std::string_view kind) {
  if (!fits) throw Error(ErrorCode::kInvalidArgument, "'{}' must be {}", key, kind);
  return value;
}

template <typename T>
T GetInteger(const Json& object, std::string_view key, std::string_view kind) {
  const Json& value = GetMember(object, key);
  const bool fits = value.is_number_unsigned()
                        ? std::in_range<T>(value.get<uint64_t>())
                        : value.is_number_integer() && std::in_range<T>(value.get<int64_t>());
  return Expect(value, fits, key, kind).get<T>();
}

// Copying, printing and comparing a tree all recurse, so its depth is bounded before it is built.
void CheckDepth(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (c == '\\') ++i;
    } else if (c == '\0') {
      // The parser would take it for the end, and ignore whatever follows.
      throw Error(ErrorCode::kInvalidArgument, "not valid JSON: it holds a NUL character");
    } else if (c == '}' || c == ']') {
      --depth;
    } else if ((c == '{' || c == '[') && ++depth > kMaxJsonDepth) {
      throw Error(ErrorCode::kInvalidArgument, "JSON is nested over {} levels deep", kMaxJsonDepth);
    }
  }
}

}  // namespace

Json ParseJson(std::string_view text) {
  CheckDepth(text);
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    throw Error(ErrorCode::kInvalidArgument, "not valid JSON: {:.200}",
                what.substr(what.find(' ') + 1));
  }
}

const Json* FindMember(const Json& object, std::string_view key) {
  if (!object.is_object()) {
    throw Error(ErrorCode::kInvalidArgument, "expected an object with '{}', not {}", key,
                object.type_name());
  }
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? nullptr : &*found;
}

const Json& GetMember(const Json& object, std::string_view key) {
  if (const Json* member = FindMember(object, key)) return *member;
  throw Error(ErrorCode::kInvalidArgument, "'{}' is missing", key);
}

const Json& GetArray(const Json& object, std::string_view key) {
  const Json& value = GetMember(object, key);
  return Expect(value, value.is_array(), key, "an array");
}

const std::string& GetString(const Json& object, std::string_view key) {
  const Json& value = GetMember(object, key);
  return Expect(value, value.is_string(), key, "a string").get_ref<const std::string&>();
}

int64_t GetInt64(const Json& object, std::string_view key) {
  return GetInteger<int64_t>(object, key, "a 64-bit integer");
}

int32_t GetInt32(const Json& object, std::string_view key) {
  return GetInteger<int32_t>(object, key, "a 32-bit integer");
}

bool GetBool(const Json& object, std::string_view key) {
  const Json& value = GetMember(object, key);
  return Expect(value, value.is_boolean(), key, "true or false").get<bool>();
}

std::optional<std::string> FindString(const Json& object, std::string_view key) {
  return FindMember(object, key) ? std::optional(GetString(object, key)) : std::nullopt;
}

std::optional<int64_t> FindInt64(const Json& object, std::string_view key) {
  return FindMember(object, key) ? std::optional(GetInt64(object, key)) : std::nullopt;
}

std::optional<int32_t> FindInt32(const Json& object, std::string_view key) {
  return FindMember(object, key) ? std::optional(GetInt32(object, key)) : std::nullopt;
}

std::optional<bool> FindBool(const Json& object, std::string_view key) {
  return FindMember(object, key) ? std::optional(GetBool(object, key)) : std::nullopt;
}

const Json& FindArray(const Json& object, std::string_view key) {
  static const Json kEmpty = Json::array();
  return FindMember(object, key) ? GetArray(object, key) : kEmpty;
}

std::vector<std::string> FindStrings(const Json& object, std::string_view key) {
  std::vector<std::string> strings;
  for (const Json& item : FindArray(object, key)) {
    strings.push_back(
        Expect(item, item.is_string(), key, "an array of strings").get<std::string>());
  }
  return strings;
}

StringMap FindStringMap(const Json& object, std::string_view key) {
  StringMap map;
  const Json* member = FindMember(object, key);
  if (member == nullptr) return map;
  for (const auto& [name, value] : Expect(*member, member->is_object(), key, "an object").items()) {
    if (value.is_null()) continue;
    map[name] = Expect(value, value.is_string(), name, "a string").get<std::string>();
  }
  return map;
}

std::string ToText(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace tarn
