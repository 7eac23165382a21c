#include "storage/cloud_store.h"

#include <algorithm>
#include <array>

#include "base/ids.h"
#include "base/url.h"

namespace tarn {
namespace {

constexpr size_t kPartSize = size_t{16} << 20;  // S3 takes 10,000 parts: 156 GiB
constexpr int kMaxUpdateAttempts = 30;

// A request with no key acts on the bucket itself: it would list, create or delete it.
bool IsBucket(std::string_view url) { return SplitUrl(url).path.size() <= 1; }

Address ObjectAt(std::string_view url) {
  if (IsBucket(url)) throw Error(ErrorCode::kStorage, "{} is a bucket, not an object", url);
  return AddressOf(url);
}

// Some stores list times more finely than they describe them; both give whole seconds here.
ObjectInfo Named(ObjectInfo object, std::string_view name) {
  object.name = name;
  object.modified_ms = object.modified_ms / 1000 * 1000;
  return object;
}

Error LostReply(std::string_view url, std::string_view reason) {
  return {ErrorCode::kOutcomeUnknown,
          "cannot tell whether {} was written: a reply was lost, and {}", url, reason};
}

class CloudUpload final : public Upload {
 public:
  CloudUpload(ObjectStore& store, CloudRequests& requests, const Patience& patience,
              std::string_view url)
      : store_(store), requests_(requests), patience_(patience), url_(url) {}

  void Append(std::string_view bytes) override {
    while (!bytes.empty()) {
      if (part_.size() == kPartSize) SendPart();
      const std::string_view piece = bytes.substr(0, kPartSize - part_.size());
      part_ += piece;
      bytes.remove_prefix(piece.size());
    }
  }

  void Commit() override {
    if (!parts_) {
      store_.Put(url_, part_);
      return;
    }
    SendPart();
    if (const auto failure = Retry(patience_, [&] { parts_->Finish(); })) {
      throw failure->OfWrite("write", url_);
    }
  }

 private:
  void SendPart() {
    const auto failure = Retry(patience_, [&] {
      if (!parts_) parts_ = requests_.StartParts(ObjectAt(url_));
      parts_->Send(part_);
    });
    if (failure) throw failure->OfRead("write", url_);  // a part changes nothing that can be seen
    part_.clear();
  }

  ObjectStore& store_;
  CloudRequests& requests_;
  Patience patience_;
  std::string url_;
  std::unique_ptr<CloudRequests::Parts> parts_;  // null until the object outgrows one part
  std::string part_;
};

class CloudStore final : public ObjectStore {
 public:
  CloudStore(std::unique_ptr<CloudRequests> requests, const Patience& patience)
      : requests_(std::move(requests)), patience_(patience) {}

  std::optional<std::string> Get(std::string_view url) override {
    auto contents = Look("read", url, &CloudRequests::Get);
    return contents ? std::optional(std::move(contents->bytes)) : std::nullopt;
  }

  std::optional<size_t> ReadAt(std::string_view url, int64_t offset,
                               std::span<char> into) override {
    if (IsBucket(url)) return std::nullopt;
    if (offset < 0) throw Error(ErrorCode::kStorage, "cannot read {} from offset {}", url, offset);
    std::array<char, 1> spare{};  // HTTP has no empty range
    size_t count = 0;
    const auto failure = Retry(patience_, [&] {
      count = requests_->ReadAt(AddressOf(url), offset, into.empty() ? spare : into);
    });
    if (!failure || failure->kind == RequestFailure::kPastEnd) return std::min(count, into.size());
    if (failure->kind == RequestFailure::kAbsent) return std::nullopt;
    throw failure->OfRead("read", url);
  }

  std::optional<ObjectInfo> Stat(std::string_view url) override {
    const auto description = Look("look at", url, &CloudRequests::Describe);
    return description ? std::optional(Named(description->info, BaseName(url))) : std::nullopt;
  }

  std::vector<ObjectInfo> List(std::string_view folder, std::string_view after) override {
    Address address = AddressOf(folder);
    if (!address.key.empty()) address.key += '/';
    const std::string start = after.empty() ? "" : address.key + std::string(after);
    std::vector<ObjectInfo> objects;
    CloudRequests::Page page;
    do {
      const std::string token = page.next;
      if (const auto failure =
              Retry(patience_, [&] { page = requests_->List(address, start, token); })) {
        throw failure->OfRead("list", folder);
      }
      if (!token.empty() && page.next == token) {
        throw Error(ErrorCode::kStorage, "cannot list {}: the listing never ends", folder);
      }
      for (const ObjectInfo& object : page.objects) {
        std::string_view name = object.name;
        if (name.ends_with('/')) name.remove_suffix(1);
        name.remove_prefix(std::min(address.key.size(), name.size()));
        // This also drops the marker of `folder` itself.
        if (name > after) objects.push_back(Named(object, name));
      }
    } while (!page.next.empty());
    // A cloud orders a folder by its name and a slash, and may list it beside its marker.
    std::ranges::sort(objects, {}, [](const auto& o) { return std::tie(o.name, o.is_folder); });
    objects.erase(std::ranges::unique(objects).begin(), objects.end());
    return objects;
  }

