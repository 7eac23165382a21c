// SELECT, VALUES, WITH and the set operations.
#include <algorithm>

#include "query/casts.h"
#include "query/grammar.h"
#include "query/translator.h"

namespace tarn::query {
namespace {

using enum TypeKind;
using Kind = Expr::Kind;

// The item that a key such as the 2 of ORDER BY 2 stands for.
std::optional<size_t> PlaceOf(const Expr& key, const Terms& items, std::string_view clause) {
  if (key.kind != Kind::kLiteral || key.type.type.kind != kInt) return std::nullopt;
  const size_t place = ParseInteger<size_t>(key.text).value_or(0);
  if (place < 1 || place > items.size()) {
    Invalid("{} {} is not among the {} columns of the SELECT", clause, key.text, items.size());
  }
  return place - 1;
}

bool IsPlain(const Grouping& grouping) { return grouping.form.empty(); }

// True if leaving some of its input out leaves the rest of its rows as they were.
bool KeepsRowsApart(const Select& select, const Terms& items) {
  return !select.limit && !select.offset && !select.qualify &&
         std::ranges::none_of(items, &Term::windowed) &&
         std::ranges::all_of(select.group_by, IsPlain);
}

bool OnlyCountsRows(const Select& select, const Terms& items) {
  return !select.where && select.group_by.empty() && !select.having && !select.qualify &&
         select.order_by.empty() && items.size() == 1 && items[0].sql == "(count(*))";
}

void CheckRowByRow(const Select& select, const Terms& items) {
  if (select.distinct) RefuseOnStream("DISTINCT");
  if (select.group_by_all || !select.group_by.empty() || select.having ||
      std::ranges::any_of(items, &Term::aggregated)) {
    RefuseOnStream("GROUP BY or an aggregate");
  }
  if (select.qualify || std::ranges::any_of(items, &Term::windowed)) RefuseOnStream("a window");
  if (select.limit || select.offset || !select.order_by.empty()) {
    RefuseOnStream("ORDER BY, LIMIT or OFFSET");
  }
}

// What is left of a term once a query has returned it.
Term Output(const Term& item, bool keeps_origin) {
  return {.type = item.type,
          .name = item.name,
          .char_length = item.char_length,
          .origin = keeps_origin ? item.origin : std::nullopt};
}

// Without a name of its own, a column would be named by its whole text.
std::string SelectList(const Terms& items) {
  std::string sql;
  for (size_t i = 0; i < items.size(); ++i) {
    CheckSize((sql += fmt::format("{}{} AS __c{}", i == 0 ? "" : ", ", items[i].sql, i)).size());
  }
  return sql;
}

// The type of each column over all of `rows`.
std::vector<Type> CommonTypes(const std::vector<Terms>& rows, std::string_view what) {
  std::vector<Type> types(rows.front().size());
  for (const Terms& row : rows) {
    if (row.size() != types.size())
      Invalid("{} have {} and {} columns", what, types.size(), row.size());
    for (size_t i = 0; i < types.size(); ++i) {
      auto common = CommonType(types[i], row[i].type);
      if (!common) {
        Invalid("{} have {} and {} in column {}", what, TypeText(types[i]), TypeText(row[i].type),
                i + 1);
      }
      types[i] = *std::move(common);
    }
  }
  return types;
}

size_t BytesOf(const Term& term) {
  constexpr size_t kBytesPerField = 64;
  size_t bytes = term.sql.size();
  VisitFields(term.type, [&](const Field&, const std::string& path) {
    bytes += kBytesPerField + path.size();
  });
  return bytes;
}

}  // namespace

void RefuseOnStream(std::string_view what) {
  throw Error(ErrorCode::kUnsupported, "a STREAM is taken row by row, so it cannot be used with {}",
              what)
      .WithHint("use a materialized view, which is computed from all of the rows");
}

void Translation::Spend(size_t bytes) {
  constexpr size_t kMaxBytes = 256 << 20;
  if ((spent_bytes += bytes) <= kMaxBytes) return;
  throw Error(ErrorCode::kLimitExceeded, "the query takes over {} to translate",
              FormatByteSize(kMaxBytes))
      .WithHint("store a part of it in a table first");
}

void Translation::Spend(const Term& term) { Spend(sizeof term + BytesOf(term)); }

Term Translation::Copy(const Term& term) {
  CheckSize(copied_bytes += BytesOf(term));
  Term copy = term;
  copy.op.clear();
  copy.operands.clear();
  return copy;
}

Predicate Translation::FilterOf(size_t scan) const {
  const auto has_one_use = [this](size_t index) { return common_table_uses[index] == 1; };
  Predicate all;
  for (const auto& [route, predicate] : filters) {
    if (route.scan == scan && std::ranges::all_of(route.common_tables, has_one_use)) {
      Combine(Predicate::Op::kAnd, all, predicate);
    }
  }
  return all;
}

Relation Translator::Query(const Select& select, const Scope* outer) {
  const Nesting nesting(shared_.depth, kMaxTranslationDepth);
  ++shared_.queries;
  const size_t commons = commons_.size();
  const Select* const enclosing = std::exchange(select_, &select);
  const bool in_aggregate = std::exchange(in_aggregate_, false);
  const std::string with = With(select, outer);
  Relation relation = select.kind == Select::Kind::kPlain    ? Plain(select, outer)
                      : select.kind == Select::Kind::kValues ? Literals(select, outer)
                                                             : SetOperation(select, outer);
  CheckSize(relation.sql.insert(0, with).size());
  commons_.resize(commons);
  select_ = enclosing;
  in_aggregate_ = in_aggregate;
  return relation;
}

std::string Translator::With(const Select& select, const Scope* outer) {
  std::string sql;
  const auto first = std::ssize(commons_);
  for (const CommonTable& table : select.with) {
    const auto same = [&](const Common& other) { return SameName(other.name, table.name); };
    if (std::any_of(commons_.begin() + first, commons_.end(), same))
      Invalid("WITH defines {} twice", table.name);
    // Its streams count where it is used.
    const size_t streams = shared_.streams;
    Relation relation = Query(*table.query, outer);
    const bool is_stream = std::exchange(shared_.streams, streams) > streams;
    Rename(relation.columns, table.column_names, table.name);
    const size_t index = shared_.common_table_uses.size();
    shared_.common_table_uses.push_back(0);
    for (Term& column : relation.columns) {
      if (column.origin) column.origin->route.common_tables.push_back(index);
    }
    commons_.push_back({table.name, index, std::move(relation.columns), is_stream});
    CheckSize(
        (sql += fmt::format("{} __w{} AS ({}) ", sql.empty() ? "WITH" : ",", index, relation.sql))
            .size());
  }
  return sql;
}

Relation Translator::Reshaped(const Relation& relation,
                              const std::function<Terms(Terms columns)>& reshape) {
  const Rows rows = Aliased(relation);
  Terms items;
  for (const Column& column : rows.columns) items.push_back(column.value);
  items = reshape(std::move(items));
  Relation projected{.sql = fmt::format("SELECT {} FROM {}", SelectList(items), rows.sql)};
  for (const Term& item : items) projected.columns.push_back(Output(item, /*keeps_origin=*/true));
  return projected;
}

Terms Translator::Items(const Select& select, const Scope& scope, Scope& aliases) {
  Terms items;
  bool generates = false;
  size_t bytes = 0;
  for (const SelectItem& item : select.items) {
    std::optional<Terms> terms = Generate(item.value, scope, /*outer=*/false);
    if (terms && std::exchange(generates, true))
      Invalid("a SELECT takes one generator, such as explode");
    const bool generated = terms.has_value();
    if (!terms)
      terms = item.value.kind == Kind::kStar ? Star(item.value, scope)
                                             : Terms{Value(item.value, scope)};
    Rename(*terms, item.names, "an item of SELECT");
    for (Term& term : *terms) {
      if (!item.names.empty() && !generated) aliases.columns.push_back({.value = term});
      CheckSize(bytes += term.sql.size());
      items.push_back(std::move(term));
    }
    if (items.size() > kMaxColumns) {
      throw Error(ErrorCode::kLimitExceeded, "a SELECT has at most {} columns", kMaxColumns);
    }
  }
  // Spark computes the window after the generator, and DuckDB before it.
  if (generates && (select.qualify || std::ranges::any_of(items, &Term::windowed))) {
    Invalid("a SELECT with a window takes no generator: put that in FROM, as a LATERAL VIEW");
  }
  if (items.empty()) Invalid("EXCEPT leaves the SELECT with no columns");
  return items;
}

// In HAVING, a key hides an item of the same name, so this takes those out of `output`.
std::string Translator::GroupBy(const Select& select, const Terms& items, const Scope& scope,
                                Scope& output) {
  Terms groupings;
  for (size_t i = 0; select.group_by_all && i < items.size(); ++i) {
    const Term& item = items[i];
    if (!item.aggregated && !item.windowed)
      groupings.push_back(item.constant ? AsKey(item) : IntLiteral(static_cast<int64_t>(i) + 1));
  }
  // Constants alone would make one group even of no rows.
  const auto is_fixed = [](const Term& item) { return item.aggregated || item.constant; };
  if (std::ranges::any_of(items, &Term::aggregated) && std::ranges::all_of(items, is_fixed))
    groupings.clear();
  for (const Grouping& grouping : select.group_by) {
    Terms sets;
    for (const std::vector<Expr>& set : grouping.sets) {
      Terms keys;
      for (const Expr& key : set) {
        const auto place = PlaceOf(key, items, "GROUP BY");
        keys.push_back(AsKey(place ? shared_.Copy(items[*place]) : Value(key, scope)));
        if (key.kind != Kind::kName) continue;
        std::erase_if(output.columns, [&](const Column& item) {
          return SameName(item.value.name, key.path.back());
        });
      }
      sets.push_back(Fragment('(' + JoinSql(keys) + ')'));
    }
    groupings.push_back(
        Fragment(grouping.form.empty() ? sets[0].sql : grouping.form + " (" + JoinSql(sets) + ')'));
  }
  return groupings.empty() ? "" : " GROUP BY " + JoinSql(groupings);
}

std::string Translator::OrderBy(const Select& select, const Terms& items, const Scope& output) {
  Terms keys;
  const auto add = [&](size_t place, const SortKey& key) {
    const bool nested = items[place].type.IsNested();
    keys.push_back(Sorted(
        nested ? shared_.Copy(items[place]) : IntLiteral(static_cast<int64_t>(place) + 1), key));
  };
  for (const SortKey& key : select.order_by) {
    const Path& path = key.value.path;
    const auto named = [&](const Term& item) {
      return key.value.kind == Kind::kName && path.size() == 1 && SameName(item.name, path[0]);
    };
    if (select.order_by.size() == 1 && named({.name = "all"}) &&
        std::ranges::none_of(items, named)) {
      for (size_t place = 0; place < items.size(); ++place) add(place, key);
    } else if (const auto place = PlaceOf(key.value, items, "ORDER BY")) {
      add(*place, key);
    } else if (std::ranges::count_if(items, named) == 1) {
      add(static_cast<size_t>(std::ranges::find_if(items, named) - items.begin()), key);
    } else {
      keys.push_back(Sorted(AsKey(Value(key.value, output)), key));
    }
  }
  std::string sql = keys.empty() ? "" : " ORDER BY " + JoinSql(keys);
  for (const auto& [clause, count] :
       {std::pair("LIMIT", &select.limit), std::pair("OFFSET", &select.offset)}) {
    if (!*count) continue;
    const auto rows = ParseInteger<uint64_t>(Constant(**count, {kLong}, clause));
    if (!rows) Invalid("{} cannot be negative", clause);
    sql += fmt::format(" {} {}", clause, *rows);
  }
  return sql;
}

Relation Translator::Plain(const Select& select, const Scope* outer) {
  std::string clauses;
  std::string count;
  Scope scope{.outer = outer};
  const size_t streams = shared_.streams;
  if (select.from) {
    Rows rows = FromClause(*select.from, outer);
    clauses = " FROM " + rows.sql;
    scope.columns = std::move(rows.columns);
    count = std::move(rows.count);
  }
  const bool is_stream = shared_.streams > streams;
  if (select.where) {
    const Term condition = Condition(*select.where, scope, "WHERE");
    Restrict(condition, scope.columns);
    clauses += " WHERE " + condition.sql;
  }
  // An alias can be used from the next item on, where no column has its name.
  Scope aliases{.outer = outer};
  scope.outer = &aliases;
  Terms items = Items(select, scope, aliases);
  if (!count.empty() && OnlyCountsRows(select, items)) {
    items[0].sql = std::move(count);
    clauses.clear();
  }
  Scope output{.columns = aliases.columns, .outer = &scope, .is_output = true};
  Scope grouped = output;
  clauses += GroupBy(select, items, scope, grouped);
  Terms having;
  if (select.having) having.push_back(Condition(*select.having, grouped, "HAVING"));
  // In Spark, no rows have no grand total.
  if (!std::ranges::all_of(select.group_by, IsPlain)) having.push_back(Fragment("count(*) > 0"));
  if (!having.empty()) clauses += " HAVING " + JoinSql(having, " AND ");
  if (select.qualify) clauses += " QUALIFY " + Condition(*select.qualify, scope, "QUALIFY").sql;
  clauses += OrderBy(select, items, output);
  if (is_stream) CheckRowByRow(select, items);

  Relation relation{
      fmt::format("SELECT {}{}{}", select.distinct ? "DISTINCT " : "", SelectList(items), clauses)};
  const bool keeps_origins = KeepsRowsApart(select, items);
  for (const Term& item : items) relation.columns.push_back(Output(item, keeps_origins));
  return relation;
}

Relation Translator::Literals(const Select& select, const Scope* outer) {
  std::vector<Terms> rows;
  for (const std::vector<Expr>& row : select.rows) rows.push_back(Values(row, {.outer = outer}));
  Relation relation;
  for (Type& type : CommonTypes(rows, "the rows of VALUES")) {
    relation.columns.push_back(
        {.type = std::move(type), .name = fmt::format("col{}", relation.columns.size() + 1)});
  }
  for (Terms& row : rows) {
    for (size_t i = 0; i < row.size(); ++i)
      row[i] = Cast(std::move(row[i]), relation.columns[i].type);
    CheckSize(
        (relation.sql += (relation.sql.empty() ? "VALUES (" : ", (") + JoinSql(row) + ')').size());
  }
  return relation;
}

Relation Translator::SetOperation(const Select& select, const Scope* outer) {
  std::vector<Relation> operands;
  std::vector<Terms> columns;
  size_t streaming = 0;
  for (size_t bytes = 0; const Select& operand : select.operands) {
    const size_t streams = shared_.streams;
    CheckSize(bytes += operands.emplace_back(Query(operand, outer)).sql.size());
    columns.push_back(operands.back().columns);
    streaming += shared_.streams > streams ? 1 : 0;
  }
  if (streaming > 0 && select.set_operator != "UNION ALL") RefuseOnStream(select.set_operator);
  if (streaming > 0 && streaming < operands.size())
    RefuseOnStream("a union with what is no STREAM");
  const std::vector<Type> types = CommonTypes(columns, "the sides of " + select.set_operator);
  Relation relation;
  for (const Relation& operand : operands) {
    const Relation cast = Reshaped(operand, [&](Terms given) {
      for (size_t i = 0; i < types.size(); ++i) given[i] = Cast(std::move(given[i]), types[i]);
      return given;
    });
    if (!relation.sql.empty()) relation.sql += ' ' + select.set_operator + ' ';
    relation.sql += '(' + cast.sql + ')';
    for (size_t i = relation.columns.size(); i < types.size(); ++i) {
      relation.columns.push_back(Output(cast.columns[i], /*keeps_origin=*/false));
    }
  }
  return relation;
}

}  // namespace tarn::query
