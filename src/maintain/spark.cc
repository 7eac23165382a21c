#include "maintain/spark.h"

#include <algorithm>
#include <bit>
#include <iterator>
#include <map>

#include "base/json.h"
#include "base/json_writer.h"
#include "base/log.h"
#include "base/parallel.h"
#include "base/url.h"
#include "base/worker_pool.h"
#include "engine/stored_files.h"
#include "engine/write_columns.h"
#include "engine/write_parquet.h"
#include "maintain/cluster_order.h"
#include "maintain/hilbert.h"
#include "maintain/rewrite.h"
#include "maintain/spark_columns.h"
#include "storage/delete_folder.h"
#include "table/cluster_tag.h"

namespace tarn::maintain {
namespace {

using enum TypeKind;
using table::DataFile;

// A lost race or a crash costs one job.
constexpr int64_t kMostJobBytes = int64_t{256} << 30;
constexpr size_t kMostJobFiles = 100'000;
constexpr size_t kMostCopies = 8;

std::string SchemaJson(const Type& columns) {
  return iceberg::ToJsonText(iceberg::Schema{.columns = columns});
}

// One job. Making it throws kUnsupported, with the reason, unless Spark can do it exactly.
class Job {
 public:
  Job(const Spark& spark, const table::Snapshot& snapshot, std::span<const DataFile> files)
      : spark_(spark), snapshot_(snapshot), files_(files) {
    CheckSparkTypes(layout_.columns);
    stored_ = engine::PlanColumns(layout_, {.lineage = true}).stored;
    for (const DataFile& file : files) {
      if (file.spec_id != layout_.default_spec_id)
        throw NotForSpark("a file has an old partition spec");
      AddInput(file.url, file.size, {});
    }
    for (const DataFile& file : files) {
      for (const auto& deletes : file.equality_deletes) {
        if (!delete_numbers_.emplace(deletes->url, std::ssize(inputs_)).second) continue;
        if (deletes->field_ids.empty()) throw NotForSpark("a delete file names no column");
        AddInput(deletes->url, deletes->size, deletes->field_ids);
      }
    }
    engine::LoadShapes(spark.store, layout_.location, inputs_);
    for (size_t i = 0; i < inputs_.size(); ++i) Group(i);
  }

  table::Change Run(std::span<const int32_t> keys, std::string_view cluster_tag) {
    table::Change change{.operation = table::Operation::kOptimize,
                         .removed = {files_.begin(), files_.end()}};
    const auto credentials = spark_.mint({.read = Readable(), .write = {folder_}});
    if (!credentials) throw Error(ErrorCode::kStorage, "cannot mint credentials for Spark");
    try {
      WriteFileList();
      Log(LogLevel::kInfo, "submitting to Spark")
          .With("table", spark_.table_name)
          .With("folder", folder_);
      const Json result = ParseJson(SubmitToSpark(spark_, Plan(keys, cluster_tag), *credentials));
      change.parameters[std::string(kSparkParameter)] = result.at("application").get<std::string>();
      change.added = Adopt(result.at("rows").get<std::vector<int64_t>>(), cluster_tag);
      spark_.store.Delete(file_list_);
    } catch (const std::exception&) {
      Attempt([&] { DeleteFolder(spark_.store, folder_); });  // or else VACUUM will
      throw;
    }
    NoteRewriteMetrics(change);
    return change;
  }

 private:
  // Files that one read of Spark's takes. Those of equality deletes have `columns`.
  struct Source {
    std::string schema;
    std::vector<int64_t> columns;  // positions in the table's files
    std::vector<std::string_view> urls;
  };
  struct Part {
    std::vector<Value> partition;
    int64_t rows = 0;  // before equality deletes
    int64_t bytes = 0;
  };

  std::vector<std::string> Readable() const {
    if (IsWithin(layout_.data_folder, layout_.location)) return {layout_.location};
    return {layout_.location, layout_.data_folder};
  }

