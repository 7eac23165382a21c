// A restored catalog knows nothing of what happened after its backup. It would take the files of
// later commits for orphans, and purge tables that were brought back. So it deletes no file until
// an admin says that it may.
#pragma once
#include <string_view>

namespace tarn::catalog {

class Catalog;
struct Caller;

// The metastore's setting: when it was restored, or empty once cleaning has resumed.
inline constexpr std::string_view kRestoredSetting = "restored_ms";

// These block.
bool IsCleaningHeld(Catalog& catalog);
// Unless forced, throws kConflict while an Iceberg table or view has metadata in storage, from
// before the restore, that is newer than the catalog's.
void ResumeCleaning(Catalog& catalog, Caller& caller, bool force);

}  // namespace tarn::catalog
