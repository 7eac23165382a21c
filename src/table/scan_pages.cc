// Scan tasks as Iceberg REST words them.
#include <algorithm>
#include <unordered_map>
#include <utility>

#include "iceberg/column_maps.h"
#include "iceberg/transform.h"
#include "iceberg/value_json.h"
#include "table/rest_scan.h"

namespace tarn::table {
namespace {

using iceberg::FileContent;
using iceberg::ManifestEntry;

class FileWriter {
 public:
  FileWriter(const iceberg::TableMetadata& metadata, const RestScan& scan)
      : metadata_(metadata), scan_(scan) {}

  // A ContentFile.
  std::string Json(const ListedFile& file) {
    constexpr std::string_view kContents[] = {"data", "position-deletes", "equality-deletes"};
    const ManifestEntry& entry = *file.entry;
    const iceberg::EntryExtras& extras = *entry.extras;
    JsonWriter out;
    out.Reserve(entry.file_path.size() + 200);
    out.BeginObject().Member("content", kContents[static_cast<size_t>(entry.content)]);
    out.Member("file-path", entry.file_path).Member("file-format", AsciiLower(entry.file_format));
    WritePartition(file, out);
    out.Member("file-size-in-bytes", entry.file_size_in_bytes);
    out.Member("record-count", entry.record_count).Member("sort-order-id", extras.sort_order_id);
    if (extras.key_metadata) out.Member("key-metadata", iceberg::ToUpperHex(*extras.key_metadata));
    WriteNumbers("split-offsets", extras.split_offsets, out);
    if (entry.content == FileContent::kData) {
      out.Member("first-row-id", entry.first_row_id);
      if (!scan_.stats_fields.empty()) WriteStats(entry, out);
    } else if (entry.content == FileContent::kEqualityDeletes) {
      WriteNumbers("equality-ids", extras.equality_ids, out);
    } else {
      if (!entry.referenced_data_file.empty()) {
        out.Member("referenced-data-file", entry.referenced_data_file);
      }
      out.Member("content-offset", entry.content_offset);
      out.Member("content-size-in-bytes", entry.content_size_in_bytes);
    }
    return out.EndObject().Take();
  }

 private:
  static void WriteNumbers(std::string_view key, std::string_view array, JsonWriter& out) {
    const std::vector<int64_t> numbers = iceberg::DecodeNumbers(array);
    if (!numbers.empty()) out.Key(key).Array(numbers);
  }

  // As clients have them, which is by the current schema: a field that they cannot type is null.
  const std::vector<Type>& PartitionTypes(int32_t spec_id) {
    const auto [found, is_new] = partition_types_.try_emplace(spec_id);
    if (!is_new) return found->second;
    for (const iceberg::PartitionField& field : scan_.layout.Spec(spec_id).fields) {
      const Field* source = FindField(metadata_.CurrentSchema().columns, field.source_id);
      const iceberg::Transform transform = iceberg::ParseTransform(field.transform);
      Type& type = found->second.emplace_back();
      if (source == nullptr || transform.kind == iceberg::Transform::Kind::kUnknown) continue;
      type = transform.ResultType(source->type);
      const bool is_time = type.kind >= TypeKind::kDate && type.kind <= TypeKind::kTimestampTzNs;
      if (is_time && scan_.for_pyiceberg) type.kind = TypeKind::kLong;
    }
    return found->second;
  }

  void WritePartition(const ListedFile& file, JsonWriter& out) {
    const int32_t spec_id = file.manifest->file().partition_spec_id;
    const std::vector<Type>& types = PartitionTypes(spec_id);
    const std::vector<Value>& values = file.manifest->PartitionOf(*file.entry).values;
    out.Member("spec-id", spec_id).Key("partition").BeginArray();
    for (size_t i = 0; i < std::min(types.size(), values.size()); ++i) {
      if (scan_.for_pyiceberg && (IsNull(values[i]) || types[i].kind == TypeKind::kUnknown)) break;
      iceberg::WriteValue(types[i], values[i], out);
    }
    out.EndArray();
  }

