#include "reverse/columns.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/json.h"
#include "delta/schema_json.h"
#include "publish/name_mapping.h"

namespace tarn::reverse {
namespace {

using delta::ColumnMapping;
using publish::NameMapping;
using publish::Storage;
using publish::StoredField;

void CheckMemberNames(const Type& type, const std::string& path) {
  if (type.kind != TypeKind::kStruct) return;
  if (type.fields.empty()) throw Error(ErrorCode::kUnsupported, "{} has no columns", path);
  std::set<std::string> names;
  for (const Field& member : type.fields) {
    if (names.insert(AsciiLower(member.name)).second) continue;
    throw Error(ErrorCode::kUnsupported,
                "{} has two columns called {}, as Delta does not tell letter cases apart", path,
                member.name)
        .WithHint("rename one of them");
  }
}

bool HasDeltaType(const Type& type) {
  if (type.IsNested() || type.kind == TypeKind::kUuid || type.kind == TypeKind::kFixed) return true;
  return type.kind != TypeKind::kUnknown && delta::PrimitiveName(type).has_value();
}

bool IsTimestamp(TypeKind kind) {
  return kind == TypeKind::kTimestamp || kind == TypeKind::kTimestampTz;
}

bool ReadsAlike(const StoredField& stored, const Type& type) {
  switch (stored.storage) {
    case Storage::kAllNull:
      return true;
    case Storage::kInt96:
      return type.kind == TypeKind::kTimestampTz;
    case Storage::kFixedLength:
      return type.kind == TypeKind::kFixed || type.kind == TypeKind::kUuid ||
             type.kind == TypeKind::kBinary;
    case Storage::kStandard:
    case Storage::kMilliseconds:
      break;
    default:
      return false;
  }
  if (type.kind == TypeKind::kVariant) {
    return stored.members.size() == 2 &&
           std::ranges::count(stored.members, "typed_value", &StoredField::name) == 0;
  }
  if (type.IsNested() || stored.type.IsNested()) return stored.type.kind == type.kind;
  const auto is_bytes = [](const Type& one) {
    return one.kind == TypeKind::kString || one.kind == TypeKind::kBinary;
  };
  return IsSameOrPromotion(stored.type, type) || (is_bytes(stored.type) && is_bytes(type)) ||
         (IsTimestamp(stored.type.kind) && IsTimestamp(type.kind)) ||
         (stored.type.kind == TypeKind::kDate && type.kind == TypeKind::kTimestamp);
}

void Find(const StoredField& stored, const Field& column, const NameMapping& mapping,
          StoredColumns& found) {
  const Type& type = column.type;
  if (!ReadsAlike(stored, type)) {
    throw Error(ErrorCode::kUnsupported, "column {} is a {} stored {}", column.name, TypeName(type),
                type.kind == TypeKind::kVariant ? "shredded" : "as " + stored.description);
  }
  if (!type.IsNested()) return;
  for (size_t i = 0; i < stored.members.size(); ++i) {
    const StoredField& member = stored.members[i];
    if (type.kind != TypeKind::kStruct) {
      Find(member, type.fields[i], mapping, found);
      continue;
    }
    const auto id = found.has_ids ? member.id : mapping.Find(column.id, member.name);
    const auto field = std::ranges::find(type.fields, id, &Field::id);
    const bool is_column = field != type.fields.end();
    found.names.push_back({column.id, is_column ? field->id : 0, member.name});
    if (!is_column) continue;
    found.ids.insert(field->id);
    Find(member, *field, mapping, found);
  }
}

// Every name that some file has.
class Names {
 public:
  explicit Names(std::span<const StoredColumns* const> files) {
    for (const StoredColumns* file : files) {
      for (const StoredColumns::Name& name : file->names) {
        by_id_[name.id].insert(name.text);
        holders_[{name.parent, AsciiLower(name.text)}].insert(name.id);
      }
    }
  }

  // The name by which each file gives the column's values, or nothing if it lacks the column.
  std::optional<std::string> Of(const Field& column, int32_t parent) {
    const std::set<std::string>& names = by_id_[column.id];
    const std::string& name = names.empty() ? column.name : *names.begin();
    const std::set<int32_t>& holders = holders_[{parent, AsciiLower(name)}];
    if (names.empty()) return holders.empty() ? name : Unused(column);
    return names.size() == 1 && holders.size() == 1 ? std::optional(name) : std::nullopt;
  }

  static std::string Unused(const Field& column) { return fmt::format("tarn-id-{}", column.id); }

