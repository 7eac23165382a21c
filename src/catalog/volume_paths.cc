// From the path that a user gives to the URL that they may use.
#include <algorithm>
#include <filesystem>

#include "base/split.h"
#include "base/url.h"
#include "catalog/catalog.h"
#include "catalog/foreign.h"
#include "catalog/volumes.h"
#include "metastore/volume_queries.h"
#include "schema/string_bounds.h"

namespace tarn::catalog {
namespace {

constexpr size_t kMaxPathBytes = 1024;
constexpr size_t kMaxPartBytes = 255;

Error Refusal(std::string_view path, std::string_view reason, std::string hint) {
  return Error(ErrorCode::kInvalidArgument, "cannot use the path '{:.1100}': {}", path, reason)
      .WithHint(std::move(hint));
}

// Every store must take the parts to mean the same. Azure reads a backslash as a slash, and drops a
// name's last dot.
std::vector<std::string> SplitPlainly(std::string_view path, std::string_view rest) {
  if (path.size() > kMaxPathBytes) {
    throw Refusal(path, "it is too long", fmt::format("use {} bytes at most", kMaxPathBytes));
  }
  if (std::ranges::any_of(path, [](uint8_t c) { return c < ' ' || c == '\\'; })) {
    throw Refusal(path, "it holds a backslash or a control character", "choose a plainer name");
  }
  if (!IsUtf8(path)) {
    throw Error(ErrorCode::kInvalidArgument, "the path {:?} is not UTF-8", path)
        .WithHint("encode its characters as UTF-8 before escaping them");
  }
  std::vector<std::string> parts;
  for (const std::string_view piece : Split(rest, '/')) {
    if (piece.empty()) continue;
    const std::string& part = parts.emplace_back(piece);
    if (!part.ends_with('.') && part.size() <= kMaxPartBytes) continue;
    throw Refusal(path, "a part of it ends in a dot, or is too long", "spell the path plainly");
  }
  return parts;
}

std::string Beneath(std::string folder, std::span<const std::string> parts) {
  for (const std::string& part : parts) folder = JoinUrl(folder, part);
  return folder;
}

// Where the server keeps what no grant on files may reach.
std::vector<std::string> OwnFolders(const Settings& settings, std::string_view url) {
  const std::string storage = StorageFolder(settings);
  const std::string home = NormalizeUrl(settings.home);
  std::vector<std::string> folders{JoinUrl(storage, "managed"), SanitisedFolder(settings)};
  if (!IsWithin(url, storage) || IsWithin(home, storage)) folders.push_back(home);
  if (!settings.output.empty()) folders.push_back(settings.output);
  return folders;
}

// Those that hold the place, or lie beneath it.
std::vector<std::string> OverlappingClosed(Catalog& catalog, const FilePlace& place) {
  std::vector<std::string> folders = OwnFolders(catalog.settings(), place.url);
  if (place.holder.IsInCatalog() && ParentUrl(place.root) == folders.front()) return {};
  for (const ForeignDefinition& foreign : catalog.foreign().Definitions()) {
    folders.push_back(foreign.SanitisedFolder());
    // Only the remote knows where in these its tables' files are. None can be in a volume.
    if (place.holder.IsInCatalog()) continue;
    std::ranges::copy(foreign.authorized_paths, std::back_inserter(folders));
  }
  // A foreign table claims no folder.
  for (const std::string& key : catalog.foreign().FindProtectedAround(place.url)) {
    auto location = catalog.grants().FindSetting(Securable::OfKey(key), kProtectedLocationSetting);
    if (location) folders.push_back(*std::move(location));
  }
  catalog.ledger().Read([&](metastore::Connection& db) {
    for (const metastore::RelationRow& table : FindClaimants(db, place.url)) {
      std::ranges::move(ListClaims(db, table.id), std::back_inserter(folders));
    }
    for (metastore::VolumeRow& volume : FindVolumesAt(db, place.url)) {
      if (volume.key != place.holder.Key()) folders.push_back(std::move(volume.url));
    }
  });
  std::erase_if(folders, [&](const std::string& folder) { return !Overlap(folder, place.url); });
  return folders;
}

void CheckOpen(Catalog& catalog, const FilePlace& place, Action action) {
  const auto holds = [&](const std::string& folder) { return IsWithin(place.url, folder); };
  bool closed = std::ranges::any_of(OverlappingClosed(catalog, place), holds) ||
                Grants::Reading(catalog.grants()).FindProtectedAt(place.url) != nullptr;
  for (const auto& mount : catalog.mounts()) {
    closed = closed || mount->Holding(place.url) != nullptr;
    // A log there would be served as a table of the mount's owner.
    if (action != Action::kWriteFiles) continue;
    for (std::string_view url = place.url; IsWithin(ParentUrl(url), mount->spec().url);
         url = ParentUrl(url)) {
      closed = closed || AsciiLower(BaseName(url)) == "_delta_log";
    }
  }
  if (!closed) return;
  throw Refusal(place.path,
                "it lies in a table, in a foreign catalog's authorized paths, or among the "
                "server's own files",
                "use a table by its name, and keep other files outside those folders");
}

FilePlace InVolume(Catalog& catalog, Caller& caller, const RelationName& name, Action action) {
  const Securable object = Securable::Volume(name);
  catalog.access().Authorize(caller, action, object);
  const std::optional<Volume> volume = FindVolume(catalog, name);
  if (!volume) ThrowMissing(object);
  const std::string path =
      fmt::format("/Volumes/{}/{}/{}", name.space.catalog, name.space.Text(), name.name);
  const auto objects = catalog.external_storage().Current();
  const ExternalLocation* location = objects->Holding(volume->url);
  if (!volume->managed && (location == nullptr || !LiesIn(volume->url, location->url))) {
    throw Refusal(path, "the volume's folder is no longer in an external location",
                  "CREATE EXTERNAL LOCATION for a folder that holds it, with no link between");
  }
  return {.url = volume->url, .path = path, .holder = object, .root = volume->url};
}

FilePlace AtUrl(Catalog& catalog, Caller& caller, const std::string& url, Action action) {
  std::vector<metastore::VolumeRow> volumes;
  catalog.ledger().Read([&](metastore::Connection& db) { volumes = FindVolumesAt(db, url); });
  const auto objects = catalog.external_storage().Current();
  const ExternalLocation* location = objects->Holding(url);
  try {
    for (const metastore::VolumeRow& volume : volumes) {
      if (volume.key.empty() || !IsWithin(url, volume.url)) continue;
      const FilePlace top = InVolume(catalog, caller, Securable::OfKey(volume.key).Name(), action);
      if (top.root == volume.url) return {url, url, top.holder, top.root};
    }
    if (location != nullptr) {
      const Securable holder = Securable::ExternalLocation(location->name);
      catalog.access().Authorize(caller, action, holder);
      return {url, url, holder, location->url};
    }
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kNotFound) throw;  // which would name what is hidden
  }
  throw Refusal(
      url,
      fmt::format("it is in no volume or external location that {} may use", caller.principal.name),
      "give /Volumes/catalog/schema/volume/..., or CREATE EXTERNAL LOCATION for a folder "
      "that holds it");
}

}  // namespace

