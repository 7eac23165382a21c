// Objects on S3, and on stores that speak its protocol and honour its conditional writes.
#include <aws/core/utils/HashingUtils.h>
#include <aws/core/utils/stream/PreallocatedStreamBuf.h>
#include <aws/s3/model/AbortMultipartUploadRequest.h>
#include <aws/s3/model/CompleteMultipartUploadRequest.h>
#include <aws/s3/model/CreateMultipartUploadRequest.h>
#include <aws/s3/model/DeleteObjectRequest.h>
#include <aws/s3/model/GetObjectRequest.h>
#include <aws/s3/model/HeadObjectRequest.h>
#include <aws/s3/model/ListObjectsV2Request.h>
#include <aws/s3/model/PutObjectRequest.h>
#include <aws/s3/model/UploadPartRequest.h>

#include <algorithm>
#include <iostream>

#include "base/ids.h"
#include "base/url.h"
#include "storage/s3_client.h"
#include "storage/stores.h"

namespace tarn {
namespace {

namespace model = Aws::S3::Model;
using Aws::Http::HttpResponseCode;
using Sdk = Aws::S3::S3Client;

constexpr size_t kPartSize = size_t{16} << 20;  // S3 takes 10,000 parts: 156 GiB
constexpr int kMaxUpdateAttempts = 30;
// Object metadata by which a conditional write recognises its own work.
constexpr const char* kWriteIdKey = "tarn-write-id";

std::string KeyOf(std::string_view url) {
  const std::string_view path = SplitUrl(url).path;
  // curl would resolve these, and so ask for another key, perhaps in another bucket.
  if (path.find("/./") != std::string_view::npos || path.find("/../") != std::string_view::npos ||
      path.ends_with("/.") || path.ends_with("/..")) {
    throw Error(ErrorCode::kStorage, "cannot reach {}: a part of its path is . or ..", url)
        .WithHint("write the path without them");
  }
  return std::string(path.substr(path.empty() ? 0 : 1));
}

// A request with no key acts on the bucket itself: it would list, create or delete it.
bool IsBucket(std::string_view url) { return SplitUrl(url).path.size() <= 1; }

template <typename Request>
Request RequestFor(std::string_view url) {
  if (IsBucket(url)) throw Error(ErrorCode::kStorage, "{} is a bucket, not an object", url);
  Request request;
  request.SetBucket(std::string(SplitUrl(url).authority));
  request.SetKey(KeyOf(url));
  return request;
}

// Sends `request` by `send` with `bytes`, uncopied, as its body.
template <typename Request, typename Send>
auto SendBody(const S3Client& client, Request& request, std::string_view bytes, const Send& send,
              bool* in_doubt) {
  using Aws::Utils::HashingUtils;
  // The SDK asks for a mutable buffer, and only reads it.
  auto* data =
      reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.empty() ? "" : bytes.data()));
  return client.Retry(
      [&](const Sdk& sdk) {
        Aws::Utils::Stream::PreallocatedStreamBuf buffer(data, bytes.size());
        const auto body = std::make_shared<std::iostream>(&buffer);
        request.SetContentMD5(HashingUtils::Base64Encode(HashingUtils::CalculateMD5(*body)));
        request.SetContentLength(static_cast<int64_t>(bytes.size()));
        request.SetContentType("application/octet-stream");
        request.SetBody(body);
        int64_t sent = 0;
        request.SetDataSentEventHandler([&](const auto*, int64_t count) { sent += count; });
        auto outcome = send(sdk);
        // When a kept connection dies unanswered, curl sends the request again and says nothing.
        if (in_doubt != nullptr && sent > std::ssize(bytes)) *in_doubt = true;
        return outcome;
      },
      in_doubt);
}

bool MeansAbsent(const Aws::S3::S3Error& error) {
  return error.GetResponseCode() == HttpResponseCode::NOT_FOUND &&
         error.GetErrorType() != Aws::S3::S3Errors::NO_SUCH_BUCKET;
}

// Some stores list times more finely than HEAD can tell them; both give whole seconds here.
int64_t ModifiedMs(const Aws::Utils::DateTime& time) { return time.Millis() / 1000 * 1000; }

std::string ReadBody(const model::GetObjectResult& result) {
  std::string bytes(result.GetContentLength(), '\0');
  result.GetBody().read(bytes.data(), std::ssize(bytes));
  bytes.resize(result.GetBody().gcount());
  // A reply in chunks states no length.
  return bytes.append(std::istreambuf_iterator<char>(result.GetBody()), {});
}

