#include "derived/refresh_columns.h"

#include <algorithm>

#include "query/conform.h"
#include "query/data_type.h"
#include "query/store_value.h"
#include "query/term.h"

namespace tarn::derived {
namespace {

using table::ColumnDefinition;
namespace edit = table::edit;

constexpr const char* kMappingProperty = "delta.columnMapping.mode";

bool IsUntyped(const ColumnDefinition& column) {
  return column.field.type.kind == TypeKind::kUnknown;
}

// Without column mapping, Delta's readers refuse such a name.
bool NeedsMapping(const Field& field) {
  return field.name.find_first_of(" ,;{}()\n\t=") != std::string::npos ||
         std::ranges::any_of(field.type.fields, NeedsMapping);
}

// A source's rules are not the table's: an outer join may put NULL anywhere.
Field Loosened(const Field& field, bool is_map_key = false) {
  Field loose{.name = field.name, .type = field.type, .required = is_map_key};
  for (bool is_key = loose.type.kind == TypeKind::kMap; Field& member : loose.type.fields) {
    member = Loosened(member, std::exchange(is_key, false));
  }
  return loose;
}

// Gives a declared type the fields that a stream's value has besides.
void Extend(Type& declared, const Type& given) {
  if (!MatchesByName(declared, given)) return;
  for (const Field& member : given.fields) {
    if (const Field* own = FindPart(declared, member.name)) {
      Extend(declared.fields[own - declared.fields.data()].type, member.type);
    } else {
      declared.fields.push_back(Loosened(member));
    }
  }
}

// True if `own` is of the declared type, but for fields that it has gained.
bool HasGrownFrom(const Type& own, const Type& declared) {
  if (own.kind != declared.kind || !own.IsNested()) return query::SameType(own, declared);
  return std::ranges::all_of(declared.fields, [&](const Field& member) {
    const Field* part = FindPart(own, member.name);
    return part == nullptr || HasGrownFrom(part->type, member.type);
  });
}

void AddMissing(const Type& has, const Field& wanted, table::ColumnPath& parent,
                std::vector<table::Edit>& edits) {
  const Field* own = FindPart(has, wanted.name);
  if (own == nullptr) {
    edits.emplace_back(edit::AddColumn{parent, {.field = Loosened(wanted)}});
  } else if (own->type.kind == wanted.type.kind) {
    parent.push_back(own->name);
    for (const Field& member : wanted.type.fields) AddMissing(own->type, member, parent, edits);
    parent.pop_back();
  }
}

}  // namespace

const Field* FindPart(const Type& parent, std::string_view name) {
  if (parent.kind == TypeKind::kStruct) return query::FindMember(parent, name);
  // A map's value is its last member, as a list's element is.
  return name == "key" ? &parent.fields.front() : &parent.fields.back();
}

bool MatchesByName(const Type& column, const Type& value) {
  return column.kind == value.kind && std::ranges::any_of(value.fields, [&](const Field& member) {
           return FindPart(column, member.name) != nullptr;
         });
}

// A stream's columns may grow, so those that have types go by name. A view's go by name if they
// can, as an item such as count(*) has none.
Type NamedColumns(const RefreshDefinition& definition, Type columns) {
  const std::vector<ColumnDefinition>& declared = definition.table.columns;
  const auto is_declared = [&](const Field& field) {
    return std::ranges::any_of(declared, [&](const auto& column) {
      return query::SameName(column.field.name, field.name);
    });
  };
  const bool are_as_many = declared.size() == columns.fields.size();
  if (std::ranges::any_of(declared, IsUntyped) ||
      (definition.IsView() && are_as_many && !std::ranges::all_of(columns.fields, is_declared))) {
    if (!are_as_many) {
      query::Invalid("{} columns are named, and the query has {}", declared.size(),
                     columns.fields.size());
    }
    for (size_t i = 0; i < declared.size(); ++i) columns.fields[i].name = declared[i].field.name;
  }
  return columns;
}

table::Definition TableFor(const RefreshDefinition& definition, const Type& columns) {
  table::Definition table = definition.table;
  Type declared{.kind = TypeKind::kStruct};
  for (ColumnDefinition& column : table.columns) {
    const Field* given = query::FindMember(columns, column.field.name);
    if (given != nullptr && IsUntyped(column)) column.field.type = Loosened(*given).type;
    if (given != nullptr && !definition.IsView()) Extend(column.field.type, given->type);
    declared.fields.push_back(column.field);
  }
  for (const Field& field : columns.fields) {
    if (query::FindMember(declared, field.name) == nullptr) {
      table.columns.push_back({.field = Loosened(field)});
    }
  }
  if (definition.format == table::Format::kDelta &&
      std::ranges::any_of(table.columns, NeedsMapping, &ColumnDefinition::field)) {
    table.properties.emplace(kMappingProperty, "name");
  }
  return table;
}

bool KeepsColumns(const table::Layout& layout, const table::Definition& wanted, bool exactly) {
  const auto is_same = [](const Field& own, const ColumnDefinition& column) {
    return own.name == column.field.name &&
           query::DataTypeName(own.type) == query::DataTypeName(column.field.type);
  };
  if (exactly) return std::ranges::equal(layout.columns.fields, wanted.columns, is_same);
  return std::ranges::all_of(layout.columns.fields, [&](const Field& own) {
    return std::ranges::any_of(wanted.columns, std::bind_front(is_same, own));
  });
}

void CheckDeclaration(const table::Layout& layout, const table::Definition& declared) {
  for (const ColumnDefinition& column : declared.columns) {
    const Field* own = query::FindMember(layout.columns, column.field.name);
    if (own == nullptr || IsUntyped(column)) continue;
    table::ColumnRules rules = column.rules;
    if (layout.format == table::Format::kIceberg) rules.narrow_type.clear();
    if (HasGrownFrom(own->type, column.field.type) && own->required == column.field.required &&
        query::RulesOf(layout, *own) == rules) {
      continue;
    }
    throw Error(ErrorCode::kInvalidArgument,
                "a streaming table that keeps its rows keeps the type and rules of its column {}",
                own->name)
        .WithHint(
            "SHOW CREATE TABLE shows them, and CREATE OR REPLACE STREAMING TABLE makes it again "
            "from its sources");
  }
}

std::vector<table::Edit> Additions(const table::Layout& layout, const table::Definition& wanted) {
  std::vector<table::Edit> edits;
  table::ColumnPath path;
  for (const ColumnDefinition& column : wanted.columns) {
    if (query::FindMember(layout.columns, column.field.name) == nullptr) {
      edits.emplace_back(edit::AddColumn{.column = column});
    } else {
      AddMissing(layout.columns, column.field, path, edits);
    }
  }
  const auto mapping = Lookup(wanted.properties, kMappingProperty);
  if (!edits.empty() && mapping && !layout.properties.contains(kMappingProperty)) {
    edits.insert(edits.begin(),
                 edit::SetProperties{StringMap{{kMappingProperty, std::string(*mapping)}}});
  }
  return edits;
}

std::vector<table::Edit> Redeclaration(const table::Layout& layout, const table::Definition& before,
                                       const table::Definition& after) {
  std::vector<table::Edit> edits;
  edit::UnsetProperties unset;
  for (const auto& [key, value] : before.properties) {
    // Its files cannot do without their mapping, and a key such as format-version is no property.
    if (after.properties.contains(key) || key == kMappingProperty) continue;
    if (layout.properties.contains(key)) unset.keys.push_back(key);
  }
  if (!unset.keys.empty()) edits.emplace_back(std::move(unset));
  if (!std::ranges::includes(before.properties, after.properties) &&
      !std::ranges::includes(layout.properties, after.properties)) {
    edits.emplace_back(edit::SetProperties{after.properties});
  }
  if (before.cluster_by != after.cluster_by)
    edits.emplace_back(edit::SetClustering{after.cluster_by});
  return edits;
}

}  // namespace tarn::derived
