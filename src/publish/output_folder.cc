#include "publish/output_folder.h"

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/json.h"
#include "base/parallel.h"
#include "base/url.h"
#include "storage/delete_folder.h"

namespace tarn::publish {
namespace {

constexpr int kFolderFormat = 1;
constexpr int64_t kKeptVersions = 100;
constexpr std::string_view kDefaultName = "_iceberg";
constexpr std::string_view kMetadataSuffix = ".metadata.json";
constexpr const char* kUseAnotherFolder = "pass --output with an empty folder";

std::optional<int64_t> ParseMetadataName(std::string_view name) {
  if (!name.starts_with('v') || !name.ends_with(kMetadataSuffix)) return std::nullopt;
  return ParseInteger(name.substr(1, name.size() - 1 - kMetadataSuffix.size()));
}

// VACUUM passes over a folder that starts with "_" or ".", unless it is Delta's or a partition's.
bool IsSafeFromVacuum(std::string_view name) {
  return (name.starts_with('_') || name.starts_with('.')) && !name.starts_with("_delta_") &&
         !name.starts_with("_change_data") && name.find('=') == std::string_view::npos;
}

// Whoever writes the table's folder could point one at files that are not the view's.
Json ParseMarker(const std::string& text, std::string_view url) {
  try {
    Json marker = ParseJson(text);
    GetInt64(marker, "format");
    return marker;
  } catch (const Error& error) {
    throw Error(ErrorCode::kCorrupt, "{} is damaged: {}", url, error.message())
        .WithHint("delete the folder that it is in, and sync again");
  }
}

}  // namespace

OutputFolder::OutputFolder(ObjectStore& store, std::string table, const std::string& output)
    : store_(store),
      table_(std::move(table)),
      url_(output.empty() ? JoinUrl(table_, kDefaultName) : output) {}

void OutputFolder::CheckPlace() const {
  if (!IsWithin(url_, table_)) return;
  // Compatibility Mode marks its copies, which no one else writes or vacuums.
  if (url_ == table_ && store_.Stat(MarkerUrl())) return;
  const std::string_view beneath =
      std::string_view(url_).substr(std::min(url_.size(), table_.size() + 1));
  if (IsSafeFromVacuum(beneath.substr(0, beneath.find('/')))) return;
  throw Error(ErrorCode::kInvalidArgument,
              "{} is a part of the Delta table, where VACUUM or a writer could delete the view",
              url_)
      .WithHint("choose a folder outside the table, or one in it whose name starts with _");
}

bool OutputFolder::Inspect() const {
  CheckPlace();
  // The marker is written before all else, so it is looked for after all else.
  const std::vector<ObjectInfo> listing = store_.List(url_, "");
  const auto visible = std::ranges::find_if_not(
      listing, [](const ObjectInfo& object) { return object.name.starts_with('.'); });
  if (visible == listing.end()) return false;
  const std::optional<std::string> text = store_.Get(MarkerUrl());
  if (!text) {
    throw Error(ErrorCode::kAlreadyExists, "{} holds files that Tarn did not make, such as {}",
                url_, visible->name)
        .WithHint(fmt::format("move them away, or {}", kUseAnotherFolder));
  }
  const Json marker = ParseMarker(*text, MarkerUrl());
  if (GetInt64(marker, "format") > kFolderFormat) {
    throw Error(ErrorCode::kUnsupported, "{} was written by a newer Tarn", url_)
        .WithHint("upgrade Tarn");
  }
  // A folder within its table names none, so that the two can move together.
  const std::optional<std::string> owner = FindString(marker, "table");
  if (owner ? *owner != table_ : !IsWithin(url_, table_)) {
    throw Error(ErrorCode::kAlreadyExists, "{} holds the view of {}", url_,
                owner.value_or("the table that it lies in"))
        .WithHint(kUseAnotherFolder);
  }
  return true;
}

void OutputFolder::Claim() const {
  if (Inspect()) return;
  Json marker = {{"format", kFolderFormat}};
  if (!IsWithin(url_, table_)) marker["table"] = table_;
  if (store_.PutIfAbsent(MarkerUrl(), ToText(marker)) == PutOutcome::kAlreadyExists) Inspect();
}

std::string OutputFolder::MetadataUrl(int64_t number) const {
  return fmt::format("{}/v{}{}", MetadataFolder(), number, kMetadataSuffix);
}

std::vector<MetadataFile> OutputFolder::ListVersions() const {
  std::vector<MetadataFile> files;
  for (ObjectInfo& object : store_.List(MetadataFolder(), "")) {
    if (const auto number = ParseMetadataName(object.name); number > 0) {
      files.push_back(
          {.number = *number, .url = MetadataUrl(*number), .tag = std::move(object.tag)});
    }
  }
  std::ranges::sort(files, {}, &MetadataFile::number);
  return files;
}

std::optional<MetadataFile> OutputFolder::FindNewest() const {
  const std::vector<MetadataFile> files = ListVersions();
  return files.empty() ? std::nullopt : std::optional(files.back());
}

bool OutputFolder::IsNewest(const MetadataFile& file) const {
  // In this order, because old versions are deleted oldest first.
  if (store_.Stat(MetadataUrl(file.number + 1))) return false;
  const std::optional<ObjectInfo> object = store_.Stat(file.url);
  return object && object->tag == file.tag;
}

PutOutcome OutputFolder::Write(int64_t number, std::string_view json) const {
  return store_.PutIfAbsent(MetadataUrl(number), json);
}

void OutputFolder::Settle() const {
  const std::vector<MetadataFile> files = ListVersions();
  if (files.empty()) return;
  const int64_t newest = files.back().number;
  store_.Update(MetadataFolder() + "/version-hint.text",
                [&](const std::optional<std::string>& old) -> std::optional<std::string> {
                  const int64_t hinted = ParseInteger(Trim(old.value_or(""))).value_or(0);
                  const bool stands =
                      hinted == newest || (hinted > newest && store_.Stat(MetadataUrl(hinted)));
                  return stands ? std::nullopt : std::optional(std::to_string(newest));
                });
  for (const MetadataFile& file : files) {
    if (file.number <= newest - kKeptVersions) store_.Delete(file.url);
  }
}

void OutputFolder::Delete() const {
  try {
    if ((IsWithin(url_, table_) && IsLink(url_)) || !Inspect()) return;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kAlreadyExists) return;
    throw;
  }
  const auto remove_if_empty = [](std::string_view folder) {
    std::error_code ignored;
    if (folder.starts_with("file:")) std::filesystem::remove(SplitUrl(folder).path, ignored);
  };
  // If this is cut short, no version is left that names a deleted file, and the marker still says
  // whose the rest is.
  for (const std::string& folder :
       {MetadataFolder(), CopyFolder(), DeleteFolder(), ManifestFolder()}) {
    if (IsLink(folder)) continue;
    const std::vector<ObjectInfo> files = store_.List(folder, "");
    ParallelFor(files.size(), store_.RequestsPerCore(folder), [&](size_t i, size_t) {
      if (!files[i].is_folder) store_.Delete(JoinUrl(folder, files[i].name));
    });
    remove_if_empty(folder);
  }
  for (const std::string& file : {IndexUrl(), GarbageUrl(), MarkerUrl()}) store_.Delete(file);
  remove_if_empty(url_);
}

std::string OutputFolder::NewName(int64_t number) {
  return fmt::format("v{}-{:016x}", number, RandomId());
}

std::optional<int64_t> OutputFolder::NumberOfName(std::string_view name) {
  const size_t dash = name.find('-');
  if (!name.starts_with('v') || dash == std::string_view::npos) return std::nullopt;
  return ParseInteger(name.substr(1, dash - 1));
}

Fingerprint SourceKey(std::string_view data_file, std::string_view copy_folder) {
  if (IsCopy(data_file, copy_folder)) {
    const auto key = Fingerprint::FromHex(BaseName(data_file).substr(0, Fingerprint::kHexLength));
    if (key) return *key;
  }
  return Fingerprint::Of(data_file);
}

}  // namespace tarn::publish
