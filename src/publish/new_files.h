// The files written for a version of the metadata that is not yet committed.
#pragma once
#include <fmt/format.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "publish/context.h"
#include "storage/staged_files.h"

namespace tarn::publish {

// Safe to share between threads.
class NewFiles final : public StagedFiles {
 public:
  NewFiles(const Context& context, int64_t number) : StagedFiles(context.store), number_(number) {}

  // Returns a URL in `folder` that no file has.
  std::string NewUrl(std::string_view folder, std::string_view suffix) const {
    return fmt::format("{}/{}{}", folder, OutputFolder::NewName(number_), suffix);
  }

  // Later files are for the next version.
  std::vector<std::string> Release() {
    std::vector<std::string> urls = StagedFiles::Release();
    ++number_;
    return urls;
  }

 private:
  int64_t number_;
};

}  // namespace tarn::publish
