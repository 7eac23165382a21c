#include "publish/verdict.h"

#include <algorithm>
#include <unordered_set>

#include "base/error.h"

namespace tarn::publish {
namespace {

bool IsTimestamp(TypeKind kind) {
  return kind == TypeKind::kTimestamp || kind == TypeKind::kTimestampTz;
}
bool IsBytes(TypeKind kind) { return kind == TypeKind::kString || kind == TypeKind::kBinary; }

// The members of a variant are its encoding, and have no ids.
bool IsVariant(const StoredField& field) {
  const auto has = [&](std::string_view name) {
    return std::ranges::any_of(field.members, [&](const StoredField& member) {
      return member.name == name && !member.id;
    });
  };
  return field.type.kind == TypeKind::kStruct && has("metadata") &&
         (has("value") || has("typed_value"));
}

bool HasEveryId(const StoredField& parent) {
  return std::ranges::all_of(parent.members, [](const StoredField& member) {
    return member.id && (IsVariant(member) || HasEveryId(member));
  });
}

bool ReadsAsItIs(const StoredField& stored, const Type& type) {
  if (stored.storage == Storage::kInt96) return type.kind == TypeKind::kTimestampTz;
  if (stored.storage != Storage::kStandard) return false;
  // Older writers left the UTC flag off, and readers go by the table's type.
  if (stored.type.kind == TypeKind::kTimestamp) return IsTimestamp(type.kind);
  return IsSameOrPromotion(stored.type, type);
}

bool CanBeConverted(const StoredField& stored, const Type& type) {
  if (stored.storage == Storage::kAllNull) return true;
  if (stored.storage == Storage::kForeign || stored.type.IsNested()) return false;
  return delta::CanWiden(stored.type, type) || (IsBytes(stored.type.kind) && IsBytes(type.kind)) ||
         (IsTimestamp(stored.type.kind) && IsTimestamp(type.kind));
}

// Finds a struct's members as Delta does.
class MemberFinder {
 public:
  MemberFinder(const StoredField& parent, bool by_id) : by_id_(by_id) {
    for (const StoredField& member : parent.members) {
      if (member.id) ids_.emplace(*member.id, &member);
      names_.emplace(member.name, &member);
      lower_case_names_.emplace(AsciiLower(member.name), &member);
    }
  }

  const StoredField* Find(const Field& column) {
    if (by_id_) return ids_[column.id];
    const StoredField* exact = names_[column.physical_name];
    return exact != nullptr ? exact : lower_case_names_[AsciiLower(column.physical_name)];
  }

 private:
  bool by_id_;
  std::unordered_map<int32_t, const StoredField*> ids_;
  std::unordered_map<std::string, const StoredField*> names_;
  std::unordered_map<std::string, const StoredField*> lower_case_names_;
};

}  // namespace

// Java and DuckDB go by ids alone once a file has any. PyIceberg goes by the name mapping unless
// the file has all, and throws on a column that the mapping lacks.
class Verdict::Judge {
 public:
  Judge(Verdict& verdict, const Layout& layout, NameMapping& names)
      : verdict_(verdict),
        layout_(layout),
        names_(names),
        has_any_id_(HasAnyId(verdict.schema.root)),
        has_every_id_(HasEveryId(verdict.schema.root)) {
    VisitFields(layout.columns,
                [&](const Field& field, const std::string&) { column_ids_.insert(field.id); });
  }

  void JudgeMembers(const StoredField& stored, const Type& type, int32_t id,
                    const std::string& prefix) {
    const bool by_id = layout_.definition.column_mapping == delta::ColumnMapping::kId &&
                       has_any_id_ && type.kind == TypeKind::kStruct;
    MemberFinder finder(stored, by_id);
    std::unordered_set<const StoredField*> matched;
    for (size_t i = 0; i < type.fields.size(); ++i) {
      const Field& column = type.fields[i];
      const bool partition = id == NameMapping::kRoot && layout_.definition.IsPartitionColumn(i);
      if (const StoredField* member = finder.Find(column)) {
        matched.insert(member);
        if (partition) NotePartitionLeaf(*member, i);
        JudgeIdentity(*member, column, id, prefix + column.name);
        JudgeType(*member, column, partition, prefix + column.name);
      } else if (!partition) {
        verdict_.absent_ids.push_back(column.id);
      }
    }
    for (const StoredField& member : stored.members) {
      if (!matched.contains(&member)) JudgeExtra(member, id);
    }
  }

 private:
  void Flaw(std::string flaw) {
    if (verdict_.flaw.empty()) verdict_.flaw = std::move(flaw);
  }

