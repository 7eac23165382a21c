// Arithmetic, comparisons and logic, whose meaning depends on their operands' types.
#include <algorithm>

#include "query/casts.h"
#include "query/functions.h"

namespace tarn::query {
namespace {

using enum TypeKind;
using Result = std::optional<Term>;

constexpr int kFastDecimalDigits = 18;  // DuckDB computes these in 64 bits

void Arity(const Call& call, size_t count) {
  if (call.args.size() != count) Mismatch(call);
}

// Keeps the operands, for Implied.
Term Condition(Term term, Call& call) {
  term.op = call.name;
  term.operands = std::move(call.args);
  for (Term& operand : term.operands) {
    // Or else each level would keep all the text beneath it.
    if (!operand.op.empty())
      operand = {.type = operand.type, .op = operand.op, .operands = std::move(operand.operands)};
  }
  return term;
}

Term Condition(std::string_view pattern, Call& call) {
  return Condition(Fill(pattern, {kBoolean}, call.args), call);
}

// As in Spark, a CHAR(n) column is padded to one length with constants and with other such columns.
void PadChars(Terms& args) {
  const auto length = [](const Term& arg) {
    const auto starts_character = [](char c) { return (c & 0xC0) != 0x80; };
    return arg.literal ? static_cast<int>(std::ranges::count_if(*arg.literal, starts_character))
                       : arg.char_length;
  };
  int width = 0;
  bool has_column = false;
  for (const Term& arg : args) {
    if (IsVoid(arg.type)) continue;
    if (arg.type.kind != kString || (arg.char_length == 0 && !arg.constant)) return;
    has_column |= arg.char_length > 0;
    width = std::max(width, length(arg));
  }
  // Left as it is, the column can still prune files.
  const auto is_full = [&](const Term& arg) {
    return length(arg) == width && !arg.literal.value_or("").ends_with(' ');
  };
  if (!has_column || std::ranges::all_of(args, is_full)) return;
  for (Term& arg : args) {
    arg = Fill("rpad($0, greatest(CAST(length($0) AS INTEGER), $1), ' ')", {kString},
               {Cast(arg, Type{kString}), IntLiteral(width)});
  }
}

// DuckDB compares exact numbers rightly as they are, and can then filter within the scan.
void MakeComparable(Call& call) {
  const auto exact = [](const Term& arg) { return IsExact(arg.type); };
  if (std::ranges::all_of(call.args, exact)) return;
  PadChars(call.args);
  const Type type = Unify(call.args, "the operands of " + call.name);
  if (type.kind == kMap || type.kind == kVariant) Mismatch(call);
}

Result Compare(Call& call) {
  Arity(call, 2);
  MakeComparable(call);
  if (call.name != "<=>" && call.name.find_first_of("<>") == 0) {
    for (Term& arg : call.args) arg = OrderKey(std::move(arg));
  }
  if (call.name == "equal_null") call.name = "<=>";
  return Condition(call.name == "<=>" ? "$0 IS NOT DISTINCT FROM $1" : "$0 " + call.name + " $1",
                   call);
}

Result Between(Call& call) {
  Arity(call, 3);
  MakeComparable(call);
  for (Term& arg : call.args) arg = OrderKey(std::move(arg));
  return Condition("$0 BETWEEN $1 AND $2", call);
}

Result In(Call& call) {
  if (call.args.size() < 2) Mismatch(call);
  MakeComparable(call);
  const std::string list = JoinSql({call.args.begin() + 1, call.args.end()});
  return Condition(
      Compose(fmt::format("({} IN ({}))", call.args[0].sql, list), {kBoolean}, call.args), call);
}

Result NullTest(Call& call) {
  Arity(call, 1);
  return Condition(call.name == "isnull" ? "$0 IS NULL" : "$0 IS NOT NULL", call);
}

Term AsCondition(Term value, const Call& call) {
  if (value.type.kind != kBoolean && value.type.kind != kString && !IsVoid(value.type)) {
    Invalid("{} takes conditions, and not {}", call.name, TypeText(value.type));
  }
  return Cast(std::move(value), Type{kBoolean});
}

Result Logic(Call& call) {
  if (call.args.empty() || (call.name == "not") != (call.args.size() == 1)) Mismatch(call);
  for (Term& arg : call.args) arg = AsCondition(std::move(arg), call);
  if (call.name == "not") return Condition("NOT $0", call);
  return Condition(
      Compose('(' + JoinSql(call.args, ' ' + call.name + ' ') + ')', {kBoolean}, call.args), call);
}

Result Like(Call& call) {
  if (call.args.size() != 2 && call.args.size() != 3) Mismatch(call);
  for (Term& arg : call.args) {
    if (arg.type.IsNested()) Mismatch(call);
    arg = Cast(std::move(arg), Type{kString});
  }
  const auto& pattern = call.args[1].literal;
  // Without ESCAPE, DuckDB turns the usual patterns into faster tests.
  if (call.args.size() == 2 && (!pattern || pattern->find('\\') != std::string::npos)) {
    call.args.push_back(StringLiteral("\\"));
  }
  return Condition("$0 " + call.name + (call.args.size() == 2 ? " $1" : " $1 ESCAPE $2"), call);
}

Result Case(Call& call) {
  const size_t first = call.name == "case of" ? 1 : 0;
  if (call.args.size() < first + 3 || (call.args.size() - first) % 2 == 0) Mismatch(call);
  Call tests{"CASE"};
  Terms values;
  for (size_t i = 0; i < call.args.size(); ++i) {
    const bool is_value = i + 1 == call.args.size() || (i >= first && (i - first) % 2 == 1);
    (is_value ? values : tests.args).push_back(call.args[i]);
  }
  if (first == 1) MakeComparable(tests);
  Type type = Unify(values, "the values of CASE");
  std::string sql = first == 1 ? "(CASE " + tests.args[0].sql : "(CASE";
  for (size_t i = 0; i + 1 < values.size(); ++i) {
    const Term& test = tests.args[first + i];
    sql += fmt::format(" WHEN {} THEN {}", first == 1 ? test.sql : AsCondition(test, tests).sql,
                       values[i].sql);
  }
  return Compose(sql + " ELSE " + values.back().sql + " END)", std::move(type), call.args);
}

Result NullIf(Call& call) {
  Arity(call, 2);
  const Term value = call.args[0];
  MakeComparable(call);
  if (value.varies)
    return Cast(Fill("CASE WHEN $0 = $1 THEN NULL ELSE $0 END", call.args[0].type, call.args),
                value.type);
  return Fill("CASE WHEN $0 = $1 THEN NULL ELSE $2 END", value.type,
              {call.args[0], call.args[1], value});
}

// Gives both operands one kind of number. Decimals keep their own digits.
void MakeNumbers(Call& call) {
  Term& a = call.args[0];
  Term& b = call.args[1];
  if (IsExact(a.type) && IsExact(b.type) && (a.type.kind == kDecimal || b.type.kind == kDecimal)) {
    for (Term& arg : call.args) arg = Cast(arg, AsDecimal(arg));
    return;
  }
  const auto common = CommonType(a.type, b.type);
  if (!common || !AsNumber({.sql = "NULL", .type = *common})) Mismatch(call);
  for (Term& arg : call.args) arg = Cast(arg, IsNumeric(*common) ? *common : Type{kDouble});
}

Term Widened(Term decimal) {
  decimal.type.precision = kMaxDecimalPrecision;
  return Exactly(std::move(decimal));
}

Term DecimalArithmetic(const Call& call) {
  const Type& a = call.args[0].type;
  const Type& b = call.args[1].type;
  const bool product = call.name == "*";
  const int scale = product ? a.scale + b.scale : std::max(a.scale, b.scale);
  const int whole = std::max(a.precision - a.scale, b.precision - b.scale);
  const int precision = product ? a.precision + b.precision + 1 : whole + scale + 1;
  Terms args = call.args;
  // DuckDB keeps small operands' result in 64 bits, and fails if it overflows. That is much faster,
  // and is left so only where it has room for twelve whole digits.
  if (precision > kFastDecimalDigits && scale > 6) args[0] = Widened(args[0]);
  Term term = Fill("$0 " + call.name + " $1", DecimalType(precision, scale), args);
  return term.type.scale == scale ? term : Exactly(std::move(term));
}

Result TimeArithmetic(Call& call) {
  const bool adds = call.name == "+";
  if (adds && (IsInterval(call.args[0].type) || IsIntegral(call.args[0].type))) {
    std::swap(call.args[0], call.args[1]);
  }
  Term& a = call.args[0];
  const Type b = call.args[1].type;
  const std::string pattern = "$0 " + call.name + " $1";
  if (a.type.kind == kDate && (b.kind == kInt || (adds && IsVoid(b)))) {
    return Apply(adds ? "date_add" : "date_sub", call.args);
  }
  if (IsInterval(b) && a.type.kind == kString) {
    a = Cast(a, Type{kTimestampTz});
    return Cast(Apply(call.name, call.args), Type{kString});
  }
  if (IsInterval(b) && IsDatetime(a.type)) {
    const Type type =
        a.type.kind == kDate && b.parameters == kSeconds ? Type{kTimestampTz} : a.type;
    if (a.type.kind == kTimestampTz) a = Cast(a, Type{kTimestamp});
    return Exactly(Fill(pattern, type, call.args));
  }
  if (!CommonType(a.type, b)) Mismatch(call);
  const Type common = Unify(call.args, call.name);
  if (IsInterval(common)) return Fill(pattern, common, call.args);
  if (adds) Mismatch(call);
  return Fill("to_microseconds(epoch_us($0) - epoch_us($1))",
              IntervalType(common.kind == kDate ? kDays : kSeconds), call.args);
}

Result ScaleInterval(Call& call) {
  if (IsInterval(call.args[1].type)) std::swap(call.args[0], call.args[1]);
  if (!IsIntegral(call.args[1].type)) Mismatch(call);
  const bool months = call.args[0].type.parameters == kMonths;
  return Fill("$0 * $1", IntervalType(months ? kMonths : kSeconds), call.args);
}

Result Arithmetic(Call& call) {
  Arity(call, 2);
  const auto any = [&](bool (*test)(const Type&)) {
    return std::ranges::any_of(call.args, test, &Term::type);
  };
  if (call.name == "*" && any(IsInterval)) return ScaleInterval(call);
  if (call.name != "*" && (any(IsInterval) || any(IsDatetime))) return TimeArithmetic(call);
  MakeNumbers(call);
  if (call.args[0].type.kind == kDecimal) return DecimalArithmetic(call);
  return Fill("$0 " + call.name + " $1", call.args[0].type, call.args);
}

Result TryArithmetic(Call& call) {
  Arity(call, 2);
  MakeNumbers(call);
  const Type& type = call.args[0].type;
  if (type.kind == kDecimal) Mismatch(call);
  const std::string op = call.name == "try_add" ? "+" : call.name == "try_subtract" ? "-" : "*";
  if (IsFloating(type)) return Apply(op, call.args);
  return Fill("TRY_CAST(CAST($0 AS HUGEINT) " + op + " $1 AS " + SqlTypeOf(type) + ')', type,
              call.args);
}

// A decimal's digits as a whole number, with `scale` of them after the point.
Term Unscaled(const Term& decimal, int scale) {
  const std::string zeros(static_cast<size_t>(scale - decimal.type.scale), '0');
  if (decimal.type.scale > 9) {  // multiplying would overflow
    return Fill("CAST(replace(CAST($0 AS VARCHAR), '.', '') || '" + zeros + "' AS HUGEINT)", {},
                {decimal});
  }
  const std::string factor(static_cast<size_t>(decimal.type.scale), '0');
  return Fill("CAST($0 * 1" + factor + " AS HUGEINT) * CAST('1" + zeros + "' AS HUGEINT)", {},
              {Widened(decimal)});
}

Result Divide(Call& call) {
  Arity(call, 2);
  const std::string& name = call.name;
  const std::string divisor = call.args[1].literal.value_or("0");
  const bool is_zero = divisor.find_first_of("123456789") >= divisor.find_first_of("eE");
  const bool is_text = call.args[1].type.kind == kString;
  MakeNumbers(call);
  Term& a = call.args[0];
  Term& b = call.args[1];
  if (name == "try_divide" || name == "try_mod") {
    b = Fill("CASE WHEN $0 <> 0 THEN $0 END", b.type, {b});
  } else if (is_zero || is_text) {
    b = Fill(
        "CASE WHEN $1 = 0 AND $0 IS NOT NULL THEN error('division by zero: try_divide gives NULL "
        "for it') ELSE $1 END",
        b.type, {a, b});
  }
  const Type x = a.type;
  const Type y = b.type;
  const int scale = std::max(x.scale, y.scale);
  if (name == "/" || name == "try_divide") {
    if (x.kind != kDecimal) return Fill("CAST($0 AS DOUBLE) / $1", {kDouble}, call.args);
    const int digits = std::max(6, x.scale + y.precision + 1);
    return DivideDecimals(a, b, DecimalType(x.precision - x.scale + y.scale + digits, digits));
  }
  if (name == "div") {
    if (IsFloating(x)) Mismatch(call);
    if (x.kind == kDecimal) call.args = {Unscaled(a, scale), Unscaled(b, scale)};
    return Exactly(
        Fill(x.kind == kInt ? "CAST($0 AS BIGINT) // $1" : "$0 // $1", {kLong}, call.args));
  }
  const int whole = std::min(x.precision - x.scale, y.precision - y.scale);
  const Type type = x.kind == kDecimal ? DecimalType(std::max(whole + scale, 1), scale) : x;
  return Exactly(Fill(name == "pmod"
                          ? "CASE WHEN $0 % $1 < 0 THEN ($0 % $1 + $1) % $1 ELSE $0 % $1 END"
                          : "$0 % $1",
                      type, call.args));
}

Result Bitwise(Call& call) {
  Arity(call, 2);
  MakeNumbers(call);
  if (!IsIntegral(call.args[0].type)) Mismatch(call);
  return Fill(call.name == "^" ? "xor($0, $1)" : "$0 " + call.name + " $1", call.args[0].type,
              call.args);
}

// As in Java, the count is taken modulo the width, and bits fall off the top.
Result Shift(Call& call) {
  Arity(call, 2);
  const Type type = call.args[0].type;
  if (!IsIntegral(type) || !IsIntegral(call.args[1].type)) Mismatch(call);
  call.args.push_back(IntLiteral(type.kind == kInt ? 32 : 64));
  const std::string count = "($1 & ($2 - 1))";
  if (call.name == ">>" || call.name == "shiftright")
    return Exactly(Fill("$0 >> " + count, type, call.args));
  const std::string mask = "((1::HUGEINT << $2) - 1)";
  const std::string sign = "(1::HUGEINT << ($2 - 1))";
  const bool left = call.name == "<<" || call.name == "shiftleft";
  const std::string bits =
      left ? "($0 * (1::HUGEINT << " + count + ")) & " + mask : "($0 & " + mask + ") >> " + count;
  return Exactly(Fill("xor(" + bits + ", " + sign + ") - " + sign, type, call.args));
}

constexpr Form kForms[] = {
    {"=,!=,<,<=,>,>=,<=>,equal_null", Compare},
    {"between", Between},
    {"in", In},
    {"isnull,isnotnull", NullTest},
    {"and,or,not", Logic},
    {"like,ilike", Like},
    {"case when,case of", Case},
    {"nullif", NullIf},
    {"+,-,*", Arithmetic},
    {"try_add,try_subtract,try_multiply", TryArithmetic},
    {"/,try_divide,div,%,mod,try_mod,pmod", Divide},
    {"&,|,^", Bitwise},
    {"<<,>>,>>>,shiftleft,shiftright,shiftrightunsigned", Shift},
};

}  // namespace

// DuckDB would divide as doubles. This takes one digit too many, which the cast then rounds.
Term DivideDecimals(const Term& dividend, const Term& divisor, const Type& quotient) {
  const int scale = std::min(quotient.scale + 1, kMaxDecimalPrecision);
  const int shift = std::max(scale + divisor.type.scale, dividend.type.scale);
  const std::string unit = "0." + std::string(static_cast<size_t>(scale - 1), '0') + '1';
  return Exactly(Fill("CAST($0 // $1 AS DECIMAL(38, 0)) * $2", quotient,
                      {Unscaled(dividend, shift), Unscaled(divisor, shift - scale),
                       Literal(unit, DecimalType(scale, scale))}));
}

std::span<const Form> OperatorForms() { return kForms; }

}  // namespace tarn::query
