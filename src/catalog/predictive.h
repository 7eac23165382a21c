// Which tables look after themselves.
#pragma once
#include <optional>
#include <string>
#include <string_view>

#include "catalog/grants.h"

namespace tarn::catalog {

// The kind of its jobs.
inline constexpr std::string_view kPredictiveJob = "predictive optimization";

// A setting of a catalog, a schema or a table: "true", "false", or absent to inherit.
inline constexpr std::string_view kPredictiveSetting = "predictive_optimization";

// A setting that a table has while predictive optimization chooses its clustering keys.
inline constexpr std::string_view kClusterByAuto = "cluster_by_auto";

struct Predictive {
  bool enabled = true;
  std::optional<Securable> set_on;  // absent for the default

  // As DESCRIBE shows it for `object`.
  std::string Text(const Securable& object) const;
};

// It holds for managed tables alone.
Predictive FindPredictive(const Grants& grants, Securable object);

}  // namespace tarn::catalog
