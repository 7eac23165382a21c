#include "catalog/vending.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/ids.h"
#include "base/log.h"
#include "base/url.h"
#include "catalog/delta_door.h"

namespace tarn::catalog {
namespace {

using metastore::Connection;
using Role = Footprint::Role;

// How soon a store that minted nothing is asked again.
constexpr int64_t kRetryMs = kMinuteMs;

std::string KeyOf(const Vending::Request& request, bool writable) {
  const std::string_view nul("\0", 1);
  return fmt::format("{}{}{}{}{}{}", writable ? 'w' : 'r', request.caller.principal.id, nul,
                     request.name.Key(), nul, request.footprint.key);
}

// Its credentials are held twice as JSON, and once as they were minted.
size_t BytesOf(const std::string& key, const Vended& vended) {
  return 2048 + 2 * (key.size() + vended.with_credentials.size()) + vended.with_signer.size();
}

// Keeps the order, and so the table's own folder first.
std::vector<std::string> Outermost(const std::vector<std::string>& folders) {
  std::vector<std::string> kept;
  for (const std::string& folder : folders) {
    const auto holds = [&](const auto& other) {
      return other != folder && IsWithin(folder, other);
    };
    if (std::ranges::none_of(folders, holds) && std::ranges::count(kept, folder) == 0) {
      kept.push_back(folder);
    }
  }
  return kept;
}

// Azure cannot make an exception in a token, so there only the log's protocol keeps writers out.
void GuardDeltaLog(const std::string& table, Scope& scope) {
  if (table.starts_with("abfs") || std::ranges::count(scope.write, table) == 0) return;
  scope.read.push_back(JoinUrl(table, "_delta_log"));
}

}  // namespace

Vending::Vending(const Context& context, Ledger& ledger, const Access& access,
                 const Locations& locations, const ExternalStorage& external, KeyRing& ring,
                 MayShare may_share)
    : context_(context),
      ledger_(ledger),
      access_(access),
      locations_(locations),
      external_(external),
      ring_(ring),
      may_share_(std::move(may_share)) {}

bool Vending::IsWritable(const Request& request) const {
  if (!request.may_write || request.footprint.role == Role::kSanitised) return false;
  if (request.footprint.role == Role::kPublished && !IsDeltaClient(request.caller.origin)) {
    return false;
  }
  return request.footprint.role == Role::kStaged ||
         access_.Allows(request.caller, Action::kModify, Securable::Of(request.name));
}

VendedPtr Vending::FindCached(const Request& request) const {
  return Find(KeyOf(request, IsWritable(request)));
}

VendedPtr Vending::Vend(const Request& request, std::string_view table_path) {
  const bool writable = IsWritable(request);
  const bool staged = request.footprint.role == Role::kStaged;
  const Action action = staged ? Action::kCreateTable : writable ? Action::kModify : Action::kRead;
  const Securable object = staged ? Securable::Of(request.name.space) : Securable::Of(request.name);
  const auto authorize = [&] {
    Caller caller{.principal = request.caller.principal, .origin = request.caller.origin};
    if (!access_.Allows(caller, action, object)) access_.Authorize(caller, action, object);
    if (request.footprint.role == Role::kSanitised) return;
    for (const std::string& folder : request.footprint.folders) {
      access_.CheckUnprotected(request.name, folder);
    }
  };
  authorize();  // nothing else has, for a repeat of a creation
  const std::string key = KeyOf(request, writable);
  const auto alone = minting_.Lock({key});
  if (VendedPtr cached = Find(key)) return cached;

  auto vended = std::make_shared<Vended>();
  vended->made_under = external_.Current();
  vended->policy_version = access_.policy_version();
  vended->tag = ToHex(RandomBytes(8));
  Mint(request, writable, *vended);
  // A load may have waited, and so may the cloud. What was revoked meanwhile stays revoked.
  authorize();
  Record(request, writable, *vended);
  vended->Render(table_path);
  Keep(key, vended);
  return vended;
}

Footprint Vending::FindStaged(const Caller& caller, const RelationName& name) const {
  std::vector<std::string> folders;
  ledger_.Read(
      [&](Connection& db) { folders = ListReservedFolders(db, caller.principal.id, name.Key()); });
  return {Role::kStaged, std::move(folders)};
}

// Every folder is judged again, since locations, mounts and Delta tables come and go.
std::vector<std::string> Vending::CheckedFolders(const Request& request, Vended& vended) const {
  const Footprint& footprint = request.footprint;
  std::vector<std::string> folders = footprint.folders;
  if (footprint.role == Role::kStored) {
    std::vector<std::string> claims;
    ledger_.Read([&](Connection& db) { claims = ListClaims(db, footprint.relation_id); });
    // Its files stay in the folders that it has left, and it gets none that it does not hold.
    std::erase_if(folders, [&](const std::string& folder) {
      return std::ranges::none_of(claims, std::bind_front(IsWithin, folder));
    });
    folders.insert(folders.end(), claims.begin(), claims.end());
  }
  folders = Outermost(folders);
  const auto is_refused = [&](const std::string& folder) {
    if (folder.starts_with("file:")) return true;
    try {
      locations_.CheckAgain(folder, footprint);
      return false;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kInvalidArgument) throw;
      vended.obstacle = error;
      return true;
    }
  };
  std::erase_if(folders, is_refused);
  for (const std::string& source : footprint.sources) {
    if (source.starts_with("file:")) continue;
    if (may_share_(request.name, source)) {
      folders.push_back(source);
    } else {
      vended.obstacle =
          Error(ErrorCode::kForbidden, "{} has files in {}, which is not a table that it may share",
                request.name.Text(), source);
    }
  }
  return Outermost(folders);
}

