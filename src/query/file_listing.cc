#include "query/file_listing.h"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "base/parallel.h"
#include "base/url.h"
#include "catalog/catalog.h"

namespace tarn::query {
namespace {

constexpr size_t kMaxAlternatives = 1000;
constexpr size_t kMaxPatternBytes = 1024;

// a{b,c} is ab and ac.
void ExpandBraces(const std::string& pattern, std::vector<std::string>& into) {
  const size_t close = pattern.find('}');
  const size_t open = close == std::string::npos ? close : pattern.rfind('{', close);
  if (into.size() == kMaxAlternatives || pattern.size() > kMaxPatternBytes) {
    throw Error(ErrorCode::kLimitExceeded, "a pattern has at most {} bytes and {} alternatives",
                kMaxPatternBytes, kMaxAlternatives);
  }
  if (open == std::string::npos) return into.push_back(pattern);
  for (size_t from = open + 1, to = 0; from <= close; from = to + 1) {
    to = pattern.find_first_of(",}", from);
    ExpandBraces(
        pattern.substr(0, open) + pattern.substr(from, to - from) + pattern.substr(close + 1),
        into);
  }
}

bool Matches(const std::string& pattern, const std::string& name) {
  return pattern == name || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

// As in Spark: markers such as _SUCCESS, and files that are being written.
bool IsHidden(const ObjectInfo& object) {
  return object.name.starts_with('.') || object.name.ends_with("._COPYING_") ||
         (object.name.starts_with('_') && !(object.is_folder && object.name.find('=') != SIZE_MAX));
}

bool IsIcebergFolder(ObjectStore& store, std::string_view url) {
  return std::ranges::any_of(store.List(JoinUrl(url, "metadata"), ""), [](const ObjectInfo& file) {
    return file.name.ends_with(".metadata.json") || file.name.ends_with(".metadata.json.gz");
  });
}

// What is left of each pattern that a folder has matched so far. An empty one takes all beneath.
using Rests = std::set<std::string>;

Rests Advance(const Rests& rests, const ObjectInfo& object, bool recursive) {
  Rests next;
  for (std::string rest : rests) {
    for (; rest.starts_with("**/"); rest.erase(0, 3)) {
      if (object.is_folder && !IsHidden(object)) next.insert(rest);
    }
    const std::string part = rest.substr(0, rest.find('/'));
    if (IsHidden(object) && part != object.name) continue;
    if (rest.empty() ? recursive || !object.is_folder : Matches(part, object.name)) {
      next.insert(rest.substr(std::min(part.size() + 1, rest.size())));
    }
  }
  return next;
}

class Walk {
 public:
  Walk(catalog::Catalog& catalog, const catalog::FilePlace& base, const files::Options& options)
      : store_(catalog.store()),
        base_(base),
        options_(options),
        closed_(FindClosedFolders(catalog, base)) {
    std::ranges::sort(closed_);
    ExpandBraces(options.name_pattern.empty() ? "*" : options.name_pattern, name_patterns_);
  }

  std::vector<SourceFile> Run(const std::string& pattern) {
    const auto file = base_.url == base_.root ? std::nullopt : store_.Stat(base_.url);
    if (file && pattern.empty()) {
      Add(base_.url, file->name, *file);
      return std::move(files_);
    }
    std::vector<std::string> patterns;
    ExpandBraces(pattern, patterns);
    // A level at a time, with many requests in flight.
    for (next_ = {{"", {patterns.begin(), patterns.end()}}}; !next_.empty();) {
      const std::vector<Folder> level = std::exchange(next_, {});
      std::vector<std::vector<ObjectInfo>> listings(level.size());
      ParallelFor(level.size(), store_.RequestsPerCore(base_.url),
                  [&](size_t i, size_t) { listings[i] = store_.List(UrlOf(level[i].name), ""); });
      for (size_t i = 0; i < level.size(); ++i) Visit(level[i], listings[i]);
    }
    std::ranges::sort(files_, {}, &SourceFile::name);
    return std::move(files_);
  }

 private:
  struct Folder {
    std::string name;  // beneath the base
    Rests rests;
  };

  std::string UrlOf(const std::string& name) const {
    return name.empty() ? base_.url : JoinUrl(base_.url, name);
  }

  [[noreturn]] void Refuse(const std::string& name, std::string_view what) const {
    throw Error(ErrorCode::kInvalidArgument, "read_files cannot read {}: it is {}",
                name.empty() ? base_.path : JoinUrl(base_.path, name), what)
        .WithHint("query a table by its name, and give a path or a pattern that leaves this out");
  }

  void Visit(const Folder& folder, const std::vector<ObjectInfo>& objects) {
    // Its files hold rows that were deleted, and a mount or a foreign catalog may be serving it.
    const auto has = [&](const char* name) {
      return std::ranges::count(objects, name, &ObjectInfo::name) > 0;
    };
    if (has("_delta_log")) Refuse(folder.name, "a Delta table");
    if (has("metadata") && IsIcebergFolder(store_, UrlOf(folder.name))) {
      Refuse(folder.name, "an Iceberg table");
    }
    for (const ObjectInfo& object : objects) {
      Rests rests = Advance(folder.rests, object, options_.recursive);
      if (object.is_folder ? rests.empty() : !rests.contains("")) continue;
      std::string name = folder.name.empty() ? object.name : JoinUrl(folder.name, object.name);
      if (++count_ > kMaxSourceFiles) {
        throw Error(ErrorCode::kLimitExceeded, "read_files takes at most {} files and folders",
                    kMaxSourceFiles)
            .WithHint("give a narrower path, or move old files away");
      }
      const std::string url = UrlOf(name);
      if (std::ranges::binary_search(closed_, url)) {
        Refuse(name, "a table, a volume, a foreign catalog's or the server's own");
      }
      if (object.is_folder) {
        CheckKind(url, name);
        next_.push_back({std::move(name), std::move(rests)});
      } else {
        Add(url, name, object);
      }
    }
  }

  void CheckKind(const std::string& url, const std::string& name) const {
    if (name.find('\\') != std::string::npos || !IsWithin(url, base_.url)) {
      Refuse(name, "named so that it could lead elsewhere");
    }
    if (!url.starts_with("file:")) return;
    std::error_code gone;
    const auto status = std::filesystem::symlink_status(SplitUrl(url).path, gone);
    if (is_symlink(status) || is_other(status)) Refuse(name, "a link, a pipe or a device");
  }

  void Add(const std::string& url, const std::string& name, const ObjectInfo& object) {
    const auto matches = [&](const std::string& pattern) { return Matches(pattern, object.name); };
    if (std::ranges::none_of(name_patterns_, matches) ||
        object.modified_ms <= options_.modified_after_ms.value_or(INT64_MIN) ||
        object.modified_ms >= options_.modified_before_ms.value_or(INT64_MAX)) {
      return;
    }
    CheckKind(url, name);
    files_.push_back({url, name, object.size, object.modified_ms});
  }

  ObjectStore& store_;
  const catalog::FilePlace& base_;
  const files::Options& options_;
  std::vector<std::string> closed_;
  std::vector<std::string> name_patterns_;
  std::vector<Folder> next_;
  std::vector<SourceFile> files_;
  size_t count_ = 0;
};

}  // namespace

GlobbedPath SplitAtGlob(std::string_view path) {
  const size_t glob = path.find_first_of("*?[{");
  const size_t slash = glob == std::string_view::npos ? glob : path.rfind('/', glob);
  if (slash == std::string_view::npos) return {std::string(path)};
  return {std::string(path.substr(0, slash + 1)), std::string(path.substr(slash + 1))};
}

std::vector<SourceFile> ListFiles(catalog::Catalog& catalog, const catalog::FilePlace& base,
                                  std::string_view pattern, const files::Options& options) {
  return Walk(catalog, base, options).Run(std::string(pattern));
}

}  // namespace tarn::query
