#include "catalog/foreign.h"

#include <algorithm>
#include <ranges>

#include "catalog/catalog.h"
#include "catalog/foreign_identity.h"
#include "table/iceberg_table.h"

namespace tarn::catalog {
namespace {

// What one catalog remembers. Past either, it starts afresh.
constexpr size_t kMostSpellings = 2 * federation::kMaxNames;
constexpr size_t kMostTableBytes = 64 << 20;
// Going through a whole catalog has the time of this many operations.
constexpr int kWalkTimeouts = 4;
// A table of Tarn's own that moves its folder changes no grant, so a check also lapses with time.
constexpr int64_t kCheckLifetimeMs = kSecondMs;

// Names the catalog in whatever its remote fails with.
template <typename Call>
auto Asking(const std::string& catalog_name, const Call& call) {
  try {
    return call();
  } catch (const Error& error) {
    throw error.In(fmt::format("cannot read the remote of {}", QuoteName(catalog_name)));
  }
}

NamespaceName ChildOf(NamespaceName space, std::string level) {
  space.levels.push_back(std::move(level));
  return space;
}

std::vector<std::string> NamesIn(const auto& spellings, const metastore::Range& range,
                                 const std::function<bool(const std::string&)>& keep) {
  std::vector<std::string> names;
  for (auto next = spellings.upper_bound(range.after_key);
       next != spellings.end() && std::ssize(names) < range.limit; ++next) {
    if (keep(next->first)) names.push_back(next->second.front());
  }
  return names;
}

class Pointer final : public table::IcebergPointer {
 public:
  Pointer(std::shared_ptr<ForeignCatalog> foreign, RelationName name, ViewPtr opened)
      : foreign_(std::move(foreign)),
        name_(std::move(name)),
        identity_(IdentityOf(*opened)),
        opened_(std::move(opened)) {}

  table::MetadataPtr Load() override {
    const ViewPtr view = opened_ ? std::exchange(opened_, nullptr) : foreign_->Load(name_);
    // The name may have passed to a table that the caller was never authorised for.
    if (IdentityOf(*view) != identity_) ThrowMissing(Securable::Of(name_));
    return {view, &view->metadata()};
  }

  table::MetadataPtr Stage(const iceberg::TableDefinition& /*definition*/) override {
    throw ForeignIsReadOnly(name_.space.catalog);
  }

  table::MetadataPtr Commit(const iceberg::TableCommit& /*commit*/) override {
    throw ForeignIsReadOnly(name_.space.catalog);
  }

