#include "derived/refresh_sources.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <ranges>

#include "base/url.h"
#include "base/worker_pool.h"
#include "catalog/open_table.h"
#include "delta/commit.h"
#include "delta/log.h"
#include "query/data_type.h"

namespace tarn::derived {
namespace {

using catalog::Securable;
using query::OnChange;
using SeenFile = Sources::SeenFile;
using SeenRun = std::shared_ptr<const std::vector<SeenFile>>;

// What one commit takes, unless the query's options say otherwise.
constexpr int64_t kFilesPerCommit = 10'000;
constexpr int64_t kBytesPerCommit = int64_t{8} << 30;
constexpr size_t kStepsPerCommit = 32;
constexpr size_t kCachedRunBytes = 128 << 20;
// A streaming table has one stream of files, whatever its path or options become.
constexpr std::string_view kStreamKey = "stream";

static_assert(sizeof(SeenFile) == 24, "a run is an array of these, sorted by URL");

SeenFile SeenAs(const query::SourceFile& file) {
  return {Fingerprint::Of(file.url),
          Fingerprint::Of(fmt::format("{} {}", file.size, file.modified_ms)).low};
}

// Runs never change, so a refresh reads only those that are new to this process.
SeenRun LoadSeen(const ProgressFolder& folder, const Run& run) {
  static std::mutex mutex;
  static std::map<std::string, SeenRun> cache;
  static size_t cached_bytes = 0;
  const std::string url = JoinUrl(folder.url(), run.name);
  {
    const std::scoped_lock lock(mutex);
    if (const auto found = cache.find(url); found != cache.end()) return found->second;
  }
  const auto bytes = folder.store().Get(url);
  if (!bytes || bytes->size() != run.count * sizeof(SeenFile)) {
    throw Error(ErrorCode::kCorrupt, "the list of the files that were read is gone or damaged: {}",
                url)
        .WithHint("REFRESH ... FULL reads them all again");
  }
  const auto files = std::make_shared<std::vector<SeenFile>>(run.count);
  std::memcpy(files->data(), bytes->data(), bytes->size());
  const std::scoped_lock lock(mutex);
  if (cached_bytes > kCachedRunBytes) {
    cache.clear();
    cached_bytes = 0;
  }
  cached_bytes += bytes->size() + (2 * url.size());
  return cache[url] = files;
}

std::optional<uint64_t> FindStamp(const std::vector<SeenRun>& runs, const Fingerprint& url) {
  for (const SeenRun& run : runs | std::views::reverse) {
    const auto found = std::ranges::lower_bound(*run, url, {}, &SeenFile::url);
    if (found != run->end() && found->url == url) return found->stamp;
  }
  return std::nullopt;
}

bool ChoosesOverwrites(const query::FileCall& call) {
  return std::ranges::any_of(call.options, [](const auto& option) {
    return AsciiLower(option.first).ends_with("allowoverwrites");
  });
}

// A dropped column's successor of the same name has another id, or physical name.
std::string ColumnsText(const table::Layout& layout) {
  std::string text = query::DataTypeName(layout.columns);
  VisitFields(layout.columns, [&](const Field& field, const std::string&) {
    text += fmt::format(" {}:{}", field.id, field.physical_name);
  });
  return text;
}

std::string PlaceKey(const catalog::RelationName& name, size_t place) {
  return fmt::format("{}#{}", name.Key(), place);
}

}  // namespace

std::string ListingText(std::span<const query::SourceFile> files) {
  Fingerprint sum;
  for (const query::SourceFile& file : files) {
    const SeenFile seen = SeenAs(file);
    sum = {sum.high + seen.url.high, sum.low + ((seen.url.low | 1) * seen.stamp)};
  }
  return sum.Hex();
}

Error ChangedSource(const catalog::RelationName& source, const table::Step& step,
                    std::string_view further_cure) {
  const std::string name = Securable::Of(source).FullName();
  return Error(ErrorCode::kInvalidArgument,
               "version {} of {} deleted or changed rows, and a stream takes only new ones",
               step.version, name)
      .WithHint(fmt::format("REFRESH ... FULL starts again from the source as it is now; STREAM {} "
                            "WITH (skipChangeCommits) passes over such commits; {}",
                            name, further_cure));
}

void Sources::CheckOneStream(bool is_another) const {
  if (!is_another || !definition_.upserts) return;
  throw Error(ErrorCode::kUnsupported, "AUTO CDC takes one stream")
      .WithHint("join the streams with UNION ALL in a streaming table, and read that");
}

// Empty if there is no such commit, or no longer is.
std::string Sources::WitnessOf(const table::Snapshot& head, std::optional<int64_t> version) const {
  if (head.layout().format != table::Format::kDelta || !version) return "";
  const std::string& location = head.layout().location;
  const auto commit = catalog_.store().Stat(delta::CommitUrl(location, *version));
  if (!commit) return "";
  return delta::LoadCommitStart(catalog_.store(), location, *version, *commit).fingerprint.Hex();
}

table::Feed Sources::LoadFeedAfter(const Place& place, table::Table& table,
                                   const table::Snapshot& head, size_t most_steps) const {
  const std::string witness = place.witness.empty() ? "" : WitnessOf(head, place.bookmark.version);
  if (!witness.empty() && witness != place.witness) {
    throw Error(ErrorCode::kNotFound, "it was replaced or rolled back");
  }
  return LoadFeed(table, head, place.bookmark, most_steps);
}

// A table that has been renamed goes on from where it was, or all of its rows would come again.
std::string Sources::FindReadAs(const Followed& source) const {
  std::string key = source.name.Key();
  if (!read_.tables.contains(key)) {
    const std::string id = BookmarkOf(*source.table, *source.head).table_id;
    const auto found = std::ranges::find_if(
        read_.tables, [&](const auto& read) { return read.second.bookmark.table_id == id; });
    if (found == read_.tables.end()) return "";
    key = found->first;
  }
  for (const Followed& other : tables_ | std::views::values) {
    if (other.read_as != key) continue;
    throw Error(ErrorCode::kInvalidArgument, "{} and {} are one table, or copies of one",
                Securable::Of(other.name).FullName(), Securable::Of(source.name).FullName())
        .WithHint("CREATE OR REPLACE STREAMING TABLE reads both from the start");
  }
  return key;
}

Sources::Followed& Sources::Follow(const catalog::RelationName& name, OnChange on_change) {
  const std::string key = name.Key();
  if (const auto found = tables_.find(key); found != tables_.end()) return found->second;
  CheckOneStream(!tables_.empty() || streamed_);
  Followed followed{name, on_change, catalog::OpenTable(catalog_, definer_, name)};
  followed.head = followed.table->Load();
  followed.read_as = FindReadAs(followed);
  const Place place = followed.read_as.empty() ? Place() : read_.tables.at(followed.read_as);
  try {
    followed.feed = LoadFeedAfter(place, *followed.table, *followed.head, kStepsPerCommit);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kNotFound) throw;
    throw Error(ErrorCode::kInvalidArgument, "cannot go on streaming from {}: {}",
                Securable::Of(name).FullName(), error.message())
        .WithHint("REFRESH ... FULL starts again from the source as it is now");
  }
  has_more_ |= followed.feed.end.version != followed.head->version();
  return tables_.emplace(key, std::move(followed)).first->second;
}

