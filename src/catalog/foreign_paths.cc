// Where a foreign table may lead. Its remote writes its metadata, and so can name any path.
#include <algorithm>
#include <unordered_set>

#include "base/url.h"
#include "catalog/catalog.h"
#include "catalog/foreign.h"
#include "catalog/foreign_identity.h"

namespace tarn::catalog {
namespace {

Error Refusal(const RelationName& name, std::string_view path, std::string_view reason,
              std::string hint) {
  std::string shown(path.substr(0, 900));
  std::ranges::replace_if(shown, [](uint8_t c) { return c < ' '; }, '?');
  return Error(ErrorCode::kForbidden, "{} names {}, {}", Securable::Of(name).FullName(), shown,
               reason)
      .WithHint(std::move(hint));
}

// Of a refused location, without the location.
std::string ReasonOf(const Error& error) {
  const size_t end = error.message().rfind("': ");
  return end == std::string::npos ? "it is no URL of a file" : error.message().substr(end + 3);
}

}  // namespace

// Returns the stored form.
std::string ForeignCatalog::Authorized(const RelationName& name, std::string_view path) const {
  std::string url;
  if (const auto error = Attempt([&] { url = PlainUrl(path); })) {
    throw Refusal(name, path,
                  "which may lie outside the catalog's authorized paths: " + ReasonOf(*error),
                  error->hint());
  }
  if (std::ranges::any_of(definition_.authorized_paths, std::bind_front(LiesIn, url))) {
    return url;
  }
  throw Refusal(name, path, "which is outside the catalog's authorized paths",
                fmt::format("if it belongs there, add a folder that holds it with ALTER CATALOG {} "
                            "OPTIONS (authorized_paths '...')",
                            QuoteName(name_)));
}

// An authorised path may hold Tarn's own tables, which are read under their own grants.
void ForeignCatalog::CheckNotOurs(const RelationName& name, const std::string& url) const {
  const Locations& locations = catalog_.relations().locations();
  const auto error = Attempt([&] {
    locations.CheckForeign(url);
    catalog_.ledger().Read(
        [&](metastore::Connection& db) { locations.CheckUnclaimed(db, Caller(), "", {&url, 1}); });
  });
  if (!error) return;
  if (error->code() != ErrorCode::kInvalidArgument) throw Error(*error);
  throw Refusal(name, url, "which a foreign table may not reach: " + ReasonOf(*error),
                "a table has one catalog of record, and Tarn's own are read under their own names");
}

// A table may still be protected under the name that it has just left.
void ForeignCatalog::CheckUnprotected(const RelationName& name, const std::string& url,
                                      std::string_view identity) const {
  for (const std::string& key : catalog_.foreign().FindProtectedAround(url)) {
    const Securable other = Securable::OfKey(key);
    if (key == Securable::Of(name).Key()) continue;
    if (other.path.front() == name_ && !identity.empty() &&
        TiedIdentity(catalog_.grants(), other) == identity) {
      continue;
    }
    throw Refusal(name, url, "which leads to the files of a table that has a row filter or a mask",
                  "read that table by its own name; if it is gone, drop its row filter and masks");
  }
}

// Its folders are those of every file that the metadata itself names.
Footprint ForeignCatalog::FootprintOf(const RelationName& name,
                                      const iceberg::TableMetadata& metadata,
                                      const std::string& metadata_location) const {
  std::vector<std::string> folders;
  const auto add = [&](std::string_view path, bool is_file) {
    const auto is_covered = [&](std::string_view url) {
      return std::ranges::any_of(folders, std::bind_front(IsWithin, url));
    };
    if (path.empty() || is_covered(path)) return;
    std::string url = Authorized(name, path);
    if (is_covered(url)) return;
    if (folders.size() == kMaxClaimsPerRelation) {
      throw Error(ErrorCode::kLimitExceeded, "{} has files in over {} folders",
                  Securable::Of(name).FullName(), kMaxClaimsPerRelation);
    }
    folders.push_back(is_file ? Authorized(name, ParentUrl(url)) : std::move(url));
  };
  folders.push_back(Authorized(name, metadata.location));
  for (const auto folder : Placement{metadata.location, metadata.properties}.Folders()) {
    add(folder, /*is_file=*/false);
  }
  add(metadata_location, /*is_file=*/true);
  for (const auto& snapshot : metadata.snapshots) add(snapshot->manifest_list, /*is_file=*/true);
  for (const auto* files : {&metadata.statistics, &metadata.partition_statistics}) {
    for (const iceberg::StatisticsFile& file : *files) add(file.path, /*is_file=*/true);
  }
  return {Footprint::Role::kForeign, std::move(folders)};
}

table::PathCheck ForeignCatalog::PathsOf(const RelationName& name) {
  struct Passed {
    std::mutex mutex;
    std::unordered_set<std::string> folders;
  };
  // Tables and volumes are whole folders, so one file of a folder speaks for the rest.
  return [self = shared_from_this(), name,
          passed = std::make_shared<Passed>()](std::string_view path) {
    const std::string url = self->Authorized(name, path);
    self->CheckUnprotected(name, url, "");
    std::string folder(ParentUrl(url));
    const std::scoped_lock lock(passed->mutex);
    if (passed->folders.contains(folder)) return;
    self->CheckNotOurs(name, url);
    passed->folders.insert(std::move(folder));
  };
}

}  // namespace tarn::catalog
