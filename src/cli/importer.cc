#include "cli/importer.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <functional>

#include "base/json.h"
#include "base/url.h"
#include "base/worker_pool.h"
#include "catalog/privileges.h"
#include "cli/import_policies.h"
#include "query/quoting.h"

namespace tarn::cli {
namespace {

using catalog::FoldName;
using catalog::Privilege;
using catalog::Privileges;
using catalog::Securable;
using catalog::SecurableType;
using query::NameToken;
using query::StringToken;
using Outcome = ImportReport::Outcome;

// An object is created with this comment, and gets its own last. So a run that was cut short can be
// told from one that ended, after which nothing is done to the object again.
constexpr std::string_view kUnfinished = "tarn import has not finished with this";
constexpr std::string_view kClosingFunction = "policy_not_imported";

enum class Standing : uint8_t {
  kNew,
  kUnfinished,
  kFinished,
  kGone,     // it was imported, and then dropped or renamed
  kMadeHere  // something else has its name
};

// One thing of the source's.
struct Item {
  Securable object;
  Json info;

  std::string FullName() const { return fmt::format("{}", fmt::join(object.path, ".")); }
  std::string Sql() const {
    return fmt::format("{} {}", KeywordOf(object.type), query::DottedTokens(object.path));
  }
  std::string Text(std::string_view key) const { return FindString(info, key).value_or(""); }
};

template <typename... Args>
Error Obstacle(fmt::format_string<Args...> format, Args&&... args) {
  return {ErrorCode::kUnsupported, format, std::forward<Args>(args)...};
}

Item Child(const Securable& parent, SecurableType type, const Json& info) {
  Item item{{type, parent.path}, info};
  item.object.path.push_back(GetString(info, "name"));
  return item;
}

void CheckKind(const Item& table) {
  const std::string type = table.Text("table_type");
  const std::string format = table.Text("data_source_format");
  if (type != "MANAGED" && type != "EXTERNAL" && !type.ends_with("_SHALLOW_CLONE")) {
    throw Obstacle("it is of the type {}", type).WithHint("create it here from its definition");
  }
  if (format != "DELTA") throw Obstacle("its format is {}, not Delta", format);
  if (FindBool(table.info, "browse_only").value_or(false) ||
      table.Text("storage_location").empty()) {
    throw Obstacle("the source withholds its details from this token");
  }
  for (const auto& [key, value] : FindStringMap(table.info, "properties")) {
    if (key != "delta.feature.catalogManaged" && key != "delta.feature.catalogOwned-preview")
      continue;
    throw Obstacle("the source decides its commits ({}), so its log may lack the newest", key);
  }
}

class Importer {
 public:
  Importer(ImportSource& source, ImportTarget& target, ImportReport& report)
      : source_(source), target_(target), report_(report), usable_urls_(target.location_urls()) {}

  void Run(std::span<const std::string> wanted) {
    const std::vector<Json> catalogs = source_.List("catalogs", "catalogs");
    const auto name_of = [](const Json& info) { return FoldName(GetString(info, "name")); };
    for (const std::string& name : wanted) {
      if (std::ranges::count(catalogs, FoldName(name), name_of) > 0) continue;
      throw Error(ErrorCode::kNotFound, "the source has no catalog {}", name);
    }
    CreateLocations();
    for (const Json& info : catalogs) {
      const bool named = std::ranges::count(wanted, name_of(info), FoldName) > 0;
      saw_every_table_ &= named || wanted.empty();
      if (!named && !wanted.empty()) continue;
      const Item item = Child({}, SecurableType::kCatalog, info);
      const std::string type = item.Text("catalog_type");
      if (type.empty() || type == "MANAGED_CATALOG") {
        saw_every_table_ &= Try(item.object.Text(), [&] { Catalog(item, named); });
      } else {
        report_.Leave(item.object.Text(), "it is of the type " + type);
      }
    }
    for (const Item& location : unfinished_locations_) {
      Try("the owner and grants of " + location.object.Text(), [&] { FinishLocation(location); });
    }
    if (wanted.empty()) Try("the grants on the metastore", [&] { ListMetastoreGrants(); });
    // A policy whose function is gone refuses each read, where a false one would give no rows.
    if (has_closer_ || closer_may_linger_) {
      target_.Change(fmt::format("DROP FUNCTION IF EXISTS {}.{}", kImportSchema, kClosingFunction));
    }
  }

