// The steps of a commit that tables and views share.
#pragma once
#include <algorithm>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "iceberg/rules.h"
#include "iceberg/update.h"

namespace tarn::iceberg {

// One more than the highest id in `items`, and at least `lowest`.
template <typename T, typename IdOf>
int32_t NextId(const std::vector<T>& items, IdOf id_of, int32_t lowest) {
  int64_t next = lowest;
  for (const T& item : items) next = std::max(next, int64_t{std::invoke(id_of, item)} + 1);
  Require(next <= std::numeric_limits<int32_t>::max(), "no higher id is left to assign");
  return static_cast<int32_t>(next);
}

inline int32_t SchemaIdOf(const Frozen<Schema>& schema) { return schema->schema_id; }

// Returns `id`, or what kLastAdded stands for. `noun` is "schema", for example.
int32_t ResolveId(int32_t id, std::optional<int32_t> last_added, std::string_view noun);

// Returns the id of the schema in `schemas` that equals `schema`, adding it if there is none.
int32_t FindOrAddSchema(const Schema& schema, std::vector<Frozen<Schema>>& schemas);

// Sets `uuid`, which must be empty or the same already.
void Assign(const update::AssignUuid& update, std::string& uuid);

// Throws kConflict. `noun` is "UUID" or "view UUID".
void RequireUuid(std::string_view actual, std::string_view expected, std::string_view noun);

// Bounds the updates in one commit that each search every schema, spec, order or view version.
class SearchBudget {
 public:
  static constexpr int kLimit = 1000;
  void Spend();

 private:
  int spent_ = 0;
};

}  // namespace tarn::iceberg