  void AddInput(std::string_view url, int64_t size, std::vector<int32_t> equality_ids) {
    if (!IsWithin(url, layout_.location) && !IsWithin(url, layout_.data_folder)) {
      throw NotForSpark("a file lies outside the table");
    }
    if (BaseName(url).find_first_of("_.") == 0 || BaseName(url).find(':') != url.npos) {
      throw NotForSpark("Hadoop cannot open a file called {}", BaseName(url));
    }
    inputs_.push_back({.url = url, .size = size});
    equality_ids_.push_back(std::move(equality_ids));
  }

  void Group(size_t i) {
    const std::vector<int32_t>& ids = equality_ids_[i];
    Source& source = sources_[{inputs_[i].shape->key, ids}];
    source.urls.push_back(inputs_[i].url);
    if (!source.schema.empty()) return;
    Type wanted = ids.empty() ? stored_ : Type{.kind = kStruct};
    for (const int32_t id : ids) {
      const auto key = std::ranges::find(stored_.fields, id, &Field::id);
      if (key == stored_.fields.end() || key->type.IsNested() || key->type.kind == kFloat ||
          key->type.kind == kDouble) {
        throw NotForSpark("rows are deleted by a nested, floating-point or dropped column");
      }
      source.columns.push_back(key - stored_.fields.begin());
      wanted.fields.push_back(*key);
    }
    source.schema = SchemaJson(NameAsStored(layout_, *inputs_[i].shape, std::move(wanted)));
  }

  // What the executors need to know of each input, as JSON lines. Deleted rows are words of 64
  // bits.
  void WriteFileList() {
    const auto less = [](const std::vector<Value>& a, const std::vector<Value>& b) {
      return std::ranges::lexicographical_compare(a, b, ValueLess);
    };
    std::map<std::vector<Value>, size_t, decltype(less)> part_numbers;
    const auto upload = spark_.store.StartUpload(file_list_);
    for (size_t i = 0; i < inputs_.size(); ++i) {
      JsonWriter line;
      line.BeginObject().Member("path", SplitUrl(inputs_[i].url).path).Member("file", i);
      if (i < files_.size()) {
        const auto [found, is_new] = part_numbers.emplace(files_[i].partition, parts_.size());
        if (is_new) parts_.push_back({.partition = files_[i].partition});
        Describe(files_[i], inputs_[i].row_count, parts_[found->second],
                 line.Member("part", found->second));
      }
      upload->Append(line.EndObject().Take() + '\n');
    }
    upload->Commit();
  }

  void Describe(const DataFile& file, int64_t rows, Part& part, JsonWriter& line) const {
    std::map<int64_t, uint64_t> words;
    int64_t live = rows;
    if (!file.position_deletes_id.empty()) {
      snapshot_.LoadDeletedRows(file).ForEachRun([&](std::span<const int64_t> positions) {
        for (const int64_t position : positions) {
          if (position < 0 || position >= rows) continue;
          words[position / 64] |= uint64_t{1} << (position % 64);
          --live;
        }
      });
    }
    part.rows += live;
    part.bytes += static_cast<int64_t>(Int128{file.size} * live / std::max<int64_t>(rows, 1));
    line.Key("words").BeginArray();
    for (const auto& [word, bits] : words) {
      line.BeginObject().Member("word", word).Member("bits", std::bit_cast<int64_t>(bits));
      line.EndObject();
    }
    line.EndArray().Key("deletes").BeginArray();
    for (const auto& deletes : file.equality_deletes) line.Value(delete_numbers_.at(deletes->url));
    line.EndArray();
    if (!file.first_row_id) return;
    line.Member("first_row_id", file.first_row_id).Member("version", file.sequence_number);
  }

