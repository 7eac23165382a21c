#include "catalog/compatibility.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "base/ids.h"
#include "base/split.h"
#include "catalog/catalog.h"
#include "catalog/compatibility_folder.h"
#include "catalog/compatibility_progress.h"
#include "catalog/foreign.h"
#include "catalog/open_table.h"
#include "catalog/refreshed.h"
#include "catalog/volumes.h"

namespace tarn::catalog {
namespace {

using publish::kEnabledFormatsProperty;

constexpr std::string_view kPrefix = "delta.universalformat.compatibility.";
constexpr std::string_view kLocationProperty = "delta.universalFormat.compatibility.location";
constexpr std::string_view kIntervalProperty =
    "delta.universalFormat.compatibility.targetRefreshInterval";
constexpr std::string_view kFormat = "compatibility";

constexpr auto kSettings = std::to_array<std::pair<std::string_view, std::string Compatibility::*>>(
    {{metastore::kCopySetting, &Compatibility::id},
     {"compatibility.url", &Compatibility::url},
     {"compatibility.formats", &Compatibility::formats},
     {"compatibility.location", &Compatibility::location},
     {"compatibility.interval", &Compatibility::interval}});

bool IsKey(std::string_view key, std::string_view property) {
  return AsciiLower(key) == AsciiLower(property);
}

// In lower case, and without empty ones.
std::vector<std::string> SplitFormats(std::string_view text) {
  return SplitItems(AsciiLower(text), ',');
}

bool Lists(std::string_view formats, std::string_view format) {
  return std::ranges::count(SplitFormats(formats), format) > 0;
}

// The members of a Compatibility that a statement gives.
struct Given {
  std::optional<std::string> formats;
  std::optional<std::string> location;
  std::optional<std::string> interval;

  bool Enables() const { return formats && Lists(*formats, kFormat); }

