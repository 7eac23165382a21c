#include "iceberg/view_metadata.h"

#include "base/error.h"

namespace tarn::iceberg {

const ViewVersion& ViewMetadata::CurrentVersion() const {
  for (const ViewVersion& version : versions) {
    if (version.version_id == current_version_id) return version;
  }
  throw Error(ErrorCode::kCorrupt, "the view has no version {}", current_version_id);
}

const Schema& ViewMetadata::CurrentSchema() const {
  const int32_t id = CurrentVersion().schema_id;
  for (const Frozen<Schema>& schema : schemas) {
    if (schema->schema_id == id) return *schema;
  }
  throw Error(ErrorCode::kCorrupt, "the view has no schema {}", id);
}

}  // namespace tarn::iceberg