 private:
  // Returns false if `work` was refused, which is then in the report.
  bool Try(const std::string& what, const std::function<void()>& work) {
    const auto error = Attempt(work);
    if (error && !IsRefusal(*error)) throw Error(*error);
    if (error) report_.Leave(what, error->what());
    return !error;
  }

  Standing StandingOf(const Item& item) const {
    const ImportTarget::Object* here = target_.Find(item.object);
    const bool was_imported = target_.WasImported(item.object.Key());
    if (here == nullptr) return was_imported ? Standing::kGone : Standing::kNew;
    if (here->comment == kUnfinished && (was_imported || here->owner == target_.importer())) {
      return Standing::kUnfinished;
    }
    return was_imported ? Standing::kFinished : Standing::kMadeHere;
  }

  void Note(Outcome outcome, const Item& item, std::string reason = "") {
    report_.items.push_back({outcome, item.object.Text(), std::move(reason)});
  }

  // Returns false, and says why, unless there is work to do on it.
  bool IsDue(const Item& item, Standing standing) {
    if (standing == Standing::kGone) {
      throw Obstacle("it was imported before, and has since been dropped or renamed here");
    }
    if (standing == Standing::kMadeHere) throw Obstacle("something else has its name here");
    if (standing == Standing::kFinished) Note(Outcome::kUnchanged, item);
    return standing != Standing::kFinished;
  }

  // Once it has been given away, it is no longer the import's to grant on.
  bool IsStillOurs(const Item& item) const {
    const ImportTarget::Object* here = target_.Find(item.object);
    return here == nullptr || here->owner == target_.importer();
  }

  std::vector<SourceGrant> LoadGrants(const Item& item) {
    std::string type = AsciiLower(KeywordOf(item.object.type));
    std::ranges::replace(type, ' ', '_');
    std::vector<SourceGrant> grants = source_.LoadGrants(type, item.FullName());
    if (!source_.is_open_source()) return grants;
    // There, whoever may use a schema may use it from outside.
    for (const SourceGrant& grant : std::vector(grants)) {
      if (grant.privilege == "USE SCHEMA")
        grants.push_back({grant.principal, "EXTERNAL USE SCHEMA"});
    }
    if (item.object.type == SecurableType::kSchema && !item.Text("owner").empty()) {
      grants.push_back({item.Text("owner"), "EXTERNAL USE SCHEMA"});
    }
    return grants;
  }

  static std::string GrantText(const Item& item, const SourceGrant& grant) {
    return fmt::format("GRANT {} ON {} TO {}", grant.privilege, item.object.Text(),
                       catalog::QuoteName(grant.principal));
  }

  std::string NeedPrincipal(const std::string& name) {
    const std::string obstacle = target_.Need(name);
    if (!obstacle.empty()) throw Obstacle("cannot use the principal {}: {}", name, obstacle);
    return NameToken(name);
  }

  void Finish(const Item& item, const std::vector<SourceGrant>& grants) {
    std::map<std::string, std::set<std::string_view>> by_principal;
    for (const SourceGrant& grant : grants) {
      if (!IsStillOurs(item)) break;
      Try(GrantText(item, grant), [&] {
        const auto privilege = catalog::FindPrivilege(grant.privilege);
        if (!privilege || !GrantableOn(item.object.type).Has(*privilege)) {
          throw Obstacle("Tarn has no such privilege");
        }
        by_principal[NeedPrincipal(grant.principal)].insert(NameOf(*privilege));
      });
    }
    for (const auto& [principal, privileges] : by_principal) {
      target_.Change(
          fmt::format("GRANT {} ON {} TO {}", fmt::join(privileges, ", "), item.Sql(), principal));
    }
    target_.Record(item.object.Key());
    // A table that the journal misses is known by its location. The rest have no such mark.
    if (item.object.type != SecurableType::kTable) target_.Flush();
    const std::string owner = item.Text("owner");
    if (IsStillOurs(item) && !owner.empty() && FoldName(owner) != target_.importer()) {
      Try("the owner of " + item.object.Text(), [&] {
        target_.Change(fmt::format("ALTER {} OWNER TO {}", item.Sql(), NeedPrincipal(owner)));
      });
    }
    const auto comment = [&](std::string_view text) {
      target_.Change(fmt::format("COMMENT ON {} IS {}", item.Sql(), StringToken(text)));
    };
    if (!Try("the comment of " + item.object.Text(), [&] { comment(item.Text("comment")); }))
      comment("");
  }

