#include "publish/new_files.h"

#include <utility>

#include "base/error.h"

namespace tarn::publish {

NewFiles::~NewFiles() {
  try {
    ParallelFor(urls_.size(), context_.OutputThreads(),
                [&](size_t i, size_t) { context_.store.Delete(urls_[i]); });
  } catch (const std::exception&) {
    // Nothing references them, so a later sweep takes them.
  }
}

std::string NewFiles::Reserve(std::string_view folder, std::string_view suffix) {
  std::string url = fmt::format("{}/{}{}", folder, OutputFolder::NewName(number_), suffix);
  const std::scoped_lock lock(mutex_);
  return urls_.emplace_back(std::move(url));
}

std::vector<std::string> NewFiles::Release() {
  ++number_;
  return std::exchange(urls_, {});
}

}  // namespace tarn::publish
