#include "catalog/access.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <optional>

#include "catalog/delta_door.h"
#include "catalog/foreign.h"
#include "catalog/refreshed.h"

namespace tarn::catalog {
namespace {

using enum Privilege;

// In the order of Action.
constexpr auto kActionNames = std::to_array<std::string_view>({"browse",
                                                               "read",
                                                               "read raw",
                                                               "read files",
                                                               "use connection",
                                                               "execute",
                                                               "inspect",
                                                               "observe",
                                                               "modify",
                                                               "modify",
                                                               "create function",
                                                               "create table",
                                                               "create materialized view",
                                                               "create volume",
                                                               "create schema",
                                                               "create catalog",
                                                               "create connection",
                                                               "create storage credential",
                                                               "create external location",
                                                               "create external table",
                                                               "create external volume",
                                                               "create foreign catalog",
                                                               "write files",
                                                               "refresh",
                                                               "alter",
                                                               "manage",
                                                               "grant external use",
                                                               "administer"});

// A privilege on the securable at some depth of the object's path.
struct Need {
  Privilege privilege;
  size_t depth;
};

// What one principal holds on an object and on each thing above it. Depth 0 is the outermost.
class Holdings {
 public:
  Holdings(const Grants::Reading& grants, const Principal& principal, const Securable& object)
      : grants_(grants), principal_(principal), object_(object), key_(object.Key()) {
    Privileges inherited;
    for (size_t end = 0, depths = std::max<size_t>(object.path.size(), 1); depths > 0; --depths) {
      end = depths == 1 ? key_.size() : key_.find_first_of("/:", end + 1);
      const SecurableType type = TypeAt(levels_.size());
      const Grants::Entry* entry = grants.Find(key_.substr(0, end));
      inherited = inherited | Granted(entry, type);
      const bool owns = entry != nullptr && std::ranges::count(principal.ids, entry->owner_id) > 0;
      levels_.push_back({.held = owns ? inherited | OwnersOn(type) : inherited,
                         .owns = owns,
                         .recorded = entry != nullptr});
    }
  }

  size_t Last() const { return levels_.size() - 1; }
  bool OwnsCatalog() const { return levels_.front().owns; }
  bool IsRecorded() const { return levels_.back().recorded; }
  bool Meets(const Need& need) const { return levels_[need.depth].held.Has(need.privilege); }

  Securable At(size_t depth) const {
    Securable securable = object_;
    while (securable.path.size() > depth + 1) securable = securable.Parent();
    return securable;
  }

  // The USE privileges that lead to what lies at `depth`, or one past the last, into the object.
  std::vector<Need> WayTo(size_t depth) const {
    std::vector<Need> needs;
    if (object_.IsInCatalog() && depth > 0) needs.push_back({kUseCatalog, 0});
    if (object_.IsInCatalog() && depth > 1) needs.push_back({kUseSchema, depth - 1});
    return needs;
  }

  // Whoever manages a catalog or a schema manages all that it holds.
  bool Manages() const {
    for (size_t depth = 0; depth <= Last(); ++depth) {
      const auto met = [&](const Need& need) { return Meets(need); };
      if (Meets({kManage, depth}) && std::ranges::all_of(WayTo(depth), met)) return true;
    }
    return false;
  }

  // Some privilege that is about the object, or lets it be seen.
  bool HasInterest() const {
    const Privileges own = GrantableOn(object_.type) - Privileges{kAll};
    const auto manages = [](const Level& level) { return level.held.Has(kManage); };
    return !(levels_.back().held & own).Empty() || Meets({kBrowse, 0}) ||
           std::ranges::any_of(levels_, manages);
  }

  bool HoldsAnyBeneath() const {
    return std::ranges::any_of(principal_.ids,
                               [&](const auto& id) { return grants_.HoldsAnyBeneath(key_, id); });
  }

 private:
  struct Level {
    Privileges held;
    bool owns = false;
    bool recorded = false;
  };

  SecurableType TypeAt(size_t depth) const {
    if (depth + 1 >= object_.path.size()) return object_.type;
    return depth == 0 ? SecurableType::kCatalog : SecurableType::kSchema;
  }

  Privileges Granted(const Grants::Entry* entry, SecurableType type) const {
    Privileges granted;
    if (entry == nullptr) return granted;
    for (const std::string& id : principal_.ids) {
      const auto found = entry->granted.find(id);
      if (found != entry->granted.end()) granted = granted | found->second;
    }
    return granted.Has(kAll) ? granted | AllOn(type) : granted;
  }

