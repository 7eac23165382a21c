// Volumes, and the paths by which users name files: /Volumes/catalog/schema/volume/..., or a URL in
// an external location.
#pragma once
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/access.h"
#include "catalog/caller.h"
#include "catalog/names.h"
#include "storage/object_store.h"

namespace tarn::catalog {

class Catalog;

// Every volume has this setting.
inline constexpr std::string_view kVolumeSetting = "volume";

struct Volume {
  RelationName name;
  std::string id;  // outlasts a rename
  std::string url;
  bool managed = false;
  std::string comment;
  std::string owner_id;
};

// These two authorise nothing, and never block.
std::optional<Volume> FindVolume(Catalog& catalog, const RelationName& name);
// Those in and beneath a schema or a catalog, in order of name.
std::vector<Volume> ListVolumes(Catalog& catalog, const NamespaceName& space);

// These authorise themselves, and block. With no location, the volume is managed.
void CreateVolume(Catalog& catalog, Caller& caller, const RelationName& name,
                  const std::optional<std::string>& location, std::string_view comment);
void RenameVolume(Catalog& catalog, Caller& caller, const RelationName& from,
                  const RelationName& to);
void DropVolume(Catalog& catalog, Caller& caller, const RelationName& name);

// A file or a folder that a caller may use. It need not exist.
struct FilePlace {
  std::string url;   // in the stored form
  std::string path;  // as users know it, which for a volume is /Volumes/...
  Securable holder;  // a volume or an external location
  std::string root;  // the holder's URL
};

// `action` is kReadFiles or kWriteFiles. A URL that lies in a volume takes that volume's grants.
// Throws kInvalidArgument for a path that lies in neither kind of holder, or in a table of the
// catalog's, in a foreign catalog's paths or among the server's own files, or that has `..` or a
// link in it. Blocks.
FilePlace AuthorizePath(Catalog& catalog, Caller& caller, std::string_view path, Action action);

// A folder on disk outlasts its last file, and one in a cloud does not. Blocks.
bool IsFolder(Catalog& catalog, const FilePlace& place);

// What lies directly in a folder, less links and unfinished uploads. A folder has no size. Throws
// kNotFound if it is no folder. Blocks.
std::vector<ObjectInfo> ListFolder(Catalog& catalog, const FilePlace& folder);

// The folders beneath a place that its grants do not reach, such as tables and volumes. Blocks.
std::vector<std::string> FindClosedFolders(Catalog& catalog, const FilePlace& place);

}  // namespace tarn::catalog
