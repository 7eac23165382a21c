// The folder that holds a table's Iceberg view. docs/publishing.md describes what is in it.
#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/ids.h"
#include "storage/object_store.h"

namespace tarn::publish {

// One vN.metadata.json.
struct MetadataFile {
  int64_t number = 0;
  std::string url;
  std::string tag;
};

class OutputFolder {
 public:
  // An empty `output` means <table>/_iceberg.
  OutputFolder(ObjectStore& store, std::string table, const std::string& output);

  const std::string& url() const { return url_; }
  std::string MetadataFolder() const { return url_ + "/metadata"; }
  std::string ManifestFolder() const { return url_ + "/manifests"; }
  std::string DeleteFolder() const { return url_ + "/deletes"; }
  std::string CopyFolder() const { return url_ + "/data"; }
  std::string MarkerUrl() const { return url_ + "/tarn.json"; }
  std::string IndexUrl() const { return url_ + "/file-index.bin"; }
  std::string GarbageUrl() const { return url_ + "/garbage.json"; }

  // Returns whether the folder is this table's already. Throws if it may not become so: it holds
  // files that Tarn did not make or another table's view, or VACUUM would empty it.
  bool Inspect() const;
  // Makes the folder this table's, or throws as Inspect does.
  void Claim() const;

  std::optional<MetadataFile> FindNewest() const;
  // True if `file` is unchanged and has no successor.
  bool IsNewest(const MetadataFile& file) const;

  // Makes `json` the version `number`, unless another publisher got there first.
  [[nodiscard]] PutOutcome Write(int64_t number, std::string_view json) const;

  // Moves version-hint.text forward to the newest version, and deletes those far behind it.
  void Settle() const;

  // Deletes all that Tarn put there, if the folder is this table's.
  void Delete() const;

  // A fresh name for a file that version `number` will be the first to reference.
  static std::string NewName(int64_t number);
  static std::optional<int64_t> NumberOfName(std::string_view name);

 private:
  std::string MetadataUrl(int64_t number) const;
  std::vector<MetadataFile> ListVersions() const;
  void CheckPlace() const;

  ObjectStore& store_;
  std::string table_;
  std::string url_;
};

inline bool IsCopy(std::string_view data_file, std::string_view copy_folder) {
  return data_file.starts_with(copy_folder) && data_file.rfind('/') == copy_folder.size();
}

// The key of the Delta file that a manifest's path stands for: its own, or a copy's source's.
Fingerprint SourceKey(std::string_view data_file, std::string_view copy_folder);

}  // namespace tarn::publish
