// A table's Iceberg view at one Delta version, with all that the next snapshot builds on.
#pragma once
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/ids.h"
#include "delta/partition_value.h"
#include "iceberg/table_metadata.h"
#include "publish/context.h"
#include "publish/layout.h"
#include "publish/manifests.h"
#include "publish/name_mapping.h"

namespace tarn::publish {

using delta::kTimeZoneProperty;
inline constexpr std::string_view kPublishedAtSummary = "tarn.published-ms";
inline constexpr std::string_view kCopiedFilesSummary = "tarn.copied-files";
inline constexpr std::string_view kCopiedBytesSummary = "tarn.copied-bytes";

// Where in the Delta log a view stands.
struct Bookmark {
  int64_t version = -1;
  int64_t timestamp_ms = 0;
  std::string table_id;
  // The version's commit file, or its checkpoint. While it is unchanged, the log is the same log.
  std::string witness_name;
  std::string witness_tag;
  Fingerprint witness_fingerprint;
};

// A plain value, cheap to copy.
struct View {
  MetadataFile file;  // the version that it was read from or last written as; number 0 if none
  iceberg::TableMetadata metadata{.current_schema_id = -1, .default_spec_id = -1};
  Bookmark bookmark;
  // The Delta table's id when the view began. A commit can change the id, but not the copies'
  // owner.
  std::string first_table_id;
  // A file with the table's protocol and metaData actions, which the log may no longer have.
  std::string definition_url;
  std::string chosen_time_zone;  // by the option, which outlasts the run that gave it
  // When --history was carried out, and how many snapshots it asked room for.
  std::optional<int64_t> history_ms;
  int64_t history_snapshots = 0;
  StringMap warnings;                // by the topics of warnings.h
  std::vector<std::string> sources;  // as Publication's
  NameMapping names;

  // Only a view that is to change needs these, so LoadDetails reads them.
  std::shared_ptr<const Layout> layout;
  Manifests manifests;

  bool HasSnapshot() const { return !metadata.snapshots.empty(); }
  // A number from the current snapshot's summary; 0 if there is none.
  int64_t Total(std::string_view key) const;
};

// Returns nullopt if the file is gone. Throws kCorrupt.
std::optional<View> LoadView(const Context& context, const MetadataFile& file);

// Fills in the layout and the manifests, unless it has them. `known` may spare it some reading.
void LoadDetails(const Context& context, const Manifests& known, View& view);

// Puts the view's other members into its metadata's properties, where LoadView finds them.
void StoreInProperties(View& view);

Publication Describe(const View& view);

}  // namespace tarn::publish