 private:
  const std::shared_ptr<ForeignCatalog> foreign_;
  const RelationName name_;
  const std::string identity_;
  ViewPtr opened_;
};

}  // namespace

ForeignCatalog::ForeignCatalog(Catalog& catalog, std::string name, ForeignDefinition definition,
                               federation::Endpoint endpoint)
    : catalog_(catalog),
      name_(std::move(name)),
      definition_(std::move(definition)),
      client_(std::move(endpoint), [&catalog] { return catalog.stopping(); }) {}

// An allowed namespace brings those beneath it. Those above it show, and hold no table.
bool ForeignCatalog::Allows(const NamespaceName& space, bool or_leads_to_one) const {
  if (space.levels.empty()) return or_leads_to_one;
  if (space.levels.size() > kMaxNamespaceLevels ||
      FoldName(space.levels.front()) == kInformationSchema) {
    return false;
  }
  // A level may hold a dot, and is not for that beneath another.
  const auto allows = [&](const std::string& given) {
    const std::string allowed = FoldName(given) + '.';
    std::string text;
    for (const std::string& level : space.levels) {
      text += FoldName(level) + '.';
      if (text == allowed) return true;
    }
    return or_leads_to_one && allowed.starts_with(text);
  };
  return definition_.allowed_namespaces.empty() ||
         std::ranges::any_of(definition_.allowed_namespaces, allows);
}

// Asks the remote. Null if it has no such namespace.
ForeignCatalog::SpellingsPtr ForeignCatalog::List(Listed listed, const NamespaceName& space,
                                                  Deadline deadline) {
  std::optional<std::vector<std::string>> names;
  for (bool again = false; !names; again = true) {
    if (again && !ForgetSpellings(space)) return nullptr;
    const auto levels = Spell(space, deadline);
    if (!levels) return nullptr;
    names = Asking(name_, [&] {
      return listed == Listed::kTables ? client_.ListTables(*levels, deadline)
                                       : client_.ListNamespaces(*levels, deadline);
    });
    if (again && !names) return nullptr;
  }
  std::ranges::sort(*names);
  const auto spellings = std::make_shared<Spellings>();
  for (std::string& name : *names) {
    if (Attempt([&] { CheckName(name); })) continue;  // no client could ask for it
    std::vector<std::string>& same = (*spellings)[FoldName(name)];
    if (same.empty() || same.back() != name) same.push_back(std::move(name));
  }
  const std::scoped_lock lock(mutex_);
  spelt_ += spellings->size() + 1;
  if (spelt_ > kMostSpellings) {
    spellings_.clear();
    spelt_ = spellings->size();
  }
  return spellings_[{listed, space.KeyAsParent()}] = spellings;
}

// Tarn's names match in any letter case, and a remote's may not, so its lists say how to ask.
std::optional<std::string> ForeignCatalog::Spell(Listed listed, const RelationName& name,
                                                 Deadline deadline) {
  const std::string folded = FoldName(name.name);
  SpellingsPtr spellings;
  {
    const std::scoped_lock lock(mutex_);
    const auto found = spellings_.find({listed, name.space.KeyAsParent()});
    if (found != spellings_.end()) spellings = found->second;
  }
  if (!spellings || !spellings->contains(folded) || spellings->at(folded).size() > 1) {
    spellings = List(listed, name.space, deadline);
  }
  if (!spellings || !spellings->contains(folded)) return std::nullopt;
  const std::vector<std::string>& same = spellings->at(folded);
  if (same.size() == 1) return same.front();
  throw Error(ErrorCode::kInvalidArgument,
              "{} is ambiguous: its remote has both {} and {}, which differ only in letter case",
              Securable::Of(name).FullName(), QuoteName(same[0]), QuoteName(same[1]))
      .WithHint("rename one of them there");
}

std::optional<federation::Levels> ForeignCatalog::Spell(const NamespaceName& space,
                                                        Deadline deadline) {
  NamespaceName spelt{name_};
  for (const std::string& level : space.levels) {
    auto found = Spell(Listed::kNamespaces, {spelt, level}, deadline);
    if (!found) return std::nullopt;
    spelt.levels.push_back(*std::move(found));
  }
  return std::move(spelt.levels);
}

// Forgets the tables of a namespace and its own spelling, which the remote may have changed.
// Returns false if there was nothing to forget.
bool ForeignCatalog::ForgetSpellings(const NamespaceName& space) {
  if (space.levels.empty()) return false;
  const std::scoped_lock lock(mutex_);
  spellings_.erase({Listed::kTables, space.KeyAsParent()});
  spellings_.erase({Listed::kNamespaces, space.Key().parent});
  return true;
}

std::vector<std::string> ForeignCatalog::Children(const NamespaceName& parent,
                                                  const metastore::Range& range,
                                                  Deadline deadline) {
  const bool allowed = Allows(parent, /*or_leads_to_one=*/true);
  const SpellingsPtr spellings = allowed ? List(Listed::kNamespaces, parent, deadline) : nullptr;
  // The remote has spelt the parent, and may answer 404 for want of nested namespaces.
  if (!spellings && allowed && Spell(parent, deadline)) return {};
  if (!spellings) throw NoSuchNamespace(parent);
  return NamesIn(*spellings, range, [&](const std::string& level) {
    return Allows(ChildOf(parent, level), /*or_leads_to_one=*/true);
  });
}

std::vector<std::string> ForeignCatalog::ListNamespaces(const NamespaceName& parent,
                                                        const metastore::Range& range) {
  return Children(parent, range, client_.NewDeadline());
}

std::vector<NamespaceName> ForeignCatalog::ListSchemas(const NamespaceName& parent) {
  const Deadline whole = client_.NewDeadline(kWalkTimeouts);
  std::vector<NamespaceName> schemas{parent};
  for (size_t i = 0; i < schemas.size(); ++i) {
    if (schemas.size() > federation::kMaxNames) {
      throw Error(ErrorCode::kLimitExceeded, "the remote of {} has over {} namespaces",
                  QuoteName(name_), federation::kMaxNames);
    }
    try {
      const Deadline deadline{std::min(whole.ms, client_.NewDeadline().ms)};
      for (std::string& level : Children(schemas[i], {}, deadline)) {
        schemas.push_back(ChildOf(schemas[i], std::move(level)));
      }
    } catch (const Error& error) {
      // One that is gone, ambiguous or closed to the connection hides no other.
      if (i == 0 || error.code() == ErrorCode::kUnavailable) throw;
    }
  }
  schemas.erase(schemas.begin());
  return schemas;
}

StringMap ForeignCatalog::LoadProperties(const NamespaceName& name) {
  const Deadline deadline = client_.NewDeadline();
  for (int attempt = 0; attempt < 2 && Allows(name, /*or_leads_to_one=*/true); ++attempt) {
    const auto levels = Spell(name, deadline);
    if (!levels) break;
    auto found = Asking(name_, [&] { return client_.LoadProperties(*levels, deadline); });
    if (found) return *std::move(found);
    ForgetSpellings(name);
  }
  throw NoSuchNamespace(name);
}

std::vector<std::string> ForeignCatalog::ListTables(const NamespaceName& space,
                                                    const metastore::Range& range) {
  if (!Allows(space, /*or_leads_to_one=*/false)) {
    LoadProperties(space);
    return {};
  }
  const SpellingsPtr spellings = List(Listed::kTables, space, client_.NewDeadline());
  if (!spellings) throw NoSuchNamespace(space);
  return NamesIn(*spellings, range, [](const std::string&) { return true; });
}

std::optional<ForeignCatalog::Known> ForeignCatalog::Fetch(const RelationName& name,
                                                           Deadline deadline) {
  Known known;
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = tables_.find(name.Key()); found != tables_.end()) known = found->second;
  }
  for (int attempt = 0; attempt < 2 && Allows(name.space, /*or_leads_to_one=*/false); ++attempt) {
    const auto spelt = Spell(Listed::kTables, name, deadline);
    const auto levels = spelt ? Spell(name.space, deadline) : std::nullopt;
    if (!levels) break;
    auto loaded =
        Asking(name_, [&] { return client_.LoadTable(*levels, *spelt, known.version, deadline); });
    if (!loaded) {
      ForgetSpellings(name.space);
      continue;
    }
    if (loaded->metadata) {
      const std::string& file = loaded->version.metadata_location;
      Footprint footprint = FootprintOf(name, *loaded->metadata, file);
      known = {.view = std::make_shared<TableView>(file, *std::move(loaded->metadata),
                                                   std::move(footprint)),
               .bytes = loaded->bytes};
    }
    known.version = std::move(loaded->version);
    return known;
  }
  return std::nullopt;
}