class S3Upload final : public Upload {
 public:
  S3Upload(ObjectStore& store, const S3Client& client, std::string_view url)
      : store_(store), client_(client), url_(url) {}
  S3Upload(const S3Upload&) = delete;
  S3Upload& operator=(const S3Upload&) = delete;

  ~S3Upload() override {
    if (upload_id_.empty()) return;
    // If this fails, the parts stay invisible until the bucket's lifecycle rules remove them.
    const auto request =
        RequestFor<model::AbortMultipartUploadRequest>(url_).WithUploadId(upload_id_);
    client_.Retry([&](const Sdk& sdk) { return sdk.AbortMultipartUpload(request); });
  }

  void Append(std::string_view bytes) override {
    while (!bytes.empty()) {
      if (part_.size() == kPartSize) SendPart();
      const std::string_view piece = bytes.substr(0, kPartSize - part_.size());
      part_ += piece;
      bytes.remove_prefix(piece.size());
    }
  }

  void Commit() override {
    if (upload_id_.empty()) {
      store_.Put(url_, part_);
      return;
    }
    SendPart();
    const auto request = RequestFor<model::CompleteMultipartUploadRequest>(url_)
                             .WithUploadId(upload_id_)
                             .WithMultipartUpload(sent_);
    bool in_doubt = false;
    const auto outcome = client_.Retry(
        [&](const Sdk& sdk) { return sdk.CompleteMultipartUpload(request); }, &in_doubt);
    if (!outcome.IsSuccess()) throw client_.Explain(outcome.GetError(), "write", url_, in_doubt);
    upload_id_.clear();
  }

 private:
  void Begin() {
    auto request = RequestFor<model::CreateMultipartUploadRequest>(url_);
    client_.Encrypt(request);
    const auto outcome =
        client_.Retry([&](const Sdk& sdk) { return sdk.CreateMultipartUpload(request); });
    if (!outcome.IsSuccess()) throw client_.Explain(outcome.GetError(), "write", url_);
    upload_id_ = outcome.GetResult().GetUploadId();
  }

  void SendPart() {
    if (upload_id_.empty()) Begin();
    const int number = static_cast<int>(sent_.GetParts().size()) + 1;
    auto request =
        RequestFor<model::UploadPartRequest>(url_).WithUploadId(upload_id_).WithPartNumber(number);
    const auto outcome = SendBody(
        client_, request, part_, [&](const Sdk& sdk) { return sdk.UploadPart(request); }, nullptr);
    if (!outcome.IsSuccess()) throw client_.Explain(outcome.GetError(), "write", url_);
    sent_.AddParts(
        model::CompletedPart().WithPartNumber(number).WithETag(outcome.GetResult().GetETag()));
    part_.clear();
  }

  ObjectStore& store_;
  const S3Client& client_;
  std::string url_;
  std::string upload_id_;  // empty until the object outgrows one part
  std::string part_;
  model::CompletedMultipartUpload sent_;
};

class S3Store final : public ObjectStore {
 public:
  explicit S3Store(const S3Settings& settings) : client_(settings) {}

  std::optional<std::string> Get(std::string_view url) override {
    const auto object = GetObject(url);
    return object ? std::optional(ReadBody(*object)) : std::nullopt;
  }

  std::optional<size_t> ReadAt(std::string_view url, int64_t offset,
                               std::span<char> into) override {
    if (IsBucket(url)) return std::nullopt;
    if (offset < 0) throw Error(ErrorCode::kStorage, "cannot read {} from offset {}", url, offset);
    auto request = RequestFor<model::GetObjectRequest>(url);
    request.SetRange(
        fmt::format("bytes={}-{}", offset, offset + std::max<size_t>(into.size(), 1) - 1));
    const auto outcome = client_.Retry([&](const Sdk& sdk) { return sdk.GetObject(request); });
    if (!outcome.IsSuccess()) {
      const Aws::S3::S3Error& error = outcome.GetError();
      if (error.GetResponseCode() == HttpResponseCode::REQUESTED_RANGE_NOT_SATISFIABLE) return 0;
      if (MeansAbsent(error)) return std::nullopt;
      throw client_.Explain(error, "read", url);
    }
    std::iostream& body = outcome.GetResult().GetBody();
    if (outcome.GetResult().GetContentRange().empty()) body.ignore(offset);  // HTTP may send it all
    return body.read(into.data(), std::ssize(into)).gcount();
  }