  void NotePartitionLeaf(const StoredField& stored, size_t column) {
    const auto& columns = layout_.definition.partition_columns;
    const size_t position = std::ranges::find(columns, column) - columns.begin();
    verdict_.partition_leaves.push_back({.stored = &stored, .position = position});
  }

  void NameElement(const Field& list) {
    for (const std::string& name : verdict_.schema.list_group_names) {
      std::ignore = names_.Add(list.id, name, list.type.fields[0].id);  // it has no rival
    }
  }

  void JudgeIdentity(const StoredField& stored, const Field& column, int32_t parent,
                     const std::string& path) {
    if (has_any_id_ && !stored.id) {
      Flaw(fmt::format("column {} has no field id, though others do", path));
    } else if (has_any_id_ && stored.id != column.id) {
      Flaw(fmt::format("column {} has a stray field id", path));
    } else if (!has_every_id_ && verdict_.flaw.empty() &&
               !names_.Add(parent, stored.written_name, column.id)) {
      Flaw(fmt::format("column {} is stored under another column's name", path));
    }
  }

  void JudgeType(const StoredField& stored, const Field& column, bool partition,
                 const std::string& path) {
    const Type& type = column.type;
    if (type.kind == TypeKind::kUnknown) return;
    if (!partition) verdict_.sources_[column.id] = &stored;
    if (type.kind == TypeKind::kVariant && IsVariant(stored)) return;
    if (type.IsNested() && stored.type.kind == type.kind) {
      JudgeMembers(stored, type, column.id, path + ".");
      if (type.kind == TypeKind::kList && !has_any_id_) NameElement(column);
      return;
    }
    if (!partition && (stored.type.kind == TypeKind::kDate || IsTimestamp(stored.type.kind))) {
      verdict_.time_leaves.push_back({.stored = &stored, .column = path});
    }
    if (ReadsAsItIs(stored, type)) return;
    std::string problem =
        fmt::format("column {} is a {} stored as {}", path, TypeName(type), stored.description);
    // Delta never reads a partition column from the file, and a copy leaves it out.
    if (!partition && !CanBeConverted(stored, type)) {
      throw Error(ErrorCode::kCorrupt, "{}", problem);
    }
    Flaw(std::move(problem));
  }

  // A column that the table has dropped or never had, such as _change_type. Its name is noted even
  // if the file is copied: the copy lacks it, and must be made again if the table gains it.
  void JudgeExtra(const StoredField& stored, int32_t parent) {
    const bool stray = stored.id && !IsHarmless(*stored.id);
    if (stray) Flaw(fmt::format("its extra column {} has a stray field id", stored.name));
    const int32_t id =
        stored.id && !stray
            ? *stored.id
            : names_.FindInAnyCase(parent, stored.name).value_or(names_.NextMintedId());
    if (column_ids_.contains(id) || (!names_.Add(parent, stored.name, id) && !has_every_id_)) {
      Flaw(fmt::format("its extra column {} has another column's name", stored.name));
      return;
    }
    if (!names_.HasId(id)) return;
    for (const StoredField& member : stored.members) JudgeExtra(member, id);
  }

  // True if no column has this id, and no new one ever will.
  bool IsHarmless(int32_t id) const {
    if (id >= kFirstReservedId) return true;
    const delta::Definition& table = layout_.definition;
    const auto last = Lookup(table.configuration, "delta.columnMapping.maxColumnId");
    return table.column_mapping != delta::ColumnMapping::kNone && !column_ids_.contains(id) &&
           id > 0 && id <= ParseInteger(last.value_or("")).value_or(0);
  }

  Verdict& verdict_;
  const Layout& layout_;
  NameMapping& names_;
  const bool has_any_id_;
  const bool has_every_id_;
  std::unordered_set<int32_t> column_ids_;
};

Verdict::Verdict(FileSchema file, const Layout& layout, NameMapping& names)
    : schema(std::move(file)) {
  Judge(*this, layout, names).JudgeMembers(schema.root, layout.columns, NameMapping::kRoot, "");
  std::unordered_map<const StoredField*, size_t> positions;
  for (const Field* field : layout.stats_fields) {
    positions[Find(*field)] = stats_sources.size();
    stats_sources.push_back(Find(*field));
  }
  for (TimeLeaf& leaf : time_leaves) {
    if (positions.contains(leaf.stored)) leaf.stats_position = positions[leaf.stored];
  }
}

const StoredField* Verdict::Find(const Field& column) const {
  const auto found = sources_.find(column.id);
  return found == sources_.end() ? nullptr : found->second;
}

}  // namespace tarn::publish
