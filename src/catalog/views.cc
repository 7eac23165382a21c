#include "catalog/views.h"

#include <utility>

#include "catalog/definer.h"

namespace tarn::catalog {
namespace {

using iceberg::ViewMetadata;

Placement PlacementOf(const ViewMetadata& metadata) {
  return {metadata.location, metadata.properties};
}

Grants::SettingsEdit DefinedBy(std::string principal_id) {
  return [id = std::move(principal_id)](StringMap& settings) {
    settings[std::string(kDefinerSetting)] = id;
  };
}

}  // namespace

StoredView Views::Load(const RelationName& name) {
  return LoadVersion(relations_.Get(Kind::kView, name).metadata_location);
}

DefinedView Views::LoadDefined(const RelationName& name) {
  // The two must belong together, and another replica does not wait for the lock.
  const auto lock = relations_.Lock(name);
  for (std::string location = relations_.Get(Kind::kView, name).metadata_location;;) {
    auto definer = grants_.FindSetting(Securable::Of(name), kDefinerSetting);
    const std::string before =
        std::exchange(location, relations_.Get(Kind::kView, name).metadata_location);
    if (location == before) return {LoadVersion(location).metadata, std::move(definer)};
  }
}

StoredView Views::LoadVersion(const std::string& metadata_location) {
  const std::string json = files_.Load(metadata_location);
  try {
    return {metadata_location, iceberg::ParseViewMetadata(json)};
  } catch (const Error& error) {
    throw error.In(metadata_location + " is not a view's metadata");
  }
}

StoredView Views::Create(Caller& caller, const RelationName& name,
                         const iceberg::ViewDefinition& definition) {
  const auto lock = relations_.Lock(name);
  relations_.CheckFree(Kind::kView, name);
  const iceberg::Offer offer = relations_.locations().NewOffer();
  ViewMetadata metadata = NewView(definition, offer, clock_.NowMs());
  Draft draft = relations_.DraftNew(caller, Kind::kView, name, PlacementOf(metadata), offer);
  draft.settings = DefinedBy(caller.principal.id);
  return WriteAndSave(caller, std::move(draft), std::move(metadata));
}

StoredView Views::Register(Caller& caller, const RelationName& name,
                           const std::string& metadata_location) {
  const auto lock = relations_.Lock(name);
  relations_.CheckFree(Kind::kView, name);
  Draft draft =
      relations_.DraftRegistered(caller, Kind::kView, name, metadata_location, std::nullopt);
  StoredView view = LoadVersion(metadata_location);
  CheckLoadable(view.metadata);
  relations_.AddFolders(caller, draft, PlacementOf(view.metadata).Folders());
  draft.settings = DefinedBy(caller.principal.id);
  Save(caller, draft);
  return view;
}

StoredView Views::Commit(Caller& caller, const RelationName& name,
                         const iceberg::ViewCommit& commit) {
  const auto lock = relations_.Lock(name);
  const metastore::RelationRow row = relations_.Get(Kind::kView, name);
  StoredView base = LoadVersion(row.metadata_location);
  std::optional<ViewMetadata> after = ApplyCommit(base.metadata, commit, clock_.NowMs());
  if (!after) return base;
  Draft draft =
      relations_.DraftNext(caller, name, row, PlacementOf(base.metadata), PlacementOf(*after));
  if (after->current_version_id != base.metadata.current_version_id) {
    const std::string owner_id = grants_.Get(Securable::Of(name)).owner_id;
    draft.settings =
        DefinedBy(SpeaksFor(caller.principal, owner_id) ? owner_id : caller.principal.id);
  }
  return WriteAndSave(caller, std::move(draft), *std::move(after));
}

StoredView Views::WriteAndSave(Caller& caller, Draft draft, ViewMetadata metadata) {
  const std::string json = ToJsonText(metadata);
  draft.json = json;
  Save(caller, draft);
  return {draft.row.metadata_location, std::move(metadata)};
}

void Views::Save(Caller& caller, const Draft& draft) {
  caller.receipt.metadata_location = draft.row.metadata_location;
  relations_.Save(caller, {&draft, 1});
}

}  // namespace tarn::catalog
