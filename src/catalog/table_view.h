// A table as it is served: one version of its metadata, ready to send to any number of clients.
#pragma once
#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "iceberg/table_metadata.h"

namespace tarn::catalog {

enum class Snapshots : uint8_t { kAll, kReferenced };

// How every Text::json starts, so that a client's own settings can be sent in its place.
inline constexpr std::string_view kEmptyConfig = R"({"config":{})";
// Tells clients to have the server plan their scans.
inline constexpr std::string_view kPlanningModeKey = "scan-planning-mode";

// Where a table's files are, as far as the server has checked.
struct Footprint {
  enum class Role : uint8_t { kStored, kStaged, kPublished, kSanitised, kForeign };

  Footprint() = default;
  Footprint(Role table_role, std::vector<std::string> own_folders, std::string id = "",
            std::vector<std::string> source_tables = {});

  Role role = Role::kPublished;
  std::vector<std::string> folders;  // in the stored form, with its location first
  std::string relation_id;           // of a stored table
  std::vector<std::string> sources;  // the tables whose files a shallow clone names
  std::string key;                   // differs whenever any of those does
  bool has_delta_log = false;        // in its location, which no client may write to
  bool is_remote = false;            // some folder is not local
};

// Immutable, and safe to share between threads.
class TableView {
 public:
  struct Text {
    std::string json;           // Iceberg REST's LoadTableResult
    std::string_view metadata;  // the part of `json` that a metadata file holds
    std::string tag;            // differs whenever the JSON does
  };

  // `metadata_location` is empty for a table that is only staged.
  TableView(std::string metadata_location, iceberg::TableMetadata metadata,
            Footprint footprint = {});

  const std::string& metadata_location() const { return metadata_location_; }
  const iceberg::TableMetadata& metadata() const { return metadata_; }
  const Footprint& footprint() const { return footprint_; }

  // Made on first use, and valid for as long as the view.
  const Text& AsText(Snapshots snapshots = Snapshots::kAll) const;

 private:
  void Render(const iceberg::TableMetadata& metadata, Text& text) const;

  std::string metadata_location_;
  iceberg::TableMetadata metadata_;
  Footprint footprint_;
  mutable std::array<std::once_flag, 2> rendered_;
  mutable std::array<Text, 2> texts_;
};

using ViewPtr = std::shared_ptr<const TableView>;

}  // namespace tarn::catalog
