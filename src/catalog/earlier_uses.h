// Uses are counted by name. Those of an earlier table of the same name are not its successor's to
// see.
#pragma once
#include <cstdint>

#include "catalog/grants.h"

namespace tarn::catalog {

// For the write in which a table takes its name.
void MarkEarlierUses(Grants& grants, metastore::Connection& db, Caller& caller,
                     const Securable& table);

// True if a use of the table's name at this time was of another table.
bool IsEarlierUse(const Grants& grants, const Securable& table, int64_t ms);

}  // namespace tarn::catalog
