#include "catalog/clone_sources.h"

#include <algorithm>
#include <mutex>
#include <set>
#include <utility>

#include "base/url.h"
#include "catalog/definer.h"
#include "delta/deletion_vector.h"
#include "delta/state_loader.h"

namespace tarn::catalog {
namespace {

// A table with the first of these settings has the second, followed by a URL, for each source.
constexpr std::string_view kFixedSetting = "sources_are_fixed";
constexpr std::string_view kSourceSetting = "source.";

std::string SettingOf(const MountedTable& source) {
  return fmt::format("{}{}", kSourceSetting, source.url());
}

// For a write that is not the one which the caller asked for, and must not be audited as that.
Caller Aside(const Caller& caller) {
  return {.principal = caller.principal,
          .origin = caller.origin,
          .authorised_at = caller.authorised_at};
}

// Removed files count too, as older versions need them.
std::set<TablePtr> LoadSources(Catalog& catalog, const std::string& table) {
  const delta::StatePtr log = delta::LoadNewestState(catalog.store(), table);
  std::set<TablePtr> sources;
  const auto note = [&](std::string_view url) {
    const auto holds = [&](const TablePtr& source) { return IsWithin(url, source->url()); };
    if (IsWithin(url, table) || std::ranges::any_of(sources, holds)) return;
    for (TablePtr& source : FindDeltaTablesAt(catalog, url)) sources.insert(std::move(source));
  };
  for (const auto* files : {&log->files, &log->tombstones}) {
    for (const delta::FilePtr& file : *files) delta::VisitUrls(table, *file, note);
  }
  return sources;
}

// A log may be read just after another replica has let a client write it. Once is enough for a
// source: if none were fixed when the log had named it, no such client did.
void CatchUpOnce(Changes& changes, std::string clone_and_source) {
  constexpr size_t kMostKept = 10'000;
  static std::mutex mutex;
  static std::set<std::string> done;
  if (const std::scoped_lock lock(mutex); done.contains(clone_and_source)) return;
  changes.CatchUp();
  const std::scoped_lock lock(mutex);
  if (done.size() == kMostKept) done.clear();
  done.insert(std::move(clone_and_source));
}

// The ids of those who must be able to read the source. None if the clone may not name it.
std::vector<std::string> FindAnswerable(Catalog& catalog, const RelationName& clone,
                                        const MountedTable& source) {
  const Grants::Reading grants(catalog.grants());
  const Grants::Entry* entry = grants.Find(Securable::Of(clone).Key());
  if (entry == nullptr) {
    // A registered table has no entry while it is renamed or dropped. It is not admin's then.
    if (catalog.FindMount(clone.space) == nullptr) return {};
    return {std::string(kAdminId)};
  }
  const StringMap& settings = entry->settings;
  if (settings.contains(kFixedSetting) && !settings.contains(SettingOf(source))) return {};
  // A table can be given to an admin who has never seen its log.
  return {entry->owner_id,
          std::string(Lookup(settings, kDefinerSetting).value_or(entry->owner_id))};
}

// The clone's readers get the source's files, so this takes what an outside engine's read takes.
bool MayRead(Catalog& catalog, const std::string& principal_id, const MountedTable& source) {
  const PrincipalPtr principal = catalog.principals().directory().Resolve(principal_id);
  if (!principal) return false;
  return principal->is_admin ||
         catalog.access().Allows({.principal = *principal, .origin = {.outside = true}},
                                 Action::kRead, Securable::Of(source.relation()));
}

}  // namespace

std::vector<TablePtr> FindDeltaTablesAt(Catalog& catalog, std::string_view url) {
  if (TablePtr table = catalog.relations().delta_tables().Holding(url)) return {std::move(table)};
  std::vector<TablePtr> tables;
  for (const auto& mount : catalog.mounts()) {
    if (TablePtr table = mount->Holding(url)) tables.push_back(std::move(table));
  }
  return tables;
}

void KeepDefiner(Catalog& catalog, const Caller& caller, const Securable& object) {
  if (object.type != SecurableType::kTable || !catalog.IsDelta(object.Name())) return;
  const Grants::Entry entry = catalog.grants().Get(object);
  if (entry.settings.contains(kDefinerSetting)) return;
  Caller giver = Aside(caller);
  catalog.grants().EditSettings(giver, object, [&](StringMap& settings) {
    settings.emplace(kDefinerSetting, entry.owner_id);
  });
}

void FixSources(Catalog& catalog, const Caller& caller, const MountedTable& table, bool managed) {
  const Securable object = Securable::Of(table.relation());
  if (catalog.grants().FindSetting(object, kFixedSetting)) return;
  // Tarn wrote a managed table's log, and it makes no clones.
  const auto sources = managed ? std::set<TablePtr>() : LoadSources(catalog, table.url());
  const auto lock = catalog.relations().Lock(table.relation());
  Caller writer = Aside(caller);
  catalog.grants().EditSettings(writer, object, [&](StringMap& settings) {
    if (table.Status().retired) ThrowMissing(object);
    // Whoever came first may have written to the log before it was read here.
    if (!settings.emplace(kFixedSetting, "true").second) return;
    for (const TablePtr& source : sources) settings.emplace(SettingOf(*source), "true");
  });
}

bool Catalog::MayShare(const RelationName& clone, std::string_view source) {
  // Every writer of an Iceberg table lists what paths it likes.
  if (!IsDelta(clone)) return false;
  if (Grants::Reading(grants_).FindProtectedAt(source) != nullptr) return false;
  return std::ranges::any_of(FindDeltaTablesAt(*this, source), [&](const TablePtr& table) {
    if (ledger_.shared()) CatchUpOnce(ledger_.changes(), clone.Key() + table->url());
    const std::vector<std::string> ids = FindAnswerable(*this, clone, *table);
    return !ids.empty() &&
           std::ranges::all_of(ids, [&](const auto& id) { return MayRead(*this, id, *table); });
  });
}

}  // namespace tarn::catalog
