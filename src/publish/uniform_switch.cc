#include "publish/uniform_switch.h"

#include <algorithm>

#include "base/split.h"
#include "base/url.h"
#include "delta/snapshot.h"

namespace tarn::publish {

bool EnablesFormat(const StringMap& properties, std::string_view name) {
  const std::string formats = AsciiLower(Lookup(properties, kEnabledFormatsProperty).value_or(""));
  return std::ranges::any_of(Split(formats, ','),
                             [&](std::string_view format) { return Trim(format) == name; });
}

bool EnablesIceberg(const StringMap& properties) { return EnablesFormat(properties, "iceberg"); }

bool UniformSwitch::IsCurrent() const {
  // In this order, because a clean-up of the log takes the witness before its successor.
  if (version_ < 0 || store_.Stat(delta::CommitUrl(table_, version_ + 1))) return false;
  const auto witness = store_.Stat(JoinUrl(delta::LogFolder(table_), witness_.name));
  return witness && witness->tag == witness_.tag;
}

void UniformSwitch::Look() {
  const std::scoped_lock lock(looking_);
  if (IsCurrent()) return;
  const delta::Log log = delta::ListRecentLog(store_, table_);
  const int64_t head = log.Head().value();
  on_ = EnablesIceberg(
      delta::Snapshot(store_, table_, log.SegmentFor(head)).definition().configuration);
  const ObjectInfo* witness = log.FindWitness(head);
  version_ = witness != nullptr ? head : -1;
  if (witness != nullptr) witness_ = *witness;
}

}  // namespace tarn::publish
