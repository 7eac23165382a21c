#include "derived/copy_snapshot.h"

#include <algorithm>
#include <set>

#include "base/url.h"
#include "engine/scan.h"
#include "table/pruning.h"

namespace tarn::derived {
namespace {

class CopySnapshot final : public table::Snapshot {
 public:
  CopySnapshot(std::optional<int64_t> version, table::Layout layout, std::vector<CopyPtr> copies)
      : version_(version), layout_(std::move(layout)), copies_(std::move(copies)) {}

  std::optional<int64_t> version() const override { return version_; }
  const table::Layout& layout() const override { return layout_; }
  RowPositions LoadDeletedRows(const table::DataFile& /*file*/) const override { return {}; }

  std::vector<table::DataFile> LoadFiles(const table::ScanOptions& options) const override {
    const table::Pruner pruner(options.filter, layout_);
    std::set<int32_t> ids(options.stats_fields.begin(), options.stats_fields.end());
    ids.insert(pruner.stats_fields().begin(), pruner.stats_fields().end());
    std::vector<iceberg::MetricsColumn> columns;
    for (const int32_t id : ids) {
      if (const Field* field = FindField(layout_.columns, id))
        columns.push_back({id, &field->type});
    }
    std::vector<table::DataFile> files;
    for (const CopyPtr& copy : copies_) {
      for (const CopyFile& part : copy->files) {
        table::DataFile file{.url = part.url, .size = part.size, .record_count = part.record_count};
        std::vector<ColumnStats> stats = DecodeMetrics(columns, part.Metrics());
        for (size_t i = 0; i < stats.size(); ++i) file.stats[columns[i].id] = std::move(stats[i]);
        if (pruner.MayMatch(file)) files.push_back(std::move(file));
      }
    }
    return files;
  }

 private:
  const std::optional<int64_t> version_;
  const table::Layout layout_;
  const std::vector<CopyPtr> copies_;
};

}  // namespace

table::Layout CopyLayout(Type columns, const std::string& data_folder) {
  return {.format = table::Format::kIceberg,
          .location = std::string(ParentUrl(data_folder)),
          .data_folder = data_folder,
          .columns = std::move(columns),
          .specs = {iceberg::PartitionSpec()}};
}

table::Layout PartitionedBySource(table::Layout layout) {
  int32_t id = 1;
  VisitFields(layout.columns, [&](const Field& field, auto&) { id = std::max(id, field.id + 1); });
  layout.columns.fields.push_back(
      {id, std::string(engine::kFileColumn), {.kind = TypeKind::kLong}});
  layout.specs.front().fields = {{id, iceberg::kFirstPartitionFieldId, "file", "identity"}};
  layout.writes_partition_columns = false;
  return layout;
}

table::SnapshotPtr SnapshotOfCopies(std::optional<int64_t> version, table::Layout layout,
                                    std::vector<CopyPtr> copies) {
  return std::make_shared<CopySnapshot>(version, std::move(layout), std::move(copies));
}

}  // namespace tarn::derived
