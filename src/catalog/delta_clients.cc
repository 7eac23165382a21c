#include "catalog/delta_clients.h"

#include <algorithm>

#include "base/hex.h"
#include "base/ids.h"
#include "base/parallel.h"
#include "base/url.h"
#include "catalog/as_delta.h"
#include "catalog/await.h"
#include "catalog/clone_sources.h"
#include "catalog/delta_door.h"
#include "catalog/foreign.h"
#include "catalog/listing.h"
#include "catalog/publishing.h"
#include "delta/state_loader.h"
#include "metastore/catalog_queries.h"
#include "table/delta_snapshot.h"

namespace tarn::catalog {
namespace {

using metastore::Connection;

constexpr size_t kMaxHeadBytes = 64 << 20;
constexpr size_t kTablesReadAtOnce = 16;

// A table that has no row, such as a mounted one, has its name for an id, so that any replica can
// tell which is meant.
constexpr std::string_view kNamedId = "name-";

std::string IdOfName(const RelationName& name) {
  return fmt::format("{}{}", kNamedId, ToHex(name.Key()));
}

std::optional<RelationName> NameInId(std::string_view id) {
  const std::optional<std::string> key = FromHex(id.substr(kNamedId.size()));
  const size_t mark = key ? key->find('\x1e') : std::string::npos;
  if (mark == std::string::npos) return std::nullopt;
  RelationName name{NamespaceOfKey(key->substr(0, mark) + '\x1f'), key->substr(mark + 1)};
  name.space.levels.pop_back();
  if (Attempt([&] { name.Check(); })) return std::nullopt;
  return name;
}

// Tables and views, in order of folded name.
std::vector<std::string> ListNames(Catalog& catalog, const NamespaceName& schema,
                                   const metastore::Range& range) {
  std::vector<std::string> names;
  if (Mount* mount = catalog.FindMount(schema)) {
    names = Await<std::vector<std::string>>(
        catalog, [&](auto done) { mount->ListTables(range.after_key.empty(), std::move(done)); });
    std::erase_if(names, [&](const auto& name) { return FoldName(name) <= range.after_key; });
  } else {
    for (const Kind kind : {Kind::kTable, Kind::kView}) {
      std::ranges::move(catalog.relations().List(kind, schema, range), std::back_inserter(names));
    }
  }
  std::ranges::sort(names, {}, FoldName);
  if (std::ssize(names) > range.limit) names.resize(range.limit);
  return names;
}

// Runs `work`, and words its kNotFound so that a hidden table's name stays hidden.
template <typename Work>
FolderAccess Nameless(const Error& missing, const Work& work) try {
  return work();
} catch (const NameError&) {
  throw Error(missing);
}

// A shallow clone's sources are found when it is published.
std::vector<std::string> SourcesOf(Catalog& catalog, MountedTable& table) {
  if (const TableStatus status = table.Status(); !status.publication) {
    Attempt([&] { Await<ViewPtr>(catalog, [&](const auto& done) { table.Load(done); }); });
  }
  const auto publication = table.Status().publication;
  return publication ? publication->sources : std::vector<std::string>();
}

// Tarn commits to a managed table without asking, so here it is the other writer that must wait.
void CheckWriterIsSafe(Catalog& catalog, Caller& caller, const TableFacts& table) {
  const Securable object = Securable::Of(table.name);
  if (!table.managed || SplitUrl(table.location).scheme != "s3" ||
      catalog.grants().FindSetting(object, kSafeWritersSetting)) {
    return;
  }
  constexpr std::string_view kCause = "the client is not known to commit by put-if-absent";
  catalog.ledger().audit().Record(caller, "mint credentials", object.Text(),
                                  Audit::Outcome::kDenied, kCause);
  throw Error(ErrorCode::kForbidden,
              "cannot vend write access to {}, a managed table on S3: {}, so it could overwrite a "
              "commit of Tarn's",
              object.FullName(), kCause)
      .WithHint(
          fmt::format("write with delta-rs or Polars, or in an external table; or, if the "
                      "client is safe, have the owner run: ALTER TABLE {} DECLARE WRITERS SAFE",
                      object.FullName()));
}

Error CannotNarrow(std::string_view url) {
  return Error(ErrorCode::kUnsupported, "the server's keys cannot be narrowed to {}", url)
      .WithHint("give the folder a storage credential that can vend: see docs/credentials.md");
}

// A path names no schema, so this is the nearest thing to what staging a table takes.
void AuthorizeSomeCreation(Catalog& catalog, Caller& caller, std::string_view url) {
  const Access& access = catalog.access();
  access.Authorize(caller, Action::kBrowse, Securable::Metastore());
  for (const std::string& name : catalog.catalogs().List()) {
    if (!access.MayKnow(caller, Securable::Of(NamespaceName{name}))) continue;
    for (const NamespaceName& schema : ListSchemas(catalog, name)) {
      if (access.Allows(caller, Action::kCreateTable, Securable::Of(schema))) return;
    }
  }
  catalog.ledger().audit().Record(caller, "create table", url, Audit::Outcome::kDenied);
  throw Error(ErrorCode::kForbidden, "{} may create a table in no schema", caller.principal.name)
      .WithHint("ask for USE CATALOG, USE SCHEMA, EXTERNAL USE SCHEMA and CREATE TABLE");
}

// Mounted and foreign tables claim no folders, so nothing else keeps a new table off their files.
void CheckHoldsNoReadOnlyTable(Catalog& catalog, const std::string& url) {
  const auto holds = [&](const MountSpec& mount) { return IsWithin(url, mount.url); };
  if (std::ranges::any_of(catalog.settings().mounts, holds)) {
    throw Error(ErrorCode::kForbidden, "{} lies in a mount, which is read-only", url)
        .WithHint("choose a folder outside the mount");
  }
  if (!catalog.foreign().MayHaveFilesAt(url)) return;
  throw Error(ErrorCode::kForbidden, "{} overlaps a foreign catalog's paths, which are read-only",
              url)
      .WithHint("choose a folder outside them");
}

}  // namespace

// The newest version of a log, without its files.
struct DeltaClients::Head {
  delta::State state;
  table::Layout layout;
  int64_t created_ms = 0;
};

std::shared_ptr<const DeltaClients::Head> DeltaClients::LoadHead(const std::string& url) {
  ObjectStore& store = catalog_.store();
  std::shared_ptr<const Head> known;
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = heads_.find(url); found != heads_.end()) known = found->second;
  }
  if (known && delta::LoadNewerCommits(store, known->state, /*limit=*/0)) return known;

  const delta::Log log = delta::ListRecentLog(store, url);
  const int64_t version = log.Head().value();
  const delta::Shape shape{.definition =
                               delta::Snapshot(store, url, log.SegmentFor(version)).definition()};
  const auto head = std::make_shared<const Head>(
      Head{.state = {.table = url, .version = version, .witness = *log.FindWitness(version)},
           .layout = table::DeltaLayout(url, shape),
           .created_ms = delta::CreatedMs(shape.definition).value_or(0)});
  const std::scoped_lock lock(mutex_);
  head_bytes_ += 2048 + (4 * shape.definition.actions.metadata.size());
  if (head_bytes_ > kMaxHeadBytes) {
    heads_.clear();
    head_bytes_ = 0;
  }
  return heads_[url] = head;
}

