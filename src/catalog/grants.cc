#include "catalog/grants.h"

#include <algorithm>
#include <iterator>

#include "base/json.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "catalog/definer.h"
#include "catalog/earlier_uses.h"
#include "metastore/access_queries.h"
#include "metastore/replica_queries.h"

namespace tarn::catalog {
namespace {

using metastore::Connection;
using metastore::DroppedKey;

constexpr std::string_view kExternalAccess = "external_access";

metastore::SecurableRow RowOf(Connection& db, const std::string& key) {
  const auto rows = LoadSecurables(db, key);
  return rows.empty() ? metastore::SecurableRow{key, std::string(kAdminId), ""} : rows.front();
}

StringMap SettingsOf(const metastore::SecurableRow& row) {
  if (row.settings == "{}") return {};  // as for most tables, all of which are read at the start
  return ParseJson(row.settings).get<StringMap>();
}

void CheckComment(std::string_view comment) {
  if (comment.size() <= kMaxCommentBytes) return;
  throw Error(ErrorCode::kLimitExceeded, "a comment may take {} at most",
              FormatByteSize(kMaxCommentBytes));
}

void AnnounceName(Caller& caller, const Securable& object) {
  caller.Announce(kSecurableTopic, object.Key());
  caller.Announce(kNameTopic, object.Key());
}

}  // namespace

const Grants::Entry* Grants::Reading::Find(const std::string& key) const {
  const auto found = grants_.entries_.find(key);
  return found == grants_.entries_.end() ? nullptr : &found->second;
}

bool Grants::Reading::HoldsAnyBeneath(const std::string& key,
                                      const std::string& principal_id) const {
  const auto keys = grants_.keys_by_principal_.find(principal_id);
  if (keys == grants_.keys_by_principal_.end()) return false;
  return std::ranges::any_of(std::string_view("/:"), [&](char mark) {
    const auto next = keys->second.lower_bound(key + mark);
    return next != keys->second.end() && next->starts_with(key + mark);
  });
}

bool Grants::Reading::IsProtected(const Securable& table) const {
  const Entry* entry = grants_.protected_keys_.empty() ? nullptr : Find(table.Key());
  return entry != nullptr && entry->settings.contains(kProtectedLocationSetting);
}

const std::string* Grants::Reading::FindProtectedAt(std::string_view url) const {
  const auto& keys = grants_.protected_keys_;
  for (size_t end = url.size(); !keys.empty() && end != url.npos && end > 0;
       end = url.rfind('/', end - 1)) {
    if (const auto found = keys.find(url.substr(0, end)); found != keys.end())
      return &found->second;
  }
  return nullptr;
}

Grants::Grants(Ledger& ledger) : ledger_(ledger) {
  ledger_.changes().Follow(kSecurableTopic, Changes::Stage::kRules,
                           std::bind_front(&Grants::Reload, this));
}

Grants::Entry Grants::Get(const Securable& object) const {
  const Reading reading(*this);
  const Entry* entry = reading.Find(object.Key());
  return entry != nullptr ? *entry : Entry();
}

std::optional<std::string> Grants::FindSetting(const Securable& object,
                                               std::string_view name) const {
  const Reading reading(*this);
  const Entry* entry = reading.Find(object.Key());
  if (entry == nullptr) return std::nullopt;
  const auto found = entry->settings.find(name);
  return found == entry->settings.end() ? std::nullopt : std::optional(found->second);
}

std::vector<Securable> Grants::ListWith(std::string_view setting, const Securable& above) const {
  const std::string prefix = above.IsInCatalog() ? above.Key() : "";
  std::set<std::string_view> keys;
  const Reading reading(*this);
  for (const auto& [key, entry] : entries_) {
    if (!entry.settings.contains(setting) || !key.starts_with(prefix)) continue;
    if (key.find_first_of("/:", prefix.size()) == prefix.size()) keys.insert(key);
  }
  std::vector<Securable> objects;
  for (const std::string_view key : keys) objects.push_back(Securable::OfKey(key));
  return objects;
}

void Grants::Erase(const std::string& key) {
  const auto found = entries_.find(key);
  if (found == entries_.end()) return;
  keys_by_principal_[found->second.owner_id].erase(key);
  for (const auto& [id, privileges] : found->second.granted) keys_by_principal_[id].erase(key);
  if (found->second.settings.contains(kProtectedLocationSetting)) {
    std::erase_if(protected_keys_, [&](const auto& held) { return held.second == key; });
    ++policy_version_;
  }
  entries_.erase(found);
}

void Grants::Reload(Connection& db, const Changes::Keys* keys) {
  std::vector<metastore::SecurableRow> securables;
  std::vector<metastore::GrantRow> grants;
  const auto read = [&](std::optional<std::string_view> key) {
    std::ranges::move(LoadSecurables(db, key), std::back_inserter(securables));
    std::ranges::move(LoadGrants(db, key), std::back_inserter(grants));
  };
  if (keys == nullptr) read(std::nullopt);
  if (keys != nullptr) std::ranges::for_each(*keys, read);
  const bool external_access = metastore::FindSetting(db, kExternalAccess) != "off";

  const std::scoped_lock lock(mutex_);
  ++version_;
  if (keys != nullptr) std::ranges::for_each(*keys, std::bind_front(&Grants::Erase, this));
  while (keys == nullptr && !entries_.empty()) Erase(std::string(entries_.begin()->first));
  external_access_ = external_access;
  for (metastore::SecurableRow& row : securables) {
    if (row.key.starts_with(DroppedKey(""))) continue;
    keys_by_principal_[row.owner_id].insert(row.key);
    entries_[row.key] = {.owner_id = std::move(row.owner_id),
                         .comment = std::move(row.comment),
                         .settings = SettingsOf(row)};
    if (const auto location = Lookup(entries_[row.key].settings, kProtectedLocationSetting)) {
      protected_keys_.emplace(*location, row.key);
      ++policy_version_;
    }
  }
  for (const metastore::GrantRow& row : grants) {
    if (row.key.starts_with(DroppedKey(""))) continue;
    keys_by_principal_[row.principal_id].insert(row.key);
    Privileges& granted = entries_[row.key].granted[row.principal_id];
    granted = granted | Privileges{FindPrivilege(row.privilege).value()};
  }
}

// Within one server, the lock on the object's name keeps it the object that was authorised.
void Grants::WriteOn(Caller& caller, const Securable& object,
                     const metastore::Metastore::Work& work) {
  ledger_.Write(caller, [&](Connection& db) {
    if (ledger_.shared() && caller.authorised_at &&
        HasForeignChangeAfter(db, *caller.authorised_at, ledger_.changes().replica(), kNameTopic,
                              object.Key())) {
      throw Error(ErrorCode::kConflict, "{} has just been created, dropped or renamed",
                  object.Text())
          .WithHint("nothing was changed: try again");
    }
    work(db);
    caller.Announce(kSecurableTopic, object.Key());
  });
}

void Grants::Grant(Caller& caller, const Securable& object, Privileges privileges,
                   std::string_view principal_id) {
  WriteOn(caller, object, [&](Connection& db) {
    for (const Privilege privilege : privileges.Members()) {
      PutGrant(db, {object.Key(), std::string(principal_id), std::string(NameOf(privilege))});
    }
  });
}

void Grants::Revoke(Caller& caller, const Securable& object, Privileges privileges,
                    std::string_view principal_id) {
  if (privileges.Has(Privilege::kAll)) privileges = privileges | AllOn(object.type);
  WriteOn(caller, object, [&](Connection& db) {
    for (const Privilege privilege : privileges.Members()) {
      DeleteGrant(db, {object.Key(), std::string(principal_id), std::string(NameOf(privilege))});
    }
  });
}

void Grants::SetOwner(Caller& caller, const Securable& object, std::string_view principal_id) {
  WriteOn(caller, object, [&](Connection& db) {
    metastore::SecurableRow row = RowOf(db, object.Key());
    row.owner_id = principal_id;
    PutSecurable(db, row);
    if (!SpeaksFor(caller.principal, principal_id)) return;
    EditSettings(db, caller, object, [&](StringMap& settings) {
      const auto definer = settings.find(kDefinerSetting);
      if (definer != settings.end()) definer->second = principal_id;
    });
  });
}

void Grants::SetComment(Caller& caller, const Securable& object, std::string_view comment) {
  CheckComment(comment);
  WriteOn(caller, object, [&](Connection& db) {
    metastore::SecurableRow row = RowOf(db, object.Key());
    row.comment = comment;
    PutSecurable(db, row);
  });
}

void Grants::EditSettings(Caller& caller, const Securable& object, const SettingsEdit& edit) {
  WriteOn(caller, object, [&](Connection& db) { EditSettings(db, caller, object, edit); });
}

void Grants::EditSettings(Connection& db, Caller& caller, const Securable& object,
                          const SettingsEdit& edit) {
  metastore::SecurableRow row = RowOf(db, object.Key());
  StringMap settings = SettingsOf(row);
  edit(settings);
  row.settings = JsonWriter().Value(settings).Take();
  PutSecurable(db, row);
  caller.Announce(kSecurableTopic, object.Key());
}

void Grants::SetExternalAccess(Caller& caller, bool on) {
  caller.Announce(kSecurableTopic, Securable::Metastore().Key());
  ledger_.Write(caller,
                [&](Connection& db) { PutSetting(db, kExternalAccess, on ? "on" : "off"); });
}

void Grants::Created(Connection& db, Caller& caller, const Securable& object,
                     std::string_view comment) {
  CheckComment(comment);
  Forgotten(db, caller, object);
  PutSecurable(db, {object.Key(), caller.principal.id, std::string(comment)});
  MarkEarlierUses(*this, db, caller, object);
  caller.Note("create", object.Text());
}

void Grants::Renamed(Connection& db, Caller& caller, const Securable& from, const Securable& to) {
  MoveSecurable(db, from.Key(), to.Key());
  MarkEarlierUses(*this, db, caller, to);
  AnnounceName(caller, to);
  AnnounceName(caller, from);
  caller.Note("rename", from.Text(), "to " + to.FullName());
}

void Grants::Forgotten(Connection& db, Caller& caller, const Securable& object) {
  DeleteSecurable(db, object.Key());
  AnnounceName(caller, object);
}

void Grants::Dropped(Connection& db, Caller& caller, const Securable& table, std::string_view id) {
  MoveSecurable(db, table.Key(), DroppedKey(id));
  AnnounceName(caller, table);
}

void Grants::Undropped(Connection& db, Caller& caller, std::string_view id,
                       const Securable& table) {
  MoveSecurable(db, DroppedKey(id), table.Key());
  AnnounceName(caller, table);
  caller.Note("undrop", table.Text());
}

std::string Grants::OwnerOfDropped(Connection& db, std::string_view id) {
  return RowOf(db, DroppedKey(id)).owner_id;
}

void Grants::ForgetPrincipal(Connection& db, Caller& caller, std::string_view principal_id) {
  for (std::string& key : Disinherit(db, principal_id, kAdminId)) {
    caller.Announce(kSecurableTopic, std::move(key));
  }
}

}  // namespace tarn::catalog
