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

#include <iostream>

#include "storage/cloud_store.h"
#include "storage/s3_client.h"
#include "storage/stores.h"

namespace tarn {
namespace {

namespace model = Aws::S3::Model;

constexpr const char* kWriteIdKey = "tarn-write-id";

template <typename Request>
Request RequestFor(const Address& object) {
  Request request;
  request.SetBucket(object.bucket);
  request.SetKey(object.key);
  return request;
}

template <typename Outcome>
auto ResultOf(const S3Client& client, const Address& address, Outcome outcome) {
  if (!outcome.IsSuccess()) throw client.FailureOf(outcome.GetError(), address.bucket);
  return outcome.GetResultWithOwnership();
}

// Sends `request` by `send` with `bytes`, uncopied, as its body.
template <typename Request, typename Send>
auto SendBody(const S3Client& client, Request& request, std::string_view bytes, const Send& send) {
  using Aws::Utils::HashingUtils;
  // The SDK asks for a mutable buffer, and only reads it.
  auto* data =
      reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.empty() ? "" : bytes.data()));
  Aws::Utils::Stream::PreallocatedStreamBuf buffer(data, bytes.size());
  const auto body = std::make_shared<std::iostream>(&buffer);
  request.SetContentMD5(HashingUtils::Base64Encode(HashingUtils::CalculateMD5(*body)));
  request.SetContentLength(static_cast<int64_t>(bytes.size()));
  request.SetContentType("application/octet-stream");
  request.SetBody(body);
  int64_t sent = 0;
  request.SetDataSentEventHandler([&](const auto*, int64_t count) { sent += count; });
  auto outcome = send();
  if (outcome.IsSuccess()) return outcome.GetResultWithOwnership();
  RequestFailure failure = client.FailureOf(outcome.GetError(), request.GetBucket());
  // When a kept connection dies unanswered, curl sends the request again and says nothing.
  if (sent > std::ssize(bytes)) failure.in_doubt = true;
  throw std::move(failure);
}

std::string ReadBody(const model::GetObjectResult& result) {
  std::string bytes(result.GetContentLength(), '\0');
  result.GetBody().read(bytes.data(), std::ssize(bytes));
  bytes.resize(result.GetBody().gcount());
  // A reply in chunks states no length.
  return bytes.append(std::istreambuf_iterator<char>(result.GetBody()), {});
}

class MultipartUpload final : public CloudRequests::Parts {
 public:
  MultipartUpload(const S3Client& client, Address object)
      : client_(client), object_(std::move(object)) {
    auto request = RequestFor<model::CreateMultipartUploadRequest>(object_);
    client_.Encrypt(request);
    id_ = ResultOf(client_, object_, client_.sdk().CreateMultipartUpload(request)).GetUploadId();
  }
  MultipartUpload(const MultipartUpload&) = delete;
  MultipartUpload& operator=(const MultipartUpload&) = delete;

  ~MultipartUpload() override {
    if (id_.empty()) return;
    // If this fails, the parts stay invisible until the bucket's lifecycle rules remove them.
    client_.sdk().AbortMultipartUpload(
        RequestFor<model::AbortMultipartUploadRequest>(object_).WithUploadId(id_));
  }

  void Send(std::string_view part) override {
    const int number = static_cast<int>(sent_.GetParts().size()) + 1;
    auto request =
        RequestFor<model::UploadPartRequest>(object_).WithUploadId(id_).WithPartNumber(number);
    const auto result =
        SendBody(client_, request, part, [&] { return client_.sdk().UploadPart(request); });
    sent_.AddParts(model::CompletedPart().WithPartNumber(number).WithETag(result.GetETag()));
  }

  void Finish() override {
    const auto request = RequestFor<model::CompleteMultipartUploadRequest>(object_)
                             .WithUploadId(id_)
                             .WithMultipartUpload(sent_);
    ResultOf(client_, object_, client_.sdk().CompleteMultipartUpload(request));
    id_.clear();
  }

 private:
  const S3Client& client_;
  Address object_;
  std::string id_;  // empty once it is finished
  model::CompletedMultipartUpload sent_;
};

class S3Requests final : public CloudRequests {
 public:
  explicit S3Requests(const S3Settings& settings) : client_(settings) {}

