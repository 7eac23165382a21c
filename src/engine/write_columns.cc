#include "engine/write_columns.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "engine/nested_sql.h"
#include "engine/scan.h"
#include "engine/sql_text.h"
#include "engine/variants.h"

namespace tarn::engine {
namespace {

using table::Layout;

const std::string& PhysicalName(const Field& field) {
  return field.physical_name.empty() ? field.name : field.physical_name;
}

Field Physical(Field field) {
  const bool is_struct = field.type.kind == TypeKind::kStruct;
  if (is_struct) std::erase_if(field.type.fields, std::not_fn(IsStored));
  for (Field& member : field.type.fields) {
    if (!is_struct) member.physical_name.clear();
    member = Physical(std::move(member));
  }
  field.name = PhysicalName(field);
  return field;
}

std::string CheckedValue(const Layout& layout, const Field& field, const std::string& path,
                         const std::string& source, std::string_view present);

std::string StructValue(const Layout& layout, const Field& field, const std::string& path,
                        const std::string& source) {
  std::vector<Member> members;
  bool same = true;
  for (const Field& member : field.type.fields) {
    same &= IsStored(member);
    if (!IsStored(member)) continue;
    const std::string part = MemberOf(source, member.name);
    members.push_back({PhysicalName(member), CheckedValue(layout, member, path + '.' + member.name,
                                                          part, source + " IS NOT NULL AND ")});
    same &= members.back().name == member.name && members.back().value == part;
  }
  return same ? source : RebuildStruct(source, members);
}

std::string ContainerValue(const Layout& layout, const Field& field, const std::string& path,
                           const std::string& source) {
  bool same = true;
  const auto part = [&](size_t index) {
    return [&, index](const std::string& item) {
      Field member = field.type.fields[index];
      // A map's keys cannot be null to begin with.
      member.required &= field.type.kind == TypeKind::kList || index > 0;
      std::string value = CheckedValue(layout, member, path + '.' + member.name, item, "");
      same &= value == item;
      return value;
    };
  };
  const std::string value = field.type.kind == TypeKind::kList
                                ? MapElements(source, part(0))
                                : MapEntries(source, part(0), part(1));
  return same ? source : value;
}

std::string StoredValue(const Layout& layout, const Field& field, const std::string& path,
                        const std::string& source) {
  switch (field.type.kind) {
    case TypeKind::kStruct:
      return StructValue(layout, field, path, source);
    case TypeKind::kList:
    case TypeKind::kMap:
      return ContainerValue(layout, field, path, source);
    case TypeKind::kVariant:
      // Left to itself, COPY shreds a variant, which few tables and readers allow. Readers search
      // an object's keys by halves, so they must be sorted.
      return fmt::format(
          "CASE WHEN {} IS NOT NULL THEN variant_to_parquet_variant(variant_normalize({})) END",
          source, WithoutStandIn(source));
    case TypeKind::kGeometry:
    case TypeKind::kGeography:
      throw Error(ErrorCode::kUnsupported, "Tarn cannot write column {}, which is a {}", path,
                  TypeName(field.type))
          .WithHint("write to this table with another engine");
    case TypeKind::kFixed:
      return FailIf(
          fmt::format("octet_length({}) <> {}", source, field.type.precision),
          QuoteString(fmt::format("column {} takes exactly {} bytes", path, field.type.precision)),
          source);
    default:
      break;
  }
  const auto rules = layout.column_rules.find(field.id);
  const std::string narrow = rules == layout.column_rules.end() ? "" : rules->second.narrow_type;
  if (narrow != "byte" && narrow != "short") return source;
  return fmt::format("CAST({} AS {})", source, narrow == "byte" ? "TINYINT" : "SMALLINT");
}

// `present` starts the condition under which the field's parent exists.
std::string CheckedValue(const Layout& layout, const Field& field, const std::string& path,
                         const std::string& source, std::string_view present) {
  std::string value = StoredValue(layout, field, path, source);
  if (!field.required) return value;
  return FailIf(fmt::format("{}{} IS NULL", present, source),
                QuoteString("NOT NULL constraint violated for column " + path), value);
}

std::string ColumnValue(const Layout& layout, const Field& column) {
  return CheckedValue(layout, column, column.name,
                      AsPartitioned(layout, column, QuoteName(column.name)), "");
}

// Empty if neither the field nor any part of it has an id to write.
std::string FieldIds(const Layout& layout, const Field& field, bool own) {
  std::vector<std::string> parts;
  if (own) parts.push_back(fmt::format("__duckdb_field_id: {}", field.id));
  for (const Field& member : field.type.fields) {
    const bool has_id = field.type.kind == TypeKind::kStruct || layout.writes_element_ids;
    const std::string ids = FieldIds(layout, member, has_id && member.id >= 0);
    if (!ids.empty()) parts.push_back(fmt::format("{}: {}", QuoteString(member.name), ids));
  }
  return parts.empty() ? "" : fmt::format("{{{}}}", fmt::join(parts, ", "));
}

}  // namespace

bool IsPartitionColumn(const Layout& layout, const Field& field) {
  return std::ranges::any_of(layout.Spec(layout.default_spec_id).fields, [&](const auto& part) {
    return part.source_id == field.id && part.transform == "identity";
  });
}

std::string AsPartitioned(const Layout& layout, const Field& column, const std::string& value) {
  const bool may_be_empty =
      column.type.kind == TypeKind::kString || column.type.kind == TypeKind::kBinary;
  const bool loses =
      may_be_empty && layout.format == table::Format::kDelta && IsPartitionColumn(layout, column);
  return loses ? fmt::format("nullif({}, '')", value) : value;
}

bool IsStored(const Field& field) {
  if (field.type.kind != TypeKind::kStruct) return field.type.kind != TypeKind::kUnknown;
  return std::ranges::any_of(field.type.fields, IsStored);
}

FileColumns PlanColumns(const Layout& layout, const WriteOptions& options) {
  FileColumns columns;
  const auto add = [&](const Field& field, std::string value) {
    columns.stored.fields.push_back(Physical(field));
    columns.values.push_back(std::move(value));
  };
  for (const Field& column : layout.columns.fields) {
    if (!layout.writes_partition_columns && IsPartitionColumn(layout, column)) continue;
    if (IsStored(column)) add(column, ColumnValue(layout, column));
  }
  if (columns.values.empty()) {
    throw Error(ErrorCode::kUnsupported, "the table has no column that a data file would hold")
        .WithHint("add a column that is not a partition column");
  }
  if (options.lineage && layout.row_lineage) {
    add(layout.row_lineage->row_id, QuoteName(kRowIdColumn));
    add(layout.row_lineage->last_updated, QuoteName(kLastUpdatedColumn));
  }
  if (options.change_data) {
    add({.id = -1, .name = "_change_type", .type = {.kind = TypeKind::kString}}, "_change_type");
  }
  if (layout.writes_field_ids) {
    columns.field_ids = ", FIELD_IDS " + FieldIds(layout, {.type = columns.stored}, false);
  }
  return columns;
}

std::string HoldsNegativeZero(const Type& type, const std::string& value) {
  if (type.kind == TypeKind::kFloat || type.kind == TypeKind::kDouble) {
    return fmt::format("({0} = 0 AND signbit({0}))", value);
  }
  std::vector<std::string> tests;
  for (size_t i = 0; i < type.fields.size(); ++i) {
    const Field& member = type.fields[i];
    const bool is_struct = type.kind == TypeKind::kStruct;
    const std::string test = HoldsNegativeZero(
        member.type, is_struct ? MemberOf(value, member.name) : std::string(kElement));
    if (test.empty()) continue;
    const char* const parts = type.kind == TypeKind::kList ? ""
                              : i == 0                     ? "map_keys"
                                                           : "map_values";
    const auto any = [&] {
      const std::string list = fmt::format("{}({})", parts, value);
      return fmt::format("list_contains({}, true)", MapElements(list, [&](auto&) { return test; }));
    };
    tests.push_back(is_struct ? test : any());
  }
  return tests.empty() ? "" : fmt::format("({})", fmt::join(tests, " OR "));
}

std::string PartitionSource(const Layout& layout, int32_t field_id) {
  const auto column = std::ranges::find(layout.columns.fields, field_id, &Field::id);
  if (column != layout.columns.fields.end()) return ColumnValue(layout, *column);
  return FindColumnSql(layout.columns, field_id).value();
}

}  // namespace tarn::engine
