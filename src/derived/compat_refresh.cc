#include "derived/compat_refresh.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "base/split.h"
#include "base/url.h"
#include "base/worker_pool.h"
#include "catalog/compatibility_folder.h"
#include "delta/discovery.h"
#include "delta/shape_rules.h"
#include "derived/compat_passes.h"
#include "derived/compat_values.h"
#include "derived/copy_snapshot.h"
#include "derived/copy_store.h"
#include "engine/nested_sql.h"
#include "engine/scan.h"
#include "engine/sql_text.h"
#include "engine/write.h"
#include "table/delta_table.h"

namespace tarn::derived {
namespace {

using table::DataFile;
using table::Layout;
using Files = std::vector<DataFile>;

// The marks of the source's columns, in order, as they were when the copy's files were written.
constexpr std::string_view kMarksProperty = "tarn.copy.columns";
constexpr size_t kMostRowlessKeys = 1000;

table::ColumnDefinition PlainColumn(const Layout& source, const Field& field) {
  table::ColumnDefinition column{
      PlainType(CopyColumns({.kind = TypeKind::kStruct, .fields = {field}})).fields.front()};
  const auto rules = source.column_rules.find(field.id);
  if (rules != source.column_rules.end() && field.type.kind == TypeKind::kInt) {
    column.rules.narrow_type = rules->second.narrow_type;
  }
  return column;
}

using Marks = std::vector<std::pair<int32_t, std::string>>;  // with each field's id

Marks MarksOf(const Layout& source) {
  Marks marks;
  VisitFields(source.columns, [&](const Field& field, const std::string& path) {
    marks.emplace_back(field.id, catalog::ColumnMark(source, field, path));
  });
  return marks;
}

std::string TextOf(const Marks& marks) {
  return fmt::to_string(fmt::join(marks | std::views::values, " "));
}

// It is not partitioned: each file is of one source file, so its bounds prune as a partition would.
table::Definition PlainDefinition(const Layout& source) {
  const std::string retention = fmt::format("interval {} hours", kCopyRetentionMs / kHourMs);
  table::Definition definition{.properties = {{"delta.deletedFileRetentionDuration", retention},
                                              {"delta.logRetentionDuration", retention},
                                              {"delta.dataSkippingNumIndexedCols", "100"}}};
  definition.properties.emplace(kMarksProperty, TextOf(MarksOf(source)));
  definition.properties.emplace(delta::kAnyColumnNameProperty, "true");
  for (const Field& field : source.columns.fields) {
    definition.columns.push_back(PlainColumn(source, field));
  }
  return definition;
}

// The columns that the source has gained, where that is all that has happened to them.
struct Growth {
  std::vector<table::Edit> edits;
  std::vector<int32_t> ids;

