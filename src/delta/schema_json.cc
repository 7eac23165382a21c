#include "delta/schema_json.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/error.h"
#include "base/json.h"

namespace tarn::delta {
namespace {

constexpr auto kPrimitiveTypes = std::to_array<std::pair<std::string_view, TypeKind>>({
    {"boolean", TypeKind::kBoolean},
    {"byte", TypeKind::kInt},
    {"short", TypeKind::kInt},
    {"integer", TypeKind::kInt},
    {"long", TypeKind::kLong},
    {"float", TypeKind::kFloat},
    {"double", TypeKind::kDouble},
    {"date", TypeKind::kDate},
    {"timestamp", TypeKind::kTimestampTz},
    {"timestamp_ntz", TypeKind::kTimestamp},
    {"string", TypeKind::kString},
    {"char", TypeKind::kString},
    {"varchar", TypeKind::kString},
    {"binary", TypeKind::kBinary},
    {"variant", TypeKind::kVariant},
    {"void", TypeKind::kUnknown},
    {"null", TypeKind::kUnknown},
});

Type ParsePrimitive(const std::string& name, const std::string& column) {
  if (name.starts_with("decimal")) {
    if (auto type = ParsePrimitiveType(name == "decimal" ? "decimal(10,0)" : name)) return *type;
  }
  const std::string_view word = std::string_view(name).substr(0, name.find('('));
  for (const auto& [spelling, kind] : kPrimitiveTypes) {
    if (word == spelling) return {.kind = kind};
  }
  throw Error(ErrorCode::kUnsupported, "column {} has type {}, which Iceberg cannot express",
              column, name)
      .WithHint("drop the column, or rewrite it as a type that both formats have");
}

void CheckTypeChanges(const Json& metadata, const std::string& column) {
  for (const Json& change : FindArray(metadata, "delta.typeChanges")) {
    const std::string& from = GetString(change, "fromType");
    const std::string& to = GetString(change, "toType");
    if (CanWiden(ParsePrimitive(from, column), ParsePrimitive(to, column))) continue;
    throw Error(ErrorCode::kUnsupported,
                "column {} changed from {} to {}, which is not a widening that Tarn knows", column,
                from, to)
        .WithHint("rewrite the old files with ALTER TABLE ... DROP FEATURE 'typeWidening'");
  }
}

// Readers have no use for these, so a malformed one is no error here.
ColumnRules ParseRules(const Json& type, const Json& metadata) {
  const auto text = [&](std::string_view key) {
    const Json* value = FindMember(metadata, key);
    return value == nullptr ? "" : value->is_string() ? value->get<std::string>() : ToText(*value);
  };
  ColumnRules rules{.generated_as = text("delta.generationExpression"),
                    .default_value = text("CURRENT_DEFAULT"),
                    .invariant = text("delta.invariants"),
                    .identity = FindMember(metadata, "delta.identity.start") != nullptr};
  if (!type.is_string()) return rules;
  for (const std::string& name : {type.get<std::string>(), text("__CHAR_VARCHAR_TYPE_STRING")}) {
    if (name == "byte" || name == "short" || name.find("char(") != std::string::npos)
      rules.narrow_type = name;
  }
  return rules;
}

class SchemaParser {
 public:
  explicit SchemaParser(Definition& definition) : definition_(definition) {}

  // Where a type stands in the schema.
  struct Place {
    std::string column;  // dotted, for messages
    int depth = 0;
    // The ids that the nearest struct field gives its elements, and this place's key among them.
    const Json* nested_ids = nullptr;
    std::string nested_key;
  };

  Type ParseType(const Json& json, const Place& place) {
    if (json.is_string()) return ParsePrimitive(json.get<std::string>(), place.column);
    if (place.depth > kMaxTypeDepth) {
      throw Error(ErrorCode::kLimitExceeded, "column {:.80} is nested over {} levels deep",
                  place.column, kMaxTypeDepth)
          .WithHint("flatten it");
    }
    const std::string& kind = GetString(json, "type");
    if (kind == "struct") return ParseStruct(json, place);
    if (kind == "udt") return ParseType(GetMember(json, "sqlType"), place);
    if (kind == "array") {
      const bool nullable = FindBool(json, "containsNull").value_or(true);
      return {.kind = TypeKind::kList, .fields = {ParseElement(json, "element", nullable, place)}};
    }
    if (kind != "map") return ParsePrimitive(kind, place.column);
    const bool nullable = FindBool(json, "valueContainsNull").value_or(true);
    return {.kind = TypeKind::kMap,
            .fields = {ParseElement(json, "key", false, place),
                       ParseElement(json, "value", nullable, place)}};
  }

