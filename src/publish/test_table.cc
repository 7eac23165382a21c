#include "publish/test_table.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/util/key_value_metadata.h>

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "base/error.h"
#include "base/ids.h"
#include "base/url.h"
#include "delta/log.h"
#include "iceberg/delete_file.h"
#include "iceberg/manifest.h"
#include "storage/parquet_file.h"

namespace tarn::publish {
namespace {

constexpr int64_t kRows = 3;

// A stray field id is one of the flaws that need a repaired copy.
int64_t WriteRows(ObjectStore& store, const std::string& url, int64_t first_id, bool stray_id) {
  const auto id = stray_id ? arrow::key_value_metadata({"PARQUET:field_id"}, {"77"}) : nullptr;
  const auto schema = arrow::schema({arrow::field("id", arrow::int64(), true, id)});
  const auto values = arrow::Buffer::FromVector<int64_t>({first_id, first_id + 1, first_id + 2});
  ParquetWriter writer(store, url, schema);
  writer.Write(*arrow::RecordBatch::Make(schema, kRows,
                                         {std::make_shared<arrow::Int64Array>(kRows, values)}));
  return writer.Commit();
}

std::vector<iceberg::EntryBatch> ReadManifests(ObjectStore& store,
                                               const iceberg::Snapshot& snapshot) {
  std::vector<iceberg::EntryBatch> batches;
  for (const auto& file : iceberg::ParseManifestList(store.Get(snapshot.manifest_list).value())) {
    batches.push_back(iceberg::ParseManifest(store.Get(file.path).value(), file));
    std::erase_if(batches.back().entries, [](const iceberg::ManifestEntry& entry) {
      return entry.status == iceberg::EntryStatus::kDeleted;
    });
  }
  return batches;
}

// As an Iceberg reader would, with deletes applied by their sequence numbers.
std::multiset<int64_t> ReadIds(ObjectStore& store, const iceberg::Snapshot& snapshot) {
  const std::vector<iceberg::EntryBatch> batches = ReadManifests(store, snapshot);
  auto entries = batches | std::views::transform(&iceberg::EntryBatch::entries) | std::views::join;
  std::multiset<int64_t> ids;
  for (const iceberg::ManifestEntry& file : entries) {
    if (file.content != iceberg::FileContent::kData) continue;
    std::vector<RowPositions> vectors;
    for (const iceberg::ManifestEntry& other : entries) {
      if (other.referenced_data_file == file.file_path &&
          other.sequence_number >= file.sequence_number && other.partition == file.partition) {
        vectors.push_back(iceberg::LoadDeleteFile(store, other, file.file_path));
      }
    }
    ParquetReader reader(store, std::string(file.file_path), file.file_size_in_bytes);
    reader.ScanAll(kRows);
    const auto rows = reader.Next();
    for (int64_t row = 0; row < rows->num_rows(); ++row) {
      if (std::ranges::any_of(vectors, [&](const auto& v) { return v.Contains(row); })) continue;
      ids.insert(rows->column_data(0)->GetValues<int64_t>(1)[row]);
    }
  }
  return ids;
}

}  // namespace

TestTable::TestTable(std::string properties) : properties_(std::move(properties)) { Create(); }

void TestTable::Create() {
  table_id_ = RandomUuid();
  AddLine(R"({"protocol":{"minReaderVersion":3,"minWriterVersion":7,)"
          R"("readerFeatures":["deletionVectors"],"writerFeatures":["deletionVectors"]}})");
  Define();
  Commit();
}

void TestTable::Define() {
  const auto column = [](const std::string& name, const std::string& type) {
    return fmt::format(R"({{"name":"{}","type":"{}","nullable":true,"metadata":{{}}}})", name,
                       type);
  };
  std::string fields = column("id", "long") + "," + column("part", "long");
  for (size_t i = 0; i < extra_types_.size(); ++i)
    fields += "," + column(fmt::format("extra{}", i), extra_types_[i]);
  AddLine(fmt::format(
      R"({{"metaData":{{"id":"{}","format":{{"provider":"parquet"}},)"
      R"("schemaString":{:?},"partitionColumns":["part"],"configuration":{{{}}}}}}})",
      table_id_, fmt::format(R"({{"type":"struct","fields":[{}]}})", fields), properties_));
}

void TestTable::AddColumn(const std::string& type) {
  extra_types_.push_back(type);
  Define();
}

void TestTable::ChangeId() {
  table_id_ = RandomUuid();
  Define();
}

void TestTable::AddLine(const std::string& action) { pending_ += action + "\n"; }

void TestTable::Note(std::string_view action, const std::string& name, const File& file) {
  AddLine(fmt::format(
      R"({{"{}":{{"path":"{}","partitionValues":{{"part":"{}"}},"size":{},"dataChange":true{}}}}})",
      action, name, file.first_id % 2, file.size, file.vector));
}

std::vector<std::string> TestTable::LiveFiles() const {
  const auto names = live_ | std::views::keys;
  return {names.begin(), names.end()};
}

std::string TestTable::Add(Kind kind) {
  const std::string name = fmt::format("{:06}.parquet", next_id_);
  const int64_t size = WriteRows(*store_, JoinUrl(url(), name), next_id_, kind == Kind::kNeedsCopy);
  Note("add", name, live_[name] = {.first_id = next_id_, .size = size});
  next_id_ += kRows;
  return name;
}

void TestTable::Remove(const std::string& name) {
  Note("remove", name, live_.at(name));
  live_.erase(name);
}

void TestTable::DeleteRow(const std::string& name, int64_t position) {
  File& file = live_.at(name);
  Note("remove", name, file);
  file.deleted.insert(position);
  RowPositions rows;
  for (const int64_t row : file.deleted) rows.Add(row);
  const std::string framed = rows.SerializeFramed();
  const std::string vector_url = JoinUrl(url(), RandomUuid() + ".bin");
  store_->Stage(vector_url, "\x01" + framed);
  file.vector = fmt::format(R"(,"deletionVector":{{"storageType":"p","pathOrInlineDv":"{}",)"
                            R"("offset":1,"sizeInBytes":{},"cardinality":{}}})",
                            vector_url, framed.size() - 8, rows.Count());
  Note("add", name, file);
}

void TestTable::AddAgain(const std::string& name) { Note("add", name, live_.at(name)); }

void TestTable::Restore(int64_t version) {
  const Files& then = versions_.at(version);
  const auto lacks = [](const Files& files, const std::string& name, const File& file) {
    return !files.contains(name) || files.at(name).vector != file.vector;
  };
  for (const auto& [name, file] : live_) {
    if (lacks(then, name, file)) Note("remove", name, file);
  }
  for (const auto& [name, file] : then) {
    if (lacks(live_, name, file)) Note("add", name, file);
  }
  live_ = then;
}

void TestTable::CommitAtRandom(std::mt19937& random) {
  if (random() % 8 == 0) {
    Restore(static_cast<int64_t>(random() % versions_.size()));
  } else {
    std::vector<std::string> names = LiveFiles();
    std::ranges::shuffle(names, random);
    for (const std::string& name : names | std::views::take(random() % 3)) {
      random() % 2 == 0 ? Remove(name) : DeleteRow(name, static_cast<int64_t>(random() % kRows));
    }
    if (names.size() > 2 && random() % 4 == 0) AddAgain(names.back());
    for (size_t n = random() % 3; n > 0; --n) Add(random() % 4 ? Kind::kPlain : Kind::kNeedsCopy);
    if (random() % 10 == 0) AddColumn();
  }
  Commit();
}

void TestTable::Commit() {
  AddLine(R"({"commitInfo":{"operation":"WRITE"}})");
  versions_.push_back(live_);
  store_->Put(delta::CommitUrl(url(), version()), std::exchange(pending_, ""));
}

void TestTable::Vacuum() {
  for (const ObjectInfo& object : store_->List(url(), "")) {
    if (object.name.ends_with(".parquet") && !live_.contains(object.name)) {
      store_->Delete(JoinUrl(url(), object.name));
    }
  }
}

void TestTable::Recreate() {
  live_.clear();
  versions_.clear();
  Vacuum();
  std::filesystem::remove_all(SplitUrl(delta::LogFolder(url())).path);
  Create();
}

testing::AssertionResult TestTable::IsShownBy(std::string_view metadata_location) const try {
  const auto metadata = iceberg::ParseTableMetadata(store_->Get(metadata_location).value());
  for (const auto& snapshot : metadata.snapshots) {
    const int64_t shown = ParseInteger(snapshot->summary.at("delta-version")).value();
    std::multiset<int64_t> want;
    for (const auto& [name, file] : versions_.at(shown)) {
      for (int64_t row = 0; row < kRows; ++row) {
        if (!file.deleted.contains(row)) want.insert(file.first_id + row);
      }
    }
    if (const std::multiset<int64_t> got = ReadIds(*store_, *snapshot); got != want) {
      return testing::AssertionFailure()
             << metadata_location << " gives " << testing::PrintToString(got) << " for version "
             << shown << ", not " << testing::PrintToString(want);
    }
  }
  return testing::AssertionSuccess();
} catch (const std::exception& error) {
  return testing::AssertionFailure() << "cannot read " << metadata_location << ": " << error.what();
}

std::vector<ObjectInfo> TestTable::ListOutput(std::string_view folder) const {
  return store_->List(fmt::format("{}/_iceberg/{}", url(), folder), "");
}

std::optional<std::string> TestTable::HintedLocation() const {
  const auto hint = store_->Get(url() + "/_iceberg/metadata/version-hint.text");
  if (!hint) return std::nullopt;
  return fmt::format("{}/_iceberg/metadata/v{}.metadata.json", url(), *hint);
}

std::optional<int64_t> TestTable::HintedVersion() const {
  const std::optional<std::string> location = HintedLocation();
  if (!location) return std::nullopt;
  const auto metadata = iceberg::ParseTableMetadata(store_->Get(*location).value());
  return ParseInteger(metadata.properties.at("delta-version"));
}

testing::AssertionResult TestTable::HasReadableView() const {
  int64_t newest = 0;
  for (const ObjectInfo& file : ListOutput("metadata")) {
    const std::string number = file.name.substr(1, file.name.find('.') - 1);
    newest = std::max(newest, ParseInteger(number).value_or(0));
  }
  if (newest == 0) return testing::AssertionSuccess();
  const std::string location = fmt::format("{}/_iceberg/metadata/v{}.metadata.json", url(), newest);
  const std::string hinted = HintedLocation().value_or(location);
  const testing::AssertionResult result = IsShownBy(location);
  return result && hinted != location ? IsShownBy(hinted) : result;
}

}  // namespace tarn::publish
