// Decides from metadata alone whether a file may hold a row that passes a filter, or holds no
// other.
#pragma once
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "schema/predicate.h"
#include "table/snapshot.h"

namespace tarn::table {

// What one column, or one partition field, may hold in some set of rows. By default, anything.
struct ValueRange {
  bool nulls = true;
  bool nans = true;
  bool values = true;  // any but null and NaN
  Value lower;         // of those values; null if unknown
  Value upper;

  static ValueRange Of(const Value& only);
  static ValueRange Of(ColumnStats stats, std::optional<int64_t> record_count,
                       std::optional<int64_t> nan_count = std::nullopt);
  static ValueRange Empty() { return {.nulls = false, .nans = false, .values = false}; }

  // Widens this to cover `other` too.
  void Add(const ValueRange& other);
};

// What is known of a file, or of several. An empty span tells nothing.
struct KnownRanges {
  int32_t spec_id = 0;
  std::span<const ValueRange> partition;       // one for each field of that spec
  std::span<const ValueRange* const> columns;  // one for each of Pruner::stats_fields
};

// Engines disagree on whether null passes a negative test such as kNotEq, and on whether -0.0 is
// below 0.0, so each answer is safe under either reading. They also disagree on whether NaN is
// above every number. A test of a column that is missing, or inside a list or a map, may pass and
// may fail.
//
// Immutable, and safe to share between threads.
class Pruner {
 public:
  // Uses the layout's columns and specs, and keeps no reference to its arguments.
  Pruner(const Predicate& filter, const Layout& layout);

  // The columns whose statistics help.
  const std::vector<int32_t>& stats_fields() const { return stats_fields_; }

  // False only if no row passes. A file's partition, statistics and row count may each be absent.
  bool MayMatch(const DataFile& file) const;
  bool MayMatch(const KnownRanges& known) const;

  // True only if the filter is true, and not null, for every row.
  bool MustMatch(const DataFile& file) const;
  bool MustMatch(const KnownRanges& known) const;

  struct Test;

 private:
  bool Run(const Test& test, const DataFile& file) const;

  std::vector<int32_t> stats_fields_;
  std::shared_ptr<const Test> may_pass_;
  std::shared_ptr<const Test> may_fail_;
};

}  // namespace tarn::table
