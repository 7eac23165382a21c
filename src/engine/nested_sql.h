// Expressions that take nested values apart and put them together. A NULL stays NULL.
#pragma once
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "schema/type.h"

namespace tarn::engine {

// Makes an expression of another.
using Mapping = std::function<std::string(const std::string& value)>;

// What MapElements calls each element.
inline constexpr std::string_view kElement = "__tarn_item";

struct Member {
  std::string name;
  std::string value;
};

std::string MemberOf(std::string_view value, std::string_view name);
// The field with this id, among a row's `columns` or within their structs. Nullopt if there is
// none.
std::optional<std::string> FindColumnSql(const Type& columns, int32_t id);

// A struct that is NULL where `original` is.
std::string RebuildStruct(std::string_view original, std::span<const Member> members);
std::string MapElements(std::string_view list, const Mapping& element);
std::string MapEntries(std::string_view map, const Mapping& key, const Mapping& value);

// Is `value`, but fails the query with `message`, an expression, where `condition` is true.
std::string FailIf(std::string_view condition, std::string_view message, std::string_view value);

}  // namespace tarn::engine
