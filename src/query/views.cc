#include "query/views.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "base/split.h"
#include "query/casts.h"

namespace tarn::query {
namespace {

constexpr std::string_view kDialect = "spark";
constexpr std::string_view kQueryNames = "spark.query-column-names";

void AssignIds(Type& type, int32_t& last_id) {
  for (Field& field : type.fields) {
    field.id = ++last_id;
    field.physical_name = field.other_json = "";
    field.required = type.kind == TypeKind::kMap && &field == type.fields.data();
  }
  for (Field& field : type.fields) AssignIds(field.type, last_id);
}

[[noreturn]] void Stale(std::string_view problem) {
  throw Error(ErrorCode::kConflict, "{}", problem)
      .WithHint("its tables have changed: replace the view");
}

// By name where that is known and tells the columns apart, or else by place.
size_t PlaceOf(size_t column, const Terms& given, const ViewText& view) {
  if (view.query_names.size() == view.columns.fields.size()) {
    const std::string& name = view.query_names[column];
    const auto named = [&](const Term& term) { return SameName(term.name, name); };
    const auto count = std::ranges::count_if(given, named);
    if (count == 1) return static_cast<size_t>(std::ranges::find_if(given, named) - given.begin());
    // Engines differ in what they call an expression, but not a column.
    if (count == 0 && given.size() != view.columns.fields.size())
      Stale("it no longer has the column " + name);
    if (count == 0 && given[column].origin) Stale("it no longer has the column " + name);
  }
  if (column >= given.size()) Stale("it has fewer columns than it had");
  return column;
}

}  // namespace

ViewText TextOf(const iceberg::ViewMetadata& metadata) {
  const iceberg::ViewVersion& version = metadata.CurrentVersion();
  const auto& texts = version.representations;
  const auto text = std::ranges::find_if(
      texts, [](const auto& each) { return SameName(each.dialect, kDialect); });
  if (text == texts.end()) {
    throw Error(
        ErrorCode::kUnsupported, "its query is in the dialect {}, and Tarn reads only Spark's",
        fmt::join(texts | std::views::transform(&iceberg::ViewRepresentation::dialect), ", "))
        .WithHint("query it with that engine, or create it again with `tarn sql`");
  }
  ViewText view{text->sql, version.default_catalog.value_or(""), version.default_namespace};
  for (const auto& schema : metadata.schemas) {
    if (schema->schema_id == version.schema_id) view.columns = schema->columns;
  }
  if (view.columns.fields.empty()) throw Error(ErrorCode::kCorrupt, "it has no columns");
  view.query_names =
      SplitAll<std::string>(Lookup(metadata.properties, kQueryNames).value_or(""), ',');
  return view;
}

iceberg::ViewDefinition DefinitionOf(ViewText view, StringMap properties) {
  int32_t last_id = 0;
  AssignIds(view.columns, last_id);
  for (std::string& name : view.query_names) std::ranges::replace(name, ',', ' ');
  properties[std::string(kQueryNames)] = fmt::to_string(fmt::join(view.query_names, ","));
  return {.schema = {.columns = std::move(view.columns)},
          .version = {.version_id = 1,
                      .summary = {{"engine-name", "tarn"}},
                      .representations = {{.sql = std::move(view.sql),
                                           .dialect = std::string(kDialect)}},
                      .default_catalog =
                          view.catalog.empty() ? std::nullopt : std::optional(view.catalog),
                      .default_namespace = std::move(view.space)},
          .properties = std::move(properties)};
}

Relation Conform(Translator& translator, const Relation& rows, const ViewText& view) {
  return translator.Reshaped(rows, [&](const Terms& given) {
    Terms columns;
    for (const Field& field : view.columns.fields) {
      const Term& value = given[PlaceOf(columns.size(), given, view)];
      const auto common = CommonType(value.type, field.type);
      if (!common || !SameType(*common, field.type)) {
        Stale(fmt::format("its column {} was {}, and is now {}", field.name, TypeText(field.type),
                          TypeText(value.type)));
      }
      columns.emplace_back(Cast(value, field.type)).name = field.name;
    }
    return columns;
  });
}

}  // namespace tarn::query
