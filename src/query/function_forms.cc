// The functions whose result's type, or whose SQL, takes more than a signature to work out.
#include <algorithm>

#include "engine/sql_text.h"
#include "query/casts.h"
#include "query/functions.h"
#include "query/json_forms.h"
#include "query/patterns.h"

namespace tarn::query {
namespace {

using enum TypeKind;
using Result = std::optional<Term>;

bool Has(const Call& call, size_t least, size_t most) {
  return call.args.size() >= least && call.args.size() <= most;
}

int Digits(const Call& call) {
  if (call.args.size() == 1) return 0;
  const auto digits = ParseInteger<int8_t>(call.Constant(1));
  if (!digits) Invalid("{} takes a number of digits from -128 to 127", call.name);
  return *digits;
}

Result Round(Call& call) {
  const auto number = Has(call, 1, 2) ? AsNumber(call.args[0]) : std::nullopt;
  if (!number) Mismatch(call);
  const int digits = Digits(call);
  const Type& type = number->type;
  if (call.name == "bround" && digits < 0) Invalid("bround takes no negative number of digits");
  const auto rounded = [&](std::string_view x) {
    if (call.name == "round") return fmt::format("round({}, $1)", x);
    return fmt::format(
        "CASE WHEN abs({0} - round({0}, $1)) * 2 = $2 AND trunc({0}, $1) % (2 * $2) = 0 "
        "THEN trunc({0}, $1) ELSE round({0}, $1) END",
        x);
  };
  const int places = std::clamp(digits, 0, 18);
  const Term unit = Literal(fmt::format("1e-{}", places), DecimalType(places + 1, places));
  const Terms args{*number, IntLiteral(digits), unit};
  if (IsFloating(type) && digits > 18) Invalid("{} keeps at most 18 places of a double", call.name);
  if (IsFloating(type)) {
    // Spark rounds the digits that it would print. A larger double has none to lose.
    return Exactly(
        Fill("CASE WHEN abs($0) < 1e17 THEN CAST(CAST(" +
                 rounded("CAST(CAST(CAST($0 AS DOUBLE) AS VARCHAR) AS DECIMAL(38, 20))") +
                 " AS VARCHAR) AS DOUBLE) ELSE round($0, $1) END",
             type, args));
  }
  if (type.kind != kDecimal)
    return digits >= 0 ? *number : Exactly(Fill(rounded("$0"), type, args));
  const int scale = std::clamp(digits, 0, type.scale);
  const int precision = std::max(type.precision - type.scale + 1 + scale, 1 - digits);
  return Exactly(Fill(rounded("CAST($0 AS DECIMAL(38, " + std::to_string(type.scale) + "))"),
                      DecimalType(std::min(precision, kMaxDecimalPrecision), scale), args));
}

Result FloorOrCeiling(Call& call) {
  const auto number = Has(call, 1, 1) ? AsNumber(call.args[0]) : std::nullopt;
  if (!number) Mismatch(call);
  const Type& type = number->type;
  if (IsIntegral(type)) return Cast(*number, Type{kLong});
  const int whole = type.precision - type.scale + (type.scale == 0 ? 0 : 1);
  return Exactly(Fill(call.name == "floor" ? "floor($0)" : "ceil($0)",
                      type.kind == kDecimal ? DecimalType(whole, 0) : Type{kLong}, {*number}));
}

Result SumOrAverage(Call& call) {
  if (!Has(call, 1, 1) || call.args[0].type.kind != kDecimal) return std::nullopt;
  const Type& type = call.args[0].type;
  const auto wider = [&](int digits, int places) {
    return Type{kDecimal, std::min(type.precision + digits, kMaxDecimalPrecision),
                std::min(type.scale + places, kMaxDecimalPrecision)};
  };
  const Term sum = FillAggregate("sum(#$0)@", wider(10, 0), call);
  if (call.name == "sum") return Exactly(sum);
  return DivideDecimals(sum, FillAggregate("count(#$0)@", DecimalType(20, 0), call), wider(4, 4));
}

Result Count(Call& call) {
  if (Has(call, 1, 1) && call.args[0].literal && !call.distinct) {
    return FillAggregate("count(*)@", {kLong}, call);
  }
  if (call.args.size() < 2) return std::nullopt;
  // It counts the rows in which none is NULL.
  call.args = {Compose(fmt::format("(CASE WHEN {} IS NOT NULL THEN row({}) END)",
                                   JoinSql(call.args, " IS NOT NULL AND "), JoinSql(call.args)),
                       {}, call.args)};
  return std::nullopt;
}

// DuckDB takes IGNORE NULLS only over a window.
Result FirstOrLast(Call& call) {
  if (call.args.size() == 2 && call.args[1].type.kind == kBoolean) {
    call.ignore_nulls = call.Constant(1) == "true";
    call.args.pop_back();
  }
  if (!call.ignore_nulls || call.over || call.args.size() != 1) return std::nullopt;
  call.ignore_nulls = false;
  const Term present = Apply("isnotnull", call.args);
  call.filter = call.filter ? Apply("and", {*call.filter, present}) : present;
  return std::nullopt;
}

Result Concat(Call& call) {
  if (call.args.empty()) return StringLiteral("");
  const auto all = [&](TypeKind kind) {
    const auto is = [&](const Term& arg) { return arg.type.kind == kind; };
    return std::ranges::any_of(call.args, is) &&
           std::ranges::all_of(call.args,
                               [&](const Term& arg) { return is(arg) || IsVoid(arg.type); });
  };
  const Type type =
      all(kList) || all(kBinary) ? Unify(call.args, "the arguments of concat") : Type{kString};
  for (Term& arg : call.args) {
    if (arg.type.IsNested() && !type.IsNested()) Mismatch(call);
    arg = Cast(std::move(arg), type);
  }
  return Exactly(Compose(JoinSql(call.args, " || "), type, call.args));
}

// Leaves NULLs out. DuckDB's own takes only a constant separator, and gives NULL if all are NULL.
Term Joined(const Term& texts, const Term& separator) {
  return Fill(separator.literal
                  ? "CASE WHEN $0 IS NOT NULL THEN coalesce(array_to_string($0, $1), '') END"
                  : "CASE WHEN $0 IS NOT NULL THEN substring(coalesce(array_to_string("
                    "list_transform($0, lambda __e: $1 || __e), ''), ''), length($1) + 1) END",
              {kString}, {texts, separator});
}

Result Join(Call& call) {
  const Type texts = ListType({kString});
  if (call.name == "array_join") {
    if (!Has(call, 2, 3) || call.args[0].type.kind != kList) Mismatch(call);
    for (Term& arg : call.args) arg = Cast(arg, &arg == call.args.data() ? texts : Type{kString});
    if (call.args.size() == 3) {
      call.args[0] = Fill(
          "CASE WHEN $2 IS NOT NULL THEN list_transform($0, lambda __e: coalesce(__e, $2)) END",
          texts, call.args);
    }
    return Joined(call.args[0], call.args[1]);
  }
  if (call.args.empty()) Mismatch(call);
  Terms lists;
  for (size_t i = 1; i < call.args.size(); ++i) {
    const Term& arg = call.args[i];
    lists.push_back(arg.type.kind == kList ? Cast(arg, texts)
                                           : Fill("[$0]", texts, {Cast(arg, Type{kString})}));
  }
  const Term parts =
      Compose("flatten(CAST([" + JoinSql(lists) + "] AS VARCHAR[][]))", texts, lists);
  return Joined(parts, Cast(call.args[0], Type{kString}));
}

Result RegexpReplace(Call& call) {
  if (call.args.size() != 3 || IsVoid(call.args[1].type) || IsVoid(call.args[2].type))
    return std::nullopt;
  Term& replacement = call.args[2];
  replacement =
      replacement.constant
          ? StringLiteral(TranslateReplacement(call.Constant(2), CountGroups(call.Constant(1))))
          : Fill(
                "CASE WHEN regexp_matches($0, '[\\\\$]') THEN error('a replacement with a "
                "backslash or a dollar sign must be a constant') ELSE $0 END",
                {kString}, {Cast(replacement, Type{kString})});
  return std::nullopt;
}

// DuckDB gives an empty string for a group that is not there.
Result RegexpExtract(Call& call) {
  if (!Has(call, 2, 3) || std::ranges::any_of(call.args, IsVoid, &Term::type)) return std::nullopt;
  const int groups = CountGroups(call.Constant(1));
  const int64_t group = call.args.size() == 2 ? 1 : ParseInteger(call.Constant(2)).value_or(-1);
  if (group < 0 || group > groups)
    Invalid("{} takes a group of its pattern, from 0 to {}", call.name, groups);
  return std::nullopt;
}

// mask(text, upper, lower, digit, other): NULL leaves a kind of character as it is.
Result Mask(Call& call) {
  if (!Has(call, 1, 5)) Mismatch(call);
  const Terms defaults{
      {}, StringLiteral("X"), StringLiteral("x"), StringLiteral("n"), Literal("", {})};
  call.args.insert(call.args.end(), defaults.begin() + std::ssize(call.args), defaults.end());
  for (Term& arg : call.args) arg = Cast(std::move(arg), Type{kString});
  return Fill(
      R"(if($0 = '', '', array_to_string(list_transform(string_split($0, ''), lambda __e: coalesce(CASE )"
      R"(WHEN regexp_matches(__e, '\p{Lu}') THEN $1 WHEN regexp_matches(__e, '\p{Ll}') THEN $2 )"
      R"(WHEN regexp_matches(__e, '\p{Nd}') THEN $3 ELSE $4 END, __e)), '')))",
      {kString}, call.args);
}

Term Array(Terms elements) {
  Type type = ListType(Unify(elements, "the elements of an array"));
  return Exactly(Compose('[' + JoinSql(elements) + ']', std::move(type), elements));
}

Result ArrayOrMap(Call& call) {
  if (call.name == "array") return Array(std::move(call.args));
  if (call.args.size() % 2 != 0) Mismatch(call);
  Terms keys;
  Terms values;
  for (Term& arg : call.args)
    (keys.size() == values.size() ? keys : values).push_back(std::move(arg));
  return Apply("map_from_arrays", {Array(std::move(keys)), Array(std::move(values))});
}

// The translator has made each call of struct() one of these.
Result NamedStruct(Call& call) {
  if (call.args.empty() || call.args.size() % 2 != 0) Mismatch(call);
  Type type{.kind = kStruct};
  Terms parts;
  for (size_t i = 0; i < call.args.size(); i += 2) {
    const Term value = Exactly(call.args[i + 1]);
    const Field& field =
        type.fields.emplace_back(Field{.name = call.Constant(i), .type = value.type});
    if (field.name.empty() || field.name.find('\0') != std::string::npos)
      Invalid("a field needs a name");
    parts.push_back(Fragment(engine::QuoteName(field.name) + " := " + value.sql));
  }
  return Compose("struct_pack(" + JoinSql(parts) + ')', std::move(type), call.args);
}

Result Extract(Call& call) {
  constexpr std::pair<std::string_view, std::string_view> kFields[] = {
      {"year|y|years|yr|yrs", "year"},
      {"yearofweek", "year of week"},
      {"quarter|qtr", "quarter"},
      {"month|mon|mons|months", "month"},
      {"week|w|weeks", "weekofyear"},
      {"day|d|days", "day"},
      {"dayofweek|dow", "dayofweek"},
      {"dayofweek_iso|dow_iso", "iso day of week"},
      {"doy", "dayofyear"},
      {"hour|h|hours|hr|hrs", "hour"},
      {"minute|m|min|mins|minutes", "minute"},
      {"second|s|sec|seconds|secs", "exact second"},
  };
  if (!Has(call, 2, 2)) Mismatch(call);
  const Token field{Token::Kind::kWord, call.Constant(0)};
  for (const auto& [words, function] : kFields) {
    if (IsOneOf(field, words)) return Apply(std::string(function), {call.args[1]});
  }
  Invalid("a date has no field {:.40}", field.text);
}

// int(x), and those that do the same when they have one argument.
Result Convert(Call& call) {
  if (call.args.size() != 1) return std::nullopt;
  std::string_view type = call.name;
  const bool tries = type.starts_with("try_");
  if (type.find("to_") != std::string_view::npos) type.remove_prefix(tries ? 7 : 3);
  if (type == "timestamp_seconds") type = "timestamp";
  return Cast(call.args[0], ParseDataType(type), tries ? OnFailure::kNull : OnFailure::kFail);
}

Result VariantGet(Call& call) {
  if (call.args.size() != 3) return std::nullopt;
  const DataType type = ParseDataType(call.Constant(2));
  const OnFailure on_failure = call.name == "variant_get" ? OnFailure::kFail : OnFailure::kNull;
  call.args.pop_back();
  call.name = "variant_get";
  return Cast(Apply(call), type, on_failure);
}

Result TypeOf(Call& call) {
  if (!Has(call, 1, 1)) Mismatch(call);
  // It still mentions its argument, which may be an aggregate.
  const Term name = StringLiteral(DataTypeName(call.args[0].type));
  return Fill("if($0 IS NULL, $1, $1)", {kString}, {call.args[0], name});
}

// DuckDB takes "+02:00" for two hours west, or for UTC.
Result InZone(Call& call) {
  if (call.args.size() != 2) Mismatch(call);
  call.args[1] = Fill(
      "CASE WHEN regexp_matches($0, '^[A-Za-z]*[+-]') THEN error('name a time zone "
      "by its region, such as Europe/Paris') ELSE $0 END",
      {kString}, {Cast(call.args[1], Type{kString})});
  return std::nullopt;
}

Result ConvertZone(Call& call) {
  if (!Has(call, 2, 3)) Mismatch(call);
  Term time = Cast(call.args.back(), Type{kTimestamp});
  if (call.args.size() == 3) time = Apply("to_utc_timestamp", {time, call.args[0]});
  return Cast(Apply("from_utc_timestamp", {time, call.args[call.args.size() - 2]}),
              Type{kTimestamp});
}

// As in Spark, a key that comes twice is an error.
Result MapConcat(Call& call) {
  const Type type = Unify(call.args, "the arguments of map_concat");
  if (type.kind != kMap) Mismatch(call);
  for (Term& map : call.args) map = Apply("map_entries", {map});
  return Fill("map_from_entries($0)", type, {Apply("concat", call.args)});
}

Result Sequence(Call& call) {
  if (std::ranges::any_of(call.args, IsTimestamp, &Term::type)) Mismatch(call);
  if (std::ranges::all_of(call.args, IsIntegral, &Term::type)) Unify(call.args, call.name);
  if (call.args.size() != 3 || call.args[0].type.kind != kDate || call.args[1].type.kind != kDate)
    return std::nullopt;
  const std::string& units = call.args[2].type.parameters;
  if (units != kMonths && units != kDays) Mismatch(call);
  // Each is so many steps from the first, so that a short month does not move the rest.
  return Exactly(
      Fill("list_filter(list_transform(generate_series($0, $1, $2), lambda __e, __i: $0 + $2 * "
           "(__i - 1)), "
           "lambda __e: __e BETWEEN least($0, $1) AND greatest($0, $1))",
           ListType({kDate}), call.args));
}

// These order arrays and structs by OrderKey.
Result Extreme(Call& call) {
  const bool by = call.name.ends_with("_by");
  if (call.args.size() != (by ? 2 : 1) || !call.args.back().type.IsNested()) return std::nullopt;
  call.args = {call.args.front(), OrderKey(call.args.back())};
  call.name = call.name.substr(0, 3) + "_by";
  return std::nullopt;
}

Result SortNested(Call& call) {
  if (call.name == "greatest" || call.name == "least") {
    if (std::ranges::none_of(call.args, &Type::IsNested, &Term::type)) return std::nullopt;
    return Apply(call.name == "least" ? "array_min" : "array_max", {Array(std::move(call.args))});
  }
  if (call.args.empty() || call.args[0].type.kind != kList) return std::nullopt;
  const Type list = call.args[0].type;
  const Term element = Element(list.fields[0].type);
  if (!element.type.IsNested()) return std::nullopt;
  const bool directed = call.name == "sort_array" && call.args.size() == 2;
  if (call.args.size() > 1 && (!directed || call.args[1].type.kind != kBoolean)) Mismatch(call);
  const Term pairs = Mapped(
      call.args[0], FillInPlace("CASE WHEN $0 IS NOT NULL THEN struct_pack(k := $1, v := $0) END",
                                {}, {element, OrderKey(element)}));
  const bool nulls_last = call.name == "array_sort" || call.name == "array_min";
  const Term sorted =
      Fill("list_transform(list_sort($0, 'ASC', $1), lambda __e: struct_extract(__e, 'v'))", list,
           {pairs, StringLiteral(nulls_last ? "NULLS LAST" : "NULLS FIRST")});
  if (directed)
    return Fill("CASE WHEN $1 THEN $0 ELSE list_reverse($0) END", list, {sorted, call.args[1]});
  if (!call.name.starts_with("array_m")) return sorted;
  return Fill(nulls_last ? "$0[1]" : "$0[-1]", element.type, {sorted});
}

// decode(value, search, result, ..., otherwise), in which NULL matches NULL.
Result Decode(Call& call) {
  if (call.args.size() < 3) return std::nullopt;
  if (call.args[0].varies) Mismatch(call);
  Terms cases;
  for (size_t i = 1, bytes = 0; i + 1 < call.args.size(); i += 2) {
    CheckSize(bytes += cases.emplace_back(Apply("<=>", {call.args[0], call.args[i]})).sql.size());
    cases.push_back(call.args[i + 1]);
  }
  cases.push_back(call.args.size() % 2 == 0 ? call.args.back() : Literal("", {}));
  return Apply("case when", std::move(cases));
}

// As Java's DecimalFormat does: half to even, and in groups of three.
Result FormatNumber(Call& call) {
  if (!Has(call, 2, 2) || !IsNumeric(call.args[0].type) || !IsIntegral(call.args[1].type))
    Mismatch(call);
  const int places = Digits(call);
  if (places < 0 || places > 18) Invalid("format_number takes from 0 to 18 places");
  const Term& number = call.args[0];
  const Term digits = IsFloating(number.type)
                          ? Fill("printf($1, abs(CAST($0 AS DOUBLE)))", {kString},
                                 {number, StringLiteral(fmt::format("%.{}f", places))})
                          : Cast(Cast(Apply("abs", {Apply("bround", call.args)}),
                                      Type{kDecimal, kMaxDecimalPrecision, places}),
                                 Type{kString});
  return Fill(
      R"(if($0 < 0, '-', '') || reverse(rtrim(regexp_replace(reverse(split_part($1, '.', 1)), )"
      R"('(\d{3})', '\1,', 'g'), ',')) || regexp_extract($1, '\..*'))",
      {kString}, {number, digits});
}

constexpr Form kForms[] = {
    {"min,max,min_by,max_by", Extreme},
    {"greatest,least,array_min,array_max,array_sort,sort_array", SortNested},
    {"decode", Decode},
    {"convert_timezone", ConvertZone},
    {"map_concat", MapConcat},
    {"format_number", FormatNumber},
    {"to_json", ToJson},
    {"from_json", FromJson},
    {":", JsonStep},
    {"round,bround", Round},
    {"floor,ceil,ceiling", FloorOrCeiling},
    {"sum,avg,mean", SumOrAverage},
    {"count", Count},
    {"first,first_value,any_value,last,last_value", FirstOrLast},
    {"concat", Concat},
    {"concat_ws,array_join", Join},
    {"regexp_replace", RegexpReplace},
    {"regexp_extract,regexp_extract_all", RegexpExtract},
    {"mask", Mask},
    {"array,map", ArrayOrMap},
    {"named_struct", NamedStruct},
    {"extract,date_part,datepart", Extract},
    {"boolean,tinyint,smallint,int,bigint,float,double,decimal,string,binary,date,timestamp,"
     "to_timestamp,to_timestamp_ltz,to_timestamp_ntz,try_to_timestamp,try_to_date,"
     "timestamp_seconds",
     Convert},
    {"variant_get,try_variant_get", VariantGet},
    {"typeof", TypeOf},
    {"from_utc_timestamp,to_utc_timestamp", InZone},
    {"sequence", Sequence},
};

}  // namespace

std::span<const Form> FunctionForms() { return kForms; }

}  // namespace tarn::query
