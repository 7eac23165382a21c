// Finds the form or the signature that fits a call.
#include "query/functions.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "base/split.h"
#include "engine/variants.h"
#include "query/casts.h"
#include "query/patterns.h"

namespace tarn::query {
namespace {

using enum TypeKind;

constexpr size_t kMaxNameBytes = 1000;

enum class Family : uint8_t { kScalar, kAggregate, kWindow };

struct BuiltIn {
  Family family = Family::kScalar;
  const Form* form = nullptr;
  std::vector<const Signature*> signatures;
};

using Index = std::map<std::string_view, BuiltIn>;

Index BuildIndex() {
  Index index;
  const auto each = [&](std::string_view names, const auto& add) {
    for (const std::string_view name : Split(names, ',')) add(index[name]);
  };
  for (const auto& [family, signatures] : {std::pair(Family::kScalar, ScalarSignatures()),
                                           std::pair(Family::kAggregate, AggregateSignatures()),
                                           std::pair(Family::kWindow, WindowSignatures())}) {
    for (const Signature& signature : signatures) {
      each(signature.names, [&](BuiltIn& entry) {
        entry.family = family;
        entry.signatures.push_back(&signature);
      });
    }
  }
  for (const auto forms : {OperatorForms(), FunctionForms()}) {
    for (const Form& form : forms) each(form.names, [&](BuiltIn& entry) { entry.form = &form; });
  }
  return index;
}

const Index& All() {
  static const Index kIndex = BuildIndex();
  return kIndex;
}

const BuiltIn* Find(std::string_view name) {
  const auto found = All().find(name);
  return found == All().end() ? nullptr : &found->second;
}

bool Fits(char code, const Type& type) {
  const bool loose = IsVoid(type) || type.kind == kString;  // these convert to most things
  const bool bytes = type.kind == kBinary || type.kind == kFixed;
  // clang-format off
  switch (code) {
    case 'x': case 'c': case 'e': case 'k': case 'L': return true;
    case 's': return !type.IsNested();
    case 'S': case 'r': case 'R': case 'f': case 'p': case 'j': case 'u': return loose;
    case 'i': case 'l': case 'd': case 'n': return loose || IsNumeric(type);
    case 'I': return IsVoid(type) || IsIntegral(type);
    case 'b': case 'P': return loose || type.kind == kBoolean;
    case 'D': case 'T': return loose || IsDatetime(type);
    case 'B': return bytes;
    case 'Y': return loose || bytes;
    case 'a': case 'C': return type.kind == kList;
    case 'm': return type.kind == kMap;
    case 'v': return type.kind == kVariant;
    case 'V': return IsInterval(type);
    default: return false;
  }
  // clang-format on
}

// The code of each argument, or nullopt if they do not fit.
std::optional<std::string> Match(std::string_view parameters, const Terms& args) {
  const bool repeats = parameters.ends_with('*');
  std::string codes(parameters.substr(0, parameters.size() - (repeats ? 1 : 0)));
  if (repeats && args.size() > codes.size()) codes.resize(args.size(), codes.back());
  const bool fits = std::ranges::equal(codes, args, Fits, {}, &Term::type);
  return fits ? std::optional(codes) : std::nullopt;
}

Term AsLocalTime(Term value) {
  if (value.type.kind == kString) value = Cast(std::move(value), Type{kTimestampTz});
  return Cast(std::move(value), Type{kTimestamp});
}

Term Convert(char code, const Call& call, size_t index) {
  const Term& arg = call.args[index];
  if (IsVoid(arg.type) && std::string_view("rRfpju").find(code) != std::string_view::npos) {
    return Cast(arg, Type{kString});
  }
  // clang-format off
  switch (code) {
    case 's': case 'S': return Cast(arg, Type{kString});
    case 'i': return Cast(arg, Type{kInt});
    case 'l': return Cast(arg, Type{kLong});
    case 'd': return Cast(arg, Type{kDouble});
    case 'n': return AsNumber(arg).value_or(arg);
    case 'I': return IsVoid(arg.type) ? Cast(arg, Type{kInt}) : arg;
    case 'b': return Cast(arg, Type{kBoolean});
    case 'D': return Cast(arg, Type{kDate});
    case 'T': return AsLocalTime(arg);
    case 'Y': return Cast(arg, Type{kBinary});
    case 'v': return Fill(engine::JsonOfVariant("$0"), {kString}, {arg});
    case 'r': case 'R': return StringLiteral(TranslateRegex(call.Constant(index)));
    case 'f': return StringLiteral(TranslateDatePattern(call.Constant(index), /*parsing=*/false));
    case 'p': return StringLiteral(TranslateDatePattern(call.Constant(index), /*parsing=*/true));
    case 'j': return StringLiteral(TranslateJsonPath(call.Constant(index)));
    case 'u': return StringLiteral(TranslateUnit(call.Constant(index)));
    default: return arg;
  }
  // clang-format on
}

// Gives one type to the arguments that must share one.
void UnifyArguments(std::string_view codes, Call& call) {
  Terms& args = call.args;
  const std::string what = "the arguments of " + call.name;
  if (const size_t at = codes.find_first_of("ek"); at != std::string_view::npos) {
    Type container = args[0].type;
    Terms pair{{.sql = "NULL", .type = container.fields[0].type}, args[at]};
    container.fields[0].type = Unify(pair, what);
    args[0] = Cast(std::move(args[0]), container);
    args[at] = std::move(pair[1]);
  }
  const auto shares = [&](size_t i) { return codes[i] == 'c' || codes[i] == 'C'; };
  Terms shared;
  for (size_t i = 0; i < args.size(); ++i) {
    if (shares(i)) shared.push_back(std::move(args[i]));
  }
  Unify(shared, what);
  for (size_t i = 0, next = 0; i < args.size(); ++i) {
    if (shares(i)) args[i] = std::move(shared[next++]);
  }
}

// Java's regular expressions and RE2's part ways on some texts, and those are refused.
void GuardRegex(std::string_view codes, Call& call) {
  const size_t at = codes.find_first_of("rR");
  if (at == std::string_view::npos || !call.args[at].literal) return;
  const std::string& regex = *call.args[at].literal;
  if (HasEndAnchor(regex)) {
    call.args[0] = Fill(
        "CASE WHEN unicode($0[-1]) IN (10, 13, 133, 8232, 8233) THEN error('a regular expression "
        "with $ cannot be "
        "matched against a text that ends in a line break: write \\z') ELSE $0 END",
        {kString}, {call.args[0]});
  }
  // DuckDB would start the text afresh after each part.
  if (call.name == "split" && HasStartAnchor(regex)) {
    throw Error(ErrorCode::kUnsupported, "split takes no pattern with ^, \\A or \\b");
  }
  if (codes[at] == 'R' && MayRepeatNothing(regex) &&
      call.evaluate(Fill("regexp_full_match('', $0)", {kBoolean},
                         {StringLiteral(WithoutBoundaries(regex))})) == "true") {
    throw Error(ErrorCode::kUnsupported, "{} takes no pattern that repeats and can match nothing",
                call.name)
        .WithHint("write + in place of *, or start the pattern with ^");
  }
}

// strptime takes fewer digits than a pattern has, and 1900 for a missing year.
void GuardTime(std::string_view codes, Call& call) {
  if (!codes.ends_with('p') || !call.args[1].literal) return;
  const std::string format = *call.args[1].literal;
  const bool has_year = format.find("%Y") != std::string::npos;
  call.args[0] = Fill(
      R"($2 || if(regexp_full_match($0, $1), $0, '"' || $0 || '"'))", {kString},
      {call.args[0], StringLiteral(ShapeOfTime(format)), StringLiteral(has_year ? "" : "1970 ")});
  if (!has_year) call.args[1] = StringLiteral("%Y " + format);
}

Type ResultType(char code, const Terms& args) {
  const auto part = [&](size_t index) { return args[0].type.fields[index].type; };
  // clang-format off
  switch (code) {
    case 's': return {kString};
    case 'i': return {kInt};
    case 'l': return {kLong};
    case 'd': return {kDouble};
    case 'b': return {kBoolean};
    case 'D': return {kDate};
    case 'T': return {kTimestampTz};
    case 't': return {kTimestamp};
    case 'B': return {kBinary};
    case 'v': return {kVariant};
    case 'n': return DecimalType(8, 6);
    case '-': return {};
    case 'W': return ListType({kString});
    case 'F': return ListType({kDouble});
    case 'E': return part(0);
    case 'V': return part(1);
    case 'A': return ListType(args[0].type);
    case 'L': return ListType(args[1].type);
    case 'K': return ListType(part(0));
    case 'U': return ListType(part(1));
    case 'N': return ListType({.kind = kStruct, .fields = args[0].type.fields});
    case 'M': return MapType(part(0), args[1].type.fields[0].type);
    case 'X': return MapType(part(0), args[1].type);
    case 'Y': return MapType(args[1].type, part(1));
    default: return args.at(static_cast<size_t>(code - '0')).type;
  }
  // clang-format on
}

Term ApplySignatures(const BuiltIn& function, Call& call) {
  for (const Signature* signature : function.signatures) {
    const auto codes = Match(signature->parameters, call.args);
    if (!codes) continue;
    for (size_t i = 0; i < codes->size(); ++i) call.args[i] = Convert((*codes)[i], call, i);
    UnifyArguments(*codes, call);
    GuardRegex(*codes, call);
    GuardTime(*codes, call);
    Type type = ResultType(signature->result, call.args);
    const std::string_view pattern = signature->pattern;
    Term term = function.family == Family::kScalar ? Fill(pattern, std::move(type), call.args)
                                                   : FillAggregate(pattern, std::move(type), call);
    if (signature->result == 'v') term = Fill(engine::VariantOfJson("$0"), term.type, {term});
    if (pattern == "random()" || pattern == "uuid()") term.varies = true;
    term.constant = term.constant && !term.varies && !pattern.starts_with("error(");
    // DuckDB plans a condition better without a cast around it.
    return term.type.kind == kBoolean ? term : Exactly(std::move(term));
  }
  Mismatch(call);
}

void CheckClauses(const BuiltIn& function, const Call& call) {
  if (function.family == Family::kWindow && !call.over) Invalid("{} needs OVER", call.name);
  const auto has = [&](char mark) {
    return std::ranges::any_of(function.signatures, [&](const Signature* signature) {
      return function.family != Family::kScalar &&
             signature->pattern.find(mark) != std::string_view::npos;
    });
  };
  if (call.over && !has('@')) Invalid("{} takes no OVER", call.name);
  if (call.filter && (function.family != Family::kAggregate || !has('@'))) {
    Invalid("{} takes no FILTER", call.name);
  }
  if (call.distinct && !has('#')) Invalid("{} takes no DISTINCT", call.name);
  if (call.ignore_nulls && !has('~')) Invalid("{} takes no IGNORE NULLS", call.name);
  if (call.order && !has('^')) Invalid("{} takes no WITHIN GROUP", call.name);
}

// As Spark names a column that has no alias.
std::string NameOf(const Call& call) {
  std::vector<std::string_view> names;
  for (const Term& arg : call.args) names.emplace_back(arg.name);
  std::string name;
  if (call.name == "[]") {
    name = fmt::format("{}[{}]", names.front(), names.back());
  } else if ((call.name[0] < 'a' || call.name[0] > 'z') && names.size() == 2) {
    name = fmt::format("({} {} {})", names[0], call.name, names[1]);
  } else {
    name = fmt::format("{}({}{})", call.name, call.distinct ? "DISTINCT " : "",
                       fmt::join(names, ", "));
  }
  return name.size() > kMaxNameBytes ? call.name : name;
}

}  // namespace

std::string Call::Constant(size_t index) const {
  const Term& arg = args.at(index);
  std::optional<std::string> value = arg.literal;
  if (!value && arg.constant && evaluate) value = evaluate(arg);
  if (!value) Invalid("argument {} of {} must be a constant, and not NULL", index + 1, name);
  return *std::move(value);
}

bool IsBuiltIn(std::string_view name) { return Find(name) != nullptr; }

bool IsAggregate(std::string_view name) {
  return IsBuiltIn(name) && Find(name)->family == Family::kAggregate;
}

std::vector<std::string> BuiltInNames() {
  // The translator and Reading see to these.
  std::vector<std::string> names{"curdate",
                                 "current_catalog",
                                 "current_database",
                                 "current_date",
                                 "current_schema",
                                 "current_timestamp",
                                 "current_user",
                                 "explode",
                                 "explode_outer",
                                 "getdate",
                                 "inline",
                                 "inline_outer",
                                 "is_account_group_member",
                                 "is_member",
                                 "localtimestamp",
                                 "now",
                                 "posexplode",
                                 "posexplode_outer",
                                 "range",
                                 "session_user",
                                 "struct",
                                 "user"};
  for (const auto& [name, function] : All()) {
    if (name[0] >= 'a' && name[0] <= 'z' && name.find(' ') == std::string_view::npos)
      names.emplace_back(name);
  }
  std::ranges::sort(names);
  return names;
}

Term Apply(Call call) {
  const BuiltIn& function = *Find(call.name);
  CheckClauses(function, call);
  std::string name = NameOf(call);
  std::optional<Term> term = function.form != nullptr ? function.form->apply(call) : std::nullopt;
  // A form may have passed the call on to another name.
  if (!term) term = ApplySignatures(*Find(call.name), call);
  term->name = std::move(name);
  return *std::move(term);
}

Term Apply(std::string name, Terms args) { return Apply({std::move(name), std::move(args)}); }

void Mismatch(const Call& call) {
  std::vector<std::string> types;
  for (const Term& arg : call.args | std::views::take(10)) types.push_back(TypeText(arg.type));
  throw Error(ErrorCode::kInvalidArgument, "{} cannot take ({})", call.name, fmt::join(types, ", "))
      .WithHint("check the number of arguments, or CAST them");
}

Term FillAggregate(std::string_view pattern, Type type, const Call& call) {
  // A user's text goes in as arguments, after the call's own.
  Terms args = call.args;
  if (args.size() > 7) Mismatch(call);
  const auto add = [&](std::string_view before, const std::optional<Term>& part) {
    if (!part) return std::string();
    args.push_back(*part);
    return fmt::format("{}${}", before, args.size() - 1);
  };
  const std::string order = add(" ORDER BY ", call.order);
  std::string after = add(" FILTER (WHERE ", call.filter) + (call.filter ? ")" : "");
  after += add(" OVER (", call.over) + (call.over ? ")" : "");
  std::string filled;
  for (const char c : pattern) {
    // clang-format off
    switch (c) {
      case '@': filled += after; break;
      case '^': filled += order; break;
      case '#': filled += call.distinct ? "DISTINCT " : ""; break;
      case '~': filled += call.ignore_nulls ? " IGNORE NULLS" : ""; break;
      default: filled += c;
    }
    // clang-format on
  }
  Term term = FillInPlace(filled, std::move(type), args);
  term.constant = false;
  (call.over ? term.windowed : term.aggregated) = true;
  return term;
}

std::optional<Term> AsNumber(const Term& value) {
  if (IsNumeric(value.type)) return value;
  if (value.type.kind != kString && !IsVoid(value.type)) return std::nullopt;
  return Cast(value, Type{kDouble});
}

}  // namespace tarn::query
