// Avro schemas, as much of them as reading needs.
#pragma once
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "avro/binary.h"

namespace tarn::avro {

inline constexpr int kMaxSchemaDepth = 64;
inline constexpr size_t kMaxSchemaBytes = size_t{4} << 20;
inline constexpr int32_t kNoFieldId = -1;

enum class Kind : uint8_t {
  kNull,
  kBoolean,
  kLong,  // also int and enum, which are encoded alike
  kFloat,
  kDouble,
  kBytes,  // also string
  kFixed,
  kRecord,
  kArray,
  kMap,
  kUnion,
};

struct Schema;

struct Member {
  int32_t field_id = kNoFieldId;  // Iceberg's "field-id" of a record's field
  std::shared_ptr<const Schema> schema;
};

// A type that takes no bytes, such as an empty record, is given as kNull, and left out of a record
// that holds it. So all work in reading is paid for by bytes of input.
struct Schema {
  Kind kind = Kind::kNull;
  bool is_decimal = false;
  int depth = 1;
  int64_t size = 0;  // of a fixed
  // A record's fields, a union's branches, or the one type of an array's items or a map's values.
  std::vector<Member> members;
};

// Throws kCorrupt, also for a recursive type, which no Iceberg file has.
std::shared_ptr<const Schema> ParseSchema(std::string_view json);

// The type of the value that comes next: `schema`, or for a union, the branch that `in` names.
inline const Schema& ReadBranch(const Schema& schema, Decoder& in) {
  if (schema.kind != Kind::kUnion) return schema;
  const auto branch = static_cast<uint64_t>(in.ReadLong());
  if (branch >= schema.members.size()) ThrowCorrupt("names a branch that its union lacks");
  return *schema.members[branch].schema;
}

void SkipValue(const Schema& schema, Decoder& in);

// Calls `read(field_id, type)` for each field of a record that is not null. It returns whether it
// has read the value; if not, the value is skipped.
template <typename Read>
void ReadFields(const Schema& record, Decoder& in, Read&& read) {
  if (record.kind != Kind::kRecord) ThrowCorrupt("has another type where a record belongs");
  for (const Member& field : record.members) {
    const Schema& type = ReadBranch(*field.schema, in);
    if (type.kind != Kind::kNull && !read(field.field_id, type)) SkipValue(type, in);
  }
}

// Returns `in`, if `type` is of this kind. Throws kCorrupt.
inline Decoder& As(Kind kind, const Schema& type, Decoder& in) {
  if (type.kind != kind) ThrowCorrupt("has a field of the wrong type");
  return in;
}

}  // namespace tarn::avro
