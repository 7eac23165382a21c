// Cuts files into runs of whole records, so that any number of threads can read even one file.
#pragma once
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "files/csv_layout.h"
#include "files/decoding.h"
#include "files/job.h"
#include "files/record.h"

namespace tarn::files {

inline constexpr size_t kMaxRecordBytes = size_t{128} << 20;
inline constexpr size_t kBlockBytes = 1 << 20;

using Open = std::function<Read(const JobFile& file)>;

struct Block {
  size_t file = 0;
  size_t number = 0;  // within its file
  bool is_last = false;
  std::string text;
  std::shared_ptr<const CsvLayout> csv;  // null for JSON
  bool spans_lines = false;              // of JSON
};

// Safe to share between threads. One thread alone gets the blocks in order.
class Blocks {
 public:
  // The references must outlive it.
  Blocks(const Job& job, const Options& options, Open open, size_t block_bytes = kBlockBytes);
  ~Blocks();

  // Each file has at least one block. Returns false at the end. An error names the file.
  bool Next(Block& block);

 private:
  class File;

  const Job& job_;
  const Options& options_;
  const Open open_;
  const size_t block_bytes_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::unique_ptr<File>> idle_;
  size_t busy_ = 0;
  size_t started_ = 0;
};

// The records of one block, which must outlive it, as must the options.
class Records {
 public:
  Records(const Block& block, const Options& options)
      : block_(block), options_(options), rest_(block.text) {}

  // Null at the end. The texts of its nodes last as long as this object does.
  const Record* Next();

 private:
  bool NextRow();
  std::string_view NameAt(size_t index);

  const Block& block_;
  const Options& options_;
  std::string_view rest_;
  Record record_;
  Row row_;
  Arena arena_;
  std::deque<std::string> places_;
};

}  // namespace tarn::files
