#include "delta/hadoop_rename.h"

#include <chrono>
#include <filesystem>
#include <thread>
#include <vector>

#include "base/text.h"
#include "base/url.h"
#include "delta/log.h"

namespace tarn::delta {
namespace {

namespace fs = std::filesystem;

// A temporary file that is older was left by a writer that died.
constexpr auto kPatience = std::chrono::seconds(30);
constexpr auto kPause = std::chrono::milliseconds(2);

// By name alone, as the store's listing would also examine every file of the log.
std::vector<fs::path> FindTemporaryFiles(std::string_view table, int64_t version) {
  std::vector<fs::path> found;
  std::error_code error;
  for (fs::directory_iterator entry(SplitUrl(LogFolder(table)).path, error), end;
       !error && entry != end; entry.increment(error)) {
    const std::string_view name = BaseName(entry->path().native());
    if (name.starts_with('.') && name.ends_with(".tmp") && name.find(".json.") == 21 &&
        ParseInteger(name.substr(1, 20)).value_or(INT64_MAX) <= version) {
      found.push_back(entry->path());
    }
  }
  return found;
}

}  // namespace

bool MayBeRenamedOver(std::string_view table) { return table.starts_with("file:"); }

bool AwaitRenames(std::string_view table, int64_t version) {
  if (!MayBeRenamedOver(table)) return false;
  const auto start = fs::file_time_type::clock::now();
  bool waited = false;
  for (const fs::path& file : FindTemporaryFiles(table, version)) {
    while (true) {
      std::error_code gone;
      const auto written = fs::last_write_time(file, gone);
      if (gone || fs::file_time_type::clock::now() > std::min(written, start) + kPatience) break;
      waited = true;
      std::this_thread::sleep_for(kPause);
    }
  }
  return waited;
}

}  // namespace tarn::delta