  // Its own grants here, as principal and privilege.
  std::vector<SourceGrant> GrantsHere(const Item& item) {
    std::vector<SourceGrant> grants;
    for (const auto& row : target_.Query("SHOW GRANTS ON " + item.Sql())) {
      if (row.at(2) == KeywordOf(item.object.type)) grants.push_back({row.at(0), row.at(1)});
    }
    return grants;
  }

  // What is put in it must not fall to anyone who could not reach it in the source.
  void CheckMayFill(const Item& item, const std::vector<SourceGrant>& theirs) {
    const std::string& owner = target_.Find(item.object)->owner;
    if (owner != target_.importer() && owner != "admin" && owner != "admins" &&
        owner != FoldName(item.Text("owner"))) {
      throw Obstacle(
          "one of that name was made here, and {} would manage all that is imported into it", owner)
          .WithHint("give it to an admin first");
    }
    constexpr Privileges kReaching = {Privilege::kAll, Privilege::kManage, Privilege::kSelect,
                                      Privilege::kModify};
    for (const SourceGrant& ours : GrantsHere(item)) {
      const auto is_same = [&](const SourceGrant& other) {
        return other.privilege == ours.privilege &&
               FoldName(other.principal) == FoldName(ours.principal);
      };
      const auto privilege = catalog::FindPrivilege(ours.privilege);
      if ((privilege && !kReaching.Has(*privilege)) || std::ranges::any_of(theirs, is_same))
        continue;
      throw Obstacle(
          "one of that name was made here, and all that is imported into it would inherit {}",
          GrantText(item, ours))
          .WithHint("revoke that first");
    }
  }

  // A catalog or a schema. Throws if nothing may be imported into it.
  void Container(const Item& item) {
    const Standing standing = StandingOf(item);
    if (standing != Standing::kMadeHere && !IsDue(item, standing)) return;
    const std::vector<SourceGrant> grants = LoadGrants(item);
    if (standing == Standing::kNew) {
      target_.Change(fmt::format("CREATE {} COMMENT {}", item.Sql(), StringToken(kUnfinished)));
    } else if (standing == Standing::kMadeHere) {
      // An untouched one, as `main` is at first, has nothing that the source's grants could open.
      const bool untouched = IsStillOurs(item) && target_.Find(item.object)->comment.empty() &&
                             !target_.HoldsAnything(item.object) && GrantsHere(item).empty();
      if (!untouched) {
        CheckMayFill(item, grants);
        constexpr std::string_view kReason = "one of that name was made here, and is left as it is";
        report_.Leave("the owner and comment of " + item.object.Text(), std::string(kReason));
        for (const SourceGrant& grant : grants)
          report_.Leave(GrantText(item, grant), std::string(kReason));
        return;
      }
      target_.Change(fmt::format("COMMENT ON {} IS {}", item.Sql(), StringToken(kUnfinished)));
    }
    Finish(item, grants);
    Note(Outcome::kImported, item);
  }

  void Catalog(const Item& item, bool named) {
    if (FoldName(item.FullName()) == kImportCatalog) throw Obstacle("the import uses that name");
    if (target_.IsForeign(item.FullName())) {
      throw Obstacle("a foreign catalog has its name here")
          .WithHint("drop that catalog, and import again");
    }
    if (item.Text("isolation_mode") == "ISOLATED" && !named) {
      throw Obstacle("it is bound to some workspaces, and its grants would hold everywhere here")
          .WithHint("name it with --catalog to import it all the same");
    }
    Container(item);
    for (const Json& info :
         source_.List("schemas", "schemas", {{"catalog_name", item.FullName()}})) {
      const Item schema = Child(item.object, SecurableType::kSchema, info);
      if (schema.object.path.back() == catalog::kInformationSchema) continue;
      saw_every_table_ &= Try(schema.object.Text(), [&] { Schema(schema); });
    }
  }

