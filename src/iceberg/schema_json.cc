// Schemas, and the partition specs and sort orders that refer to their columns.
#include <algorithm>
#include <unordered_set>

#include "base/error.h"
#include "base/json.h"
#include "iceberg/json_codec.h"

namespace tarn::iceberg {
namespace {

void WriteType(const Type& type, JsonWriter& out);

void WriteStructFields(const Type& type, JsonWriter& out) {
  out.Key("fields").BeginArray();
  for (const Field& field : type.fields) {
    out.BeginObject().Member("id", field.id).Member("name", field.name);
    WriteType(field.type, out.Member("required", field.required).Key("type"));
    out.Member("doc", field.doc).MembersOf(field.other_json).EndObject();
  }
  out.EndArray();
}

// A list's element, or a map's key or value, whose members are spread over the parent's object.
void WriteChild(const Field& child, const std::string& role, JsonWriter& out) {
  WriteType(child.type, out.Member(role + "-id", child.id).Key(role));
  if (role != "key") out.Member(role + "-required", child.required);
  out.MembersOf(child.other_json);
}

void WriteType(const Type& type, JsonWriter& out) {
  if (!type.IsNested()) {
    out.Value(TypeName(type));
    return;
  }
  out.BeginObject().Member("type", TypeName(type));
  if (type.kind == TypeKind::kStruct) {
    WriteStructFields(type, out);
  } else if (type.kind == TypeKind::kList) {
    WriteChild(type.fields.at(0), "element", out);
  } else {
    WriteChild(type.fields.at(0), "key", out);
    WriteChild(type.fields.at(1), "value", out);
  }
  out.EndObject();
}

Type ParseType(const Json& json, int depth);

Type ParseStruct(const Json& json, int depth) {
  Type type{.kind = TypeKind::kStruct};
  std::unordered_set<std::string_view> names;
  for (const Json& field : GetArray(json, "fields")) {
    const std::string& name = GetString(field, "name");
    if (!names.insert(name).second) {
      throw Error(ErrorCode::kInvalidArgument, "two fields are named '{}'", name);
    }
    type.fields.push_back({
        .id = GetInt32(field, "id"),
        .name = name,
        .type = ParseType(GetMember(field, "type"), depth + 1),
        .required = GetBool(field, "required"),
        .doc = FindString(field, "doc"),
        .other_json = OtherMembers(field, {"id", "name", "type", "required", "doc"}),
    });
  }
  return type;
}

Field ParseChild(const Json& parent, const std::string& role, int depth) {
  return {.id = GetInt32(parent, role + "-id"),
          .name = role,
          .type = ParseType(GetMember(parent, role), depth + 1),
          .required = role == "key" || GetBool(parent, role + "-required")};
}

Type ParseType(const Json& json, int depth) {
  if (depth > kMaxTypeDepth) {
    throw Error(ErrorCode::kInvalidArgument, "a type is nested over {} levels deep", kMaxTypeDepth);
  }
  if (json.is_string()) {
    const auto& name = json.get_ref<const std::string&>();
    if (auto type = ParsePrimitiveType(name)) return *std::move(type);
    throw Error(ErrorCode::kInvalidArgument, "'{}' is not an Iceberg type", name);
  }
  const std::string& kind = GetString(json, "type");
  if (kind == "struct") return ParseStruct(json, depth);
  // The unknown members of a list or a map ride on its last child.
  if (kind == "list") {
    Field element = ParseChild(json, "element", depth);
    element.other_json = OtherMembers(json, {"type", "element-id", "element", "element-required"});
    return {.kind = TypeKind::kList, .fields = {std::move(element)}};
  }
  if (kind == "map") {
    Field value = ParseChild(json, "value", depth);
    value.other_json =
        OtherMembers(json, {"type", "key-id", "key", "value-id", "value", "value-required"});
    return {.kind = TypeKind::kMap, .fields = {ParseChild(json, "key", depth), std::move(value)}};
  }
  throw Error(ErrorCode::kInvalidArgument, "'{}' is not a nested Iceberg type", kind);
}

template <typename T>
std::vector<T> GetIntegers(const Json& object, std::string_view key,
                           T (*get)(const Json&, std::string_view)) {
  std::vector<T> numbers;
  for (const Json& item : GetArray(object, key)) numbers.push_back(get({{key, item}}, key));
  return numbers;
}

std::vector<int32_t> ParseIdentifierFieldIds(const Json& schema) {
  constexpr std::string_view kKey = "identifier-field-ids";
  return FindMember(schema, kKey) ? GetInt32s(schema, kKey) : std::vector<int32_t>();
}

// A transform of several columns has "source-ids" instead, which stays among the other members.
constexpr int32_t kSeveralSources = -1;

int32_t ParseSourceId(const Json& field) {
  const bool several = !FindArray(field, "source-ids").empty();
  if (several && !FindMember(field, "source-id")) return kSeveralSources;
  if (const int32_t id = GetInt32(field, "source-id"); id >= 0) return id;
  throw Error(ErrorCode::kInvalidArgument, "'source-id' is negative");
}

void WriteSourceId(int32_t source_id, JsonWriter& out) {
  if (source_id != kSeveralSources) out.Member("source-id", source_id);
}

std::string GetChoice(const Json& object, std::string_view key, std::string_view first,
                      std::string_view second) {
  std::string choice = AsciiLower(GetString(object, key));
  if (choice == first || choice == second) return choice;
  throw Error(ErrorCode::kInvalidArgument, "'{}' must be '{}' or '{}'", key, first, second);
}

}  // namespace

std::vector<int32_t> GetInt32s(const Json& object, std::string_view key) {
  return GetIntegers(object, key, GetInt32);
}

std::vector<int64_t> GetInt64s(const Json& object, std::string_view key) {
  return GetIntegers(object, key, GetInt64);
}

std::string OtherMembers(const Json& object, std::initializer_list<std::string_view> known) {
  Json others;
  for (const auto& [key, value] : object.items()) {
    if (!value.is_null() && std::ranges::find(known, key) == known.end()) others[key] = value;
  }
  return others.is_null() ? "" : ToText(others);
}

std::string ToJsonText(const Schema& schema) {
  JsonWriter out;
  out.BeginObject().Member("type", "struct").Member("schema-id", schema.schema_id);
  if (!schema.identifier_field_ids.empty()) {
    out.Key("identifier-field-ids").Array(schema.identifier_field_ids);
  }
  WriteStructFields(schema.columns, out);
  return out.MembersOf(schema.other_json).EndObject().Take();
}

Schema ParseSchema(const Json& json) {
  return {
      .schema_id = FindInt32(json, "schema-id").value_or(0),
      .columns = ParseStruct(json, 0),
      .identifier_field_ids = ParseIdentifierFieldIds(json),
      .other_json = OtherMembers(json, {"type", "schema-id", "identifier-field-ids", "fields"}),
  };
}

std::string FieldsToJsonText(const PartitionSpec& spec) {
  JsonWriter out;
  out.BeginArray();
  for (const PartitionField& field : spec.fields) {
    out.BeginObject().Member("name", field.name).Member("transform", field.transform);
    WriteSourceId(field.source_id, out);
    out.Member("field-id", field.field_id).MembersOf(field.other_json).EndObject();
  }
  return out.EndArray().Take();
}

void Write(const PartitionSpec& spec, JsonWriter& out) {
  out.BeginObject().Member("spec-id", spec.spec_id).Key("fields").Raw(FieldsToJsonText(spec));
  out.MembersOf(spec.other_json).EndObject();
}

std::vector<PartitionField> ParsePartitionFields(const Json& array) {
  std::vector<PartitionField> fields;
  for (const Json& field : array) {
    // Format 1 may leave out the ids, which then count up from the first.
    const int32_t implied_id = kFirstPartitionFieldId + static_cast<int32_t>(fields.size());
    fields.push_back({
        .source_id = ParseSourceId(field),
        .field_id = FindInt32(field, "field-id").value_or(implied_id),
        .name = GetString(field, "name"),
        .transform = GetString(field, "transform"),
        .other_json = OtherMembers(field, {"source-id", "field-id", "name", "transform"}),
    });
  }
  return fields;
}

PartitionSpec ParsePartitionSpec(const Json& json) {
  return {.spec_id = FindInt32(json, "spec-id").value_or(0),
          .fields = ParsePartitionFields(GetArray(json, "fields")),
          .other_json = OtherMembers(json, {"spec-id", "fields"})};
}

void Write(const SortOrder& order, JsonWriter& out) {
  out.BeginObject().Member("order-id", order.order_id).Key("fields").BeginArray();
  for (const SortField& field : order.fields) {
    WriteSourceId(field.source_id, out.BeginObject().Member("transform", field.transform));
    out.Member("direction", field.direction).Member("null-order", field.null_order);
    out.MembersOf(field.other_json).EndObject();
  }
  out.EndArray().MembersOf(order.other_json).EndObject();
}

SortOrder ParseSortOrder(const Json& json) {
  SortOrder order{.order_id = FindInt32(json, "order-id").value_or(0),
                  .other_json = OtherMembers(json, {"order-id", "fields"})};
  for (const Json& field : GetArray(json, "fields")) {
    order.fields.push_back({
        .source_id = ParseSourceId(field),
        .transform = GetString(field, "transform"),
        .direction = GetChoice(field, "direction", "asc", "desc"),
        .null_order = GetChoice(field, "null-order", "nulls-first", "nulls-last"),
        .other_json = OtherMembers(field, {"source-id", "transform", "direction", "null-order"}),
    });
  }
  return order;
}

}  // namespace tarn::iceberg
