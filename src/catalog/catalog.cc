#include "catalog/catalog.h"

#include <algorithm>

#include "base/log.h"
#include "catalog/foreign.h"
#include "catalog/publishing.h"
#include "catalog/purge.h"
#include "catalog/restored.h"
#include "catalog/shared_files.h"
#include "catalog/volume_rows.h"

namespace tarn::catalog {

Catalog::Catalog(ObjectStore& store, const Clock& clock, Settings settings)
    : ring_(store, clock),
      foreign_(std::make_unique<ForeignCatalogs>(*this)),
      vault_(settings.home),
      ledger_(settings, clock),
      context_{.store = ring_,
               .clock = clock,
               .settings = AgreeWithReplicas(ledger_, vault_, std::move(settings)),
               .foreign = foreign_.get()},
      files_(ring_, ledger_.metastore()),
      namespaces_(context_.settings, ledger_, grants_, *foreign_),
      relations_(context_, ledger_, grants_, locations_, files_, jobs_),
      tables_(context_, relations_, files_),
      views_(clock, grants_, relations_, files_) {
  context_.is_mounted = [this](std::string_view url) {
    return std::ranges::any_of(mounts_,
                               [&](const auto& mount) { return mount->Holding(url) != nullptr; });
  };
  context_.may_share = std::bind_front(&Catalog::MayShare, this);
  context_.terms_of = [this](const RelationName& table) {
    return Terms::Read(grants_.Get(Securable::Of(table)).settings);
  };
  context_.on_new_terms = [this](MountedTable& table) { RecordTerms(*this, table); };
  context_.on_activity = [this](TablePtr table) {
    const std::scoped_lock lock(active_mutex_);
    active_.insert(std::move(table));
  };
  relations_.delta_tables().Start();
  for (const MountSpec& spec : context_.settings.mounts) {
    mounts_.push_back(std::make_unique<Mount>(context_, spec));
    if (mounts_by_name_[spec.catalog].emplace(spec.schema, mounts_.back().get()).second) continue;
    throw Error(ErrorCode::kInvalidArgument, "{}.{} is mounted twice", spec.catalog, spec.schema)
        .WithHint("give each folder a schema of its own");
  }
  if (!ledger_.shared()) return;
  ledger_.changes().Follow(kSecurableTopic, Changes::Stage::kLearn,
                           [this](auto&, const Changes::Keys* keys) { ReloadTerms(keys); });
  // Another replica has dropped a foreign catalog, or started it afresh.
  ledger_.changes().Follow(kCatalogTopic, Changes::Stage::kLearn,
                           [this](auto&, const Changes::Keys* names) {
                             if (names == nullptr) return;
                             for (const std::string& name : *names) foreign_->Forget(name);
                           });
}

// Another replica may have paused a table, or given it a contract.
void Catalog::ReloadTerms(const Changes::Keys* keys) {
  std::vector<TablePtr> tables;
  if (keys == nullptr) tables = relations_.delta_tables().All();
  std::set<const Mount*> mounts;
  for (const auto& mount : mounts_) {
    if (keys == nullptr) mounts.insert(mount.get());
  }
  for (const std::string& key : keys != nullptr ? *keys : Changes::Keys()) {
    const Securable object = key.starts_with('/') ? Securable::OfKey(key) : Securable();
    if (object.type != SecurableType::kTable) continue;
    if (const Mount* mount = FindMount(object.Name().space)) mounts.insert(mount);
    if (TablePtr table = relations_.delta_tables().Find(object.Name())) tables.push_back(table);
  }
  for (const Mount* mount : mounts) {
    std::ranges::move(mount->KnownTables(), std::back_inserter(tables));
  }
  for (const TablePtr& table : tables) table->FollowTerms(context_.terms_of(table->relation()));
}

Catalog::~Catalog() { Stop(); }

Mount* Catalog::FindMount(const NamespaceName& name) const {
  const auto schemas = mounts_by_name_.find(name.catalog);
  if (schemas == mounts_by_name_.end() || name.levels.size() != 1) return nullptr;
  const auto found = schemas->second.find(FoldName(name.levels.front()));
  return found == schemas->second.end() ? nullptr : found->second;
}

bool Catalog::IsDelta(const RelationName& name) const {
  return FindMount(name.space) != nullptr || relations_.delta_tables().Find(name);
}

void Catalog::LoadDelta(const RelationName& name, Callback<ViewPtr> done) const {
  Mount* mount = FindMount(name.space);
  // Why a load failed may quote a table whose policy is under another name.
  if (access_.policy_version() != 0 && !access_.IsProtected(name)) {
    done = [this, mount, name, done = std::move(done)](const Outcome<ViewPtr>& loaded) {
      if (!loaded.error) return done(loaded);
      const auto answer = [this, name, done, loaded](const Outcome<TablePtr>& found) {
        if (!found.value) return done({.error = found.error});
        const auto refusal = Attempt([&] { access_.CheckUnprotected(name, found.value->url()); });
        done({.error = refusal ? refusal : loaded.error});
      };
      mount != nullptr ? mount->Find(name.name, answer)
                       : answer({.value = relations_.delta_tables().Find(name)});
    };
  }
  if (mount != nullptr) return mount->LoadTable(name.name, std::move(done));
  const TablePtr table = relations_.delta_tables().Find(name);
  table ? table->Load(std::move(done)) : done({});
}

std::vector<TablePtr> Catalog::PublishedTables() const {
  std::vector<TablePtr> tables = relations_.delta_tables().All();
  std::erase_if(tables, [](const TablePtr& table) { return !table->Status().published; });
  for (const auto& mount : mounts_)
    std::ranges::move(mount->KnownTables(), std::back_inserter(tables));
  return tables;
}

bool Catalog::IsUnpublished(const RelationName& name, bool last_look_will_do) const {
  const TablePtr table = relations_.delta_tables().Find(name);
  return table && !table->IsPublished(last_look_will_do && !table->url().starts_with("file:"));
}

void Catalog::ShrinkCache() { relations_.cache().Shrink(kIdleCacheBytes); }

void Catalog::Expire() {
  ledger_.ForgetExpiredReceipts();
  ledger_.changes().ForgetOld();
  jobs_.ForgetOld();
  vending_.Sweep();
  ledger_.metastore().Write([this](metastore::Connection& db) {
    DeleteReservationsBefore(db, context_.clock.NowMs() - kReservationMs);
  });
  if (IsCleaningHeld(*this)) {
    Log(LogLevel::kWarning, "no table is cleaned").With("until", "ALTER METASTORE RESUME CLEANING");
    return;
  }
  DeleteDroppedVolumes(context_.store, ledger_.metastore());
  PurgeGuard guard(*this);
  PurgeExpired(context_, ledger_.metastore(), files_,
               [&](const auto& folders) { return guard.IsAnyNeeded(folders); });
}

std::set<TablePtr> Catalog::TakeActiveTables() {
  const std::scoped_lock lock(active_mutex_);
  return std::exchange(active_, {});
}

void Catalog::Stop() {
  const auto abandon = [this] {
    for (const auto& mount : mounts_) mount->Abandon(ShuttingDown());
    for (const TablePtr& table : relations_.delta_tables().All()) table->Abandon(ShuttingDown());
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
