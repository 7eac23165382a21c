// What a snapshot's summary tells of the statement that made it.
#pragma once
#include <cstdint>
#include <string_view>
#include <vector>

#include "iceberg/table_metadata.h"
#include "table/table.h"

namespace tarn::table {

// The members of a summary that name a statement. `operation` is as Delta's history spells it.
StringMap StatementSummary(std::string_view operation, std::string_view user,
                           const StringMap& parameters = {}, const StringMap& metrics = {});
StringMap StatementSummary(const Change& change);

// True if Tarn made it, and it leaves every row as it was.
bool IsMaintenance(const iceberg::Snapshot& snapshot);

// In such a snapshot's summary: the id of its nearest ancestor that is not one, which stays known
// when those between have expired.
inline constexpr std::string_view kSameRowsKey = "tarn.same-rows-as";

// One entry for each snapshot, newest first.
std::vector<HistoryEntry> IcebergHistory(const iceberg::TableMetadata& table, int64_t limit);

}  // namespace tarn::table
