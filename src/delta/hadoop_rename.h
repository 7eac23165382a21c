// On local disk, Spark does not commit by put-if-absent. It writes ".NAME.ID.tmp", checks that NAME
// is free, and a moment later renames the one over the other, replacing any commit made in
// between. So a local commit is final only once no such file stands beside it.
#pragma once
#include <cstdint>
#include <string_view>

namespace tarn::delta {

bool MayBeRenamedOver(std::string_view table);

// Returns once every commit up to `version` that is in the log now is final. It does nothing unless
// MayBeRenamedOver. Returns whether it had to wait.
bool AwaitRenames(std::string_view table, int64_t version);

}  // namespace tarn::delta
