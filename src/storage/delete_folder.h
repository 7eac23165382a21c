// Deleting all that lies beneath a folder.
#pragma once
#include <functional>
#include <string>

#include "storage/object_store.h"

namespace tarn {

// Follows no symbolic link. `before_each` is called before each deletion from an object store, or
// once for a local folder, and may throw to stop the work. Blocks.
void DeleteFolder(
    ObjectStore& store, const std::string& folder,
    const std::function<void()>& before_each = [] {});

// True for a local symbolic link, which a deletion must not follow. Throws kStorage if it cannot
// tell.
bool IsLink(std::string_view url);

}  // namespace tarn