TableFacts DeltaClients::Find(const RelationName& name, bool asks_remote) {
  if (catalog_.FindMount(name.space) != nullptr) {
    const TablePtr mounted = FindDelta(catalog_, name);
    if (!mounted) ThrowMissing(Securable::Of(name));
    return {.name = {name.space, std::string(mounted->name())},
            .id = IdOfName(name),
            .opens_as_delta = true,
            .location = mounted->url()};
  }
  if (const auto foreign = catalog_.foreign().Find(name.space.catalog)) {
    if (asks_remote) foreign->Load(name);  // throws if there is none
    return {.name = name, .id = IdOfName(name), .kind = Kind::kTable, .foreign = true};
  }
  const auto row = catalog_.relations().Find(name);
  if (!row) ThrowMissing(Securable::Of(name));
  const bool is_delta = row->kind == Kind::kDelta;
  return {.name = {name.space, row->name},
          .id = row->id,
          .kind = row->kind,
          .managed = !row->managed_folder.empty(),
          .opens_as_delta = is_delta,
          .location = is_delta ? row->metadata_location : ""};
}

std::optional<RelationName> DeltaClients::FindName(std::string_view id) {
  if (id.starts_with(kNamedId)) return NameInId(id);
  if (Attempt([&] { CheckName(id); })) return std::nullopt;  // not every text suits the metastore
  std::optional<RelationName> name;
  catalog_.ledger().Read([&](Connection& db) {
    for (const metastore::PlacedRelation& placed : FindLiveRelation(db, id)) {
      name = {NamespaceOfKey(placed.namespace_key), placed.row.name};
    }
  });
  return name;
}

