#include "derived/refresh_values.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <vector>

#include "derived/refresh_columns.h"
#include "engine/nested_sql.h"
#include "engine/sql_text.h"
#include "query/casts.h"
#include "query/conform.h"

namespace tarn::derived {
namespace {

using Sql = std::string;

bool IsDeclaredWithType(const RefreshDefinition& definition, const Field& own) {
  return std::ranges::any_of(definition.table.columns, [&](const table::ColumnDefinition& column) {
    return query::SameName(column.field.name, own.name) &&
           column.field.type.kind != TypeKind::kUnknown;
  });
}

// For one column.
class Fitter {
 public:
  explicit Fitter(bool is_declared) : is_declared_(is_declared) {}

  // Adds to `from` the fields that it gives the value.
  Sql Fit(const std::string& path, const Sql& value, Type& from, const Type& to) const {
    if (!MatchesByName(to, from)) return Unrounded(path, value, from, to);
    bool same = true;
    const auto part = [&](size_t i) {
      return [&, i](const Sql& item) {
        Field& member = from.fields[i];
        const Field* own = FindPart(to, member.name);
        Sql fitted =
            own == nullptr ? item : Fit(path + '.' + own->name, item, member.type, own->type);
        same &= fitted == item;
        return fitted;
      };
    };
    Sql rebuilt;
    if (to.kind == TypeKind::kList) {
      rebuilt = engine::MapElements(value, part(0));
    } else if (to.kind == TypeKind::kMap) {
      rebuilt = engine::MapEntries(value, part(0), part(1));
    } else {
      std::vector<engine::Member> members;
      for (const Field& member : from.fields) {
        members.push_back(
            {member.name, part(members.size())(engine::MemberOf(value, member.name))});
      }
      for (const Field& own : to.fields) {
        if (FindPart(from, own.name) != nullptr) continue;
        from.fields.push_back(own);
        members.push_back({own.name, engine::SqlValue(own.type, {})});
        same = false;
      }
      rebuilt = engine::RebuildStruct(value, members);
    }
    return same ? value : rebuilt;
  }

 private:
  Sql Unrounded(const std::string& path, const Sql& value, const Type& from, const Type& to) const {
    const auto both = [&](bool (*test)(const Type&)) { return test(from) && test(to); };
    if (!(both(query::IsNumeric) || both(query::IsDatetime)) || IsSameOrPromotion(from, to) ||
        (is_declared_ && !query::IsIntegral(to))) {
      return value;
    }
    const query::Term stored = query::Cast({value, from}, to, query::OnFailure::kNull);
    const std::string end = fmt::format(
        " does not fit column {}, which is {}; CAST it, or {}", path, query::DataTypeName(to),
        is_declared_ ? "declare another type with CREATE OR REPLACE STREAMING TABLE"
                     : "have REFRESH ... FULL make the column anew");
    return engine::FailIf(
        fmt::format("({}) IS DISTINCT FROM ({})",
                    query::Cast(stored, from, query::OnFailure::kNull).sql, value),
        fmt::format("'the value ' || {}::VARCHAR || {}", value, engine::QuoteString(end)), value);
  }

  const bool is_declared_;
};

}  // namespace

std::string Fitted(query::Query& query, const RefreshDefinition& definition,
                   const table::Layout& layout, std::string_view select, const Type& columns,
                   std::string_view carried) {
  const query::Matching matching{.by_name = true, .carried = std::string(carried)};
  if (definition.IsView()) return Conform(query, layout, select, columns, matching);
  Type fitted = columns;
  std::vector<std::string> names;
  std::vector<Sql> values;
  for (Field& column : fitted.fields) {
    const Field& own = query::ColumnNamed(layout, column.name);
    names.push_back(fmt::format("__tarn_f{}", names.size()));
    values.push_back(Fitter(IsDeclaredWithType(definition, own))
                         .Fit(own.name, names.back(), column.type, own.type));
  }
  if (!carried.empty()) values.emplace_back(carried);
  return Conform(query, layout,
                 fmt::format("SELECT {} FROM ({}) AS __tarn_new({})", fmt::join(values, ", "),
                             select, fmt::join(names, ", ")),
                 fitted, matching);
}

}  // namespace tarn::derived
