#include "derived/sanitiser.h"

#include <chrono>

#include "base/log.h"
#include "base/url.h"
#include "catalog/catalog.h"
#include "catalog/foreign.h"
#include "storage/delete_folder.h"

namespace tarn::derived {
namespace {

using catalog::Principal;
using catalog::RelationName;
using catalog::Securable;
using catalog::ViewPtr;

constexpr std::string_view kIndexFolder = "_index";
constexpr int kMostAttempts = 3;
constexpr std::string_view kTopic = "sanitised";  // by policy id
// After this a replica reads a shared folder afresh, and so writes its metadata and its mark of use
// again, long before another would take them for abandoned.
constexpr int64_t kSharedFolderMs = kHourMs;

// Homes that share storage must not tidy each other's copies away.
std::string RootOf(const catalog::Catalog& catalog) {
  return JoinUrl(SanitisedFolder(catalog.settings()),
                 ToHex(catalog::AsBytes(catalog.vault().Sign("sanitised folder")).substr(0, 4)));
}

void AddFolders(ObjectStore& store, const std::string& folder, std::set<std::string>& names) {
  for (ObjectInfo& object : store.List(folder, "")) {
    if (object.is_folder && object.name != kIndexFolder) names.insert(std::move(object.name));
  }
}

}  // namespace

std::string CopiesUrl(catalog::Catalog& catalog, const RelationName& table,
                      const std::string& policy_id) {
  const auto foreign = FindForeignDefinition(catalog.grants(), table.space.catalog);
  return JoinUrl(foreign ? foreign->SanitisedFolder() : RootOf(catalog), policy_id);
}

void Discreetly(const RelationName& table, const std::function<void()>& work) {
  std::optional<PolicyError> told;
  const std::optional<Error> error = Attempt([&] {
    try {
      work();
    } catch (const PolicyError& harmless) {
      told = harmless;
    }
  });
  if (told) throw PolicyError(*told);
  if (!error) return;
  const std::string name = Securable::Of(table).FullName();
  const std::string incident = ToHex(RandomBytes(6));
  Log(LogLevel::kWarning, "cannot sanitise")
      .With("table", name)
      .With("incident", incident)
      .With("error", error->what());
  const bool may_pass =
      error->code() == ErrorCode::kUnavailable || error->code() == ErrorCode::kStorage;
  throw PolicyError(
      Error(may_pass ? ErrorCode::kUnavailable : ErrorCode::kForbidden,
            "cannot apply the policy of {}; the cause is withheld, as it may quote hidden rows",
            name)
          .WithHint(
              fmt::format("an admin will find it in the server's log, as incident {}", incident)));
}

Sanitiser::Sanitiser(const query::Services& services)
    : catalog_(services.catalog), policies_(services), root_(RootOf(catalog_)) {
  if (!catalog_.ledger().shared()) return;
  catalog_.ledger().changes().Follow(kTopic, catalog::Changes::Stage::kForget,
                                     [this](auto&, const catalog::Changes::Keys* ids) {
                                       const std::scoped_lock lock(mutex_);
                                       std::erase_if(folders_, [&](const auto& known) {
                                         return ids == nullptr || ids->contains(known.first.first);
                                       });
                                     });
}

void Sanitiser::Stop() {
  stop_.request_stop();
  makers_.Stop();
}

// The table was loaded before its policy is looked for, and its name may have been taken from it
// in between.
std::optional<catalog::Policy> Sanitiser::PolicyOver(const RelationName& table,
                                                     std::string_view location) {
  std::optional<catalog::Policy> policy = FindPolicy(catalog_, table);
  if (policy && policy->location == location) return policy;
  catalog_.access().CheckUnprotected(table, location);
  const Securable object = Securable::Of(table);
  if (catalog_.grants().policy_version() != 0 && catalog_.FindMount(table.space) == nullptr &&
      !IsForeign(catalog_.grants(), table.space.catalog) &&
      catalog::Grants::Reading(catalog_.grants()).Find(object.Key()) == nullptr) {
    ThrowMissing(object);
  }
  return policy;
}

Sanitising Sanitiser::Begin(const Principal& reader, const RelationName& table,
                            const catalog::Policy& policy, const std::stop_token& stop) {
  Place(table, policy.id);
  const std::string key = policies_.KeyOf(policies_.LoadBasis(table, policy, stop), reader);
  return {policies_, table, policy, reader, key, Folder(policy.id, key), files_sanitised_, stop};
}

bool Sanitiser::WithPolicy(const Principal& reader, const RelationName& table,
                           std::string_view location, const std::stop_token& stop,
                           const std::function<void(const Sanitising&)>& work) {
  for (int attempt = 1;; ++attempt) {
    const std::optional<catalog::Policy> policy = PolicyOver(table, location);
    if (!policy) return false;
    bool done = false;
    Discreetly(table, [&] {
      try {
        const Sanitising sanitising = Begin(reader, table, *policy, stop);
        NoteUse(sanitising);
        work(sanitising);
        done = true;
      } catch (const PolicyChanged&) {
        if (attempt == kMostAttempts) throw;
      }
    });
    if (done) return true;
  }
}

table::SnapshotPtr Sanitiser::Protect(const Principal& reader, const RelationName& table,
                                      table::SnapshotPtr source, const std::stop_token& stop) {
  WithPolicy(reader, table, NormalizeUrl(source->layout().location), stop,
             [&](const Sanitising& work) { source = work.Snapshot(*source); });
  return source;
}

ViewPtr Sanitiser::Protect(const Principal& reader, const RelationName& table,
                           const ViewPtr& source, std::span<const int64_t> snapshot_ids) {
  ViewPtr view = source;
  WithPolicy(reader, table, source->footprint().folders.at(0), stop_.get_token(),
             [&](const Sanitising& work) { view = AwaitView(work, source, snapshot_ids); });
  return view;
}

ViewPtr Sanitiser::LoadSource(const RelationName& table) {
  if (!catalog_.IsDelta(table)) return catalog_.tables().Load(table);
  const auto promise = std::make_shared<std::promise<catalog::Outcome<ViewPtr>>>();
  catalog_.LoadDelta(table, [promise](const auto& loaded) { promise->set_value(loaded); });
  const catalog::Outcome<ViewPtr> loaded = promise->get_future().get();
  if (loaded.value) return loaded.value;
  if (!loaded.error) throw NoSuchRelation(catalog::Kind::kTable, table);
  // Why a commit cannot be published may be a path or a value in it.
  if (catalog_.access().IsProtected(table)) Discreetly(table, [&] { throw Error(*loaded.error); });
  throw Error(*loaded.error);
}

ViewPtr Sanitiser::LoadFor(const catalog::Caller& caller, const RelationName& table) {
  if (ServesCopy(catalog_, caller, table)) return compatibility_views_.Load(catalog_, table);
  return LoadSource(table);
}

catalog::Footprint Sanitiser::FootprintFor(const Principal& reader, const RelationName& table,
                                           const catalog::Footprint& source) {
  catalog::Footprint footprint = source;
  WithPolicy(reader, table, source.folders.at(0), stop_.get_token(), [&](const Sanitising& work) {
    footprint = {catalog::Footprint::Role::kSanitised, {work.folder->location()}};
  });
  return footprint;
}

ViewPtr Sanitiser::AwaitView(const Sanitising& work, const ViewPtr& source,
                             std::span<const int64_t> snapshot_ids) {
  const std::string view_key = ViewKey(*source, snapshot_ids);
  if (ViewPtr view = work.folder->FindView(view_key)) return view;
  std::shared_future<ViewPtr> view;
  {
    const std::scoped_lock lock(mutex_);
    const std::string key = work.key + view_key;
    if (!views_in_hand_.contains(key)) {
      const auto task = std::make_shared<std::packaged_task<ViewPtr()>>(
          [work, source, ids = std::vector(snapshot_ids.begin(), snapshot_ids.end())] {
            return work.View(source, ids);
          });
      views_in_hand_.emplace(key, task->get_future());
      makers_.Post([this, task, key] {
        (*task)();
        const std::scoped_lock done(mutex_);
        views_in_hand_.erase(key);
      });
    }
    view = views_in_hand_.at(key);
  }
  const std::chrono::milliseconds patience(catalog_.settings().load_wait_ms);
  if (view.wait_for(patience) == std::future_status::ready) return view.get();
  throw PolicyError(Error(ErrorCode::kUnavailable, "the sanitised copies of {} are being made",
                          Securable::Of(work.table).FullName())
                        .WithHint("try again shortly: the work goes on"));
}

void Sanitiser::Place(const RelationName& table, const std::string& policy_id) {
  const auto foreign = FindForeignDefinition(catalog_.grants(), table.space.catalog);
  if (!foreign) return;
  const std::scoped_lock lock(mutex_);
  foreign_roots_[policy_id] = foreign->SanitisedFolder();
}

std::string Sanitiser::FolderOf(const std::string& policy_id) {
  const std::scoped_lock lock(mutex_);
  return JoinUrl(Lookup(foreign_roots_, policy_id).value_or(root_), policy_id);
}

std::shared_ptr<PolicyFolder> Sanitiser::Folder(const std::string& policy_id,
                                                const std::string& key) {
  const std::string above = FolderOf(policy_id);
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<PolicyFolder>& folder = folders_[{policy_id, key}];
  const bool shared = catalog_.ledger().shared();
  if (!folder || (shared && folder->opened_ms < catalog_.clock().NowMs() - kSharedFolderMs)) {
    folder =
        std::make_shared<PolicyFolder>(catalog_.store(), catalog_.clock(), JoinUrl(above, key),
                                       fmt::format("{}/{}/{}", above, kIndexFolder, key), shared);
  }
  return folder;
}

std::string Sanitiser::UseMarkOf(const std::string& policy_id, const std::string& key) {
  return fmt::format("{}/{}/{}.used", FolderOf(policy_id), kIndexFolder, key);
}

void Sanitiser::NoteUse(const Sanitising& work) {
  if (work.folder->used_ms == 0 && catalog_.ledger().shared()) {
    catalog_.store().Put(UseMarkOf(work.policy.id, work.key), "");
  }
  work.folder->used_ms = catalog_.clock().NowMs();
}

bool Sanitiser::IsIdle(const std::string& policy_id, const std::string& key, int64_t idle_ms) {
  const int64_t since_ms = catalog_.clock().NowMs() - idle_ms;
  if (!catalog_.ledger().shared()) return Folder(policy_id, key)->used_ms < since_ms;
  const auto mark = catalog_.store().Stat(UseMarkOf(policy_id, key));
  return !mark || mark->modified_ms + kSharedFolderMs < since_ms;
}

void Sanitiser::AnnounceDeletion(const std::string& policy_id) {
  if (!catalog_.ledger().shared()) return;
  // It matters most when the job has lost its lease meanwhile.
  const metastore::Metastore::Fence none([](metastore::Connection&) {});
  catalog::Caller server;
  server.Announce(kTopic, policy_id);
  catalog_.ledger().Write(server, [](metastore::Connection&) {});
}

std::set<std::string> Sanitiser::ListPolicies() {
  std::set<std::string> ids;
  AddFolders(catalog_.store(), root_, ids);
  for (const catalog::ForeignDefinition& foreign : catalog_.foreign().Definitions()) {
    std::set<std::string> there;
    // A root that cannot be listed must not keep the others from being tidied.
    Attempt([&] { AddFolders(catalog_.store(), foreign.SanitisedFolder(), there); });
    const std::scoped_lock lock(mutex_);
    for (const std::string& id : there) foreign_roots_[id] = foreign.SanitisedFolder();
    ids.merge(there);
  }
  const std::scoped_lock lock(mutex_);
  for (const auto& [name, folder] : folders_) ids.insert(name.first);
  return ids;
}

std::set<std::string> Sanitiser::ListKeys(const std::string& policy_id) {
  std::set<std::string> keys;
  AddFolders(catalog_.store(), FolderOf(policy_id), keys);
  AddFolders(catalog_.store(), JoinUrl(FolderOf(policy_id), kIndexFolder), keys);
  const std::scoped_lock lock(mutex_);
  for (const auto& [name, folder] : folders_) {
    if (name.first == policy_id) keys.insert(name.second);
  }
  return keys;
}

void Sanitiser::Delete(const std::string& policy_id, const std::string& key,
                       const std::stop_token& stop) {
  Folder(policy_id, key)->Clear(stop);
  catalog_.store().Delete(UseMarkOf(policy_id, key));
  // One that is in use stays, since two objects for one folder would not take turns.
  const std::scoped_lock lock(mutex_);
  const auto found = folders_.find({policy_id, key});
  if (found != folders_.end() && found->second.use_count() == 1) folders_.erase(found);
}

void Sanitiser::Delete(const std::string& policy_id, const std::stop_token& stop) {
  for (const std::string& key : ListKeys(policy_id)) Delete(policy_id, key, stop);
  DeleteFolder(catalog_.store(), FolderOf(policy_id));
  AnnounceDeletion(policy_id);  // UNDROP brings the policy back
}

}  // namespace tarn::derived
