// The footer of a Parquet data file, read no further than a question needs.
#pragma once
#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "storage/object_store.h"

namespace tarn::publish {

// One column's statistics in one row group, in Parquet's plain encoding.
struct ChunkStats {
  int64_t value_count = 0;  // nulls included
  std::optional<int64_t> null_count;
  std::optional<std::string_view> min;
  std::optional<std::string_view> max;
  // The bounds are from the old fields, which compared bytes as signed.
  bool signed_order = false;
};

// Points into bytes that it does not own. Everything throws kCorrupt.
class Footer {
 public:
  // `likely_schema` is another footer's schema(), or empty. If it is this one's too, that saves
  // walking it.
  Footer(std::string_view bytes, std::string_view likely_schema);

  std::string_view bytes() const { return bytes_; }
  // The leading bytes, up to the schema's end. Files with equal ones have the same columns.
  std::string_view schema() const { return schema_; }
  int64_t row_count() const { return row_count_; }

  // The bytes after the row groups, which one writer's files of one schema nearly always share.
  std::string_view Tail() const;

  // Calls `visit` for every row group's every leaf column.
  void VisitChunks(const std::function<void(size_t leaf, const ChunkStats&)>& visit) const;
  void VisitKeyValues(const std::function<void(std::string_view, std::string_view)>& visit) const;

 private:
  std::string_view bytes_;
  std::string_view schema_;
  int64_t row_count_ = 0;
};

// Reads one table's footers, nearly always in one request each. Each thread has its own.
class FooterLoader {
 public:
  // The loaders of one table share `recent_length`, from which they guess how much to read.
  FooterLoader(ObjectStore& store, std::string_view table, std::atomic<int64_t>& recent_length);

  // Returns a footer's bytes, which last until the next call. Corrects `size` if the file has
  // another. Throws kNotFound, kCorrupt and kUnsupported, without naming the file.
  std::string_view Load(std::string_view url, int64_t& size);

 private:
  std::optional<std::string_view> LoadTail(std::string_view url, int64_t size, int64_t length);

  ObjectStore& store_;
  const ObjectStore::RangeReader read_;
  const int64_t least_read_;
  std::atomic<int64_t>& recent_length_;
  std::string buffer_;
};

}  // namespace tarn::publish
