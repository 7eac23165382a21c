#include "query/implied.h"

#include <algorithm>

#include "base/worker_pool.h"
#include "schema/value_text.h"

namespace tarn::query {
namespace {

using enum TypeKind;
using Op = Predicate::Op;

// Each is a round trip to the worker.
constexpr int kMaxEvaluations = 64;

// The outcome of a condition that is of interest. SQL has three.
struct Outcome {
  bool value = true;
  bool or_null = false;
};

struct Comparison {
  std::string_view name;
  Op op;
  Op negated;
  std::string_view swapped;
};

constexpr Comparison kComparisons[] = {
    {"=", Op::kEq, Op::kNotEq, "="}, {"!=", Op::kNotEq, Op::kEq, "!="},
    {"<", Op::kLt, Op::kGtEq, ">"},  {"<=", Op::kLtEq, Op::kGt, ">="},
    {">", Op::kGt, Op::kLtEq, "<"},  {">=", Op::kGtEq, Op::kLt, "<="},
};

const Comparison* FindComparison(std::string_view name) {
  const auto* const found = std::ranges::find(kComparisons, name, &Comparison::name);
  return found == std::end(kComparisons) ? nullptr : found;
}

// Nullopt unless the text is exactly a value of the type.
std::optional<Value> ParseValue(std::string_view text, const Type& type) {
  switch (type.kind) {
    case kBoolean:
      return Value(int64_t{text == "true" ? 1 : 0});
    case kInt:
    case kLong: {
      const auto number = ParseDecimal(text, 0, Rounding::kExact);
      const Int128 most = type.kind == kInt ? INT32_MAX : INT64_MAX;
      if (!number || *number > most || *number < -most) return std::nullopt;
      return Value(static_cast<int64_t>(*number));
    }
    case kDecimal:
      return ParseDecimal(text, type.scale, Rounding::kExact);
    case kFloat:
    case kDouble: {
      const auto number = ParseFloating(text, type.kind);
      return number && !IsNan(*number) ? std::optional<Value>(*number) : std::nullopt;
    }
    case kDate:
      return ParseDate(text);
    case kTimestamp:
    case kTimestampTz: {
      const auto time = ParseTimestamp(text);
      return time ? std::optional<Value>(time->local_us - time->offset_us.value_or(0))
                  : std::nullopt;
    }
    case kString:
      return std::string(text);
    default:
      return std::nullopt;
  }
}

Filters Merge(Op op, std::vector<Filters> parts) {
  Filters all = std::move(parts.front());
  for (size_t i = 1; i < parts.size(); ++i) {
    // Where one alternative says nothing of a scan, nothing can be said of it.
    if (op == Op::kOr)
      std::erase_if(all, [&](auto& entry) { return !parts[i].contains(entry.first); });
    for (auto& [route, predicate] : parts[i]) {
      if (op == Op::kAnd || all.contains(route)) Combine(op, all[route], std::move(predicate));
    }
  }
  return all;
}

class Implier {
 public:
  explicit Implier(const Evaluate& evaluate) : evaluate_(evaluate) {}

  Filters Of(const Term& term, Outcome want) {
    const std::string& op = term.op;
    const Terms& operands = term.operands;
    const Op both = want.value ? Op::kAnd : Op::kOr;
    if (op == "not") return Of(operands[0], {!want.value, want.or_null});
    if (op == "and" || op == "or") {
      std::vector<Filters> parts;
      for (const Term& operand : operands) parts.push_back(Of(operand, want));
      return Merge((op == "and") == want.value ? Op::kAnd : Op::kOr, std::move(parts));
    }
    if (op == "between") {
      return Merge(both, {Compare(">=", operands[0], operands[1], want),
                          Compare("<=", operands[0], operands[2], want)});
    }
    if (op == "isnull" || op == "isnotnull")
      return NullTest(operands[0], (op == "isnull") == want.value);
    if (op == "<=>") return Same(operands[0], operands[1], want.value);
    if (op == "in") return In(operands, want);
    if (op == "like") return Like(operands, want);
    if (FindComparison(op) != nullptr) return Compare(op, operands[0], operands[1], want);
    return term.origin ? Compare("=", term, Literal("true", {kBoolean}), want) : Filters();
  }

 private:
  std::optional<Value> ValueOf(const Term& constant, const Origin& origin) {
    std::optional<std::string> text = constant.literal;
    if (!text && constant.constant && ++evaluations_ <= kMaxEvaluations) {
      const auto error = Attempt([&] { text = evaluate_(constant); });
      // The query may never come to compute it.
      if (error && error->code() != ErrorCode::kInvalidArgument) throw Error(*error);
    }
    return text ? ParseValue(*text, origin.as_date ? Type{kDate} : origin.field->type)
                : std::nullopt;
  }

  static Filters NullTest(const Term& column, bool is_null) {
    const auto& origin = column.origin;
    if (!origin || (is_null && origin->padded) || column.type.IsNested()) return {};
    return {{origin->route, {is_null ? Op::kIsNull : Op::kNotNull, origin->field->id}}};
  }

  // A test that is NULL just where the column is.
  static Filters Test(const Term& column, Op op, std::vector<Value> values, Outcome want) {
    const Origin& origin = *column.origin;
    Filters test{
        {origin.route, {op, origin.field->id, origin.as_date ? "day" : "", std::move(values)}}};
    return want.or_null ? Merge(Op::kOr, {std::move(test), NullTest(column, true)}) : test;
  }

  Filters Compare(std::string_view name, const Term& left, const Term& right, Outcome want) {
    const Comparison& comparison = *FindComparison(name);
    if (!left.origin)
      return right.origin ? Compare(comparison.swapped, right, left, want) : Filters();
    auto value = ValueOf(right, *left.origin);
    if (!value) return {};
    return Test(left, want.value ? comparison.op : comparison.negated, {*std::move(value)}, want);
  }

  // IS TRUE is one of these.
  Filters Same(const Term& left, const Term& right, bool same) {
    if (right.type.kind == kBoolean && right.literal) {
      return Of(left, {(*right.literal == "true") == same, !same});
    }
    return Compare("=", left, right, {same, !same});
  }

  Filters In(const Terms& operands, Outcome want) {
    if (!operands[0].origin) return {};
    std::vector<Value> values;
    for (size_t i = 1; i < operands.size(); ++i) {
      auto value = ValueOf(operands[i], *operands[0].origin);
      if (!value) return {};
      values.push_back(*std::move(value));
    }
    return Test(operands[0], want.value ? Op::kIn : Op::kNotIn, std::move(values), want);
  }

  static Filters Like(const Terms& operands, Outcome want) {
    if (operands.size() != 2 || !operands[0].origin || !operands[1].literal) return {};
    const std::string& pattern = *operands[1].literal;
    const std::string prefix = pattern.substr(0, pattern.find_first_of("%_"));
    if (prefix.empty() || (!want.value && pattern != prefix + '%')) return {};
    return Test(operands[0], want.value ? Op::kStartsWith : Op::kNotStartsWith, {prefix}, want);
  }

  const Evaluate& evaluate_;
  int evaluations_ = 0;
};

}  // namespace

void Combine(Op op, Predicate& all, Predicate more) {
  if (op == Op::kAnd && all.op == Op::kTrue) {
    all = std::move(more);
    return;
  }
  if (all.op != op) {
    Predicate first = std::exchange(all, {.op = op});
    all.children.push_back(std::move(first));
  }
  all.children.push_back(std::move(more));
}

Filters Implied(const Term& condition, const Evaluate& evaluate) {
  return Implier(evaluate).Of(condition, {});
}

}  // namespace tarn::query
