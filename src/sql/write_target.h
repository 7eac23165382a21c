// What the statements that write rows share: opening their table, and committing to it.
#pragma once
#include <functional>

#include "query/row_changes.h"
#include "sql/statement.h"
#include "table/table.h"

namespace tarn::sql {

struct WriteTarget {
  catalog::RelationName name;
  table::TablePtr table;
};

// The one door to a table whose rows are to be written. `reads` if what the statement does, or
// tells, depends on the rows that are there.
WriteTarget OpenTarget(Session& session, const Path& path, table::Operation operation, bool reads);

// For a statement that replaces or deletes rows of `target`. If that is protected, its queries may
// not read it: they would get the copies, and write those back over the raw rows.
query::Services ServicesToRewrite(const Session& session, const catalog::RelationName& target);

using Modify = std::function<query::Modified(query::Query& query, const table::Snapshot& base)>;

// Commits what `modify` makes of the newest version, unless that is nothing. After a conflict with
// another writer it starts again, a few times.
query::Modified CommitModified(Session& session, const WriteTarget& target,
                               table::Operation operation, const Modify& modify);

std::span<const Statement> WriteStatements();
// Reads what follows REORG.
Plan Reorg(Parser& parser);

}  // namespace tarn::sql
