#include "cli/import_target.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/worker_pool.h"
#include "query/quoting.h"

namespace tarn::cli {
namespace {

using catalog::FoldName;
using catalog::Securable;
using catalog::SecurableType;
using query::NameToken;
using Kind = SourcePrincipal::Kind;

constexpr std::string_view kEveryone = "account users";
constexpr size_t kJournalBatch = 200;
// Well within what the server takes as one statement.
constexpr size_t kMemberBatchBytes = 32 << 10;
// In the order of Kind.
constexpr auto kKeywords = std::to_array<std::string_view>({"USER", "SERVICE PRINCIPAL", "GROUP"});

std::string_view KeywordOf(Kind kind) { return kKeywords.at(static_cast<size_t>(kind)); }

std::string SqlText(const SourcePrincipal& principal) {
  return fmt::format("{} {}", KeywordOf(principal.kind), NameToken(principal.name));
}

// No securable's key has a space before its name.
std::string JournalKey(std::string_view folded_name) {
  return fmt::format(" principal {}", folded_name);
}

class Collector final : public Printer {
 public:
  std::string Begin(const std::vector<sql::Column>& columns) override {
    width_ = columns.size();
    return "";
  }
  std::string Add(Cells cells) override {
    for (size_t i = 0; i < cells.size(); ++i) {
      if (i % width_ == 0) rows_.emplace_back();
      rows_.back().emplace_back(cells[i].value_or(""));
    }
    return "";
  }
  std::string End() override { return ""; }

  ImportTarget::Rows Take() { return std::move(rows_); }

