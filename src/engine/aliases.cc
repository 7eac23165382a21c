#include "engine/aliases.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <memory>

#include "base/clock.h"
#include "base/error.h"
#include "base/ids.h"
#include "base/parallel.h"
#include "base/url.h"

namespace tarn::engine {
namespace {

// No cloud signs for longer than a week.
constexpr int64_t kMaxLifetimeMs = 6 * kDayMs;
constexpr size_t kCopyBytes = 4 << 20;

std::string PortOf(std::string_view signed_url) {
  const UrlParts url = SplitUrl(signed_url);
  const size_t colon = url.authority.find_last_of(":]");
  if (colon != std::string_view::npos && url.authority[colon] == ':') {
    return std::string(url.authority.substr(colon + 1));
  }
  return url.scheme == "https" ? "443" : "80";
}

void DropQueries(std::string& text) {
  for (size_t at = 0; (at = text.find("://", at)) != std::string::npos; ++at) {
    const size_t end = std::min(text.find_first_of(" \n\"'", at), text.size());
    const size_t query = text.find('?', at);
    if (query < end) text.erase(query, end - query);
  }
}

}  // namespace

std::string CopyToScratch(ObjectStore& store, std::string_view url, std::string_view scratch_folder,
                          std::string_view tail) {
  std::string name = fmt::format("{}/.copy-{}.parquet", scratch_folder, RandomId());
  std::ofstream copy(name, std::ios::binary);
  // Not cleared, so that a small file touches little of it.
  const auto bytes = std::make_unique_for_overwrite<std::array<char, kCopyBytes>>();
  for (size_t offset = 0, count = kCopyBytes; count == kCopyBytes; offset += count) {
    const auto read = store.ReadAt(url, static_cast<int64_t>(offset), *bytes);
    if (!read) throw Error(ErrorCode::kStorage, "{} is missing", url);
    count = *read;
    copy << std::string_view(bytes->data(), count);
  }
  if (copy << tail << std::flush) return name;
  throw Error(ErrorCode::kStorage, "cannot copy {} to {}", url, scratch_folder)
      .WithHint("free some space there");
}

Aliases::Added Aliases::Add(std::span<const std::string> urls) {
  Added added;
  std::vector<const std::string*> remote;
  for (const std::string& url : urls) {
    if (by_url_.contains(url)) continue;
    if (url.find('\0') != std::string::npos) {
      throw Error(ErrorCode::kCorrupt, "the file name {:?} holds a NUL character", url);
    }
    if (url.starts_with("file://")) {
      by_url_[url] = LocalName(added.openings.emplace_back(SplitUrl(url).path));
    } else {
      remote.push_back(&url);
    }
  }
  // Some keys sign by asking their cloud.
  std::vector<std::string> signed_urls(remote.size());
  ParallelFor(remote.size(), remote.empty() ? 1 : store_.RequestsPerCore(*remote.front()),
              [&](size_t i, size_t) { signed_urls[i] = RemoteName(*remote[i]); });
  for (size_t i = 0; i < remote.size(); ++i) {
    if (HasScheme(signed_urls[i])) {
      const auto [port, is_new] = ports_.insert(PortOf(signed_urls[i]));
      if (is_new) added.openings.push_back(*port);
    }
    by_url_[*remote[i]] = std::move(signed_urls[i]);
  }
  for (const std::string& url : urls) added.names.push_back(by_url_.at(url));
  return added;
}

std::string Aliases::LocalName(const std::string& path) {
  // DuckDB would take these for a pattern.
  if (path.find_first_of("*?[\\") == std::string::npos) return path;
  std::string link = fmt::format("{}/.link-{}.parquet", scratch_folder_, by_url_.size());
  if (symlink(path.c_str(), link.c_str()) == 0) return link;
  throw Error(ErrorCode::kStorage, "cannot make {}", link);
}

std::string Aliases::RemoteName(const std::string& url) const {
  std::string name = presign_(url, std::min(time_ms_ + kMinuteMs, kMaxLifetimeMs));
  return name.empty() ? CopyToScratch(store_, url, scratch_folder_) : name;
}

std::string Aliases::Scrub(std::string text) const {
  DropQueries(text);
  for (const auto& [url, alias] : by_url_) {
    if (url.ends_with(alias)) continue;
    const std::string_view shown = std::string_view(alias).substr(0, alias.find('?'));
    for (size_t at = 0; (at = text.find(shown, at)) != std::string::npos; at += url.size()) {
      text.replace(at, shown.size(), url);
    }
  }
  return text;
}

}  // namespace tarn::engine
