// Avro's object container files: a header with the schema, then blocks of records.
#pragma once
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "avro/binary.h"
#include "avro/compression.h"
#include "avro/schema.h"

namespace tarn::avro {

using Metadata = std::vector<std::pair<std::string_view, std::string_view>>;

// Builds a file in memory from records that the caller encodes in place.
class ContainerWriter {
 public:
  ContainerWriter(std::string_view schema_json, const Metadata& metadata, bool deflate);

  // Returns room for a record of up to `max_size` bytes. Pass the end of it to EndRecord.
  char* StartRecord(size_t max_size);
  void EndRecord(const char* end);

  std::string Finish() &&;

 private:
  void EndBlock();

  bool deflate_;
  std::string sync_marker_;
  std::string file_;
  std::string block_;
  std::string scratch_;
  size_t block_size_ = 0;
  int64_t block_records_ = 0;
};

// Limits on reading, far above any real manifest, past which a file counts as corrupt.
inline constexpr size_t kMaxDecompressedBytes = size_t{1} << 30;
inline constexpr size_t kMaxCompressionRatio = 1100;  // a little more than deflate can reach
inline constexpr int64_t kMaxRecords = 4'000'000;

// Reads a file from memory that must outlive it. Everything throws kCorrupt.
class ContainerReader {
 public:
  explicit ContainerReader(std::string_view bytes);

  const Schema& schema() const { return *schema_; }
  std::optional<std::string_view> FindMetadata(std::string_view key) const;

  struct Block {
    int64_t records = 0;
    std::string_view bytes;  // valid until the next block is read

    // Calls `read_record(Decoder&)` for each record. Together they must read every byte.
    template <typename ReadRecord>
    void ReadRecords(ReadRecord&& read_record) const {
      Decoder in(bytes);
      for (int64_t i = 0; i < records; ++i) read_record(in);
      if (in.remaining() != 0) ThrowCorrupt("has a block with more bytes than its records");
    }
  };

  // Returns nullopt at the end.
  std::optional<Block> NextBlock();

 private:
  Decoder in_;
  Metadata metadata_;
  std::shared_ptr<const Schema> schema_;
  Codec codec_ = Codec::kNull;
  std::string_view sync_marker_;
  std::string scratch_;
  size_t bytes_allowed_;
  int64_t records_allowed_ = kMaxRecords;
};

}  // namespace tarn::avro
