#include "derived/sanitising.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_set>

#include "catalog/catalog.h"
#include "catalog/open_table.h"
#include "derived/copy_snapshot.h"
#include "engine/scan.h"
#include "engine/write.h"
#include "table/iceberg_snapshot.h"

namespace tarn::derived {
namespace {

using table::DataFile;

table::SnapshotPtr LoadVersion(const Sanitising& work, const table::AsOf& as_of) {
  catalog::Catalog& catalog = work.policies.services().catalog;
  catalog::Caller server = PolicyCaller(catalog);
  return OpenTable(catalog, server, work.table)->Load(as_of);
}

// A query has read its functions and pinned its mapping tables by the time it is translated. If the
// key is still the same then, they are the ones that the key stands for.
void CheckUnchanged(const Sanitising& work) {
  const auto policy = FindPolicy(work.policies.services().catalog, work.table);
  if (!policy || policy->id != work.policy.id) throw PolicyChanged();
  const Basis basis = work.policies.LoadBasis(work.table, *policy, work.stop);
  if (work.policies.KeyOf(basis, work.reader) != work.key) throw PolicyChanged();
}

std::vector<std::vector<CopyFile>> RunPass(const Sanitising& work, const BoundPolicy& policy,
                                           const table::Snapshot& source, const Type& columns,
                                           std::span<const DataFile> files, bool mixed) {
  query::Services& services = work.policies.services();
  catalog::Caller server = PolicyCaller(services.catalog);
  query::Query query(services, server, PolicyContext(work.stop, work.reader));
  const std::string scan =
      PrepareScan(query.worker(), source, files,
                  {.position = true, .moved = policy.untouched(), .marks_binary = true});
  const std::string select = policy.Select(query, scan, columns);
  CheckUnchanged(work);
  engine::WriteOptions options;
  std::vector<std::vector<CopyFile>> parts(mixed ? 1 : files.size());
  if (parts.size() == 1) options.partition = std::vector<Value>{int64_t{0}};
  if (mixed) options.order_by = "random()";
  const table::Layout layout =
      PartitionedBySource(CopyLayout(columns, work.folder->copies().data_folder()));
  for (const table::NewFile& file : WriteFiles(query.worker(), layout, select, options)) {
    parts.at(std::get<int64_t>(file.partition.at(0))).push_back(CopyFile::Of(file, columns));
  }
  work.files_sanitised += std::ssize(files);
  return parts;
}

// Setting a mask checks this too, but not of older versions, nor of what becomes of the table.
void CheckNothingRevealed(const Sanitising& work, const table::Layout& layout) {
  for (const catalog::PolicyCall& mask : work.policy.masks) {
    const Field* column = mask.arguments.front().FindIn(layout);
    const Field* generated =
        column != nullptr ? FindRevealing(*column, layout, work.policy.masks) : nullptr;
    if (generated == nullptr) continue;
    throw PolicyError(
        Error(ErrorCode::kForbidden,
              "the policy of {} cannot be applied: in this version the column {} is generated from "
              "{}, and has no mask",
              catalog::Securable::Of(work.table).FullName(), catalog::QuoteName(generated->name),
              catalog::QuoteName(column->name))
            .WithHint("read a version without it, or have the table's owner mask it"));
  }
}

CopyKeys KeysFor(const Sanitising& work, const table::Layout& layout, const Type& columns) {
  return {layout, columns, IsArrangedByMasked(layout, work.policy)};
}

std::vector<CopyPtr> Cover(const Sanitising& work, const table::Snapshot& source,
                           std::span<const DataFile> files, const Type& columns) {
  const BoundPolicy policy(work.table, work.policy, source.layout(),
                           [&] { return LoadVersion(work, {}); });
  CheckNothingRevealed(work, source.layout());
  const CopyKeys keys = KeysFor(work, source.layout(), columns);
  const auto make = [&](std::span<const DataFile> pass) {
    return RunPass(work, policy, source, columns, pass, keys.mixed());
  };
  return work.folder->copies().Cover(files, keys, make, work.stop);
}

bool IsAppend(const iceberg::Snapshot& snapshot) {
  return Lookup(snapshot.summary, "operation") == "append";
}

// As the table's own manifests list it.
table::SnapshotPtr OpenListed(const Sanitising& work, const catalog::ViewPtr& view,
                              const table::AsOf& as_of) {
  catalog::Catalog& catalog = work.policies.services().catalog;
  return OpenIcebergSnapshot(catalog.store(), {view, &view->metadata()}, as_of,
                             catalog::PathsOf(catalog, work.table, view->footprint()));
}

// A published table's rows come from its Delta version, since that is what SQL reads too.
table::SnapshotPtr LoadSource(const Sanitising& work, const catalog::ViewPtr& view, int64_t id) {
  const iceberg::TableMetadata& metadata = view->metadata();
  if (view->footprint().role == catalog::Footprint::Role::kPublished) {
    const auto version = Lookup(metadata.FindSnapshot(id)->summary, publish::kDeltaVersionProperty);
    return LoadVersion(work, {.version = ParseInteger(version.value())});
  }
  const auto branch = std::ranges::find_if(metadata.refs, [&](const auto& ref) {
    return ref.second.snapshot_id == id && ref.second.type == "branch";
  });
  return OpenListed(work, view,
                    branch != metadata.refs.end() ? table::AsOf{.ref = branch->first}
                                                  : table::AsOf{.version = id});
}

std::vector<Fingerprint> KeysOf(std::span<const DataFile> files, const CopyKeys& keys) {
  std::vector<Fingerprint> all;
  for (const DataFile& file : files) all.push_back(keys.Of(file));
  return all;
}

// `files` are the snapshot's own.
std::vector<DataFile> LoadParentFiles(const Sanitising& work, const catalog::ViewPtr& view,
                                      const iceberg::Snapshot& snapshot,
                                      std::span<const DataFile> files) {
  const std::optional<int64_t> parent = snapshot.parent_snapshot_id;
  if (!parent) return {};
  try {
    return LoadSource(work, view, *parent)->LoadFiles({});
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kNotFound) throw;
  }
  // The Delta log no longer has that version, but what was published of it still tells an
  // incremental scan which files an append found there.
  if (!IsAppend(snapshot)) return {};
  std::unordered_set<std::string> old;
  for (DataFile& file : OpenListed(work, view, {.version = parent})->LoadFiles({})) {
    old.insert(std::move(file.url));
  }
  std::vector<DataFile> found;
  std::ranges::copy_if(files, std::back_inserter(found),
                       [&](const DataFile& file) { return old.contains(file.url); });
  return found;
}

std::optional<SnapshotCopies> Gather(const Sanitising& work, const catalog::ViewPtr& view,
                                     const iceberg::TableMetadata& sanitised, bool may_copy,
                                     const iceberg::Snapshot& snapshot) {
  const table::SnapshotPtr source = LoadSource(work, view, snapshot.snapshot_id);
  const Type& columns = sanitised.FindSchema(snapshot.schema_id.value())->columns;
  std::vector<DataFile> files = source->LoadFiles({});
  const CopyKeys keys = KeysFor(work, source->layout(), columns);
  const std::vector<Fingerprint> before =
      KeysOf(LoadParentFiles(work, view, snapshot, files), keys);
  std::unordered_set<Fingerprint> gone(before.begin(), before.end());
  // An incremental scan reads an append's rows alone, so those are not mixed with older ones.
  auto appended = files.end();
  if (keys.mixed() && IsAppend(snapshot)) {
    const auto is_old = [&](const DataFile& file) { return gone.contains(keys.Of(file)); };
    appended = std::ranges::partition(files, is_old).begin();
  }
  CopyStore& store = work.folder->copies();
  const auto was_there = [&](const Copy::Source& file) { return gone.contains(file.key); };
  SnapshotCopies copies;
  for (const auto part : {std::span(files.begin(), appended), std::span(appended, files.end())}) {
    for (const CopyPtr& copy : may_copy ? Cover(work, *source, part, columns)
                                        : Distinct(store.Find(KeysOf(part, keys)))) {
      if (!copy) return std::nullopt;
      (std::ranges::all_of(copy->sources, was_there) ? copies.existing : copies.added)
          .push_back(copy);
    }
  }
  for (const CopyPtr& copy : copies.existing) {
    for (const Copy::Source& file : copy->sources) gone.erase(file.key);
  }
  copies.deleted = Distinct(store.Find(std::vector(gone.begin(), gone.end())));
  return copies;
}

}  // namespace

