#include "query/system_scan.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "engine/sql_text.h"
#include "query/data_type.h"
#include "schema/value_text.h"

namespace tarn::query {
namespace {

constexpr size_t kChunkBytes = size_t{8} << 20;

void Number(Type& type, int32_t& last_id) {
  for (Field& field : type.fields) {
    field.id = ++last_id;
    Number(field.type, last_id);
  }
}

Type ParseColumns(std::string_view text) {
  const StringMap no_parameters;
  Cursor cursor({.text = text}, no_parameters);
  Type columns{.kind = TypeKind::kStruct};
  do {
    Field& column = columns.fields.emplace_back(Field{.name = cursor.Name()});
    column.type =
        cursor.AtEnd() || cursor.Sees(",") ? Type{TypeKind::kString} : ParseDataType(cursor).type;
  } while (cursor.Accept(","));
  int32_t last_id = 0;
  Number(columns, last_id);
  return columns;
}

const SystemTable* FindSystemTable(const catalog::RelationName& name) {
  if (name.space.levels.size() != 1) return nullptr;
  const std::string schema = catalog::FoldName(name.space.levels.front());
  const bool describes = schema == catalog::kInformationSchema;
  if (!describes && name.space.catalog != catalog::kSystemCatalog) return nullptr;
  const auto tables = describes ? InformationSchema() : SystemCatalog();
  const std::string wanted = (describes ? "" : schema + '.') + catalog::FoldName(name.name);
  const auto found = std::ranges::find(tables, wanted, &SystemTable::name);
  return found == tables.end() ? nullptr : &*found;
}

}  // namespace

std::optional<Type> FindSystemColumns(const catalog::RelationName& name) {
  const SystemTable* table = FindSystemTable(name);
  return table == nullptr ? std::nullopt : std::optional(ParseColumns(table->columns));
}

std::string PrepareSystemTable(catalog::Catalog& catalog, catalog::Caller& caller,
                               const catalog::RelationName& name, engine::Worker& worker,
                               const Predicate& filter) {
  const SystemTable* table = FindSystemTable(name);
  if (name.space.catalog != catalog::kSystemCatalog) {
    const auto owner = catalog::Securable::Of(catalog::NamespaceName{name.space.catalog});
    catalog.access().Authorize(caller, catalog::Action::kBrowse, owner);
    if (!catalog.FindCatalog(name.space.catalog)) ThrowMissing(owner);
  }
  SystemScan scan(catalog, caller, name.space.catalog, *table, worker, filter);
  table->fill(scan);
  return scan.Finish();
}

SystemScan::SystemScan(catalog::Catalog& catalog, catalog::Caller& caller, std::string catalog_name,
                       const SystemTable& table, engine::Worker& worker, const Predicate& filter)
    : catalog_(catalog),
      caller_(caller),
      catalog_name_(std::move(catalog_name)),
      table_(table),
      worker_(worker),
      layout_{.columns = ParseColumns(table.columns)},
      pruner_(filter, layout_) {}

bool SystemScan::Allows(catalog::Action action, const catalog::Securable& object) const {
  return catalog_.access().Allows(caller_, action, object);
}

bool SystemScan::Wants(std::string_view column, const table::ValueRange& range) const {
  const table::ValueRange anything;
  std::vector<const table::ValueRange*> ranges;
  for (const int32_t id : pruner_.stats_fields()) {
    ranges.push_back(FindField(layout_.columns, id)->name == column ? &range : &anything);
  }
  return pruner_.MayMatch(table::KnownRanges{.columns = ranges});
}

bool SystemScan::Wants(std::string_view column, const std::string& value) const {
  return Wants(column, table::ValueRange::Of(Value(value)));
}

void SystemScan::Add(engine::TextRow row) {
  for (const auto& cell : row) bytes_ += sizeof(cell) + (cell ? cell->size() : 0);
  rows_.push_back(std::move(row));
  if (bytes_ >= kChunkBytes) Send();
}

void SystemScan::Send() {
  const Type added =
      table_.added_columns.empty() ? layout_.columns : ParseColumns(table_.added_columns);
  std::vector<engine::TextColumn> columns;
  columns.reserve(added.fields.size());
  for (const Field& field : added.fields)
    columns.push_back({field.name, engine::SqlType(field.type)});
  chunks_.push_back("SELECT * FROM " + worker_.Supply(columns, rows_));
  rows_.clear();
  bytes_ = 0;
}

std::string SystemScan::Finish() {
  if (!rows_.empty() || chunks_.empty()) Send();
  std::string rows = fmt::to_string(fmt::join(chunks_, " UNION ALL "));
  return table_.select.empty() ? rows : fmt::format(fmt::runtime(table_.select), '(' + rows + ')');
}

std::optional<std::string> TimeCell(std::optional<int64_t> ms) {
  return ms ? std::optional(FormatTimestamp(*ms * 1000) + 'Z') : std::nullopt;
}

std::optional<std::string> NumberCell(std::optional<int64_t> number) {
  return number ? std::optional(std::to_string(*number)) : std::nullopt;
}

std::optional<std::string> UnlessEmpty(std::string text) {
  return text.empty() ? std::nullopt : std::optional(std::move(text));
}

}  // namespace tarn::query