table::SnapshotPtr Sources::OpenTable(const catalog::RelationName& name, OnChange on_change) {
  if (substitute_) return substitute_;
  const Followed& followed = Follow(name, on_change);
  if (on_change == OnChange::kPropagate && !definition_.upserts) {
    throw Error(ErrorCode::kInvalidArgument, "propagateDeletes is for AUTO CDC, which has keys");
  }
  std::vector<table::DataFile> files;
  for (const table::Step& step : followed.feed.steps) {
    if (rehearsing_ || definition_.upserts) break;
    if (step.OnlyAdds()) {
      files.insert(files.end(), step.added.begin(), step.added.end());
    } else if (on_change != OnChange::kSkip) {
      throw ChangedSource(name, step, "AUTO CDC or a materialized view follows them");
    }
  }
  return Subset(followed.head, std::move(files));
}

void Sources::CheckFilesRemain() const {
  for (const Followed& source : tables_ | std::views::values) {
    if (source.read_as.empty()) continue;
    for (const table::Step& step : source.feed.steps) {
      // The oldest go first.
      if (step.added.empty() || catalog_.store().Stat(step.added.front().url)) continue;
      throw Error(ErrorCode::kInvalidArgument,
                  "cannot go on streaming from {}: files that were still to be read have been "
                  "compacted and vacuumed",
                  Securable::Of(source.name).FullName())
          .WithHint("REFRESH ... FULL starts again from the source as it is now");
    }
  }
}

