// Who may ask, and what each name means. Every door into the server goes through here.
#pragma once
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/access.h"
#include "catalog/authenticator.h"
#include "catalog/catalogs.h"
#include "catalog/context.h"
#include "catalog/job_queue.h"
#include "catalog/ledger.h"
#include "catalog/mount.h"
#include "catalog/namespaces.h"
#include "catalog/principals.h"
#include "catalog/replicas.h"
#include "catalog/tables.h"
#include "catalog/usage.h"
#include "catalog/vault.h"
#include "catalog/vending.h"
#include "catalog/views.h"

namespace tarn::catalog {

// Safe to share between threads. Its own calls do not block, unless they say so.
class Catalog {
 public:
  // Reads or makes the admin token and the metastore, and touches no mount. Throws
  // kInvalidArgument for settings that contradict each other.
  Catalog(ObjectStore& store, const Clock& clock, Settings settings);
  ~Catalog();

  // Returns the name as the catalog spells it, or nullopt if there is no such catalog.
  std::optional<std::string> FindCatalog(std::string_view name) const {
    return catalogs_.Find(name);
  }
  // Returns null unless the namespace is a mount. Its tables are there, and in none of the rest.
  Mount* FindMount(const NamespaceName& name) const;

  // True for a registered or managed Delta table, and for any name in a mount.
  bool IsDelta(const RelationName& name) const;
  // As MountedTable::Load, for either kind.
  void LoadDelta(const RelationName& name, Callback<ViewPtr> done) const;
  // The Delta tables that are known so far to be published.
  std::vector<TablePtr> PublishedTables() const;
  // True for a Delta table that Iceberg REST must not show. It blocks to read the table's log,
  // unless that is remote and `last_look_will_do`.
  bool IsUnpublished(const RelationName& name, bool last_look_will_do = false) const;
  // True if `clone` may have files in the Delta table at `source` (clone_sources.h). It may block.
  bool MayShare(const RelationName& clone, std::string_view source);

  ObjectStore& store() { return context_.store; }
  const Clock& clock() const { return context_.clock; }
  const Settings& settings() const { return context_.settings; }
  const Vault& vault() const { return vault_; }
  KeyRing& ring() { return ring_; }
  Ledger& ledger() { return ledger_; }
  Replicas& replicas() { return replicas_; }
  const Replicas& replicas() const { return replicas_; }
  JobQueue& jobs() { return jobs_; }
  WorkerPool& catch_ups() { return context_.catch_ups; }
  Usage& usage() { return usage_; }
  Principals& principals() { return principals_; }
  Authenticator& authenticator() { return authenticator_; }
  Grants& grants() { return grants_; }
  const Access& access() const { return access_; }
  ExternalStorage& external_storage() { return external_; }
  Vending& vending() { return vending_; }
  Catalogs& catalogs() { return catalogs_; }
  ForeignCatalogs& foreign() { return *foreign_; }
  Namespaces& namespaces() { return namespaces_; }
  Relations& relations() { return relations_; }
  Tables& tables() { return tables_; }
  Views& views() { return views_; }
  const std::vector<std::unique_ptr<Mount>>& mounts() const { return mounts_; }

  // The tables that were found, or caught up by a load, since the last call.
  std::set<TablePtr> TakeActiveTables();

  // For background work: these block.
  // Lets go of most of the tables that were not used since the last call.
  void ShrinkCache();
  void SyncFiles() { files_.Sync(); }
  // Forgets old idempotency keys, and ends the recovery of what was dropped long enough ago.
  void Expire();

  // Abandons the work in hand, and fails the requests that wait for it.
  void Stop();
  bool stopping() const { return context_.stopping; }

 private:
  void ReloadTerms(const Changes::Keys* keys);

  KeyRing ring_;
  const std::unique_ptr<ForeignCatalogs> foreign_;
  const Vault vault_;
  Ledger ledger_;
  Context context_;
  Replicas replicas_{ledger_, context_.settings.lease_ms};
  JobQueue jobs_{ledger_, context_.settings.lease_ms};
  Usage usage_{ledger_.metastore(), context_.clock};
  Grants grants_{ledger_};
  const Access access_{context_.settings, grants_, ledger_.audit(),
                       [this](const RelationName& table) {
                         return relations_.delta_tables().Find(table) != nullptr;
                       }};
  Principals principals_{ledger_, grants_, context_.clock};
  Authenticator authenticator_{context_.settings, context_.clock, vault_, principals_.directory(),
                               ledger_.audit()};
  ExternalStorage external_{context_, ledger_, grants_, access_, vault_, ring_};
  const Locations locations_{context_, ledger_, access_, external_};
  Vending vending_{context_,
                   ledger_,
                   access_,
                   locations_,
                   external_,
                   ring_,
                   std::bind_front(&Catalog::MayShare, this)};
  MetadataFiles files_;
  Namespaces namespaces_;
  Relations relations_;
  Tables tables_;
  Views views_;
  Catalogs catalogs_{context_.settings, ledger_, grants_, relations_};

  std::vector<std::unique_ptr<Mount>> mounts_;
  // By folded name: catalog, then schema.
  std::map<std::string, std::map<std::string, Mount*>> mounts_by_name_;

  std::mutex active_mutex_;
  std::set<TablePtr> active_;
};

}  // namespace tarn::catalog
