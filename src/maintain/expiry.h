// Which of an Iceberg table's snapshots, branches and tags have outlived their retention. No I/O.
#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "iceberg/table_commit.h"

namespace tarn::maintain {

inline constexpr int64_t kSafeRetentionMs = 7 * kDayMs;
inline constexpr std::string_view kShortRetentionProperty = "tarn.vacuum.allowShortRetention";

// The shortest retention that a table with these properties allows.
int64_t LeastRetentionMs(const StringMap& properties);

// False if gc.enabled says that another table may share the files.
bool MayDeleteFiles(const StringMap& properties);

// Whatever is absent comes from the table's history.expire properties. A branch's or a tag's own
// settings come before either. No age counts as less than LeastRetentionMs.
struct ExpiryPolicy {
  std::optional<int64_t> max_age_ms;
  std::optional<int64_t> min_snapshots;
};

int64_t SnapshotRetentionMs(const iceberg::TableMetadata& table, const ExpiryPolicy& policy);

struct Expiry {
  std::vector<std::string> refs;
  // By id, with the time when each was last the head of a branch.
  std::map<int64_t, int64_t> snapshots;

  // It holds whatever other writers add meanwhile, and fails if one turns to what it removes.
  iceberg::TableCommit ToCommit(const iceberg::TableMetadata& table) const;
};

// The specification's policy, but a snapshot's age counts from when it was superseded, so that the
// table can be read as it was at any time within the retention. Throws kInvalidArgument.
Expiry PlanExpiry(const iceberg::TableMetadata& table, const ExpiryPolicy& policy, int64_t now_ms);

}  // namespace tarn::maintain
