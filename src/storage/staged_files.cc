#include "storage/staged_files.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/error.h"
#include "base/parallel.h"

namespace tarn {
namespace {

// Manifests and delete files are small enough to hold whole.
class HeldUpload final : public Upload {
 public:
  HeldUpload(ObjectStore& store, std::string_view url) : store_(store), url_(url) {}

  void Append(std::string_view bytes) override { bytes_ += bytes; }
  void Commit() override { store_.Put(url_, bytes_); }

 private:
  ObjectStore& store_;
  std::string url_;
  std::string bytes_;
};

}  // namespace

StagedFiles::~StagedFiles() {
  try {
    std::ranges::move(failed_urls_, std::back_inserter(urls_));
    if (urls_.empty()) return;
    ParallelFor(urls_.size(), CoreCount() * RequestsPerCore(urls_.front()),
                [&](size_t i, size_t) { Delete(urls_[i]); });
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // Nothing references them, so a later sweep takes them.
  }
}

void StagedFiles::Put(std::string_view url, std::string_view bytes) {
  try {
    Stage(url, bytes);
  } catch (const Error&) {
    const std::scoped_lock lock(mutex_);
    failed_urls_.emplace_back(url);
    throw;
  }
  const std::scoped_lock lock(mutex_);
  urls_.emplace_back(url);
}

std::unique_ptr<Upload> StagedFiles::StartUpload(std::string_view url) {
  return std::make_unique<HeldUpload>(*this, url);
}

std::vector<std::string> StagedFiles::Release() {
  Flush(urls_);
  return std::exchange(urls_, {});
}

}  // namespace tarn