  void Schema(const Item& item) {
    Container(item);
    const StringMap query = {{"catalog_name", item.object.path[0]},
                             {"schema_name", item.object.path[1]}};
    for (const Json& info : source_.List("tables", "tables", query)) {
      const Item table = Child(item.object, SecurableType::kTable, info);
      if (!Try(table.object.Text(), [&] { Table(table); })) Unclaimed(table);
    }
    const struct {
      std::string_view path, key, noun, cure;
    } others[] = {{"volumes", "volumes", "VOLUME", "create an external volume over its folder"},
                  {"functions", "functions", "FUNCTION", "create it here from its definition"},
                  {"models", "registered_models", "MODEL", "keep it where it is"}};
    for (const auto& [path, key, noun, cure] : others) {
      for (const Json& info : source_.List(path, key, query)) {
        const Item other = Child(item.object, SecurableType::kTable, info);
        report_.Leave(fmt::format("{} {}", noun, other.object.FullName()),
                      fmt::format("only tables are imported ({})", cure));
        Unclaimed(other);
      }
    }
  }

  // Its files are governed in the source, and by nothing here.
  void Unclaimed(const Item& item) {
    const std::string location = item.Text("storage_location");
    if (location.empty()) return;
    saw_every_table_ &=
        !Attempt([&] { unclaimed_[NormalizeUrl(location)] = item.object.FullName(); });
  }

  // A run that was cut short may not have put it in the journal.
  bool IsRegisteredHere(const Item& item) {
    const std::string location = item.Text("storage_location");
    if (location.empty()) return false;
    const std::string url = NormalizeUrl(location);
    return std::ranges::any_of(
        target_.Query("DESCRIBE EXTENDED " + query::DottedTokens(item.object.path)),
        [&](const auto& row) { return row.at(0) == "Location" && row.at(1) == url; });
  }

  // Returns the clause of a filter that lets no row through.
  std::string Closer() {
    if (!std::exchange(has_closer_, true)) {
      target_.Prepare();
      target_.Change(fmt::format("CREATE FUNCTION IF NOT EXISTS {}.{}() RETURN false",
                                 kImportSchema, kClosingFunction));
    }
    return fmt::format("ROW FILTER {}.{} ON ()", kImportSchema, kClosingFunction);
  }

  void Table(const Item& listed) {
    Standing standing = StandingOf(listed);
    if (standing == Standing::kMadeHere && IsRegisteredHere(listed)) {
      target_.Record(listed.object.Key());
      standing = Standing::kFinished;
    }
    if (!IsDue(listed, standing)) return CheckStillAlike(listed);
    CheckKind(listed);
    const Item item{listed.object, source_.Get("tables/" + PercentEncode(listed.FullName()))};
    CheckKind(item);
    const std::string url = NormalizeUrl(item.Text("storage_location"));
    if (std::ranges::none_of(usable_urls_, std::bind_front(IsWithin, url))) {
      throw Obstacle("no external location here holds {}", url)
          .WithHint("CREATE EXTERNAL LOCATION for a folder above it, and import again");
    }
    const std::vector<SourceGrant> grants = LoadGrants(item);
    ImportedPolicy policy = ReadPolicy(source_, target_, item.info, item.FullName(), item.Sql());
    // It is closed from the moment that it exists, since it inherits grants from that moment.
    if (standing == Standing::kNew) {
      target_.Change(fmt::format("CREATE {} USING DELTA LOCATION {} COMMENT {}{}", item.Sql(),
                                 StringToken(url), StringToken(kUnfinished),
                                 policy.Exists() ? " WITH " + Closer() : ""));
    } else if (policy.Exists()) {
      target_.Change(fmt::format("ALTER {} SET {}", item.Sql(), Closer()));
    }
    const auto change = std::bind_front(&ImportTarget::Change, &target_);
    if (const auto error = Attempt([&] { std::ranges::for_each(policy.statements, change); })) {
      if (!IsRefusal(*error)) throw Error(*error);
      policy.obstacle = error->message();
    }
    Finish(item, grants);
    Note(policy.obstacle.empty() ? Outcome::kImported : Outcome::kClosed, item, policy.obstacle);
  }

