// What one worker calls the objects that it may read.
#pragma once
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/engine.h"

namespace tarn::engine {

// Returns the path of a local copy, which has `tail` after the object's bytes. Blocks.
std::string CopyToScratch(ObjectStore& store, std::string_view url, std::string_view scratch_folder,
                          std::string_view tail = "");

class Aliases {
 public:
  // The references must outlive it. Signed URLs last for the time limit.
  Aliases(ObjectStore& store, const Presign& presign, const std::string& scratch_folder,
          int64_t time_ms)
      : store_(store), presign_(presign), scratch_folder_(scratch_folder), time_ms_(time_ms) {}

  struct Added {
    std::vector<std::string> names;     // one for each URL
    std::vector<std::string> openings;  // the paths and ports that the fence does not allow yet
  };
  // Blocks.
  Added Add(std::span<const std::string> urls);

  // Puts each object's URL in place of its alias, and leaves no signature, whole or in part.
  std::string Scrub(std::string text) const;

 private:
  std::string LocalName(const std::string& path);
  std::string RemoteName(const std::string& url) const;

  ObjectStore& store_;
  const Presign& presign_;
  const std::string& scratch_folder_;
  const int64_t time_ms_;
  std::unordered_map<std::string, std::string> by_url_;
  std::set<std::string> ports_;
};

}  // namespace tarn::engine
