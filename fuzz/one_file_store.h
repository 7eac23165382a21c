// A store in which every URL has the same bytes.
#pragma once
#include <cstdlib>

#include "storage/object_store.h"

namespace tarn::fuzz {

class OneFileStore final : public ObjectStore {
 public:
  explicit OneFileStore(std::string_view bytes) : bytes_(bytes) {}

  std::optional<size_t> ReadAt(std::string_view, int64_t offset, std::span<char> into) override {
    if (offset < 0) std::abort();
    return offset > std::ssize(bytes_) ? 0 : bytes_.copy(into.data(), into.size(), offset);
  }
  std::optional<ObjectInfo> Stat(std::string_view) override {
    return ObjectInfo{.size = std::ssize(bytes_)};
  }
  size_t RequestsPerCore(std::string_view) override { return 1; }

  // No parser has any business with these.
  std::optional<std::string> Get(std::string_view) override { std::abort(); }
  std::vector<ObjectInfo> List(std::string_view, std::string_view) override { std::abort(); }
  void Put(std::string_view, std::string_view) override { std::abort(); }
  PutOutcome PutIfAbsent(std::string_view, std::string_view) override { std::abort(); }
  void Update(std::string_view, const Change&) override { std::abort(); }
  std::unique_ptr<Upload> StartUpload(std::string_view) override { std::abort(); }
  void Delete(std::string_view) override { std::abort(); }

 private:
  std::string_view bytes_;
};

}  // namespace tarn::fuzz
