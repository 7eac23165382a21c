#include "query/new_rows.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <span>

#include "delta/column_references.h"
#include "engine/nested_sql.h"
#include "engine/scan.h"
#include "engine/sql_text.h"
#include "engine/variants.h"
#include "query/conform.h"
#include "query/row_changes.h"
#include "query/store_value.h"

namespace tarn::query {
namespace {

// The settings, by the field that each sets.
class Settings {
 public:
  Settings(const Target& target, const std::vector<Setting>& settings, bool may_nest) {
    for (const Setting& setting : settings) Add(target, setting, may_nest);
  }

  const GivenValue* Find(const Field& field) const {
    const auto found = values_.find(field.id);
    return found == values_.end() ? nullptr : found->second;
  }
  bool HasWithin(const Field& field) const { return parents_.contains(field.id); }

 private:
  void Add(const Target& target, const Setting& setting, bool may_nest) {
    std::span path(setting.column);
    if (path.size() > 1 && AsciiLower(path[0]) == AsciiLower(target.alias)) path = path.subspan(1);
    const auto refuse = [&](std::string_view problem) {
      return Error(ErrorCode::kInvalidArgument, "cannot set {}: {}", fmt::join(path, "."), problem);
    };
    const Field* field = &ColumnNamed(target.snapshot.layout(), path[0]);
    for (const std::string& name : path.subspan(1)) {
      if (!may_nest || !setting.value) throw refuse("only a whole column can be given here");
      if (Find(*field) != nullptr) throw refuse("it is set twice");
      parents_.insert(field->id);
      field = FindMember(field->type, name);
      if (field == nullptr) throw refuse("there is no such field of a struct");
    }
    if (HasWithin(*field) || !values_.emplace(field->id, &setting.value).second) {
      throw refuse("it is set twice");
    }
  }

  std::map<int32_t, const GivenValue*> values_;
  std::set<int32_t> parents_;
};

Term NewValue(Query& query, const Settings& settings, const std::vector<Input>& inputs,
              const Field& field, const std::string& old) {
  if (const GivenValue* value = settings.Find(field)) return query.TypedExpression(**value, inputs);
  if (!settings.HasWithin(field)) return {old, field.type};
  // Setting a field of a NULL struct makes a struct, as in Databricks.
  Type type = field.type;
  std::vector<std::string> members;
  for (Field& member : type.fields) {
    Term value = NewValue(query, settings, inputs, member, engine::MemberOf(old, member.name));
    members.push_back(engine::QuoteName(member.name) + " := " + value.sql);
    member.type = std::move(value.type);
  }
  return {fmt::format("struct_pack({})", fmt::join(members, ", ")), type};
}

// The column of the old row from which what is not set is kept. A rule cannot read a sealed one.
std::string KeptColumn(const table::Layout& layout, const Field& column) {
  const auto reads_it = [&](std::string_view rule) {
    return std::ranges::any_of(delta::ColumnReferences(rule),
                               [&](const auto& path) { return SameName(path[0], column.name); });
  };
  const bool sealed =
      engine::HasVariant(column.type) &&
      std::ranges::none_of(layout.constraints, [&](auto& rule) { return reads_it(rule.second); }) &&
      std::ranges::none_of(layout.column_rules,
                           [&](auto& rules) { return reads_it(rules.second.generated_as); });
  return sealed ? SealedColumn(column) : engine::QuoteName(column.name);
}

}  // namespace

std::string SelectNewRows(Query& query, const Target& target, const std::vector<Setting>& settings,
                          const NewRows& rows) {
  const table::Layout& layout = target.snapshot.layout();
  const Settings set(target, settings, rows.replaces);
  const std::string alias = engine::QuoteName(target.alias);
  // A first column that fills none, as all the others may be left to their defaults.
  std::vector<std::string> values{"NULL"};
  Type columns{.kind = TypeKind::kStruct, .fields = {{}}};
  Matching matching{.by_name = true, .columns = {""}};
  for (const Field& column : layout.columns.fields) {
    const GivenValue* given = set.Find(column);
    const bool kept = rows.replaces && RulesOf(layout, column).generated_as.empty();
    if (given != nullptr ? !given->has_value() : !kept) continue;
    Term value =
        NewValue(query, set, rows.inputs, column, alias + '.' + KeptColumn(layout, column));
    values.push_back(fmt::format("{} AS __tarn_v{}", value.sql, values.size()));
    columns.fields.push_back({.type = std::move(value.type)});
    matching.columns.push_back(column.name);
  }
  if (rows.replaces) {
    matching.carried = engine::kRowIdColumn;
    values.push_back(alias + '.' + matching.carried);
  }
  return Conform(query, layout,
                 fmt::format("SELECT {} FROM {}", fmt::join(values, ", "), rows.from), columns,
                 matching);
}

}  // namespace tarn::query
