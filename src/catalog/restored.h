// A restored catalog knows nothing of what happened after its backup. It would take the files of
// later commits for orphans, and purge tables that were brought back. So it neither deletes a file
// nor optimizes a table until an admin says that it may.
#pragma once
#include <cstdint>
#include <string>
#include <vector>

#include "metastore/connection.h"

namespace tarn::catalog {

class Catalog;
struct Caller;

// Within the write that restores a backup: begins the hold.
void NoteRestore(metastore::Connection& db, int64_t backup_ms, int64_t now_ms);

// An Iceberg table that has newer metadata in storage, from before the restore.
struct Behind {
  std::string table;
  std::string file;
  std::string obstacle;  // empty if the table is now at that file
};

// These block.
bool IsCleaningHeld(Catalog& catalog);
// Moves each table that is behind to its newest file, if that loses nothing. It stays as managed,
// published and granted as it was.
std::vector<Behind> RecoverCommits(Catalog& catalog, Caller& caller);
// Unless forced, throws kConflict while any table is behind.
void ResumeCleaning(Catalog& catalog, Caller& caller, bool force);

}  // namespace tarn::catalog
