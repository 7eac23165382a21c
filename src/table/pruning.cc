#include "table/pruning.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "iceberg/transform.h"

namespace tarn::table {
namespace {

using iceberg::Transform;
using Op = Predicate::Op;
using enum Predicate::Op;

// Asks of one range whether it may hold something that passes.
struct Check {
  std::optional<size_t> column;  // among the fields with statistics; absent for a partition field
  std::vector<std::pair<int32_t, size_t>> places;  // the specs that have that field, and where
  Transform through;                               // applied to the range first
  Type source;                                     // the range's type, for that

  bool null_passes = false;
  bool nan_passes = false;
  Op op = kTrue;              // the test of other values: kEq and kNotEq become kIn and kNotIn
  std::vector<Value> values;  // sorted, without NaN
  Value wrapped_from;         // results from here up may come from the lowest integers
};

}  // namespace

// Passes if all of its checks do, and all of its children (kAnd) or any (kOr).
struct Pruner::Test {
  Op op = kAnd;
  std::vector<Test> children;
  std::vector<Check> checks;
};

namespace {

using Test = Pruner::Test;

// Both zeros are equal here, and not in ValueLess.
bool Below(const Value& a, const Value& b) { return a < b; }

bool IsZero(const Value& value) { return value == Value(0.0); }

bool MayStartWith(const Value& lower, const Value& upper, const std::string& prefix) {
  const auto compare = [&](const Value& bound) {
    return std::get<std::string>(bound).compare(0, prefix.size(), prefix);
  };
  return (IsNull(lower) || compare(lower) <= 0) && (IsNull(upper) || compare(upper) >= 0);
}

bool StartsWith(const Value& bound, const Value& prefix) {
  return !IsNull(bound) && std::get<std::string>(bound).starts_with(std::get<std::string>(prefix));
}

bool MayPassBetween(const Check& check, const Value& lower, const Value& upper) {
  if (check.values.empty()) return check.op != kFalse && check.op != kIn;
  const Value& value = check.values.front();
  const auto fits = [&](const Value& bound) {
    return IsNull(bound) || bound.index() == value.index();
  };
  if (!fits(lower) || !fits(upper)) return true;
  if (!IsNull(check.wrapped_from) && (IsNull(upper) || !Below(upper, check.wrapped_from))) {
    return true;
  }
  switch (check.op) {
    case kLt:
      return ValueLess(lower, value);
    case kLtEq:
      return !Below(value, lower);
    case kGt:
      return IsNull(upper) || ValueLess(value, upper);
    case kGtEq:
      return IsNull(upper) || !Below(upper, value);
    case kIn: {
      const auto first = std::ranges::lower_bound(check.values, lower, Below);
      return first != check.values.end() && (IsNull(upper) || !Below(upper, *first));
    }
    case kNotIn:
      return IsNull(lower) || lower != upper || IsZero(lower) ||
             !std::ranges::binary_search(check.values, lower, Below);
    case kStartsWith:
      return MayStartWith(lower, upper, std::get<std::string>(value));
    case kNotStartsWith:
      return !StartsWith(lower, value) || !StartsWith(upper, value);
    default:
      return true;
  }
}

bool Wraps(const Transform& transform, const Value& value, const Value& result) {
  return transform.kind == Transform::Kind::kTruncate && Below(value, result);
}

bool MayPass(const Check& check, const ValueRange& range) {
  if ((range.nulls && check.null_passes) || (range.nans && check.nan_passes)) return true;
  if (!range.values) return false;
  if (check.through == Transform()) return MayPassBetween(check, range.lower, range.upper);
  const Value lower = check.through.Apply(check.source, range.lower);
  if (IsNull(lower) || Wraps(check.through, range.lower, lower) ||
      (!check.through.KeepsOrder() && range.lower != range.upper)) {
    return MayPassBetween(check, {}, {});
  }
  return MayPassBetween(check, lower, check.through.Apply(check.source, range.upper));
}

bool MayPass(const Test& test, const KnownRanges& known) {
  for (const Check& check : test.checks) {
    if (check.column && !known.columns.empty() && !MayPass(check, *known.columns[*check.column])) {
      return false;
    }
    for (const auto& [spec_id, index] : check.places) {
      if (spec_id != known.spec_id || index >= known.partition.size()) continue;
      if (!MayPass(check, known.partition[index])) return false;
    }
  }
  const bool decisive = test.op == kOr;
  for (const Test& child : test.children) {
    if (MayPass(child, known) == decisive) return decisive;
  }
  return !decisive;
}

Op Opposite(Op op) {
  constexpr std::pair<Op, Op> kPairs[] = {
      {kTrue, kFalse},   {kAnd, kOr},   {kIsNull, kNotNull},
      {kIsNan, kNotNan}, {kEq, kNotEq}, {kLt, kGtEq},
      {kLtEq, kGt},      {kIn, kNotIn}, {kStartsWith, kNotStartsWith}};
  for (const auto& [a, b] : kPairs) {
    if (op == a || op == b) return op == a ? b : a;
  }
  return op;
}

bool IsNegative(Op op) {
  return op == kNotEq || op == kNotIn || op == kNotNan || op == kNotStartsWith;
}

bool IsFloating(const Type& type) {
  return type.kind == TypeKind::kFloat || type.kind == TypeKind::kDouble;
}

// Sets what `check` asks of NaN and of other values.
void SetComparison(Op op, std::vector<Value> values, const Type& type, Check& check) {
  if (op == kEq || op == kNotEq) op = op == kEq ? kIn : kNotIn;
  const bool names_nan = std::erase_if(values, IsNan) > 0;
  std::ranges::sort(values, Below);
  check.nan_passes = op == kIsNan || op == kNotNull || op == kNotIn || op == kGtEq ||
                     (names_nan ? op == kIn || op == kLtEq : op == kGt);
  check.nan_passes &= IsFloating(type);
  const bool is_range = op >= kLt && op <= kGtEq;
  if (op == kIsNull || op == kIsNan || (names_nan && (op == kGt || op == kGtEq))) op = kFalse;
  // Java has ordered UUIDs as signed numbers, and Parquet as unsigned bytes.
  if (is_range && type.kind == TypeKind::kUuid) op = kTrue;
  check.op = op;
  check.values = std::move(values);
}

// The next value in the direction `step`, for types that have one.
Value Step(const Value& value, int step) {
  if (const auto* unscaled = std::get_if<Int128>(&value)) return *unscaled + step;
  const auto* integer = std::get_if<int64_t>(&value);
  int64_t next = 0;
  return integer && !__builtin_add_overflow(*integer, step, &next) ? Value(next) : value;
}

// Turns a check of a column into one that its partition field passes whenever a row does.
void Project(const Transform& transform, const Type& source, Check& check) {
  if (transform == Transform() || check.values.empty()) return;
  const bool truncates = transform.kind == Transform::Kind::kTruncate;
  if (check.op == kLt || check.op == kGt) {
    check.values = {Step(check.values.front(), check.op == kLt ? -1 : 1)};
    check.op = check.op == kLt ? kLtEq : kGtEq;
  }
  if (check.op == kNotIn || (check.op != kIn && !transform.KeepsOrder())) check.op = kTrue;
  // Before release 0.11, Java put some times before 1970 in the partition above their own.
  const bool may_be_one_high = transform.KeepsOrder() && !truncates && check.op != kGtEq;
  std::vector<Value> results;
  for (const Value& value : check.values) {
    const Value result = transform.Apply(source, value);
    if (check.op != kIn && Wraps(transform, value, result)) check.op = kTrue;
    if (check.op == kNotStartsWith && result != value) check.op = kTrue;
    if (may_be_one_high && std::get<int64_t>(result) < 0) results.push_back(Step(result, 1));
    if (check.op == kIn || results.empty()) results.push_back(result);
  }
  std::ranges::sort(results, Below);
  check.values = std::move(results);
  if (check.op == kLtEq && truncates && std::holds_alternative<int64_t>(check.values.front())) {
    check.wrapped_from = (source.kind == TypeKind::kInt ? INT32_MAX : INT64_MAX) - transform.width;
  }
}

bool HasValuesOf(const Type& type, const Predicate& leaf) {
  const bool is_bytes = type.kind >= TypeKind::kString && type.kind <= TypeKind::kBinary;
  const auto fits = [&](const Value& value) {
    if (is_bytes) return std::holds_alternative<std::string>(value);
    if (IsFloating(type)) return std::holds_alternative<double>(value);
    if (type.kind == TypeKind::kDecimal) return std::holds_alternative<Int128>(value);
    const auto* integer = std::get_if<int64_t>(&value);
    const bool is_narrow = type.kind == TypeKind::kInt || type.kind == TypeKind::kDate;
    return type.kind < TypeKind::kString && integer &&
           (!is_narrow || std::in_range<int32_t>(*integer));
  };
  const bool is_list = leaf.op == kIn || leaf.op == kNotIn;
  return (is_list || leaf.values.size() == (leaf.op >= kEq ? 1U : 0U)) &&
         (is_bytes || leaf.op < kStartsWith) && std::ranges::all_of(leaf.values, fits);
}

class Compiler {
 public:
  Compiler(const Layout& layout, std::vector<int32_t>& stats_fields)
      : layout_(layout), stats_fields_(stats_fields) {
    AddColumns(layout.columns);
  }

