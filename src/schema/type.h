// Column types, shared by both table formats. The kinds are Iceberg's, which cover Delta's.
#pragma once
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace tarn {

enum class TypeKind : uint8_t {
  kUnknown,  // always null: Delta's void
  kBoolean,
  kInt,
  kLong,
  kFloat,
  kDouble,
  kDecimal,
  kDate,
  kTime,
  kTimestamp,  // no zone: Delta's timestamp_ntz
  kTimestampTz,
  kTimestampNs,
  kTimestampTzNs,
  kString,
  kUuid,
  kFixed,
  kBinary,
  kVariant,
  kGeometry,
  kGeography,
  kStruct,
  kList,
  kMap,
};

inline constexpr int kMaxDecimalPrecision = 38;
inline constexpr int kMaxTypeDepth = 100;

struct Field;

struct Type {
  TypeKind kind = TypeKind::kUnknown;
  int32_t precision = 0;   // of a decimal; the length of a fixed
  int32_t scale = 0;       // of a decimal
  std::string parameters;  // of a geometry or geography: the text between its brackets
  // A struct's fields, a list's "element", or a map's "key" and "value".
  std::vector<Field> fields;

  bool IsNested() const { return kind >= TypeKind::kStruct; }
  bool operator==(const Type&) const;
};

struct Field {
  int32_t id = 0;
  std::string name;
  Type type;
  bool required = false;
  std::optional<std::string> doc;
  // The column's name in Delta's data files, statistics and partition values. Iceberg has none.
  std::string physical_name;
  // Iceberg members that Tarn carries without reading, such as defaults: a JSON object, or empty.
  std::string other_json;

  bool operator==(const Field&) const = default;
};

// Iceberg's spelling, such as "decimal(9, 2)"; "struct", "list" or "map" for a nested type.
std::string TypeName(const Type& type);

// Reads TypeName's spelling of a primitive type. Returns nullopt for anything else.
std::optional<Type> ParsePrimitiveType(std::string_view name);

// True if values of primitive type `from` can be read as `to` in every Iceberg format version.
bool IsSameOrPromotion(const Type& from, const Type& to);

// The first Iceberg format version that has this kind.
int FirstFormatVersion(TypeKind kind);

// Visits every field beneath `type`, parents first, with its dotted path.
void VisitFields(const Type& type,
                 const std::function<void(const Field& field, const std::string& path)>& visit);

// Searches at every depth. Returns null if there is none.
const Field* FindField(const Type& type, int32_t id);

}  // namespace tarn
