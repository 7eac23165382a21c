#include "catalog/locations.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/ids.h"
#include "base/split.h"
#include "base/url.h"
#include "base/worker_pool.h"
#include "catalog/foreign.h"
#include "delta/discovery.h"
#include "metastore/copy_queries.h"
#include "metastore/volume_queries.h"

namespace tarn::catalog {
namespace {

constexpr std::string_view kMetadataPath = "write.metadata.path";
// The last two are older names of the first, which engines still honour.
constexpr auto kFolderProperties = std::to_array<std::string_view>(
    {"write.data.path", kMetadataPath, "write.object-storage.path", "write.folder-storage.path"});
constexpr size_t kMaxFolderNameBytes = 255;

std::string_view WithoutTrailingSlashes(std::string_view text) {
  return text.substr(0, text.find_last_not_of('/') + 1);
}

bool IsWithinAny(std::string_view url, std::span<const std::string> folders) {
  return std::ranges::any_of(folders, [&](const auto& folder) { return IsWithin(url, folder); });
}

bool IsDropped(const metastore::RelationRow& row) {
  return row.state == metastore::State::kDropped || row.state == metastore::State::kDoomed;
}

bool OwnedDropped(metastore::Connection& db, const Caller& caller, std::string_view id) {
  return std::ranges::count(caller.principal.ids, Grants::OwnerOfDropped(db, id)) > 0;
}

Error Refusal(std::string_view location, std::string_view reason, std::string hint) {
  return Error(ErrorCode::kInvalidArgument, "cannot use the location '{:.900}': {}", location,
               reason)
      .WithHint(std::move(hint));
}

// Engines must all take the text to mean the folder that is checked here.
void CheckSpelling(std::string_view location) {
  if (!HasScheme(location) && !location.starts_with('/')) {
    throw Refusal(location, "it is relative", "give a URL or an absolute path");
  }
  if (location.size() > kMaxLocationBytes) {
    throw Refusal(location, "it is too long",
                  fmt::format("use {} bytes at most", kMaxLocationBytes));
  }
  const auto is_syntax = [](uint8_t c) { return c < ' ' || c == '?' || c == '#'; };
  if (std::ranges::any_of(location, is_syntax)) {
    throw Refusal(location, "it holds ?, # or a control character", "choose a plainer name");
  }
  const std::string_view path = location.substr(location.find('/'));
  const std::string_view inner =
      WithoutTrailingSlashes(path.substr(std::min(path.find_first_not_of('/'), path.size())));
  for (const std::string_view part : Split(inner, '/')) {
    if (part.empty() || part == "." || part == ".." || part.size() > kMaxFolderNameBytes) {
      throw Refusal(location, "a part of its path is empty, a dot, two dots or too long",
                    "spell the path plainly");
    }
  }
}

}  // namespace

bool Overlap(std::string_view a, std::string_view b) { return IsWithin(a, b) || IsWithin(b, a); }

std::string PlainUrl(std::string_view location) {
  CheckSpelling(location);
  return NormalizeUrl(location);
}

bool LiesIn(std::string_view url, std::string_view folder) {
  if (!IsWithin(url, folder)) return false;
  for (; url.starts_with("file:") && url.size() > folder.size(); url = ParentUrl(url)) {
    std::error_code absent;
    if (std::filesystem::is_symlink(SplitUrl(url).path, absent)) return false;
  }
  return true;
}

std::vector<std::string_view> Placement::Folders() const {
  std::vector<std::string_view> folders = {location};
  for (const std::string_view key : kFolderProperties) {
    if (const auto folder = Lookup(properties, key)) folders.push_back(*folder);
  }
  return folders;
}

std::vector<std::string> Placement::Urls() const {
  std::vector<std::string> urls;
  for (const std::string_view folder : Folders()) {
    Attempt([&] { urls.push_back(NormalizeUrl(folder)); });
  }
  return urls;
}

std::string Placement::NextMetadataLocation(std::string_view previous) const {
  const std::string_view name = BaseName(previous);
  const auto version = ParseInteger<uint32_t>(name.substr(0, name.find('-')));
  const auto chosen = Lookup(properties, kMetadataPath);
  return fmt::format("{}{}/{:05}-{}.metadata.json",
                     WithoutTrailingSlashes(chosen.value_or(location)), chosen ? "" : "/metadata",
                     version ? *version + int64_t{1} : 0, RandomUuid());
}

std::string StorageFolder(const Settings& settings) {
  return settings.storage.empty() ? NormalizeUrl(settings.home + "/storage") : settings.storage;
}

std::string SanitisedFolder(const Settings& settings) {
  return JoinUrl(StorageFolder(settings), "_sanitised");
}

Locations::Locations(const Context& context, Ledger& ledger, const Access& access,
                     const ExternalStorage& external)
    : context_(context),
      ledger_(ledger),
      access_(access),
      external_(external),
      storage_(StorageFolder(context.settings)),
      managed_(JoinUrl(storage_, "managed")) {
  const UrlParts parts = SplitUrl(storage_);
  std::error_code error;
  if (parts.scheme == "file") std::filesystem::create_directories(parts.path, error);
  if (error) {
    throw Error(ErrorCode::kStorage, "cannot create {}: {}", storage_, error.message())
        .WithHint("pass --storage with a folder that this user may write to");
  }
  if (parts.scheme == "file") CheckStorage();  // an object store must not hold up the start
}

void Locations::CheckStorage() const {
  if (storage_checked_) return;
  for (std::string_view folder = storage_;; folder = ParentUrl(folder)) {
    bool is_table = false;
    // The server may have no right to look above its storage.
    Attempt([&] { is_table = delta::IsDeltaTable(context_.store, folder); });
    if (is_table) {
      throw Error(ErrorCode::kInvalidArgument,
                  "the storage {} lies in the Delta table {}, whose VACUUM would delete its files",
                  storage_, folder)
          .WithHint("start the server with a --storage outside that table");
    }
    if (SplitUrl(folder).path.size() <= 1) break;
  }
  storage_checked_ = true;
}

iceberg::Offer Locations::NewOffer() const {
  CheckStorage();
  std::string uuid = RandomUuid();
  std::string location = JoinUrl(managed_, uuid);
  return {.uuid = std::move(uuid), .location = std::move(location)};
}

std::string Locations::Check(Caller& caller, std::string_view location, Urls own) const {
  std::string url = PlainUrl(location);
  CheckOutsideDelta(url, url, Admit(caller, url, own));
  return url;
}

std::string Locations::CheckFolder(Caller& caller, std::string_view location, Urls own) const {
  std::string url = Check(caller, location, own);
  if (!url.starts_with("file:")) return url;
  const std::string root = RootOf(url).url;
  for (std::string_view folder = url; folder != root; folder = ParentUrl(folder)) {
    if (!context_.store.Stat(folder)) continue;
    throw Refusal(location, fmt::format("{} is a file", folder), "choose another folder");
  }
  return url;
}

std::string Locations::CheckDeltaTable(Caller& caller, std::string_view location) const {
  std::string url = PlainUrl(location);
  CheckOutsideDelta(url, ParentUrl(url), Admit(caller, url, {}));
  return url;
}

std::string Locations::CheckVolume(Caller& caller, std::string_view location) const {
  const std::string url = PlainUrl(location);
  const auto objects = external_.Current();
  const ExternalLocation* holder = objects->Holding(url);
  const Securable object = Securable::ExternalLocation(holder != nullptr ? holder->name : "");
  if (holder == nullptr || !access_.MayKnow(caller, object)) {
    throw Refusal(url, "it is in no external location that you may use",
                  "CREATE EXTERNAL LOCATION for a folder that holds it, or make a managed volume");
  }
  access_.Authorize(caller, Action::kCreateExternalVolume, object);
  return CheckFolder(caller, url, {&url, 1});
}

void Locations::CheckAgain(const std::string& url, const Footprint& table) const {
  const Settings& settings = context_.settings;
  if (table.role == Footprint::Role::kSanitised) return;  // no one else may take that folder
  if (table.role == Footprint::Role::kForeign) return CheckForeign(url);
  if (table.role == Footprint::Role::kPublished) {
    const auto holds = [&](std::string_view root) { return !root.empty() && IsWithin(url, root); };
    if (holds(settings.output) || std::ranges::any_of(settings.mounts, holds, &MountSpec::url)) {
      return;
    }
    RootOf(url);
    return;
  }
  const Root root = RootOf(url);
  CheckApart(url);
  if (ParentUrl(url) != managed_) CheckOutsideDelta(url, url, root);
}

void Locations::CheckForeign(const std::string& url) const {
  if (external_.Current()->Holding(url) == nullptr)
    throw Refusal(url, "it is in no external location", "");
  const auto is_mount = [&](const MountSpec& mount) { return Overlap(url, mount.url); };
  if (!RootOf(url).location || IsWithin(url, managed_) ||
      std::ranges::any_of(context_.settings.mounts, is_mount)) {
    throw Refusal(url, "it overlaps the server's own storage, or a mount", "");
  }
  CheckApart(url);
}

Locations::Root Locations::RootOf(const std::string& url) const {
  const auto objects = external_.Current();
  const ExternalLocation* location = objects->Holding(url);
  const bool stored = IsWithin(url, storage_);
  if (url != storage_ && objects->Beneath(url) == nullptr) {
    if (location != nullptr && (!stored || location->url.size() > storage_.size())) {
      return {location->url, Securable::ExternalLocation(location->name)};
    }
    if (stored) return {storage_};
  }
  throw Refusal(url,
                stored && url != storage_
                    ? "it holds an external location"
                    : fmt::format("it is not beneath {}, nor in an external location", storage_),
                "leave the location to the server, or CREATE EXTERNAL LOCATION for a folder that "
                "holds it");
}

Locations::Root Locations::Admit(Caller& caller, const std::string& url, Urls own) const {
  Root root = RootOf(url);
  const bool is_new = !IsWithinAny(url, own);
  if (is_new && root.location) {
    try {
      access_.Authorize(caller, Action::kCreateExternalTable, *root.location);
    } catch (const Error& error) {
      // A 404 would read as a missing table.
      if (error.code() != ErrorCode::kNotFound) throw;
      throw Error(ErrorCode::kForbidden, "{} may not create a table at {}", caller.principal.name,
                  url)
          .WithHint("ask for CREATE EXTERNAL TABLE on an external location that holds it");
    }
  }
  if (!LiesIn(url, root.url)) {
    throw Refusal(url, "it leads through a symbolic link", "give the folder's own path");
  }
  if (!root.location) CheckStorage();
  CheckApart(url);
  if (!is_new || caller.principal.is_admin) return root;
  // No grant guards the storage folder, and a table's creator gets credentials for all in its own.
  if (!root.location && (!url.starts_with("file:") || IsWithin(url, managed_))) {
    CheckVacant(caller, url);
  } else if (context_.foreign->MayHaveFilesAt(url)) {
    // An empty folder is no safer, as the remote may put a table beneath it later.
    throw Error(ErrorCode::kForbidden, "{} overlaps a foreign catalog's authorized paths", url)
        .WithHint("choose a folder outside them, or ask an admin to create the table");
  }
  return root;
}

void Locations::CheckVacant(const Caller& caller, const std::string& url) const {
  bool was_callers = false;
  ledger_.Read([&](Connection& db) {
    for (const metastore::Reservation& held : FindReservations(db, url)) {
      was_callers |= held.principal_id == caller.principal.id && IsWithin(url, held.url);
    }
    for (const metastore::RelationRow& other : FindClaimants(db, url)) {
      was_callers |= IsDropped(other) && OwnedDropped(db, caller, other.id) &&
                     IsWithinAny(url, ListClaims(db, other.id));
    }
  });
  if (was_callers || (!context_.store.Stat(url) && context_.store.List(url, "").empty())) return;
  throw Error(ErrorCode::kForbidden, "{} may not take over the files at {}", caller.principal.name,
              url)
      .WithHint(
          "choose an empty folder, or ask for CREATE EXTERNAL TABLE on an external location that "
          "holds this one");
}

void Locations::CheckApart(const std::string& url) const {
  const Settings& settings = context_.settings;
  const std::string home = NormalizeUrl(settings.home);
  const auto refuse = [&](std::string_view what, std::string_view folder) {
    return Refusal(url, fmt::format("it overlaps {} {}", what, folder), "choose another folder");
  };
  if (IsWithin(managed_, url)) throw refuse("the managed tables in", managed_);
  const std::string sanitised = SanitisedFolder(settings);
  if (Overlap(url, sanitised)) throw refuse("the sanitised copies in", sanitised);
  for (const ForeignDefinition& foreign : context_.foreign->Definitions()) {
    const std::string copies = foreign.SanitisedFolder();
    if (Overlap(url, copies)) throw refuse("the sanitised copies in", copies);
  }
  const bool stored_at_home = IsWithin(url, storage_) && !IsWithin(home, storage_);
  if (!stored_at_home && Overlap(url, home)) throw refuse("the server's home", home);
  if (!settings.output.empty() && Overlap(url, settings.output)) {
    throw refuse("the published metadata in", settings.output);
  }
  for (const MountSpec& mount : settings.mounts) {
    if (IsWithin(mount.url, url)) throw refuse("the mount", mount.url);
  }
}

// VACUUM would delete another table's files there, and no client may get to write a Delta table.
void Locations::CheckOutsideDelta(const std::string& url, std::string_view from,
                                  const Root& root) const {
  const size_t shortest = root.url.size() + (root.location ? 0 : 1);
  for (std::string_view folder = from; folder.size() >= shortest; folder = ParentUrl(folder)) {
    if (!delta::IsDeltaTable(context_.store, folder)) continue;
    // That of a managed Iceberg table is the log that it is published with.
    if (ParentUrl(folder) == managed_ &&
        !context_.store.List(JoinUrl(folder, "metadata"), "").empty()) {
      continue;
    }
    throw Refusal(url, fmt::format("it overlaps the Delta table {}", folder),
                  "choose another folder");
  }
}

void Locations::CheckUnclaimed(Connection& db, const Caller& caller, std::string_view relation_id,
                               Urls urls) const {
  const Principal& principal = caller.principal;
  const std::string hint = "give each table and view a folder of its own";
  for (const std::string& url : urls) {
    if (!FindCopies(db, url).empty()) {
      throw Refusal(url, "it overlaps a Compatibility Mode copy", hint);
    }
    for (const metastore::RelationRow& other : FindClaimants(db, url)) {
      if (other.id == relation_id) continue;
      if (IsDropped(other) && (principal.is_admin || OwnedDropped(db, caller, other.id))) continue;
      const std::string noun = AsciiLower(NounOf(other.kind));
      throw Refusal(
          url,
          fmt::format(
              "it overlaps the files of {}{}",
              principal.is_admin ? fmt::format("the {} {}", noun, other.name) : "another " + noun,
              other.state == metastore::State::kPurging ? ", which are being deleted"
              : IsDropped(other)                        ? ", which its owner can still recover"
                                                        : ""),
          hint);
    }
    if (!FindVolumesAt(db, url).empty()) {
      throw Refusal(url, "it overlaps a volume", "give each table and volume a folder of its own");
    }
    for (const metastore::Reservation& held : FindReservations(db, url)) {
      if (held.principal_id == principal.id || held.held_until_ms < context_.clock.NowMs())
        continue;
      throw Refusal(url, "another principal is creating a table there", hint);
    }
  }
}

void Locations::Claim(Connection& db, const Caller& caller, std::string_view relation_id,
                      Urls urls) const {
  if (urls.empty()) return;
  CheckUnclaimed(db, caller, relation_id, urls);
  std::vector<std::string> held = ListClaims(db, relation_id);
  for (const std::string& url : urls) {
    for (metastore::Reservation& reserved : FindReservations(db, url)) {
      // Credentials for a wider folder are still out, so it stays held, but none are minted again.
      reserved.table_key.clear();
      IsWithin(reserved.url, url) ? DeleteReservation(db, reserved.url)
                                  : PutReservation(db, reserved);
    }
    if (IsWithinAny(url, held)) continue;
    if (held.size() == kMaxClaimsPerRelation) {
      throw Error(ErrorCode::kLimitExceeded, "a table may use {} folders in its life at most",
                  kMaxClaimsPerRelation)
          .WithHint("choose a folder beneath one that it has used");
    }
    for (const metastore::RelationRow& other : FindClaimants(db, url)) {
      if (other.id != relation_id) DeleteRelation(db, other.id);
    }
    InsertClaim(db, url, relation_id);
    held.push_back(url);
  }
}

void Locations::Reserve(Connection& db, const Caller& caller, const RelationName& name,
                        Urls urls) const {
  for (const std::string& url : urls) {
    if (url.starts_with("file:")) continue;
    for (const metastore::Reservation& held : FindReservations(db, url)) {
      if (held.principal_id != caller.principal.id) DeleteReservation(db, held.url);  // it lapsed
    }
    PutReservation(db, {url, caller.principal.id, name.Key(), HoldUntilMs()});
  }
}

void Locations::Prolong(Connection& db, const Caller& caller, Urls urls) const {
  for (const std::string& url : urls) {
    if (url.starts_with("file:")) continue;
    std::vector<metastore::Reservation> found = FindReservations(db, url);
    const auto held = std::ranges::find(found, url, &metastore::Reservation::url);
    if (held == found.end() || held->principal_id != caller.principal.id ||
        held->table_key.empty()) {
      throw Error(ErrorCode::kConflict, "{} is no longer reserved", url)
          .WithHint("create the table again");
    }
    // Since it was staged, a table may have been recovered there, or the location revoked.
    const auto is_live = [](const auto& row) { return row.state == metastore::State::kLive; };
    if (std::ranges::any_of(FindClaimants(db, url), is_live)) {
      throw Error(ErrorCode::kConflict, "{} now overlaps a table", url);
    }
    if (const auto location = RootOf(url).location) {
      Caller asking{.principal = caller.principal, .origin = caller.origin};
      access_.Authorize(asking, Action::kCreateExternalTable, *location);
    }
    held->held_until_ms = HoldUntilMs();
    PutReservation(db, *held);
  }
}

// S3 honours a signature for fifteen minutes, and the last may be made when half the lifetime is
// up.
int64_t Locations::HoldUntilMs() const {
  return context_.clock.NowMs() + context_.settings.credential_lifetime_ms + 15 * kMinuteMs;
}

}  // namespace tarn::catalog