FilePlace AuthorizePath(Catalog& catalog, Caller& caller, std::string_view path, Action action) {
  constexpr std::string_view kVolumes = "/volumes/";
  if (path.starts_with("dbfs:/")) path.remove_prefix(5);
  const std::vector<std::string> parts = SplitPlainly(path, path);
  FilePlace place;
  if (AsciiLower(path.substr(0, kVolumes.size())) == kVolumes) {
    if (parts.size() < 4) {
      throw Refusal(path, "it names no volume", "give /Volumes/catalog/schema/volume/...");
    }
    place = InVolume(catalog, caller, {{FoldName(parts[1]), {parts[2]}}, parts[3]}, action);
    place.url = Beneath(place.url, std::span(parts).subspan(4));
    place.path = Beneath(place.path, std::span(parts).subspan(4));
  } else if (HasScheme(path) || path.starts_with('/')) {
    const std::string given = NormalizeUrl(path);
    const UrlParts url = SplitUrl(given);
    std::string plain = fmt::format("{}://{}", url.scheme, url.authority);
    for (const std::string& part : SplitPlainly(path, url.path)) plain += '/' + part;
    place = AtUrl(catalog, caller, plain, action);
  } else {
    throw Refusal(path, "it is relative", "give /Volumes/catalog/schema/volume/..., or a URL");
  }
  if (!LiesIn(place.url, place.root)) {
    throw Refusal(place.path, "it leads through a symbolic link", "give the file's own path");
  }
  CheckOpen(catalog, place, action);
  return place;
}

bool IsFolder(Catalog& catalog, const FilePlace& place) {
  if (place.url == place.root) return true;
  if (!place.url.starts_with("file:")) return !catalog.store().List(place.url, "").empty();
  std::error_code absent;
  return std::filesystem::is_directory(SplitUrl(place.url).path, absent);
}

std::vector<ObjectInfo> ListFolder(Catalog& catalog, const FilePlace& folder) {
  std::vector<ObjectInfo> objects = catalog.store().List(folder.url, "");
  if (objects.empty() && !IsFolder(catalog, folder)) {
    throw Error(ErrorCode::kNotFound, "there are no files at {}", folder.path);
  }
  std::erase_if(objects, [&](const ObjectInfo& object) {
    return object.name.starts_with(".tarn-") ||
           !LiesIn(JoinUrl(folder.url, object.name), folder.url);
  });
  for (ObjectInfo& object : objects) object.size = object.is_folder ? 0 : object.size;
  return objects;
}

std::vector<std::string> FindClosedFolders(Catalog& catalog, const FilePlace& place) {
  return OverlappingClosed(catalog, place);
}

}  // namespace tarn::catalog
