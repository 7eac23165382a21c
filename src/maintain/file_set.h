// A set of files that is blind to how their paths are spelled.
#pragma once
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "base/ids.h"

namespace tarn::maintain {

// Two paths are the same file if they agree once the scheme and the host or bucket are dropped,
// escapes decoded, repeated slashes and dots folded, and links among local folders followed. That
// may join two files, which spares one, and never splits one. For one thread at a time.
class FileSet {
 public:
  // A relative path is taken from `location`.
  explicit FileSet(std::string location) : location_(std::move(location)) {}

  // These block on local disk.
  void Add(std::string_view path);
  // Also adds whatever a local file is a link to.
  void AddWithTargets(std::string_view path);
  bool Has(std::string_view url) const;

 private:
  struct Spelling {
    bool is_local = false;
    std::string path;
  };

  Spelling Split(std::string_view path) const;
  Fingerprint Key(bool is_local, std::string_view path) const;

  std::string location_;
  std::unordered_set<Fingerprint> keys_;
  mutable std::unordered_map<Fingerprint, std::string> local_folders_;  // resolved
};

}  // namespace tarn::maintain
