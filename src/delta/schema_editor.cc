#include "delta/schema_editor.h"

#include <algorithm>

#include "base/error.h"
#include "delta/column_references.h"
#include "delta/schema_json.h"

namespace tarn::delta {
namespace {

constexpr const char* kId = "delta.columnMapping.id";
constexpr const char* kPhysicalName = "delta.columnMapping.physicalName";
constexpr const char* kNestedIds = "delta.columnMapping.nested.ids";

Json::iterator FindNamed(Json& fields, std::string_view name) {
  return std::find_if(fields.begin(), fields.end(), [lower = AsciiLower(name)](const Json& field) {
    return AsciiLower(GetString(field, "name")) == lower;
  });
}

Json::iterator GetNamed(Json& fields, const ColumnPath& path) {
  const auto found = FindNamed(fields, path.back());
  if (found != fields.end()) return found;
  throw Error(ErrorCode::kInvalidArgument, "the table has no column {}", FormatPath(path))
      .WithHint("DESCRIBE the table to see its columns");
}

void CheckFree(Json& fields, std::string_view name) {
  if (name.empty()) throw Error(ErrorCode::kInvalidArgument, "a column's name cannot be empty");
  if (FindNamed(fields, name) == fields.end()) return;
  throw Error(ErrorCode::kInvalidArgument, "there is already a column called {}", name)
      .WithHint("choose another name: letter case does not tell columns apart");
}

Json FieldJson(const Field& field);

Json TypeJson(const Type& type, const std::string& column) {
  const std::vector<Field>& members = type.fields;
  if (type.kind == TypeKind::kList) {
    return {{"type", "array"},
            {"elementType", TypeJson(members[0].type, column)},
            {"containsNull", !members[0].required}};
  }
  if (type.kind == TypeKind::kMap) {
    return {{"type", "map"},
            {"keyType", TypeJson(members[0].type, column)},
            {"valueType", TypeJson(members[1].type, column)},
            {"valueContainsNull", !members[1].required}};
  }
  if (type.kind == TypeKind::kStruct && !members.empty()) {
    Json fields = Json::array();
    for (const Field& member : members) {
      CheckFree(fields, member.name);
      fields.push_back(FieldJson(member));
    }
    return {{"type", "struct"}, {"fields", std::move(fields)}};
  }
  const std::optional<std::string> name = PrimitiveName(type);
  if (name && type.kind != TypeKind::kUnknown) return *name;
  throw Error(ErrorCode::kUnsupported, "column {} has type {}, which a Delta table cannot store",
              column, type.IsNested() ? "struct<>" : name.value_or(TypeName(type)))
      .WithHint("cast it to another type");
}

Json FieldJson(const Field& field) {
  Json json = {{"name", field.name},
               {"type", TypeJson(field.type, field.name)},
               {"nullable", !field.required},
               {"metadata", Json::object()}};
  if (field.doc) json["metadata"]["comment"] = *field.doc;
  return json;
}

void ApplyRules(const ColumnRules& rules, Json& field) {
  Json& metadata = field["metadata"];
  if (field["type"] == "string" && !rules.narrow_type.empty()) {
    metadata["__CHAR_VARCHAR_TYPE_STRING"] = rules.narrow_type;
  } else if (!rules.narrow_type.empty()) {
    field["type"] = rules.narrow_type;
  }
  if (!rules.generated_as.empty()) metadata["delta.generationExpression"] = rules.generated_as;
  if (!rules.default_value.empty()) metadata["CURRENT_DEFAULT"] = rules.default_value;
}

// Calls `visit` with the element of a list, or the key and the value of a map.
void VisitElements(Json& type, const std::function<void(Json&, const std::string&)>& visit) {
  for (const std::string name : {"element", "key", "value"}) {
    if (type.contains(name + "Type")) visit(type[name + "Type"], name);
  }
}

void VisitType(Json& type, ColumnPath& path,
               const std::function<void(Json&, const ColumnPath&)>& visit) {
  if (type.contains("sqlType")) return VisitType(type["sqlType"], path, visit);
  VisitElements(type, [&](Json& element, const std::string& name) {
    path.push_back(name);
    VisitType(element, path, visit);
    path.pop_back();
  });
  if (!type.contains("fields")) return;
  for (Json& field : type["fields"]) {
    path.push_back(GetString(field, "name"));
    visit(field, path);
    VisitType(field["type"], path, visit);
    path.pop_back();
  }
}

void AssignNested(Json& type, const std::string& prefix, Json& metadata, int64_t& last_id) {
  VisitElements(type, [&](Json& element, const std::string& name) {
    const std::string key = prefix + "." + name;
    if (!metadata[kNestedIds].contains(key)) metadata[kNestedIds][key] = ++last_id;
    AssignNested(element, key, metadata, last_id);
  });
}

ColumnPath Parent(const ColumnPath& column) {
  if (column.empty()) throw Error(ErrorCode::kInvalidArgument, "a column's name cannot be empty");
  return {column.begin(), column.end() - 1};
}

}  // namespace

SchemaEditor::SchemaEditor() : SchemaEditor(R"({"type":"struct","fields":[]})") {}
SchemaEditor::SchemaEditor(std::string_view json) : schema_(ParseJson(json)) {}

Json& SchemaEditor::FieldsOf(const ColumnPath& parent) {
  Json* type = &schema_;
  ColumnPath path;
  for (const std::string& name : parent) {
    path.push_back(name);
    if (type->contains("fields")) {
      type = &(*GetNamed((*type)["fields"], path))["type"];
    } else if (const std::string key = AsciiLower(name) + "Type"; type->contains(key)) {
      type = &(*type)[key];
    } else {
      path.pop_back();
      break;
    }
  }
  if (type->contains("fields")) return (*type)["fields"];
  throw Error(ErrorCode::kInvalidArgument, "column {} is not a struct", FormatPath(path))
      .WithHint("reach into a list with .element, and into a map with .key or .value");
}

void SchemaEditor::Add(const ColumnPath& parent, const Field& field, const ColumnRules& rules,
                       bool first, std::string_view after) {
  Json& fields = FieldsOf(parent);
  CheckFree(fields, field.name);
  Json json = FieldJson(field);
  ApplyRules(rules, json);
  auto place = first ? fields.begin() : fields.end();
  if (!after.empty()) place = GetNamed(fields, {std::string(after)}) + 1;
  fields.insert(place, std::move(json));
}

void SchemaEditor::Rename(const ColumnPath& column, const std::string& name) {
  Json& fields = FieldsOf(Parent(column));
  Json& field = *GetNamed(fields, column);
  if (AsciiLower(name) != AsciiLower(column.back())) CheckFree(fields, name);
  field["name"] = name;
}

void SchemaEditor::Drop(const ColumnPath& column) {
  Json& fields = FieldsOf(Parent(column));
  fields.erase(GetNamed(fields, column));
  if (!fields.empty()) return;
  throw Error(ErrorCode::kInvalidArgument, "column {} is the only one of its {}",
              FormatPath(column), column.size() == 1 ? "table" : "struct")
      .WithHint("drop the whole of that instead");
}

void SchemaEditor::Visit(const std::function<void(Json&, const ColumnPath&)>& visit) {
  ColumnPath path;
  VisitType(schema_, path, visit);
}

int64_t SchemaEditor::AssignIds(int64_t last_id, bool keep_names, bool nested) {
  Visit([&](Json& field, const ColumnPath&) {
    Json& metadata = field["metadata"];
    if (keep_names) {
      metadata[kPhysicalName] = field["name"];
      for (const char* key : {kId, kNestedIds}) metadata.erase(key);
    }
    last_id = std::max(last_id, FindInt64(metadata, kId).value_or(0));
    if (!metadata.contains(kNestedIds)) return;
    for (const Json& id : metadata[kNestedIds]) last_id = std::max(last_id, id.get<int64_t>());
  });
  // Columns before elements, and parents first, as Spark numbers them.
  Visit([&](Json& field, const ColumnPath&) {
    Json& metadata = field["metadata"];
    if (!metadata.contains(kId)) metadata[kId] = ++last_id;
    if (!metadata.contains(kPhysicalName)) metadata[kPhysicalName] = "col-" + RandomUuid();
  });
  if (!nested) return last_id;
  Visit([&](Json& field, const ColumnPath&) {
    Json& metadata = field["metadata"];
    AssignNested(field["type"], GetString(metadata, kPhysicalName), metadata, last_id);
  });
  return last_id;
}

}  // namespace tarn::delta
