#include "query/merge_keys.h"

#include "engine/sql_text.h"
#include "engine/write_partitions.h"
#include "query/casts.h"
#include "query/store_value.h"

namespace tarn::query {
namespace {

using Op = Predicate::Op;

// Up to this many keys are listed, which also prunes buckets. More are taken as a range.
constexpr size_t kMostListed = 200;

// The column of `input` that a term is, perhaps widened.
const Field* ColumnOf(const Term& term, const Input& input) {
  const Field* column = FindMember(input.columns, term.name);
  if (column == nullptr) return nullptr;
  const Term own{engine::QuoteName(input.alias) + '.' + engine::QuoteName(column->name),
                 column->type};
  const bool widened = IsIntegral(own.type) && IsIntegral(term.type);
  return term.sql == (widened ? Cast(own, term.type) : own).sql ? column : nullptr;
}

Predicate ValuesOf(engine::Worker& worker, const Field& target, const Field& source,
                   const std::string& rows) {
  const auto key =
      engine::PlanPartitionKey("identity", source.type, engine::QuoteName(source.name));
  const std::string keys =
      fmt::format("(SELECT {0} AS k FROM {1} WHERE {0} IS NOT NULL)", key.sql, rows);
  const auto range =
      worker.QueryText(fmt::format("SELECT {}, {}, approx_count_distinct(k) <= {} FROM {}",
                                   key.Text("min(k)"), key.Text("max(k)"), kMostListed, keys));
  if (!range[0][0]) return {.op = Op::kFalse};
  const Value least = key.Parse(range[0][0]);
  const Value most = key.Parse(range[0][1]);
  if (target.type.kind == TypeKind::kInt &&
      (std::get<int64_t>(least) < INT32_MIN || std::get<int64_t>(most) > INT32_MAX)) {
    return {};
  }
  if (range[0][2] != "true") {
    return {.op = Op::kAnd,
            .children = {{Op::kGtEq, target.id, "", {least}}, {Op::kLtEq, target.id, "", {most}}}};
  }
  Predicate list{Op::kIn, target.id};
  for (const auto& row :
       worker.QueryText(fmt::format("SELECT DISTINCT {} FROM {}", key.Text("k"), keys))) {
    list.values.push_back(key.Parse(row[0]));
  }
  return list;
}

bool CanBound(const Type& target, const Type& source) {
  if (IsIntegral(target) && IsIntegral(source)) return true;
  return SameType(target, source) &&
         (IsExact(target) || IsDatetime(target) || target.kind == TypeKind::kString);
}

}  // namespace

std::vector<Predicate> KeyFilters(engine::Worker& worker, const Term& on, const Input& target,
                                  const Input& source, const std::string& rows) {
  std::vector<Predicate> filters;
  for (size_t i = 0; i < on.operands.size(); ++i) {
    if (on.op == "and") {
      for (Predicate& filter : KeyFilters(worker, on.operands[i], target, source, rows)) {
        filters.push_back(std::move(filter));
      }
    } else if (on.op == "=") {
      const Field* own = ColumnOf(on.operands[i], target);
      const Field* other = ColumnOf(on.operands[1 - i], source);
      if (own != nullptr && other != nullptr && CanBound(own->type, other->type)) {
        filters.push_back(ValuesOf(worker, *own, *other, rows));
      }
    }
  }
  return filters;
}

}  // namespace tarn::query
