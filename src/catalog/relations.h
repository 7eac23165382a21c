// What Iceberg tables and views have in common: a name that points at a metadata file.
#pragma once
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/context.h"
#include "catalog/delta_tables.h"
#include "catalog/grants.h"
#include "catalog/job_queue.h"
#include "catalog/key_locks.h"
#include "catalog/ledger.h"
#include "catalog/locations.h"
#include "catalog/metadata_files.h"
#include "catalog/names.h"
#include "catalog/table_cache.h"

namespace tarn::catalog {

inline constexpr int64_t kRecoveryMs = 7 * kDayMs;
inline constexpr int64_t kReservationMs = 7 * kDayMs;

enum class Removal : uint8_t {
  kDrop,   // recoverable for a while, and its files stay for good
  kPurge,  // recoverable for a while, and then its files are deleted
  kPurgeIfManaged,
  kUnregister,  // forgotten at once, and its files stay
};

// The state that a table or a view is about to take.
struct Draft {
  RelationName name;
  metastore::RelationRow row;
  std::optional<std::string> old_location;  // absent for a new one
  bool ends_staging = false;
  // Of a new one.
  std::string comment;
  Grants::SettingsEdit settings;

  std::vector<std::string> claims;
  // What to write at the row's metadata location. Empty if the file is there already.
  std::string_view json;
  // Background work that the change makes necessary.
  std::vector<NewJob> jobs;
};

// Safe to share between threads. Its calls block, and throw NameError for an absent name.
class Relations {
 public:
  Relations(Context& context, Ledger& ledger, Grants& grants, const Locations& locations,
            MetadataFiles& files, JobQueue& jobs);

  std::vector<std::string> List(Kind kind, const NamespaceName& space,
                                const metastore::Range& range);
  metastore::RelationRow Get(Kind kind, const RelationName& name);
  // The grants and policies in memory are then no older than the row, unless it has `known_id`.
  std::optional<metastore::RelationRow> Find(const RelationName& name,
                                             std::string_view known_id = "");

  // Checks the caller's right to a Delta table's folder, and reads nothing in it.
  Draft DraftExternalDelta(Caller& caller, const RelationName& name, std::string_view location);
  // Names a Delta table that exists, and starts to publish it.
  void RegisterDelta(Caller& caller, Draft draft);
  // Finds a folder for a Delta table that is yet to be written. Saving the result names the table.
  Draft ReserveDelta(Caller& caller, const RelationName& name,
                     const std::optional<std::string>& location);
  // Deletes the managed folder of a table that was staged and never committed. It does not throw:
  // the purge finishes what fails here.
  void Unreserve(const RelationName& name, std::string_view folder);
  DeltaTables& delta_tables() { return delta_tables_; }
  const DeltaTables& delta_tables() const { return delta_tables_; }

  void Rename(Caller& caller, Kind kind, const RelationName& from, const RelationName& to);
  void Drop(Caller& caller, Kind kind, const RelationName& name, Removal removal);

  // The rest are the steps of a change, for Tables and Views. A change holds its names' lock from
  // its first read until it is saved, so writers of one table take turns instead of racing.

  const Locations& locations() const { return locations_; }
  TableCache& cache() { return cache_; }

  [[nodiscard]] KeyLocks::Guard Lock(std::span<const RelationName> names);
  [[nodiscard]] KeyLocks::Guard Lock(const RelationName& name) { return Lock({&name, 1}); }

  // Throws unless the name is valid and free, and its namespace exists.
  void CheckFree(Kind kind, const RelationName& name);

  // These check every location that is new, and write nothing.
  // A new one is managed if it lies at `offer`, or at an offer that was reserved.
  Draft DraftNew(Caller& caller, Kind kind, const RelationName& name, const Placement& placement,
                 const iceberg::Offer& offer);
  Draft DraftNext(Caller& caller, const RelationName& name, const metastore::RelationRow& base,
                  const Placement& before, const Placement& after);
  // For a file that exists, in place of `base` if there is one. Call AddFolders once it is read.
  Draft DraftRegistered(Caller& caller, Kind kind, const RelationName& name,
                        std::string_view metadata_location,
                        const std::optional<metastore::RelationRow>& base);
  void AddFolders(Caller& caller, Draft& draft, std::span<const std::string_view> folders);

  // Keeps a staged table's folders for the commit that is to create it.
  void Reserve(const Caller& caller, Draft draft);

  // Writes the files, and then moves every pointer or none.
  void Save(Caller& caller, std::span<const Draft> drafts);
  void Remove(Caller& caller, Kind kind, const RelationName& name, Removal removal);
  // Its part within a write.
  void RemoveRow(metastore::Connection& db, Caller& caller, const RelationName& name,
                 const metastore::RelationRow& row, Removal removal);
  // Those that it has held so far.
  std::vector<std::string> OwnFolders(const Draft& draft);

 private:
  std::optional<metastore::RelationRow> FindReservation(const RelationName& name,
                                                        std::string_view location);

  const Context& context_;
  Ledger& ledger_;
  Grants& grants_;
  MetadataFiles& files_;
  JobQueue& jobs_;
  const Locations& locations_;
  KeyLocks locks_;
  TableCache cache_;
  DeltaTables delta_tables_;
};

}  // namespace tarn::catalog
