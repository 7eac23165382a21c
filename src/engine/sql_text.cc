#include "engine/sql_text.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "base/ids.h"
#include "base/text.h"
#include "schema/value_text.h"

namespace tarn::engine {
namespace {

std::string Quote(std::string_view text, char quote) {
  std::string quoted(1, quote);
  for (const char c : text) quoted.append(c == quote ? 2 : 1, c);
  return quoted + quote;
}

// A kind is written as its first entry, and a name is read as its first.
constexpr std::pair<std::string_view, TypeKind> kNames[] = {
    {"\"NULL\"", TypeKind::kUnknown},
    {"BOOLEAN", TypeKind::kBoolean},
    {"INTEGER", TypeKind::kInt},
    {"TINYINT", TypeKind::kInt},
    {"SMALLINT", TypeKind::kInt},
    {"UTINYINT", TypeKind::kInt},
    {"USMALLINT", TypeKind::kInt},
    {"BIGINT", TypeKind::kLong},
    {"UINTEGER", TypeKind::kLong},
    {"FLOAT", TypeKind::kFloat},
    {"DOUBLE", TypeKind::kDouble},
    {"DATE", TypeKind::kDate},
    {"TIMESTAMP WITH TIME ZONE", TypeKind::kTimestampTz},
    {"TIMESTAMPTZ", TypeKind::kTimestampTz},
    {"TIMESTAMP_NS", TypeKind::kTimestampNs},
    {"TIMESTAMP_NS", TypeKind::kTimestampTzNs},  // in UTC: DuckDB has no such type with a zone
    {"TIMESTAMP", TypeKind::kTimestamp},
    {"TIMESTAMP_MS", TypeKind::kTimestamp},
    {"TIMESTAMP_S", TypeKind::kTimestamp},
    {"TIME", TypeKind::kTime},
    {"VARCHAR", TypeKind::kString},
    {"JSON", TypeKind::kString},
    {"UUID", TypeKind::kUuid},
    {"BLOB", TypeKind::kBinary},
    {"BLOB", TypeKind::kFixed},
    {"BLOB", TypeKind::kGeometry},
    {"BLOB", TypeKind::kGeography},
    {"VARIANT", TypeKind::kVariant},
};

class TypeParser {
 public:
  explicit TypeParser(std::string_view text) : whole_(text), rest_(text) {}

  Type Whole() {
    Type type = Next(0);
    if (!rest_.empty()) Fail();
    return type;
  }

 private:
  Type Next(int depth) {
    if (depth > kMaxTypeDepth) Fail();
    Type type = Element(depth);
    while (Accept("[")) {
      if (++depth > kMaxTypeDepth) Fail();
      Until(']');
      type = {.kind = TypeKind::kList, .fields = {{.name = "element", .type = std::move(type)}}};
    }
    return type;
  }

  Type Element(int depth) {
    if (Accept("STRUCT(")) {
      Type type{.kind = TypeKind::kStruct};
      do {
        type.fields.push_back({.name = Name(), .type = Next(depth + 1)});
      } while (Accept(","));
      return Closed(std::move(type));
    }
    if (Accept("MAP(")) {
      Field key{.name = "key", .type = Next(depth + 1), .required = true};
      if (!Accept(",")) Fail();
      Field value{.name = "value", .type = Next(depth + 1)};
      return Closed({.kind = TypeKind::kMap, .fields = {std::move(key), std::move(value)}});
    }
    if (Accept("DECIMAL(")) {
      return {.kind = TypeKind::kDecimal, .precision = Number(','), .scale = Number(')')};
    }
    if (Accept("HUGEINT")) return {.kind = TypeKind::kDecimal, .precision = kMaxDecimalPrecision};
    if (Accept("UBIGINT")) return {.kind = TypeKind::kDecimal, .precision = 20};
    const std::string_view name = rest_.substr(0, rest_.find_first_of(",)["));
    const auto* found = std::ranges::find(kNames, name, [](const auto& e) { return e.first; });
    if (found == std::end(kNames)) Fail();
    rest_.remove_prefix(name.size());
    return {.kind = found->second};
  }