void Sources::KeepNew(Listed& listed) {
  const query::FileSource& source = *listed.source;
  std::vector<SeenRun> runs;
  for (const Run& run : read_.files) runs.push_back(LoadSeen(*folder_, run));
  const bool takes_all = !source.include_existing_files() && !read_.learned.contains(kStreamKey);
  const auto limit = [](int64_t given, int64_t usual) { return given > 0 ? given : usual; };
  int64_t files_left = limit(source.max_files_per_trigger(), kFilesPerCommit);
  int64_t bytes_left = limit(source.max_bytes_per_trigger(), kBytesPerCommit);
  for (query::SourceFile& file : std::exchange(listed.files, {})) {
    if (file.size == 0) continue;  // its writer may only have opened it
    const SeenFile seen = SeenAs(file);
    const auto stamp = FindStamp(runs, seen.url);
    if (stamp == seen.stamp) continue;
    if (stamp && !source.allow_overwrites()) {
      if (ChoosesOverwrites(listed.call)) continue;
      throw Error(ErrorCode::kInvalidArgument, "{} in {} has changed since it was read", file.name,
                  listed.call.path)
          .WithHint(
              "REFRESH ... FULL reads every file again; allowOverwrites => true appends such a "
              "file again whole, and allowOverwrites => false passes over it");
    }
    const bool fits = files_left > 0 && bytes_left > 0;
    if (fits || takes_all) newly_seen_.push_back(seen);
    has_more_ |= !fits && !takes_all;
    if (!fits) continue;
    --files_left;
    bytes_left -= file.size;
    listed.files.push_back(std::move(file));
  }
}

Sources::Listed& Sources::List(catalog::Caller& rights, const query::FileCall& call, bool stream) {
  const std::string key = fmt::format("{} {:?} {}", stream, call.path, call.options);
  auto source = std::make_unique<query::FileSource>(catalog_, rights, call);
  if (const auto found = files_.find(key); found != files_.end()) return found->second;
  Listed listed{.call = call, .files = source->List()};
  listed.source = std::move(source);
  if (rights.principal.id != definer_.principal.id) listed.reader_id = rights.principal.id;
  if (!stream) {
    if (listed.files.empty() && !listed.source->has_schema()) {
      throw Error(ErrorCode::kNotFound, "there are no files at {}", call.path)
          .WithHint("with the option schema, read_files gives no rows for an empty folder");
    }
    basis_.insert(key + ListingText(listed.files));
  } else if (streamed_) {
    throw Error(ErrorCode::kUnsupported, "a streaming table reads one STREAM of files")
        .WithHint("name several folders in one path, as in '/Volumes/c/s/v/{east,west}'");
  } else {
    CheckOneStream(!tables_.empty());
    streamed_ = key;
    KeepNew(listed);
  }
  return files_.emplace(key, std::move(listed)).first->second;
}

query::FileRows Sources::OpenFiles(catalog::Caller& rights, const query::FileCall& call,
                                   bool stream, engine::Worker& worker) {
  const Listed& listed = List(rights, call, stream);
  const std::string key =
      stream ? std::string(kStreamKey) : fmt::format("{:?} {}", call.path, call.options);
  const auto known = Lookup(read_.learned, key);
  if (rehearsing_) return listed.source->Read(worker, {}, known.value_or(""));
  query::FileRows rows =
      listed.source->Read(worker, listed.files, stream ? known.value_or("") : "");
  learned_[key] = rows.learned;
  // The files that were there at first give only their columns.
  if (stream && !known && !listed.source->include_existing_files()) {
    return listed.source->Read(worker, {}, learned_[key]);
  }
  return rows;
}

