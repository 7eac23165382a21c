#include "maintain/auto_keys.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>

#include "maintain/cluster_order.h"

namespace tarn::maintain {
namespace {

constexpr int64_t kFewestScans = 5;
// Each key more makes the others prune less, so one must be used a fair share as often as the
// first.
constexpr int64_t kShare = 4;

struct Candidate {
  table::ColumnPath path;
  int64_t weight = 0;
  bool is_key = false;
};

void Gather(const table::Layout& layout, const FilterCounts& counts, const Type& type,
            const table::ColumnPath& parent, std::vector<Candidate>& candidates) {
  for (const Field& field : type.fields) {
    table::ColumnPath path = parent;
    path.push_back(field.name);
    if (field.type.kind == TypeKind::kStruct) Gather(layout, counts, field.type, path, candidates);
    const auto count = counts.find(fmt::to_string(fmt::join(path, ".")));
    const TypeKind kind = field.type.kind;
    const bool has_bounds = kind >= TypeKind::kInt && kind <= TypeKind::kUuid;
    if (!has_bounds || count == counts.end() || count->second < kFewestScans) continue;
    // A key counts double, so that two columns in like demand do not keep changing places.
    const bool is_key = std::ranges::count(layout.cluster_by, field.id) > 0;
    candidates.push_back({std::move(path), count->second * (is_key ? 2 : 1), is_key});
  }
}

}  // namespace

std::optional<std::vector<table::ColumnPath>> ChooseKeys(const table::Layout& layout,
                                                         const FilterCounts& counts) {
  std::vector<Candidate> chosen;
  Gather(layout, counts, layout.columns, {}, chosen);
  if (chosen.empty()) return std::nullopt;
  std::ranges::stable_sort(chosen, std::greater(), &Candidate::weight);
  const int64_t most = chosen.front().weight;
  std::erase_if(chosen, [&](const Candidate& one) { return one.weight * kShare < most; });
  chosen.resize(std::min(chosen.size(), kMostClusterKeys));
  if (chosen.size() == layout.cluster_by.size() &&
      std::ranges::all_of(chosen, &Candidate::is_key)) {
    return std::nullopt;
  }
  std::vector<table::ColumnPath> keys;
  keys.reserve(chosen.size());
  for (Candidate& key : chosen) keys.push_back(std::move(key.path));
  return keys;
}

}  // namespace tarn::maintain
