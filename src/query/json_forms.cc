#include "query/json_forms.h"

#include "engine/sql_text.h"
#include "query/casts.h"

namespace tarn::query {
namespace {

using enum TypeKind;

// Of a number with more digits, DuckDB's parser keeps only the nearest double.
constexpr int kExactJsonDigits = 15;
constexpr size_t kMaxPathSteps = 200;

Term Text(std::string_view pattern, const Terms& args) { return Fill(pattern, {kString}, args); }

Term Quoted(const Term& value) {
  return Text("CAST(to_json($0) AS VARCHAR)", {Cast(value, Type{kString})});
}

// NULL for NULL, which a struct leaves out.
Term Written(const Term& value) {
  const Type& type = value.type;
  const auto or_null = [](const Term& part) {
    return Text("coalesce($0, 'null')", {Written(part)});
  };
  if (type.kind == kList) {
    return Text("'[' || array_to_string($0, ',') || ']'",
                {Mapped(value, or_null(Element(type.fields[0].type)))});
  }
  if (type.kind == kMap && !type.fields[0].type.IsNested() && !IsDatetime(type.fields[0].type)) {
    const Term entry = Element(EntryType(type));
    const Term member = Text("$0 || ':' || $1", {Quoted(FieldOf(entry, entry.type.fields[0])),
                                                 or_null(FieldOf(entry, entry.type.fields[1]))});
    return Text("'{' || array_to_string($0, ',') || '}'",
                {Mapped(Fill("map_entries($0)", {}, {value}), member)});
  }
  if (type.kind == kStruct) {
    Terms members;
    for (const Field& field : type.fields) {
      members.push_back(Text("$0 || ':' || $1", {Quoted(StringLiteral(field.name)),
                                                 Written(FieldOf(Element(type), field))}));
    }
    return WithStruct(value, {"'{' || concat_ws(',', " + JoinSql(members) + ") || '}'", {kString}});
  }
  if (type.kind == kVariant) return Apply("to_json", {value});
  if (type.kind == kString || type.kind == kDate) return Quoted(value);
  if (type.kind == kTimestampTz || type.kind == kTimestamp) {
    const char* const zone = type.kind == kTimestampTz ? "X" : "";
    return Quoted(Apply("date_format",
                        {value, StringLiteral(fmt::format("yyyy-MM-dd'T'HH:mm:ss.SSS{}", zone))}));
  }
  if (type.kind == kBinary) return Quoted(Text("base64($0)", {value}));
  if (!IsNumeric(type) && type.kind != kBoolean && !IsVoid(type)) {
    Invalid("to_json cannot write {:.200}", TypeText(type));
  }
  const Term digits = Cast(value, Type{kString});
  if (!IsFloating(type)) return digits;
  return Text(R"(regexp_replace($0, '^(NaN|-?Infinity)', '"\1"'))", {digits});
}

// What json_type may call a value of the type.
std::string_view JsonTypesOf(const Type& type) {
  if (type.kind == kList) return "'ARRAY'";
  if (type.kind == kStruct || (type.kind == kMap && type.fields[0].type.kind == kString))
    return "'OBJECT'";
  if (type.kind == kBoolean) return "'BOOLEAN'";
  if (IsIntegral(type)) return "'BIGINT', 'UBIGINT'";
  if (IsFloating(type) || (type.kind == kDecimal && type.precision <= kExactJsonDigits)) {
    return "'BIGINT', 'UBIGINT', 'DOUBLE'";
  }
  if (IsDatetime(type)) return "'VARCHAR'";
  Invalid("from_json cannot read {:.200}: read a STRING or a DOUBLE, and CAST it", TypeText(type));
}

Term Read(const Term& json, const Type& type);

// Of Element, which is JSON of the right kind.
Term ReadElement(const Type& type) {
  const Term json = Element({});
  if (type.kind == kList) {
    return Mapped(Fill("json_extract($0, '$[*]')", {}, {json}), Read(json, type.fields[0].type));
  }
  if (type.kind == kMap) {
    const Term values = Fill("json_extract($0, '$.*')", {}, {json});
    return Fill("map(json_keys($0), $1)", type,
                {json, Mapped(values, Read(json, type.fields[1].type))});
  }
  if (type.kind != kStruct) return Cast(Text("json_extract_string($0, '$')", {json}), type);
  Terms members;
  for (const Field& field : type.fields) {
    const Term pointer =
        Text("'/' || replace(replace($0, '~', '~0'), '/', '~1')", {StringLiteral(field.name)});
    const Term member = Read(Fill("json_extract($0, $1)", {}, {json, pointer}), field.type);
    members.push_back(Fragment(engine::QuoteName(field.name) + " := " + member.sql));
  }
  return {"struct_pack(" + JoinSql(members) + ')', type};
}

// How much Spark keeps of a value with a part of the wrong type depends on its settings.
Term Read(const Term& json, const Type& type) {
  if (type.kind == kString) return Text("json_extract_string($0, '$')", {json});
  const Term kinds = Fragment(std::string(JsonTypesOf(type)));
  return WithStruct(
      json,
      FillInPlace(
          "CASE WHEN json_type(__e) IN ($0) THEN $1 WHEN json_type(__e) <> 'NULL' THEN "
          "error('from_json found ' || left(__e, 100) || ', which does not fit its type') END",
          type, {kinds, ReadElement(type)}));
}

}  // namespace

std::optional<Term> ToJson(Call& call) {
  if (call.args.size() != 1 || !call.args[0].type.IsNested()) return std::nullopt;
  return Written(call.args[0]);
}

std::optional<Term> FromJson(Call& call) {
  if (call.args.size() != 2 || call.args[0].type.kind != kString) Mismatch(call);
  const std::string schema = call.Constant(1);
  const StringMap no_parameters;
  Cursor words({.text = schema}, no_parameters);
  const bool is_type = words.Sees("STRUCT|ARRAY|MAP <");
  const Type type = ParseDataType(is_type ? schema : "STRUCT<" + schema + ">").type;
  // Spark reads single quotes too. Of any other broken text, a struct's fields are NULL.
  const Term json = Fill(
      "CAST(CASE WHEN json_valid($0) THEN if(trim($0) = 'null', $1, $0) WHEN contains($0, chr(39)) "
      "THEN error('from_json "
      "takes "
      "no single quotes') WHEN trim($0) <> '' THEN $1 END AS JSON)",
      {}, {call.args[0], StringLiteral(type.kind == kStruct ? "{}" : "null")});
  return Exactly(Read(json, type));
}

// As in Databricks, a name matches in any case.
std::optional<Term> JsonStep(Call& call) {
  if (call.args.size() != 2 || call.args[0].type.kind != kString) return std::nullopt;
  Term json = Fill("TRY_CAST($0 AS JSON)", {}, {call.args[0]});
  const std::string path = call.Constant(1);
  size_t steps = 0;
  for (size_t at = 1; at < path.size();) {
    if (++steps > kMaxPathSteps) Invalid("a path has at most {} steps", kMaxPathSteps);
    const std::string step = path.substr(at, path.find_first_of(".[", at + 1) - at);
    at += step.size();
    json = step[0] == '['
               ? Fill("json_extract($0, '$' || $1)", {}, {json, StringLiteral(step)})
               : WithStruct(json, Fill("json_extract(__e, '/' || list_filter(json_keys(__e), "
                                       "lambda __k: lower(__k) = lower($0))[1])",
                                       {}, {StringLiteral(step.substr(1))}));
  }
  return Text("json_extract_string($0, '$')", {json});
}

}  // namespace tarn::query
