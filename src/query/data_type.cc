#include "query/data_type.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <set>

#include "catalog/securable.h"

namespace tarn::query {
namespace {

using enum TypeKind;

struct Spelling {
  std::string_view words;  // the first is the one to show
  TypeKind kind;
  std::string_view narrow_type;
};

constexpr auto kSpellings = std::to_array<Spelling>({
    {"boolean", kBoolean},
    {"tinyint|byte", kInt, "byte"},
    {"smallint|short", kInt, "short"},
    {"int|integer", kInt},
    {"bigint|long", kLong},
    {"float|real", kFloat},
    {"double", kDouble},
    {"date", kDate},
    {"timestamp|timestamp_ltz", kTimestampTz},
    {"timestamp_ntz", kTimestamp},
    {"string", kString},
    {"binary", kBinary},
    {"variant", kVariant},
    {"void", kUnknown},
});

DataType Parse(Cursor& cursor, int depth);

Type Decimal(Cursor& cursor) {
  int64_t precision = 10;
  int64_t scale = 0;
  if (cursor.Accept("(")) {
    precision = cursor.Integer();
    if (cursor.Accept(",")) scale = cursor.Integer();
    if (precision < 1 || precision > kMaxDecimalPrecision || scale < 0 || scale > precision) {
      cursor.Reject("a decimal has 1 to 38 digits, and no more than that after its point");
    }
    cursor.Expect(")");
  }
  return {kDecimal, static_cast<int32_t>(precision), static_cast<int32_t>(scale)};
}

DataType Characters(Cursor& cursor, std::string_view name) {
  cursor.Expect("(");
  const int64_t length = cursor.Integer();
  if (length < 1 || length > INT32_MAX) cursor.Reject("this length is out of range");
  cursor.Expect(")");
  return {{.kind = kString}, fmt::format("{}({})", name, length)};
}

std::vector<Field> StructFields(Cursor& cursor, int depth) {
  std::vector<Field> fields;
  std::set<std::string> names;
  do {
    Field field{.name = cursor.Name("a field's name")};
    if (!names.insert(AsciiLower(field.name)).second)
      cursor.Reject("the struct has two fields of this name");
    cursor.Accept(":");
    field.type = Parse(cursor, depth).type;
    field.required = cursor.Accept("NOT NULL");
    field.doc = cursor.StringAfter("COMMENT");
    fields.push_back(std::move(field));
  } while (cursor.Accept(","));
  return fields;
}

Type Nested(Cursor& cursor, TypeKind kind, int depth) {
  if (depth > kMaxTypeDepth) {
    throw Error(ErrorCode::kLimitExceeded, "a type nests at most {} deep", kMaxTypeDepth);
  }
  Type type{.kind = kind};
  cursor.Expect("<");
  if (kind == kStruct) {
    type.fields = StructFields(cursor, depth);
  } else if (kind == kList) {
    type.fields.push_back({.name = "element", .type = Parse(cursor, depth).type});
  } else {
    type.fields.push_back({.name = "key", .type = Parse(cursor, depth).type, .required = true});
    cursor.Expect(",");
    type.fields.push_back({.name = "value", .type = Parse(cursor, depth).type});
  }
  cursor.Expect(">");
  return type;
}

DataType Parse(Cursor& cursor, int depth) {
  // In STRUCT<a:INT>, the lexer takes ":INT" for a parameter.
  const Token& token = cursor.Peek();
  const bool is_word =
      token.kind == Token::Kind::kWord || (depth > 0 && token.kind == Token::Kind::kParameter);
  const Token word{.kind = Token::Kind::kWord, .text = is_word ? token.text : ""};
  const auto take = [&](std::string_view choices) {
    if (!IsOneOf(word, choices)) return false;
    cursor.Take();
    return true;
  };
  for (const Spelling& spelling : kSpellings) {
    if (take(spelling.words)) return {{.kind = spelling.kind}, std::string(spelling.narrow_type)};
  }
  if (take("DECIMAL|DEC|NUMERIC")) return {Decimal(cursor)};
  if (take("VARCHAR")) return Characters(cursor, "varchar");
  if (take("CHAR|CHARACTER")) return Characters(cursor, "char");
  if (take("ARRAY")) return {Nested(cursor, kList, depth + 1)};
  if (take("MAP")) return {Nested(cursor, kMap, depth + 1)};
  if (take("STRUCT")) return {Nested(cursor, kStruct, depth + 1)};
  cursor.Want("a type, such as INT, STRING or ARRAY<DATE>");
}

}  // namespace

DataType ParseDataType(Cursor& cursor) { return Parse(cursor, 0); }

DataType ParseDataType(std::string_view text) {
  const StringMap no_parameters;
  Cursor cursor({.text = text}, no_parameters);
  DataType type = ParseDataType(cursor);
  if (!cursor.AtEnd()) cursor.Fail();
  return type;
}

std::string DataTypeName(const Type& type, std::string_view narrow_type) {
  for (const Spelling& spelling : kSpellings) {
    if (spelling.kind != type.kind || spelling.narrow_type != narrow_type) continue;
    if (type.parameters.empty())
      return std::string(spelling.words.substr(0, spelling.words.find('|')));
  }
  if (!narrow_type.empty()) return std::string(narrow_type);
  std::vector<std::string> parts;
  for (const Field& field : type.fields) {
    const std::string label = type.kind == kStruct ? catalog::QuoteName(field.name) + ':' : "";
    parts.push_back(label + DataTypeName(field.type));
  }
  switch (type.kind) {
    case kUnknown:
      return type.parameters;  // an interval, which only a query has
    case kDecimal:
      return fmt::format("decimal({},{})", type.precision, type.scale);
    case kList:
      return fmt::format("array<{}>", fmt::join(parts, ","));
    case kMap:
    case kStruct:
      return fmt::format("{}<{}>", TypeName(type), fmt::join(parts, ","));
    default:
      return TypeName(type);
  }
}

}  // namespace tarn::query
