#include "sql/write_target.h"

#include <algorithm>
#include <thread>

#include "base/ids.h"
#include "catalog/open_table.h"
#include "engine/write.h"
#include "sql/maintenance.h"

namespace tarn::sql {
namespace {

constexpr int kMostAttempts = 10;
constexpr int64_t kBackOffMs = 20;

bool IsEmpty(const table::Change& change) {
  return change.added.empty() && change.removed.empty() && change.marked.empty();
}

void Commit(ObjectStore& store, query::Query& query, const WriteTarget& target,
            const table::Snapshot& base, table::Change& change) {
  const auto is_target = [&](const auto& source) { return source.Key() == target.name.Key(); };
  // A subquery may have read any of its rows.
  if (std::ranges::any_of(query.sources(), is_target)) change.read = {};
  engine::CommitFiles(store, *target.table, base, change);
}

}  // namespace

WriteTarget OpenTarget(Session& session, const Path& path, table::Operation operation, bool reads) {
  const catalog::RelationName name = session.Table(path);
  const auto object = catalog::Securable::Of(name, catalog::Kind::kTable);
  const bool appends = operation == table::Operation::kAppend;
  const auto action = appends ? catalog::Action::kAppend : catalog::Action::kModify;
  Authorize(session,
            operation == table::Operation::kReorg ? ActionToMaintain(session, name) : action,
            object);
  if (reads) Authorize(session, catalog::Action::kRead, object);
  return {name, catalog::OpenTable(session.catalog, session.caller, name)};
}

query::Services ServicesToRewrite(const Session& session, const catalog::RelationName& target) {
  query::Services services = session.services;
  services.protect = [&session, target](const catalog::Caller& caller,
                                        const catalog::RelationName& name,
                                        table::SnapshotPtr snapshot, const std::stop_token& stop) {
    if (name.Key() == target.Key() && session.catalog.access().IsProtected(name)) {
      throw Error(ErrorCode::kInvalidArgument,
                  "cannot rewrite {} from a query of itself: that sees it through its row filter "
                  "and masks, so what they hide could be lost",
                  catalog::Securable::Of(name).FullName())
          .WithHint(
              "use its columns directly, as in SET and WHERE, or put the query's result in another "
              "table first");
    }
    return session.services.protect(caller, name, std::move(snapshot), stop);
  };
  return services;
}

query::Modified CommitModified(Session& session, const WriteTarget& target,
                               table::Operation operation, const Modify& modify) {
  query::Services services = operation == table::Operation::kAppend
                                 ? session.services
                                 : ServicesToRewrite(session, target.name);
  for (int attempt = 1;; ++attempt) {
    // Writers that collided would otherwise stay in step.
    if (attempt > 1)
      std::this_thread::sleep_for(
          std::chrono::milliseconds(RandomId() % (kBackOffMs * attempt * attempt)));
    const table::SnapshotPtr base = target.table->Load();
    target.table->CheckWritable(*base, operation);
    query::Query query(services, session.caller, session.QueryContext());
    query::Modified modified = modify(query, *base);
    if (IsEmpty(modified.change)) return modified;
    modified.change.operation = operation;
    modified.change.user = session.caller.principal.name;
    try {
      Commit(session.catalog.store(), query, target, *base, modified.change);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::kConflict && attempt < kMostAttempts) continue;
      throw;
    }
    if (operation != table::Operation::kReorg) {
      session.catalog.usage().NoteWrite(session.caller, target.name, query.sources());
    }
    return modified;
  }
}

}  // namespace tarn::sql
