// A store that reads from another and pretends to write.
#pragma once
#include "storage/forwarding_store.h"

namespace tarn::publish {

class DiscardingStore final : public ForwardingStore {
 public:
  using ForwardingStore::ForwardingStore;

  void Put(std::string_view, std::string_view) override {}
  void Stage(std::string_view, std::string_view) override {}
  void Flush(std::span<const std::string>) override {}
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
};

}  // namespace tarn::publish