void DeltaClients::Load(TableFacts& table) {
  if (table.kind == Kind::kView) {
    const iceberg::ViewMetadata view = catalog_.views().Load(table.name).metadata;
    table.layout =
        std::make_shared<table::Layout>(table::Layout{.columns = view.CurrentSchema().columns});
    table.created_ms = view.versions.front().timestamp_ms;
    table.updated_ms = view.CurrentVersion().timestamp_ms;
    const auto& texts = view.CurrentVersion().representations;
    if (!texts.empty()) table.view_text = texts.front().sql;
  } else if (table.kind == Kind::kDelta) {
    const std::shared_ptr<const Head> head = LoadHead(table.location);
    table.layout = {head, &head->layout};
    table.created_ms = head->created_ms;
    table.updated_ms = head->state.witness.modified_ms;
  } else {
    LoadIceberg(table);
  }
}

Footprint DeltaClients::LoadIceberg(TableFacts& table) {
  if (table.foreign) {
    throw Error(ErrorCode::kUnsupported, "{} is a foreign Iceberg table, which has no Delta log",
                Securable::Of(table.name).FullName())
        .WithHint("read it through Iceberg REST, or copy it into a materialized view");
  }
  // These are all that a list shows of one that is not published as Delta.
  const ViewPtr iceberg = catalog_.tables().Load(table.name);
  table.layout = std::make_shared<table::Layout>(
      table::Layout{.columns = iceberg->metadata().CurrentSchema().columns});
  table.updated_ms = iceberg->metadata().last_updated_ms;

  const DeltaView view = LoadAsDelta(catalog_, table.name);
  table.opens_as_delta = true;
  table.location = view.location;
  table.layout = std::make_shared<table::Layout>(table::DeltaLayout(view.location, *view.shape));
  return view.footprint;
}

// One table that cannot be read must not spoil a list.
void DeltaClients::Show(const Caller& caller, TableFacts& table, bool with_layout) {
  const Access& access = catalog_.access();
  if (with_layout) Attempt([&] { Load(table); });
  const bool is_protected = access.IsProtected(table.name) ||
                            Attempt([&] { access.CheckUnprotected(table.name, table.location); });
  if (is_protected && table.layout) {
    // Its properties and constraints may quote hidden rows.
    table::Layout layout = *table.layout;
    layout.properties.clear();
    table.layout = std::make_shared<table::Layout>(std::move(layout));
  }
  // Polars opens a location with its own keys when it is refused credentials.
  if (is_protected || !access.Allows(caller, Action::kRead, Securable::Of(table.name))) {
    table.location.clear();
  }
}

std::vector<TableFacts> DeltaClients::List(Caller& caller, const NamespaceName& schema,
                                           const metastore::Range& range, bool with_layouts) {
  const Access& access = catalog_.access();
  access.Authorize(caller, Action::kBrowse, Securable::Of(schema));
  std::vector<TableFacts> tables;
  for (metastore::Range rest = range; std::ssize(tables) < range.limit; rest.limit *= 2) {
    const std::vector<std::string> names = ListNames(catalog_, schema, rest);
    for (size_t i = 0; i < names.size() && std::ssize(tables) < range.limit; ++i) {
      const RelationName name{schema, names[i]};
      // The API parts a full name at its dots.
      if (name.name.find('.') != std::string::npos) continue;
      if (!access.Allows(caller, Action::kBrowse, Securable::Of(name))) continue;
      try {
        tables.push_back(Find(name, /*asks_remote=*/false));
      } catch (const NameError&) {
        continue;  // it was dropped meanwhile
      }
    }
    if (std::ssize(names) < rest.limit) break;
    rest.after_key = FoldName(names.back());
  }
  ParallelFor(tables.size(), with_layouts ? kTablesReadAtOnce : 1,
              [&](size_t i, size_t) { Show(caller, tables[i], with_layouts); });
  return tables;
}

TableFacts DeltaClients::Browse(Caller& caller, const RelationName& name, bool with_layout) {
  catalog_.access().Authorize(caller, Action::kBrowse, Securable::Of(name));
  TableFacts table = Find(name);
  Show(caller, table, with_layout);
  return table;
}

TableFacts DeltaClients::Open(Caller& caller, const RelationName& name) {
  catalog_.access().Authorize(caller, Action::kRead, Securable::Of(name));
  TableFacts table = Find(name);
  // Two mounts can give a folder two names, and its policy is under only one.
  catalog_.access().CheckUnprotected(name, table.location);
  Load(table);
  return table;
}

