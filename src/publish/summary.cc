#include "publish/summary.h"

#include <array>

#include "publish/output_folder.h"

namespace tarn::publish {
namespace {

struct Measure {
  int64_t Tally::* member;
  std::string_view added;
  std::string_view removed;
  std::string_view total;
};

// The names are from the specification's Appendix F, but for the copies'.
constexpr auto kMeasures = std::to_array<Measure>({
    {&Tally::data_files, "added-data-files", "deleted-data-files", "total-data-files"},
    {&Tally::records, "added-records", "deleted-records", "total-records"},
    {&Tally::delete_files, "added-delete-files", "removed-delete-files", "total-delete-files"},
    {&Tally::position_deletes, "added-position-deletes", "removed-position-deletes",
     "total-position-deletes"},
    {&Tally::bytes, "added-files-size", "removed-files-size", "total-files-size"},
    {&Tally::copied_files, "", "", kCopiedFilesSummary},
    {&Tally::copied_bytes, "", "", kCopiedBytesSummary},
});

std::string_view Operation(const Tally& added, const Tally& removed, bool changes_rows) {
  const bool only_adds = removed.data_files + removed.delete_files + added.delete_files == 0;
  if (only_adds && (changes_rows || added.data_files == 0)) return "append";
  if (!changes_rows) return "replace";
  return added.data_files == 0 ? "delete" : "overwrite";
}

}  // namespace

void Tally::Count(const iceberg::ManifestEntry& entry, std::string_view copy_folder) {
  bytes += entry.file_size_in_bytes;
  if (entry.content != iceberg::FileContent::kData) {
    ++delete_files;
    position_deletes += entry.record_count;
    return;
  }
  ++data_files;
  records += entry.record_count;
  if (!IsCopy(entry.file_path, copy_folder)) return;
  ++copied_files;
  copied_bytes += entry.file_size_in_bytes;
}

Tally& Tally::operator+=(const Tally& other) {
  for (const Measure& measure : kMeasures) this->*measure.member += other.*measure.member;
  return *this;
}

StringMap Summarize(const View& parent, const Tally& added, const Tally& removed,
                    bool changes_rows) {
  StringMap summary = {{"total-equality-deletes", "0"}};
  summary.emplace("operation", Operation(added, removed, changes_rows));
  for (const auto& [member, added_name, removed_name, total_name] : kMeasures) {
    const int64_t total = parent.Total(total_name) + added.*member - removed.*member;
    if (total != 0 || !added_name.empty()) summary.emplace(total_name, std::to_string(total));
    if (added_name.empty()) continue;
    if (added.*member != 0) summary.emplace(added_name, std::to_string(added.*member));
    if (removed.*member != 0) summary.emplace(removed_name, std::to_string(removed.*member));
  }
  return summary;
}

}  // namespace tarn::publish
