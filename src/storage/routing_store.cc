#include "storage/routing_store.h"

namespace tarn {
namespace {

class HeldUpload final : public Upload {
 public:
  HeldUpload(std::shared_ptr<ObjectStore> store, std::string_view url)
      : store_(std::move(store)), upload_(store_->StartUpload(url)) {}

  void Append(std::string_view bytes) override { upload_->Append(bytes); }
  void Commit() override { upload_->Commit(); }

 private:
  std::shared_ptr<ObjectStore> store_;
  std::unique_ptr<Upload> upload_;
};

}  // namespace

ObjectStore::RangeReader RoutingStore::ReaderBeneath(std::string_view folder) {
  const StorePtr store = Route(folder);
  return [this, store, folder = std::string(folder), beneath = store->ReaderBeneath(folder)](
             std::string_view url, int64_t offset, std::span<char> into) {
    const bool same = url.starts_with(folder) && Route(url) == store;
    return same ? beneath(url, offset, into) : ReadAt(url, offset, into);
  };
}

std::unique_ptr<Upload> RoutingStore::StartUpload(std::string_view url) {
  return std::make_unique<HeldUpload>(Route(url), url);
}

}  // namespace tarn
