// Dropped tables, for as long as they can be brought back.
#pragma once
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/catalog.h"

namespace tarn::catalog {

struct DroppedTable {
  RelationName name;
  std::string id;
  bool managed = false;
  int64_t dropped_ms = 0;
  std::string owner_id;
  std::string comment;
};

// These give only what the caller may bring back, the last dropped first. They block.
std::vector<DroppedTable> ListDropped(Catalog& catalog, const Caller& caller,
                                      const NamespaceName& space);
std::vector<DroppedTable> FindDropped(Catalog& catalog, const Caller& caller, std::string_view id);

// Restores its name, owner and grants, in whichever schema now has its schema's name. Throws
// kAlreadyExists if the name is taken.
void Undrop(Catalog& catalog, Caller& caller, const DroppedTable& table);

}  // namespace tarn::catalog
