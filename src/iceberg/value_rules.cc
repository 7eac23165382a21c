// The rules for JSON that Tarn carries as text: columns' defaults (the specification's Appendix D)
// and name mappings (Appendix C).
#include <algorithm>
#include <chrono>
#include <unordered_set>

#include "base/json.h"
#include "iceberg/rules.h"

namespace tarn::iceberg {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kHexDigits = "0123456789abcdefABCDEF";

bool IsMadeOf(std::string_view text, std::string_view alphabet) {
  return text.find_first_not_of(alphabet) == std::string_view::npos;
}

// In `shape`, 9 stands for a digit and f for a hexadecimal one.
bool HasShape(std::string_view text, std::string_view shape) {
  return std::ranges::equal(text, shape, [](char c, char want) {
    if (want != '9' && want != 'f') return c == want;
    return IsMadeOf({&c, 1}, want == '9' ? kDigits : kHexDigits);
  });
}

bool IsUuid(std::string_view text) {
  return HasShape(text, "ffffffff-ffff-ffff-ffff-ffffffffffff");
}

bool IsDate(std::string_view text) {
  if (!HasShape(text, "9999-99-99")) return false;
  const auto number = [&](size_t at, size_t n) { return *ParseInteger<int>(text.substr(at, n)); };
  return number(0, 4) > 0 && (std::chrono::year(number(0, 4)) / number(5, 2) / number(8, 2)).ok();
}

bool IsTime(std::string_view text) {
  constexpr std::string_view kLongest = "99:99:99.999999999";
  return text.size() >= 8 && !text.ends_with('.') &&
         HasShape(text, kLongest.substr(0, text.size())) && text.substr(0, 2) < "24" &&
         text[3] < '6' && text[6] < '6';
}

bool IsTimestamp(std::string_view text, TypeKind kind) {
  if (kind == TypeKind::kTimestampTz || kind == TypeKind::kTimestampTzNs) {
    const std::string_view utc = text.ends_with('Z') ? "Z" : "+00:00";
    if (!text.ends_with(utc)) return false;
    text.remove_suffix(utc.size());
  }
  const bool in_nanoseconds = kind == TypeKind::kTimestampNs || kind == TypeKind::kTimestampTzNs;
  if (in_nanoseconds && (text < "1677-09-22" || text > "2262-04-11")) return false;
  return text.size() > 10 && IsDate(text.substr(0, 10)) && text[10] == 'T' &&
         IsTime(text.substr(11));
}

bool IsDecimal(std::string_view text, const Type& type) {
  if (text.starts_with('-')) text.remove_prefix(1);
  const std::string_view whole = text.substr(0, text.find('.'));
  const std::string_view fraction = text.substr(std::min(whole.size() + 1, text.size()));
  const size_t zeros = std::min(whole.find_first_not_of('0'), whole.size());
  return !whole.empty() && IsMadeOf(whole, kDigits) && IsMadeOf(fraction, kDigits) &&
         std::ssize(fraction) == type.scale &&
         std::cmp_less_equal(whole.size() - zeros, type.precision - type.scale);
}

bool IsTextOf(std::string_view text, const Type& type) {
  switch (type.kind) {
    case TypeKind::kString:
      return true;
    case TypeKind::kDecimal:
      return IsDecimal(text, type);
    case TypeKind::kDate:
      return IsDate(text);
    case TypeKind::kTime:
      return IsTime(text);
    case TypeKind::kTimestamp:
    case TypeKind::kTimestampTz:
    case TypeKind::kTimestampNs:
    case TypeKind::kTimestampTzNs:
      return IsTimestamp(text, type.kind);
    case TypeKind::kUuid:
      return IsUuid(text);
    case TypeKind::kFixed:
      return IsMadeOf(text, kHexDigits) && std::ssize(text) == int64_t{2} * type.precision;
    case TypeKind::kBinary:
      return IsMadeOf(text, kHexDigits) && text.size() % 2 == 0;
    default:
      return false;
  }
}

void CheckDefault(const Json& members, std::string_view key, const Type& type) {
  const Json* value = FindMember(members, key);
  if (value == nullptr) return;
  if (type.kind == TypeKind::kBoolean) {
    GetBool(members, key);
  } else if (type.kind == TypeKind::kInt) {
    GetInt32(members, key);
  } else if (type.kind == TypeKind::kLong) {
    GetInt64(members, key);
  } else if (type.kind == TypeKind::kFloat || type.kind == TypeKind::kDouble) {
    Require(value->is_number_float(), "'{}' must be a number with a point, such as 1.0", key);
    Require(type.kind == TypeKind::kDouble ||
                std::abs(value->get<double>()) <= std::numeric_limits<float>::max(),
            "'{}' is too large for a float", key);
  } else {
    // The specification allows a default of a nested type, but Java cannot load one.
    Require(value->is_string() && IsTextOf(GetString(members, key), type),
            "{:.100} cannot be the '{}' of a {}", ToText(*value), key, TypeName(type));
  }
}

void CheckMappedFields(const Json& fields, std::unordered_set<int32_t>& ids) {
  Require(fields.is_array(), "a name mapping must be an array");
  std::unordered_set<std::string> names;
  for (const Json& field : fields) {
    GetArray(field, "names");
    for (const std::string& name : FindStrings(field, "names")) {
      Require(names.insert(name).second, "'{}' is mapped twice", name);
    }
    if (const auto id = FindInt32(field, "field-id")) {
      Require(ids.insert(*id).second, "field {} is mapped twice", *id);
    }
    CheckMappedFields(FindArray(field, "fields"), ids);
  }
}

}  // namespace

void CheckUuid(std::string_view uuid) { Require(IsUuid(uuid), "'{:.100}' is not a UUID", uuid); }

void CheckDefaults(const Field& field, int format_version) {
  if (field.other_json.empty()) return;
  const Json members = ParseJson(field.other_json);
  Require(format_version >= 3 || FindMember(members, "initial-default") == nullptr,
          "a non-null initial default is not supported until v3");
  CheckDefault(members, "initial-default", field.type);
  CheckDefault(members, "write-default", field.type);
}

void CheckNameMapping(std::string_view json) {
  std::unordered_set<int32_t> ids;
  CheckMappedFields(ParseJson(json), ids);
}

}  // namespace tarn::iceberg
