#include "iceberg/layout_editor.h"

#include <map>
#include <unordered_set>
#include <utility>

namespace tarn::iceberg {
namespace {

bool Set(int32_t& id, int32_t value) { return std::exchange(id, value) != value; }

template <typename T, typename IdOf>
bool Remove(std::vector<T>& items, IdOf id_of, const std::vector<int32_t>& ids, int32_t in_use,
            std::string_view noun) {
  const std::unordered_set<int32_t> doomed(ids.begin(), ids.end());
  Require(!doomed.contains(in_use), "Cannot remove the {}", noun);
  return std::erase_if(items, [&](const T& t) { return doomed.contains(std::invoke(id_of, t)); });
}

// Field ids play no part, as in Java.
bool PartitionAlike(const PartitionSpec& a, const PartitionSpec& b) {
  return std::ranges::equal(a.fields, b.fields, [](const auto& x, const auto& y) {
    return x.source_id == y.source_id && x.transform == y.transform && x.name == y.name;
  });
}

// From format 2 a field keeps its id from spec to spec, and a new field gets an unused one.
void AssignFieldIds(PartitionSpec& spec, const TableMetadata& table) {
  std::map<std::pair<int32_t, std::string_view>, int32_t> known;
  for (const PartitionSpec& old : table.partition_specs) {
    for (const PartitionField& f : old.fields) known[{f.source_id, f.transform}] = f.field_id;
  }
  int32_t last_id = table.last_partition_id;
  for (PartitionField& field : spec.fields) {
    const auto found = known.find({field.source_id, field.transform});
    Require(last_id < std::numeric_limits<int32_t>::max(), "no partition field id is left");
    field.field_id = found == known.end() ? ++last_id : found->second;
  }
}

// Engines merge the specs by field id, and fail if one id has two meanings.
void CheckFieldIds(const PartitionSpec& spec, const TableMetadata& table) {
  std::unordered_map<int32_t, const PartitionField*> by_id;
  for (const PartitionField& field : spec.fields) {
    Require(
        table.format_version > 1 || field.field_id == kFirstPartitionFieldId + std::ssize(by_id),
        "Spec does not use sequential IDs that are required in v1");
    by_id[field.field_id] = &field;
  }
  for (const PartitionSpec& old_spec : table.partition_specs) {
    for (const PartitionField& old : old_spec.fields) {
      const auto found = by_id.find(old.field_id);
      if (found == by_id.end()) continue;
      const PartitionField& field = *found->second;
      const bool is_void = old.transform == "void" || field.transform == "void";
      Require(old.source_id == field.source_id && (is_void || old.transform == field.transform),
              "partition field '{}' has id {}, which spec {} gave to '{}'", field.name,
              field.field_id, old_spec.spec_id, old.name);
    }
  }
}

}  // namespace

void LayoutEditor::Touch() {
  budget_.Spend();
  touched_ = true;
}

const ColumnIndex& LayoutEditor::CurrentColumns() {
  Require(!table_.schemas.empty(), "a schema must be added before a spec or a sort order");
  if (!current_columns_) current_columns_.emplace(table_.CurrentSchema());
  return *current_columns_;
}

bool LayoutEditor::Apply(const update::AddSchema& update) {
  Touch();
  const int32_t last_column_id =
      std::max({table_.last_column_id, CheckSchema(update.schema, table_.format_version),
                update.last_column_id.value_or(0)});
  Require(last_column_id <= kMaxColumnId, "'last-column-id' is above {}", kMaxColumnId);
  const size_t count = table_.schemas.size();
  last_schema_id_ = FindOrAddSchema(update.schema, table_.schemas);
  return Set(table_.last_column_id, last_column_id) || table_.schemas.size() != count;
}

bool LayoutEditor::Apply(const update::SetCurrentSchema& update) {
  Touch();
  const int32_t id = ResolveId(update.schema_id, last_schema_id_, "schema");
  Require(table_.FindSchema(id) != nullptr, "Cannot set current schema to unknown schema: {}", id);
  current_columns_.reset();
  return Set(table_.current_schema_id, id);
}

bool LayoutEditor::Apply(const update::RemoveSchemas& update) {
  Touch();
  return Remove(table_.schemas, SchemaIdOf, update.schema_ids, table_.current_schema_id,
                "current schema");
}

bool LayoutEditor::Apply(const update::AddSpec& update) {
  Touch();
  PartitionSpec spec = update.spec;
  if (!update.has_field_ids && table_.format_version > 1) AssignFieldIds(spec, table_);
  CheckSpec(spec, CurrentColumns(), Standing::kNew);
  for (const PartitionSpec& old : table_.partition_specs) {
    if (!PartitionAlike(old, spec)) continue;
    last_spec_id_ = old.spec_id;
    return false;
  }
  CheckFieldIds(spec, table_);
  for (const PartitionField& field : spec.fields) {
    table_.last_partition_id = std::max(table_.last_partition_id, field.field_id);
  }
  last_spec_id_ = spec.spec_id = NextId(table_.partition_specs, &PartitionSpec::spec_id, 0);
  table_.partition_specs.push_back(std::move(spec));
  return true;
}

bool LayoutEditor::Apply(const update::SetDefaultSpec& update) {
  Touch();
  const int32_t id = ResolveId(update.spec_id, last_spec_id_, "spec");
  Require(table_.FindSpec(id) != nullptr, "Cannot set default spec to unknown spec: {}", id);
  return Set(table_.default_spec_id, id);
}

bool LayoutEditor::Apply(const update::RemovePartitionSpecs& update) {
  Touch();
  return Remove(table_.partition_specs, &PartitionSpec::spec_id, update.spec_ids,
                table_.default_spec_id, "default partition spec");
}

bool LayoutEditor::Apply(const update::AddSortOrder& update) {
  Touch();
  SortOrder order = update.order;
  order.order_id = order.fields.empty() ? 0 : NextId(table_.sort_orders, &SortOrder::order_id, 1);
  CheckSortOrder(order, CurrentColumns(), Standing::kNew);
  const auto old = std::ranges::find(table_.sort_orders, order.fields, &SortOrder::fields);
  const bool is_new = old == table_.sort_orders.end();
  last_order_id_ = is_new ? order.order_id : old->order_id;
  if (is_new) table_.sort_orders.push_back(std::move(order));
  return is_new;
}

bool LayoutEditor::Apply(const update::SetDefaultSortOrder& update) {
  Touch();
  const int32_t id = ResolveId(update.order_id, last_order_id_, "sort order");
  if (std::ranges::count(table_.sort_orders, id, &SortOrder::order_id) == 0) {
    // The specification reserves 0 for the unsorted order, whether or not it is listed.
    Require(id == 0, "Cannot set default sort order to unknown order: {}", id);
    table_.sort_orders.emplace_back();
  }
  return Set(table_.default_sort_order_id, id);
}

void LayoutEditor::Finish() {
  if (touched_) CheckLayout(table_);
}

}  // namespace tarn::iceberg
