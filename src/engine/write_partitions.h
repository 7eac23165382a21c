// Iceberg's partition transforms, computed on rows. Delta's partitions are identity transforms.
#pragma once
#include <optional>
#include <string>
#include <string_view>

#include "schema/value.h"

namespace tarn::engine {

struct PartitionKey {
  // Equal for two rows exactly if their partition values are.
  std::string sql;
  // How to read that as a Value: kLong, kFloat, kDouble, kDecimal, kString or kBinary.
  Type form;

  // An expression for the text that Parse takes, given one for the key.
  std::string Text(std::string_view key) const;
  Value Parse(const std::optional<std::string>& text) const;
};

// `text` is a transform, and `source` is an expression of SqlType(type). Throws kUnsupported for an
// unknown transform.
PartitionKey PlanPartitionKey(std::string_view text, const Type& type, const std::string& source);

}  // namespace tarn::engine