  // A test for a row that passes `filter`, or its negation. With `or_null`, for one that makes it
  // null, too.
  Test Compile(const Predicate& filter, bool negate, bool or_null) {
    if (filter.op == kNot) return Compile(filter.children.at(0), !negate, or_null);
    const Op op = negate ? Opposite(filter.op) : filter.op;
    if (op >= kIsNull) return CompileLeaf(filter, op, or_null);
    Test test{.op = op == kTrue || op == kAnd ? kAnd : kOr};
    for (const Predicate& child : filter.children) {
      test.children.push_back(Compile(child, negate, or_null));
    }
    return test;
  }

 private:
  void AddColumns(const Type& parent) {
    for (const Field& field : parent.fields) {
      if (field.type.kind == TypeKind::kStruct) AddColumns(field.type);
      if (!field.type.IsNested()) types_.emplace(field.id, &field.type);
    }
  }

  Test CompileLeaf(const Predicate& leaf, Op op, bool or_null) {
    const auto found = types_.find(leaf.field_id);
    if (found == types_.end()) return {};
    const Type& source = *found->second;
    const Transform term =
        leaf.transform.empty() ? Transform() : iceberg::ParseTransform(leaf.transform);
    if (term.kind >= Transform::Kind::kVoid) return {};
    if (term != Transform() && !term.Accepts(source)) return {};
    const Type type = term.ResultType(source);
    if (!HasValuesOf(type, leaf)) return {};

    Check check{.column = StatsIndex(leaf.field_id), .through = term, .source = source};
    SetComparison(op, leaf.values, type, check);
    // In Iceberg's logic of two values, NOT (x < 5) is true of null and of NaN.
    const bool negates_range = op != leaf.op && op >= kLt && op <= kGtEq;
    check.null_passes =
        op == kIsNull || negates_range || (op != kNotNull && (or_null || IsNegative(op)));
    check.nan_passes |= negates_range && IsFloating(type);
    Test test{.checks = PartitionChecks(leaf.field_id, check)};
    test.checks.push_back(std::move(check));
    return test;
  }

