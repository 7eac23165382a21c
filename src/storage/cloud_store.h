// An ObjectStore made of the few requests that every cloud has. Retries, lost replies, the order of
// listings and the cutting of uploads are settled here, once.
#pragma once
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "storage/object_store.h"
#include "storage/request_failure.h"

namespace tarn {

struct Address {
  std::string bucket;  // the URL's authority
  std::string key;     // with no slash before it
};

// Throws kStorage for a path that a server or a proxy would take for another.
Address AddressOf(std::string_view url);

// Each call makes one attempt, and throws RequestFailure.
class CloudRequests {
 public:
  virtual ~CloudRequests() = default;

  struct Contents {
    std::string bytes;
    std::string tag;
  };
  virtual Contents Get(const Address& object) = 0;

  // `into` is not empty.
  virtual size_t ReadAt(const Address& object, int64_t offset, std::span<char> into) = 0;

  struct Description {
    ObjectInfo info;  // with no name
    std::string write_id;
  };
  virtual Description Describe(const Address& object) = 0;

  struct Page {
    std::vector<ObjectInfo> objects;  // named by their whole keys; a folder's may end in a slash
    std::string next;                 // empty on the last page
  };
  // The key of `folder` is empty or ends in a slash. Keys up to `after` may be left out.
  virtual Page List(const Address& folder, const std::string& after, const std::string& token) = 0;

  struct Condition {
    std::optional<std::string>
        tag;               // the one that the object must have; without, it must be absent
    std::string write_id;  // to keep in its metadata
  };
  virtual void Put(const Address& object, std::string_view bytes, const Condition* condition) = 0;

  // An upload in parts, which abandons them if it is dropped before Finish has returned.
  class Parts {
   public:
    virtual ~Parts() = default;
    virtual void Send(std::string_view part) = 0;
    virtual void Finish() = 0;
  };
  virtual std::unique_ptr<Parts> StartParts(const Address& object) = 0;

  virtual void Delete(const Address& object) = 0;
};

std::unique_ptr<ObjectStore> OpenCloudStore(std::unique_ptr<CloudRequests> requests,
                                            const Patience& patience);

}  // namespace tarn