  std::string Plan(std::span<const int32_t> keys, std::string_view cluster_tag) const {
    const int64_t file_bytes = engine::TargetFileBytes(layout_);
    JsonWriter plan;
    plan.BeginObject()
        .Member("name", "Tarn: rewrite " + spark_.table_name)
        .Member("file_list", file_list_)
        .Member("output", JoinUrl(folder_, kSparkOutput))
        .Member("part_column", part_column_)
        .Member("file_name", "part" + table::ClusterSuffix(cluster_tag) + ".spark")
        .Member("lineage", layout_.row_lineage.has_value())
        .Member("ids", layout_.writes_field_ids);
    plan.Key("schema").Raw(SchemaJson(stored_)).Key("narrow_types").BeginObject();
    for (const auto& [id, rules] : layout_.column_rules) {
      plan.Member(std::to_string(id), rules.narrow_type);
    }
    plan.EndObject().Key("sources").BeginArray();
    for (const auto& [key, source] : sources_) {
      plan.BeginObject().Key("schema").Raw(source.schema).Key("columns").Array(source.columns);
      plan.Key("urls").Array(source.urls).EndObject();
    }
    plan.EndArray().Key("parts").BeginArray();
    int64_t bytes = 0;
    for (const Part& part : parts_) {
      bytes += part.bytes;
      plan.BeginObject().Member("rows", part.rows);
      plan.Member("files", std::max<int64_t>(1, (part.bytes + (file_bytes * 3 / 4)) / file_bytes));
      plan.EndObject();
    }
    // A key that no file stores is a partition column, which orders nothing.
    std::vector<int32_t> held;
    std::ranges::copy_if(keys, std::back_inserter(held),
                         [&](int32_t id) { return FindField(stored_, id) != nullptr; });
    plan.EndArray().Key("keys").Array(held);
    if (const int dimensions = static_cast<int>(held.size()); dimensions > 1) {
      const int bits = GridBits(dimensions, bytes / file_bytes);
      plan.Member("bits", bits).Key("curve").Array(HilbertPlaces(dimensions, bits));
    }
    return plan.EndObject().Take();
  }

  // `counted` has the rows that Spark found in each partition after equality deletes.
  std::vector<table::NewFile> Adopt(std::span<const int64_t> counted,
                                    std::string_view cluster_tag) {
    std::vector<std::vector<table::NewFile>> written(parts_.size());
    const size_t threads = CoreCount() * spark_.store.RequestsPerCore(folder_);
    ParallelFor(parts_.size(), threads, [&](size_t i, size_t /*worker*/) {
      written[i] = ListOutput(i, cluster_tag);
      const int64_t rows = engine::CountRows(written[i]);
      const bool is_counted = !delete_numbers_.empty() && counted.size() == parts_.size();
      const int64_t due = is_counted ? std::min(counted[i], parts_[i].rows) : parts_[i].rows;
      if (rows != due) throw Wrong(fmt::format("a partition has {} rows, and not {}", rows, due));
    });
    std::vector<table::NewFile> files;
    for (auto& part : written) std::ranges::move(part, std::back_inserter(files));
    std::vector<engine::StoredFile> footers;
    std::vector<std::string> urls;
    for (const table::NewFile& file : files) {
      footers.push_back({.url = file.url, .size = file.size});
      urls.push_back(file.url);
    }
    engine::LoadShapes(spark_.store, layout_.location, footers);
    ParallelFor(files.size(), std::min(threads, kMostCopies), [&](size_t i, size_t /*worker*/) {
      if (spark_.stop.stop_requested()) throw Wrong("it was cancelled");
      const engine::Shape& shape = *footers[i].shape;
      MissingIds bare;
      if (shape.schema.has_int96 || NameAsStored(layout_, shape, stored_) != stored_ ||
          (layout_.writes_field_ids && !CheckIds(stored_, shape.schema.root, bare))) {
        throw Wrong("a file lacks the table's columns or their ids");
      }
      if (layout_.writes_element_ids && !bare.empty())
        files[i].size = AddIds(spark_.store, footers[i], bare);
    });
    spark_.store.Flush(urls);
    return files;
  }

