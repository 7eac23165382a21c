#include "iceberg/view_commit.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <unordered_set>
#include <utility>

#include "iceberg/edits.h"

namespace tarn::iceberg {
namespace {

constexpr std::string_view kHistorySize = "version.history.num-entries";
constexpr int32_t kDefaultHistorySize = 10;
constexpr std::string_view kDropDialectAllowed = "replace.drop-dialect.allowed";

const ViewVersion* FindVersion(const ViewMetadata& view, int32_t id) {
  const auto found = std::ranges::find(view.versions, id, &ViewVersion::version_id);
  return found == view.versions.end() ? nullptr : &*found;
}

std::set<std::string> Dialects(const ViewVersion& version) {
  std::set<std::string> dialects;
  for (const ViewRepresentation& representation : version.representations) {
    if (representation.type != "sql") continue;
    const std::string dialect = AsciiLower(representation.dialect);
    Require(dialects.insert(dialect).second,
            "Invalid view version: Cannot add multiple queries for dialect {}", dialect);
  }
  return dialects;
}

void CheckVersion(const ViewVersion& version) {
  Require(!version.representations.empty(), "Invalid view version: it has no query");
  Dialects(version);
  for (const std::string& level : version.default_namespace) {
    Require(level.find('\0') == std::string::npos, "'default-namespace' has a null character");
  }
}

int32_t HistorySize(const ViewMetadata& view) {
  const int32_t size = IntegerProperty(view.properties, kHistorySize, kDefaultHistorySize);
  Require(size > 0, "{} must be positive but was {}", kHistorySize, size);
  return size;
}

// One engine's replacement must not take the view away from another.
void CheckDialectsKept(const ViewMetadata& base, const ViewMetadata& view) {
  if (AsciiLower(Lookup(view.properties, kDropDialectAllowed).value_or("")) == "true") return;
  const auto before = Dialects(*FindVersion(base, base.current_version_id));
  const auto after = Dialects(*FindVersion(view, view.current_version_id));
  Require(std::ranges::includes(after, before),
          "Cannot replace view due to loss of view dialects ({}=false):\n"
          "Previous dialects: [{}]\nNew dialects: [{}]",
          kDropDialectAllowed, fmt::join(before, ", "), fmt::join(after, ", "));
}

class ViewEditor {
 public:
  explicit ViewEditor(ViewMetadata& view) : view_(view), old_current_(view.current_version_id) {}

  // Returns true if any of them changed the view.
  bool ApplyAll(const std::vector<ViewUpdate>& updates) {
    bool changed = false;
    for (const ViewUpdate& update : updates) {
      changed |= std::visit([this](const auto& one) { return Apply(one); }, update);
    }
    return changed;
  }

  void Finish(int64_t now_ms) {
    if (const int32_t id = view_.current_version_id; id != old_current_) {
      const int64_t time_ms = added_.contains(id) ? FindVersion(view_, id)->timestamp_ms : now_ms;
      view_.version_log.push_back({.timestamp_ms = time_ms, .version_id = id});
    }
    ExpireVersions();
  }

 private:
  bool Apply(const update::AssignUuid& update) {
    Assign(update, view_.view_uuid);
    return false;
  }

  static bool Apply(const update::UpgradeFormatVersion& update) {
    Require(update.format_version == kViewFormatVersion, "Unsupported format version: {}",
            update.format_version);
    return false;
  }

  bool Apply(const update::AddSchema& update) {
    budget_.Spend();
    CheckSchema(update.schema, kNewestFormatVersion);
    const size_t count = view_.schemas.size();
    last_schema_id_ = FindOrAddSchema(update.schema, view_.schemas);
    return view_.schemas.size() != count;
  }

  bool Apply(const update::SetLocation& update) {
    const std::string location = CheckedLocation(update.location);
    return std::exchange(view_.location, location) != location;
  }

  bool Apply(const update::SetProperties& update) {
    for (const auto& [key, value] : update.updates) view_.properties[key] = value;
    return !update.updates.empty();
  }

  bool Apply(const update::RemoveProperties& update) {
    for (const std::string& key : update.removals) view_.properties.erase(key);
    return !update.removals.empty();
  }

