// The filters that clients send over Iceberg REST, and the names of columns in them.
#pragma once
#include <nlohmann/json_fwd.hpp>

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

#include "schema/predicate.h"

namespace tarn::iceberg {

inline constexpr int kMaxFilterDepth = 350;
inline constexpr int kMaxFilterNodes = 10'000;
inline constexpr int kMaxFilterValues = 100'000;

// Finds a schema's columns as clients name them. It points into the schema.
class ColumnNames {
 public:
  struct Column {
    const Field* field = nullptr;  // null if there is none
    std::string path;
  };

  // A name that `columns` lacks is looked for in `other`, another version of the same schema, since
  // clients disagree on which names to use for a past snapshot.
  ColumnNames(const Type& columns, const Type& other, bool case_sensitive);

  // These throw kInvalidArgument if there is no such column.
  const Column& Get(std::string_view name) const;
  const Column& Get(int32_t id) const;

 private:
  void Add(const Type& columns);

  bool case_sensitive_;
  std::unordered_map<std::string, Column> by_name_;
  std::unordered_map<std::string, Column> by_folded_name_;
  std::unordered_map<int32_t, Column> by_id_;
};

struct Filter {
  // A part that metadata cannot answer, such as a comparison of two columns, tests a column that
  // does not exist or has a null value. A pruner takes either to say nothing.
  Predicate predicate;
  // The same filter with "term" and "value", which every client reads. Empty if it has no such
  // form.
  std::string json;
};

// Metrics reports hide a filter's values.
enum class Literals : uint8_t { kReal, kHidden };

// Reads predicates with "term" and "value", or with "left" and "right". Throws kInvalidArgument, or
// kLimitExceeded.
Filter ParseFilter(const nlohmann::json& filter, const ColumnNames& columns,
                   Literals literals = Literals::kReal);

}  // namespace tarn::iceberg