 private:
  Type ParseStruct(const Json& json, const Place& place) {
    Type type{.kind = TypeKind::kStruct};
    std::set<std::string> names;
    std::set<std::string> physical_names;
    for (const Json& item : GetArray(json, "fields")) {
      const Field& field = type.fields.emplace_back(ParseField(item, place));
      if (!names.insert(field.name).second || !physical_names.insert(field.physical_name).second) {
        throw Error(ErrorCode::kInvalidArgument, "two columns share the name of {}", field.name);
      }
    }
    return type;
  }

  Field ParseField(const Json& json, const Place& parent) {
    static const Json kNoMetadata = Json::object();
    const Json* found = FindMember(json, "metadata");
    const Json& metadata = found ? *found : kNoMetadata;
    Field field{.name = GetString(json, "name"),
                .required = !FindBool(json, "nullable").value_or(true)};
    Place place{.column = parent.depth == 0 ? field.name : parent.column + "." + field.name,
                .depth = parent.depth + 1};
    field.physical_name = field.name;
    if (definition_.column_mapping != ColumnMapping::kNone) {
      field.id = Claim(GetInt32(metadata, "delta.columnMapping.id"), place);
      field.physical_name = GetString(metadata, "delta.columnMapping.physicalName");
      place.nested_ids = FindMember(metadata, "delta.columnMapping.nested.ids");
      place.nested_key = field.physical_name;
    }
    if (const Json* comment = FindMember(metadata, "comment"); comment && comment->is_string()) {
      field.doc = comment->get<std::string>();
    }
    if (FindMember(metadata, "__COLLATIONS")) definition_.collated_columns.push_back(place.column);
    CheckTypeChanges(metadata, place.column);
    NoteRules(GetMember(json, "type"), metadata);
    field.type = ParseType(GetMember(json, "type"), place);
    return field;
  }

  Field ParseElement(const Json& json, const std::string& name, bool nullable,
                     const Place& parent) {
    const Place place{.column = parent.column + "." + name,
                      .depth = parent.depth + 1,
                      .nested_ids = parent.nested_ids,
                      .nested_key = parent.nested_key + "." + name};
    const auto id =
        place.nested_ids ? FindInt32(*place.nested_ids, place.nested_key) : std::nullopt;
    NoteRules(GetMember(json, name + "Type"), Json::object());
    return {.id = id ? Claim(*id, place) : 0,
            .name = name,
            .type = ParseType(GetMember(json, name + "Type"), place),
            .required = !nullable,
            .physical_name = name};
  }

  void NoteRules(const Json& type, const Json& metadata) {
    if (ColumnRules rules = ParseRules(type, metadata); rules != ColumnRules())
      definition_.column_rules[field_count_] = std::move(rules);
    ++field_count_;
  }

  int32_t Claim(int32_t id, const Place& place) {
    if (id > 0 && ids_.insert(id).second) return id;
    throw Error(ErrorCode::kInvalidArgument,
                "column {} has the id {}, which is taken or not positive", place.column, id);
  }

  Definition& definition_;
  std::set<int32_t> ids_;
  size_t field_count_ = 0;
};

}  // namespace

std::optional<std::string> PrimitiveName(const Type& type) {
  if (type.kind == TypeKind::kInt) return "integer";
  if (type.kind == TypeKind::kDecimal)
    return fmt::format("decimal({},{})", type.precision, type.scale);
  for (const auto& [spelling, kind] : kPrimitiveTypes) {
    if (kind == type.kind) return std::string(spelling);
  }
  return std::nullopt;
}

void ParseSchema(std::string_view json, Definition& definition) {
  definition.columns = SchemaParser(definition).ParseType(ParseJson(json), {});
  if (definition.columns.kind != TypeKind::kStruct) {
    throw Error(ErrorCode::kInvalidArgument, "the schema is not a struct");
  }
}

}  // namespace tarn::delta
