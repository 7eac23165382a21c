#include "query/term.h"

#include <algorithm>
#include <cctype>

#include "catalog/securable.h"
#include "engine/sql_text.h"
#include "query/data_type.h"

namespace tarn::query {
namespace {

using enum TypeKind;

// Repeating longer arguments would let nested calls grow exponentially.
constexpr size_t kMaxRepeatedBytes = 400;
constexpr size_t kMaxFields = 10'000;

// A NUL would end DuckDB's text, and is what marks a scan's place in ours.
std::string StringSql(std::string_view text) {
  if (text.find('\0') == std::string_view::npos) return engine::QuoteString(text);
  std::string digits;
  for (const char c : text) digits += fmt::format("{:02x}", static_cast<uint8_t>(c));
  return fmt::format("decode(unhex('{}'))", digits);
}

// A struct of two of the last, again and again, would double in size each time.
void CheckExtent(const Type& type, int depth, size_t& fields) {
  fields += type.fields.size();
  if (depth > kMaxTypeDepth || fields > kMaxFields) {
    throw Error(ErrorCode::kLimitExceeded,
                "a value has at most {} fields, and nests at most {} deep", kMaxFields,
                kMaxTypeDepth);
  }
  for (const Field& field : type.fields) CheckExtent(field.type, depth + 1, fields);
}

bool Repeats(std::string_view pattern, size_t index) {
  const std::string marker = fmt::format("${}", index);
  return pattern.find(marker) != pattern.rfind(marker);
}

}  // namespace

Type IntervalType(std::string_view units) { return {.parameters = std::string(units)}; }

Type DecimalType(int precision, int scale) {
  if (precision <= kMaxDecimalPrecision) return {kDecimal, precision, scale};
  const int whole_digits = precision - scale;
  return {kDecimal, kMaxDecimalPrecision,
          std::max(kMaxDecimalPrecision - whole_digits, std::min(scale, 6))};
}

Type ListType(Type element) {
  return {.kind = kList, .fields = {{.name = "element", .type = std::move(element)}}};
}

Type MapType(Type key, Type value) {
  return {.kind = kMap,
          .fields = {{.name = "key", .type = std::move(key), .required = true},
                     {.name = "value", .type = std::move(value)}}};
}

bool SameType(const Type& a, const Type& b) {
  const auto same = [&](const Field& x, const Field& y) {
    return (a.kind != kStruct || x.name == y.name) && SameType(x.type, y.type);
  };
  return a.kind == b.kind && a.precision == b.precision && a.scale == b.scale &&
         a.parameters == b.parameters && std::ranges::equal(a.fields, b.fields, same);
}

bool SameName(std::string_view a, std::string_view b) {
  const auto is_ascii = [](char c) { return static_cast<uint8_t>(c) < 0x80; };
  if (!std::ranges::all_of(a, is_ascii)) return catalog::FoldName(a) == catalog::FoldName(b);
  return std::ranges::equal(
      a, b, [](uint8_t x, uint8_t y) { return std::tolower(x) == std::tolower(y); });
}

std::string SqlTypeOf(const Type& type) {
  if (IsInterval(type)) return "INTERVAL";
  VisitFields(type, [](const Field& field, const std::string&) {
    if (IsInterval(field.type)) Invalid("an array, a map or a struct cannot hold an interval");
  });
  return engine::SqlType(type);
}

std::string TypeText(const Type& type) {
  std::string text = DataTypeName(type.IsNested() ? Type{type.kind} : type);
  std::ranges::transform(text, text.begin(), [](uint8_t c) { return std::toupper(c); });
  if (!type.IsNested()) return text;
  text.pop_back();
  for (const Field& field : type.fields) {
    if (&field != type.fields.data()) text += ", ";
    if (type.kind == kStruct) text += catalog::QuoteName(field.name) + ": ";
    text += TypeText(field.type);
  }
  return text + '>';
}

Term Literal(std::string text, Type type) {
  Term term{.type = std::move(type), .name = text, .constant = true};
  const TypeKind kind = term.type.kind;
  if (IsVoid(term.type)) {
    term.sql = term.name = "NULL";
    return term;
  }
  if (IsInterval(term.type)) {
    term.sql =
        fmt::format("to_{}({})", term.type.parameters == kMonths ? "months" : "microseconds", text);
    term.name = TypeText(term.type);
  } else if (kind == kString) {
    term.sql = StringSql(text);
  } else if (kind == kBoolean || (kind == kInt && !text.starts_with('-'))) {
    term.sql = text;
  } else {
    term.sql = fmt::format("CAST({} AS {})", StringSql(text), SqlTypeOf(term.type));
    if (IsDatetime(term.type)) term.name = fmt::format("{} '{}'", TypeText(term.type), text);
  }
  term.literal = std::move(text);
  return term;
}

Term Fragment(std::string sql) { return {.sql = std::move(sql), .literal = "", .constant = true}; }

void CheckSize(size_t sql_bytes) {
  if (sql_bytes <= kMaxSqlBytes) return;
  throw Error(ErrorCode::kLimitExceeded,
              "the query is over {} once its views, aliases and functions are written out",
              FormatByteSize(kMaxSqlBytes))
      .WithHint("store a part of it in a table first");
}

Term Compose(std::string sql, Type type, const Terms& parts) {
  CheckSize(sql.size());
  size_t fields = 0;
  CheckExtent(type, 0, fields);
  Term term{.sql = std::move(sql), .type = std::move(type), .constant = true};
  for (const Term& part : parts) {
    term.constant = term.constant && part.constant;
    term.varies = term.varies || part.varies;
    term.aggregated = term.aggregated || part.aggregated;
    term.windowed = term.windowed || part.windowed;
  }
  return term;
}

std::string JoinSql(const Terms& terms, std::string_view separator) {
  std::string sql;
  for (const Term& term : terms) {
    if (&term != terms.data()) sql += separator;
    CheckSize((sql += term.sql).size());
  }
  return sql;
}

Term FillInPlace(std::string_view pattern, Type type, const Terms& args) {
  std::string sql = "(";
  for (size_t i = 0; i < pattern.size(); ++i) {
    const char next = pattern[i] == '$' && i + 1 < pattern.size() ? pattern[i + 1] : ' ';
    if (next == '*' || (next >= '0' && next <= '9')) {
      sql += next == '*' ? JoinSql(args) : args.at(static_cast<size_t>(next - '0')).sql;
      ++i;
    } else {
      sql += pattern[i];
    }
  }
  return Compose(std::move(sql) + ')', std::move(type), args);
}

Term Fill(std::string_view pattern, Type type, const Terms& args) {
  bool once = false;
  for (size_t i = 0; i < args.size() && i < 10; ++i) {
    const Term& arg = args[i];
    const bool costly = arg.varies || (!arg.literal && arg.sql.size() > kMaxRepeatedBytes);
    once = once || (costly && Repeats(pattern, i));
  }
  if (!once) return FillInPlace(pattern, std::move(type), args);
  // SQL has no LET, but a lambda over a list of one does as well.
  Terms names = args;
  Terms values;
  for (Term& name : names) {
    if (name.literal) continue;
    values.push_back(Fragment(fmt::format("a{} := {}", values.size(), name.sql)));
    name.sql = fmt::format("struct_extract(__v, 'a{}')", values.size() - 1);
  }
  const Term body = FillInPlace(pattern, type, names);
  return Compose(fmt::format("(list_transform([struct_pack({})], lambda __v: {})[1])",
                             JoinSql(values), body.sql),
                 std::move(type), args);
}

Term Exactly(Term term) {
  if (!IsVoid(term.type)) term.sql = fmt::format("CAST({} AS {})", term.sql, SqlTypeOf(term.type));
  return term;
}

}  // namespace tarn::query