std::vector<int64_t> CurrentSnapshotIds(const catalog::TableView& view) {
  const iceberg::Snapshot* current = view.metadata().CurrentSnapshot();
  return current != nullptr ? std::vector{current->snapshot_id} : std::vector<int64_t>();
}

std::string ViewKey(const catalog::TableView& source, std::span<const int64_t> snapshot_ids) {
  return fmt::format("{} {} {}", source.metadata_location(), source.metadata().last_updated_ms,
                     fmt::join(snapshot_ids, " "));
}

table::SnapshotPtr Sanitising::Snapshot(const table::Snapshot& source) const {
  const Type columns = CopyColumns(source.layout().columns);
  return SnapshotOfCopies(source.version(), CopyLayout(columns, folder->copies().data_folder()),
                          Cover(*this, source, source.LoadFiles({}), columns));
}

catalog::ViewPtr Sanitising::View(const catalog::ViewPtr& source,
                                  std::span<const int64_t> snapshot_ids) const {
  const std::string view_key = ViewKey(*source, snapshot_ids);
  if (catalog::ViewPtr view = folder->FindView(view_key)) return view;
  const iceberg::TableMetadata metadata = SanitisedMetadata(source->metadata(), folder->location());
  return folder->MakeView(view_key, metadata, snapshot_ids, [&](const auto& snapshot) {
    return Gather(*this, source, metadata, /*may_copy=*/true, snapshot);
  });
}

void Sanitising::ListHistory(const catalog::ViewPtr& source, int most_snapshots) const {
  const iceberg::TableMetadata metadata = SanitisedMetadata(source->metadata(), folder->location());
  const auto gather = [&](const auto& snapshot) {
    return Gather(*this, source, metadata, /*may_copy=*/false, snapshot);
  };
  const iceberg::Snapshot* snapshot = metadata.CurrentSnapshot();
  while (most_snapshots-- > 0 && snapshot != nullptr && snapshot->parent_snapshot_id) {
    snapshot = metadata.FindSnapshot(*snapshot->parent_snapshot_id);
    if (!folder->List(metadata, *snapshot, gather)) return;
  }
}

}  // namespace tarn::derived