 private:
  std::map<int32_t, std::set<std::string>> by_id_;
  std::map<std::pair<int32_t, std::string>, std::set<int32_t>> holders_;
};

// Also turns the types that Delta knows only as bytes into its own.
void VisitMembers(Type& type, int32_t id, const std::function<void(Field&, int32_t)>& visit) {
  if (type.kind == TypeKind::kUuid || type.kind == TypeKind::kFixed) type = {TypeKind::kBinary};
  for (Field& field : type.fields) {
    if (type.kind == TypeKind::kStruct) visit(field, id);
    VisitMembers(field.type, field.id, visit);
  }
}

// Where delta-rs does not match a struct's members by their physical names.
struct Place {
  // It goes by position if a file has as many members, of other names. With more or fewer it fails.
  bool in_map = false;
  // Beneath a list or a map that lies directly in another, it goes by the names in the schema.
  bool in_two_collections = false;
};

bool IsCollection(const Type& type) {
  return type.kind == TypeKind::kList || type.kind == TypeKind::kMap;
}

bool HasAsManyOtherMembers(const StoredColumns& file, const Field& parent) {
  std::set<std::string_view> stored;
  for (const StoredColumns::Name& name : file.names) {
    if (name.parent == parent.id) stored.insert(name.text);
  }
  const auto is_absent = [&](const Field& member) {
    return !stored.contains(member.physical_name);
  };
  const std::vector<Field>& members = parent.type.fields;
  return stored.size() == members.size() && std::ranges::any_of(members, is_absent);
}

bool IsMisread(const Field& field, Place place, std::span<const StoredColumns* const> files) {
  const Type& type = field.type;
  if (type.kind == TypeKind::kStruct) {
    const auto is_mapped = [](const Field& member) { return member.physical_name != member.name; };
    const auto differs = [&](const auto* file) { return HasAsManyOtherMembers(*file, field); };
    if (place.in_two_collections && std::ranges::any_of(type.fields, is_mapped)) return true;
    if (place.in_map && std::ranges::any_of(files, differs)) return true;
  }
  return std::ranges::any_of(type.fields, [&](const Field& child) {
    const Place inner{.in_map = place.in_map || type.kind == TypeKind::kMap,
                      .in_two_collections = place.in_two_collections ||
                                            (IsCollection(type) && IsCollection(child.type))};
    return IsMisread(child, inner, files);
  });
}

}  // namespace

void CheckColumns(const Type& columns) {
  CheckMemberNames(columns, "the table");
  VisitFields(columns, [](const Field& field, const std::string& path) {
    CheckMemberNames(field.type, "column " + path);
    if (!HasDeltaType(field.type)) {
      throw Error(ErrorCode::kUnsupported, "column {} has type {}, which Delta lacks", path,
                  TypeName(field.type))
          .WithHint("give the column another type");
    }
    if (!field.other_json.empty() && FindMember(ParseJson(field.other_json), "initial-default")) {
      throw Error(ErrorCode::kUnsupported,
                  "column {} has an initial default, for which Delta would read NULL", path)
          .WithHint("add the column without a default, and then set one");
    }
  });
}

StoredColumns::StoredColumns(const publish::FileSchema& file, const table::Layout& layout)
    : has_ids(HasAnyId(file.root)) {
  if (!has_ids && layout.name_mapping.empty()) {
    throw Error(ErrorCode::kUnsupported, "it has no field ids, and the table has no {}",
                publish::kNameMappingProperty);
  }
  Find(file.root, {.id = NameMapping::kRoot, .type = layout.columns},
       has_ids ? NameMapping() : NameMapping::Parse(layout.name_mapping), *this);
}

Mapping::Mapping(const Type& table_columns, std::span<const StoredColumns* const> files)
    : columns(table_columns) {
  Names names(files);
  std::optional<std::string> needs_id;
  VisitMembers(columns, NameMapping::kRoot, [&](Field& field, int32_t parent) {
    const std::optional<std::string> name = names.Of(field, parent);
    field.physical_name = name.value_or(Names::Unused(field));
    if (!name) needs_id = field.name;
    if (name != field.name) mode = ColumnMapping::kName;
  });
  // delta-rs also accepts mapping by id, and then goes by name.
  misleads = needs_id || IsMisread({.id = NameMapping::kRoot, .type = columns}, {}, files);
  if (!needs_id) return;
  mode = ColumnMapping::kId;
  if (std::ranges::all_of(files, &StoredColumns::has_ids)) return;
  throw Error(ErrorCode::kUnsupported,
              "only field ids tell which values belong to column {}, and some files have none",
              *needs_id)
      .WithHint("rewrite the table's files");
}

std::string Mapping::Signature(const StoredColumns& file) const {
  std::map<int32_t, std::string> held;  // so that the order of the columns is of no account
  VisitFields(columns, [&](const Field& field, const std::string&) {
    if (!file.ids.contains(field.id)) return;
    held[field.id] = fmt::format("{} {:?} {};", field.id, field.physical_name,
                                 static_cast<int>(field.type.kind));
  });
  std::string text;
  for (const auto& [id, column] : held) text += column;
  return text;
}

}  // namespace tarn::reverse
