#include "catalog/yielding.h"

#include <algorithm>
#include <list>

#include "storage/staged_files.h"
#include "table/iceberg_rebase.h"

namespace tarn::catalog {
namespace {

constexpr int kMostRebases = 10;

// Whoever commits can name any manifest list, so only the table's own folders are read. Any failure
// leaves the conflict to stand.
bool Rebase(Catalog& catalog, ObjectStore& store, TableChange& change) {
  std::optional<iceberg::TableCommit> rebased;
  Attempt([&] {
    if (change.commit.Creates()) return;
    const ViewPtr view = catalog.tables().Load(change.name);
    const table::PathCheck check_path = [&](std::string_view url) {
      if (std::ranges::any_of(view->footprint().folders, std::bind_front(LiesIn, url))) return;
      throw Error(ErrorCode::kForbidden, "{} is outside the table", url);
    };
    rebased = table::RebaseAppends({store, view->metadata(), check_path}, change.commit,
                                   catalog.clock().NowMs());
  });
  if (!rebased) return false;
  change.commit = *std::move(rebased);
  return true;
}

}  // namespace

std::vector<ViewPtr> CommitOverMaintenance(Catalog& catalog, Caller& caller,
                                           std::span<const TableChange> changes) {
  const std::vector<Caller::Change> notes = caller.changes;
  std::vector<TableChange> rebased;
  std::list<StagedFiles> files;  // for each of those, as the tables may be in different stores
  for (int attempt = 0;; ++attempt) {
    std::vector<std::vector<std::string>> urls;
    for (StagedFiles& some : files) urls.push_back(some.Release());
    try {
      return catalog.tables().Commit(caller, attempt == 0 ? changes : rebased);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kConflict) throw;
      for (size_t i = 0; StagedFiles& some : files) some.Reclaim(std::move(urls[i++]));
      files.clear();
      rebased.assign(changes.begin(), changes.end());
      bool any = false;
      for (TableChange& change : rebased) {
        any |= Rebase(catalog, files.emplace_back(catalog.store()), change);
      }
      if (!any || attempt == kMostRebases) throw;
      caller.changes = notes;
    }
  }
}

}  // namespace tarn::catalog
