#include "derived/upkeep.h"

#include <fmt/ranges.h>

#include <ranges>

#include "catalog/catalog.h"
#include "catalog/foreign.h"
#include "catalog/open_table.h"

namespace tarn::derived {
namespace {

using catalog::Policy;
using catalog::RelationName;
using catalog::Securable;

constexpr int64_t kRecentReadMs = 7 * kDayMs;
// Past this many, a policy is taken to be personal, and is applied only for those who come.
constexpr size_t kMostUnaskedPolicies = 8;
constexpr int kListedAncestors = 20;

table::SnapshotPtr LoadNewest(catalog::Catalog& catalog, const RelationName& table) {
  catalog::Caller server = PolicyCaller(catalog);
  return OpenTable(catalog, server, table)->Load();
}

bool IsSilent(catalog::Catalog& catalog, const RelationName& table) {
  if (!IsForeign(catalog.grants(), table.space.catalog)) return false;
  const auto error = Attempt([&] { LoadNewest(catalog, table); });
  return error && error->code() == ErrorCode::kUnavailable;
}

}  // namespace

void RequestUpkeep(catalog::Catalog& catalog, const RelationName& table, std::string reason) {
  // A job that has failed under one policy, and waits for its retry, must not stand in for the
  // next.
  catalog.jobs().Add({.kind = std::string(kSanitiseJob),
                      .subject = Securable::Of(table).Key(),
                      .payload = FindPolicy(catalog, table).value_or(Policy()).id,
                      .reason = std::move(reason)});
}

Upkeep::Upkeep(Sanitiser& sanitiser)
    : sanitiser_(sanitiser), catalog_(sanitiser.policies().services().catalog) {}

// Those who have read it lately, and those whom a grant lets read it with an engine.
Upkeep::Readers Upkeep::ChooseReaders(const RelationName& table, const Basis& basis) {
  const catalog::Directory& directory = catalog_.principals().directory();
  const Securable object = Securable::Of(table);
  const auto add = [&](const catalog::Principal& principal, Readers& readers) {
    readers.emplace(sanitiser_.policies().KeyOf(basis, principal), principal);
  };
  Readers readers;
  for (const auto kind :
       {catalog::PrincipalKind::kUser, catalog::PrincipalKind::kServicePrincipal}) {
    for (const catalog::PrincipalRow& row : directory.List(kind)) {
      const catalog::PrincipalPtr principal = directory.Resolve(row.id);
      if (!principal || principal->is_admin || readers.size() > kMostUnaskedPolicies) continue;
      const catalog::Caller caller{.principal = *principal, .origin = {.outside = true}};
      if (catalog_.access().Allows(caller, catalog::Action::kRead, object))
        add(*principal, readers);
    }
  }
  if (readers.size() > kMostUnaskedPolicies) readers.clear();
  const int64_t since_ms = catalog_.clock().NowMs() - kRecentReadMs;
  for (const auto& tally :
       catalog_.usage().Load(catalog::Use::Kind::kRead, since_ms, object.Key())) {
    const auto row = directory.Find(tally.use.principal);
    if (const auto principal = row ? directory.Resolve(row->id) : nullptr) add(*principal, readers);
  }
  return readers;
}

Upkeep::Seen Upkeep::Look(const RelationName& table, const Policy& policy, const Seen& before,
                          const std::stop_token& stop) {
  Seen now{.rows = std::to_string(catalog_.clock().NowMs() / kHourMs)};
  // The job reports what fails here.
  Attempt([&] {
    const table::SnapshotPtr newest = LoadNewest(catalog_, table);
    now.rows += fmt::format(" {} {}", newest->version().value_or(-1),
                            CopyKeys(newest->layout(), {}).Of({}).Hex());
    const Basis basis = sanitiser_.policies().LoadBasis(table, policy, stop);
    now.access = fmt::format("{} {} {}", catalog_.grants().version(),
                             catalog_.principals().directory().version(), basis.text);
    now.readers =
        before.access == now.access
            ? before.readers
            : fmt::to_string(fmt::join(ChooseReaders(table, basis) | std::views::keys, " "));
  });
  return now;
}

void Upkeep::SurveyCatalog(const std::vector<RelationName>& tables, SeenCatalog& before,
                           const std::stop_token& stop) {
  const std::unique_lock lock(before.looking, std::try_to_lock);
  if (!lock) return;  // the last look still waits
  std::map<std::string, Seen> seen;
  for (const RelationName& table : tables) {
    const std::optional<Policy> policy = FindPolicy(catalog_, table);
    if (!policy || stop.stop_requested()) continue;
    if (IsSilent(catalog_, table)) break;
    const Seen& then = before.tables[policy->id];
    const Seen& now = seen[policy->id] = Look(table, *policy, then, stop);
    if (now.readers != then.readers) {
      RequestUpkeep(catalog_, table, "its readers, or what they may see, changed");
    } else if (now.rows != then.rows) {
      RequestUpkeep(catalog_, table, "it changed, or an hour passed");
    }
  }
  before.tables = std::move(seen);
}

void Upkeep::Survey(const std::stop_token& stop) {
  std::map<std::string, std::vector<RelationName>> by_catalog;
  for (const RelationName& table : ListProtected(catalog_)) {
    by_catalog[table.space.catalog].push_back(table);
  }
  std::erase_if(seen_, [&](const auto& seen) { return !by_catalog.contains(seen.first); });
  for (auto& [name, tables] : by_catalog) {
    std::shared_ptr<SeenCatalog>& seen = seen_[name];
    if (!seen) seen = std::make_shared<SeenCatalog>();
    relay_.Run([this, all = std::move(tables), seen, stop] { SurveyCatalog(all, *seen, stop); },
               stop);
  }
  DeleteDropped(stop);
}

void Upkeep::DeleteDropped(const std::stop_token& stop) {
  const std::scoped_lock lock(sweeping_);
  if (swept_at_ == catalog_.grants().policy_version()) return;
  std::set<std::string> dropped = sanitiser_.ListPolicies();
  catalog_.ledger().changes().CatchUp();  // another replica may have made one of those just now
  const uint64_t version = catalog_.grants().policy_version();
  for (const RelationName& table : ListProtected(catalog_)) {
    if (const auto policy = FindPolicy(catalog_, table)) dropped.erase(policy->id);
  }
  // A table that was renamed meanwhile may have been missed.
  if (catalog_.grants().policy_version() != version) return;
  for (const std::string& id : dropped) sanitiser_.Delete(id, stop);
  // A reader that was under way may yet write there, so the next survey looks again.
  if (dropped.empty()) swept_at_ = version;
}

void Upkeep::MakeAhead(const RelationName& table, const Policy& policy, const Readers& readers,
                       const table::Snapshot& newest, const std::stop_token& stop) {
  catalog::ViewPtr source;  // stays null for a Delta table that only SQL reads
  Attempt([&] { source = sanitiser_.LoadSource(table); });
  std::exception_ptr failure;
  for (const auto& [key, reader] : readers) {
    const Sanitising work = sanitiser_.Begin(reader, table, policy, stop);
    try {
      if (!source) {
        work.Snapshot(newest);
        continue;
      }
      work.View(source, CurrentSnapshotIds(*source));
      Attempt([&] { work.ListHistory(source, kListedAncestors); });
    } catch (const PolicyChanged&) {
      return;  // that change brings a job of its own
    } catch (const Error&) {
      failure = std::current_exception();  // a mask may fail for one reader alone
    }
  }
  if (failure) std::rethrow_exception(failure);
}

std::string Upkeep::Refresh(const RelationName& table, const Policy& policy,
                            const std::stop_token& stop) {
  sanitiser_.Place(table, policy.id);
  std::unordered_set<std::string> live;
  std::optional<Readers> readers;
  // Whatever stops the making, erased rows must not stay.
  const std::optional<Error> failure = Attempt([&] {
    Discreetly(table, [&] {
      const table::SnapshotPtr newest = LoadNewest(catalog_, table);
      for (table::DataFile& file : newest->LoadFiles({})) live.insert(std::move(file.url));
      readers = ChooseReaders(table, sanitiser_.policies().LoadBasis(table, policy, stop));
      MakeAhead(table, policy, *readers, *newest, stop);
    });
  });
  // A scan may go on for as long as its credentials do.
  const int64_t idle_ms = catalog_.settings().credential_lifetime_ms;
  size_t deleted = 0;
  bool cleared = false;
  const std::optional<Error> untidy = Attempt([&] {
    for (const std::string& key : sanitiser_.ListKeys(policy.id)) {
      catalog_.ledger().metastore().CheckFence();
      if (readers && !readers->contains(key) && sanitiser_.IsIdle(policy.id, key, idle_ms)) {
        cleared = true;
        sanitiser_.Delete(policy.id, key, stop);
      } else {
        Discreetly(table, [&] {
          deleted += sanitiser_.Folder(policy.id, key)->Tidy(live, idle_ms, stop);
        });
      }
    }
  });
  if (untidy || cleared || deleted > 0) sanitiser_.AnnounceDeletion(policy.id);
  if (untidy) throw Error(*untidy);
  if (failure) throw Error(*failure);
  return fmt::format("effective policies: {}, live files: {}, copies deleted: {}", readers->size(),
                     live.size(), deleted);
}

std::string Upkeep::Run(const catalog::Job& job, const std::stop_token& stop) {
  DeleteDropped(stop);
  const RelationName table = Securable::OfKey(job.subject).Name();
  const std::optional<Policy> policy = FindPolicy(catalog_, table);
  // An earlier attempt may have ended between a deletion and the news of it.
  if (policy && job.attempts > 1) sanitiser_.AnnounceDeletion(policy->id);
  return policy ? Refresh(table, *policy, stop) : "the table has no policy";
}

}  // namespace tarn::derived
