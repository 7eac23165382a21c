// Makes and changes a view's metadata, without I/O. Failures are as in table_commit.h.
#pragma once
#include <nlohmann/json_fwd.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "iceberg/table_commit.h"

namespace tarn::iceberg {

struct ViewDefinition {
  std::optional<std::string> location;
  Schema schema;
  ViewVersion version;
  StringMap properties;
};

struct ViewCommit {
  std::vector<requirement::ViewUuid> requirements;
  std::vector<ViewUpdate> updates;
};

// Reads a CreateViewRequest, but for "name".
ViewDefinition ParseViewDefinition(const nlohmann::json& request);

// Reads a CommitViewRequest, but for "identifier".
ViewCommit ParseViewCommit(const nlohmann::json& request);

ViewMetadata NewView(const ViewDefinition& definition, const Offer& offer, int64_t now_ms);

// The metadata that follows `base`, or nullopt if the requirements hold and nothing changes.
std::optional<ViewMetadata> ApplyCommit(const ViewMetadata& base, const ViewCommit& commit,
                                        int64_t now_ms);

// For metadata from elsewhere, as when a view is registered: throws if engines cannot load it.
void CheckLoadable(const ViewMetadata& metadata);

}  // namespace tarn::iceberg
