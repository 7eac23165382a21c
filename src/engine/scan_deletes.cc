#include "engine/scan_deletes.h"

#include <arrow/array/array_primitive.h>
#include <arrow/buffer.h>
#include <arrow/record_batch.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "base/parallel.h"

namespace tarn::engine {
namespace {

// Deleted rows go to the worker as words of 64 bits, so that few cost little and many cost two bits
// a row. A word's key is its file's index above its own number.
constexpr int kWordShift = 6;
constexpr int kFileShift = 34;

struct Words {
  std::vector<int64_t> keys;
  std::vector<uint64_t> bits;
};

Words WordsOf(const RowPositions& rows, int64_t file_index, int64_t row_count) {
  Words words;
  rows.ForEachRun([&](std::span<const int64_t> positions) {
    for (const int64_t position : positions) {
      if (position < 0 || position >= row_count) continue;
      const int64_t key = (file_index << kFileShift) + (position >> kWordShift);
      if (words.keys.empty() || words.keys.back() != key) {
        words.keys.push_back(key);
        words.bits.push_back(0);
      }
      words.bits.back() |= uint64_t{1} << (position & 63);
    }
  });
  return words;
}

std::shared_ptr<arrow::RecordBatch> ToBatch(Words words) {
  static const auto kSchema = arrow::schema(
      {arrow::field("word_key", arrow::int64()), arrow::field("word", arrow::uint64())});
  const int64_t count = std::ssize(words.keys);
  return arrow::RecordBatch::Make(
      kSchema, count,
      {std::make_shared<arrow::Int64Array>(count, arrow::Buffer::FromVector(std::move(words.keys))),
       std::make_shared<arrow::UInt64Array>(count,
                                            arrow::Buffer::FromVector(std::move(words.bits)))});
}

std::string TemporaryTable(Worker& worker, std::string_view select) {
  std::string name = fmt::format("temp.main.__tarn_deletes_{}", RandomId());
  worker.Execute(fmt::format("CREATE TEMP TABLE {} AS {}", name, select));
  return name;
}

}  // namespace

DeleteJoin JoinPositionDeletes(Worker& worker, const table::Snapshot& snapshot,
                               std::span<const table::DataFile* const> files,
                               std::span<const StoredFile> stored) {
  std::vector<std::shared_ptr<arrow::RecordBatch>> batches(files.size());
  ParallelFor(files.size(), CoreCount() * worker.store().RequestsPerCore(files.front()->url),
              [&](size_t i, size_t) {
                batches[i] = ToBatch(WordsOf(snapshot.LoadDeletedRows(*files[i]),
                                             static_cast<int64_t>(i), stored[i].row_count));
              });
  return {fmt::format("LEFT JOIN {} AS deleted ON word_key = (CAST(file_index AS BIGINT) << {}) + "
                      "(file_row_number >> {})",
                      worker.Supply(batches), kFileShift, kWordShift),
          "(word IS NULL OR (word >> CAST(file_row_number & 63 AS UBIGINT)) & 1 = 0)"};
}

EqualityJoins::EqualityJoins(Worker& worker, const table::Layout& layout,
                             std::span<const table::DataFile> files)
    : layout_(layout) {
  std::map<std::vector<int32_t>, std::vector<StoredFile>> by_columns;
  for (const table::DataFile& file : files) {
    for (const auto& deletes : file.equality_deletes) {
      if (!numbers_.emplace(deletes->url, 0).second) continue;
      by_columns[deletes->field_ids].push_back({.url = deletes->url, .size = deletes->size});
    }
  }
  size_t next = 0;
  for (auto& [field_ids, stored] : by_columns) {
    LoadShapes(worker.store(), layout.location, stored);
    std::ranges::stable_sort(stored, {}, [](const StoredFile& file) { return file.shape->key; });
    for (const StoredFile& file : stored) numbers_[file.url] = next++;
    Load(worker, field_ids, std::move(stored));
  }
}

void EqualityJoins::Load(Worker& worker, const std::vector<int32_t>& field_ids,
                         std::vector<StoredFile> files) {
  Keys keys;
  std::vector<std::string> selects;
  for (auto first = files.begin(); first != files.end();) {
    const auto last = std::find_if(first, files.end(), [&](const StoredFile& file) {
      return file.shape->key != first->shape->key;
    });
    try {
      if (field_ids.empty()) throw Error(ErrorCode::kCorrupt, "it names no column");
      Projection projection(layout_, *first->shape);
      std::string columns;
      for (size_t i = 0; i < field_ids.size(); ++i) {
        const Field stored = projection.StoredAs(field_ids[i]);
        const Field* current = FindField(layout_.columns, field_ids[i]);
        if (keys.fields.size() == i) keys.fields.push_back(current != nullptr ? *current : stored);
        columns += fmt::format("{} AS k{}, ", projection.Nested(keys.fields[i]), i);
      }
      selects.push_back(fmt::format("SELECT {}CAST(file_index + {} AS INTEGER) AS number FROM {}",
                                    columns, numbers_.at(first->url),
                                    ReadFiles(worker, {first, last}, projection.amendments())));
    } catch (const Error& error) {
      throw error.In(fmt::format("delete file {}", first->url));
    }
    first = last;
  }
  keys.table = TemporaryTable(
      worker,
      fmt::format("SELECT * EXCLUDE (number), list(number) AS numbers FROM ({}) GROUP BY ALL",
                  fmt::join(selects, " UNION ALL ")));
  keys_.push_back(std::move(keys));
}

std::string EqualityJoins::Applicable(const table::DataFile& file) const {
  std::string bits(numbers_.size(), '0');
  for (const auto& deletes : file.equality_deletes) bits[numbers_.at(deletes->url)] = '1';
  return bits;
}

std::vector<DeleteJoin> EqualityJoins::Join(Projection& data, const std::string& applicable) const {
  std::vector<DeleteJoin> joins;
  for (const Keys& keys : keys_) {
    const std::string alias = fmt::format("equal{}", joins.size());
    std::vector<std::string> conditions;
    for (size_t i = 0; i < keys.fields.size(); ++i) {
      conditions.push_back(
          fmt::format("{} IS NOT DISTINCT FROM {}.k{}", data.Nested(keys.fields[i]), alias, i));
    }
    joins.push_back(
        {fmt::format("LEFT JOIN {} AS {} ON {}", keys.table, alias, fmt::join(conditions, " AND ")),
         fmt::format("({0}.numbers IS NULL OR len(list_filter({0}.numbers, lambda __tarn_number: "
                     "get_bit({1}, __tarn_number) = 1)) = 0)",
                     alias, applicable)});
  }
  return joins;
}

}  // namespace tarn::engine