  bool Apply(const update::AddViewVersion& update) {
    budget_.Spend();
    ViewVersion version = update.version;
    version.schema_id = ResolveId(version.schema_id, last_schema_id_, "schema");
    Require(std::ranges::count(view_.schemas, version.schema_id, SchemaIdOf) != 0,
            "Cannot add version with unknown schema: {}", version.schema_id);
    CheckVersion(version);
    // A version that differs only in its id and time is the same version.
    for (const ViewVersion& old : view_.versions) {
      version.version_id = old.version_id;
      version.timestamp_ms = old.timestamp_ms;
      last_version_id_ = old.version_id;
      if (version == old) return false;
    }
    last_version_id_ = version.version_id = NextId(view_.versions, &ViewVersion::version_id, 1);
    version.timestamp_ms = update.version.timestamp_ms;
    added_.insert(version.version_id);
    view_.versions.push_back(std::move(version));
    return true;
  }

  bool Apply(const update::SetCurrentViewVersion& update) {
    budget_.Spend();
    const int32_t id = ResolveId(update.version_id, last_version_id_, "version");
    Require(FindVersion(view_, id) != nullptr, "Cannot set current version to unknown version: {}",
            id);
    return std::exchange(view_.current_version_id, id) != id;
  }

  // Keeps the current version, those just added, and then the newest.
  void ExpireVersions() {
    const size_t size = HistorySize(view_);
    std::unordered_set<int32_t> kept = added_;
    kept.insert(view_.current_version_id);
    std::set<int32_t, std::greater<>> newest_first;
    for (const ViewVersion& version : view_.versions) newest_first.insert(version.version_id);
    for (const int32_t id : newest_first) {
      if (kept.size() < size) kept.insert(id);
    }
    const auto is_expired = [&](const auto& item) { return !kept.contains(item.version_id); };
    std::erase_if(view_.versions, is_expired);
    auto& log = view_.version_log;
    log.erase(log.begin(), std::find_if(log.rbegin(), log.rend(), is_expired).base());
  }

  ViewMetadata& view_;
  const int32_t old_current_;
  SearchBudget budget_;
  std::unordered_set<int32_t> added_;
  std::optional<int32_t> last_schema_id_;
  std::optional<int32_t> last_version_id_;
};

}  // namespace

ViewMetadata NewView(const ViewDefinition& definition, const Offer& offer, int64_t now_ms) {
  using namespace update;
  ViewVersion version = definition.version;
  version.schema_id = kLastAdded;
  ViewMetadata view{.view_uuid = offer.uuid, .properties = definition.properties};
  ViewEditor editor(view);
  editor.ApplyAll({SetLocation{definition.location.value_or(offer.location)},
                   AddSchema{definition.schema}, AddViewVersion{std::move(version)},
                   SetCurrentViewVersion{}});
  editor.Finish(now_ms);
  return view;
}

std::optional<ViewMetadata> ApplyCommit(const ViewMetadata& base, const ViewCommit& commit,
                                        int64_t now_ms) {
  for (const auto& want : commit.requirements) RequireUuid(base.view_uuid, want.uuid, "view UUID");
  ViewMetadata view = base;
  ViewEditor editor(view);
  if (!editor.ApplyAll(commit.updates)) return std::nullopt;
  editor.Finish(now_ms);
  CheckDialectsKept(base, view);
  return view;
}

void CheckLoadable(const ViewMetadata& metadata) {
  CheckUuid(metadata.view_uuid);
  CheckedLocation(metadata.location);
  HistorySize(metadata);
  std::unordered_set<int32_t> schema_ids;
  for (const auto& schema : metadata.schemas) {
    CheckSchema(*schema, kNewestFormatVersion);
    Require(schema_ids.insert(schema->schema_id).second, "two schemas have id {}",
            schema->schema_id);
  }
  std::unordered_set<int32_t> version_ids;
  for (const ViewVersion& version : metadata.versions) {
    CheckVersion(version);
    Require(version_ids.insert(version.version_id).second, "two versions have id {}",
            version.version_id);
    Require(schema_ids.contains(version.schema_id), "version {} needs schema {}, which is missing",
            version.version_id, version.schema_id);
  }
  Require(version_ids.contains(metadata.current_version_id),
          "'current-version-id' is {}, which no version has", metadata.current_version_id);
}

}  // namespace tarn::iceberg
