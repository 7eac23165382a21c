#include "catalog/catalog.h"

#include <algorithm>

#include "base/url.h"
#include "catalog/purge.h"

namespace tarn::catalog {

Catalog::Catalog(ObjectStore& store, const Clock& clock, Settings settings)
    : ring_(store, clock),
      context_{.store = ring_, .clock = clock, .settings = std::move(settings)},
      vault_(context_.settings.home),
      ledger_(context_.settings.home, clock),
      files_(ring_, ledger_.metastore()),
      namespaces_(context_.settings, ledger_, grants_),
      relations_(context_, ledger_, grants_, locations_, files_),
      tables_(context_, relations_, files_),
      views_(clock, relations_, files_) {
  context_.is_mounted = [this](std::string_view url) {
    return std::ranges::any_of(mounts_, [&](const auto& mount) { return mount->Holds(url); });
  };
  context_.on_activity = [this](TablePtr table) {
    const std::scoped_lock lock(active_mutex_);
    active_.insert(std::move(table));
  };
  catalogs_.try_emplace(std::string(kMainCatalog));
  // What engines created in a mount's catalog outlasts the mount.
  ledger_.Read([this](metastore::Connection& db) {
    for (const std::string& key : ListParentKeys(db)) catalogs_.try_emplace(CatalogOfKey(key));
  });
  for (const MountSpec& spec : context_.settings.mounts) {
    mounts_.push_back(std::make_unique<Mount>(context_, spec));
    if (catalogs_[spec.catalog].emplace(spec.schema, mounts_.back().get()).second) continue;
    throw Error(ErrorCode::kInvalidArgument, "{}.{} is mounted twice", spec.catalog, spec.schema)
        .WithHint("give each folder a schema of its own");
  }
}

Catalog::~Catalog() { Stop(); }

std::optional<std::string> Catalog::FindCatalog(std::string_view name) const {
  const auto found = catalogs_.find(FoldName(name));
  return found == catalogs_.end() ? std::nullopt : std::optional(found->first);
}

Mount* Catalog::FindMount(const NamespaceName& name) const {
  const auto schemas = catalogs_.find(name.catalog);
  if (schemas == catalogs_.end() || name.levels.size() != 1) return nullptr;
  const auto found = schemas->second.find(FoldName(name.levels.front()));
  return found == schemas->second.end() ? nullptr : found->second;
}

// Whoever writes a log can name any path in it, so a clone opens only what its owner may read.
bool Catalog::MayShare(const RelationName& clone, std::string_view source) {
  const auto owner = principals_.directory().Resolve(grants_.Get(Securable::Of(clone)).owner_id);
  const auto may_read = [&](const RelationName& table) {
    return owner && access_.Allows({.principal = *owner}, Action::kRead, Securable::Of(table));
  };
  return std::ranges::any_of(mounts_, [&](const auto& mount) {
    const MountSpec& spec = mount->spec();
    return (source == spec.url || ParentUrl(source) == spec.url) && mount->Holds(source) &&
           may_read({{spec.catalog, {spec.schema}}, std::string(BaseName(source))});
  });
}

void Catalog::ShrinkCache() { relations_.cache().Shrink(kIdleCacheBytes); }

void Catalog::Expire() {
  ledger_.ForgetExpiredReceipts();
  vending_.Sweep();
  ledger_.metastore().Write([this](metastore::Connection& db) {
    DeleteReservationsBefore(db, context_.clock.NowMs() - kReservationMs);
  });
  PurgeExpired(context_, ledger_.metastore(), files_);
}

std::set<TablePtr> Catalog::TakeActiveTables() {
  const std::scoped_lock lock(active_mutex_);
  return std::exchange(active_, {});
}

void Catalog::Stop() {
  const auto abandon = [this] {
    for (const auto& mount : mounts_) mount->Abandon(ShuttingDown());
  };
  context_.stopping = true;
  abandon();
  authenticator_.Stop();
  context_.timer.Stop();
  context_.looks.Stop();
  context_.catch_ups.Stop();
  abandon();  // whatever arrived meanwhile
}

}  // namespace tarn::catalog
