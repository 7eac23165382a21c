#include "iceberg/edits.h"

#include <set>

namespace tarn::iceberg {

int32_t ResolveId(int32_t id, std::optional<int32_t> last_added, std::string_view noun) {
  if (id != kLastAdded) return id;
  Require(last_added.has_value(), "Cannot set last added {0}: no {0} has been added", noun);
  return *last_added;
}

int32_t FindOrAddSchema(const Schema& schema, std::vector<Frozen<Schema>>& schemas) {
  const auto identifiers = [](const Schema& s) {
    return std::set(s.identifier_field_ids.begin(), s.identifier_field_ids.end());
  };
  const std::set<int32_t> wanted = identifiers(schema);
  for (const auto& old : schemas) {
    if (old->columns == schema.columns && identifiers(*old) == wanted) return old->schema_id;
  }
  Schema added = schema;
  added.schema_id = NextId(schemas, SchemaIdOf, 0);
  return schemas.emplace_back(std::move(added))->schema_id;
}

void Assign(const update::AssignUuid& update, std::string& uuid) {
  CheckUuid(update.uuid);
  if (uuid.empty()) uuid = update.uuid;
  Require(AsciiLower(uuid) == AsciiLower(update.uuid), "Cannot reassign uuid {}", uuid);
}

void RequireUuid(std::string_view actual, std::string_view expected, std::string_view noun) {
  if (actual == expected || AsciiLower(actual) == AsciiLower(expected)) return;
  throw Error(ErrorCode::kConflict, "Requirement failed: {} does not match: expected {} != {:.100}",
              noun, actual, expected);
}

void SearchBudget::Spend() {
  if (++spent_ <= kLimit) return;
  throw Error(ErrorCode::kInvalidArgument,
              "a commit may change schemas, specs, orders and view versions at most {} times",
              kLimit)
      .WithHint("split it into several commits");
}

}  // namespace tarn::iceberg
