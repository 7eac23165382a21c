#include "table/delete_matching.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "iceberg/delete_file.h"

namespace tarn::table {
namespace {

using iceberg::FileContent;
using iceberg::ManifestEntry;

const ValueRange& RangeOf(const ListedFile& file, int32_t field_id, const Type& type) {
  return file.manifest->ColumnOf(field_id, type)
      .entries[file.entry - file.manifest->entries().data()];
}

bool MayOverlap(const ValueRange& a, const ValueRange& b) {
  if ((a.nulls && b.nulls) || (a.nans && b.nans)) return true;
  const auto ends_before = [](const ValueRange& x, const ValueRange& y) {
    return !IsNull(x.upper) && x.upper < y.lower;
  };
  return a.values && b.values && !ends_before(a, b) && !ends_before(b, a);
}

bool IsUnpartitioned(const iceberg::PartitionSpec& spec) {
  return std::ranges::all_of(spec.fields, [](const auto& f) { return f.transform == "void"; });
}

// The data files are what is indexed, as a filter often leaves far fewer of them than of deletes.
class Matcher {
 public:
  Matcher(const Layout& layout, std::span<ScanTask> tasks) : layout_(layout) {
    by_path_.reserve(tasks.size());
    for (ScanTask& task : tasks) {
      all_.push_back(&task);
      by_path_.emplace(task.data.entry->file_path, &task);
      by_partition_[PartitionKey(task.data)].push_back(&task);
    }
  }

  void Match(const ListedFile& file) {
    if (file.entry->content == FileContent::kEqualityDeletes) return MatchByValue(file);
    if (file.entry->content == FileContent::kPositionDeletes) return MatchByPosition(file);
    throw Error(ErrorCode::kCorrupt, "manifest {} lists data among deletes",
                file.manifest->file().path);
  }

 private:
  using Key = std::pair<int32_t, std::string_view>;

  static Key PartitionKey(const ListedFile& file) {
    return {file.manifest->file().partition_spec_id, file.entry->partition};
  }

  std::span<ScanTask* const> InPartitionOf(const ListedFile& file) const {
    const auto found = by_partition_.find(PartitionKey(file));
    return found == by_partition_.end() ? std::span<ScanTask* const>() : found->second;
  }

  void MatchByPosition(const ListedFile& file) {
    const auto add = [&](ScanTask& task) {
      if (task.data.entry->sequence_number > file.entry->sequence_number) return;
      task.deletes.push_back(file);
    };
    const auto add_to = [&](std::string_view path) {
      if (const auto found = by_path_.find(path); found != by_path_.end()) add(*found->second);
    };
    if (!file.entry->referenced_data_file.empty()) return add_to(file.entry->referenced_data_file);
    if (IsVector(*file.entry)) {
      throw Error(ErrorCode::kCorrupt, "a vector in {} names no data file", file.entry->file_path);
    }
    const Type text{.kind = TypeKind::kString};
    const ValueRange& paths = RangeOf(file, iceberg::kDeletedPathFieldId, text);
    const auto* lower = std::get_if<std::string>(&paths.lower);
    const auto* upper = std::get_if<std::string>(&paths.upper);
    if (lower && upper && *lower == *upper) return add_to(*lower);
    for (ScanTask* task : InPartitionOf(file)) {
      const std::string_view path = task->data.entry->file_path;
      if ((!lower || *lower <= path) && (!upper || path <= *upper)) add(*task);
    }
  }

  void MatchByValue(const ListedFile& file) {
    const bool is_global = IsUnpartitioned(layout_.Spec(file.manifest->file().partition_spec_id));
    const std::span<ScanTask* const> tasks = is_global ? all_ : InPartitionOf(file);
    if (tasks.empty()) return;
    const std::vector<int64_t> ids = iceberg::DecodeNumbers(file.entry->extras->equality_ids);
    if (ids.empty()) {
      throw Error(ErrorCode::kCorrupt, "equality-delete file {} names no column",
                  file.entry->file_path);
    }
    std::vector<std::pair<const Field*, const ValueRange*>> keys;
    for (const int64_t id : ids) {
      const Field* field = FindField(layout_.columns, static_cast<int32_t>(id));
      if (field != nullptr) keys.emplace_back(field, &RangeOf(file, field->id, field->type));
    }
    for (ScanTask* task : tasks) {
      const auto may_overlap = [&](const auto& key) {
        return MayOverlap(*key.second, RangeOf(task->data, key.first->id, key.first->type));
      };
      if (task->data.entry->sequence_number < file.entry->sequence_number &&
          std::ranges::all_of(keys, may_overlap)) {
        task->deletes.push_back(file);
      }
    }
  }

  const Layout& layout_;
  std::vector<ScanTask*> all_;
  std::unordered_map<std::string_view, ScanTask*> by_path_;
  std::map<Key, std::vector<ScanTask*>> by_partition_;
};

// A vector holds all that the position-delete files before it did.
void Settle(ScanTask& task) {
  const auto is_vector = [](const ListedFile& file) { return IsVector(*file.entry); };
  const auto vectors = std::ranges::count_if(task.deletes, is_vector);
  if (vectors > 1) {
    throw Error(ErrorCode::kCorrupt, "{} has {} deletion vectors", task.data.entry->file_path,
                vectors);
  }
  std::erase_if(task.deletes, [&](const ListedFile& file) {
    return vectors > 0 && file.entry->content == FileContent::kPositionDeletes && !is_vector(file);
  });
  std::ranges::stable_sort(task.deletes, {}, [](const ListedFile& f) { return f.entry->content; });
}

}  // namespace

bool IsVector(const ManifestEntry& entry) { return AsciiLower(entry.file_format) == "puffin"; }

void MatchDeletes(const Layout& layout, std::span<const ManifestPtr> delete_manifests,
                  std::span<ScanTask> tasks) {
  if (delete_manifests.empty()) return;
  Matcher matcher(layout, tasks);
  for (const ManifestPtr& manifest : delete_manifests) {
    ListedFile file{.manifest = manifest};
    for (const ManifestEntry& entry : manifest->entries()) {
      file.entry = &entry;
      if (entry.status != iceberg::EntryStatus::kDeleted) matcher.Match(file);
    }
  }
  for (ScanTask& task : tasks) {
    if (task.deletes.size() > 1) Settle(task);
  }
}

}  // namespace tarn::table
