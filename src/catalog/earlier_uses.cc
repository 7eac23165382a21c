#include "catalog/earlier_uses.h"

#include <algorithm>
#include <string>

#include "metastore/usage_queries.h"

namespace tarn::catalog {
namespace {

constexpr std::string_view kSetting = "earlier_uses_ms";

}  // namespace

void MarkEarlierUses(Grants& grants, metastore::Connection& db, Caller& caller,
                     const Securable& table) {
  if (table.type != SecurableType::kTable) return;
  int64_t last_ms = 0;
  for (const auto kind : {metastore::Use::Kind::kRead, metastore::Use::Kind::kWrite}) {
    for (const metastore::Tally& tally : LoadTallies(db, kind, 0, table.Key())) {
      last_ms = std::max(last_ms, tally.last_ms);
    }
  }
  if (last_ms == 0) return;
  grants.EditSettings(db, caller, table, [&](StringMap& settings) {
    settings[std::string(kSetting)] = std::to_string(last_ms);
  });
}

bool IsEarlierUse(const Grants& grants, const Securable& table, int64_t ms) {
  return ms <= ParseInteger(grants.FindSetting(table, kSetting).value_or("")).value_or(0);
}

}  // namespace tarn::catalog
