// A store that passes each call on to one that it chooses by URL.
#pragma once
#include <memory>

#include "storage/object_store.h"

namespace tarn {

class RoutingStore : public ObjectStore {
 public:
  std::optional<std::string> Get(std::string_view url) override { return Route(url)->Get(url); }
  std::optional<size_t> ReadAt(std::string_view url, int64_t offset,
                               std::span<char> into) override {
    return Route(url)->ReadAt(url, offset, into);
  }
  RangeReader ReaderBeneath(std::string_view folder) override;
  std::optional<ObjectInfo> Stat(std::string_view url) override { return Route(url)->Stat(url); }
  std::vector<ObjectInfo> List(std::string_view folder, std::string_view after) override {
    return Route(folder)->List(folder, after);
  }
  void Put(std::string_view url, std::string_view bytes) override { Route(url)->Put(url, bytes); }
  void Stage(std::string_view url, std::string_view bytes) override {
    Route(url)->Stage(url, bytes);
  }
  void Flush(std::span<const std::string> urls) override {
    if (!urls.empty()) Route(urls.front())->Flush(urls);
  }
  PutOutcome PutIfAbsent(std::string_view url, std::string_view bytes) override {
    return Route(url)->PutIfAbsent(url, bytes);
  }
  void Update(std::string_view url, const Change& change) override {
    Route(url)->Update(url, change);
  }
  std::unique_ptr<Upload> StartUpload(std::string_view url) override;
  void Delete(std::string_view url) override { Route(url)->Delete(url); }
  size_t RequestsPerCore(std::string_view url) override { return Route(url)->RequestsPerCore(url); }

 protected:
  using StorePtr = std::shared_ptr<ObjectStore>;

  // For a store that outlives this one. It counts no references.
  static StorePtr Lasting(ObjectStore& store) { return {StorePtr(), &store}; }

 private:
  // The pointer is held for as long as the store is in use.
  virtual StorePtr Route(std::string_view url) = 0;
};

}  // namespace tarn
