// A result's rows as the API sends them: JSON arrays, in chunks. The first chunk stays in memory,
// and the rest wait in a file that has no name.
#pragma once
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tarn::sql {

// Throws kLimitExceeded for a row whose JSON is too long.
void CheckRowSize(size_t bytes);

// One thread adds rows and then calls Finish. After that, any may read.
class ResultRows {
 public:
  struct Chunk {
    int64_t row_offset = 0;
    int64_t row_count = 0;
    int64_t file_offset = 0;
    size_t size = 0;
  };

  ResultRows(std::string folder, int64_t row_limit, int64_t byte_limit)
      : folder_(std::move(folder)), row_limit_(row_limit), byte_limit_(byte_limit) {}
  ~ResultRows();
  ResultRows(const ResultRows&) = delete;

  // `value_bytes` is what counts towards the limit. Returns false, and adds nothing, once the
  // caller's limits are reached. Throws kLimitExceeded at the server's. Blocks.
  bool Add(std::string_view json_array, size_t value_bytes);
  void Finish();

  // There is always one.
  const std::vector<Chunk>& chunks() const { return chunks_; }
  // Its rows, with commas between them. Blocks, but for the first.
  std::string Read(size_t chunk) const;

  int64_t row_count() const { return row_count_; }
  bool truncated() const { return truncated_; }
  size_t memory_bytes() const { return first_.size() + (chunks_.size() * sizeof(Chunk)); }
  int64_t file_bytes() const { return file_bytes_; }

 private:
  void EndChunk();
  void Append(std::string_view bytes);

  const std::string folder_;
  const int64_t row_limit_;
  const int64_t byte_limit_;
  int64_t row_count_ = 0;
  int64_t value_bytes_ = 0;
  bool truncated_ = false;

  std::vector<Chunk> chunks_;
  std::string first_;
  std::string pending_;
  int file_ = -1;
  int64_t file_bytes_ = 0;
};

}  // namespace tarn::sql
