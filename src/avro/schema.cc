#include "avro/schema.h"

#include <simdjson.h>

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "base/error.h"

namespace tarn::avro {
namespace {

using SchemaPtr = std::shared_ptr<const Schema>;
using simdjson::dom::element;

[[noreturn]] void ThrowBadSchema(std::string_view problem) {
  throw Error(ErrorCode::kCorrupt, "its Avro schema {}", problem);
}

template <typename T>
T GetOr(element object, std::string_view key, T absent) {
  T value{};
  return object[key].get(value) == simdjson::SUCCESS ? value : absent;
}

class SchemaParser {
 public:
  SchemaParser() {
    for (const auto& [name, kind] : {std::pair{"null", Kind::kNull},
                                     {"boolean", Kind::kBoolean},
                                     {"int", Kind::kLong},
                                     {"long", Kind::kLong},
                                     {"float", Kind::kFloat},
                                     {"double", Kind::kDouble},
                                     {"bytes", Kind::kBytes},
                                     {"string", Kind::kBytes}}) {
      named_[name] = Finish({.kind = kind});
    }
  }

  // `space` is the enclosing namespace.
  SchemaPtr Parse(element json, const std::string& space, int depth) {
    if (depth > kMaxSchemaDepth) ThrowBadSchema("is nested too deeply");
    if (json.is_string()) return Find(json, space);
    if (json.is_array()) return ParseUnion(json, space, depth);
    const element type = json["type"];
    if (!type.is_string()) return Parse(type, space, depth + 1);
    const std::string_view word = type;
    const bool is_decimal = GetOr<std::string_view>(json, "logicalType", "") == "decimal";
    if (word == "bytes") return Finish({.kind = Kind::kBytes, .is_decimal = is_decimal});
    if (word == "array" || word == "map") {
      const SchemaPtr item = Parse(json[word == "map" ? "values" : "items"], space, depth + 1);
      if (word == "array" && item->kind == Kind::kNull) ThrowBadSchema("has an array of nothing");
      return Finish(
          {.kind = word == "map" ? Kind::kMap : Kind::kArray, .members = {{.schema = item}}});
    }
    if (word != "record" && word != "fixed" && word != "enum") return Find(word, space);

    const std::string name =
        FullName(json["name"], GetOr<std::string_view>(json, "namespace", space));
    Schema schema{.kind = Kind::kLong};
    if (word == "record") {
      const size_t dot = name.rfind('.');
      schema = ParseRecord(json, name.substr(0, dot == std::string::npos ? 0 : dot), depth);
    } else if (word == "fixed") {
      const int64_t size = json["size"];
      if (size < 0) ThrowBadSchema("has a negative size");
      schema = {
          .kind = size == 0 ? Kind::kNull : Kind::kFixed, .is_decimal = is_decimal, .size = size};
    }
    return named_[name] = Finish(std::move(schema));
  }

 private:
  static std::string FullName(std::string_view name, std::string_view space) {
    constexpr size_t kMaxNameBytes = 1024;
    if (name.size() + space.size() > kMaxNameBytes) ThrowBadSchema("has a name that is too long");
    const bool is_full = space.empty() || name.find('.') != std::string_view::npos;
    return is_full ? std::string(name) : fmt::format("{}.{}", space, name);
  }

  static SchemaPtr Finish(Schema schema) {
    for (const Member& member : schema.members) {
      schema.depth = std::max(schema.depth, member.schema->depth + 1);
    }
    // Types used by name can nest more deeply than their text does.
    if (schema.depth > kMaxSchemaDepth) ThrowBadSchema("is nested too deeply");
    return std::make_shared<const Schema>(std::move(schema));
  }

  SchemaPtr Find(std::string_view name, std::string_view space) const {
    auto found = named_.find(FullName(name, space));
    if (found == named_.end()) found = named_.find(name);
    if (found == named_.end()) ThrowBadSchema(fmt::format("uses the unknown type '{:.80}'", name));
    return found->second;
  }

  SchemaPtr ParseUnion(simdjson::dom::array branches, const std::string& space, int depth) {
    Schema schema{.kind = Kind::kUnion};
    for (const element branch : branches) {
      schema.members.push_back({.schema = Parse(branch, space, depth + 1)});
      if (schema.members.back().schema->kind == Kind::kUnion)
        ThrowBadSchema("has a union in a union");
    }
    return Finish(std::move(schema));
  }

  Schema ParseRecord(element json, const std::string& space, int depth) {
    Schema schema;
    const simdjson::dom::array fields = json["fields"];
    for (const element field : fields) {
      const auto id = GetOr<int64_t>(field, "field-id", kNoFieldId);
      if (!std::in_range<int32_t>(id)) ThrowBadSchema("has a field id of more than 32 bits");
      SchemaPtr type = Parse(field["type"], space, depth + 1);
      if (type->kind == Kind::kNull) continue;
      schema.kind = Kind::kRecord;
      schema.members.push_back({.field_id = static_cast<int32_t>(id), .schema = std::move(type)});
    }
    return schema;
  }

  std::map<std::string, SchemaPtr, std::less<>> named_;
};

}  // namespace

SchemaPtr ParseSchema(std::string_view json) {
  if (json.size() > kMaxSchemaBytes) ThrowBadSchema("is too long");
  try {
    simdjson::dom::parser parser;
    const simdjson::padded_string padded(json);
    return SchemaParser().Parse(parser.parse(padded), "", 1);
  } catch (const simdjson::simdjson_error& error) {
    ThrowBadSchema(fmt::format("is malformed: {}", error.what()));
  }
}

void SkipValue(const Schema& schema, Decoder& in) {
  switch (schema.kind) {
    case Kind::kNull:
      break;
    case Kind::kBoolean:
      in.ReadFixed(1);
      break;
    case Kind::kLong:
      in.ReadLong();
      break;
    case Kind::kFloat:
      in.ReadFixed(sizeof(float));
      break;
    case Kind::kDouble:
      in.ReadFixed(sizeof(double));
      break;
    case Kind::kBytes:
      in.ReadBytes();
      break;
    case Kind::kFixed:
      in.ReadFixed(schema.size);
      break;
    case Kind::kRecord:
      for (const Member& field : schema.members) SkipValue(*field.schema, in);
      break;
    case Kind::kArray:
    case Kind::kMap:
      in.ReadItems([&] {
        if (schema.kind == Kind::kMap) in.ReadBytes();
        SkipValue(*schema.members[0].schema, in);
      });
      break;
    case Kind::kUnion:
      SkipValue(ReadBranch(schema, in), in);
      break;
  }
}

}  // namespace tarn::avro
