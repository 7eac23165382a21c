// Finds the files that a path of read_files means.
#pragma once
#include <string>
#include <string_view>
#include <vector>

#include "catalog/volumes.h"
#include "files/options.h"
#include "query/read_files.h"

namespace tarn::query {

// A path, cut before the first of its parts that has *, ?, [ or {.
struct GlobbedPath {
  std::string base;
  std::string pattern;  // may be empty
};
GlobbedPath SplitAtGlob(std::string_view path);

// In order of name. Throws kInvalidArgument rather than pass over a table, a volume or a link that
// the pattern takes in. Blocks.
std::vector<SourceFile> ListFiles(catalog::Catalog& catalog, const catalog::FilePlace& base,
                                  std::string_view pattern, const files::Options& options);

}  // namespace tarn::query
