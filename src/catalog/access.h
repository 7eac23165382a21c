// Decides who may do what. Every door asks here before it acts on a name, and nothing else decides.
#pragma once
#include <cstdint>
#include <string>

#include "catalog/names.h"
#include "catalog/settings.h"

namespace tarn::catalog {

struct Principal {
  std::string name;
};

enum class Action : uint8_t {
  kBrowse,  // list what it holds, or learn that it exists
  kRead,
  kCreate,  // make it, or something in it
  kModify,
  kManage,  // drop, unregister or rename it
};

inline bool Writes(Action action) { return action >= Action::kCreate; }

// `object` is a table or a view; with no name, its namespace; with no levels either, its catalog.
// Throws kForbidden, and never blocks.
void Authorize(const Settings& settings, const Principal& principal, Action action,
               const RelationName& object);

}  // namespace tarn::catalog
