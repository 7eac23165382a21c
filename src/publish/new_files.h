// The files written for a version of the metadata that is not yet committed.
#pragma once
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "publish/context.h"
#include "storage/forwarding_store.h"

namespace tarn::publish {

// A store whose writes are only staged, and are deleted when it is dropped unless they were
// released. Safe to share between threads.
class NewFiles final : public ForwardingStore {
 public:
  NewFiles(const Context& context, int64_t number)
      : ForwardingStore(context.store), context_(context), number_(number) {}
  NewFiles(const NewFiles&) = delete;
  NewFiles& operator=(const NewFiles&) = delete;
  ~NewFiles() override;

  // Returns a URL in `folder` that no file has.
  std::string NewUrl(std::string_view folder, std::string_view suffix) const;

  void Put(std::string_view url, std::string_view bytes) override;
  std::unique_ptr<Upload> StartUpload(std::string_view url) override;

  // Makes the files so far durable, gives them up to the metadata, and returns them. Later ones are
  // for the next version.
  std::vector<std::string> Release();
  // Takes them back, when it is sure that the metadata was not written.
  void Reclaim(std::vector<std::string> urls) { urls_ = std::move(urls); }

 private:
  const Context& context_;
  int64_t number_;
  std::mutex mutex_;
  std::vector<std::string> urls_;
  std::vector<std::string> failed_urls_;  // perhaps written in part
};

}  // namespace tarn::publish
