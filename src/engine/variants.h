// DuckDB changes some variants: JSON's null becomes SQL's NULL, binary becomes text, and it cannot
// write a short decimal. So within a worker JSON's null is a string that stands for it, which scans
// and parse_json put in, and writes and to_json take out. A variant that held binary is marked: it
// is a string with its JSON, which to_json reads and writes refuse. And one that is only being
// moved is sealed: its bytes travel undecoded, inside a binary variant that the writer opens.
#pragma once
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/stored_files.h"

namespace tarn::engine {

// These four make an expression of another, which they may repeat.
std::string VariantOfJson(std::string_view json);
std::string JsonOfVariant(std::string_view variant);
// For DuckDB's own encoders, which write NULL as JSON's null. It fails on a marked variant.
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

// Finds what DuckDB loses of the variants in files of one shape.
class VariantLosses {
 public:
  // `files` are in the order of file_index. The references must outlive it.
  VariantLosses(Worker& worker, std::span<const StoredFile> files, bool marks_binary)
      : worker_(worker), files_(files), marks_binary_(marks_binary) {}

  // `value` is the variant as DuckDB reads it from `stored`. Blocks.
  std::string Restore(const publish::StoredField& stored, const std::string& value);

  // What the expressions so far need, to follow the item that ReadFiles gives.
  const std::string& joins() const { return joins_; }

 private:
  // Joins the rows that have such a value in that leaf, and returns their alias: empty if there are
  // none.
  std::string Join(int leaf, bool (*is_sought)(std::string_view value));
  std::string RestoreNulls(const publish::StoredField& stored, const std::string& value);
  // Adds a condition for each leaf beneath `stored` that has binary in some row.
  void FindBinary(const publish::StoredField& stored, std::vector<std::string>& conditions);

  Worker& worker_;
  std::span<const StoredFile> files_;
  bool marks_binary_;
  int join_count_ = 0;
  std::string joins_;
};

}  // namespace tarn::engine
