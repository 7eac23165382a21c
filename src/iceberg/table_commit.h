// Makes and changes a table's metadata, without I/O. Whatever these return, every engine can load.
//
// They throw kConflict if the writer should reload the table and try again, and otherwise
// kInvalidArgument. Whether a location may be used is for the caller to judge, from the result.
#pragma once
#include <nlohmann/json_fwd.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "iceberg/update.h"

namespace tarn::iceberg {

// What the catalog gives a new table or view, unless the request has its own.
struct Offer {
  std::string uuid;
  std::string location;
};

// The ids in it only tie its parts together: the table gets fresh ones.
struct TableDefinition {
  std::optional<std::string> location;
  Schema schema;
  PartitionSpec spec;
  SortOrder order;
  StringMap properties;  // "format-version" chooses the format, which is otherwise 2
};

struct TableCommit {
  std::vector<TableRequirement> requirements;
  std::vector<TableUpdate> updates;

  // True if it asserts that the table does not exist, as the end of a staged creation does.
  bool Creates() const;
};

// Reads a CreateTableRequest, but for "name" and "stage-create".
TableDefinition ParseTableDefinition(const nlohmann::json& request);

// Reads a CommitTableRequest, but for "identifier".
TableCommit ParseTableCommit(const nlohmann::json& request);

// The metadata of a table that is created or staged.
TableMetadata NewTable(const TableDefinition& definition, const Offer& offer, int64_t now_ms);

// The metadata of a table made by a commit that Creates().
TableMetadata NewTable(const TableCommit& commit, const Offer& offer, int64_t now_ms);

// The metadata that follows `base`, which is stored at `base_file`, or nullopt if the requirements
// hold and nothing changes. The new metadata log ends with `base_file`, and may drop older entries.
std::optional<TableMetadata> ApplyCommit(const TableMetadata& base, std::string_view base_file,
                                         const TableCommit& commit, int64_t now_ms);

// For metadata from elsewhere, as when a table is registered: throws if engines cannot load it.
void CheckLoadable(const TableMetadata& metadata);

// What `snapshots=refs` loads: only the snapshots that a branch or a tag names.
TableMetadata WithReferencedSnapshots(TableMetadata metadata);

}  // namespace tarn::iceberg