  // Returns false for one in a list or a map.
  bool Add(const Layout& source, const Type& type, const table::ColumnPath& parent,
           const std::unordered_set<int32_t>& known, bool in_collection) {
    std::string previous;
    for (const Field& field : type.fields) {
      table::ColumnPath path = parent;
      path.push_back(field.name);
      if (known.contains(field.id)) {
        const bool nested = in_collection || field.type.kind != TypeKind::kStruct;
        if (!Add(source, field.type, path, known, nested)) return false;
      } else {
        if (in_collection) return false;
        ids.push_back(field.id);
        edits.emplace_back(
            table::edit::AddColumn{parent, PlainColumn(source, field), previous.empty(), previous});
      }
      previous = field.name;
    }
    return true;
  }
};

std::optional<Growth> FindGrowth(const Layout& source, const Layout& copy) {
  const std::string_view before = Lookup(copy.properties, kMarksProperty).value_or("");
  std::unordered_set<std::string_view> old;
  for (const std::string_view mark : Split(before, ' ')) old.emplace(mark);
  const Marks marks = MarksOf(source);
  Marks kept = marks;
  std::erase_if(kept, [&](const auto& mark) { return !old.contains(mark.second); });
  if (before.empty() || TextOf(kept) != before) return std::nullopt;
  std::unordered_set<int32_t> known;
  for (const auto& [id, mark] : kept) known.insert(id);
  Growth growth;
  if (!growth.Add(source, source.columns, {}, known, false)) return std::nullopt;
  if (growth.ids.empty()) return growth;
  growth.edits.emplace_back(
      table::edit::SetProperties{{{std::string(kMarksProperty), TextOf(marks)}}});
  return growth;
}

// The columns are the whole copy's affair, so they are no part of a file's key.
std::string KeyOf(const DataFile& file) {
  static const CopyKeys kKeys({}, {});
  return kKeys.Of(file).Hex();
}

// With the number of the source file's parts, so that a missing one is noticed.
std::string TagOf(std::string_view key, size_t parts) { return fmt::format("{}-{}", key, parts); }

struct Difference {
  Files lacking;  // the source's files that have no copy
  Files covered;  // and those that have
  Files stale;    // the copy's files that stand for none
  std::vector<std::string> rowless_keys;
};

Difference Compare(Files source, Files copy, const std::vector<std::string>& rowless_keys) {
  const std::unordered_set<std::string_view> rowless(rowless_keys.begin(), rowless_keys.end());
  std::unordered_map<std::string, Files> parts;
  for (DataFile& file : copy) {
    parts[file.cluster_tag.substr(0, Fingerprint::kHexLength)].push_back(std::move(file));
  }
  Difference difference;
  for (DataFile& file : source) {
    if (file.record_count == file.deleted_count.value_or(0)) continue;
    std::string key = KeyOf(file);
    const auto found = parts.find(key);
    if (found != parts.end() && found->second[0].cluster_tag == TagOf(key, found->second.size())) {
      parts.erase(found);
      difference.covered.push_back(std::move(file));
    } else if (rowless.contains(key)) {
      difference.rowless_keys.push_back(std::move(key));
    } else {
      difference.lacking.push_back(std::move(file));
    }
  }
  for (auto& [key, files] : parts) std::ranges::move(files, std::back_inserter(difference.stale));
  return difference;
}

using Pass = std::function<void(engine::Worker&, std::span<const DataFile>, const std::string&)>;

// Gives `pass` a few files at a time, with their scan.
void ScanInPasses(const CopyRefresh& work, const table::Snapshot& source,
                  std::span<const DataFile> files, const Pass& pass) {
  while (!files.empty()) {
    work.check_wanted();
    const auto some = files.first(FilesInNextPass(files, /*mixed=*/false));
    files = files.subspan(some.size());
    const auto worker = work.engine.Take(work.stop, {.owner = "compatibility", .awaited = true});
    pass(*worker, some,
         PrepareScan(*worker, source, some, {.position = true, .marks_binary = true}));
  }
}

// A column that is new to the copy need not be new to the files: RESTORE brings a dropped one back,
// and Iceberg's may have a default. Where no file stores it, this reads only their footers.
bool HoldsAny(const CopyRefresh& work, const table::Snapshot& source, const Files& files,
              const std::vector<int32_t>& ids) {
  if (ids.empty()) return false;
  std::vector<std::string> tests;
  for (const int32_t id : ids) {
    tests.push_back(engine::FindColumnSql(source.layout().columns, id).value() + " IS NOT NULL");
  }
  bool found = false;
  ScanInPasses(work, source, files, [&](engine::Worker& worker, auto, const std::string& scan) {
    found = found || !worker
                          .QueryText(fmt::format("SELECT 1 FROM ({}) WHERE {} LIMIT 1", scan,
                                                 fmt::join(tests, " OR ")))
                          .empty();
  });
  return found;
}

std::string PlainSelect(const Layout& source, const std::string& scan) {
  std::vector<std::string> values;
  for (const Field& field : source.columns.fields) {
    const std::string name = engine::QuoteName(field.name);
    values.push_back(fmt::format("{} AS {}", PlainValue(field.type, name), name));
  }
  return fmt::format("SELECT {}, {} FROM ({})", fmt::join(values, ", "), engine::kFileColumn, scan);
}

std::vector<Parts> CopyPass(engine::Worker& worker, const Layout& target,
                            std::span<const DataFile> files, const std::string& select) {
  engine::WriteOptions options;
  if (files.size() == 1) options.partition = std::vector<Value>{int64_t{0}};
  std::vector<Parts> parts;
  for (const DataFile& file : files) parts.push_back({KeyOf(file), {}});
  for (table::NewFile& part : WriteFiles(worker, target, select, options)) {
    const int64_t number = std::get<int64_t>(std::exchange(part.partition, {}).at(0));
    parts.at(number).second.push_back(std::move(part));
  }
  return parts;
}

void AddParts(const std::string& key, std::vector<table::NewFile> parts, Difference& difference,
              table::Change& change) {
  if (parts.empty()) difference.rowless_keys.push_back(key);
  for (table::NewFile& part : parts) part.cluster_tag = TagOf(key, parts.size());
  std::ranges::move(parts, std::back_inserter(change.added));
}

// Moves the lacking files that an earlier refresh has copied from `difference` to `change`.
void Resume(CopyPasses& passes, Difference& difference, table::Change& change) {
  PartsByKey done = passes.Load();
  std::erase_if(difference.lacking, [&](const DataFile& file) {
    auto parts = done.extract(KeyOf(file));
    if (parts) AddParts(parts.key(), std::move(parts.mapped()), difference, change);
    return !parts.empty();
  });
}

// Copies the lacking files, and commits them with `change` as `version`. Gives null if there was
// nothing to commit.
table::SnapshotPtr CopyAndCommit(const CopyRefresh& work, const table::Snapshot& source,
                                 table::Table& copy, const table::Snapshot& base, int64_t version,
                                 Difference& difference, table::Change change) {
  Layout target = PartitionedBySource(base.layout());
  target.data_folder = JoinUrl(work.url, catalog::kCopyDataFolder);
  CopyPasses passes(work.store, target,
                    fmt::format("{} {}", version, TextOf(MarksOf(source.layout()))));
  const Files& lacking = difference.lacking;
  const bool is_long =
      !lacking.empty() && FilesInNextPass(lacking, /*mixed=*/false) < lacking.size();
  if (is_long) Resume(passes, difference, change);
  const auto pass = [&](engine::Worker& worker, auto files, const std::string& scan) {
    const auto made = CopyPass(worker, target, files, PlainSelect(source.layout(), scan));
    if (is_long) passes.Note(made);
    for (const auto& [key, parts] : made) AddParts(key, parts, difference, change);
  };
  try {
    ScanInPasses(work, source, lacking, pass);
    work.check_wanted();
  } catch (const Error&) {
    if (!is_long) engine::DiscardFiles(work.store, change.added);
    if (is_long && work.is_ended()) passes.Finish({});
    throw;
  }
  const bool changes_nothing = change.added.empty() && change.removed.empty();
  if (changes_nothing && change.operation != table::Operation::kCreate) return nullptr;
  if (!is_long) return engine::CommitFiles(work.store, copy, base, change).snapshot;
  const table::SnapshotPtr committed = copy.Commit(base, change).snapshot;
  passes.Finish(change.added);
  return committed;
}

table::TablePtr OpenCopy(const CopyRefresh& work) {
  const auto refuse = [url = work.url](std::string_view path) {
    throw Error(ErrorCode::kCorrupt, "another writer has made the copy at {} name {}", url, path)
        .WithHint("empty the folder, and the copy is made again");
  };
  return table::OpenDeltaTable(work.store, work.clock, work.url, {.check_path = refuse});
}

int64_t BytesOf(const Files& files) {
  int64_t bytes = 0;
  for (const DataFile& file : files) bytes += file.size;
  return bytes;
}

}  // namespace

void CopyRefresh::Run(catalog::CopyProgress& progress) const {
  const table::TablePtr copy = OpenCopy(*this);
  // Before the source, so that a refresh from a newer source is one that this conflicts with.
  const table::SnapshotPtr old = delta::IsDeltaTable(store, url) ? copy->Load() : nullptr;
  progress.refreshed_ms = clock.NowMs();
  const table::SnapshotPtr source = load_source();
  std::ranges::for_each(source->layout().columns.fields, catalog::CheckCopyable);
  progress.source_stamp = catalog::SourceStamp(*source);
  progress.source_version = source->version().value_or(-1);

  Difference difference;
  auto growth = old ? FindGrowth(source->layout(), old->layout()) : std::nullopt;
  if (growth) {
    difference = Compare(source->LoadFiles({}), old->LoadFiles({}), progress.rowless_keys);
    if (HoldsAny(*this, *source, difference.covered, growth->ids)) growth.reset();
  }
  table::SnapshotPtr base = old;
  if (!growth) {
    difference = Compare(source->LoadFiles({}), {}, {});
    base = copy->Draft(PlainDefinition(source->layout()));
  } else if (!growth->edits.empty()) {
    base = copy->Alter(*old, growth->edits, user).snapshot;
  }
  // Those two steps take in whatever was committed since `old`.
  const int64_t expected = (old ? old->version().value() : -1) + (growth && base != old ? 1 : 0);
  if (base != old && delta::IsDeltaTable(store, url) && copy->Load()->version() != expected) {
    throw Error(ErrorCode::kConflict, "another server is refreshing the copy at {}", url);
  }

  table::Change change{.operation = table::Operation::kCreate,
                       .user = user,
                       .parameters = {{"sourceVersion", std::to_string(progress.source_version)}},
                       .removed = std::move(difference.stale),
                       .read = {.op = Predicate::Op::kTrue}};
  if (growth) {
    change.operation =
        change.removed.empty() ? table::Operation::kAppend : table::Operation::kOverwrite;
  }
  const table::SnapshotPtr committed =
      CopyAndCommit(*this, *source, *copy, *base, expected + 1, difference, std::move(change));
  const Files files = (committed ? committed : base)->LoadFiles({});
  progress.files = std::ssize(files);
  progress.bytes = BytesOf(files);
  progress.copied_files += std::ssize(difference.lacking);
  progress.copied_bytes += BytesOf(difference.lacking);
  progress.rowless_keys = std::move(difference.rowless_keys);
  progress.rowless_keys.resize(std::min(progress.rowless_keys.size(), kMostRowlessKeys));
}

void CopyRefresh::Vacuum(int64_t retention_ms) const {
  const int64_t now_ms = clock.NowMs();
  table::DeltaFileUse use;
  if (delta::IsDeltaTable(store, url)) {
    const table::TablePtr copy = OpenCopy(*this);
    const table::SnapshotPtr newest = copy->Load();
    // With no retention, what left within this very millisecond goes too.
    use = LoadDeltaFileUse(*newest, now_ms - retention_ms + 1);
    // The note has the Iceberg view expire the snapshots that name these files.
    if (retention_ms < kCopyRetentionMs && !use.removed_ms.empty()) {
      copy->Commit(*newest,
                   {.operation = table::Operation::kVacuumStart,
                    .user = user,
                    .parameters = {{"specifiedRetentionMillis", std::to_string(retention_ms)},
                                   {"defaultRetentionMillis", std::to_string(kCopyRetentionMs)}}});
    }
  }
  const std::string folder = JoinUrl(url, catalog::kCopyDataFolder);
  // Notes go well before the files that they name, so that no refresh takes one that is due.
  DeleteFiles(store, CopyPasses::FolderIn(folder), [&](const auto&, const ObjectInfo& note) {
    return note.modified_ms < now_ms - (kDayMs / 2);
  });
  DeleteFiles(store, folder, [&](const std::string& file, const ObjectInfo& object) {
    // A young file that the log has never named may be a refresh's, on another server.
    return !use.needed.contains(file) &&
           (use.removed_ms.contains(file) || object.modified_ms < now_ms - kDayMs);
  });
}

}  // namespace tarn::derived
