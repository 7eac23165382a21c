// Tables, joins and generators.
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <set>

#include "engine/sql_text.h"
#include "query/casts.h"
#include "query/grammar.h"
#include "query/translator.h"
#include "schema/value_text.h"

namespace tarn::query {
namespace {

using enum TypeKind;

// In the order of JoinKind.
constexpr std::array kJoinWords{"INNER", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"};

Column* FindVisible(std::vector<Column>& columns, std::string_view name) {
  Column* found = nullptr;
  for (Column& column : columns) {
    if (column.hidden || !SameName(column.value.name, name)) continue;
    if (found != nullptr) Invalid("{} is ambiguous on one side of the join", name);
    found = &column;
  }
  return found;
}

void Pad(std::vector<Column>& columns) {
  for (Column& column : columns) {
    if (column.value.origin) column.value.origin->padded = true;
  }
}

void CheckStreamJoin(JoinKind kind, bool left, bool right) {
  using enum JoinKind;
  if (left && right) RefuseOnStream("a join to another STREAM");
  if ((left && (kind == kRight || kind == kFull)) || (right && kind != kInner && kind != kRight)) {
    RefuseOnStream("a join that asks which rows of a table it matches");
  }
}

Term Named(Term term, std::string name) {
  term.name = std::move(name);
  term.constant = false;
  return term;
}

}  // namespace

Relation RelationOf(const FileRows& files) {
  Relation relation{.sql = files.sql, .has_metadata = files.has_metadata};
  for (const Field& field : files.columns.fields) {
    relation.columns.push_back({.type = field.type, .name = field.name});
  }
  return relation;
}

void Translator::Rename(Terms& columns, const std::vector<std::string>& names,
                        std::string_view what) {
  if (!names.empty() && names.size() != columns.size()) {
    Invalid("{} has {} columns, and is given {} names", what, columns.size(), names.size());
  }
  for (size_t i = 0; i < names.size(); ++i) columns[i].name = names[i];
}

// Columns keep their names where they can, since DuckDB's errors quote them.
Translator::Rows Translator::Aliased(const Relation& relation, const Path& qualifier) {
  const std::string alias = fmt::format("__t{}", ++shared_.aliases);
  Rows rows{.count = relation.count};
  std::set<std::string> taken;
  std::string names;
  for (const Term& column : relation.columns) {
    std::string name = column.name.substr(0, column.name.find('\0'));
    while (name.empty() || name.starts_with("__") || !taken.insert(AsciiLower(name)).second) {
      name = fmt::format("#{} {}", taken.size(), name);
    }
    names += (names.empty() ? "" : ", ") + engine::QuoteName(name);
    rows.columns.push_back({qualifier, column});
    rows.columns.back().value.sql = alias + '.' + engine::QuoteName(name);
    shared_.Spend(rows.columns.back().value);
  }
  if (relation.has_metadata) rows.columns.back().unstarred = true;
  rows.sql = fmt::format("({}) AS {}({})", relation.sql, alias, names);
  return rows;
}

// Notes what the condition implies for the tables that `columns` come from.
void Translator::Restrict(const Term& condition, const std::vector<Column>& columns) {
  for (auto& [route, predicate] : Implied(condition, Evaluator())) {
    const auto is_from = [&route](const Column& column) {
      return column.value.origin && column.value.origin->route == route;
    };
    if (std::ranges::any_of(columns, is_from))
      shared_.filters.emplace_back(route, std::move(predicate));
  }
}

Relation Translator::Table(const From& from) {
  for (size_t i = commons_.size(); from.table.size() == 1 && i-- > 0;) {
    const Common& common = commons_[i];
    if (!SameName(common.name, from.table[0])) continue;
    if (from.version || from.timestamp)
      Invalid("{} is defined by WITH, so it has no versions", common.name);
    if (from.stream) Invalid("{} is defined by WITH, so put STREAM in its query", common.name);
    ++shared_.common_table_uses[common.index];
    shared_.streams += common.streams ? 1 : 0;
    return {fmt::format("SELECT * FROM __w{}", common.index), common.columns, from.table};
  }
  if (from.stream) return names_.OpenStream(from.table, from.on_change);
  table::AsOf as_of;
  if (from.version) {
    const std::string version = Constant(*from.version, {kString}, "VERSION AS OF");
    as_of.version = ParseInteger(version);
    if (!as_of.version) as_of.ref = version;
    if (version.empty()) Invalid("VERSION AS OF takes a number, or a branch or a tag");
  } else if (from.timestamp) {
    const Expr time = CallOf("unix_millis", ExprList(*from.timestamp));
    as_of.timestamp_ms = ParseInteger(Constant(time, {kLong}, "TIMESTAMP AS OF"));
  }
  return names_.Open(from.table, as_of);
}

// The columns of explode(...) and its kin, or nullopt if this is none. DuckDB steps through all the
// unnests of one SELECT together.
std::optional<Terms> Translator::Generate(const Expr& call, const Scope& scope, bool outer) {
  if (call.kind != Expr::Kind::kCall || call.path.size() != 1) return std::nullopt;
  std::string name = AsciiLower(call.path[0]);
  if (name.ends_with("_outer")) {
    name.resize(name.rfind('_'));
    outer = true;
  }
  if (name != "explode" && name != "posexplode" && name != "inline") return std::nullopt;
  const Call arguments{name, Values(call.args, scope)};
  if (arguments.args.size() != 1 || arguments.args[0].varies) Mismatch(arguments);
  const bool is_map = arguments.args[0].type.kind == kMap;
  const Term list = is_map ? Apply("map_entries", arguments.args) : arguments.args[0];
  if (list.type.kind != kList) Mismatch(arguments);
  const Type& element = list.type.fields[0].type;
  if (name == "inline" && element.kind != kStruct) Mismatch(arguments);
  const auto each = [&](const Term& of, const Type& type) {
    return FillInPlace("unnest($0)", type,
                       {outer ? Fill("if(len($0) > 0, $0, [NULL])", {}, {of}) : of});
  };
  Terms columns;
  if (name == "posexplode") {
    const Term places = Fill("CAST(range(len($0)) AS INTEGER[])", {}, {list});
    columns.push_back(Named(each(places, {kInt}), "pos"));
  }
  const Term value = each(list, element);
  if (!is_map && name != "inline") {
    columns.push_back(Named(value, "col"));
    return columns;
  }
  for (const Field& field : element.fields) {
    columns.push_back(
        Named(Fill("struct_extract($0, $1)", field.type, {value, StringLiteral(field.name)}),
              field.name));
    shared_.Spend(columns.back());
  }
  return columns;
}

FileCall Translator::FileArguments(const Expr& call) {
  FileCall arguments;
  for (const Expr& argument : call.args) {
    const bool named = argument.kind == Expr::Kind::kCall && argument.path == Path{"=>"};
    if (!named && &argument != call.args.data()) {
      Invalid("after its path, read_files takes options by name, as in format => 'csv'");
    }
    const std::string name = named ? argument.args[0].text : "path";
    std::string value = Constant(named ? argument.args[1] : argument, {kString}, "read_files");
    if (!arguments.options.emplace(name, std::move(value)).second) {
      Invalid("read_files is given {} twice", name);
    }
  }
  auto path = arguments.options.extract("path");
  if (!path) Invalid("read_files needs a path, such as '/Volumes/catalog/schema/volume/folder'");
  arguments.path = std::move(path.mapped());
  return arguments;
}

Relation Translator::TableFunction(const From& from, const Scope* outer) {
  const Expr& call = from.function;
  if (call.path.size() == 1 && SameName(call.path[0], "read_files")) {
    return names_.OpenFiles(FileArguments(call), from.stream);
  }
  if (const auto columns = Generate(call, {.outer = outer}, from.outer)) {
    Relation relation{"SELECT " + JoinSql(*columns)};
    for (const Term& column : *columns)
      relation.columns.push_back({.type = column.type, .name = column.name});
    return relation;
  }
  if (call.path.size() != 1 || !SameName(call.path[0], "range")) {
    throw Error(ErrorCode::kUnsupported, "there is no table function {}", fmt::join(call.path, "."))
        .WithHint("there are read_files, range, explode, posexplode and inline");
  }
  if (call.args.empty() || call.args.size() > 4)
    Invalid("range takes an end, or a start, an end and a step");
  Terms bounds;
  for (size_t i = 0; i < call.args.size() && i < 3; ++i) {
    bounds.push_back(Literal(Constant(call.args[i], {kLong}, "range"), {kLong}));
  }
  return {"SELECT * FROM range(" + JoinSql(bounds) + ')', {{.type = {kLong}, .name = "id"}}};
}

// Returns the condition. Each pair of columns becomes one in `merged`.
Term Translator::JoinUsing(const From& join, Rows& left, Rows& right, std::vector<Column>& merged) {
  std::vector<std::string> names = join.using_names;
  for (size_t i = 0; join.natural && i < left.columns.size(); ++i) {
    const Column& column = left.columns[i];
    if (!column.hidden && !column.unstarred &&
        FindVisible(right.columns, column.value.name) != nullptr)
      names.push_back(column.value.name);
  }
  Terms tests{Literal("true", {kBoolean}), Literal("true", {kBoolean})};
  for (const std::string& name : names) {
    Column* const a = FindVisible(left.columns, name);
    Column* const b = FindVisible(right.columns, name);
    if (a == nullptr || b == nullptr)
      Invalid("USING names {}, which is not on both sides of the join", name);
    a->hidden = b->hidden = true;
    tests.push_back(Apply("=", {a->value, b->value}));
    Term value = join.join == JoinKind::kFull ? Apply("coalesce", {a->value, b->value})
                                              : (join.join == JoinKind::kRight ? b : a)->value;
    merged.push_back({.value = Named(std::move(value), a->value.name)});
  }
  return Apply("and", std::move(tests));
}

Translator::Rows Translator::Join(const From& join, const Scope* outer) {
  using enum JoinKind;
  const size_t streams = shared_.streams;
  Rows left = FromClause(join.sides[0], outer);
  const size_t streams_with_left = shared_.streams;
  Scope scope{.columns = left.columns, .outer = outer};
  Rows right = FromClause(join.sides[1], join.sides[1].lateral ? &scope : outer);
  if (join.sides[1].kind == From::Kind::kJoin) right.sql = '(' + right.sql + ')';
  const JoinKind kind = join.join;
  CheckStreamJoin(kind, streams_with_left > streams, shared_.streams > streams_with_left);
  Rows rows;
  Term condition = Literal("true", {kBoolean});
  if (join.on) {
    scope.columns.insert(scope.columns.end(), right.columns.begin(), right.columns.end());
    condition = Condition(*join.on, scope, "ON");
    // A side whose unmatched rows are returned must be read whole.
    if (kind == kInner || kind == kSemi || kind == kRight) Restrict(condition, left.columns);
    if (kind != kRight && kind != kFull) Restrict(condition, right.columns);
  } else if (join.natural || !join.using_names.empty()) {
    condition = JoinUsing(join, left, right, rows.columns);
  }
  rows.sql = kind == kInner && condition.literal == "true"
                 ? fmt::format("{} CROSS JOIN {}", left.sql, right.sql)
                 : fmt::format("{} {} JOIN {} ON {}", left.sql,
                               kJoinWords.at(static_cast<size_t>(kind)), right.sql, condition.sql);
  CheckSize(rows.sql.size());
  if (kind == kRight || kind == kFull) Pad(left.columns);
  if (kind == kLeft || kind == kFull) Pad(right.columns);
  std::ranges::move(left.columns, std::back_inserter(rows.columns));
  if (kind != kSemi && kind != kAnti)
    std::ranges::move(right.columns, std::back_inserter(rows.columns));
  if (rows.columns.size() > kMaxColumns) {
    throw Error(ErrorCode::kLimitExceeded, "a join has at most {} columns", kMaxColumns);
  }
  return rows;
}

Translator::Rows Translator::FromClause(const From& from, const Scope* outer) {
  const Nesting nesting(shared_.depth, kMaxTranslationDepth);
  if (from.kind == From::Kind::kJoin) return Join(from, outer);
  shared_.streams += from.stream ? 1 : 0;
  Relation relation = from.kind == From::Kind::kTable   ? Table(from)
                      : from.kind == From::Kind::kQuery ? Query(*from.query, outer)
                                                        : TableFunction(from, outer);
  std::vector<std::string> names = from.column_names;
  if (relation.has_metadata && !names.empty()) names.push_back(relation.columns.back().name);
  Rename(relation.columns, names, from.alias);
  return Aliased(relation, from.alias.empty() ? relation.name : Path{from.alias});
}

}  // namespace tarn::query
