// The files written for a commit that has not been made yet.
#pragma once
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "storage/forwarding_store.h"

namespace tarn {

// A store whose writes are only staged, and are deleted when it is dropped unless they were
// released. They all go to one store. Safe to share between threads.
class StagedFiles : public ForwardingStore {
 public:
  using ForwardingStore::ForwardingStore;
  StagedFiles(const StagedFiles&) = delete;
  StagedFiles& operator=(const StagedFiles&) = delete;
  ~StagedFiles() override;

  void Put(std::string_view url, std::string_view bytes) override;
  std::unique_ptr<Upload> StartUpload(std::string_view url) override;

  // Makes the files so far durable, gives them up to the commit, and returns them.
  std::vector<std::string> Release();
  // Takes them back, when it is sure that the commit was not made.
  void Reclaim(std::vector<std::string> urls) { urls_ = std::move(urls); }

 private:
  std::mutex mutex_;
  std::vector<std::string> urls_;
  std::vector<std::string> failed_urls_;  // perhaps written in part
};

}  // namespace tarn