  std::optional<ObjectInfo> Stat(std::string_view url) override {
    const auto head = HeadObject(url);
    if (!head) return std::nullopt;
    return ObjectInfo{.name = std::string(BaseName(url)),
                      .size = head->GetContentLength(),
                      .modified_ms = ModifiedMs(head->GetLastModified()),
                      .tag = head->GetETag()};
  }

  std::vector<ObjectInfo> List(std::string_view folder, std::string_view after) override {
    const std::string prefix = KeyOf(folder).empty() ? "" : KeyOf(folder) + '/';
    model::ListObjectsV2Request request;
    request.SetBucket(std::string(SplitUrl(folder).authority));
    request.SetPrefix(prefix);
    request.SetDelimiter("/");
    request.SetEncodingType(model::EncodingType::url);  // XML cannot carry every key
    if (!after.empty()) request.SetStartAfter(prefix + std::string(after));
    std::vector<ObjectInfo> objects;
    while (true) {
      const auto outcome =
          client_.Retry([&](const Sdk& sdk) { return sdk.ListObjectsV2(request); });
      if (!outcome.IsSuccess()) throw client_.Explain(outcome.GetError(), "list", folder);
      const model::ListObjectsV2Result& page = outcome.GetResult();
      const std::string& next = page.GetNextContinuationToken();
      // The SDK reads any reply at all, such as a proxy's welcome page, as an empty listing.
      if (page.GetName().empty() ||
          (page.GetIsTruncated() && (next.empty() || next == request.GetContinuationToken()))) {
        throw Error(ErrorCode::kStorage, "cannot list {}: the reply is not an S3 listing", folder)
            .WithHint("check that AWS_ENDPOINT_URL names an S3 server");
      }
      AddPage(page, prefix, objects);
      if (!page.GetIsTruncated()) break;
      request.SetContinuationToken(next);
    }
    // S3 orders a folder by its name and a slash. This also drops the marker of `folder` itself.
    std::erase_if(objects, [&](const ObjectInfo& object) { return object.name <= after; });
    std::ranges::stable_sort(objects, {}, &ObjectInfo::name);
    return objects;
  }

  void Put(std::string_view url, std::string_view bytes) override {
    auto request = RequestFor<model::PutObjectRequest>(url);
    bool in_doubt = false;
    const auto outcome = PutObject(request, bytes, in_doubt);
    if (!outcome.IsSuccess()) throw client_.Explain(outcome.GetError(), "write", url, in_doubt);
  }

  PutOutcome PutIfAbsent(std::string_view url, std::string_view bytes) override {
    // Nothing replaces what was put this way, so another's object shows that this one never landed.
    const bool written = PutIf(url, bytes, std::nullopt) == Conditional::kWritten;
    return written ? PutOutcome::kCreated : PutOutcome::kAlreadyExists;
  }

  void Update(std::string_view url, const Change& change) override {
    for (int attempt = 0; attempt < kMaxUpdateAttempts; ++attempt) {
      const auto old = GetObject(url);
      const auto bytes = change(old ? std::optional(ReadBody(*old)) : std::nullopt);
      if (!bytes) return;
      const Conditional result =
          PutIf(url, *bytes, old ? std::optional(old->GetETag()) : std::nullopt);
      if (result == Conditional::kWritten) return;
      if (result == Conditional::kRefusedOrReplaced) throw LostReply(url, "it has changed since");
      client_.BackOff(attempt / 4);
    }
    throw Error(ErrorCode::kStorage, "cannot update {}: other writers keep changing it", url)
        .WithHint("try again");
  }

  std::unique_ptr<Upload> StartUpload(std::string_view url) override {
    return std::make_unique<S3Upload>(*this, client_, url);
  }

  void Delete(std::string_view url) override {
    if (IsBucket(url)) return;
    const auto request = RequestFor<model::DeleteObjectRequest>(url);
    bool in_doubt = false;
    const auto outcome =
        client_.Retry([&](const Sdk& sdk) { return sdk.DeleteObject(request); }, &in_doubt);
    if (outcome.IsSuccess() || MeansAbsent(outcome.GetError())) return;
    throw client_.Explain(outcome.GetError(), "delete", url, in_doubt);
  }

  size_t RequestsPerCore(std::string_view /*url*/) override { return kS3RequestsPerCore; }

 private:
  enum class Conditional : uint8_t { kWritten, kRefused, kRefusedOrReplaced };

