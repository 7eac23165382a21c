// A policy, bound to the columns of one snapshot.
#pragma once
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "derived/effective_policy.h"

namespace tarn::derived {

class BoundPolicy {
 public:
  // Throws PolicyError if it names a column that `layout` lacks. A mask on a column that was added
  // later is no obstacle, which is all that `load_newest` is called for.
  BoundPolicy(const catalog::RelationName& table, const catalog::Policy& policy,
              const table::Layout& layout, const std::function<table::SnapshotPtr()>& load_newest);

  // What may be seen of `scan`, a PrepareScan with positions: `columns`, then kFileColumn.
  std::string Select(query::Query& query, std::string_view scan, const Type& columns) const;

  // The columns that no function of the policy is given.
  const std::set<std::string>& untouched() const { return untouched_; }

 private:
  const table::Layout& layout_;
  std::set<std::string> untouched_;
  // In Tarn's dialect.
  std::string filter_ = "true";
  std::map<std::string, std::string> masks_;  // by column name
};

// A column that has none of `masks`, and is generated from the raw values of `column`; or null.
const Field* FindRevealing(const Field& column, const table::Layout& layout,
                           const std::vector<catalog::PolicyCall>& masks);

// True if the table is partitioned or clustered by a masked column, so that which file a row lies
// in, or where, tells of its value.
bool IsArrangedByMasked(const table::Layout& layout, const catalog::Policy& policy);

// Throws unless the policy could be applied to this snapshot. It reads none of its rows. Blocks.
void CheckPolicy(const query::Services& services, const catalog::RelationName& table,
                 const catalog::Policy& policy, const table::Snapshot& snapshot,
                 const std::stop_token& stop);

}  // namespace tarn::derived
