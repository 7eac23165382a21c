#include "engine/stored_files.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "base/bytes.h"
#include "base/error.h"
#include "base/parallel.h"
#include "base/url.h"
#include "base/worker_pool.h"
#include "engine/aliases.h"
#include "engine/sql_text.h"
#include "publish/bounds.h"
#include "publish/footer.h"

namespace tarn::engine {
namespace {

using publish::Footer;
using publish::Storage;
using publish::StoredField;
using ShapePtr = std::shared_ptr<const Shape>;

constexpr size_t kMaxCachedFiles = 200'000;
constexpr size_t kMaxCachedSchemaBytes = 1 << 20;
constexpr size_t kLocalFilesPerThread = 256;

// Remote files, by URL and size. A local footer takes microseconds, so it is read each time.
class FooterCache {
 public:
  bool Complete(const Fingerprint& key, StoredFile& file) {
    const std::scoped_lock lock(mutex_);
    const auto found = files_.find(key);
    if (found != files_.end()) std::tie(file.shape, file.row_count) = found->second;
    return found != files_.end();
  }

  void Keep(const Fingerprint& key, const StoredFile& file, size_t schema_bytes) {
    const std::scoped_lock lock(mutex_);
    if (files_.size() >= kMaxCachedFiles || schema_bytes_ > kMaxCachedSchemaBytes) {
      files_.clear();
      shapes_.clear();
      schema_bytes_ = 0;
    }
    const auto [shape, is_new] = shapes_.emplace(file.shape->key, file.shape);
    if (is_new) schema_bytes_ += schema_bytes;
    files_[key] = {shape->second, file.row_count};
  }

 private:
  std::mutex mutex_;
  std::unordered_map<Fingerprint, std::pair<ShapePtr, int64_t>> files_;
  std::unordered_map<Fingerprint, ShapePtr> shapes_;
  size_t schema_bytes_ = 0;
};

bool MayHoldLegacyValues(const StoredField& field, const Footer& footer,
                         const delta::LegacyCalendar& calendar) {
  if (calendar.Covers(field.type.kind, field.storage == Storage::kInt96)) {
    return field.storage != Storage::kStandard ||
           publish::StoredMinimum(footer, field) <
               delta::LegacyCalendar::FirstModernValue(field.type.kind);
  }
  return std::ranges::any_of(field.members, [&](const StoredField& member) {
    return MayHoldLegacyValues(member, footer, calendar);
  });
}

// Parses each distinct schema once. Safe to share between threads.
class Shapes {
 public:
  ShapePtr Of(const Footer& footer) {
    const Fingerprint key = Fingerprint::Of(footer.schema());
    const ShapePtr plain = Find(key, footer, {});
    delta::LegacyCalendar calendar;
    std::string notes = key.Hex();
    footer.VisitKeyValues([&](std::string_view name, std::string_view value) {
      if (!name.starts_with("org.apache.spark.") || name.ends_with(".metadata")) return;
      calendar.Note(name, value);
      notes.append(name).append(value);
    });
    if (!MayHoldLegacyValues(plain->schema.root, footer, calendar)) return plain;
    return Find(Fingerprint::Of(notes), footer, calendar);
  }

 private:
  ShapePtr Find(const Fingerprint& key, const Footer& footer,
                const delta::LegacyCalendar& calendar) {
    const std::scoped_lock lock(mutex_);
    ShapePtr& shape = known_[key];
    if (!shape) {
      shape = std::make_shared<Shape>(Shape{key, publish::ParseFileSchema(footer.bytes()),
                                            SchemaElements(footer.schema()), calendar});
    }
    return shape;
  }

  std::mutex mutex_;
  std::unordered_map<Fingerprint, ShapePtr> known_;
};

// A reader finds the footer from the end, so the old one may stay where it is.
std::string AmendedCopy(Worker& worker, const StoredFile& file, const Amendments& amendments) {
  std::atomic<int64_t> length = 0;
  int64_t size = file.size;
  publish::FooterLoader loader(worker.store(), file.url, length);
  std::string tail = Amend(loader.Load(file.url, size), amendments);
  AppendLittleEndian(static_cast<uint32_t>(tail.size()), tail);
  return CopyToScratch(worker.store(), file.url, worker.scratch_folder(), tail + "PAR1");
}

}  // namespace

void LoadShapes(ObjectStore& store, std::string_view table_location, std::span<StoredFile> files) {
  static FooterCache cache;
  std::vector<StoredFile*> unknown;
  const auto is_remote = [](const StoredFile& file) { return !file.url.starts_with("file://"); };
  const auto key = [](const StoredFile& file) {
    return Fingerprint::Of(fmt::format("{} {}", file.size, file.url));
  };
  for (StoredFile& file : files) {
    if (!is_remote(file) || !cache.Complete(key(file), file)) unknown.push_back(&file);
  }
  if (unknown.empty()) return;
  const size_t threads = is_remote(*unknown.front())
                             ? CoreCount() * store.RequestsPerCore(unknown.front()->url)
                             : std::min(CoreCount(), 1 + (unknown.size() / kLocalFilesPerThread));
  std::atomic<int64_t> recent_length = 0;
  std::vector<std::optional<publish::FooterLoader>> loaders(threads);
  Shapes shapes;
  ParallelFor(unknown.size(), threads, [&](size_t index, size_t thread) {
    StoredFile& file = *unknown[index];
    try {
      if (!loaders[thread]) loaders[thread].emplace(store, table_location, recent_length);
      int64_t size = file.size;
      const Footer footer(loaders[thread]->Load(file.url, size), "");
      file.shape = shapes.Of(footer);
      file.row_count = footer.row_count();
      if (is_remote(file)) cache.Keep(key(file), file, footer.schema().size());
    } catch (const Error& error) {
      const std::string name = fmt::format("data file {}", file.url);
      if (error.code() != ErrorCode::kNotFound) throw error.In(name);
      // Not kNotFound, which a caller would take to mean the table.
      throw Error(ErrorCode::kStorage, "{}: {}", name, error.message())
          .WithHint("VACUUM deletes the files of old versions; otherwise restore it");
    }
  });
}

std::string ReadFiles(Worker& worker, std::span<const StoredFile> files,
                      const Amendments& amendments) {
  std::vector<std::string> names;
  for (const StoredFile& file : files) {
    names.push_back(amendments.empty() ? std::string(file.url)
                                       : AmendedCopy(worker, file, amendments));
  }
  if (amendments.empty()) names = worker.Reach(names);
  worker.ExpectScan(std::ranges::count_if(names, HasScheme),
                    std::ranges::max(files, {}, &StoredFile::size).size);
  for (std::string& name : names) name = QuoteString(name);
  std::vector<std::string> columns;
  for (size_t i = 0; i < files.front().shape->schema.root.members.size(); ++i) {
    columns.push_back(fmt::format("c{}", i));
  }
  // Most writers leave NaN out of a column's bounds, and in SQL it is the greatest value.
  return fmt::format(
      "read_parquet([{}], hive_partitioning = false, can_have_nan = true) AS stored({})",
      fmt::join(names, ", "), fmt::join(columns, ", "));
}

}  // namespace tarn::engine
