#include "catalog/external_storage.h"

#include <algorithm>
#include <ranges>

#include "base/ids.h"
#include "base/url.h"
#include "catalog/foreign.h"
#include "catalog/locations.h"
#include "metastore/copy_queries.h"
#include "metastore/volume_queries.h"

namespace tarn::catalog {
namespace {

constexpr std::string_view kTopic = "storage";

template <typename Map>
const auto& Named(const Map& objects, const Securable& object) {
  const auto found = objects.find(FoldName(object.path.front()));
  if (found == objects.end()) ThrowMissing(object);
  return found->second;
}

// `own_name` is the one that it has now, if it exists.
template <typename Map>
void CheckFree(const Map& objects, const Securable& object, std::string_view own_name = "") {
  const std::string& name = object.path.front();
  if (name.empty() || name.size() > kMaxNameBytes ||
      std::ranges::any_of(name, [](uint8_t c) { return c < ' ' || c == 0x7f; })) {
    throw Error(ErrorCode::kInvalidArgument, "a name has 1 to {} bytes, and no control character",
                kMaxNameBytes);
  }
  if (FoldName(name) != FoldName(own_name) && objects.contains(FoldName(name))) {
    throw Error(ErrorCode::kAlreadyExists, "{} already exists", object.Text());
  }
  if (own_name.empty() && objects.size() >= kMaxExternalObjects) {
    throw Error(ErrorCode::kLimitExceeded, "cannot create {}: there may be {} at most",
                object.Text(), kMaxExternalObjects);
  }
}

const Cloud& CloudOfType(std::string_view type) {
  std::string types;
  for (const Cloud& cloud : Clouds()) {
    if (AsciiLower(cloud.type) == AsciiLower(type)) return cloud;
    types += fmt::format(" {}", cloud.type);
  }
  throw Error(ErrorCode::kInvalidArgument, "no storage credential has that TYPE")
      .WithHint("the types are" + types);
}

// Each name and each value ends in a NUL.
std::string Encode(const KeyOptions& options) {
  std::string text;
  for (const auto& [name, value] : options) text += name + '\0' + value + '\0';
  const auto ends = static_cast<size_t>(std::ranges::count(text, '\0'));
  if (ends != 2 * options.size() || text.size() > kMaxCredentialBytes) {
    throw Error(ErrorCode::kInvalidArgument, "the options hold a NUL character, or over {} bytes",
                kMaxCredentialBytes);
  }
  return text;
}

KeyOptions Decode(std::string_view text) {
  const auto take = [&] {
    const std::string_view field = text.substr(0, text.find('\0'));
    text.remove_prefix(field.size() + 1);
    return std::string(field);
  };
  KeyOptions options;
  while (!text.empty()) {
    std::string name = take();
    options[std::move(name)] = take();
  }
  return options;
}

// A table has one set of keys.
void CheckOutsideTables(metastore::Connection& db, const ExternalLocation& location) {
  for (const metastore::RelationRow& table : FindClaimants(db, location.url)) {
    for (const std::string& claim : ListClaims(db, table.id)) {
      if (claim == location.url || !IsWithin(location.url, claim)) continue;
      throw Error(ErrorCode::kInvalidArgument, "{} lies in the folder of a table", location.url)
          .WithHint("choose a folder that holds whole tables");
    }
  }
}

}  // namespace

const StorageCredential& ExternalObjects::Credential(std::string_view name) const {
  return Named(credentials, Securable::StorageCredential(std::string(name)));
}

const ExternalLocation& ExternalObjects::Location(std::string_view name) const {
  return Named(locations, Securable::ExternalLocation(std::string(name)));
}

const StorageCredential* ExternalObjects::CredentialOf(const ExternalLocation& location) const {
  for (const StorageCredential& credential : std::views::values(credentials)) {
    if (credential.row.id == location.credential_id) return &credential;
  }
  return nullptr;
}

const ExternalLocation* ExternalObjects::Holding(std::string_view url) const {
  for (std::string_view folder = url; folder.find('/') != folder.npos; folder = ParentUrl(folder)) {
    const auto found = location_names.find(folder);
    if (found != location_names.end() && IsWithin(url, folder)) return &Location(found->second);
  }
  return nullptr;
}

const ExternalLocation* ExternalObjects::Beneath(std::string_view url) const {
  const auto next = location_names.lower_bound(JoinUrl(url, ""));
  return next != location_names.end() && IsWithin(next->first, url) ? &Location(next->second)
                                                                    : nullptr;
}

ExternalStorage::ExternalStorage(const Context& context, Ledger& ledger, Grants& grants,
                                 const Access& access, const Vault& vault, KeyRing& ring)
    : context_(context),
      ledger_(ledger),
      grants_(grants),
      access_(access),
      vault_(vault),
      ring_(ring) {
  ledger_.changes().Follow(kTopic, Changes::Stage::kRules,
                           [this](Connection& db, auto*) { Reload(db); });
}

ExternalStorage::Objects ExternalStorage::Current() const {
  const std::scoped_lock lock(mutex_);
  return current_;
}

void ExternalStorage::CreateCredential(Caller& caller, const std::string& name,
                                       std::string_view type, const KeyOptions& options,
                                       std::string_view comment) {
  const auto changing = BeginChange();
  access_.Authorize(caller, Action::kCreateStorageCredential, Securable::Metastore());
  const Securable object = Securable::StorageCredential(name);
  CheckFree(Current()->credentials, object);
  const Cloud& cloud = CloudOfType(type);
  const metastore::CredentialRow row{RandomUuid(), name, std::string(cloud.type),
                                     Seal(caller, cloud, options)};
  Write(caller, [&](Connection& db) {
    PutCredential(db, FoldName(name), row);
    grants_.Created(db, caller, object, comment);
  });
}

void ExternalStorage::SetOptions(Caller& caller, const std::string& name,
                                 const KeyOptions& options) {
  const auto changing = BeginChange();
  const Securable object = Securable::StorageCredential(name);
  access_.Authorize(caller, Action::kAlter, object);
  StorageCredential credential = Current()->Credential(name);
  credential.row.sealed_options = Seal(caller, *credential.cloud, options);
  caller.Note("set options", object.Text());
  Write(caller, [&](Connection& db) { PutCredential(db, FoldName(name), credential.row); });
}

void ExternalStorage::RenameCredential(Caller& caller, const std::string& name,
                                       const std::string& to) {
  const auto changing = BeginChange();
  access_.Authorize(caller, Action::kAlter, Securable::StorageCredential(name));
  metastore::CredentialRow row = Current()->Credential(name).row;
  CheckFree(Current()->credentials, Securable::StorageCredential(to), name);
  row.name = to;
  Write(caller, [&](Connection& db) {
    PutCredential(db, FoldName(to), row);
    grants_.Renamed(db, caller, Securable::StorageCredential(name),
                    Securable::StorageCredential(to));
  });
}

void ExternalStorage::DropCredential(Caller& caller, const std::string& name) {
  const auto changing = BeginChange();
  const Securable object = Securable::StorageCredential(name);
  access_.Authorize(caller, Action::kAlter, object);
  const Objects objects = Current();
  const std::string& id = objects->Credential(name).row.id;
  for (const ExternalLocation& location : std::views::values(objects->locations)) {
    if (location.credential_id != id) continue;
    const Securable user = Securable::ExternalLocation(location.name);
    throw Error(ErrorCode::kConflict, "{} is used by {}", object.Text(),
                access_.MayKnow(caller, user) ? user.Text() : "an external location")
        .WithHint("drop that location, or give it another credential");
  }
  caller.Note("drop", object.Text());
  Write(caller, [&](Connection& db) {
    metastore::DeleteCredential(db, id);
    grants_.Forgotten(db, caller, object);
  });
}

void ExternalStorage::CreateLocation(Caller& caller, const std::string& name, std::string_view url,
                                     const std::optional<std::string>& credential_name,
                                     std::string_view comment) {
  const auto changing = BeginChange();
  access_.Authorize(caller, Action::kCreateExternalLocation, Securable::Metastore());
  const Securable object = Securable::ExternalLocation(name);
  const Objects objects = Current();
  CheckFree(objects->locations, object);
  const StorageCredential* credential =
      credential_name ? &objects->Credential(*credential_name) : nullptr;
  const ExternalLocation location{RandomUuid(), name, PlainUrl(url),
                                  credential != nullptr ? credential->row.id : ""};
  CheckPlace(caller, location, credential);
  Write(caller, [&](Connection& db) {
    CheckOutsideTables(db, location);
    PutLocation(db, FoldName(name), location);
    grants_.Created(db, caller, object, comment);
    caller.Note("set url", object.Text(), location.url);
  });
}

void ExternalStorage::SetUrl(Caller& caller, const std::string& name, std::string_view url,
                             bool force) {
  const auto changing = BeginChange();
  const Securable object = Securable::ExternalLocation(name);
  access_.Authorize(caller, Action::kAlter, object);
  if (force) RequireAdmin(caller, "FORCE");
  const Objects objects = Current();
  const ExternalLocation& before = objects->Location(name);
  ExternalLocation after = before;
  after.url = PlainUrl(url);
  CheckPlace(caller, after, objects->CredentialOf(after));
  caller.Note("set url", object.Text(), after.url);
  Write(caller, [&](Connection& db) {
    CheckOutsideTables(db, after);
    if (!force) CheckVacated(db, before, after.url);
    PutLocation(db, FoldName(name), after);
  });
}

void ExternalStorage::SetCredential(Caller& caller, const std::string& name,
                                    const std::string& credential_name) {
  const auto changing = BeginChange();
  const Securable object = Securable::ExternalLocation(name);
  access_.Authorize(caller, Action::kAlter, object);
  const Objects objects = Current();
  ExternalLocation location = objects->Location(name);
  const StorageCredential& credential = objects->Credential(credential_name);
  location.credential_id = credential.row.id;
  CheckPlace(caller, location, &credential);
  caller.Note("set storage credential", object.Text(), credential.row.name);
  Write(caller, [&](Connection& db) { PutLocation(db, FoldName(name), location); });
}

void ExternalStorage::RenameLocation(Caller& caller, const std::string& name,
                                     const std::string& to) {
  const auto changing = BeginChange();
  access_.Authorize(caller, Action::kAlter, Securable::ExternalLocation(name));
  ExternalLocation location = Current()->Location(name);
  CheckFree(Current()->locations, Securable::ExternalLocation(to), name);
  location.name = to;
  Write(caller, [&](Connection& db) {
    PutLocation(db, FoldName(to), location);
    grants_.Renamed(db, caller, Securable::ExternalLocation(name), Securable::ExternalLocation(to));
  });
}

void ExternalStorage::DropLocation(Caller& caller, const std::string& name, bool force) {
  const auto changing = BeginChange();
  const Securable object = Securable::ExternalLocation(name);
  access_.Authorize(caller, Action::kAlter, object);
  if (force) RequireAdmin(caller, "FORCE");
  const ExternalLocation location = Current()->Location(name);
  caller.Note("drop", object.Text());
  Write(caller, [&](Connection& db) {
    if (!force) CheckVacated(db, location, "");
    metastore::DeleteLocation(db, location.id);
    grants_.Forgotten(db, caller, object);
  });
}

// Checks the options, and that the caller may give them.
std::string ExternalStorage::Seal(Caller& caller, const Cloud& cloud,
                                  const KeyOptions& options) const {
  const auto names = std::views::keys(options);
  if (std::ranges::none_of(names, [&](const auto& name) { return cloud.IsKey(name); })) {
    RequireAdmin(caller, "a credential that rests on the server's own identity");
  }
  // The last two can hold one.
  const auto is_address = [](const std::string& name) {
    return name.ends_with("endpoint") || name == "connection_string" ||
           name == "service_account_key";
  };
  if (std::ranges::any_of(names, is_address)) {
    RequireAdmin(caller, "an endpoint, to which the server will send requests,");
  }
  const std::string text = Encode(options);
  cloud.open(options, context_.clock);
  return vault_.Seal(text);
}

void ExternalStorage::CheckPlace(Caller& caller, const ExternalLocation& location,
                                 const StorageCredential* credential) const {
  const std::string& url = location.url;
  if (credential == nullptr) {
    RequireAdmin(caller, "a location with no credential, which the server opens as itself,");
    if (!url.starts_with("file:")) CloudOf(url);
  } else {
    const Securable keys = Securable::StorageCredential(credential->row.name);
    access_.Authorize(caller, Action::kCreateExternalLocation, keys);
    if (SplitUrl(url).scheme != credential->cloud->scheme) {
      throw Error(ErrorCode::kInvalidArgument, "{} opens {}:// URLs, and not {}", keys.Text(),
                  credential->cloud->scheme, url)
          .WithHint("use a credential of that cloud; a local folder needs none");
    }
  }
  const Settings& settings = context_.settings;
  const auto overlaps = [&](std::string_view own) { return !own.empty() && Overlap(url, own); };
  if (overlaps(settings.storage) || overlaps(settings.output) ||
      std::ranges::any_of(settings.mounts, overlaps, &MountSpec::url)) {
    RequireAdmin(caller, "a location that overlaps the server's own storage");
  }
  const Objects objects = Current();
  for (const ExternalLocation& other : std::views::values(objects->locations)) {
    if (other.id == location.id || !overlaps(other.url)) continue;
    const Securable taken = Securable::ExternalLocation(other.name);
    throw Error(ErrorCode::kInvalidArgument, "{} overlaps {}", url,
                access_.MayKnow(caller, taken) ? taken.Text() : "another external location")
        .WithHint("choose a folder that neither holds it nor lies in it");
  }
}

void ExternalStorage::RequireAdmin(Caller& caller, std::string_view what) const {
  try {
    access_.Authorize(caller, Action::kAdminister, Securable::Metastore());
  } catch (const Error& error) {
    throw error.In(fmt::format("{} is for admins", what));
  }
}

// Or the server would go on reading and purging those tables, with the environment's keys.
void ExternalStorage::CheckVacated(Connection& db, const ExternalLocation& location,
                                   std::string_view kept) const {
  for (const metastore::VolumeRow& volume : FindVolumesAt(db, location.url)) {
    if (!kept.empty() && IsWithin(volume.url, kept)) continue;
    throw Error(ErrorCode::kConflict, "{} holds a volume, at {}",
                Securable::ExternalLocation(location.name).Text(), volume.url)
        .WithHint("drop the volume first, or have an admin add FORCE");
  }
  for (const ForeignDefinition& foreign : context_.foreign->Definitions()) {
    std::vector<std::string> folders = foreign.authorized_paths;
    folders.push_back(foreign.storage_root);
    for (const std::string& folder : folders) {
      if (!IsWithin(folder, location.url) || (!kept.empty() && IsWithin(folder, kept))) continue;
      throw Error(ErrorCode::kConflict, "{} holds {}, which a foreign catalog uses",
                  Securable::ExternalLocation(location.name).Text(), folder)
          .WithHint("drop that catalog first, or have an admin add FORCE");
    }
  }
  for (const metastore::CopyRow& copy : FindCopies(db, location.url)) {
    if (!IsWithin(copy.url, location.url) || (!kept.empty() && IsWithin(copy.url, kept))) continue;
    throw Error(ErrorCode::kConflict, "{} holds a Compatibility Mode copy, at {}",
                Securable::ExternalLocation(location.name).Text(), copy.url)
        .WithHint("move or end that copy first, or have an admin add FORCE");
  }
  for (const metastore::RelationRow& table : FindClaimants(db, location.url)) {
    for (const std::string& claim : ListClaims(db, table.id)) {
      if (!IsWithin(claim, location.url) || (!kept.empty() && IsWithin(claim, kept))) continue;
      const bool live = table.state == metastore::State::kLive;
      throw Error(ErrorCode::kConflict, "{} holds a table{}, at {}",
                  Securable::ExternalLocation(location.name).Text(),
                  live ? "" : " that can still be recovered", claim)
          .WithHint("unregister the table first, or have an admin add FORCE");
    }
  }
}

std::unique_lock<std::mutex> ExternalStorage::BeginChange() {
  std::unique_lock lock(change_mutex_);
  checked_ = Current();
  return lock;
}

void ExternalStorage::Write(Caller& caller, const metastore::Metastore::Work& work) {
  ledger_.Write(caller, [&](Connection& db) {
    if (Current() != checked_) {
      throw Error(ErrorCode::kConflict,
                  "another replica has just changed a credential or a location")
          .WithHint("nothing was changed: try again");
    }
    work(db);
    caller.Announce(kTopic, "");
  });
}

void ExternalStorage::Reload(Connection& db) {
  const std::vector<metastore::CredentialRow> credentials = ListCredentials(db);
  const std::vector<ExternalLocation> locations = ListLocations(db);
  const Objects before = Current();
  auto next = std::make_shared<ExternalObjects>();
  std::map<std::string, std::shared_ptr<Keys>> keys_by_id;
  for (const metastore::CredentialRow& row : credentials) {
    StorageCredential& credential = next->credentials[FoldName(row.name)];
    const auto known = before->credentials.find(FoldName(row.name));
    if (known != before->credentials.end() &&
        known->second.row.sealed_options == row.sealed_options) {
      credential = known->second;  // with its connections and its sessions
    } else {
      const KeyOptions options = Decode(vault_.Open(row.sealed_options));
      credential.cloud = &CloudOfType(row.type);
      credential.keys = credential.cloud->open(options, context_.clock);
      for (const auto& [name, value] : options) {
        credential.shown[name] =
            credential.cloud->IsPublic(name) ? std::optional(value) : std::nullopt;
      }
    }
    credential.row = row;
    keys_by_id[row.id] = credential.keys;
  }
  KeyRing::Assignments assignments;
  for (const ExternalLocation& location : locations) {
    next->locations[FoldName(location.name)] = location;
    next->location_names[location.url] = location.name;
    if (location.credential_id.empty()) continue;
    assignments[location.url] = keys_by_id.at(location.credential_id);
  }
  ring_.Assign(std::move(assignments));
  const std::scoped_lock lock(mutex_);
  current_ = std::move(next);
}

}  // namespace tarn::catalog
