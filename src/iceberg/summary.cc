#include "iceberg/summary.h"

#include <array>

namespace tarn::iceberg {
namespace {

struct Measure {
  int64_t Tally::* member;
  std::string_view added;
  std::string_view removed;
  std::string_view total;
};

// The names are from the specification's Appendix F.
constexpr auto kMeasures = std::to_array<Measure>({
    {&Tally::data_files, "added-data-files", "deleted-data-files", "total-data-files"},
    {&Tally::records, "added-records", "deleted-records", "total-records"},
    {&Tally::delete_files, "added-delete-files", "removed-delete-files", "total-delete-files"},
    {&Tally::position_delete_files, "added-position-delete-files", "removed-position-delete-files"},
    {&Tally::equality_delete_files, "added-equality-delete-files", "removed-equality-delete-files"},
    {&Tally::vectors, "added-dvs", "removed-dvs"},
    {&Tally::position_deletes, "added-position-deletes", "removed-position-deletes",
     "total-position-deletes"},
    {&Tally::equality_deletes, "added-equality-deletes", "removed-equality-deletes",
     "total-equality-deletes"},
    {&Tally::bytes, "added-files-size", "removed-files-size", "total-files-size"},
});

std::string_view Operation(const Tally& added, const Tally& removed, bool changes_rows) {
  const bool only_adds = removed.data_files + removed.delete_files + added.delete_files == 0;
  if (only_adds && (changes_rows || added.data_files == 0)) return "append";
  if (!changes_rows) return "replace";
  return added.data_files == 0 ? "delete" : "overwrite";
}

}  // namespace

void Tally::Count(const ManifestEntry& entry) {
  // Vectors may share a file.
  bytes += entry.content_size_in_bytes.value_or(entry.file_size_in_bytes);
  if (entry.content == FileContent::kData) {
    ++data_files;
    records += entry.record_count;
    return;
  }
  ++delete_files;
  if (entry.content == FileContent::kEqualityDeletes) {
    ++equality_delete_files;
    equality_deletes += entry.record_count;
    return;
  }
  ++(entry.content_offset ? vectors : position_delete_files);
  position_deletes += entry.record_count;
}

Tally& Tally::operator+=(const Tally& other) {
  for (const Measure& measure : kMeasures) this->*measure.member += other.*measure.member;
  return *this;
}

StringMap Summarize(const Snapshot* parent, const Tally& added, const Tally& removed,
                    bool changes_rows) {
  StringMap summary;
  summary.emplace("operation", Operation(added, removed, changes_rows));
  for (const auto& [member, added_name, removed_name, total_name] : kMeasures) {
    if (added.*member != 0) summary.emplace(added_name, std::to_string(added.*member));
    if (removed.*member != 0) summary.emplace(removed_name, std::to_string(removed.*member));
    if (total_name.empty()) continue;
    const std::optional<int64_t> before =
        parent == nullptr ? 0 : ParseInteger(Lookup(parent->summary, total_name).value_or(""));
    int64_t total = 0;
    if (before && !__builtin_add_overflow(*before, added.*member - removed.*member, &total) &&
        total >= 0) {
      summary.emplace(total_name, std::to_string(total));
    }
  }
  return summary;
}

}  // namespace tarn::iceberg
