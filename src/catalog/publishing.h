// What a Delta table's owner decides about publishing it. Nothing here authorises, and all of it
// blocks.
#pragma once
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/catalog.h"

namespace tarn::catalog {

// The setting by which an owner declares that every writer of an S3 table commits conditionally.
inline constexpr std::string_view kSafeWritersSetting = "writers_are_safe";

// The mounted, registered or managed Delta table of this name, or null.
TablePtr FindDelta(Catalog& catalog, const RelationName& name);

// Stores new terms, and acts on them before it returns: a table that they unpublish has lost its
// view. The caller holds the name's lock.
void ChangeTerms(Catalog& catalog, Caller& caller, MountedTable& table,
                 const std::function<void(Terms& terms)>& change);

// Leaves it to the table's own properties whether it is published. Takes the name's lock.
void StopPublishing(Catalog& catalog, Caller& caller, MountedTable& table);

// Stores the terms that publishing itself has moved on.
void RecordTerms(Catalog& catalog, MountedTable& table);

// Catches a published table up, as a load does, and says what its owner should know of the view.
std::vector<std::string> PublishAndReport(Catalog& catalog, MountedTable& table);

// Throws unless Tarn may commit to a Delta table that it does not manage.
void CheckWritersAreSafe(Catalog& catalog, const MountedTable& table);

// The refusal of a statement that would break a table's contract.
Error BreaksContract(const MountedTable& table, std::string_view how);

}  // namespace tarn::catalog
