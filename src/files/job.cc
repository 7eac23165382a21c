#include "files/job.h"

#include <algorithm>

#include "base/fold.h"
#include "base/json.h"
#include "base/json_writer.h"

namespace tarn::files {
namespace {

void WriteType(const Type& type, JsonWriter& out) {
  out.Member("type", TypeName(type));
  if (!type.IsNested()) return;
  out.Key("fields").BeginArray();
  for (const Field& field : type.fields) {
    WriteType(field.type, out.BeginObject().Member("name", field.name));
    out.EndObject();
  }
  out.EndArray();
}

Type ReadType(const Json& json) {
  const std::string& name = GetString(json, "type");
  if (auto primitive = ParsePrimitiveType(name)) return *std::move(primitive);
  Type type{name == "struct" ? TypeKind::kStruct
            : name == "list" ? TypeKind::kList
                             : TypeKind::kMap};
  for (const Json& field : GetArray(json, "fields")) {
    type.fields.push_back({.name = GetString(field, "name"), .type = ReadType(field)});
  }
  if (type.kind == TypeKind::kMap) type.fields.at(0).required = true;
  return type;
}

}  // namespace

std::string EncodeJob(const Job& job) {
  JsonWriter out;
  out.BeginObject().Member("options", job.options).Key("files").BeginArray();
  for (const JobFile& file : job.files) {
    out.BeginObject().Member("location", file.location).Member("path", file.path);
    out.Member("size", file.size).Member("habits", int64_t{file.habits}).EndObject();
  }
  WriteType(job.declared, out.EndArray().Key("declared").BeginObject());
  WriteType(job.columns, out.EndObject().Key("columns").BeginObject());
  out.EndObject().Member("habits", int64_t{job.habits});
  return out.Member("threads", static_cast<int64_t>(job.threads)).EndObject().Take();
}

Job DecodeJob(std::string_view text) {
  const Json json = ParseJson(text);
  Job job{.options = FindStringMap(json, "options"),
          .declared = ReadType(GetMember(json, "declared")),
          .columns = ReadType(GetMember(json, "columns")),
          .habits = static_cast<Habits>(GetInt32(json, "habits")),
          .threads = static_cast<size_t>(GetInt32(json, "threads"))};
  for (const Json& file : GetArray(json, "files")) {
    job.files.push_back({GetString(file, "location"), GetString(file, "path"),
                         GetInt64(file, "size"), static_cast<Habits>(GetInt32(file, "habits"))});
  }
  return job;
}

const Field* FindMember(const Type* type, std::string_view name) {
  if (type == nullptr || type->kind != TypeKind::kStruct) return nullptr;
  auto found = std::ranges::find(type->fields, name, &Field::name);
  if (found == type->fields.end()) {
    found = std::ranges::find(type->fields, FoldCase(name),
                              [](const Field& field) { return FoldCase(field.name); });
  }
  return found == type->fields.end() ? nullptr : &*found;
}

}  // namespace tarn::files
