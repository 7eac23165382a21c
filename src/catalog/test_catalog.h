// A catalog in a scratch folder, whose storage and clock a test controls.
#pragma once
#include <gmock/gmock.h>

#include <memory>
#include <optional>
#include <string>

#include "base/test_failure.h"
#include "catalog/catalog.h"
#include "storage/test_store.h"

namespace tarn::catalog {

class CatalogTest : public testing::Test {
 protected:
  // Ends any catalog before it as a crash would, without a last sync.
  void Start() { catalog_.emplace(store_, clock_, settings_); }

  const TempFolder folder_;
  const std::unique_ptr<ObjectStore> disk_ = OpenStorage();
  FaultyStore store_{*disk_};
  SkippingClock clock_;
  Settings settings_{.home = folder_.path() + "/home", .storage = folder_.url() + "/storage"};
  std::optional<Catalog> catalog_;
};

}  // namespace tarn::catalog