  std::vector<table::NewFile> ListOutput(size_t part, std::string_view cluster_tag) const {
    const std::string folder =
        fmt::format("{}/{}/{}={}", folder_, kSparkOutput, part_column_, part);
    std::vector<table::NewFile> files;
    for (const ObjectInfo& object : spark_.store.List(folder, "")) {
      if (!object.name.ends_with(".parquet")) continue;
      table::NewFile& file = files.emplace_back(
          engine::DescribeFile(spark_.store, JoinUrl(folder, object.name), stored_));
      std::erase_if(file.stats,
                    [&](auto& pair) { return !FindField(layout_.columns, pair.first); });
      file.partition = parts_[part].partition;
      file.cluster_tag = cluster_tag;
    }
    return files;
  }

  Error Wrong(std::string_view what) const {
    return {ErrorCode::kStorage, "Spark's rewrite of {} was thrown away: {}", spark_.table_name,
            what};
  }

  const Spark& spark_;
  const table::Snapshot& snapshot_;
  const table::Layout& layout_ = snapshot_.layout();
  const std::span<const DataFile> files_;
  const std::string folder_ = JoinUrl(layout_.data_folder, "spark-" + RandomUuid());
  const std::string file_list_ = JoinUrl(folder_, "files.json");
  const std::string part_column_ = "part_" + ToHex(RandomBytes(4));  // unlike any of the table's
  Type stored_;
  // The data files, and then those of equality deletes.
  std::vector<engine::StoredFile> inputs_;
  std::vector<std::vector<int32_t>> equality_ids_;
  std::map<std::string_view, int64_t> delete_numbers_;
  std::map<std::pair<Fingerprint, std::vector<int32_t>>, Source> sources_;
  std::vector<Part> parts_;
};

bool Succeeds(const Spark& spark, const std::function<void()>& check) {
  const std::optional<Error> error = Attempt(check);
  if (!error) return true;
  if (error->code() != ErrorCode::kUnsupported) throw Error(*error);
  Log(LogLevel::kInfo, "not for Spark")
      .With("table", spark.table_name)
      .With("reason", error->message());
  return false;
}

}  // namespace

std::vector<Batch> TakeForSpark(const Spark& spark, const table::Snapshot& snapshot,
                                std::vector<Batch>& batches) {
  const auto are_large = [&](const auto& some) {
    int64_t bytes = 0;
    for (const Batch& batch : some) bytes += batch.bytes;
    return bytes > spark.above_bytes;
  };
  const auto check_keys = [&] {
    if (spark.mint({.read = {snapshot.layout().location}})) return;
    throw NotForSpark("its storage gives no credentials for one table that Spark can use");
  };
  if (!are_large(batches) || !Succeeds(spark, check_keys)) return {};
  const auto fit = std::ranges::stable_partition(batches, [&](const Batch& batch) {
    return !Succeeds(spark, [&] { const Job job(spark, snapshot, batch.files); });
  });
  if (!are_large(fit)) return {};
  std::vector<Batch> jobs(1);
  for (Batch& batch : fit) {
    if (jobs.back().bytes >= kMostJobBytes || jobs.back().files.size() >= kMostJobFiles) {
      jobs.emplace_back();
    }
    jobs.back().bytes += batch.bytes;
    std::ranges::move(batch.files, std::back_inserter(jobs.back().files));
  }
  batches.erase(fit.begin(), fit.end());
  return jobs;
}

table::Change RewriteOnSpark(const Spark& spark, const table::Snapshot& snapshot,
                             std::span<const DataFile> files, std::span<const int32_t> keys,
                             std::string_view cluster_tag) {
  std::optional<Job> job;
  if (!Succeeds(spark, [&] { job.emplace(spark, snapshot, files); })) {
    throw Error(ErrorCode::kConflict, "{} changed while it was being rewritten", spark.table_name);
  }
  return job->Run(keys, cluster_tag);
}

}  // namespace tarn::maintain
