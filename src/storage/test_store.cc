#include "storage/test_store.h"

#include <filesystem>

#include "base/error.h"
#include "base/ids.h"

namespace tarn {
namespace {

Error Injected(ErrorCode code, std::string_view method, std::string_view url) {
  return {code, "injected fault in {} of {}", method, url};
}

}  // namespace

TempFolder::TempFolder(const std::filesystem::path& parent)
    : path_(parent / fmt::format("tarn-test-{:x}", RandomId())) {
  std::filesystem::create_directory(path_);
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

class FaultyStore::FaultyUpload final : public Upload {
 public:
  FaultyUpload(FaultyStore& store, std::string_view url)
      : store_(store), url_(url), inner_(store.inner_.StartUpload(url)) {}

  void Append(std::string_view bytes) override { inner_->Append(bytes); }
  void Commit() override {
    store_.Write("Commit", url_, [&] { inner_->Commit(); });
  }

 private:
  FaultyStore& store_;
  std::string url_;
  std::unique_ptr<Upload> inner_;
};

int64_t FaultyStore::calls() const {
  const std::scoped_lock lock(mutex_);
  return calls_;
}

void FaultyStore::FailAt(int64_t call, Fault fault) {
  const std::scoped_lock lock(mutex_);
  failing_call_ = calls_ + call;
  fault_ = fault;
}

void FaultyStore::Heal() {
  const std::scoped_lock lock(mutex_);
  fault_.reset();
}

std::optional<Fault> FaultyStore::Enter(std::string_view method, std::string_view url) {
  if (before_call) before_call(method, url);
  const std::scoped_lock lock(mutex_);
  const int64_t call = calls_++;
  const bool fails = fault_ == Fault::kCrash ? call >= failing_call_ : call == failing_call_;
  return fails ? fault_ : std::nullopt;
}

void FaultyStore::Read(std::string_view method, std::string_view url) {
  if (Enter(method, url)) throw Injected(ErrorCode::kStorage, method, url);
}

void FaultyStore::Write(std::string_view method, std::string_view url,
                        const std::function<void()>& write) {
  const std::optional<Fault> fault = Enter(method, url);
  if (fault && fault != Fault::kAfter) throw Injected(ErrorCode::kStorage, method, url);
  write();
  if (fault) throw Injected(ErrorCode::kOutcomeUnknown, method, url);
}

std::optional<std::string> FaultyStore::Get(std::string_view url) {
  Read("Get", url);
  return inner_.Get(url);
}

std::optional<size_t> FaultyStore::ReadAt(std::string_view url, int64_t offset,
                                          std::span<char> into) {
  Read("ReadAt", url);
  return inner_.ReadAt(url, offset, into);
}

std::optional<ObjectInfo> FaultyStore::Stat(std::string_view url) {
  Read("Stat", url);
  return inner_.Stat(url);
}

std::vector<ObjectInfo> FaultyStore::List(std::string_view folder, std::string_view after) {
  Read("List", folder);
  return inner_.List(folder, after);
}

void FaultyStore::Put(std::string_view url, std::string_view bytes) {
  Write("Put", url, [&] { inner_.Put(url, bytes); });
}

void FaultyStore::Stage(std::string_view url, std::string_view bytes) {
  Write("Stage", url, [&] { inner_.Stage(url, bytes); });
}

void FaultyStore::Flush(std::span<const std::string> urls) {
  Write("Flush", "", [&] { inner_.Flush(urls); });
}

PutOutcome FaultyStore::PutIfAbsent(std::string_view url, std::string_view bytes) {
  PutOutcome outcome{};
  Write("PutIfAbsent", url, [&] { outcome = inner_.PutIfAbsent(url, bytes); });
  return outcome;
}

void FaultyStore::Update(std::string_view url, const Change& change) {
  Write("Update", url, [&] { inner_.Update(url, change); });
}

std::unique_ptr<Upload> FaultyStore::StartUpload(std::string_view url) {
  Read("StartUpload", url);  // changes nothing yet
  return std::make_unique<FaultyUpload>(*this, url);
}

void FaultyStore::Delete(std::string_view url) {
  Write("Delete", url, [&] { inner_.Delete(url); });
}

}  // namespace tarn