  const Grants::Reading& grants_;
  const Principal& principal_;
  const Securable& object_;
  const std::string key_;
  std::vector<Level> levels_;
};

Privilege PrivilegeToUse(SecurableType type) {
  switch (type) {
    case SecurableType::kTable:
      return kSelect;
    case SecurableType::kFunction:
      return kExecute;
    case SecurableType::kVolume:
      return kReadVolume;
    case SecurableType::kConnection:
      return kUseConnection;
    default:
      return kManage;
  }
}

std::vector<Need> NeedsToBrowse(const Holdings& holdings, const Securable& object) {
  const size_t last = holdings.Last();
  if (holdings.Meets({kBrowse, 0}) || holdings.Manages()) return {};
  if (object.type == SecurableType::kCatalog || object.type == SecurableType::kSchema) {
    return holdings.WayTo(last + 1);
  }
  std::vector<Need> needs = holdings.WayTo(last);
  if (object.type != SecurableType::kMetastore && !holdings.HasInterest()) {
    needs.push_back({PrivilegeToUse(object.type), last});
  }
  return needs;
}

// Unity Catalog's rules, as a list of the privileges that an action takes.
std::vector<Need> NeedsOf(const Holdings& holdings, Action action, const Securable& object) {
  const size_t last = holdings.Last();
  const auto with = [&](size_t depth, std::initializer_list<Privilege> privileges) {
    std::vector<Need> needs = holdings.WayTo(depth);
    for (const Privilege privilege : privileges) needs.push_back({privilege, last});
    return needs;
  };
  switch (action) {
    case Action::kBrowse:
      return NeedsToBrowse(holdings, object);
    case Action::kRead:
    case Action::kReadRaw:
      return with(last, {kSelect});
    case Action::kReadFiles:
      return with(last, {object.IsInCatalog() ? kReadVolume : kReadFiles});
    case Action::kWriteFiles:
      return with(last, {object.IsInCatalog() ? kWriteVolume : kWriteFiles});
    case Action::kUseConnection:
      return with(0, {kUseConnection});
    case Action::kRefresh:
      return with(last, {kRefresh});
    case Action::kExecute:
      return with(last, {kExecute});
    case Action::kModify:
    case Action::kAppend:
      return with(last, {kSelect, kModify});
    case Action::kCreateFunction:
      return with(last + 1, {kCreateFunction});
    case Action::kCreateTable:
      return with(last + 1, {kCreateTable});
    case Action::kCreateMaterializedView:
      return with(last + 1, {kCreateMaterializedView});
    case Action::kCreateVolume:
      return with(last + 1, {kCreateVolume});
    case Action::kCreateConnection:
      return with(0, {kCreateConnection});
    case Action::kCreateExternalVolume:
      return with(0, {kCreateExternalVolume});
    case Action::kCreateForeignCatalog:
      return with(0, {object.type == SecurableType::kConnection ? kCreateForeignCatalog
                                                                : kCreateForeignSecurable});
    case Action::kCreateSchema:
      return with(last + 1, {kCreateSchema});
    case Action::kCreateCatalog:
      return with(0, {kCreateCatalog});
    case Action::kCreateStorageCredential:
      return with(0, {kCreateStorageCredential});
    case Action::kCreateExternalLocation:
      return with(0, {kCreateExternalLocation});
    case Action::kCreateExternalTable:
      return with(0, {kCreateExternalTable});
    default:
      return holdings.Manages() ? std::vector<Need>() : with(last, {kManage});
  }
}

std::vector<Need> Unmet(const Holdings& holdings, const Caller& caller, Action action,
                        const Securable& object) {
  std::vector<Need> needs = NeedsOf(holdings, action, object);
  const bool is_table = object.type == SecurableType::kTable;
  if (caller.origin.outside && action != Action::kBrowse &&
      (is_table || action == Action::kCreateTable)) {
    needs.push_back({kExternalUseSchema, holdings.Last() - (is_table ? 1 : 0)});
  }
  std::erase_if(needs, [&](const Need& need) { return holdings.Meets(need); });
  return needs;
}

Error Lacking(const Holdings& holdings, const Principal& principal,
              const std::vector<Need>& needs) {
  std::vector<std::string> lacked;
  std::vector<std::string> cures;
  for (const auto& [privilege, depth] : needs) {
    const std::string object = holdings.At(depth).Text();
    lacked.push_back(fmt::format("{} on {}", NameOf(privilege), object));
    cures.push_back(
        fmt::format("GRANT {} ON {} TO {}", NameOf(privilege), object, QuoteName(principal.name)));
  }
  return Error(ErrorCode::kForbidden, "{} lacks {}", principal.name, fmt::join(lacked, ", and "))
      .WithHint(fmt::format("ask an owner to run: {}", fmt::join(cures, "; ")));
}

bool IsInForeign(const Grants::Reading& grants, const Securable& object) {
  const Grants::Entry* entry = grants.Find(Securable::Of(NamespaceName{object.path[0]}).Key());
  return entry != nullptr && entry->settings.contains(kForeignSetting);
}

// A Delta client reads a table's own files, and commits to its log without asking.
std::optional<Error> FindDeltaClientBar(const Settings& settings, const DeltaTest& is_delta,
                                        const Grants::Reading& grants, Action action,
                                        const Securable& table) {
  if (action == Action::kBrowse || action >= Action::kManage) return std::nullopt;
  if (action != Action::kAlter && grants.IsProtected(table)) {
    return Error(ErrorCode::kForbidden,
                 "{} is closed to Delta clients: it has a row filter or a mask", table.FullName())
        .WithHint("read it through Iceberg REST, or use `tarn sql`");
  }
  if (!Writes(action) || FindMountSpec(settings, table.Name().space)) return std::nullopt;
  const Grants::Entry* entry = grants.Find(table.Key());
  if (entry == nullptr) return std::nullopt;
  const std::string refreshed = RefreshedKind(entry->settings);
  if (refreshed.empty() && is_delta(table.Name())) return std::nullopt;
  return Error(ErrorCode::kForbidden, "{} is read-only to Delta clients: it is {}",
               table.FullName(),
               refreshed.empty() ? "not a Delta table" : "a " + AsciiLower(refreshed))
      .WithHint("change it with `tarn sql`");
}

// The refusals that no grant can lift, and that hold for admins too.
std::optional<Error> FindBar(const Settings& settings, const DeltaTest& is_delta,
                             const Grants::Reading& grants, const Caller& caller, Action action,
                             const Securable& object) {
  if (caller.origin.outside && !grants.external_access()) {
    return Error(ErrorCode::kForbidden, "the metastore's external access is off")
        .WithHint("ask an admin to run: ALTER METASTORE SET EXTERNAL ACCESS ON");
  }
  const bool is_delta_client = IsDeltaClient(caller.origin);
  if (is_delta_client && object.type == SecurableType::kTable) {
    if (auto bar = FindDeltaClientBar(settings, is_delta, grants, action, object)) return bar;
  }
  if (!Writes(action)) return std::nullopt;
  if (caller.principal.read_only) {
    return Error(ErrorCode::kForbidden, "{} is pinned read-only", caller.principal.name)
        .WithHint("write as another principal, or ask an admin to lift the pin");
  }
  if (!object.IsInCatalog() || action >= Action::kManage) return std::nullopt;
  if (IsInForeign(grants, object) && (object.path.size() > 1 || action != Action::kAlter)) {
    return ForeignIsReadOnly(object.path[0]);
  }
  if (object.type == SecurableType::kFunction || action == Action::kCreateFunction ||
      object.type == SecurableType::kVolume || action == Action::kCreateVolume) {
    return std::nullopt;
  }
  if (const Grants::Entry* entry = action <= Action::kAppend ? grants.Find(object.Key()) : nullptr;
      entry != nullptr && entry->settings.contains(kRefreshedSetting)) {
    return Error(ErrorCode::kForbidden, "{} is a {}, which only its refresh may write",
                 object.FullName(), AsciiLower(RefreshedKind(entry->settings)))
        .WithHint(fmt::format("change its sources, or redefine it with CREATE OR REFRESH {}",
                              RefreshedKind(entry->settings)));
  }
  if (caller.origin.outside && !is_delta_client && object.type == SecurableType::kTable &&
      is_delta(object.Name())) {
    return Error(ErrorCode::kForbidden, "{} is read-only to Iceberg engines: it is a Delta table",
                 object.FullName())
        .WithHint("write it with a Delta client, and rename or drop it with `tarn sql`");
  }
  if (caller.origin.outside && action <= Action::kAppend && grants.IsProtected(object)) {
    return Error(ErrorCode::kForbidden,
                 "{} is read-only to Iceberg engines: it has a row filter or a mask",
                 object.FullName())
        .WithHint("write it with `tarn sql`");
  }
  const MountSpec* mount = FindMountSpec(settings, object.Name().space);
  if (mount == nullptr) return std::nullopt;
  return Error(ErrorCode::kForbidden,
               "{}.{} is read-only: it is published from {}, where Delta is the only writer",
               mount->catalog, mount->schema, mount->url)
      .WithHint("write there with a Delta client, and the next load shows the change");
}

// Returns the refusal, if there is one.
std::optional<Error> Decide(const Settings& settings, const DeltaTest& is_delta,
                            const Grants::Reading& grants, const Caller& caller, Action action,
                            const Securable& object) {
  if (auto bar = FindBar(settings, is_delta, grants, caller, action, object)) return bar;
  const Principal& principal = caller.principal;
  if (principal.is_admin) return std::nullopt;
  const bool runs_metastore = object.type == SecurableType::kMetastore &&
                              (action == Action::kInspect || action >= Action::kAlter);
  if (action == Action::kObserve || action == Action::kAdminister || runs_metastore) {
    return Error(ErrorCode::kForbidden, "{} is not an admin", principal.name)
        .WithHint("ask an admin to do it");
  }
  const Holdings holdings(grants, principal, object);
  if (action == Action::kGrantExternalUse) {
    if (holdings.OwnsCatalog()) return std::nullopt;
    return Error(ErrorCode::kForbidden, "only the owner of {} may grant EXTERNAL USE SCHEMA in it",
                 holdings.At(0).Text());
  }
  const std::vector<Need> unmet = Unmet(holdings, caller, action, object);
  if (!unmet.empty()) return Lacking(holdings, principal, unmet);
  // Whoever manages a table could drop its policy, so the raw rows tell them nothing more.
  const bool meets_raw_rows = action == Action::kReadRaw || action == Action::kModify;
  if (!meets_raw_rows || !grants.IsProtected(object) || holdings.Manages()) return std::nullopt;
  return Lacking(holdings, principal, {{kManage, holdings.Last()}})
      .In(fmt::format("{} has a row filter or a mask, which this would go around",
                      object.FullName()));
}

// Engines probe for tables that are not there, so one that is surely absent is never a refusal.
bool MayBeKnown(const Settings& settings, const Grants::Reading& grants, const Principal& principal,
                const Securable& object) {
  if (principal.is_admin || object.type == SecurableType::kMetastore) return true;
  const Holdings holdings(grants, principal, object);
  if (object.type == SecurableType::kCatalog && object.Name().space.catalog == kMainCatalog) {
    return true;
  }
  if (object.type != SecurableType::kCatalog && !holdings.IsRecorded()) {
    if (object.type != SecurableType::kSchema && object.type != SecurableType::kTable) return false;
    const NamespaceName space = object.Name().space;
    const bool mounted = space.levels.size() == 1 && FindMountSpec(settings, space) != nullptr;
    if (!mounted && !IsInForeign(grants, object)) return false;
  }
  return holdings.HasInterest() || holdings.HoldsAnyBeneath();
}

}  // namespace

void ThrowMissing(const Securable& object) {
  switch (object.type) {
    case SecurableType::kTable:
      throw NoSuchRelation(object.is_view ? Kind::kView : Kind::kTable, object.Name());
    case SecurableType::kSchema:
      throw NoSuchNamespace(object.Name().space);
    case SecurableType::kCatalog:
      throw Error(ErrorCode::kNotFound, "Catalog does not exist: {}", FoldName(object.path[0]));
    default:
      throw Error(ErrorCode::kNotFound, "{} does not exist", object.Text());
  }
}

void Access::Authorize(Caller& caller, Action action, const Securable& object) const {
  const std::string_view name = kActionNames.at(static_cast<size_t>(action));
  std::optional<Error> refusal;
  bool hidden = false;
  if (!caller.authorised_at) caller.authorised_at = grants_.seen_change();
  {
    const Grants::Reading grants(grants_);
    refusal = Decide(settings_, is_delta_, grants, caller, action, object);
    hidden = refusal && !MayBeKnown(settings_, grants, caller.principal, object);
  }
  if (!refusal) {
    std::string text = object.Text();
    audit_.Record(caller, name, text, Audit::Outcome::kAllowed);
    if (Writes(action)) caller.Note(std::string(name), std::move(text));
    return;
  }
  audit_.Record(caller, name, object.Text(), Audit::Outcome::kDenied, refusal->message());
  if (hidden) ThrowMissing(object);
  throw Error(*std::move(refusal));
}

std::optional<Error> Access::FindRefusal(const Caller& caller, Action action,
                                         const Securable& object) const {
  return Decide(settings_, is_delta_, Grants::Reading(grants_), caller, action, object);
}

bool Access::IsProtected(const RelationName& table) const {
  return policy_version() != 0 && Grants::Reading(grants_).IsProtected(Securable::Of(table));
}

void Access::CheckUnprotected(const RelationName& table, std::string_view url) const {
  if (policy_version() == 0 || Grants::Reading(grants_).FindProtectedAt(url) == nullptr) return;
  throw Error(ErrorCode::kForbidden,
              "{} leads to the files of a table that has a row filter or a mask", table.Text())
      .WithHint("load that table afresh, by the name under which it is protected");
}

bool Access::MayKnow(const Caller& caller, const Securable& object) const {
  return MayBeKnown(settings_, Grants::Reading(grants_), caller.principal, object);
}

}  // namespace tarn::catalog
