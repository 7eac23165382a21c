// Objects in Azure Storage, through its Blob service.
#include <azure/core/base64.hpp>
#include <azure/core/cryptography/hash.hpp>
#include <azure/storage/blobs/block_blob_client.hpp>

#include "base/ids.h"
#include "base/text.h"
#include "storage/azure_client.h"

namespace tarn {
namespace {

using Azure::Core::IO::MemoryBodyStream;

constexpr const char* kWriteIdKey = "tarn_write_id";

const uint8_t* Data(std::string_view bytes) {
  return reinterpret_cast<const uint8_t*>(bytes.empty() ? "" : bytes.data());
}

Azure::Storage::ContentHash Md5Of(std::string_view bytes) {
  return {.Value = Azure::Core::Cryptography::Md5Hash().Final(Data(bytes), bytes.size()),
          .Algorithm = Azure::Storage::HashAlgorithm::Md5};
}

// A header has it in quotes, and a listing may not.
std::string TagOf(const Azure::ETag& etag) {
  std::string tag = etag.HasValue() ? etag.ToString() : "";
  std::erase(tag, '"');
  return tag;
}

// A hierarchical namespace shows each of its folders as an empty blob with this mark.
bool IsFolder(const Azure::Storage::Metadata& metadata) {
  const auto mark = metadata.find("hdi_isfolder");
  return mark != metadata.end() && AsciiLower(mark->second) == "true";
}

void RequireFile(const Azure::Storage::Metadata& metadata) {
  if (IsFolder(metadata)) throw RequestFailure(RequestFailure::kAbsent, "it is a folder");
}

void CheckKey(std::string_view key) {
  if (key.find('\\') == std::string_view::npos) return;
  throw RequestFailure(RequestFailure::kLasting, "Azure would read its backslash as a slash",
                       "write the path without one");
}

// Calls `send` with the SDK's client for `object`.
template <typename Send>
void WithBlob(AzureClient& client, const Address& object, const Send& send) {
  CheckKey(object.key);
  const AzureContainer container(object.bucket);
  client.Attempt(container, [&] {
    send(client.Service(container)
             .GetBlobContainerClient(container.name)
             .GetBlockBlobClient(object.key));
  });
}

// Azure shows no block until it is committed, and drops those that are not after a week.
class Blocks final : public CloudRequests::Parts {
 public:
  Blocks(AzureClient& client, Address object) : client_(client), object_(std::move(object)) {}

  void Send(std::string_view part) override {
    // All of a blob's ids must be of one length.
    const std::string name = fmt::format("{}{:06}", upload_id_, ids_.size());
    std::string id = Azure::Core::Convert::Base64Encode({name.begin(), name.end()});
    WithBlob(client_, object_, [&](const blobs::BlockBlobClient& blob) {
      MemoryBodyStream body(Data(part), part.size());
      blob.StageBlock(id, body, {.TransactionalContentHash = Md5Of(part)});
    });
    ids_.push_back(std::move(id));
  }

  void Finish() override {
    WithBlob(client_, object_,
             [&](const blobs::BlockBlobClient& blob) { blob.CommitBlockList(ids_); });
  }

 private:
  AzureClient& client_;
  Address object_;
  std::string upload_id_ = RandomUuid();
  std::vector<std::string> ids_;
};

class AzureRequests final : public CloudRequests {
 public:
  explicit AzureRequests(std::shared_ptr<AzureClient> client) : client_(std::move(client)) {}

  Contents Get(const Address& object) override {
    Contents contents;
    WithBlob(*client_, object, [&](const blobs::BlockBlobClient& blob) {
      const auto result = blob.Download().Value;
      RequireFile(result.Details.Metadata);
      contents.tag = TagOf(result.Details.ETag);
      contents.bytes.resize(result.BodyStream->Length());
      Read(*result.BodyStream, contents.bytes);
    });
    return contents;
  }

  size_t ReadAt(const Address& object, int64_t offset, std::span<char> into) override {
    size_t count = 0;
    try {
      WithBlob(*client_, object, [&](const blobs::BlockBlobClient& blob) {
        blobs::DownloadBlobOptions options;
        options.Range = Azure::Core::Http::HttpRange{.Offset = offset, .Length = std::ssize(into)};
        const auto result = blob.Download(options).Value;
        RequireFile(result.Details.Metadata);
        // HTTP may send it all.
        std::string before(std::min(offset - result.ContentRange.Offset, result.BlobSize), '\0');
        Read(*result.BodyStream, before);
        count = Read(*result.BodyStream, into);
      });
    } catch (const RequestFailure& failure) {
      if (failure.kind == RequestFailure::kPastEnd) Describe(object);  // a folder has no bytes
      throw;
    }
    return count;
  }

