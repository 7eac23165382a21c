// The route by which every byte reaches or leaves storage.
#pragma once
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tarn {

struct ObjectInfo {
  std::string name;  // the last part of its URL
  int64_t size = 0;
  int64_t modified_ms = 0;
  // Changes when the object is replaced, even within one tick of `modified_ms`. Stat and List
  // agree.
  std::string tag;
  bool is_folder = false;

  bool operator==(const ObjectInfo&) const = default;
};

enum class PutOutcome : uint8_t { kCreated, kAlreadyExists };

// An object too large to hold in memory. It appears, whole, at Commit; dropped before that, it
// leaves nothing.
class Upload {
 public:
  virtual ~Upload() = default;
  virtual void Append(std::string_view bytes) = 0;
  virtual void Commit() = 0;
};

// URLs are in the stored form of base/url.h. Implementations are safe to share between threads.
//
// Only an absent object gives nullopt; any other failure throws kStorage, naming the URL. A write
// publishes all of its bytes or none, makes any missing folders, and is durable when it returns.
// It throws kOutcomeUnknown if it may have landed.
class ObjectStore {
 public:
  virtual ~ObjectStore() = default;

  virtual std::optional<std::string> Get(std::string_view url) = 0;

  // Fills `into` from `offset` in one request, and returns the number of bytes read, which is
  // smaller only where the object ends first.
  virtual std::optional<size_t> ReadAt(std::string_view url, int64_t offset,
                                       std::span<char> into) = 0;

  // Returns a ReadAt that spends less on each object beneath `folder`. It is for one thread and a
  // short while, as it may go on reading a folder that has been moved.
  using RangeReader =
      std::function<std::optional<size_t>(std::string_view url, int64_t, std::span<char>)>;
  virtual RangeReader ReaderBeneath(std::string_view /*folder*/) {
    return std::bind_front(&ObjectStore::ReadAt, this);
  }

  // A folder counts as absent.
  virtual std::optional<ObjectInfo> Stat(std::string_view url) = 0;

  // What lies directly in `folder` with a name greater than `after`, sorted by name. An absent
  // folder is empty.
  virtual std::vector<ObjectInfo> List(std::string_view folder, std::string_view after) = 0;

  virtual void Put(std::string_view url, std::string_view bytes) = 0;

  // Writes an object under a new name that nothing references yet. On local disk that saves most of
  // the cost, as it need not be whole after a failure, nor durable until Flush has named it.
  virtual void Stage(std::string_view url, std::string_view bytes) { Put(url, bytes); }
  // `urls` are all in one store.
  virtual void Flush(std::span<const std::string> /*urls*/) {}

  // Among racing callers at most one sees kCreated, which is what orders commits.
  [[nodiscard]] virtual PutOutcome PutIfAbsent(std::string_view url, std::string_view bytes) = 0;

  // Replaces a small object by what `change` makes of it, unless that is nullopt, with no other
  // Update in between. `change` may be called more than once.
  using Change = std::function<std::optional<std::string>(const std::optional<std::string>& old)>;
  virtual void Update(std::string_view url, const Change& change) = 0;

  virtual std::unique_ptr<Upload> StartUpload(std::string_view url) = 0;

  // Deleting an absent object succeeds.
  virtual void Delete(std::string_view url) = 0;

  // How many requests one core should keep in flight for this URL: 1 on local disk.
  virtual size_t RequestsPerCore(std::string_view url) = 0;
};

// The store that serves every scheme that Tarn knows, each with the settings that its own tools
// take from the environment. Nothing remote is set up until a URL needs it.
std::unique_ptr<ObjectStore> OpenStorage();

}  // namespace tarn