void ForeignCatalog::Keep(const RelationName& name, std::optional<Known> known) {
  const std::scoped_lock lock(mutex_);
  if (const auto old = tables_.extract(name.Key())) table_bytes_ -= old.mapped().bytes;
  if (!known) return;
  while (!tables_.empty() && table_bytes_ + known->bytes > kMostTableBytes) {
    table_bytes_ -= tables_.extract(tables_.begin()).mapped().bytes;
  }
  table_bytes_ += known->bytes;
  tables_.emplace(name.Key(), *std::move(known));
}

ViewPtr ForeignCatalog::Load(const RelationName& name, const Caller* reader) {
  const Securable object = Securable::Of(name);
  const Grants::Entry entry = catalog_.grants().Get(object);
  const std::string granted_on = TiedIdentity(catalog_.grants(), object);
  const Deadline deadline = client_.NewDeadline();
  std::optional<Known> known = Fetch(name, deadline);
  if (!known) {
    Keep(name, std::nullopt);
    throw NoSuchRelation(Kind::kTable, name);
  }
  const ViewPtr view = known->view;
  const std::string& identity = IdentityOf(*view);
  const uint64_t version = catalog_.grants().version();
  if (known->checked_under != version || SteadyMs() > known->checked_ms + kCheckLifetimeMs) {
    for (const std::string& folder : view->footprint().folders) {
      CheckNotOurs(name, Authorized(name, folder));
      CheckUnprotected(name, folder, identity);
    }
    known->checked_under = version;
    known->checked_ms = SteadyMs();
  }
  Keep(name, std::move(known));
  FollowTable(catalog_, name, *view, /*ties=*/false, [&](const RelationName& other) {
    const std::optional<Known> there = Fetch(other, deadline);
    return there && IdentityOf(*there->view) == identity;
  });
  const bool had_grants = !entry.granted.empty() || entry.owner_id != kAdminId;
  if (!had_grants || granted_on.empty() || granted_on == identity ||
      (reader != nullptr && catalog_.access().Allows(*reader, Action::kRead, object))) {
    return view;
  }
  throw Error(ErrorCode::kUnavailable,
              "{} has been replaced in its remote, and the grants on the old table have ended",
              object.FullName())
      .WithHint("try again; a grant on the schema outlasts its tables");
}

std::string ForeignCatalog::Tie(const RelationName& name) {
  const Caller server{.principal = {.is_admin = true}};
  const ViewPtr view = Load(name, &server);
  FollowTable(catalog_, name, *view, /*ties=*/true, [](const RelationName&) { return true; });
  return IdentityOf(*view);
}

table::TablePtr ForeignCatalog::Open(const Caller& caller, const RelationName& name) {
  return table::OpenIcebergTable(
      catalog_.store(), catalog_.clock(),
      std::make_unique<Pointer>(shared_from_this(), name, Load(name, &caller)), PathsOf(name));
}

}  // namespace tarn::catalog