  Contents Get(const Address& object) override {
    const auto request = RequestFor<model::GetObjectRequest>(object);
    const auto result = ResultOf(client_, object, client_.sdk().GetObject(request));
    return {.bytes = ReadBody(result), .tag = result.GetETag()};
  }

  size_t ReadAt(const Address& object, int64_t offset, std::span<char> into) override {
    auto request = RequestFor<model::GetObjectRequest>(object);
    request.SetRange(fmt::format("bytes={}-{}", offset, offset + into.size() - 1));
    const auto result = ResultOf(client_, object, client_.sdk().GetObject(request));
    if (result.GetContentRange().empty()) result.GetBody().ignore(offset);  // HTTP may send it all
    return result.GetBody().read(into.data(), std::ssize(into)).gcount();
  }

  Description Describe(const Address& object) override {
    const auto request = RequestFor<model::HeadObjectRequest>(object);
    const auto head = ResultOf(client_, object, client_.sdk().HeadObject(request));
    const auto write_id = head.GetMetadata().find(kWriteIdKey);
    return {.info = {.size = head.GetContentLength(),
                     .modified_ms = head.GetLastModified().Millis(),
                     .tag = head.GetETag()},
            .write_id = write_id == head.GetMetadata().end() ? "" : write_id->second};
  }

  Page List(const Address& folder, const std::string& after, const std::string& token) override {
    model::ListObjectsV2Request request;
    request.SetBucket(folder.bucket);
    request.SetPrefix(folder.key);
    request.SetDelimiter("/");
    request.SetEncodingType(model::EncodingType::url);  // XML cannot carry every key
    if (!after.empty()) request.SetStartAfter(after);
    if (!token.empty()) request.SetContinuationToken(token);
    return PageOf(ResultOf(client_, folder, client_.sdk().ListObjectsV2(request)));
  }

  void Put(const Address& object, std::string_view bytes, const Condition* condition) override {
    auto request = RequestFor<model::PutObjectRequest>(object);
    client_.Encrypt(request);
    if (condition != nullptr) {
      request.AddMetadata(kWriteIdKey, condition->write_id);
      condition->tag ? request.SetIfMatch(*condition->tag) : request.SetIfNoneMatch("*");
    }
    SendBody(client_, request, bytes, [&] { return client_.sdk().PutObject(request); });
  }

  std::unique_ptr<Parts> StartParts(const Address& object) override {
    return std::make_unique<MultipartUpload>(client_, object);
  }

  void Delete(const Address& object) override {
    ResultOf(client_, object,
             client_.sdk().DeleteObject(RequestFor<model::DeleteObjectRequest>(object)));
  }

 private:
  static Page PageOf(const model::ListObjectsV2Result& reply) {
    Page page{.next = reply.GetIsTruncated() ? reply.GetNextContinuationToken() : ""};
    // The SDK reads any reply at all, such as a proxy's welcome page, as an empty listing.
    if (reply.GetName().empty() || (reply.GetIsTruncated() && page.next.empty())) {
      throw RequestFailure(RequestFailure::kLasting, "the reply is not an S3 listing",
                           "check that AWS_ENDPOINT_URL names an S3 server");
    }
    const auto name_of = [&](const std::string& key) {
      const bool encoded = reply.GetEncodingType() == model::EncodingType::url;
      return encoded ? Aws::Utils::StringUtils::URLDecode(key.c_str()) : key;
    };
    for (const model::Object& object : reply.GetContents()) {
      page.objects.push_back({.name = name_of(object.GetKey()),
                              .size = object.GetSize(),
                              .modified_ms = object.GetLastModified().Millis(),
                              .tag = object.GetETag()});
    }
    for (const model::CommonPrefix& folder : reply.GetCommonPrefixes()) {
      page.objects.push_back({.name = name_of(folder.GetPrefix()), .is_folder = true});
    }
    return page;
  }

  S3Client client_;
};

}  // namespace

std::unique_ptr<ObjectStore> OpenS3Store(const S3Settings& settings) {
  return OpenCloudStore(std::make_unique<S3Requests>(settings), settings.patience);
}

}  // namespace tarn