  // Bounds go as the hexadecimal of their binary form, which is all that Java reads.
  void WriteStats(const ManifestEntry& entry, JsonWriter& out) const {
    std::vector<int64_t> keys;
    JsonWriter values;
    const auto wants = [&](int64_t id) {
      if (!std::ranges::binary_search(scan_.stats_fields, id)) return false;
      keys.push_back(id);
      return true;
    };
    const auto finish = [&](std::string_view key) {
      if (keys.empty()) return;
      out.Key(key).BeginObject().Key("keys").Array(std::exchange(keys, {}));
      out.Key("values").BeginArray().Raw(std::exchange(values, {}).Take()).EndArray().EndObject();
    };
    const auto counts = [&](std::string_view key, std::string_view array) {
      iceberg::ForEachCount(array, [&](int64_t id, int64_t count) {
        if (wants(id)) values.Value(count);
      });
      finish(key);
    };
    const auto bounds = [&](std::string_view key, std::string_view array) {
      iceberg::ForEachBound(array, [&](int64_t id, std::string_view bound) {
        if (wants(id)) values.Value(iceberg::ToUpperHex(bound));
      });
      finish(key);
    };
    counts("column-sizes", entry.extras->column_sizes);
    counts("value-counts", entry.metrics.value_counts);
    counts("null-value-counts", entry.metrics.null_value_counts);
    counts("nan-value-counts", entry.extras->nan_value_counts);
    bounds("lower-bounds", entry.metrics.lower_bounds);
    bounds("upper-bounds", entry.metrics.upper_bounds);
  }

  const iceberg::TableMetadata& metadata_;
  const RestScan& scan_;
  std::unordered_map<int32_t, std::vector<Type>> partition_types_;
};

// The first tasks that are sure to give so many rows, or else all.
std::span<const ScanTask> Enough(std::span<const ScanTask> tasks, int64_t rows) {
  for (size_t i = 0; rows > 0 && i < tasks.size(); ++i) {
    if (tasks[i].all_rows_match && tasks[i].deletes.empty())
      rows -= tasks[i].data.entry->record_count;
    if (rows <= 0) return tasks.first(i + 1);
  }
  return tasks;
}

}  // namespace

ScanPages::ScanPages(const iceberg::TableMetadata& metadata, const RestScan& scan,
                     std::span<const ScanTask> tasks)
    : residual_(scan.residual), bytes_(sizeof(ScanPages) + residual_.size()) {
  FileWriter writer(metadata, scan);
  std::unordered_map<const ManifestEntry*, uint32_t> positions;
  tasks = Enough(tasks, scan.min_rows.value_or(0));
  tasks_.reserve(tasks.size());
  for (const ScanTask& planned : tasks) {
    Task task{.data_file = writer.Json(planned.data), .all_rows_match = planned.all_rows_match};
    for (const ListedFile& file : planned.deletes) {
      const auto [found, is_new] = positions.try_emplace(file.entry, delete_files_.size());
      if (is_new) bytes_ += delete_files_.emplace_back(writer.Json(file)).capacity();
      task.deletes.push_back(found->second);
    }
    bytes_ += sizeof task + task.data_file.capacity() + (task.deletes.size() * sizeof(uint32_t));
    tasks_.push_back(std::move(task));
  }
  CutPages();
}

void ScanPages::CutPages() {
  size_t start = 0;
  size_t bytes = 0;
  for (size_t i = 0; i < tasks_.size(); ++i) {
    if (i - start == kPageTasks || bytes >= kPageBytes) {
      page_ends_.push_back(start = i);
      bytes = 0;
    }
    const Task& task = tasks_[i];
    bytes += task.data_file.size() + (task.all_rows_match ? 0 : residual_.size()) +
             (task.deletes.size() * sizeof(uint32_t));
  }
  page_ends_.push_back(tasks_.size());
}

void ScanPages::WritePage(size_t page, JsonWriter& out) const {
  std::unordered_map<uint32_t, int64_t> references;  // which count from the page's own first
  std::vector<uint32_t> listed;
  out.Key("file-scan-tasks").BeginArray();
  for (size_t i = page == 0 ? 0 : page_ends_.at(page - 1); i < page_ends_.at(page); ++i) {
    const Task& task = tasks_[i];
    out.BeginObject().Key("data-file").Raw(task.data_file);
    if (!task.deletes.empty()) {
      out.Key("delete-file-references").BeginArray();
      for (const uint32_t position : task.deletes) {
        const auto [found, is_new] = references.try_emplace(position, std::ssize(listed));
        if (is_new) listed.push_back(position);
        out.Value(found->second);
      }
      out.EndArray();
    }
    // Without one, PyIceberg would count every row of the file as a match.
    const std::string_view residual = task.all_rows_match ? "true" : std::string_view(residual_);
    if (!residual.empty()) out.Key("residual-filter").Raw(residual);
    out.EndObject();
  }
  out.EndArray().Key("delete-files").BeginArray();
  for (const uint32_t position : listed) out.Raw(delete_files_[position]);
  out.EndArray();
}

}  // namespace tarn::table
