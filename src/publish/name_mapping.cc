#include "publish/name_mapping.h"

#include <functional>

#include "base/error.h"
#include "base/json.h"
#include "base/json_writer.h"

namespace tarn::publish {
namespace {

void AddFields(const Json& fields, int32_t parent, NameMapping& mapping) {
  for (const Json& field : fields) {
    const int32_t id = GetInt32(field, "field-id");
    for (const std::string& name : FindStrings(field, "names")) {
      if (!mapping.Add(parent, name, id)) {
        throw Error(ErrorCode::kInvalidArgument, "the name mapping has {} twice", name);
      }
    }
    AddFields(FindArray(field, "fields"), id, mapping);
  }
}

}  // namespace

NameMapping NameMapping::Parse(std::string_view json) {
  NameMapping mapping;
  AddFields(ParseJson(json), kRoot, mapping);
  return mapping;
}

std::string NameMapping::ToJsonText() const {
  std::map<int32_t, std::vector<int32_t>> members;
  for (const auto& [id, field] : fields_) members[field.parent].push_back(id);
  JsonWriter out;
  const std::function<void(int32_t)> write_members = [&](int32_t parent) {
    out.BeginArray();
    for (const int32_t id : members[parent]) {
      out.BeginObject().Member("field-id", id).Key("names").Array(fields_.at(id).names);
      if (members.contains(id)) {
        out.Key("fields");
        write_members(id);
      }
      out.EndObject();
    }
    out.EndArray();
  };
  write_members(kRoot);
  return out.Take();
}

std::optional<int32_t> NameMapping::Find(int32_t parent, const std::string& name) const {
  const auto found = ids_.find({parent, name});
  return found == ids_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<int32_t> NameMapping::FindInAnyCase(int32_t parent, const std::string& name) const {
  if (const auto exact = Find(parent, name)) return exact;
  const auto found = lower_case_ids_.find({parent, AsciiLower(name)});
  return found == lower_case_ids_.end() ? std::nullopt : std::optional(found->second);
}

bool NameMapping::Add(int32_t parent, const std::string& name, int32_t id) {
  if (const auto known = Find(parent, name)) return *known == id;
  if (id <= kRoot) return false;
  MappedField& field = fields_.try_emplace(id, MappedField{.parent = parent}).first->second;
  if (field.parent != parent) return false;
  field.names.push_back(name);
  ids_[{parent, name}] = id;
  lower_case_ids_.emplace(Place(parent, AsciiLower(name)), id);
  return true;
}

int32_t NameMapping::NextIdIn(int32_t first, int32_t end) const {
  const auto after = fields_.lower_bound(end);
  return after == fields_.begin() ? first : std::max(first, std::prev(after)->first + 1);
}

}  // namespace tarn::publish
