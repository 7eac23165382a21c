#include "catalog/restored.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/parallel.h"
#include "base/url.h"
#include "catalog/catalog.h"
#include "metastore/access_queries.h"
#include "metastore/cleaning_queries.h"

namespace tarn::catalog {
namespace {

using metastore::Connection;

constexpr size_t kMostNamed = 100;

std::optional<int64_t> RestoredMs(Catalog& catalog) {
  std::optional<std::string> text;
  catalog.ledger().Read([&](Connection& db) { text = FindSetting(db, kRestoredSetting); });
  return ParseInteger(text.value_or(""));
}

// The last metadata file that was written beside `current` before the restore, unless the table has
// been through it.
std::optional<std::string> FindLater(Catalog& catalog, const std::string& current,
                                     int64_t restored_ms) {
  const std::string url = NormalizeUrl(current);
  // Names start with the version's number, which orders the files of one second.
  const auto order = [](const ObjectInfo& file) { return std::tie(file.modified_ms, file.name); };
  ObjectInfo last;
  for (const ObjectInfo& file : catalog.store().List(ParentUrl(url), "")) {
    const bool counts = file.name.ends_with(".metadata.json") && file.modified_ms <= restored_ms;
    if (counts && order(last) < order(file)) last = file;
  }
  if (last.name.empty() || last.name == BaseName(url)) return std::nullopt;
  // The table's log of its earlier files names it.
  if (catalog.store().Get(url).value_or("").find(last.name) != std::string::npos)
    return std::nullopt;
  return JoinUrl(ParentUrl(url), last.name);
}

void CheckNoneIsBehind(Catalog& catalog, int64_t restored_ms) {
  std::vector<std::pair<std::string, std::string>> tables;
  catalog.ledger().Read([&](Connection& db) { tables = ListMetadataLocations(db); });
  std::vector<std::string> behind(tables.size());
  ParallelFor(tables.size(), 8 * CoreCount(), [&](size_t i, size_t /*worker*/) {
    if (const auto later = FindLater(catalog, tables[i].second, restored_ms)) {
      behind[i] = fmt::format("{} ({})", tables[i].first, *later);
    }
  });
  std::erase(behind, "");
  if (behind.empty()) return;
  const size_t count = behind.size();
  behind.resize(std::min(count, kMostNamed));
  throw Error(ErrorCode::kConflict,
              "storage has newer metadata than the catalog for {} of its tables and views: {}",
              count, fmt::join(behind, ", "))
      .WithHint(
          "register each such file in the table's place, or add FORCE to give those commits up");
}

}  // namespace

bool IsCleaningHeld(Catalog& catalog) { return RestoredMs(catalog).has_value(); }

void ResumeCleaning(Catalog& catalog, Caller& caller, bool force) {
  const std::optional<int64_t> restored_ms = RestoredMs(catalog);
  if (!restored_ms) return;
  if (!force) CheckNoneIsBehind(catalog, *restored_ms);
  caller.Note("resume cleaning", Securable::Metastore().Text(), force ? "forced" : "");
  catalog.ledger().Write(caller, [](Connection& db) { PutSetting(db, kRestoredSetting, ""); });
}

}  // namespace tarn::catalog
