#include "catalog/directory.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>
#include <utility>

#include "catalog/names.h"
#include "catalog/vault.h"

namespace tarn::catalog {

Directory::LinkKey Directory::LinkKeyOf(const PrincipalRow& row) {
  return {row.issuer, row.kind == PrincipalKind::kGroup, row.external_name};
}

void Directory::Replace(const std::set<std::string>* ids, const DirectoryChange& rows) {
  const std::scoped_lock lock(mutex_);
  ++version_;
  if (ids == nullptr) {
    by_id_.clear();
    by_name_.clear();
    by_link_.clear();
    secrets_.clear();
  } else {
    Ids staying;
    for (const PrincipalRow& row : rows.saved) staying.insert(row.id);
    for (const std::string& id : *ids) Strip(id, staying.contains(id));
  }
  for (const PrincipalRow& row : rows.saved) {
    Entry& entry = by_id_[row.id];
    entry.row = row;
    by_name_[FoldName(row.name)] = &entry;
    if (!row.issuer.empty()) by_link_[LinkKeyOf(row)] = &entry;
  }
  for (const auto& [group_id, member_id] : rows.joined) {
    by_id_.at(group_id).members.insert(member_id);
    by_id_.at(member_id).groups.insert(group_id);
  }
  for (const SecretRow& secret : rows.saved_secrets) {
    by_id_.at(secret.principal_id).secrets.insert(secret.id);
    secrets_[secret.id] = secret;
  }
}

// One that stays keeps only its members.
void Directory::Strip(const std::string& id, bool stays) {
  const auto found = by_id_.find(id);
  if (found == by_id_.end()) return;
  Entry& entry = found->second;
  for (const std::string& group : std::exchange(entry.groups, {}))
    by_id_.at(group).members.erase(id);
  for (const std::string& secret : std::exchange(entry.secrets, {})) secrets_.erase(secret);
  const auto unindex = [&](auto& index, const auto& key) {
    const auto held = index.find(key);
    if (held != index.end() && held->second == &entry) index.erase(held);
  };
  unindex(by_name_, FoldName(entry.row.name));
  unindex(by_link_, LinkKeyOf(entry.row));
  if (stays) return;
  for (const std::string& member : entry.members) by_id_.at(member).groups.erase(id);
  by_id_.erase(found);
}

size_t Directory::size() const {
  const std::scoped_lock lock(mutex_);
  return by_id_.size();
}

std::optional<PrincipalRow> Directory::Find(std::string_view name) const {
  const std::string key = FoldName(name);
  const std::scoped_lock lock(mutex_);
  const auto found = by_name_.find(key);
  return found == by_name_.end() ? std::nullopt : std::optional(found->second->row);
}

std::optional<PrincipalRow> Directory::FindById(const std::string& id) const {
  const std::scoped_lock lock(mutex_);
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? std::nullopt : std::optional(found->second.row);
}

std::optional<PrincipalRow> Directory::FindLinked(const PrincipalRow& row) const {
  const std::scoped_lock lock(mutex_);
  const auto found = by_link_.find(LinkKeyOf(row));
  return found == by_link_.end() ? std::nullopt : std::optional(found->second->row);
}

std::vector<PrincipalRow> Directory::List(PrincipalKind kind) const {
  std::vector<PrincipalRow> rows;
  const std::scoped_lock lock(mutex_);
  for (const Entry* entry : std::views::values(by_name_)) {
    if (entry->row.kind == kind) rows.push_back(entry->row);
  }
  return rows;
}

std::vector<PrincipalRow> Directory::RowsOf(const std::string& id, Ids Entry::* related) const {
  const auto found = by_id_.find(id);
  if (found == by_id_.end()) return {};
  std::map<std::string, const PrincipalRow*> sorted;
  for (const std::string& other : found->second.*related) {
    const PrincipalRow& row = by_id_.at(other).row;
    sorted[FoldName(row.name)] = &row;
  }
  std::vector<PrincipalRow> rows;
  for (const PrincipalRow* row : std::views::values(sorted)) rows.push_back(*row);
  return rows;
}

std::vector<PrincipalRow> Directory::MembersOf(const std::string& group_id) const {
  const std::scoped_lock lock(mutex_);
  return RowsOf(group_id, &Entry::members);
}

std::vector<PrincipalRow> Directory::GroupsOf(const std::string& member_id) const {
  const std::scoped_lock lock(mutex_);
  return RowsOf(member_id, &Entry::groups);
}

// Adds what `reached` gives, and what every group above those gives.
PrincipalPtr Directory::WithGroups(Principal principal, std::vector<const Entry*> reached) const {
  reached.push_back(&by_id_.at(std::string(kAllUsersId)));
  std::unordered_set<const Entry*> seen;
  for (size_t i = 0; i < reached.size(); ++i) {
    const Entry& entry = *reached[i];
    if (!seen.insert(&entry).second) continue;
    principal.ids.push_back(entry.row.id);
    principal.is_admin |= entry.row.id == kAdminsId;
    principal.read_only |= entry.row.read_only;
    for (const std::string& group : entry.groups) reached.push_back(&by_id_.at(group));
  }
  // Someone must always be able to lift a pin.
  if (principal.id == kAdminId) principal.read_only = false;
  return std::make_shared<const Principal>(std::move(principal));
}

const PrincipalPtr& Directory::Resolved(const Entry& entry) const {
  if (entry.resolved_at != version_) {
    const PrincipalRow& row = entry.row;
    entry.resolved = WithGroups(
        {.id = row.id, .name = row.name, .default_catalog = row.default_catalog}, {&entry});
    entry.resolved_at = version_;
  }
  return entry.resolved;
}

PrincipalPtr Directory::Resolve(const std::string& id) const {
  const std::scoped_lock lock(mutex_);
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : Resolved(found->second);
}

PrincipalPtr Directory::ResolveExternal(const std::string& issuer, const std::string& subject,
                                        std::span<const std::string> groups) const {
  // An issuer holds "://" and no "#", so this is neither a local name nor another issuer's.
  const std::string visitor = issuer + "#" + subject;
  Principal principal{.id = visitor, .name = visitor};
  std::vector<const Entry*> reached;
  const std::scoped_lock lock(mutex_);
  if (const auto found = by_link_.find({issuer, false, subject}); found != by_link_.end()) {
    const PrincipalRow& row = reached.emplace_back(found->second)->row;
    principal = {.id = row.id, .name = row.name, .default_catalog = row.default_catalog};
  }
  principal.ids.push_back(visitor);  // a linked one keeps what it came to own before the link
  for (const std::string& group : groups) {
    const auto found = by_link_.find({issuer, true, group});
    if (found != by_link_.end()) reached.push_back(found->second);
  }
  return reached.empty() ? nullptr : WithGroups(std::move(principal), std::move(reached));
}

std::optional<SecretRow> Directory::FindSecret(const std::string& id) const {
  const std::scoped_lock lock(mutex_);
  const auto found = secrets_.find(id);
  return found == secrets_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<SecretRow> Directory::SecretsOf(const std::string& principal_id,
                                            SecretKind kind) const {
  std::vector<SecretRow> rows;
  std::unique_lock lock(mutex_);
  if (principal_id.empty()) {
    for (const SecretRow& row : std::views::values(secrets_)) rows.push_back(row);
  } else if (const auto found = by_id_.find(principal_id); found != by_id_.end()) {
    for (const std::string& id : found->second.secrets) rows.push_back(secrets_.at(id));
  }
  lock.unlock();
  std::erase_if(rows, [&](const SecretRow& row) { return row.kind != kind; });
  std::ranges::sort(rows, {},
                    [](const SecretRow& row) { return std::tie(row.created_ms, row.id); });
  return rows;
}

Directory::Holder Directory::FindHolder(const std::string& secret_id, SecretKind kind,
                                        std::optional<std::string_view> hash) const {
  const std::scoped_lock lock(mutex_);
  const auto found = secrets_.find(secret_id);
  if (found == secrets_.end()) return {};
  const SecretRow& secret = found->second;
  if (secret.kind != kind || (hash && !SameSecret(*hash, secret.hash))) return {};
  return {.principal = Resolved(by_id_.at(secret.principal_id)), .expires_ms = secret.expires_ms};
}

}  // namespace tarn::catalog