std::string Sources::Basis(const query::Query& query) const {
  const query::Dependence& dependence = query.dependence();
  std::set<std::string> parts = basis_;
  parts.insert(dependence.views.begin(), dependence.views.end());
  parts.insert(definer_.principal.id + definer_.principal.name);
  for (const auto& [name, snapshot] : dependence.snapshots) {
    parts.insert(name.Key() + ColumnsText(snapshot->layout()));
  }
  for (const auto& [key, function] : dependence.functions) {
    std::string text = fmt::format("{} {} {} {}.{} {}", key, function.definer_id, function.returns,
                                   function.catalog, function.schema, function.body);
    for (const auto& [name, type] : function.parameters) text += fmt::format(" {} {}", name, type);
    parts.insert(std::move(text));
  }
  if (dependence.every_group || !dependence.groups.empty()) {
    parts.insert(fmt::format("{}", query::GroupsOf(catalog_, definer_.principal)));
  }
  if (dependence.date) parts.insert(std::to_string(day_));
  return Fingerprint::Of(fmt::format("{}", parts)).Hex();
}

bool Sources::HasSameRows(const query::Dependence& dependence) const {
  for (size_t place = 0; const auto& [name, snapshot] : dependence.snapshots) {
    const auto read = read_.tables.find(PlaceKey(name, place++));
    if (read == read_.tables.end()) return false;
    const table::TablePtr table = catalog::OpenTable(catalog_, definer_, name);
    table::Feed feed;
    if (Attempt([&] { feed = LoadFeedAfter(read->second, *table, *snapshot, 1); })) return false;
    const bool was_empty = !read->second.bookmark.version;
    if (!feed.steps.empty() || (!was_empty && feed.end.version != snapshot->version()))
      return false;
  }
  return true;
}

bool Sources::HasNews(query::Query& query) {
  rehearsing_ = true;
  // The files that were known may not have the columns that the query now wants.
  const auto error = Attempt([&] { query.Check(definition_.query); });
  rehearsing_ = false;
  if (error && Flows()) throw Error(*error);
  if (error) return true;
  if (definition_.IsView()) {
    return query.dependence().varies || Basis(query) != read_.basis ||
           !HasSameRows(query.dependence());
  }
  // A bookmark moves past a compaction too, or it would fall out of the source's history.
  return !newly_seen_.empty() || std::ranges::any_of(tables_, [&](const auto& table) {
    const auto read = read_.tables.find(table.first);
    return read == read_.tables.end() || read->second.bookmark != table.second.feed.end;
  });
}

void Sources::SaveSeen(const ProgressFolder& folder, Progress& next) const {
  std::vector<SeenFile> files = newly_seen_;
  for (const Run& run : TakeRunsToMerge(next.files, std::ssize(files)) | std::views::reverse) {
    const SeenRun older = LoadSeen(folder, run);
    files.insert(files.end(), older->begin(), older->end());
  }
  std::ranges::stable_sort(files, {}, &SeenFile::url);
  files.erase(std::ranges::unique(files, {}, &SeenFile::url).begin(), files.end());
  const std::string_view bytes(reinterpret_cast<const char*>(files.data()),
                               files.size() * sizeof(SeenFile));
  next.files.push_back(
      {fmt::format("{}/files", next.number), std::ssize(bytes), std::ssize(files)});
  folder.store().Put(JoinUrl(folder.url(), next.files.back().name), bytes);
}

void Sources::Advance(const query::Query& query, const ProgressFolder& folder, Progress& next) {
  next.watched.clear();
  next.watched_files.clear();
  for (const catalog::RelationName& name : query.sources()) {
    if (!Flows() || tables_.contains(name.Key())) next.watched.push_back(Securable::Of(name).Key());
  }
  for (const auto& [key, listed] : files_) {
    if (!Flows() || key == streamed_) next.watched_files.push_back({listed.call, listed.reader_id});
  }
  for (const auto& [key, learned] : learned_) next.learned[key] = learned;
  for (const auto& [key, source] : tables_) {
    next.tables.erase(source.read_as);
    next.tables[key] = {source.feed.end, WitnessOf(*source.head, source.feed.end.version)};
  }
  if (!newly_seen_.empty()) SaveSeen(folder, next);
  if (Flows()) return;
  next.basis = Basis(query);
  for (size_t place = 0; const auto& [name, snapshot] : query.dependence().snapshots) {
    next.tables[PlaceKey(name, place++)] = {
        BookmarkOf(*catalog::OpenTable(catalog_, definer_, name), *snapshot),
        WitnessOf(*snapshot, snapshot->version())};
  }
}

}  // namespace tarn::derived
