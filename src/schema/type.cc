#include "schema/type.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.h"

namespace tarn {
namespace {

// In the order of TypeKind.
constexpr auto kKindNames = std::to_array<std::string_view>(
    {"unknown",        "boolean",   "int",    "long",      "float",       "double",
     "decimal",        "date",      "time",   "timestamp", "timestamptz", "timestamp_ns",
     "timestamptz_ns", "string",    "uuid",   "fixed",     "binary",      "variant",
     "geometry",       "geography", "struct", "list",      "map"});

// The text of "(...)" or "[...]" without its brackets.
std::optional<std::string_view> Inside(std::string_view text, char open, char close) {
  if (!text.starts_with(open) || !text.ends_with(close)) return std::nullopt;
  return Trim(text.substr(1, text.size() - 2));
}

std::optional<Type> ParseDecimalType(std::string_view brackets) {
  const std::string_view inside = Inside(brackets, '(', ')').value_or("");
  const size_t comma = inside.find(',');
  if (comma == std::string_view::npos) return std::nullopt;
  const int32_t precision = ParseInteger<int32_t>(Trim(inside.substr(0, comma))).value_or(0);
  const int32_t scale = ParseInteger<int32_t>(Trim(inside.substr(comma + 1))).value_or(-1);
  if (precision < 1 || precision > kMaxDecimalPrecision) return std::nullopt;
  if (scale < 0 || scale > kMaxDecimalPrecision) return std::nullopt;
  return Type{.kind = TypeKind::kDecimal, .precision = precision, .scale = scale};
}

void VisitBeneath(const Type& type, const std::string& prefix,
                  const std::function<void(const Field&, const std::string&)>& visit) {
  for (const Field& field : type.fields) {
    const std::string path = prefix + field.name;
    visit(field, path);
    if (field.type.IsNested()) VisitBeneath(field.type, path + ".", visit);
  }
}

}  // namespace

bool Type::operator==(const Type&) const = default;

std::string TypeName(const Type& type) {
  const std::string_view name = kKindNames.at(static_cast<size_t>(type.kind));
  if (type.kind == TypeKind::kDecimal)
    return fmt::format("decimal({}, {})", type.precision, type.scale);
  if (type.kind == TypeKind::kFixed) return fmt::format("fixed[{}]", type.precision);
  return type.parameters.empty() ? std::string(name) : fmt::format("{}({})", name, type.parameters);
}

std::optional<Type> ParsePrimitiveType(std::string_view name) {
  const std::string_view word = name.substr(0, name.find_first_of("(["));
  const std::string_view brackets = name.substr(word.size());
  const auto* const found = std::ranges::find(kKindNames, AsciiLower(Trim(word)));
  Type type{.kind = static_cast<TypeKind>(found - kKindNames.begin())};
  if (found == kKindNames.end() || type.IsNested()) return std::nullopt;
  if (type.kind == TypeKind::kDecimal) return ParseDecimalType(brackets);
  if (type.kind == TypeKind::kFixed) {
    type.precision = ParseInteger<int32_t>(Inside(brackets, '[', ']').value_or("")).value_or(0);
    return type.precision > 0 ? std::optional(type) : std::nullopt;
  }
  if (type.kind == TypeKind::kGeometry || type.kind == TypeKind::kGeography) {
    type.parameters = Inside(brackets, '(', ')').value_or("");
  }
  return brackets.empty() || !type.parameters.empty() ? std::optional(type) : std::nullopt;
}

bool IsSameOrPromotion(const Type& from, const Type& to) {
  if (from.kind == TypeKind::kDecimal && to.kind == TypeKind::kDecimal) {
    return from.scale == to.scale && from.precision <= to.precision;
  }
  return from == to || (from.kind == TypeKind::kInt && to.kind == TypeKind::kLong) ||
         (from.kind == TypeKind::kFloat && to.kind == TypeKind::kDouble);
}

int FirstFormatVersion(TypeKind kind) {
  switch (kind) {
    case TypeKind::kUnknown:
    case TypeKind::kTimestampNs:
    case TypeKind::kTimestampTzNs:
    case TypeKind::kVariant:
    case TypeKind::kGeometry:
    case TypeKind::kGeography:
      return 3;
    default:
      return 1;
  }
}

void VisitFields(const Type& type,
                 const std::function<void(const Field&, const std::string&)>& visit) {
  VisitBeneath(type, "", visit);
}

const Field* FindField(const Type& type, int32_t id) {
  for (const Field& field : type.fields) {
    if (field.id == id) return &field;
    if (const Field* found = FindField(field.type, id)) return found;
  }
  return nullptr;
}

}  // namespace tarn
