// MERGE. The source is stored first, so it is computed once. One join, which reads only the columns
// that the conditions use, then decides each row's clause; only the files that change are read
// again.
#include <fmt/ranges.h>

#include <algorithm>

#include "engine/scan.h"
#include "engine/sql_text.h"
#include "query/conform.h"
#include "query/merge_keys.h"
#include "query/modify.h"
#include "query/new_rows.h"
#include "query/quoting.h"
#include "query/store_value.h"

namespace tarn::query {
namespace {

using enum Clause::When;
using engine::kFileColumn;
using engine::kPositionColumn;

class Merger {
 public:
  Merger(Query& query, const Target& target, const Merge& merge)
      : query_(query),
        target_(target),
        layout_(target.snapshot.layout()),
        merge_(merge),
        t_(engine::QuoteName(target.alias)),
        s_(engine::QuoteName(merge.source_alias)),
        changes_(query, target.snapshot) {}

  Modified Run() {
    if (AsciiLower(t_) == AsciiLower(s_)) {
      throw Error(ErrorCode::kInvalidArgument, "the source and the target are both called {}",
                  target_.alias)
          .WithHint("give one of them an alias");
    }
    StoreSource();
    const std::string on = query_.Condition(merge_.condition, Inputs(kMatched));
    changes_.Consider(Filter());
    Pair(on);
    Pick();
    for (size_t i = 0; i < merge_.clauses.size(); ++i) {
      if (merge_.clauses[i].when == kNotMatched) {
        AddInsert(i);
      } else if (!merge_.clauses[i].deletes) {
        AddUpdate(i);
      }
    }
    return changes_.Write();
  }

 private:
  int64_t Count(Clause::When when) const {
    return std::ranges::count(merge_.clauses, when, &Clause::when);
  }

  std::vector<Input> Inputs(Clause::When when) const {
    std::vector<Input> inputs;
    if (when != kNotMatched) inputs.push_back({target_.alias, layout_.columns, &layout_});
    if (when != kNotMatchedBySource) inputs.push_back({merge_.source_alias, source_columns_});
    return inputs;
  }

  // An expression for the number of the first such clause that a row passes, or NULL.
  std::string ChooseClause(Clause::When when) {
    std::string cases;
    for (size_t i = 0; i < merge_.clauses.size(); ++i) {
      const Clause& clause = merge_.clauses[i];
      if (clause.when != when) continue;
      cases += fmt::format(
          " WHEN {} THEN {}",
          clause.condition.empty() ? "true" : query_.Condition(clause.condition, Inputs(when)), i);
    }
    return cases.empty() ? "NULL::INTEGER" : "CASE" + cases + " END";
  }

  // Its columns are renamed, since one called rowid would hide the row's number.
  void StoreSource() {
    const std::string select = query_.Select(merge_.source);
    source_columns_ = query_.columns();
    std::vector<std::string> stored;
    std::string named;
    for (const Field& column : source_columns_.fields) {
      if (FindMember(source_columns_, column.name) != &column) {
        throw Error(ErrorCode::kInvalidArgument, "the source has two columns called {}",
                    column.name);
      }
      stored.push_back(fmt::format("__tarn_m{}", stored.size()));
      named += fmt::format("{} AS {}, ", stored.back(), engine::QuoteName(column.name));
    }
    query_.worker().Execute(fmt::format("CREATE TEMP TABLE __tarn_source AS FROM ({}) AS given({})",
                                        select, fmt::join(stored, ", ")));
    source_ = fmt::format("(SELECT {}rowid AS __tarn_source_row FROM __tarn_source)", named);
  }

  // True of every target row that a clause may change, or that keeps a source row from an insert.
  Predicate Filter() {
    const std::vector<Input> inputs = Inputs(kMatched);
    const auto implied = [&](const std::string& condition, const std::vector<Input>& others = {}) {
      return condition.empty() ? Predicate()
                               : query_.Implied(condition, layout_, target_.alias, others);
    };
    Predicate matched{
        .op = Predicate::Op::kAnd,
        .children = KeyFilters(query_.worker(), query_.TypedExpression(merge_.condition, inputs),
                               inputs[0], inputs[1], source_)};
    matched.children.push_back(implied(merge_.condition, {inputs[1]}));
    Predicate filter{.op = Predicate::Op::kOr, .children = {std::move(matched)}};
    for (const Clause& clause : merge_.clauses) {
      if (clause.when == kNotMatchedBySource) filter.children.push_back(implied(clause.condition));
    }
    return filter;
  }

  void Pair(const std::string& on) {
    query_.worker().Execute(fmt::format(
        "CREATE TEMP TABLE __tarn_pairs AS SELECT {0}.{2}, {0}.{3}, {1}.__tarn_source_row, {4} AS "
        "__tarn_clause FROM ({5}) AS {0} JOIN {6} AS {1} ON {7}",
        t_, s_, kFileColumn, kPositionColumn, ChooseClause(kMatched), changes_.Scan(), source_,
        on));
  }

