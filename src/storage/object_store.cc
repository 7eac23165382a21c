#include "storage/object_store.h"

#include "storage/key_ring.h"
#include "storage/stores.h"

namespace tarn {
namespace {

// Passes each call to the store for its URL's scheme.
class Storage final : public RoutingStore {
  StorePtr Route(std::string_view url) override {
    return Lasting(url.starts_with("file://") ? *local_ : environment_.For(url)->store());
  }

  std::unique_ptr<ObjectStore> local_ = OpenLocalStore();
  SystemClock clock_;
  EnvironmentKeys environment_{clock_};
};

}  // namespace

std::unique_ptr<ObjectStore> OpenStorage() { return std::make_unique<Storage>(); }

}  // namespace tarn