  // One for each transform of the column, however many specs have it.
  std::vector<Check> PartitionChecks(int32_t field_id, const Check& of_column) const {
    std::map<std::string_view, std::vector<std::pair<int32_t, size_t>>> by_transform;
    for (const iceberg::PartitionSpec& spec : layout_.specs) {
      for (size_t i = 0; i < spec.fields.size(); ++i) {
        if (spec.fields[i].source_id != field_id) continue;
        by_transform[spec.fields[i].transform].emplace_back(spec.spec_id, i);
      }
    }
    std::vector<Check> checks;
    for (const auto& [text, places] : by_transform) {
      const Transform transform = iceberg::ParseTransform(text);
      if (transform.kind >= Transform::Kind::kVoid || !transform.Accepts(of_column.source))
        continue;
      Check check = of_column;
      check.column.reset();
      check.places = places;
      if (check.through == transform) {
        check.through = {};
      } else if (check.through == Transform()) {
        Project(transform, check.source, check);
      } else if (transform != Transform()) {
        continue;
      }
      checks.push_back(std::move(check));
    }
    return checks;
  }

  size_t StatsIndex(int32_t field_id) {
    const auto [found, is_new] = indexes_.try_emplace(field_id, stats_fields_.size());
    if (is_new) stats_fields_.push_back(field_id);
    return found->second;
  }