  void Put(std::string_view url, std::string_view bytes) override {
    const Address object = ObjectAt(url);
    if (const auto failure = Retry(patience_, [&] { requests_->Put(object, bytes, nullptr); })) {
      throw failure->OfWrite("write", url);
    }
  }

  PutOutcome PutIfAbsent(std::string_view url, std::string_view bytes) override {
    // Nothing replaces what was put this way, so another's object shows that this one never landed.
    const bool written = PutIf(url, bytes, std::nullopt) == Conditional::kWritten;
    return written ? PutOutcome::kCreated : PutOutcome::kAlreadyExists;
  }

  void Update(std::string_view url, const Change& change) override {
    for (int attempt = 0; attempt < kMaxUpdateAttempts; ++attempt) {
      const auto old = Look("read", url, &CloudRequests::Get);
      const auto bytes = change(old ? std::optional(old->bytes) : std::nullopt);
      if (!bytes) return;
      const Conditional result = PutIf(url, *bytes, old ? std::optional(old->tag) : std::nullopt);
      if (result == Conditional::kWritten) return;
      if (result == Conditional::kRefusedOrReplaced) throw LostReply(url, "it has changed since");
      BackOff(patience_, attempt / 4);
    }
    throw Error(ErrorCode::kStorage, "cannot update {}: other writers keep changing it", url)
        .WithHint("try again");
  }

  std::unique_ptr<Upload> StartUpload(std::string_view url) override {
    return std::make_unique<CloudUpload>(*this, *requests_, patience_, url);
  }

  void Delete(std::string_view url) override {
    if (IsBucket(url)) return;
    const auto failure = Retry(patience_, [&] { requests_->Delete(AddressOf(url)); });
    if (failure && failure->kind != RequestFailure::kAbsent) throw failure->OfWrite("delete", url);
  }

  size_t RequestsPerCore(std::string_view /*url*/) override { return kCloudRequestsPerCore; }

 private:
  enum class Conditional : uint8_t { kWritten, kRefused, kRefusedOrReplaced };

  // Returns nullopt if the object is absent.
  template <typename Result>
  std::optional<Result> Look(std::string_view verb, std::string_view url,
                             Result (CloudRequests::*request)(const Address&)) const {
    if (IsBucket(url)) return std::nullopt;
    std::optional<Result> result;
    const auto failure = Retry(patience_, [&] { result = (*requests_.*request)(AddressOf(url)); });
    if (failure && failure->kind != RequestFailure::kAbsent) throw failure->OfRead(verb, url);
    return result;
  }

  // Writes only if the object has `tag`, or without one, only if it is absent.
  Conditional PutIf(std::string_view url, std::string_view bytes,
                    const std::optional<std::string>& tag) const {
    const Address object = ObjectAt(url);
    const CloudRequests::Condition condition{.tag = tag, .write_id = RandomUuid()};
    const auto failure = Retry(patience_, [&] { requests_->Put(object, bytes, &condition); });
    if (!failure) return Conditional::kWritten;
    if (failure->kind != RequestFailure::kUnmet &&
        !(tag && failure->kind == RequestFailure::kAbsent)) {
      throw failure->OfWrite("write", url);
    }
    // The object in the way may be this call's own, even from an attempt that left no trace here.
    std::optional<CloudRequests::Description> in_the_way;
    try {
      in_the_way = Look("look at", url, &CloudRequests::Describe);
    } catch (const Error& error) {
      throw LostReply(url, error.message()).WithHint(error.hint());
    }
    if (in_the_way && in_the_way->write_id == condition.write_id) return Conditional::kWritten;
    if (!failure->in_doubt) return Conditional::kRefused;
    if (!in_the_way) throw LostReply(url, "it has been deleted since");
    return Conditional::kRefusedOrReplaced;
  }

  std::unique_ptr<CloudRequests> requests_;
  Patience patience_;
};

}  // namespace

Address AddressOf(std::string_view url) {
  const UrlParts parts = SplitUrl(url);
  const std::string_view path = parts.path;
  // curl would resolve these, and so ask for another key, perhaps in another bucket.
  if (path.find("/./") != std::string_view::npos || path.find("/../") != std::string_view::npos ||
      path.ends_with("/.") || path.ends_with("/..")) {
    throw Error(ErrorCode::kStorage, "cannot reach {}: a part of its path is . or ..", url)
        .WithHint("write the path without them");
  }
  return {.bucket = std::string(parts.authority),
          .key = std::string(path.substr(path.empty() ? 0 : 1))};
}

std::unique_ptr<ObjectStore> OpenCloudStore(std::unique_ptr<CloudRequests> requests,
                                            const Patience& patience) {
  return std::make_unique<CloudStore>(std::move(requests), patience);
}

}  // namespace tarn
