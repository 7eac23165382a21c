#include "publish/layout.h"

#include <algorithm>
#include <set>

#include "base/error.h"

namespace tarn::publish {
namespace {

// Some writers allow two columns whose names differ only in case.
bool HasTwin(const Field& field, const Type& parent) {
  const auto folded = [](const Field& other) { return AsciiLower(other.physical_name); };
  return std::ranges::count(parent.fields, folded(field), folded) > 1;
}

class IdAssigner {
 public:
  IdAssigner(NameMapping& names, LayoutPlan& plan) : names_(names), plan_(plan) {}

  // Parents come before their members, which is the order in which Delta gives ids when column
  // mapping is turned on. So that step usually keeps the ids, and the history.
  void Assign(Type& parent, int32_t parent_id, const std::string& prefix) {
    for (Field& field : parent.fields) {
      if (!plan_.conflicting_column.empty()) return;
      if (!AssignOne(field, parent, parent_id)) plan_.conflicting_column = prefix + field.name;
      Assign(field.type, field.id, prefix + field.name + ".");
    }
  }

 private:
  bool AssignOne(Field& field, const Type& parent, int32_t parent_id) {
    if (field.id >= kFirstMintedId) {
      throw Error(ErrorCode::kLimitExceeded, "column {} has the id {}, and the limit is {}",
                  field.name, field.id, kFirstMintedId - 1)
          .WithHint("rewrite the table, so that Delta numbers its columns afresh");
    }
    const std::string& name = field.physical_name;
    const std::optional<int32_t> similar = names_.FindInAnyCase(parent_id, name);
    std::optional<int32_t> known = names_.Find(parent_id, name);
    if (!known && similar && !HasTwin(field, parent)) known = similar;
    if (!known && names_.HasId(field.id)) return false;
    if (field.id == 0) field.id = known ? *known : NewId(parent);
    if (known && known != field.id) return false;
    if (similar) plan_.known_ids.push_back(field.id);
    return names_.Add(parent_id, name, field.id) && used_.insert(field.id).second;
  }

  int32_t NewId(const Type& parent) const {
    return parent.kind == TypeKind::kStruct ? names_.NextLowId() : names_.NextMintedId();
  }

  NameMapping& names_;
  LayoutPlan& plan_;
  std::set<int32_t> used_;
};

struct Place {
  std::string prefix;
  bool may_be_required = true;
  bool may_be_unknown = false;
};

// Returns false if nothing is left of `type`.
//
// Delta does not enforce NOT NULL within lists and maps, and a field beneath a null struct reads as
// null, so a promise that such a field is required would let readers prune wrongly.
bool Convert(Type& type, const Place& place, std::vector<std::string>& omitted) {
  if (!type.IsNested()) return type.kind != TypeKind::kUnknown || place.may_be_unknown;
  const bool is_struct = type.kind == TypeKind::kStruct;
  std::vector<Field> kept;
  for (Field& field : type.fields) {
    const bool is_key = type.kind == TypeKind::kMap && field.name == "key";
    const bool promised = field.required && is_struct && place.may_be_required &&
                          field.type.kind != TypeKind::kUnknown;
    field.required = is_key || promised;
    field.physical_name.clear();
    const Place inner{.prefix = place.prefix + field.name + ".",
                      .may_be_required = promised,
                      .may_be_unknown = place.may_be_unknown && is_struct};
    if (Convert(field.type, inner, omitted)) {
      kept.push_back(std::move(field));
    } else if (is_struct) {
      omitted.push_back(place.prefix + field.name);
    } else {
      return false;
    }
  }
  type.fields = std::move(kept);
  return !type.fields.empty();
}

}  // namespace

Layout::Layout(delta::Definition table, Type columns_with_ids)
    : definition(std::move(table)),
      columns(std::move(columns_with_ids)),
      stats_fields(delta::StatsFields(columns, definition)),
      stats_parser(definition) {
  for (const Field* field : stats_fields) {
    metrics_columns.push_back({.id = field->id, .type = &field->type});
  }
  for (const size_t position : definition.partition_columns) {
    partition_types.push_back(columns.fields[position].type);
  }
}

LayoutPlan PlanLayout(delta::Definition definition, NameMapping& names) {
  LayoutPlan plan;
  Type columns = definition.columns;
  IdAssigner(names, plan).Assign(columns, NameMapping::kRoot, "");
  if (plan.conflicting_column.empty()) {
    plan.layout = std::make_shared<Layout>(std::move(definition), std::move(columns));
  }
  return plan;
}

Type IcebergColumns(const Layout& layout, int format_version, std::vector<std::string>& omitted) {
  Type columns = layout.columns;
  Convert(columns, {.may_be_unknown = format_version >= 3}, omitted);
  return columns;
}

}  // namespace tarn::publish
