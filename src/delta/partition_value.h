// Partition values, which Delta keeps as text.
#pragma once
#include <atomic>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "delta/actions.h"
#include "delta/definition.h"
#include "schema/value.h"

namespace tarn::delta {

// The zone of the partition timestamps that name none.
inline constexpr std::string_view kTimeZoneProperty = "tarn.partitionTimeZone";
inline std::string_view PartitionTimeZone(const Definition& definition) {
  return Lookup(definition.configuration, kTimeZoneProperty).value_or("UTC");
}

// Throws kInvalidArgument unless `name` is like Europe/Paris, UTC or +05:30.
void CheckTimeZone(std::string_view name);

// Safe to share between threads.
class PartitionParser {
 public:
  // `time_zone` is the writer's, which the log does not record: an IANA name, or an offset such as
  // "+05:30". Throws kInvalidArgument if it is neither.
  PartitionParser(const Definition& definition, std::string_view time_zone);

  // Sets `values` to the file's, in the order of the partition columns. Throws kCorrupt.
  void Parse(const FileAction& file, std::vector<Value>& values) const;

  // True once a value has depended on the time zone.
  bool UsedTimeZone() const { return used_time_zone_; }

 private:
  std::optional<Value> ParseValue(const Type& type, std::string_view text) const;
  std::optional<Value> ParseTime(const Type& type, std::string_view text) const;

  std::vector<Field> columns_;
  std::function<int64_t(int64_t local_us)> offset_us_;
  mutable std::atomic<bool> used_time_zone_ = false;
};

}  // namespace tarn::delta
