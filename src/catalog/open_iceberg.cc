// An Iceberg table whose pointer is a row of this catalog.
#include <algorithm>
#include <mutex>

#include "base/url.h"
#include "catalog/foreign.h"
#include "catalog/open_format.h"
#include "table/iceberg_table.h"

namespace tarn::catalog {
namespace {

table::MetadataPtr MetadataOf(const ViewPtr& view) { return {view, &view->metadata()}; }

class Pointer final : public table::IcebergPointer {
 public:
  // With no id, the table is yet to be created.
  Pointer(Catalog& catalog, Caller& caller, RelationName name, std::string id, NewTable table)
      : catalog_(catalog),
        caller_(caller),
        name_(std::move(name)),
        id_(std::move(id)),
        new_(std::move(table)) {}

  ~Pointer() override {
    if (id_.empty() && !staged_.empty()) catalog_.relations().Unreserve(name_, staged_);
  }

  table::MetadataPtr Load() override {
    if (id_.empty()) return nullptr;
    ViewPtr view = catalog_.tables().LoadCached(name_);
    if (!view) view = catalog_.tables().Load(name_);
    // The name may have passed to a table that the caller was never authorised for.
    if (view->footprint().relation_id != id_) ThrowMissing(Securable::Of(name_));
    return MetadataOf(view);
  }

  table::MetadataPtr Stage(const iceberg::TableDefinition& definition) override {
    iceberg::TableDefinition placed = definition;
    placed.location = new_.location;
    const ViewPtr view = catalog_.tables().Stage(caller_, name_, placed);
    staged_ = view->metadata().location;
    return MetadataOf(view);
  }

  table::MetadataPtr Commit(const iceberg::TableCommit& commit) override {
    const TableChange change{.name = name_,
                             .commit = commit,
                             .relation_id = id_,
                             .comment = new_.comment,
                             .settings = new_.settings};
    const std::vector<Caller::Change> earlier = caller_.changes;
    caller_.Note("commit", Securable::Of(name_).Text(), SnapshotText(commit));
    try {
      const ViewPtr view = catalog_.tables().Commit(caller_, {&change, 1}).front();
      id_ = view->footprint().relation_id;
      return MetadataOf(view);
    } catch (const Error&) {
      caller_.changes = earlier;  // for the next attempt
      throw;
    }
  }

 private:
  static std::string SnapshotText(const iceberg::TableCommit& commit) {
    for (const iceberg::TableUpdate& update : commit.updates) {
      const auto* added = std::get_if<iceberg::update::AddSnapshot>(&update);
      if (added != nullptr) return fmt::format("snapshot {}", added->snapshot.snapshot_id);
    }
    return "";
  }

  Catalog& catalog_;
  Caller& caller_;
  const RelationName name_;
  std::string id_;
  const NewTable new_;
  std::string staged_;
};

// A table's files stay in the folders that it has left.
table::PathCheck OwnOrSharedPaths(Catalog& catalog, const RelationName& name, std::string id) {
  struct Claims {
    std::once_flag loaded;
    std::vector<std::string> urls;
  };
  return [&catalog, id = std::move(id), claims = std::make_shared<Claims>(),
          shared = SharedPaths(catalog, name)](std::string_view path) {
    std::call_once(claims->loaded, [&] {
      catalog.ledger().Read([&](metastore::Connection& db) { claims->urls = ListClaims(db, id); });
    });
    const std::string url = NormalizeUrl(path);
    if (std::ranges::none_of(claims->urls, std::bind_front(LiesIn, url))) shared(url);
  };
}

}  // namespace

table::PathCheck PathsOf(Catalog& catalog, const RelationName& name, const Footprint& footprint) {
  if (footprint.role == Footprint::Role::kForeign) {
    if (const auto foreign = catalog.foreign().Find(name.space.catalog))
      return foreign->PathsOf(name);
  }
  if (footprint.role == Footprint::Role::kStored) {
    return OwnOrSharedPaths(catalog, name, footprint.relation_id);
  }
  return [own = footprint.folders, shared = SharedPaths(catalog, name)](std::string_view url) {
    if (std::ranges::none_of(own, std::bind_front(IsWithin, url))) shared(url);
  };
}

table::TablePtr OpenIceberg(Catalog& catalog, Caller& caller, const RelationName& name,
                            const std::string& relation_id) {
  return table::OpenIcebergTable(
      catalog.store(), catalog.clock(),
      std::make_unique<Pointer>(catalog, caller, name, relation_id, NewTable()),
      OwnOrSharedPaths(catalog, name, relation_id));
}

table::TablePtr OpenNewIceberg(Catalog& catalog, Caller& caller, const RelationName& name,
                               const NewTable& table) {
  // Until its commit, the table names only the files that this statement has written.
  return table::OpenIcebergTable(catalog.store(), catalog.clock(),
                                 std::make_unique<Pointer>(catalog, caller, name, "", table),
                                 SharedPaths(catalog, name));
}

}  // namespace tarn::catalog
