// Storage for tests: a scratch folder, and a store that fails on request.
#pragma once
#include <cstdint>
#include <filesystem>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>

#include "storage/object_store.h"

namespace tarn {

// A new, empty local folder, which removes itself.
class TempFolder {
 public:
  explicit TempFolder(const std::filesystem::path& parent = std::filesystem::temp_directory_path());
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  std::string url() const { return "file://" + path_; }
  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

enum class Fault : uint8_t {
  kBefore,  // throws kStorage, with no effect
  kAfter,   // takes effect, then throws kOutcomeUnknown; a read throws kStorage
  kCrash,   // this and every later call fails, as after kill -9
};

// Counts the calls that it passes on, and fails the chosen one. An upload's Commit is a call too.
class FaultyStore final : public ObjectStore {
 public:
  using Fault = tarn::Fault;

  explicit FaultyStore(ObjectStore& inner) : inner_(inner) {}

  int64_t calls() const;
  // The next call is number 0.
  void FailAt(int64_t call, Fault fault);
  // Cancels the fault, whether or not it has struck.
  void Heal();

  // Runs before each call, on the caller's thread, with a method name such as "PutIfAbsent".
  std::function<void(std::string_view method, std::string_view url)> before_call;

  std::optional<std::string> Get(std::string_view url) override;
  std::optional<size_t> ReadAt(std::string_view url, int64_t offset, std::span<char> into) override;
  std::optional<ObjectInfo> Stat(std::string_view url) override;
  std::vector<ObjectInfo> List(std::string_view folder, std::string_view after) override;
  void Put(std::string_view url, std::string_view bytes) override;
  void Stage(std::string_view url, std::string_view bytes) override;
  void Flush(std::span<const std::string> urls) override;
  PutOutcome PutIfAbsent(std::string_view url, std::string_view bytes) override;
  void Update(std::string_view url, const Change& change) override;
  std::unique_ptr<Upload> StartUpload(std::string_view url) override;
  void Delete(std::string_view url) override;
  size_t RequestsPerCore(std::string_view url) override { return inner_.RequestsPerCore(url); }

 private:
  class FaultyUpload;

  // Counts a call, and returns its fault if it has one.
  std::optional<Fault> Enter(std::string_view method, std::string_view url);
  void Read(std::string_view method, std::string_view url);
  void Write(std::string_view method, std::string_view url, const std::function<void()>& write);

  ObjectStore& inner_;
  mutable std::mutex mutex_;
  int64_t calls_ = 0;
  int64_t failing_call_ = 0;
  std::optional<Fault> fault_;
};

}  // namespace tarn
