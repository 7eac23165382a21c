#include "catalog/locations.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <ranges>

#include "base/ids.h"
#include "base/url.h"
#include "base/worker_pool.h"
#include "delta/discovery.h"

namespace tarn::catalog {
namespace {

constexpr std::string_view kMetadataPath = "write.metadata.path";
// The last two are older names of the first, which engines still honour.
constexpr auto kFolderProperties = std::to_array<std::string_view>(
    {"write.data.path", kMetadataPath, "write.object-storage.path", "write.folder-storage.path"});
constexpr size_t kMaxFolderNameBytes = 255;

std::string_view WithoutTrailingSlashes(std::string_view text) {
  return text.substr(0, text.find_last_not_of('/') + 1);
}

bool Overlap(std::string_view a, std::string_view b) { return IsWithin(a, b) || IsWithin(b, a); }

Error Refusal(std::string_view location, std::string_view reason, std::string hint) {
  return Error(ErrorCode::kInvalidArgument, "cannot use the location '{:.900}': {}", location,
               reason)
      .WithHint(std::move(hint));
}

// Engines must all take the text to mean the folder that is checked here.
void CheckSpelling(std::string_view location) {
  if (!HasScheme(location) && !location.starts_with('/')) {
    throw Refusal(location, "it is relative", "give a URL or an absolute path");
  }
  if (location.size() > kMaxLocationBytes) {
    throw Refusal(location, "it is too long",
                  fmt::format("use {} bytes at most", kMaxLocationBytes));
  }
  const auto is_syntax = [](uint8_t c) { return c < ' ' || c == '?' || c == '#'; };
  if (std::ranges::any_of(location, is_syntax)) {
    throw Refusal(location, "it holds ?, # or a control character", "choose a plainer name");
  }
  const std::string_view path = location.substr(location.find('/'));
  const std::string_view inner =
      WithoutTrailingSlashes(path.substr(std::min(path.find_first_not_of('/'), path.size())));
  for (const auto range : std::views::split(inner, '/')) {
    const std::string_view part(range.begin(), range.end());
    if (part.empty() || part == "." || part == ".." || part.size() > kMaxFolderNameBytes) {
      throw Refusal(location, "a part of its path is empty, a dot, two dots or too long",
                    "spell the path plainly");
    }
  }
}

}  // namespace

bool LiesIn(std::string_view url, std::string_view folder) {
  if (!IsWithin(url, folder)) return false;
  for (; url.starts_with("file:") && url.size() > folder.size(); url = ParentUrl(url)) {
    std::error_code absent;
    if (std::filesystem::is_symlink(SplitUrl(url).path, absent)) return false;
  }
  return true;
}

std::vector<std::string_view> Placement::Folders() const {
  std::vector<std::string_view> folders = {location};
  for (const std::string_view key : kFolderProperties) {
    if (const auto folder = Lookup(properties, key)) folders.push_back(*folder);
  }
  return folders;
}

std::string Placement::NextMetadataLocation(std::string_view previous) const {
  const std::string_view name = BaseName(previous);
  const auto version = ParseInteger<uint32_t>(name.substr(0, name.find('-')));
  const auto chosen = Lookup(properties, kMetadataPath);
  return fmt::format("{}{}/{:05}-{}.metadata.json",
                     WithoutTrailingSlashes(chosen.value_or(location)), chosen ? "" : "/metadata",
                     version ? *version + int64_t{1} : 0, RandomUuid());
}

Locations::Locations(const Context& context)
    : context_(context),
      storage_(context.settings.storage.empty() ? NormalizeUrl(context.settings.home + "/storage")
                                                : context.settings.storage),
      managed_(JoinUrl(storage_, "managed")) {
  const UrlParts parts = SplitUrl(storage_);
  std::error_code error;
  if (parts.scheme == "file") std::filesystem::create_directories(parts.path, error);
  if (error) {
    throw Error(ErrorCode::kStorage, "cannot create {}: {}", storage_, error.message())
        .WithHint("pass --storage with a folder that this user may write to");
  }
  if (parts.scheme == "file") CheckStorage();  // an object store must not hold up the start
}

void Locations::CheckStorage() const {
  if (storage_checked_) return;
  for (std::string_view folder = storage_;; folder = ParentUrl(folder)) {
    bool is_table = false;
    // The server may have no right to look above its storage.
    Attempt([&] { is_table = delta::IsDeltaTable(context_.store, folder); });
    if (is_table) {
      throw Error(ErrorCode::kInvalidArgument,
                  "the storage {} lies in the Delta table {}, whose VACUUM would delete its files",
                  storage_, folder)
          .WithHint("start the server with a --storage outside that table");
    }
    if (SplitUrl(folder).path.size() <= 1) break;
  }
  storage_checked_ = true;
}

iceberg::Offer Locations::NewOffer() const {
  CheckStorage();
  std::string uuid = RandomUuid();
  std::string location = JoinUrl(managed_, uuid);
  return {.uuid = std::move(uuid), .location = std::move(location)};
}

std::string Locations::Check(std::string_view location) const {
  CheckSpelling(location);
  std::string url = NormalizeUrl(location);
  if (!IsWithin(url, storage_) || url == storage_) {
    throw Refusal(location, "it is not beneath " + storage_,
                  "leave the location to the server, or start it with a --storage that holds it");
  }
  if (!LiesIn(url, storage_)) {
    throw Refusal(location, "it leads through a symbolic link", "give the folder's own path");
  }
  CheckStorage();
  CheckClear(url);
  return url;
}

std::string Locations::CheckFolder(std::string_view location) const {
  std::string url = Check(location);
  for (std::string_view folder = url; folder.starts_with("file:") && folder != storage_;
       folder = ParentUrl(folder)) {
    if (!context_.store.Stat(folder)) continue;
    throw Refusal(location, fmt::format("{} is a file", folder), "choose another folder");
  }
  return url;
}

void Locations::CheckClear(const std::string& url) const {
  const Settings& settings = context_.settings;
  const std::string home = NormalizeUrl(settings.home);
  const auto refuse = [&](std::string_view what, std::string_view folder) {
    return Refusal(url, fmt::format("it overlaps {} {}", what, folder), "choose another folder");
  };
  if (url == managed_) throw refuse("the managed tables in", managed_);
  if (IsWithin(home, storage_) && Overlap(url, home)) throw refuse("the server's home", home);
  if (!settings.output.empty() && Overlap(url, settings.output)) {
    throw refuse("the published metadata in", settings.output);
  }
  for (const MountSpec& mount : settings.mounts) {
    if (IsWithin(mount.url, url)) throw refuse("the mount", mount.url);
  }
  // VACUUM would delete an Iceberg table's files there.
  for (std::string_view folder = url; folder.size() > storage_.size(); folder = ParentUrl(folder)) {
    if (delta::IsDeltaTable(context_.store, folder)) throw refuse("the Delta table", folder);
  }
}

void CheckUnclaimed(metastore::Connection& db, std::string_view relation_id,
                    std::span<const std::string> urls) {
  for (const std::string& url : urls) {
    for (const metastore::RelationRow& other : FindClaimants(db, url)) {
      const bool purging = other.state == metastore::State::kPurging;
      const bool dropped =
          other.state == metastore::State::kDropped || other.state == metastore::State::kDoomed;
      if (other.id == relation_id || dropped) continue;
      throw Refusal(
          url,
          fmt::format("it overlaps the files of the {} {}{}", AsciiLower(NounOf(other.kind)),
                      other.name, purging ? ", which are being deleted" : ""),
          "give each table and view a folder of its own");
    }
  }
}

void Claim(metastore::Connection& db, std::string_view relation_id,
           std::span<const std::string> urls) {
  if (urls.empty()) return;
  CheckUnclaimed(db, relation_id, urls);
  std::vector<std::string> held = ListClaims(db, relation_id);
  for (const std::string& url : urls) {
    if (std::ranges::any_of(held, [&](const auto& own) { return IsWithin(url, own); })) continue;
    if (held.size() == kMaxClaimsPerRelation) {
      throw Error(ErrorCode::kLimitExceeded, "a table may use {} folders in its life at most",
                  kMaxClaimsPerRelation)
          .WithHint("choose a folder beneath one that it has used");
    }
    for (const metastore::RelationRow& other : FindClaimants(db, url)) {
      if (other.id != relation_id) DeleteRelation(db, other.id);
    }
    InsertClaim(db, url, relation_id);
    held.push_back(url);
  }
}

}  // namespace tarn::catalog
