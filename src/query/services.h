// What queries need of a running server.
#pragma once
#include <functional>
#include <stop_token>

#include "catalog/caller.h"
#include "catalog/names.h"
#include "engine/engine.h"
#include "table/snapshot.h"

namespace tarn::catalog {
class Catalog;
}

namespace tarn::query {

// Gives what the caller may see of a snapshot: itself, or its sanitised copies if the table has a
// row filter or a mask. Blocks.
using Protect = std::function<table::SnapshotPtr(
    const catalog::Caller& caller, const catalog::RelationName& name, table::SnapshotPtr snapshot,
    const std::stop_token& stop)>;

struct Services {
  catalog::Catalog& catalog;
  engine::Engine& engine;
  Protect protect;
};

}  // namespace tarn::query
