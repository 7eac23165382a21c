// A store that passes every call on, as a base for one that changes a few.
#pragma once
#include "storage/object_store.h"

namespace tarn {

class ForwardingStore : public ObjectStore {
 public:
  explicit ForwardingStore(ObjectStore& inner) : inner_(inner) {}

  std::optional<std::string> Get(std::string_view url) override { return inner_.Get(url); }
  std::optional<size_t> ReadAt(std::string_view url, int64_t offset,
                               std::span<char> into) override {
    return inner_.ReadAt(url, offset, into);
  }
  RangeReader ReaderBeneath(std::string_view folder) override {
    return inner_.ReaderBeneath(folder);
  }
  std::optional<ObjectInfo> Stat(std::string_view url) override { return inner_.Stat(url); }
  std::vector<ObjectInfo> List(std::string_view folder, std::string_view after) override {
    return inner_.List(folder, after);
  }
  void Put(std::string_view url, std::string_view bytes) override { inner_.Put(url, bytes); }
  void Stage(std::string_view url, std::string_view bytes) override { inner_.Stage(url, bytes); }
  void Flush(std::span<const std::string> urls) override { inner_.Flush(urls); }
  PutOutcome PutIfAbsent(std::string_view url, std::string_view bytes) override {
    return inner_.PutIfAbsent(url, bytes);
  }
  void Update(std::string_view url, const Change& change) override { inner_.Update(url, change); }
  std::unique_ptr<Upload> StartUpload(std::string_view url) override {
    return inner_.StartUpload(url);
  }
  void Delete(std::string_view url) override { inner_.Delete(url); }
  size_t RequestsPerCore(std::string_view url) override { return inner_.RequestsPerCore(url); }

 private:
  ObjectStore& inner_;
};

}  // namespace tarn
