// The files written for a version of the metadata that is not yet committed.
#pragma once
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "publish/context.h"

namespace tarn::publish {

// Deletes them when it is dropped, unless they were released. Safe to share between threads.
class NewFiles {
 public:
  NewFiles(const Context& context, int64_t number) : context_(context), number_(number) {}
  NewFiles(const NewFiles&) = delete;
  NewFiles& operator=(const NewFiles&) = delete;
  ~NewFiles();

  // Returns a URL in `folder` that no file has.
  std::string Reserve(std::string_view folder, std::string_view suffix);

  // Gives up the files so far, which the metadata may now reference, and returns them. Later ones
  // are for the next version.
  std::vector<std::string> Release();
  // Takes them back, when it is sure that the metadata was not written.
  void Reclaim(std::vector<std::string> urls) { urls_ = std::move(urls); }

 private:
  const Context& context_;
  int64_t number_;
  std::mutex mutex_;
  std::vector<std::string> urls_;
};

}  // namespace tarn::publish