  void RefuseRepeats() {
    const auto repeats = query_.worker().QueryText(
        fmt::format("SELECT 1 FROM __tarn_pairs WHERE __tarn_clause IS NOT NULL GROUP BY {}, {} "
                    "HAVING count(*) > 1 LIMIT 1",
                    kFileColumn, kPositionColumn));
    if (repeats.empty()) return;
    throw Error(ErrorCode::kInvalidArgument,
                "cannot MERGE: multiple source rows matched and would change the same target row")
        .WithHint(
            "keep one source row for each key, such as with QUALIFY row_number() OVER (...) = 1");
  }

  void Pick() {
    const auto first = std::ranges::find(merge_.clauses, kMatched, &Clause::when);
    const bool matches = first != merge_.clauses.end();
    // If every match is deleted, it does not matter which source row did it.
    const bool only_deletes = matches && first->deletes && first->condition.empty();
    if (matches && !only_deletes) RefuseRepeats();
    const std::string row = fmt::format("{}, {}", kFileColumn, kPositionColumn);
    std::string rows = fmt::format(
        "SELECT {} {}, __tarn_clause, {} AS __tarn_source_row FROM __tarn_pairs",
        only_deletes ? "DISTINCT" : "", row, only_deletes ? "NULL::BIGINT" : "__tarn_source_row");
    if (Count(kNotMatchedBySource) > 0) {
      rows += fmt::format(
          " UNION ALL SELECT {0}, {1}, NULL FROM (FROM ({2}) ANTI JOIN __tarn_pairs USING ({0})) "
          "AS {3}",
          row, ChooseClause(kNotMatchedBySource), changes_.Scan(), t_);
    }
    std::string deleting = "-1";
    for (size_t i = 0; i < merge_.clauses.size(); ++i) {
      if (merge_.clauses[i].deletes) deleting += fmt::format(", {}", i);
    }
    // Stored first, or the filter would reach the target's rows before the join has excluded some.
    query_.worker().Execute("CREATE TEMP TABLE __tarn_chosen AS " + rows);
    changes_.Pick(fmt::format(
        "SELECT {}, __tarn_clause IN ({}), __tarn_clause, __tarn_source_row FROM __tarn_chosen "
        "WHERE __tarn_clause IS NOT NULL",
        row, deleting));
  }

  std::vector<Setting> SettingsOf(const Clause& clause) const {
    if (!clause.star) return clause.settings;
    std::vector<const Field*> except;
    for (const std::string& name : clause.except) except.push_back(&ColumnNamed(layout_, name));
    std::vector<Setting> settings;
    for (const Field& column : layout_.columns.fields) {
      if (std::ranges::count(except, &column) > 0) continue;
      if (FindMember(source_columns_, column.name) != nullptr) {
        settings.push_back(
            {{column.name}, NameToken(merge_.source_alias) + '.' + NameToken(column.name)});
      } else if (RulesOf(layout_, column).generated_as.empty()) {
        throw Error(ErrorCode::kInvalidArgument, "* needs column {}, which the source lacks",
                    column.name)
            .WithHint(fmt::format("list the columns, or write * EXCEPT ({})", column.name));
      }
    }
    return settings;
  }

  void AddUpdate(size_t number) {
    const Clause& clause = merge_.clauses[number];
    std::string from =
        fmt::format("(FROM ({}) WHERE __tarn_clause = {}) AS {}", changes_.Picked(), number, t_);
    if (clause.when == kMatched)
      from += fmt::format(" JOIN {} AS {} USING (__tarn_source_row)", source_, s_);
    changes_.Replace(
        SelectNewRows(query_, target_, SettingsOf(clause),
                      {.from = from, .inputs = Inputs(clause.when), .replaces = true}));
  }

  void AddInsert(size_t number) {
    if (!std::exchange(chose_inserts_, true)) {
      query_.worker().Execute(fmt::format(
          "CREATE TEMP TABLE __tarn_unpaired AS SELECT __tarn_source_row, {} AS __tarn_clause FROM "
          "(FROM {} ANTI JOIN __tarn_pairs USING (__tarn_source_row)) AS {}",
          ChooseClause(kNotMatched), source_, s_));
    }
    const std::string from = fmt::format(
        "{} AS {} JOIN (FROM __tarn_unpaired WHERE __tarn_clause = {}) USING (__tarn_source_row)",
        source_, s_, number);
    changes_.Insert(SelectNewRows(query_, target_, SettingsOf(merge_.clauses[number]),
                                  {.from = from, .inputs = Inputs(kNotMatched)}));
  }

  Query& query_;
  const Target& target_;
  const table::Layout& layout_;
  const Merge& merge_;
  const std::string t_;  // the two aliases, quoted
  const std::string s_;
  RowChanges changes_;
  Type source_columns_;
  std::string source_;
  bool chose_inserts_ = false;
};

}  // namespace

Modified RunMerge(Query& query, const Target& target, const Merge& merge) {
  return Merger(query, target, merge).Run();
}

}  // namespace tarn::query