  // Null for a property that is none of these.
  std::optional<std::string>* Find(std::string_view key) {
    if (IsKey(key, kEnabledFormatsProperty)) return &formats;
    if (IsKey(key, kLocationProperty)) return &location;
    if (IsKey(key, kIntervalProperty)) return &interval;
    if (!IsCompatibilityProperty(key)) return nullptr;
    throw Error(ErrorCode::kInvalidArgument, "{:.200} is not a property of Compatibility Mode", key)
        .WithHint(fmt::format("it has {} and {}", kLocationProperty, kIntervalProperty));
  }
};

// Leaves in `properties` whatever other formats are enabled.
Given Take(StringMap& properties) {
  Given given;
  for (const auto& [key, value] : properties) {
    if (auto* member = given.Find(key)) *member = value;
  }
  std::erase_if(properties, [&](const auto& property) {
    return IsCompatibilityProperty(property.first) ||
           (given.Enables() && IsKey(property.first, kEnabledFormatsProperty));
  });
  if (!given.Enables()) return given;
  std::vector<std::string> others = SplitFormats(*given.formats);
  std::erase(others, kFormat);
  for (const std::string& format : others) {
    if (format == "iceberg" || format == "delta") continue;
    throw Error(ErrorCode::kInvalidArgument, "{} cannot hold '{:.80}'", kEnabledFormatsProperty,
                format)
        .WithHint("beside 'compatibility' it takes 'iceberg', and 'delta' for an Iceberg table");
  }
  if (!others.empty()) {
    properties.emplace(kEnabledFormatsProperty, fmt::to_string(fmt::join(others, ",")));
  }
  return given;
}

std::optional<Compatibility> Changed(std::optional<Compatibility> copy, const Given& given) {
  if (given.formats ? !given.Enables() : !copy) {
    if (given.location.value_or("").empty() && given.interval.value_or("").empty()) return {};
    throw Error(ErrorCode::kInvalidArgument, "{} does nothing while Compatibility Mode is off",
                given.location ? kLocationProperty : kIntervalProperty)
        .WithHint(fmt::format("set '{}' = '{}' with it", kEnabledFormatsProperty, kFormat));
  }
  if (!copy) copy.emplace();
  copy->formats = given.formats.value_or(copy->formats);
  copy->location = given.location.value_or(copy->location);
  copy->interval = given.interval.value_or(copy->interval);
  if (copy->location.empty()) {
    throw Error(ErrorCode::kInvalidArgument, "Compatibility Mode needs {}", kLocationProperty)
        .WithHint(fmt::format("give an empty folder in an external location or a volume, or end "
                              "the copy by unsetting {}",
                              kEnabledFormatsProperty));
  }
  if (const auto error = Attempt([&] { copy->IntervalMs(); })) throw error->In(kIntervalProperty);
  return copy;
}

void Write(const std::optional<Compatibility>& copy, StringMap& settings) {
  for (const auto& [name, member] : kSettings) {
    settings.erase(std::string(name));
    if (copy) settings.emplace(name, (*copy).*member);
  }
  CheckCopyIsUnprotected(settings);
}

}  // namespace

std::optional<Compatibility> Compatibility::Read(const StringMap& settings) {
  if (!settings.contains(metastore::kCopySetting)) return std::nullopt;
  Compatibility copy{.of_refreshed_table = settings.contains(kRefreshedSetting)};
  for (const auto& [name, member] : kSettings) copy.*member = Lookup(settings, name).value_or("");
  return copy;
}

int64_t Compatibility::IntervalMs() const {
  if (!interval.empty()) return ParseDurationMs(interval);
  return of_refreshed_table ? 0 : kHourMs;
}

StringMap Compatibility::Properties() const {
  StringMap properties;
  properties.emplace(kEnabledFormatsProperty, formats);
  properties.emplace(kLocationProperty, location);
  if (!interval.empty()) properties.emplace(kIntervalProperty, interval);
  return properties;
}

std::optional<Compatibility> FindCompatibility(Catalog& catalog, const RelationName& table) {
  const Grants::Reading grants(catalog.grants());
  const Grants::Entry* entry = grants.Find(Securable::Of(table).Key());
  return entry != nullptr ? Compatibility::Read(entry->settings) : std::nullopt;
}

bool ServesCopy(Catalog& catalog, const Caller& caller, const RelationName& table) {
  const std::optional<Compatibility> copy = FindCompatibility(catalog, table);
  if (!copy || Lists(copy->formats, "iceberg")) return false;
  return copy->of_refreshed_table || catalog.IsDelta(table) ||
         !catalog.access().Allows(caller, Action::kModify, Securable::Of(table));
}

bool IsCompatibilityProperty(std::string_view key) { return AsciiLower(key).starts_with(kPrefix); }

void CheckCopyable(const Field& column) {
  VisitFields({.kind = TypeKind::kStruct, .fields = {column}}, [](auto& field, auto& path) {
    const TypeKind kind = field.type.kind;
    const bool is_empty = kind == TypeKind::kStruct && field.type.fields.empty();
    if (!is_empty && kind != TypeKind::kGeometry && kind != TypeKind::kGeography) return;
    throw Error(ErrorCode::kUnsupported,
                "Compatibility Mode cannot copy column {}: Tarn cannot write a {}", path,
                is_empty ? "struct that has no fields" : TypeName(field.type))
        .WithHint("drop the column, or copy a materialized view that leaves it out");
  });
}

void CheckCopyIsUnprotected(const StringMap& settings) {
  if (settings.contains(metastore::kCopySetting) && settings.contains(kProtectedLocationSetting)) {
    RefuseProtectedCopy();
  }
}

void RefuseProtectedCopy() {
  throw Error(ErrorCode::kInvalidArgument,
              "a table with a row filter or a mask cannot be copied out by Compatibility Mode, as "
              "anyone who reaches the copy would read every row")
      .WithHint(fmt::format("keep one of the two: unsetting {} deletes the copy",
                            kEnabledFormatsProperty));
}

CompatibilityChange CompatibilityChange::Define(Catalog& catalog, Caller& caller,
                                                const RelationName& table, StringMap& properties,
                                                bool exists) {
  CompatibilityChange change;
  change.table_ = table;
  if (exists) change.before_ = FindCompatibility(catalog, table);
  change.after_ = Changed(std::nullopt, Take(properties));
  change.stated_ = change.before_ || change.after_;
  if (change.stated_) change.Settle(catalog, caller, exists);
  return change;
}

CompatibilityChange CompatibilityChange::Edit(Catalog& catalog, Caller& caller,
                                              const RelationName& table, StringMap& set,
                                              std::vector<std::string>& unset) {
  Given given = Take(set);
  for (const std::string& key : unset) {
    if (auto* member = given.Find(key); member != nullptr && !*member) member->emplace();
  }
  CompatibilityChange change;
  change.table_ = table;
  change.before_ = change.after_ = FindCompatibility(catalog, table);
  const bool ends = given.formats && change.before_;
  if (!given.Enables() && !given.location && !given.interval && !ends) return change;
  change.stated_ = true;
  // Before any error that depends on what the table has.
  catalog.access().Authorize(caller, Action::kManage, Securable::Of(table));
  if (IsForeign(catalog.grants(), table.space.catalog))
    throw ForeignIsReadOnly(table.space.catalog);
  change.after_ = Changed(change.before_, given);
  const table::SnapshotPtr newest = OpenTable(catalog, caller, table)->Load();
  change.CheckColumns(newest->layout());
  change.Settle(catalog, caller, /*exists=*/true);

  const auto is_formats = [](std::string_view key) { return IsKey(key, kEnabledFormatsProperty); };
  std::erase_if(unset, IsCompatibilityProperty);
  std::erase_if(unset, is_formats);
  if (catalog.FindMount(table.space) != nullptr) {
    // It takes no commit, and its mount publishes it whatever its log says.
    std::erase_if(set, [&](const auto& property) { return is_formats(property.first); });
  } else if (given.formats && std::ranges::none_of(set | std::views::keys, is_formats) &&
             newest->layout().properties.contains(kEnabledFormatsProperty)) {
    unset.emplace_back(kEnabledFormatsProperty);
  }
  return change;
}

CompatibilityChange CompatibilityChange::OfCommit(Catalog& catalog, Caller& caller,
                                                  const RelationName& table,
                                                  iceberg::TableCommit& commit) {
  StringMap set;
  std::vector<std::string> unset;
  table::Layout layout;
  for (iceberg::TableUpdate& update : commit.updates) {
    if (auto* setting = std::get_if<iceberg::update::SetProperties>(&update)) {
      std::erase_if(setting->updates, [&](const auto& property) {
        if (!Given().Find(property.first)) return false;
        set[property.first] = property.second;
        return true;
      });
    } else if (const auto* removal = std::get_if<iceberg::update::RemoveProperties>(&update)) {
      unset.insert(unset.end(), removal->removals.begin(), removal->removals.end());
    } else if (const auto* added = std::get_if<iceberg::update::AddSchema>(&update)) {
      layout.columns = added->schema.columns;
    }
  }
  if (set.empty() && unset.empty() && layout.columns.fields.empty()) return {};
  CompatibilityChange change = commit.Creates()
                                   ? Define(catalog, caller, table, set, /*exists=*/false)
                                   : Edit(catalog, caller, table, set, unset);
  change.CheckColumns(layout);
  if (change.is_stated() && std::ranges::count(unset, kEnabledFormatsProperty) > 0) {
    commit.updates.emplace_back(
        iceberg::update::RemoveProperties{{std::string(kEnabledFormatsProperty)}});
  }
  if (!set.empty()) commit.updates.emplace_back(iceberg::update::SetProperties{set});
  return change;
}

// Gives the new copy its folder, which is the old one's if the location means the same.
void CompatibilityChange::Settle(Catalog& catalog, Caller& caller, bool exists) {
  const Securable object = Securable::Of(table_);
  if (before_ && after_) {
    after_->of_refreshed_table = before_->of_refreshed_table;
    const bool stays =
        after_->location == before_->location ||
        AuthorizePath(catalog, caller, after_->location, Action::kWriteFiles).url == before_->url;
    after_->id = stays ? before_->id : "";
    after_->url = before_->url;
  }
  if (before_ == after_) return;
  if (exists) catalog.access().Authorize(caller, Action::kManage, object);
  if (!after_ || !after_->id.empty()) return;
  after_->id = RandomUuid();
  if (exists) {
    catalog.access().Authorize(caller, Action::kRead, object);
    StringMap trial = catalog.grants().Get(object).settings;
    StoreIn(trial);
  }
  try {
    after_->url = AuthorizePath(catalog, caller, after_->location, Action::kWriteFiles).url;
    if (exists) AuthorizeOwnerToCopy(catalog, table_, after_->url);
    CheckFolderIsFree(catalog, caller, *after_);
  } catch (const Error& error) {
    // A 404 would read as a missing table.
    if (error.code() != ErrorCode::kNotFound) throw error.In(kLocationProperty);
    throw Error(ErrorCode::kInvalidArgument, "{}: {}", kLocationProperty, error.what());
  }
}

void CompatibilityChange::CheckColumns(const table::Layout& layout) const {
  if (after_) std::ranges::for_each(layout.columns.fields, CheckCopyable);
}

void CompatibilityChange::StoreIn(StringMap& settings) const {
  if (stated_) Write(after_, settings);
}

void CompatibilityChange::Apply(Catalog& catalog, Caller& caller) const {
  if (before_ == after_) return;
  const Securable object = Securable::Of(table_);
  {
    const auto lock = catalog.relations().Lock(table_);
    const bool mounted = catalog.FindMount(table_.space) != nullptr;
    caller.Note(after_ ? "set compatibility mode" : "end compatibility mode", object.Text(),
                (after_ ? after_ : before_)->url);
    catalog.ledger().Write(caller, [&](metastore::Connection& db) {
      if (!mounted && !FindRelation(db, table_.space.Key(), FoldName(table_.name))) {
        ThrowMissing(object);
      }
      catalog.grants().EditSettings(db, caller, object, std::bind_front(Write, after_));
      if (after_) ClaimFolder(catalog, db, *after_);
    });
  }
  if (after_) RequestRefresh(catalog, table_, *after_, "its settings changed");
  // The survey of copies finishes what fails here.
  if (before_) Attempt([&] { DeleteCopyIfUnwanted(catalog, before_->id); });
}

}  // namespace tarn::catalog
