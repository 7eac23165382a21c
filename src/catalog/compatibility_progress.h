// How far each Compatibility Mode copy has come, and how anyone on any replica has it refreshed and
// waits for that. Nothing here authorises, and all of it blocks.
#pragma once
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "catalog/compatibility.h"
#include "catalog/table_view.h"
#include "table/snapshot.h"

namespace tarn::catalog {

inline constexpr std::string_view kCompatibilityJob = "compatibility";

// The copy's own log decides what a refresh does, so losing this costs no copying.
struct CopyProgress {
  // Of the last refresh that succeeded.
  std::string source_stamp;  // empty if there is none, or it is in doubt
  int64_t source_version = -1;
  int64_t refreshed_ms = 0;  // when it loaded the source
  std::string metadata_location;
  int64_t files = 0;
  int64_t bytes = 0;
  std::vector<std::string> rowless_keys;  // of source files that gave no row
  // The source files that all refreshes have read.
  int64_t copied_files = 0;
  int64_t copied_bytes = 0;

  int64_t attempts = 0;
  int64_t attempted_ms = 0;
  int64_t tidied_ms = 0;
  std::string error;  // of the last attempt
  ErrorCode error_code = ErrorCode::kInternal;

  // Requests are numbered, and an attempt answers those that were made before it began.
  int64_t requested = 0;
  int64_t answered = 0;
  int64_t vacuum_retention_ms = -1;  // of a VACUUM among those still unanswered
};

// Nullopt if the copy holds no folder.
std::optional<CopyProgress> FindProgress(Catalog& catalog, const std::string& id);
// One write. Returns false, and does nothing, if the copy holds no folder.
bool EditProgress(Catalog& catalog, const std::string& id,
                  const std::function<void(CopyProgress&)>& edit);

// Differs whenever the column's values in a given file could, or its name does.
std::string ColumnMark(const table::Layout& layout, const Field& field, std::string_view path);
// Differs whenever a copy of the snapshot would.
std::string SourceStamp(const table::Snapshot& source);
table::SnapshotPtr LoadSource(Catalog& catalog, const RelationName& table);

void RequestRefresh(Catalog& catalog, const RelationName& table, const Compatibility& copy,
                    std::string reason);

// Returns once the copy has every commit made before the call, with `copied_files` and
// `copied_bytes` counted from the call, or throws why it has not. With a retention, the files that
// the copy let go of before then are deleted too.
CopyProgress RefreshNow(Catalog& catalog, const RelationName& table, const Compatibility& copy,
                        const std::stop_token& stop, std::optional<int64_t> retention_ms = {});

struct CopyStatus {
  CopyProgress progress;
  // Since the first commit that the copy lacks. Absent if there is no copy yet.
  std::optional<int64_t> lag_ms;
  std::optional<Error> obstacle;  // why it is further behind than its interval allows
};

// A copy that is overdue is refreshed first, for as long as a load may wait.
CopyStatus LoadCopyStatus(Catalog& catalog, const RelationName& table, const Compatibility& copy);

// Copies as Iceberg REST serves them. Safe to share between threads.
class CopyViews {
 public:
  // Throws if the copy is further behind than its interval and the server's maximum lag allow.
  ViewPtr Load(Catalog& catalog, const RelationName& table);

 private:
  std::mutex mutex_;
  std::map<std::string, std::pair<int64_t, ViewPtr>> views_;  // by id, with their refreshed_ms
};

}  // namespace tarn::catalog
