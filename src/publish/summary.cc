#include "publish/summary.h"

#include "publish/output_folder.h"

namespace tarn::publish {

void Tally::Count(const iceberg::ManifestEntry& entry, std::string_view copy_folder) {
  iceberg::Tally::Count(entry);
  // Each vector has a file to itself, which counts whole.
  if (entry.content_size_in_bytes) bytes += entry.file_size_in_bytes - *entry.content_size_in_bytes;
  if (entry.content != iceberg::FileContent::kData || !IsCopy(entry.file_path, copy_folder)) return;
  ++copied_files;
  copied_bytes += entry.file_size_in_bytes;
}

Tally& Tally::operator+=(const Tally& other) {
  iceberg::Tally::operator+=(other);
  copied_files += other.copied_files;
  copied_bytes += other.copied_bytes;
  return *this;
}

StringMap Summarize(const View& parent, const Tally& added, const Tally& removed,
                    bool changes_rows) {
  StringMap summary =
      iceberg::Summarize(parent.HasSnapshot() ? &*parent.metadata.snapshots.back() : nullptr, added,
                         removed, changes_rows);
  const auto total = [&](std::string_view name, int64_t Tally::* member) {
    const int64_t sum = parent.Total(name) + added.*member - removed.*member;
    if (sum != 0) summary.emplace(name, std::to_string(sum));
  };
  total(kCopiedFilesSummary, &Tally::copied_files);
  total(kCopiedBytesSummary, &Tally::copied_bytes);
  return summary;
}

}  // namespace tarn::publish