 private:
  size_t width_ = 0;
  ImportTarget::Rows rows_;
};

}  // namespace

bool IsRefusal(const Error& error) {
  using enum ErrorCode;
  constexpr std::array kRefusals = {kInvalidArgument, kNotFound, kAlreadyExists, kForbidden,
                                    kUnsupported,     kCorrupt,  kStorage};
  return std::ranges::count(kRefusals, error.code()) > 0;
}

ImportTarget::ImportTarget(SqlClient& client, const ImportSource& source, bool dry_run,
                           ImportReport& report)
    : client_(client), source_(source), dry_run_(dry_run), report_(report) {
  for (const Kind kind : {Kind::kUser, Kind::kServicePrincipal, Kind::kGroup}) {
    for (const auto& row : Query(fmt::format("SHOW {}S", KeywordOf(kind)))) {
      principals_[FoldName(row.at(0))] = kind;
    }
  }
  importer_ = FoldName(Query("SELECT current_user()").at(0).at(0));
  LoadObjects();
  // Anyone who may create a catalog could have taken the name, and so decide what is imported.
  if (const Object* own = Find({SecurableType::kCatalog, {std::string(kImportCatalog)}});
      own != nullptr && own->owner != "admins" && own->owner != importer_) {
    throw Error(ErrorCode::kForbidden, "the catalog {} is not the import's own", kImportCatalog)
        .WithHint(fmt::format("drop it, or run: ALTER CATALOG {} OWNER TO admins", kImportCatalog));
  }
  if (!Find({SecurableType::kTable, {std::string(kImportCatalog), "state", "journal"}})) return;
  for (const auto& row : Query(fmt::format("SELECT object FROM {}.journal", kImportSchema))) {
    journal_.insert(row.at(0));
  }
}

// `names` begins with the catalog's column. No remote is asked, since nothing goes into its
// catalog.
ImportTarget::Rows ImportTarget::QueryOwnCatalogs(std::string_view table, std::string_view names,
                                                  std::string_view more) {
  std::string query =
      fmt::format("SELECT {}{} FROM system.information_schema.{} WHERE true", more, names, table);
  for (const std::string& name : foreign_catalogs_) {
    query +=
        fmt::format(" AND {} <> {}", names.substr(0, names.find(',')), query::StringToken(name));
  }
  return Query(query);
}

// A grant on a catalog or a schema reaches all that is in it, at any depth.
void ImportTarget::LoadHolders() {
  const auto add = [&](const std::string& catalog_name, const std::string& schema) {
    parents_.insert(Securable{SecurableType::kSchema, {catalog_name, schema}}.Key());
  };
  for (const std::string_view kind : {"volume", "routine"}) {
    const std::string names = fmt::format("{0}_catalog, {0}_schema", kind);
    for (const auto& row : QueryOwnCatalogs(fmt::format("{}s", kind), names, "")) {
      add(row.at(0), row.at(1));
    }
  }
  for (const auto& row : QueryOwnCatalogs("schemata", "catalog_name, schema_name", "")) {
    const size_t dot = row.at(1).find('.');
    if (dot != std::string::npos) add(row[0], row[1].substr(0, dot));
  }
}

void ImportTarget::LoadObjects() {
  for (const auto& catalog_row :
       Query("SELECT catalog_name FROM system.information_schema.catalogs")) {
    const std::string& name = catalog_row.at(0);
    const std::vector<std::string> foreign = {"Catalog Type", "Foreign"};
    if (std::ranges::count(Query("DESCRIBE CATALOG " + NameToken(name)), foreign) > 0) {
      foreign_catalogs_.insert(name);
    }
  }
  const struct {
    SecurableType type;
    std::string_view table, names, owner;
  } lists[] = {
      {SecurableType::kCatalog, "catalogs", "catalog_name", "catalog_owner"},
      {SecurableType::kSchema, "schemata", "catalog_name, schema_name", "schema_owner"},
      {SecurableType::kTable, "tables", "table_catalog, table_schema, table_name", "table_owner"}};
  for (const auto& [type, table, names, owner] : lists) {
    for (const auto& row : QueryOwnCatalogs(table, names, fmt::format("{}, comment, ", owner))) {
      const Securable object{type, {row.begin() + 2, row.end()}};
      if (object.path.size() > 1 && object.path[1] == catalog::kInformationSchema) continue;
      objects_[object.Key()] = {FoldName(row[0]), row[1]};
      if (object.path.size() > 1) parents_.insert(object.Parent().Key());
    }
  }
  LoadHolders();
  for (const auto& row : Query("SHOW EXTERNAL LOCATIONS")) {
    objects_[Securable::ExternalLocation(row.at(0)).Key()] = {FoldName(row.at(3)), row.at(4)};
    location_urls_.push_back(row.at(1));
  }
  for (const auto& row : Query("SHOW STORAGE CREDENTIALS"))
    credentials_.insert(FoldName(row.at(0)));
}

const ImportTarget::Object* ImportTarget::Find(const Securable& object) const {
  const auto found = objects_.find(object.Key());
  return found == objects_.end() ? nullptr : &found->second;
}

bool ImportTarget::HoldsAnything(const Securable& object) const {
  return parents_.contains(object.Key());
}

bool ImportTarget::IsForeign(const std::string& catalog_name) const {
  return foreign_catalogs_.contains(FoldName(catalog_name));
}

bool ImportTarget::HasCredential(std::string_view name) const {
  return credentials_.contains(FoldName(name));
}

ImportTarget::Rows ImportTarget::Query(const std::string& statement) {
  Collector collector;
  client_.Execute({.text = statement}, &collector);
  return collector.Take();
}

void ImportTarget::Change(const std::string& statement) {
  if (!dry_run_) client_.Execute({.text = statement}, nullptr);
  report_.statements.push_back(statement);
}

void ImportTarget::Prepare() {
  if (dry_run_ || std::exchange(prepared_, true)) return;
  Query(fmt::format("CREATE CATALOG IF NOT EXISTS {} COMMENT 'What tarn import keeps'",
                    kImportCatalog));
  Query(fmt::format("ALTER CATALOG {} OWNER TO admins", kImportCatalog));
  Query(fmt::format("CREATE SCHEMA IF NOT EXISTS {}", kImportSchema));
  Query(fmt::format("CREATE TABLE IF NOT EXISTS {}.journal (object STRING, imported_at TIMESTAMP)",
                    kImportSchema));
}

void ImportTarget::Record(const std::string& key) {
  if (!journal_.insert(key).second || dry_run_) return;
  unflushed_.push_back(fmt::format("({}, current_timestamp())", query::StringToken(key)));
  if (unflushed_.size() >= kJournalBatch) Flush();
}

void ImportTarget::Flush() {
  if (unflushed_.empty()) return;
  if (const auto error = Attempt([&] {
        Prepare();
        Query(fmt::format("INSERT INTO {}.journal VALUES {}", kImportSchema,
                          fmt::join(unflushed_, ", ")));
      })) {
    throw Error(ErrorCode::kUnavailable, "cannot write the import's journal: {}", error->what());
  }
  unflushed_.clear();
}

const SourcePrincipal* ImportTarget::InSource(const std::string& name) const {
  const auto found = source_.principals().find(FoldName(name));
  return found == source_.principals().end() ? nullptr : &found->second;
}

std::string ImportTarget::FindObstacle(const std::string& key,
                                       const SourcePrincipal& principal) const {
  if (!principal.active) return "it is deactivated in the source, or shares its name with another";
  const bool was_imported = WasImported(JournalKey(key));
  const auto here = principals_.find(key);
  if (here == principals_.end()) {
    return was_imported ? "it was imported before, and has since been dropped or renamed here" : "";
  }
  if (here->second != principal.kind) return "another kind of principal has its name here";
  if (principal.kind != Kind::kGroup || was_imported) return "";
  return "a group of that name was made here, and its members may differ";
}

std::string ImportTarget::Need(const std::string& name) {
  const std::string key = FoldName(name);
  if (key == kEveryone) return "";
  if (const auto known = obstacles_.find(key); known != obstacles_.end()) return known->second;
  // An account's user who is in none of this workspace's lists can still hold grants.
  const SourcePrincipal unlisted{.name = name};
  const SourcePrincipal* principal = InSource(name);
  if (principal == nullptr && name.find('@') != std::string::npos) principal = &unlisted;
  if (principal == nullptr) return obstacles_[key] = "the source does not list it";
  std::string obstacle = FindObstacle(key, *principal);
  if (obstacle.empty() && !principals_.contains(key)) {
    obstacles_[key] = "it is a member of itself";
    if (const auto error = Attempt([&] { Create(key, *principal); })) {
      if (!IsRefusal(*error)) throw Error(*error);
      obstacle = error->message();
    }
  }
  return obstacles_[key] = obstacle;
}

void ImportTarget::Create(const std::string& key, const SourcePrincipal& principal) {
  const std::string text =
      fmt::format("{} {}", KeywordOf(principal.kind), catalog::QuoteName(principal.name));
  std::vector<std::string> batches(1);
  for (const std::string& member : principal.members) {
    const std::string obstacle = Need(member);
    if (!obstacle.empty()) {
      report_.Leave(fmt::format("the member {} of {}", member, text), obstacle);
      continue;
    }
    if (batches.back().size() >= kMemberBatchBytes) batches.emplace_back();
    batches.back() += " " + SqlText(*InSource(member));
  }
  if (principal.has_unknown_members) {
    report_.Leave("some members of " + text, "the source does not list them");
  }
  const std::string& members = batches.front();
  // A service principal's first secret is thrown away unseen.
  Change(fmt::format("CREATE {}{}{}", SqlText(principal), members.empty() ? "" : " WITH", members));
  for (size_t i = 1; i < batches.size(); ++i) {
    Change(fmt::format("ALTER {} ADD{}", SqlText(principal), batches[i]));
  }
  report_.items.push_back({ImportReport::Outcome::kImported, text});
  JoinEarlierGroups(key, principal);
  Record(JournalKey(key));
  // Or after a crash it would pass for a group that was made here.
  if (principal.kind == Kind::kGroup) Flush();
}

// A policy may hide rows from a group's members, so a newcomer must not be left outside it.
void ImportTarget::JoinEarlierGroups(const std::string& key, const SourcePrincipal& principal) {
  for (const auto& [group_key, group] : source_.principals()) {
    if (group.kind != Kind::kGroup || !principals_.contains(group_key) ||
        !FindObstacle(group_key, group).empty() ||
        std::ranges::count(group.members, key, FoldName) == 0) {
      continue;
    }
    Change(fmt::format("ALTER {} ADD {}", SqlText(group), SqlText(principal)));
  }
}

bool ImportTarget::NeedWholeGroup(const std::string& name) {
  if (FoldName(name) == kEveryone) return true;
  std::set<std::string> seen;
  for (std::vector<std::string> waiting = {name}; !waiting.empty();) {
    const SourcePrincipal* principal = InSource(waiting.back());
    waiting.pop_back();
    if (principal == nullptr || principal->has_unknown_members) return false;
    if (!seen.insert(principal->name).second) continue;
    // One that is not here at all can read nothing.
    const std::string key = FoldName(principal->name);
    const bool is_absent = principal->kind != Kind::kGroup && !principals_.contains(key);
    if (!Need(principal->name).empty() && !is_absent) return false;
    waiting.insert(waiting.end(), principal->members.begin(), principal->members.end());
  }
  return true;
}

}  // namespace tarn::cli
