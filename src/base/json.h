// JSON trees, for everything off the hot paths. The header is slow to compile: include it from .cc
// files only, and name the type elsewhere through <nlohmann/json_fwd.hpp>.
#pragma once
#include <nlohmann/json.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/text.h"

namespace tarn {

using Json = nlohmann::json;

inline constexpr int kMaxJsonDepth = 400;

// These throw kInvalidArgument, naming the key at fault. A null counts as absent.
Json ParseJson(std::string_view text);
const Json* FindMember(const Json& object, std::string_view key);
const Json& GetMember(const Json& object, std::string_view key);
const Json& GetArray(const Json& object, std::string_view key);
const std::string& GetString(const Json& object, std::string_view key);
int64_t GetInt64(const Json& object, std::string_view key);
int32_t GetInt32(const Json& object, std::string_view key);
bool GetBool(const Json& object, std::string_view key);

// These give nullopt, or an empty result, for an absent key.
std::optional<std::string> FindString(const Json& object, std::string_view key);
std::optional<int64_t> FindInt64(const Json& object, std::string_view key);
std::optional<int32_t> FindInt32(const Json& object, std::string_view key);
std::optional<bool> FindBool(const Json& object, std::string_view key);
const Json& FindArray(const Json& object, std::string_view key);
std::vector<std::string> FindStrings(const Json& object, std::string_view key);
StringMap FindStringMap(const Json& object, std::string_view key);

// Compact text. Bytes that are not UTF-8 become U+FFFD.
std::string ToText(const Json& json);

}  // namespace tarn