  const Layout& layout_;
  std::vector<int32_t>& stats_fields_;
  std::unordered_map<int32_t, const Type*> types_;
  std::unordered_map<int32_t, size_t> indexes_;
};

}  // namespace

ValueRange ValueRange::Of(const Value& only) {
  if (IsNull(only) || IsNan(only)) {
    return {.nulls = IsNull(only), .nans = IsNan(only), .values = false};
  }
  return {.nulls = false, .nans = false, .lower = only, .upper = only};
}

ValueRange ValueRange::Of(ColumnStats stats, std::optional<int64_t> record_count,
                          std::optional<int64_t> nan_count) {
  if (record_count == 0) return Empty();
  const bool all_null = record_count && stats.null_count == record_count;
  const bool no_values =
      record_count == Int128{stats.null_count.value_or(0)} + nan_count.value_or(0);
  ValueRange range{
      .nulls = stats.null_count != 0, .nans = nan_count != 0 && !all_null, .values = !no_values};
  // Old writers let NaN into their bounds, which spoils both.
  if (IsNan(stats.lower) || IsNan(stats.upper)) return range;
  if (!IsNull(stats.upper) && Below(stats.upper, stats.lower)) return range;
  range.lower = std::move(stats.lower);
  range.upper = std::move(stats.upper);
  return range;
}

void ValueRange::Add(const ValueRange& other) {
  nulls |= other.nulls;
  nans |= other.nans;
  if (!other.values) return;
  if (!values || ValueLess(other.lower, lower)) lower = other.lower;
  if (!values || IsNull(other.upper) || (!IsNull(upper) && ValueLess(upper, other.upper))) {
    upper = other.upper;
  }
  values = true;
}

Pruner::Pruner(const Predicate& filter, const Layout& layout) {
  Compiler compiler(layout, stats_fields_);
  may_pass_ = std::make_shared<Test>(compiler.Compile(filter, /*negate=*/false, /*or_null=*/false));
  may_fail_ = std::make_shared<Test>(compiler.Compile(filter, /*negate=*/true, /*or_null=*/true));
}

bool Pruner::Run(const Test& test, const DataFile& file) const {
  std::vector<ValueRange> partition;
  for (const Value& value : file.partition) partition.push_back(ValueRange::Of(value));
  std::vector<ValueRange> ranges(stats_fields_.size());
  std::vector<const ValueRange*> columns;
  for (size_t i = 0; i < ranges.size(); ++i) {
    const auto found = file.stats.find(stats_fields_[i]);
    if (found != file.stats.end()) ranges[i] = ValueRange::Of(found->second, file.record_count);
    columns.push_back(&ranges[i]);
  }
  return MayPass(test, {.spec_id = file.spec_id, .partition = partition, .columns = columns});
}

bool Pruner::MayMatch(const DataFile& file) const { return Run(*may_pass_, file); }
bool Pruner::MayMatch(const KnownRanges& known) const { return MayPass(*may_pass_, known); }
bool Pruner::MustMatch(const DataFile& file) const { return !Run(*may_fail_, file); }
bool Pruner::MustMatch(const KnownRanges& known) const { return !MayPass(*may_fail_, known); }

}  // namespace tarn::table
