#include "derived/compat_passes.h"

#include <fmt/format.h>

#include <unordered_set>

#include "base/error.h"
#include "base/ids.h"
#include "base/json.h"
#include "base/parallel.h"
#include "base/url.h"
#include "base/worker_pool.h"
#include "engine/write_columns.h"
#include "engine/write_parquet.h"

namespace tarn::derived {
namespace {

using Names = std::vector<std::pair<std::string, std::vector<std::string>>>;

PartsByKey LoadNote(ObjectStore& store, const std::string& url, const table::Layout& target) {
  const Type stored = engine::PlanColumns(target, {}).stored;
  const Json note = ParseJson(store.Get(url).value_or("[]"));
  PartsByKey parts;
  for (const auto& [key, names] : note.get<Names>()) {
    std::vector<table::NewFile>& files = parts.insert({key, {}})->second;
    for (const std::string& name : names) {
      if (name.find('/') != std::string::npos) return {};
      files.push_back(engine::DescribeFile(store, JoinUrl(target.data_folder, name), stored));
    }
  }
  return parts;
}

}  // namespace

CopyPasses::CopyPasses(ObjectStore& store, const table::Layout& target, std::string_view goal)
    : store_(store), target_(target), prefix_(Fingerprint::Of(goal).Hex()) {}

std::string CopyPasses::FolderIn(std::string_view data_folder) {
  return JoinUrl(data_folder, "passes");
}

PartsByKey CopyPasses::Load() {
  const std::string folder = FolderIn(target_.data_folder);
  for (const ObjectInfo& object : store_.List(folder, prefix_)) {
    if (object.name.starts_with(prefix_)) notes_.push_back(JoinUrl(folder, object.name));
  }
  std::vector<PartsByKey> noted(notes_.size());
  ParallelFor(noted.size(), store_.RequestsPerCore(folder), [&](size_t i, size_t /*worker*/) {
    // Whatever is lost or damaged is copied again.
    Attempt([&] { noted[i] = LoadNote(store_, notes_[i], target_); });
  });
  PartsByKey all;
  for (PartsByKey& parts : noted) {
    for (const auto& [key, files] : parts) {
      for (const table::NewFile& file : files) files_.push_back(file.url);
    }
    all.merge(parts);
  }
  return all;
}

void CopyPasses::Note(const std::vector<Parts>& made) {
  Names note;
  for (const auto& [key, files] : made) {
    std::vector<std::string>& names = note.emplace_back(key, std::vector<std::string>()).second;
    for (const table::NewFile& file : files) {
      names.push_back(file.url.substr(file.url.rfind('/') + 1));
      files_.push_back(file.url);
    }
  }
  notes_.push_back(fmt::format("{}/{}-{}", FolderIn(target_.data_folder), prefix_, RandomUuid()));
  store_.Put(notes_.back(), ToText(note));
}

void CopyPasses::Finish(const std::vector<table::NewFile>& kept) {
  std::unordered_set<std::string_view> needed;
  for (const table::NewFile& file : kept) needed.insert(file.url);
  std::vector<std::string> doomed = notes_;
  for (const std::string& url : files_) {
    if (!needed.contains(url)) doomed.push_back(url);
  }
  Attempt([&] {
    ParallelFor(doomed.size(), store_.RequestsPerCore(target_.data_folder),
                [&](size_t i, size_t /*worker*/) { store_.Delete(doomed[i]); });
  });
}

}  // namespace tarn::derived