FolderAccess DeltaClients::Vend(Caller& caller, TableFacts table, AccessRequest request) {
  const RelationName& name = table.name;
  if (table.kind == Kind::kView) {
    throw Error(ErrorCode::kInvalidArgument, "{} is a view, which has no files", name.Text())
        .WithHint("query it with `tarn sql`");
  }
  Footprint footprint = table.kind == Kind::kDelta ? Footprint() : LoadIceberg(table);
  catalog_.access().CheckUnprotected(name, table.location);
  if (request.writes && !request.commits_safely) CheckWriterIsSafe(catalog_, caller, table);
  const TablePtr entry = table.kind == Kind::kDelta ? FindDelta(catalog_, name) : nullptr;
  if (table.kind == Kind::kDelta && (!entry || entry->url() != table.location)) {
    ThrowMissing(Securable::Of(name));
  }
  if (entry && request.writes) FixSources(catalog_, caller, *entry, table.managed);
  catalog_.usage().NoteRead(caller, name);
  if (table.location.starts_with("file:")) {
    return {.url = table.location,
            .expires_ms = catalog_.clock().NowMs() + catalog_.settings().credential_lifetime_ms};
  }
  if (entry) {
    footprint = {Footprint::Role::kPublished, {table.location}, "", SourcesOf(catalog_, *entry)};
  }
  footprint.key.insert(0, kDeltaDoor);  // what Iceberg engines get is cached with their own texts
  const Vending::Request wanted{caller, name, footprint, request.writes};
  VendedPtr vended = catalog_.vending().FindCached(wanted);
  if (!vended) vended = catalog_.vending().Vend(wanted, "");
  for (const Vended::Part& part : vended->parts) {
    for (const ClientCredential& credential : part.credentials) {
      if (credential.prefix == table.location)
        return {table.location, credential, credential.expires_ms};
    }
  }
  throw vended->obstacle.value_or(CannotNarrow(table.location));
}

FolderAccess DeltaClients::VendTable(Caller& caller, std::string_view id, AccessRequest request) {
  const Error missing = Error(ErrorCode::kNotFound, "there is no table with the id {:.100}", id)
                            .WithHint("get the table again by its name");
  return Nameless(missing, [&] {
    const std::optional<RelationName> name = FindName(id);
    if (!name) throw Error(missing);
    catalog_.access().Authorize(caller, request.writes ? Action::kModify : Action::kRead,
                                Securable::Of(*name));
    const TableFacts table = Find(*name, /*asks_remote=*/false);
    if (table.id != id) throw Error(missing);
    return Vend(caller, table, request);
  });
}

FolderAccess DeltaClients::VendPath(Caller& caller, std::string_view location,
                                    AccessRequest request) {
  const std::string url = PlainUrl(location);
  const Error missing = Error(ErrorCode::kNotFound, "{} lies in no Delta table", url)
                            .WithHint("register the table, or ask for PATH_CREATE_TABLE");
  return Nameless(missing, [&] {
    const std::vector<TablePtr> holders = FindDeltaTablesAt(catalog_, url);
    if (holders.empty()) throw Error(missing);
    const TablePtr& entry = holders.front();
    catalog_.access().Authorize(caller, request.writes ? Action::kModify : Action::kRead,
                                Securable::Of(entry->relation()));
    const TableFacts table = Find(entry->relation());
    if (table.location != entry->url()) throw Error(missing);
    return Vend(caller, table, request);
  });
}

FolderAccess DeltaClients::VendNewFolder(Caller& caller, std::string_view location) {
  AuthorizeSomeCreation(catalog_, caller, PlainUrl(location));
  const Locations& locations = catalog_.relations().locations();
  const std::vector<std::string> urls = {locations.CheckDeltaTable(caller, location)};
  const std::string& url = urls.front();
  const Settings& settings = catalog_.settings();
  CheckHoldsNoReadOnlyTable(catalog_, url);
  FolderAccess access{.url = url,
                      .expires_ms = catalog_.clock().NowMs() + settings.credential_lifetime_ms};
  if (!url.starts_with("file:")) {
    const std::vector<ClientCredential> minted =
        catalog_.ring().KeysFor(url)->Mint({.read = {JoinUrl(url, kPublishedFolder)},
                                            .write = urls,
                                            .lifetime_ms = settings.credential_lifetime_ms,
                                            .principal = caller.principal.name});
    if (minted.empty()) throw CannotNarrow(url);
    access = {url, minted.front(), minted.front().expires_ms};
    caller.Note("mint credentials", url, fmt::format("read-write until {} ms", access.expires_ms));
  }
  // The credentials leave only if this write finds the folder free, and keeps others from it.
  catalog_.ledger().Write(caller, [&](Connection& db) {
    locations.CheckUnclaimed(db, caller, "", urls);
    locations.Reserve(db, caller, {}, urls);
  });
  return access;
}

}  // namespace tarn::catalog
