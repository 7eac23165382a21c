#include "storage/object_store.h"

#include <mutex>

#include "base/error.h"
#include "storage/stores.h"

namespace tarn {
namespace {

// Passes each call to the store for its URL's scheme.
class Storage final : public ObjectStore {
 public:
  std::optional<std::string> Get(std::string_view url) override { return Route(url).Get(url); }
  std::optional<size_t> ReadAt(std::string_view url, int64_t offset,
                               std::span<char> into) override {
    return Route(url).ReadAt(url, offset, into);
  }
  RangeReader ReaderBeneath(std::string_view folder) override {
    return [this, folder = std::string(folder), beneath = Route(folder).ReaderBeneath(folder)](
               std::string_view url, int64_t offset, std::span<char> into) {
      return url.starts_with(folder) ? beneath(url, offset, into) : ReadAt(url, offset, into);
    };
  }
  std::optional<ObjectInfo> Stat(std::string_view url) override { return Route(url).Stat(url); }
  std::vector<ObjectInfo> List(std::string_view folder, std::string_view after) override {
    return Route(folder).List(folder, after);
  }
  void Put(std::string_view url, std::string_view bytes) override { Route(url).Put(url, bytes); }
  void Stage(std::string_view url, std::string_view bytes) override {
    Route(url).Stage(url, bytes);
  }
  void Flush(std::span<const std::string> urls) override {
    if (!urls.empty()) Route(urls.front()).Flush(urls);
  }
  PutOutcome PutIfAbsent(std::string_view url, std::string_view bytes) override {
    return Route(url).PutIfAbsent(url, bytes);
  }
  void Update(std::string_view url, const Change& change) override {
    Route(url).Update(url, change);
  }
  std::unique_ptr<Upload> StartUpload(std::string_view url) override {
    return Route(url).StartUpload(url);
  }
  void Delete(std::string_view url) override { Route(url).Delete(url); }
  size_t RequestsPerCore(std::string_view url) override { return Route(url).RequestsPerCore(url); }

 private:
  ObjectStore& Route(std::string_view url) {
    if (url.starts_with("file://")) return *local_;
    if (url.starts_with("s3://")) {
      std::call_once(s3_opened_, [this] { s3_ = OpenS3Store({}); });
      return *s3_;
    }
    throw Error(ErrorCode::kUnsupported, "cannot reach {}: this kind of storage is not supported",
                url)
        .WithHint("use a local folder or an s3:// URL");
  }

  std::unique_ptr<ObjectStore> local_ = OpenLocalStore();
  std::once_flag s3_opened_;
  std::unique_ptr<ObjectStore> s3_;
};

}  // namespace

std::unique_ptr<ObjectStore> OpenStorage() { return std::make_unique<Storage>(); }

}  // namespace tarn
