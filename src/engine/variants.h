// DuckDB changes some variants: JSON's null becomes SQL's NULL, binary becomes text, and it cannot
// write a short decimal. So within a worker JSON's null is a string that stands for it, which scans
// and parse_json put in, and writes and to_json take out. And a variant that is only being moved is
// sealed: its bytes travel undecoded, inside a binary variant that the writer opens.
#pragma once
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "engine/stored_files.h"

namespace tarn::engine {

// These four make an expression of another, which they may repeat.
std::string VariantOfJson(std::string_view json);
std::string JsonOfVariant(std::string_view variant);
// For DuckDB's own encoders, which write NULL as JSON's null.
std::string WithoutStandIn(std::string_view variant);

// Of the struct that an unshredded variant is stored as.
std::string SealVariant(std::string_view stored);

struct VariantBytes {
  std::string_view metadata;
  std::string_view value;
};

// Takes the value that DuckDB wrote for a variant. Nullopt unless that is a sealed one.
std::optional<VariantBytes> OpenVariant(std::string_view value);

bool HasVariant(const Type& type);

// Finds the JSON nulls in files of one shape.
class JsonNulls {
 public:
  // `files` are in the order of file_index. The references must outlive it.
  JsonNulls(Worker& worker, std::span<const StoredFile> files) : worker_(worker), files_(files) {}

  // `value` is the variant as DuckDB reads it from `stored`. Blocks.
  std::string Restore(const publish::StoredField& stored, const std::string& value);

  // What the expressions so far need, to follow the item that ReadFiles gives.
  const std::string& joins() const { return joins_; }

 private:
  Worker& worker_;
  std::span<const StoredFile> files_;
  std::string joins_;
};

}  // namespace tarn::engine
