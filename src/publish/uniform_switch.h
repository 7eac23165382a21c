// Whether a Delta table's own properties ask for it to be published as Iceberg.
#pragma once
#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

#include "base/text.h"
#include "storage/object_store.h"

namespace tarn::publish {

inline constexpr std::string_view kEnabledFormatsProperty = "delta.universalFormat.enabledFormats";

bool EnablesFormat(const StringMap& properties, std::string_view name);
bool EnablesIceberg(const StringMap& properties);

// Safe to share between threads.
class UniformSwitch {
 public:
  UniformSwitch(ObjectStore& store, std::string table) : store_(store), table_(std::move(table)) {}

  // Brings on() up to the head of the log, in two requests if nothing was committed since the last
  // look. Throws kNotFound if there is no table.
  void Look();
  // Reads nothing.
  bool on() const { return on_; }

 private:
  bool IsCurrent() const;

  ObjectStore& store_;
  const std::string table_;
  std::atomic<bool> on_ = false;

  std::mutex looking_;
  int64_t version_ = -1;
  ObjectInfo witness_;
};

}  // namespace tarn::publish
