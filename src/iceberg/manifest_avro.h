// What manifests and manifest lists share as Avro: how fields are declared, and optional values.
#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "avro/binary.h"
#include "base/error.h"

namespace tarn::iceberg {

// Builds the text of a record's schema. A type is JSON, or the bare name of a primitive.
class AvroRecord {
 public:
  explicit AvroRecord(std::string_view name) : name_(name) {}

  AvroRecord& Required(int32_t id, std::string_view name, std::string_view type) {
    return Add(id, name, Quoted(type));
  }
  AvroRecord& Optional(int32_t id, std::string_view name, std::string_view type) {
    return Add(id, name, fmt::format(R"(["null",{}],"default":null)", Quoted(type)));
  }

  std::string Json() const {
    return fmt::format(R"({{"type":"record","name":"{}","fields":[{}]}})", name_, fields_);
  }

  static std::string List(int32_t element_id, std::string_view type) {
    return fmt::format(R"({{"type":"array","items":{},"element-id":{}}})", Quoted(type),
                       element_id);
  }

  // A map from column id to `type`.
  static std::string ColumnMap(int32_t key_id, int32_t value_id, std::string_view type) {
    AvroRecord pair(fmt::format("k{}_v{}", key_id, value_id));
    pair.Required(key_id, "key", "int").Required(value_id, "value", type);
    return fmt::format(R"({{"type":"array","logicalType":"map","items":{}}})", pair.Json());
  }

 private:
  static std::string Quoted(std::string_view type) {
    return type.starts_with('{') ? std::string(type) : fmt::format(R"("{}")", type);
  }

  AvroRecord& Add(int32_t id, std::string_view name, std::string_view type) {
    fields_ += fmt::format(R"({}{{"name":"{}","type":{},"field-id":{}}})",
                           fields_.empty() ? "" : ",", name, type, id);
    return *this;
  }

  std::string name_;
  std::string fields_;
};

// Every optional field is a union of null and then its type.
inline char* WriteAbsent(char* out) { return avro::WriteLong(0, out); }
inline char* WritePresent(char* out) { return avro::WriteLong(1, out); }

inline char* WriteOptionalLong(std::optional<int64_t> value, char* out) {
  return value ? avro::WriteLong(*value, WritePresent(out)) : WriteAbsent(out);
}

inline void CheckWritableVersion(int format_version) {
  if (format_version < 1 || format_version > 3) {
    throw Error(ErrorCode::kUnsupported, "cannot write Iceberg format {}", format_version)
        .WithHint("use format 1, 2 or 3");
  }
}

}  // namespace tarn::iceberg
