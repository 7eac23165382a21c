#include "catalog/access.h"

namespace tarn::catalog {

// The one principal, admin, holds every privilege. Even it may not write what Delta writes.
void Authorize(const Settings& settings, const Principal& /*principal*/, Action action,
               const RelationName& object) {
  const MountSpec* mount = Writes(action) ? FindMountSpec(settings, object.space) : nullptr;
  if (mount == nullptr) return;
  throw Error(ErrorCode::kForbidden,
              "{}.{} is read-only: it is published from {}, where Delta is the only writer",
              mount->catalog, mount->schema, mount->url)
      .WithHint("write there with a Delta client, and the next load shows the change");
}

}  // namespace tarn::catalog
