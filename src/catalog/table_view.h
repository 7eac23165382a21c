// A table as it is served: one version of its metadata, ready to send to any number of clients.
#pragma once
#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "iceberg/table_metadata.h"

namespace tarn::catalog {

enum class Snapshots : uint8_t { kAll, kReferenced };

// Immutable, and safe to share between threads.
class TableView {
 public:
  struct Text {
    std::string json;           // Iceberg REST's LoadTableResult
    std::string_view metadata;  // the part of `json` that a metadata file holds
    std::string tag;            // differs whenever the JSON does
  };

  // `metadata_location` is empty for a table that is only staged.
  TableView(std::string metadata_location, iceberg::TableMetadata metadata);

  const iceberg::TableMetadata& metadata() const { return metadata_; }

  // Made on first use, and valid for as long as the view.
  const Text& AsText(Snapshots snapshots = Snapshots::kAll) const;

 private:
  void Render(const iceberg::TableMetadata& metadata, Text& text) const;

  std::string metadata_location_;
  iceberg::TableMetadata metadata_;
  mutable std::array<std::once_flag, 2> rendered_;
  mutable std::array<Text, 2> texts_;
};

using ViewPtr = std::shared_ptr<const TableView>;

}  // namespace tarn::catalog
