// What commits, jobs, VACUUM and DESCRIBE do for an Iceberg table that is published as Delta.
// Nothing here authorises, and all of it blocks.
#pragma once
#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "catalog/relations.h"

namespace tarn::maintain {
class Garbage;
}

namespace tarn::catalog {

class Catalog;

inline constexpr std::string_view kAsDeltaJob = "publish as delta";

// It brings the log in `folder` in line with whichever table has that folder by then.
NewJob AsDeltaJob(const RelationName& name, const std::string& folder);
std::string RunAsDeltaJob(Catalog& catalog, const Job& job, const std::stop_token& stop);

// Refuses a change that the log could not follow, and gives the draft the job that follows it.
// `base` is null for a new table.
void PrepareAsDelta(ObjectStore& store, Relations& relations, const StoredTable* base,
                    const iceberg::TableMetadata& next, Draft& draft);

// Catches up, as a load does, and says what the table's owner should know.
std::string PublishAsDeltaAndReport(Catalog& catalog, const RelationName& name);

struct AsDeltaStatus {
  std::string state;     // current, behind or stopped
  int64_t version = -1;  // before the first
  int64_t snapshot_id = -1;
  std::string readers;
  std::string error;
};

// Nullopt unless the table asks to be published. It does not catch up.
std::optional<AsDeltaStatus> FindAsDeltaStatus(Catalog& catalog, const RelationName& name);

// True if a Delta log in the table's folder is the one that it is, or was, published with.
bool OwnsDeltaLog(Catalog& catalog, const RelationName& name);
// Catches up if it can, and spares the files of the log's newest version.
void SpareAsDelta(Catalog& catalog, const RelationName& name, maintain::Garbage& garbage,
                  const std::stop_token& stop);

}  // namespace tarn::catalog