  Description Describe(const Address& object) override {
    Description description;
    WithBlob(*client_, object, [&](const blobs::BlockBlobClient& blob) {
      auto properties = blob.GetProperties().Value;
      RequireFile(properties.Metadata);
      description = {.info = {.size = properties.BlobSize,
                              .modified_ms = ToMs(properties.LastModified),
                              .tag = TagOf(properties.ETag)},
                     .write_id = properties.Metadata[kWriteIdKey]};
    });
    return description;
  }

  // `after` is not passed on as startFrom, whose meaning beside a delimiter Azure leaves open: a
  // listing that began too late would hide commits.
  Page List(const Address& folder, const std::string& /*after*/,
            const std::string& token) override {
    CheckKey(folder.key);
    const AzureContainer container(folder.bucket);
    blobs::ListBlobsOptions options{.Include = blobs::Models::ListBlobsIncludeFlags::Metadata};
    if (!folder.key.empty()) options.Prefix = folder.key;
    if (!token.empty()) options.ContinuationToken = token;
    Page page;
    client_->Attempt(container, [&] {
      page = PageOf(client_->Service(container)
                        .GetBlobContainerClient(container.name)
                        .ListBlobsByHierarchy("/", options));
    });
    return page;
  }

  void Put(const Address& object, std::string_view bytes, const Condition* condition) override {
    blobs::UploadBlockBlobOptions options{.TransactionalContentHash = Md5Of(bytes)};
    if (condition != nullptr) {
      options.Metadata[kWriteIdKey] = condition->write_id;
      if (condition->tag) {
        options.AccessConditions.IfMatch = Azure::ETag('"' + *condition->tag + '"');
      } else {
        options.AccessConditions.IfNoneMatch = Azure::ETag::Any();
      }
    }
    WithBlob(*client_, object, [&](const blobs::BlockBlobClient& blob) {
      MemoryBodyStream body(Data(bytes), bytes.size());
      blob.Upload(body, options);
    });
  }

  std::unique_ptr<Parts> StartParts(const Address& object) override {
    return std::make_unique<Blocks>(*client_, object);
  }

  void Delete(const Address& object) override {
    WithBlob(*client_, object, [](const blobs::BlockBlobClient& blob) { blob.Delete(); });
  }

 private:
  static size_t Read(Azure::Core::IO::BodyStream& body, std::span<char> into) {
    return body.ReadToCount(reinterpret_cast<uint8_t*>(into.data()), into.size());
  }

  static Page PageOf(const blobs::ListBlobsByHierarchyPagedResponse& reply) {
    // The SDK reads any XML at all, such as a proxy's welcome page, as an empty listing.
    if (reply.BlobContainerName.empty()) throw std::runtime_error("not a listing");
    Page page{.next = reply.NextPageToken.ValueOr("")};
    for (const blobs::Models::BlobItem& blob : reply.Blobs) {
      page.objects.push_back(IsFolder(blob.Details.Metadata)
                                 ? ObjectInfo{.name = blob.Name, .is_folder = true}
                                 : ObjectInfo{.name = blob.Name,
                                              .size = blob.BlobSize,
                                              .modified_ms = ToMs(blob.Details.LastModified),
                                              .tag = TagOf(blob.Details.ETag)});
    }
    for (const std::string& prefix : reply.BlobPrefixes) {
      page.objects.push_back({.name = prefix, .is_folder = true});
    }
    return page;
  }

  std::shared_ptr<AzureClient> client_;
};

}  // namespace

std::unique_ptr<ObjectStore> OpenAzureStore(std::shared_ptr<AzureClient> client) {
  const Patience patience = client->settings().patience;
  return OpenCloudStore(std::make_unique<AzureRequests>(std::move(client)), patience);
}

std::unique_ptr<ObjectStore> OpenAzureStore(const AzureSettings& settings) {
  return OpenAzureStore(std::make_shared<AzureClient>(settings));
}

}  // namespace tarn
