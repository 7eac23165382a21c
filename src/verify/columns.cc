#include "verify/columns.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/json.h"

namespace tarn::verify {
namespace {

// Returns false if nothing is left of `type`.
bool DropVoids(Type& type) {
  if (!type.IsNested()) return type.kind != TypeKind::kUnknown;
  std::vector<Field> kept;
  for (Field& field : type.fields) {
    if (DropVoids(field.type)) kept.push_back(std::move(field));
  }
  const bool whole = kept.size() == type.fields.size();
  type.fields = std::move(kept);
  return type.kind == TypeKind::kStruct ? !type.fields.empty() : whole;
}

void ReadNameMapping(const Json& fields, int32_t parent, NameMapping& mapping) {
  for (const Json& field : fields) {
    const std::optional<int32_t> id = FindInt32(field, "field-id");
    if (!id) continue;
    for (const std::string& name : FindStrings(field, "names")) mapping[{parent, name}] = *id;
    ReadNameMapping(FindArray(field, "fields"), *id, mapping);
  }
}

NameMapping ParseNameMapping(const StringMap& properties) try {
  NameMapping mapping;
  ReadNameMapping(ParseJson(Lookup(properties, "schema.name-mapping.default").value_or("[]")),
                  kRootId, mapping);
  return mapping;
} catch (const Error& error) {
  throw error.In("the view's name mapping is damaged");
}

std::vector<std::string> Names(const Type& type, const std::string& prefix) {
  std::vector<std::string> names;
  for (const Field& field : type.fields) names.push_back(prefix + field.name);
  return names;
}

class SchemaComparer {
 public:
  explicit SchemaComparer(const NameMapping& mapping) : mapping_(mapping) {}

  std::vector<std::string> problems;

  void CompareMembers(const Type& delta, const Type& iceberg, int32_t id,
                      const std::string& prefix) {
    if (Names(delta, prefix) != Names(iceberg, prefix)) {
      problems.push_back(fmt::format("Delta has the columns {}, and Iceberg has {}",
                                     Names(delta, prefix), Names(iceberg, prefix)));
      return;
    }
    for (size_t i = 0; i < delta.fields.size(); ++i) {
      Compare(delta.fields[i], iceberg.fields[i], id, prefix + delta.fields[i].name);
    }
  }

 private:
  void Compare(const Field& delta, const Field& iceberg, int32_t parent, const std::string& path) {
    const auto differ = [&](std::string_view how) {
      problems.push_back(fmt::format("column {} {}", path, how));
    };
    if (TypeName(delta.type) != TypeName(iceberg.type)) {
      differ(fmt::format("is {} in Delta, and {} in Iceberg", TypeName(delta.type),
                         TypeName(iceberg.type)));
      return;
    }
    // The reverse is safe, and is how Iceberg has a column that some file lacks.
    if (iceberg.required && !delta.required) differ("may be null in Delta, and not in Iceberg");
    if (delta.id != 0 && delta.id != iceberg.id) {
      differ(fmt::format("has the id {} in Delta, and {} in Iceberg", delta.id, iceberg.id));
    }
    if (!ids_.insert(iceberg.id).second) differ("has another column's id in Iceberg");
    const auto mapped = mapping_.find({parent, delta.physical_name});
    if (mapped == mapping_.end() || mapped->second != iceberg.id) {
      differ(fmt::format("is stored as {}, which Iceberg's name mapping does not lead to it",
                         delta.physical_name));
    }
    CompareMembers(delta.type, iceberg.type, iceberg.id, path + ".");
  }

  const NameMapping& mapping_;
  std::set<int32_t> ids_;
};

void MatchPartitioning(const delta::Definition& definition, const iceberg::PartitionSpec& spec,
                       Columns& columns, std::vector<std::string>& problems) {
  std::vector<std::string> in_delta;
  std::vector<std::string> in_iceberg;
  for (const size_t position : definition.partition_columns) {
    in_delta.push_back(fmt::format("identity({})", definition.columns.fields[position].name));
  }
  const std::vector<Field>& fields = columns.iceberg.fields;
  for (const iceberg::PartitionField& field : spec.fields) {
    const auto source = std::ranges::find(fields, field.source_id, &Field::id);
    const bool found = source != fields.end();
    in_iceberg.push_back(fmt::format("{}({})", field.transform, found ? source->name : ""));
    columns.partition_columns.push_back(source - fields.begin());
    columns.partition_types.push_back(found ? source->type : Type());
  }
  if (in_delta == in_iceberg) return;
  problems.push_back(
      fmt::format("Delta is partitioned by {}, and Iceberg by {}", in_delta, in_iceberg));
}

}  // namespace

std::optional<Columns> MatchColumns(const delta::Definition& definition,
                                    const iceberg::TableMetadata& metadata,
                                    Differences& differences) {
  Columns columns{.delta = definition.columns,
                  .iceberg = metadata.CurrentSchema().columns,
                  .delta_reads_by_id = definition.column_mapping == delta::ColumnMapping::kId,
                  .name_mapping = ParseNameMapping(metadata.properties)};
  DropVoids(columns.delta);
  DropVoids(columns.iceberg);
  SchemaComparer comparer(columns.name_mapping);
  comparer.CompareMembers(columns.delta, columns.iceberg, kRootId, "");
  MatchPartitioning(definition, metadata.DefaultSpec(), columns, comparer.problems);
  for (const std::string& problem : comparer.problems) differences.Add("{}", problem);
  return comparer.problems.empty() ? std::optional(std::move(columns)) : std::nullopt;
}

}  // namespace tarn::verify
