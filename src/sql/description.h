// What the statements that describe a table have in common.
#pragma once
#include <string>
#include <vector>

#include "catalog/policies.h"
#include "sql/statement.h"
#include "table/table.h"

namespace tarn::sql {

struct Description {
  // Authorises the caller, and reads the table's newest version. Throws for a view.
  static Description Load(Session& session, catalog::Action action,
                          const catalog::RelationName& name);

  const table::Layout& layout() const { return snapshot->layout(); }
  // The catalog's, or else the table's own.
  const std::string& comment() const {
    return entry.comment.empty() ? layout().comment : entry.comment;
  }
  // As SQL spells them.
  std::vector<std::string> PartitionTerms() const;
  std::vector<std::string> ClusteringKeys() const;

  catalog::RelationName name;
  catalog::Grants::Entry entry;
  std::optional<catalog::Policy> policy;
  // The policy keeps the caller from whatever could tell of hidden rows or values.
  bool restricted = false;
  bool managed = false;
  catalog::TablePtr delta;  // null for an Iceberg table
  table::TablePtr table;
  table::SnapshotPtr snapshot;
  StringMap properties;  // as the caller is shown them
};

// What follows MASK or ROW FILTER.
std::string CallText(const table::Layout& layout, const catalog::PolicyCall& call, bool is_mask);

// The column's type in Databricks' spelling.
std::string TypeText(const table::Layout& layout, const Field& column);

}  // namespace tarn::sql
