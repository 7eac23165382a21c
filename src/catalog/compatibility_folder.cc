#include "catalog/compatibility_folder.h"

#include <algorithm>

#include "base/ids.h"
#include "base/url.h"
#include "catalog/catalog.h"
#include "catalog/volumes.h"
#include "delta/discovery.h"
#include "delta/log.h"
#include "publish/output_folder.h"
#include "storage/delete_folder.h"
#include "table/deletion_lock.h"

namespace tarn::catalog {
namespace {

using metastore::Connection;
using metastore::CopyRow;

Error Refusal(std::string_view url, std::string_view reason) {
  return Error(ErrorCode::kInvalidArgument, "cannot keep a copy at {}: {}", url, reason)
      .WithHint("choose an empty folder of its own");
}

// It is also the marker by which the publisher knows its own output.
std::string MarkerUrl(ObjectStore& store, const std::string& url) {
  return publish::OutputFolder(store, url, url).MarkerUrl();
}

std::string MarkerText(std::string_view id) {
  return fmt::format(R"({{"format":1,"copy":"{}"}})", id);
}

bool IsMarked(ObjectStore& store, const std::string& url, std::string_view id) {
  return store.Get(MarkerUrl(store, url)) == MarkerText(id);
}

// Hidden files, such as .keep and .DS_Store, are how people and their tools make an empty folder.
void CheckEmptyOrOwn(ObjectStore& store, const Compatibility& copy) {
  for (const ObjectInfo& object : store.List(copy.url, "")) {
    if (object.name.starts_with('.')) continue;
    if (IsMarked(store, copy.url, copy.id)) return;
    throw Refusal(copy.url, "it is not empty, and what it holds is not this table's copy");
  }
}

void CheckUnclaimed(Catalog& catalog, Connection& db, const Compatibility& copy) {
  const auto is_other = [&](const CopyRow& row) { return row.id != copy.id || row.ended; };
  if (std::ranges::any_of(FindCopies(db, copy.url), is_other)) {
    throw Refusal(copy.url, "it overlaps another Compatibility Mode copy");
  }
  // Credentials that write are given for a table's folders, and for those of a staged one.
  const auto is_held = [&](const metastore::Reservation& held) {
    return held.held_until_ms >= catalog.clock().NowMs();
  };
  if (!FindClaimants(db, copy.url).empty() ||
      std::ranges::any_of(FindReservations(db, copy.url), is_held)) {
    throw Refusal(copy.url, "it overlaps the files of a table");
  }
}

void CheckSurroundings(Catalog& catalog, const FilePlace& place) {
  const std::string& url = place.url;
  if (!FindClosedFolders(catalog, place).empty()) {
    throw Refusal(url, "a table, a volume or an external location lies beneath it");
  }
  const auto would_serve = [&](const MountSpec& mount) { return mount.url == ParentUrl(url); };
  if (std::ranges::any_of(catalog.settings().mounts, would_serve)) {
    throw Refusal(url, "a mount would serve it as a table, under other grants");
  }
  if (url != place.root && catalog.store().Stat(url)) throw Refusal(url, "it is a file");
  for (std::string_view above = url; above.size() > place.root.size();) {
    above = ParentUrl(above);
    if (!delta::IsDeltaTable(catalog.store(), above)) continue;
    throw Refusal(url, fmt::format("it lies in the Delta table {}", above));
  }
}

void CheckWritable(ObjectStore& store, const std::string& url) {
  const std::string probe = JoinUrl(url, ".tarn-" + RandomUuid());
  const auto error = Attempt([&] {
    store.Put(probe, "");
    store.Delete(probe);
  });
  if (!error) return;
  throw Error(ErrorCode::kInvalidArgument, "the server cannot write to {}: {}", url,
              error->message())
      .WithHint("let its storage credential, or the server's user, write and delete there");
}

// Deletes what Tarn wrote, if the folder is marked as this copy's.
void EmptyFolder(ObjectStore& store, const CopyRow& row, const std::function<void()>& before_each) {
  if (!IsMarked(store, row.url, row.id)) return;
  const publish::OutputFolder view(store, row.url, row.url);
  // No version is left that names a deleted file.
  for (const std::string& folder :
       {view.MetadataFolder(), delta::LogFolder(row.url), view.ManifestFolder(), view.CopyFolder(),
        view.DeleteFolder(), JoinUrl(row.url, kCopyDataFolder)}) {
    DeleteFolder(store, folder, before_each);
  }
  for (const std::string& file : {view.IndexUrl(), view.GarbageUrl(), view.MarkerUrl()}) {
    before_each();
    store.Delete(file);
  }
}

// The row is marked first, so that neither an UNDROP nor a refresh takes half a copy for a whole.
void End(Catalog& catalog, const std::string& id, bool even_if_wanted) {
  std::optional<CopyRow> row;
  catalog.ledger().metastore().Write([&](Connection& db) {
    row = FindCopy(db, id);
    if (!row || row->ended || (!even_if_wanted && IsCopyWanted(db, id))) return;
    row->ended = true;
    PutCopy(db, *row);
  });
  if (!row || !row->ended) return;
  const table::DeletionLock lock(row->url);
  // Another thread or replica may finish this at any moment, and a new copy begin in the folder.
  const auto is_ending = [&] {
    std::optional<CopyRow> now;
    catalog.ledger().metastore().Peek([&](Connection& db) { now = FindCopy(db, id); });
    return now && now->ended;
  };
  const auto error = Attempt([&] {
    EmptyFolder(catalog.store(), *row, [&] {
      if (!is_ending()) throw Error(ErrorCode::kUnavailable, "the copy is deleted already");
    });
  });
  if (!is_ending()) return;
  if (error) throw Error(*error);
  catalog.ledger().metastore().Write([&](Connection& db) { DeleteEndedCopy(db, id); });
}

}  // namespace

Caller AuthorizeOwnerToCopy(Catalog& catalog, const RelationName& table, const std::string& url) {
  const Securable object = Securable::Of(table);
  const PrincipalPtr principal =
      catalog.principals().directory().Resolve(catalog.grants().Get(object).owner_id);
  if (!principal) throw Error(ErrorCode::kUnavailable, "{} has no owner", object.FullName());
  Caller owner{.principal = *principal, .origin = {.endpoint = "compatibility"}};
  const auto error = Attempt([&] { AuthorizePath(catalog, owner, url, Action::kWriteFiles); });
  if (!error) return {.principal = owner.principal, .origin = owner.origin};
  const Error refusal =
      error->code() != ErrorCode::kNotFound
          ? *error
          : Error(ErrorCode::kForbidden, "{} may not write to {}", principal->name, url)
                .WithHint("grant WRITE FILES on its external location, or WRITE VOLUME");
  throw refusal.In("the copy is written on the rights of the table's owner");
}

void CheckFolderIsFree(Catalog& catalog, Caller& caller, const Compatibility& copy) {
  std::vector<CopyRow> others;
  catalog.ledger().Read([&](Connection& db) { others = FindCopies(db, copy.url); });
  for (const CopyRow& other : others) DeleteCopyIfUnwanted(catalog, other.id);
  catalog.ledger().Read([&](Connection& db) { CheckUnclaimed(catalog, db, copy); });
  CheckSurroundings(catalog, AuthorizePath(catalog, caller, copy.url, Action::kWriteFiles));
  CheckEmptyOrOwn(catalog.store(), copy);
  CheckWritable(catalog.store(), copy.url);
}

void ClaimFolder(Catalog& catalog, Connection& db, const Compatibility& copy) {
  CheckUnclaimed(catalog, db, copy);
  if (!FindCopy(db, copy.id)) PutCopy(db, CopyRow{copy.id, copy.url, false, "{}"});
}

void ClaimFolderAgain(Catalog& catalog, const RelationName& table, const Compatibility& copy) {
  Caller owner = AuthorizeOwnerToCopy(catalog, table, copy.url);
  CheckFolderIsFree(catalog, owner, copy);
  catalog.ledger().metastore().Write([&](Connection& db) {
    if (IsCopyWanted(db, copy.id)) ClaimFolder(catalog, db, copy);
  });
}

void CheckOutsideCopies(Catalog& catalog, const std::string& url) {
  std::vector<CopyRow> copies;
  catalog.ledger().Read([&](Connection& db) { copies = FindCopies(db, url); });
  if (std::ranges::none_of(copies, std::bind_front(IsWithin, url), &CopyRow::url)) return;
  throw Error(ErrorCode::kForbidden,
              "the path lies in a Compatibility Mode copy, which is read-only")
      .WithHint("change the table, and its copy follows");
}

void MarkFolder(ObjectStore& store, const Compatibility& copy) {
  if (IsMarked(store, copy.url, copy.id)) return;
  CheckEmptyOrOwn(store, copy);
  if (store.PutIfAbsent(MarkerUrl(store, copy.url), MarkerText(copy.id)) != PutOutcome::kCreated) {
    CheckEmptyOrOwn(store, copy);
  }
}

void DeleteCopy(Catalog& catalog, const std::string& id) {
  End(catalog, id, /*even_if_wanted=*/true);
}

void DeleteCopyIfUnwanted(Catalog& catalog, const std::string& id) {
  End(catalog, id, /*even_if_wanted=*/false);
}

}  // namespace tarn::catalog
