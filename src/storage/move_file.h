// From scratch space to storage.
#pragma once
#include <string_view>

#include "storage/object_store.h"

namespace tarn {

// Moves a local file to a new URL that nothing references yet: by renaming it where both are on one
// disk, and else by an upload. As after Stage, it is durable once Flush has named it.
void MoveFile(ObjectStore& store, std::string_view local_url, std::string_view url);

}  // namespace tarn
