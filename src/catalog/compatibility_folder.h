// The folder of a Compatibility Mode copy: who may have it, and what is in it. All of this blocks.
//
//   tarn.json                whose it is: written first, and deleted last
//   files/  _delta_log/      a plain Delta table
//   metadata/  manifests/    its Iceberg view
#pragma once
#include <string>
#include <string_view>

#include "catalog/compatibility.h"
#include "metastore/copy_queries.h"
#include "storage/object_store.h"

namespace tarn::catalog {

inline constexpr std::string_view kCopyDataFolder = "files";

// The server writes there on the rights of the table's owner. Returns that owner.
Caller AuthorizeOwnerToCopy(Catalog& catalog, const RelationName& table, const std::string& url);

// Throws kInvalidArgument unless the folder is empty or this copy's, is clear of all tables and
// other copies, and can be written. It first deletes any copy there that no table wants.
void CheckFolderIsFree(Catalog& catalog, Caller& caller, const Compatibility& copy);

// Within a write: checks the catalog's side of that again, and keeps all others from the folder.
void ClaimFolder(Catalog& catalog, metastore::Connection& db, const Compatibility& copy);
// Both steps, for a copy that has no claim, such as that of a table which was just recovered.
void ClaimFolderAgain(Catalog& catalog, const RelationName& table, const Compatibility& copy);

// For a user's write to a file. Throws kForbidden if it lies in a copy.
void CheckOutsideCopies(Catalog& catalog, const std::string& url);

// Call it before writing. Throws if the folder has filled with what is not this copy's.
void MarkFolder(ObjectStore& store, const Compatibility& copy);

// These delete a copy's files, and then give up its claim.
void DeleteCopy(Catalog& catalog, const std::string& id);
void DeleteCopyIfUnwanted(Catalog& catalog, const std::string& id);

}  // namespace tarn::catalog