  static Error LostReply(std::string_view url, std::string_view reason) {
    return {ErrorCode::kOutcomeUnknown,
            "cannot tell whether {} was written: a reply was lost, and {}", url, reason};
  }

  static void AddPage(const model::ListObjectsV2Result& page, std::string_view prefix,
                      std::vector<ObjectInfo>& objects) {
    const auto name_of = [&](const std::string& key) {
      const bool encoded = page.GetEncodingType() == model::EncodingType::url;
      std::string name = encoded ? Aws::Utils::StringUtils::URLDecode(key.c_str()) : key;
      if (name.ends_with('/')) name.pop_back();
      return name.erase(0, prefix.size());
    };
    for (const model::Object& object : page.GetContents()) {
      objects.push_back({.name = name_of(object.GetKey()),
                         .size = object.GetSize(),
                         .modified_ms = ModifiedMs(object.GetLastModified()),
                         .tag = object.GetETag()});
    }
    for (const model::CommonPrefix& folder : page.GetCommonPrefixes()) {
      objects.push_back({.name = name_of(folder.GetPrefix()), .is_folder = true});
    }
  }

  std::optional<model::GetObjectResult> GetObject(std::string_view url) const {
    if (IsBucket(url)) return std::nullopt;
    const auto request = RequestFor<model::GetObjectRequest>(url);
    auto outcome = client_.Retry([&](const Sdk& sdk) { return sdk.GetObject(request); });
    if (outcome.IsSuccess()) return outcome.GetResultWithOwnership();
    if (MeansAbsent(outcome.GetError())) return std::nullopt;
    throw client_.Explain(outcome.GetError(), "read", url);
  }

  std::optional<model::HeadObjectResult> HeadObject(std::string_view url) const {
    if (IsBucket(url)) return std::nullopt;
    const auto request = RequestFor<model::HeadObjectRequest>(url);
    auto outcome = client_.Retry([&](const Sdk& sdk) { return sdk.HeadObject(request); });
    if (outcome.IsSuccess()) return outcome.GetResultWithOwnership();
    if (MeansAbsent(outcome.GetError())) return std::nullopt;
    throw client_.Explain(outcome.GetError(), "look at", url);
  }

  model::PutObjectOutcome PutObject(model::PutObjectRequest& request, std::string_view bytes,
                                    bool& in_doubt) const {
    client_.Encrypt(request);
    return SendBody(
        client_, request, bytes, [&](const Sdk& sdk) { return sdk.PutObject(request); }, &in_doubt);
  }

  // Writes only if the object has `etag`, or without one, only if it is absent.
  Conditional PutIf(std::string_view url, std::string_view bytes,
                    const std::optional<std::string>& etag) const {
    const std::string write_id = RandomUuid();
    auto request = RequestFor<model::PutObjectRequest>(url).AddMetadata(kWriteIdKey, write_id);
    etag ? request.SetIfMatch(*etag) : request.SetIfNoneMatch("*");
    bool in_doubt = false;
    const auto outcome = PutObject(request, bytes, in_doubt);
    if (outcome.IsSuccess()) return Conditional::kWritten;
    const Aws::S3::S3Error& error = outcome.GetError();
    if (error.GetResponseCode() != HttpResponseCode::PRECONDITION_FAILED &&
        !(etag && MeansAbsent(error))) {
      throw client_.Explain(error, "write", url, in_doubt);
    }
    // The object in the way may be this call's own, even from an attempt that left no trace here.
    const std::optional<std::string> in_the_way = WriteIdOf(url);
    if (in_the_way == write_id) return Conditional::kWritten;
    if (!in_doubt) return Conditional::kRefused;
    if (!in_the_way) throw LostReply(url, "it has been deleted since");
    return Conditional::kRefusedOrReplaced;
  }

  // Returns nullopt if the object is absent.
  std::optional<std::string> WriteIdOf(std::string_view url) const {
    std::optional<model::HeadObjectResult> head;
    try {
      head = HeadObject(url);
    } catch (const Error& error) {
      throw LostReply(url, error.message()).WithHint(error.hint());
    }
    if (!head) return std::nullopt;
    const auto found = head->GetMetadata().find(kWriteIdKey);
    return found == head->GetMetadata().end() ? "" : found->second;
  }

  S3Client client_;
};

}  // namespace

std::unique_ptr<ObjectStore> OpenS3Store(const S3Settings& settings) {
  return std::make_unique<S3Store>(settings);
}

}  // namespace tarn
