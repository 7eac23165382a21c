// A store that reads from another and pretends to write.
#pragma once
#include "storage/object_store.h"

namespace tarn::publish {

class DiscardingStore final : public ObjectStore {
 public:
  explicit DiscardingStore(ObjectStore& inner) : inner_(inner) {}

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
  size_t RequestsPerCore(std::string_view url) override { return inner_.RequestsPerCore(url); }

  void Put(std::string_view, std::string_view) override {}
  PutOutcome PutIfAbsent(std::string_view, std::string_view) override {
    return PutOutcome::kCreated;
  }
  void Update(std::string_view, const Change&) override {}
  std::unique_ptr<Upload> StartUpload(std::string_view) override {
    return std::make_unique<Discarded>();
  }
  void Delete(std::string_view) override {}

 private:
  struct Discarded final : Upload {
    void Append(std::string_view) override {}
    void Commit() override {}
  };

  ObjectStore& inner_;
};

}  // namespace tarn::publish