  // Of a table that is not changed again.
  void CheckStillAlike(const Item& item) {
    if (!filters_) {
      filters_.emplace();
      for (const auto& row :
           target_.Query("SELECT table_catalog, table_schema, table_name, filter_name FROM "
                         "system.information_schema.row_filters "
                         "UNION ALL SELECT table_catalog, table_schema, table_name, '' FROM "
                         "system.information_schema.column_masks")) {
        (*filters_)[Securable{SecurableType::kTable, {row.begin(), row.end() - 1}}.Key()] +=
            row.back();
      }
    }
    const auto found = filters_->find(item.object.Key());
    if (found == filters_->end()) {
      if (HasPolicy(item.info)) {
        report_.Leave("the row filter and masks of " + item.object.Text(),
                      "it was imported before, and has none here");
      }
    } else if (found->second.ends_with(kClosingFunction)) {
      report_.items.back() = {Outcome::kClosed, item.object.Text(), "an earlier import closed it"};
      closer_may_linger_ = true;
    }
  }

  void CreateLocations() {
    for (const Json& info : source_.List("external-locations", "external_locations")) {
      const Item item = Child({}, SecurableType::kExternalLocation, info);
      Try(item.object.Text(), [&] {
        const Standing standing = StandingOf(item);
        if (!IsDue(item, standing)) return;
        if (standing == Standing::kNew) CreateLocation(item);
        unfinished_locations_.push_back(item);
      });
    }
  }

  void CreateLocation(const Item& item) {
    if (FindBool(item.info, "read_only").value_or(false)) {
      throw Obstacle("it is read-only, which no location here can be")
          .WithHint("create it here with keys that only read, and import again");
    }
    const std::string url = NormalizeUrl(item.Text("url"));
    const std::string credential = item.Text("credential_name");
    const bool is_local = url.starts_with("file:");
    if (!is_local && !target_.HasCredential(credential)) {
      throw Obstacle("the keys of its storage credential cannot be copied")
          .WithHint(fmt::format("CREATE STORAGE CREDENTIAL {} here, and import again",
                                catalog::QuoteName(credential)));
    }
    target_.Change(fmt::format(
        "CREATE {} URL {}{} COMMENT {}", item.Sql(), StringToken(url),
        is_local ? "" : fmt::format(" WITH (STORAGE CREDENTIAL {})", NameToken(credential)),
        StringToken(kUnfinished)));
    target_.Record(item.object.Key());
    usable_urls_.push_back(url);
    Note(Outcome::kImported, item);
  }

  // A right to a location opens each file in it that no table here claims.
  void FinishLocation(const Item& item) {
    const std::vector<SourceGrant> grants = LoadGrants(item);
    const std::string owner = FoldName(item.Text("owner"));
    if (!grants.empty() || (!owner.empty() && owner != target_.importer())) {
      if (!saw_every_table_)
        throw Obstacle("it may hold tables of a catalog or schema that was not imported");
      const std::string url = NormalizeUrl(item.Text("url"));
      for (const auto& [folder, name] : unclaimed_) {
        if (IsWithin(folder, url))
          throw Obstacle("they would open the files of {}, which was left behind", name);
      }
    }
    Finish(item, grants);
  }

  void ListMetastoreGrants() {
    const std::string id = GetString(source_.Get("metastore_summary"), "metastore_id");
    for (const SourceGrant& grant : source_.LoadGrants("metastore", id)) {
      report_.Leave(GrantText({}, grant),
                    "rights over the whole server are for its admins to give");
    }
  }

  ImportSource& source_;
  ImportTarget& target_;
  ImportReport& report_;

  std::vector<std::string> usable_urls_;
  std::vector<Item> unfinished_locations_;
  StringMap unclaimed_;  // names, by URL
  bool saw_every_table_ = true;
  bool has_closer_ = false;
  bool closer_may_linger_ = false;
  std::optional<StringMap> filters_;  // of the tables that have a policy here, by key
};

}  // namespace

void Import(ImportSource& source, ImportTarget& target, std::span<const std::string> catalogs,
            ImportReport& report) {
  const auto error = Attempt([&] { Importer(source, target, report).Run(catalogs); });
  const auto unrecorded = Attempt([&] { target.Flush(); });
  if (error || unrecorded) throw Error(error ? *error : *unrecorded);
}

}  // namespace tarn::cli
