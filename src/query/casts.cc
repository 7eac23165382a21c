#include "query/casts.h"

#include <algorithm>

#include "engine/sql_text.h"
#include "engine/variants.h"
#include "schema/value_text.h"

namespace tarn::query {
namespace {

using enum TypeKind;

// In the patterns below, $0 is the value, $1 is CAST or TRY_CAST, and $2 is the type. A number
// below $3 is 0 in that type, if it is a decimal: DuckDB would round '6e-05' up to 0.01.
constexpr std::string_view kPlain = "$1($0 AS $2)";

// DuckDB reads more than Spark does: '1.5' as a whole number, 'infinity' as a date. A text that
// Spark would not read is put in quotes, so that it fails here too.
constexpr std::string_view kTextToWhole =
    R"($1(CASE WHEN regexp_full_match($0, '\s*[+-]?\d+\s*') THEN $0 ELSE '"' || $0 || '"' END AS $2))";
constexpr std::string_view kTextToFraction =
    R"($1(CASE WHEN contains($0, '_') THEN '"' || $0 || '"' ELSE $0 END AS $2))";
constexpr std::string_view kTextToDecimal =
    R"($1(CASE WHEN contains($0, '_') THEN '"' || $0 || '"' )"
    R"(WHEN abs(TRY_CAST($0 AS DOUBLE)) < $3 THEN '0' ELSE $0 END AS $2))";
constexpr std::string_view kTextToDate =
    R"($1(CASE WHEN regexp_full_match($0, '\s*\d{4,7}-\d\d?-\d\d?([ T].*)?\s*') )"
    R"(THEN regexp_extract($0, '[\d-]+') )"
    R"(WHEN regexp_full_match($0, '\s*\d{4}-\d\d?\s*') THEN trim($0) || '-01' )"
    R"(WHEN regexp_full_match($0, '\s*\d{4}\s*') THEN trim($0) || '-01-01' )"
    R"(ELSE '"' || $0 || '"' END AS $2))";
constexpr std::string_view kTextToTimestamp =
    R"($1(CASE WHEN regexp_full_match($0, '\s*\d{4,6}-\d\d?-\d\d?([ T](([01]?\d|2[0-3]):.*)?)?\s*') THEN $0 )"
    R"(WHEN regexp_full_match($0, '\s*\d{4,6}-\d\d?-\d\d?[ T]([01]?\d|2[0-3])\s*') THEN trim($0) || ':00:00' )"
    R"(WHEN regexp_full_match($0, '\s*\d{4}-\d\d?\s*') THEN trim($0) || '-01' )"
    R"(WHEN regexp_full_match($0, '\s*\d{4}\s*') THEN trim($0) || '-01-01' )"
    R"(ELSE '"' || $0 || '"' END AS $2))";

// Java's form, from DuckDB's shortest digits: 1.0E7, not 10000000.0.
constexpr std::string_view kFloatingToText =
    "CASE WHEN isnan($0) THEN 'NaN' WHEN isinf($0) THEN if($0 > 0, 'Infinity', '-Infinity') "
    "WHEN $0 = 0 OR abs($0) >= 0.001 AND abs($0) < 1e7 THEN CAST($0 AS VARCHAR) "
    "ELSE if($0 < 0, '-', '') || list_transform([string_split(CAST(abs($0) AS VARCHAR), 'e')], "
    "lambda __p: regexp_replace(regexp_replace(trim(replace(__p[1], '.', ''), '0'), '^(.)$', "
    "'\\10'), '^(.)', '\\1.') || 'E' || (coalesce(CAST(__p[2] AS INTEGER), 0) + "
    "strpos(__p[1] || '.', '.') - 2 - length(regexp_extract(replace(__p[1], '.', ''), '^0*'))))[1] "
    "END";

[[noreturn]] void CannotCast(const Type& from, const Type& to) {
  Invalid("cannot cast {} to {}", TypeText(from), TypeText(to));
}

Term NestedToText(const Term& value) {
  const Type text{kString};
  const auto shown = [&](const Term& part) {
    return FillInPlace("coalesce($0, 'null')", text, {Cast(part, text)});
  };
  const Type& type = value.type;
  if (type.kind == kList) {
    return Fill("'[' || array_to_string($0, ', ') || ']'", text,
                {Mapped(value, shown(Element(type.fields[0].type)))});
  }
  const Type row = type.kind == kMap ? EntryType(type) : type;
  Terms parts;
  for (const Field& field : row.fields) parts.push_back(shown(FieldOf(Element(row), field)));
  if (type.kind == kStruct) {
    return WithStruct(value, {"'{' || " + JoinSql(parts, " || ', ' || ") + " || '}'", text});
  }
  return Fill("'{' || array_to_string($0, ', ') || '}'", text,
              {Mapped(Fill("map_entries($0)", {}, {value}), {JoinSql(parts, " || ' -> ' || ")})});
}

// Fields are matched by their places, where DuckDB would go by their names.
Term CastNested(const Term& value, const Type& to, OnFailure on_failure) {
  const Type& from = value.type;
  if (from.kind != to.kind || from.fields.size() != to.fields.size()) CannotCast(from, to);
  Term cast;
  if (to.kind == kList) {
    cast = Mapped(value, Cast(Element(from.fields[0].type), to.fields[0].type, on_failure));
  } else if (to.kind == kMap) {
    const Term entries = Fill("map_entries($0)", ListType(EntryType(from)), {value});
    cast = Fill("map_from_entries($0)", to, {Cast(entries, ListType(EntryType(to)), on_failure)});
  } else {
    Terms parts;
    for (size_t i = 0; i < to.fields.size(); ++i) {
      const Term part = Cast(FieldOf(Element(from), from.fields[i]), to.fields[i].type, on_failure);
      parts.push_back(Fragment(engine::QuoteName(to.fields[i].name) + " := " + part.sql));
    }
    cast = WithStruct(value, {"struct_pack(" + JoinSql(parts) + ")", to});
  }
  cast.type = to;
  return Exactly(std::move(cast));
}

// A value that is about to become a variant. Within one, NULL is JSON's null.
Term ForVariant(const Term& value) {
  constexpr int kLeastDigits = 5;  // that DuckDB can write
  const Type& type = value.type;
  if (type.kind == kVariant) return Fill(engine::WithoutStandIn("$0"), type, {value});
  if (type.kind == kDecimal) {
    return Exactly(Compose(
        value.sql, {kDecimal, std::max(type.precision, kLeastDigits), type.scale}, {value}));
  }
  if (type.kind == kStruct || type.kind == kMap) CannotCast(type, {kVariant});
  return type.kind == kList ? Mapped(value, ForVariant(Element(type.fields[0].type))) : value;
}

std::string_view ToTextPattern(const Type& from) {
  if (IsFloating(from)) return kFloatingToText;
  if (from.parameters == kMonths) {
    return "printf('INTERVAL ''%s%d-%d'' YEAR TO MONTH', if($0 < to_days(0), '-', ''), "
           "abs(year($0)), abs(month($0)))";
  }
  if (from.parameters == kDays) return "'INTERVAL ''' || epoch_us($0) // 86400000000 || ''' DAY'";
  if (from.parameters == kSeconds) {
    return "'INTERVAL ''' || if(epoch_us($0) < 0, '-', '') || abs(epoch_us($0)) // 86400000000 || "
           "' ' || CAST(make_timestamp(abs(epoch_us($0))) AS TIME) || ''' DAY TO SECOND'";
  }
  switch (from.kind) {
    case kTimestampTz:
    case kTimestampTzNs:
      return "CAST(make_timestamp(epoch_us($0)) AS VARCHAR)";
    case kBinary:
    case kFixed:
      return "decode($0)";
    case kDecimal:  // DuckDB writes .5 if there is no room for a whole digit
      return from.precision > from.scale
                 ? kPlain
                 : R"(regexp_replace(CAST($0 AS VARCHAR), '^(-?)\.', '\10.'))";
    case kVariant: {
      static const std::string text =
          fmt::format("json_extract_string({}, '$')", engine::JsonOfVariant("$0"));
      return text;
    }
    default:
      return kPlain;
  }
}

std::string_view FromTextPattern(const Type& to) {
  if (IsIntegral(to)) return kTextToWhole;
  if (IsNumeric(to)) return to.kind == kDecimal ? kTextToDecimal : kTextToFraction;
  if (IsTimestamp(to)) return kTextToTimestamp;
  if (to.kind == kDate) return kTextToDate;
  if (to.kind == kBoolean) return "$1(trim($0) AS $2)";
  if (to.kind == kBinary || to.kind == kFixed) return "encode($0)";
  return to.kind == kUuid || to.kind == kTime ? kPlain : "";
}

std::string_view ToNumberPattern(const Type& from, const Type& to) {
  if (from.kind == kTimestampTz) {
    return IsIntegral(to) ? "$1(floor(CAST(epoch_us($0) AS DECIMAL(38, 0)) * 0.000001) AS $2)"
                          : "$1(CAST(epoch_us($0) AS DECIMAL(38, 0)) * 0.000001 AS $2)";
  }
  if (from.parameters == kDays && IsExact(to)) return "$1(epoch_us($0) // 86400000000 AS $2)";
  if (!IsNumeric(from)) return from.kind == kBoolean ? kPlain : "";
  if (IsIntegral(to) && !IsIntegral(from)) return "$1(trunc($0) AS $2)";
  // Spark rounds the digits that it would print, so 1.005 becomes 1.01.
  if (to.kind == kDecimal && IsFloating(from)) {
    return "$1(CASE WHEN abs($0) < $3 THEN '0' ELSE CAST(CAST($0 AS DOUBLE) AS VARCHAR) END AS $2)";
  }
  // Past 15 digits, DuckDB's own conversion may miss the nearest double, and past 7 the nearest
  // float.
  if (IsFloating(to) && from.kind == kDecimal && from.precision > (to.kind == kFloat ? 7 : 15)) {
    return to.kind == kFloat || from.scale > 6 ? "$1(CAST($0 AS VARCHAR) AS $2)"
                                               : "CASE WHEN abs($0) < 1000000000 THEN $1($0 AS $2) "
                                                 "ELSE $1(CAST($0 AS VARCHAR) AS $2) END";
  }
  return kPlain;
}

// Empty if there is no such cast. Every session is in UTC.
std::string_view PatternFor(const Type& from, const Type& to) {
  if (IsVoid(from) || (IsInterval(from) && IsInterval(to))) return kPlain;
  if (to.kind == kString) return ToTextPattern(from);
  if (to.kind == kVariant) return kPlain;
  if (from.kind == kString) return FromTextPattern(to);
  if (IsNumeric(to)) return ToNumberPattern(from, to);
  if (to.kind == kBoolean) return IsNumeric(from) ? "$0 <> 0" : "";
  if (IsDatetime(from) && IsDatetime(to)) {
    return from.kind == kTimestampTz ? "$1(make_timestamp(epoch_us($0)) AS $2)" : kPlain;
  }
  if (to.kind == kTimestampTz && IsNumeric(from)) {
    return "CAST(make_timestamp($1(trunc(CAST($0 AS DECIMAL(38, 9)) * 1000000) AS BIGINT)) AS $2)";
  }
  const auto is_bytes = [](const Type& type) {
    return type.kind == kBinary || type.kind == kFixed;
  };
  return is_bytes(from) && is_bytes(to) ? kPlain : "";
}

// The common casts of literals, which then prune files with no help from a worker.
std::optional<Term> CastLiteral(const Term& value, const Type& to) {
  if (!value.literal) return std::nullopt;
  const std::string& text = *value.literal;
  if (value.type.kind == kString && to.kind == kDate && text.size() == 10 && ParseDate(text)) {
    return Literal(text, to);
  }
  const bool is_whole = IsIntegral(value.type) || value.type.kind == kString;
  if (is_whole && to.kind == kInt && ParseInteger<int32_t>(text)) return Literal(text, to);
  if (is_whole && to.kind == kLong && ParseInteger(text)) return Literal(text, to);
  return std::nullopt;
}

// A condition on the result then says as much of the column.
std::optional<Origin> OriginAfter(const Term& value, const Type& to) {
  std::optional<Origin> origin = value.origin;
  if (!origin) return origin;
  const Type& from = value.type;
  if (to.kind == kDate && (from.kind == kTimestamp || from.kind == kTimestampTz)) {
    origin->as_date = true;
    return origin;
  }
  if (!IsExact(from) || !IsExact(to)) return std::nullopt;
  const Type narrow = AsDecimal(value);
  const Type wide = AsDecimal({.type = to});
  const bool keeps = wide.scale >= narrow.scale &&
                     wide.precision - wide.scale >= narrow.precision - narrow.scale &&
                     (to.kind == kDecimal || from.kind == kInt);
  return keeps ? origin : std::nullopt;
}

Type CommonNumber(const Type& a, const Type& b) {
  if (IsFloating(a) || IsFloating(b)) return {kDouble};
  if (IsIntegral(a) && IsIntegral(b)) return {kLong};
  const Type x = AsDecimal({.type = a});
  const Type y = AsDecimal({.type = b});
  const int whole = std::max(x.precision - x.scale, y.precision - y.scale);
  const int scale = std::min(std::max(x.scale, y.scale), kMaxDecimalPrecision - whole);
  return {kDecimal, whole + scale, scale};
}

}  // namespace

Term Element(const Type& type) { return {.sql = "__e", .type = type}; }

Term FieldOf(const Term& value, const Field& field) {
  return FillInPlace("struct_extract($0, $1)", field.type, {value, StringLiteral(field.name)});
}

Term Mapped(const Term& list, const Term& body) {
  return Fill("list_transform($0, lambda __e: $1)", ListType(body.type),
              {list, Fragment(body.sql)});
}

Term WithStruct(const Term& value, const Term& body) {
  return Fill("list_transform([$0], lambda __e: CASE WHEN __e IS NOT NULL THEN $1 END)[1]",
              body.type, {value, Fragment(body.sql)});
}

Type EntryType(const Type& map) {
  return {.kind = kStruct,
          .fields = {{.name = "key", .type = map.fields[0].type},
                     {.name = "value", .type = map.fields[1].type}}};
}

Term OrderKey(Term value) {
  const auto ranked = [](const Term& part) {
    return FillInPlace("struct_pack(known := $0 IS NOT NULL, part := $1)", {},
                       {part, OrderKey(part)});
  };
  const Type& type = value.type;
  if (type.kind == kList) return Mapped(value, ranked(Element(type.fields[0].type)));
  if (type.kind != kStruct) return value;
  Terms parts;
  for (const Field& field : type.fields) {
    parts.push_back(Fragment(
        fmt::format("f{} := {}", parts.size(), ranked(FieldOf(Element(type), field)).sql)));
  }
  return WithStruct(value, Fragment("struct_pack(" + JoinSql(parts) + ')'));
}

Type AsDecimal(const Term& number) {
  if (number.type.kind == kDecimal) return number.type;
  if (!number.literal) return {kDecimal, number.type.kind == kLong ? 20 : 10};
  return {kDecimal,
          static_cast<int>(number.literal->size()) - (number.literal->starts_with('-') ? 1 : 0)};
}

Term Cast(Term value, const Type& to, OnFailure on_failure) {
  const Type& from = value.type;
  value.char_length = 0;
  if (SameType(from, to)) return value;
  // DuckDB reads '9e-9' only if there is room for a whole digit.
  if (to.kind == kDecimal && to.precision == to.scale && to.precision < kMaxDecimalPrecision &&
      (from.kind == kString || IsFloating(from))) {
    value = Cast(std::move(value), Type{kDecimal, to.precision + 1, to.scale}, on_failure);
  }
  if (auto literal = CastLiteral(value, to)) return *std::move(literal);
  Term cast;
  if (from.kind == kVariant && to.kind != kString && !to.IsNested()) {
    // A number may have a fraction to lose.
    Term text = Cast(value, Type{kString});
    if (IsIntegral(to)) text = Cast(std::move(text), Type{kDecimal, 38, 10}, on_failure);
    cast = Cast(std::move(text), to, on_failure);
  } else if (from.IsNested() && to.kind != kVariant) {
    cast = to.kind == kString ? NestedToText(value) : CastNested(value, to, on_failure);
  } else {
    const std::string_view pattern = IsVoid(to) ? "" : PatternFor(from, to);
    if (pattern.empty()) CannotCast(from, to);
    const Term word = Fragment(on_failure == OnFailure::kNull ? "TRY_CAST" : "CAST");
    cast = Fill(pattern, to,
                {to.kind == kVariant ? ForVariant(value) : value, word, Fragment(SqlTypeOf(to)),
                 Fragment(fmt::format("2e-{}", to.scale + 1))});
    cast.origin = OriginAfter(value, to);
  }
  cast.name = std::move(value.name);
  return cast;
}

Term Cast(Term value, const DataType& to, OnFailure on_failure) {
  Term cast = Cast(std::move(value), to.type, on_failure);
  if (to.type.kind != kInt || to.narrow_type.empty()) return cast;
  return Exactly(Fill(kPlain, to.type,
                      {cast, Fragment(on_failure == OnFailure::kNull ? "TRY_CAST" : "CAST"),
                       Fragment(to.narrow_type == "byte" ? "TINYINT" : "SMALLINT")}));
}

std::optional<Type> CommonType(const Type& a, const Type& b) {
  if (SameType(a, b) || IsVoid(b)) return a;
  if (IsVoid(a)) return b;
  if (b.kind == kString) return CommonType(b, a);
  if (a.kind == kString) {
    if (IsNumeric(b)) return Type{IsIntegral(b) ? kLong : kDouble};
    return FromTextPattern(b).empty() ? std::nullopt : std::optional(b);
  }
  if (IsNumeric(a) && IsNumeric(b)) return CommonNumber(a, b);
  if (IsDatetime(a) && IsDatetime(b)) return a.kind > b.kind ? a : b;
  if (IsInterval(a) && IsInterval(b)) {
    if (a.parameters == kMonths || b.parameters == kMonths) return std::nullopt;
    return IntervalType(kSeconds);
  }
  if (std::min(a.kind, b.kind) == kFixed && std::max(a.kind, b.kind) <= kBinary)
    return Type{kBinary};
  if (!a.IsNested() || a.kind != b.kind || a.fields.size() != b.fields.size()) return std::nullopt;
  Type common = a;
  for (size_t i = 0; i < a.fields.size(); ++i) {
    auto field = CommonType(a.fields[i].type, b.fields[i].type);
    if (!field) return std::nullopt;
    common.fields[i].type = *std::move(field);
  }
  return common;
}

Type Unify(Terms& terms, std::string_view what) {
  Type common;
  for (const Term& term : terms) {
    auto wider = CommonType(common, term.type);
    if (!wider)
      Invalid("{} have no type in common: {} and {}", what, TypeText(common), TypeText(term.type));
    common = *std::move(wider);
  }
  for (Term& term : terms) term = Cast(std::move(term), common);
  return common;
}

}  // namespace tarn::query
