#include "maintain/file_set.h"

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "base/url.h"

namespace tarn::maintain {
namespace {

namespace fs = std::filesystem;

// As many as Linux follows.
constexpr int kMostLinks = 40;
constexpr int kMostEscapes = 4;

// Writers have been known to escape a path twice.
std::string Decoded(std::string path) {
  for (int i = 0; i < kMostEscapes && path.find('%') != std::string::npos; ++i) {
    path = PercentDecode(path);
  }
  return path;
}

std::string Folded(std::string path) {
  const bool is_plain =
      path.find("//") == std::string::npos && path.find("/.") == std::string::npos;
  return is_plain ? std::move(path) : fs::path(path).lexically_normal().string();
}

}  // namespace

FileSet::Spelling FileSet::Split(std::string_view path) const {
  if (!HasScheme(path)) {
    Spelling table = Split(location_);
    table.path = path.starts_with('/') ? std::string(path) : JoinUrl(table.path, path);
    return table;
  }
  const size_t colon = path.find(':');
  std::string_view rest = path.substr(colon + 1);
  if (rest.starts_with("//")) rest.remove_prefix(std::min(rest.find('/', 2), rest.size()));
  return {.is_local = AsciiLower(path.substr(0, colon)) == "file", .path = std::string(rest)};
}

Fingerprint FileSet::Key(bool is_local, std::string_view path) const {
  if (!is_local) return Fingerprint::Of(Folded(Decoded(std::string(path))));
  const auto [folder, is_new] = local_folders_.try_emplace(Fingerprint::Of(ParentUrl(path)));
  if (is_new) {
    std::error_code absent;
    folder->second = fs::canonical(ParentUrl(path), absent);
    if (absent) folder->second = ParentUrl(path);
  }
  return Fingerprint::Of(Folded(Decoded(JoinUrl(folder->second, BaseName(path)))));
}

void FileSet::Add(std::string_view path) {
  const auto [is_local, text] = Split(path);
  keys_.insert(Key(is_local, text));
  // A link may lie on the way only once the escapes are decoded.
  if (is_local && text.find('%') != std::string::npos) keys_.insert(Key(true, PercentDecode(text)));
}

void FileSet::AddWithTargets(std::string_view path) {
  const size_t count = keys_.size();
  Add(path);
  const auto [is_local, text] = Split(path);
  if (!is_local || keys_.size() == count) return;
  const auto follow = [&](fs::path link) {
    for (int i = 0; i < kMostLinks; ++i) {
      std::error_code no_link;
      const fs::path target = fs::read_symlink(link, no_link);
      if (no_link) return;
      link = link.parent_path() / target;
      keys_.insert(Key(true, link.native()));
    }
  };
  follow(text);
  if (text.find('%') != std::string::npos) follow(PercentDecode(text));
}

bool FileSet::Has(std::string_view url) const {
  if (keys_.empty()) return false;
  const auto [is_local, text] = Split(url);
  return keys_.contains(Key(is_local, text));
}

}  // namespace tarn::maintain