  std::string Name() {
    if (!Accept("\"")) return std::string(Until(' '));
    std::string name(Until('"'));
    while (rest_.starts_with('"')) {
      rest_.remove_prefix(1);
      name.append("\"").append(Until('"'));
    }
    return name;
  }

  int32_t Number(char end) {
    const auto number = ParseInteger<int32_t>(Trim(Until(end)));
    if (!number) Fail();
    return *number;
  }

  Type Closed(Type type) {
    if (!Accept(")")) Fail();
    return type;
  }

  bool Accept(std::string_view token) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  std::string_view Until(char end) {
    const size_t at = rest_.find(end);
    if (at == std::string_view::npos) Fail();
    const std::string_view taken = rest_.substr(0, at);
    rest_.remove_prefix(at + 1);
    return taken;
  }

  [[noreturn]] void Fail() const {
    throw Error(ErrorCode::kUnsupported, "a table cannot hold a value of type {:.200}", whole_)
        .WithHint("cast it to another type, and name each field of a struct");
  }

  std::string_view whole_;
  std::string_view rest_;
};

}  // namespace

std::string QuoteName(std::string_view name) { return Quote(name, '"'); }

std::string QuoteString(std::string_view text) {
  if (text.find('\0') == std::string_view::npos) return Quote(text, '\'');
  return fmt::format("decode(from_hex('{}'))", ToHex(text));
}

std::string SqlType(const Type& type) {
  switch (type.kind) {
    case TypeKind::kDecimal:
      return fmt::format("DECIMAL({},{})", type.precision, type.scale);
    case TypeKind::kList:
      return SqlType(type.fields[0].type) + "[]";
    case TypeKind::kMap:
      return fmt::format("MAP({}, {})", SqlType(type.fields[0].type), SqlType(type.fields[1].type));
    case TypeKind::kStruct: {
      if (type.fields.empty()) {
        throw Error(ErrorCode::kUnsupported, "SQL cannot use a struct that has no fields");
      }
      std::vector<std::string> fields;
      for (const Field& field : type.fields) {
        fields.push_back(QuoteName(field.name) + " " + SqlType(field.type));
      }
      return fmt::format("STRUCT({})", fmt::join(fields, ", "));
    }
    default:
      return std::string(
          std::ranges::find(kNames, type.kind, [](const auto& e) { return e.second; })->first);
  }
}

Type ParseSqlType(std::string_view text) { return TypeParser(text).Whole(); }

std::string FromInteger(const Type& type, std::string_view number) {
  switch (type.kind) {
    case TypeKind::kDate:
      return fmt::format("DATE '1970-01-01' + CAST({} AS INTEGER)", number);
    case TypeKind::kTime:
    case TypeKind::kTimestamp:
      return fmt::format("make_timestamp({})", number);
    case TypeKind::kTimestampTz:
      return fmt::format("make_timestamptz({})", number);
    case TypeKind::kTimestampNs:
    case TypeKind::kTimestampTzNs:
      return fmt::format("make_timestamp_ns({})", number);
    default:
      return std::string(number);
  }
}

std::optional<std::string> ValueText(const Type& type, const Value& value) {
  if (IsNull(value)) return std::nullopt;
  if (const auto* real = std::get_if<double>(&value)) return fmt::to_string(*real);
  if (const auto* unscaled = std::get_if<Int128>(&value))
    return FormatDecimal(*unscaled, type.scale);
  if (const auto* integer = std::get_if<int64_t>(&value)) return std::to_string(*integer);
  const auto& bytes = std::get<std::string>(value);
  return type.kind == TypeKind::kString ? bytes : ToHex(bytes);
}

std::string FromText(const Type& type, std::string_view text) {
  std::string value(text);
  if (type.kind >= TypeKind::kDate && type.kind <= TypeKind::kTimestampTzNs) {
    value = FromInteger(type, fmt::format("CAST({} AS BIGINT)", text));
  } else if (SqlType(type) == "BLOB") {
    value = fmt::format("from_hex({})", text);
  }
  return fmt::format("CAST({} AS {})", value, SqlType(type));
}

std::string SqlValue(const Type& type, const Value& value) {
  const std::optional<std::string> text = ValueText(type, value);
  return text ? FromText(type, QuoteString(*text)) : fmt::format("CAST(NULL AS {})", SqlType(type));
}

}  // namespace tarn::engine