void Vending::Mint(const Request& request, bool writable, Vended& vended) const {
  const int64_t lifetime_ms = context_.settings.credential_lifetime_ms;
  const int64_t now_ms = context_.clock.NowMs();
  std::vector<Vended::Part>& parts = vended.parts;
  for (std::string& folder : CheckedFolders(request, vended)) {
    const std::shared_ptr<Keys> keys = ring_.KeysFor(folder);
    auto part = std::ranges::find(parts, keys, &Vended::Part::keys);
    if (part == parts.end()) {
      const Scope scope{.lifetime_ms = lifetime_ms, .principal = request.caller.principal.name};
      part = parts.insert(part, {.keys = keys, .scope = scope});
    }
    // A Delta table's writer gets neither the tables that it was cloned from nor its Iceberg view.
    const bool is_delta = request.footprint.role == Role::kPublished;
    const bool writes = writable && (!is_delta || folder == request.footprint.folders.front());
    if (writes && is_delta) part->scope.read.push_back(JoinUrl(folder, kPublishedFolder));
    (writes ? part->scope.write : part->scope.read).push_back(std::move(folder));
  }
  // So a client that never refreshes still has half of the lifetime.
  vended.fresh_until_ms = now_ms + lifetime_ms / 2;
  for (auto& [keys, scope, credentials] : parts) {
    if (request.footprint.has_delta_log) GuardDeltaLog(request.footprint.folders.front(), scope);
    try {
      credentials = keys->Mint(scope);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kUnsupported) {
        throw error.In(fmt::format("cannot vend credentials for {}", request.name.Text()));
      }
      vended.obstacle = error;
    }
    if (credentials.empty())
      vended.fresh_until_ms = std::min(vended.fresh_until_ms, now_ms + kRetryMs);
    for (const ClientCredential& credential : credentials) {
      vended.fresh_until_ms = std::min(vended.fresh_until_ms, (now_ms + credential.expires_ms) / 2);
    }
  }
  if (!vended.obstacle) return;
  vended.fresh_until_ms = std::min(vended.fresh_until_ms, now_ms + kRetryMs);
  Log(LogLevel::kWarning, "a folder gets no credentials")
      .With("table", request.name.Text())
      .With("error", vended.obstacle->what());
}

void Vending::Record(const Request& request, bool writable, const Vended& vended) const {
  Caller caller{.principal = request.caller.principal, .origin = request.caller.origin};
  for (const Vended::Part& part : vended.parts) {
    if (part.credentials.empty()) continue;
    const bool writes = writable && !part.scope.write.empty();
    caller.Note("mint credentials", Securable::Of(request.name).Text(),
                fmt::format("{} until {} ms: {}", writes ? "read-write" : "read",
                            part.credentials.front().expires_ms,
                            fmt::join(writes ? part.scope.write : part.scope.read, " ")));
  }
  const bool staged = request.footprint.role == Role::kStaged;
  if (caller.changes.empty() && !staged) return;
  ledger_.Write(caller, [&](Connection& db) {
    if (staged) locations_.Prolong(db, caller, request.footprint.folders);
  });
}

VendedPtr Vending::Find(const std::string& key) const {
  const auto objects = external_.Current();
  const std::shared_lock lock(mutex_);
  const auto found = cache_.find(key);
  const bool fresh = found != cache_.end() && found->second->made_under == objects &&
                     found->second->policy_version == access_.policy_version() &&
                     context_.clock.NowMs() < found->second->fresh_until_ms;
  return fresh ? found->second : nullptr;
}

void Vending::Keep(const std::string& key, VendedPtr vended) {
  {
    const std::scoped_lock lock(mutex_);
    bytes_ += BytesOf(key, *vended);
    cache_[key] = vended;
    oldest_first_.emplace_back(key, std::move(vended));
  }
  Sweep();
}

void Vending::Sweep() {
  const int64_t now_ms = context_.clock.NowMs();
  const std::scoped_lock lock(mutex_);
  for (; !oldest_first_.empty(); oldest_first_.pop_front()) {
    const auto& [key, vended] = oldest_first_.front();
    if (bytes_ <= kMaxVendedBytes && now_ms < vended->fresh_until_ms) break;
    bytes_ -= BytesOf(key, *vended);
    const auto found = cache_.find(key);
    if (found != cache_.end() && found->second == vended) cache_.erase(found);
  }
}

}  // namespace tarn::catalog
