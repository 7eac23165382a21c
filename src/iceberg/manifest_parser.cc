#include <algorithm>

#include "avro/container.h"
#include "base/error.h"
#include "iceberg/manifest.h"
#include "iceberg/partition.h"

namespace tarn::iceberg {
namespace {

using avro::As;
using avro::Decoder;
using avro::Kind;

constexpr int64_t kUnset = -1;

template <typename Enum>
Enum ReadEnum(const avro::Schema& type, Decoder& in) {
  const int64_t number = As(Kind::kLong, type, in).ReadLong();
  if (number < 0 || number > 2) avro::ThrowCorrupt("has an unknown status or kind of content");
  return static_cast<Enum>(number);
}

// Passes over a map from column id to `kValue`, and returns its bytes.
template <Kind kValue>
std::string_view ReadColumnMap(const avro::Schema& type, Decoder& in) {
  const char* start = As(Kind::kArray, type, in).position();
  const avro::Schema& pair = *type.members[0].schema;
  if (pair.kind != Kind::kRecord || pair.members.size() != 2 ||
      pair.members[0].schema->kind != Kind::kLong || pair.members[1].schema->kind != kValue) {
    avro::ThrowCorrupt("has column statistics of the wrong type");
  }
  in.ReadItems([&] {
    in.ReadLong();
    const int64_t count_or_size = in.ReadLong();
    if (kValue == Kind::kBytes) in.ReadFixed(count_or_size);
  });
  return {start, in.position()};
}

// Passes over a list of numbers, and returns its bytes.
std::string_view ReadNumbers(const avro::Schema& type, Decoder& in) {
  const char* start = As(Kind::kArray, type, in).position();
  As(Kind::kLong, *type.members[0].schema, in).ReadItems([&] { in.ReadLong(); });
  return {start, in.position()};
}

class EntryReader {
 public:
  EntryReader(const ManifestFile& file, EntryBatch& batch)
      : file_(file), batch_(batch), next_row_id_(file.first_row_id) {}

  void Read(const avro::Schema& schema, Decoder& in) {
    ManifestEntry& entry =
        batch_.entries.emplace_back(ManifestEntry{.snapshot_id = file_.added_snapshot_id,
                                                  .sequence_number = kUnset,
                                                  .file_sequence_number = kUnset,
                                                  .record_count = kUnset,
                                                  .file_size_in_bytes = kUnset});
    bool has_status = false;
    extras_ = {};
    avro::ReadFields(schema, in, [&](int32_t id, const avro::Schema& type) {
      has_status |= id == 0;
      return ReadEntryField(id, type, in, entry);
    });
    if (!has_status || entry.file_path.empty() || entry.file_format.empty() ||
        entry.record_count < 0 || entry.file_size_in_bytes < 0) {
      throw Error(ErrorCode::kCorrupt,
                  "an entry lacks its status, path, format, row count or size");
    }
    entry.extras = batch_.KeepExtras(extras_);
    Inherit(entry);
  }

 private:
  bool ReadEntryField(int32_t id, const avro::Schema& type, Decoder& in, ManifestEntry& entry) {
    const auto read = [&](int64_t& into) { into = As(Kind::kLong, type, in).ReadLong(); };
    switch (id) {
      case 0:
        entry.status = ReadEnum<EntryStatus>(type, in);
        break;
      case 1:
        read(entry.snapshot_id);
        break;
      case 2:
        avro::ReadFields(type, in, [&](int32_t inner_id, const avro::Schema& inner) {
          return ReadFileField(inner_id, inner, in, entry);
        });
        break;
      case 3:
        read(entry.sequence_number);
        break;
      case 4:
        read(entry.file_sequence_number);
        break;
      default:
        return false;
    }
    return true;
  }

  bool ReadFileField(int32_t id, const avro::Schema& type, Decoder& in, ManifestEntry& entry) {
    const auto number = [&] { return As(Kind::kLong, type, in).ReadLong(); };
    const auto text = [&] { return As(Kind::kBytes, type, in).ReadBytes(); };
    switch (id) {
      case 100:
        entry.file_path = text();
        break;
      case 101:
        entry.file_format = text();
        break;
      case 102:
        entry.partition = ReadPartition(type, in);
        break;
      case 103:
        entry.record_count = number();
        break;
      case 104:
        entry.file_size_in_bytes = number();
        break;
      case 108:
        extras_.column_sizes = ReadColumnMap<Kind::kLong>(type, in);
        break;
      case 109:
        entry.metrics.value_counts = ReadColumnMap<Kind::kLong>(type, in);
        break;
      case 110:
        entry.metrics.null_value_counts = ReadColumnMap<Kind::kLong>(type, in);
        break;
      case 125:
        entry.metrics.lower_bounds = ReadColumnMap<Kind::kBytes>(type, in);
        break;
      case 128:
        entry.metrics.upper_bounds = ReadColumnMap<Kind::kBytes>(type, in);
        break;
      case 131:
        extras_.key_metadata = text();
        break;
      case 132:
        extras_.split_offsets = ReadNumbers(type, in);
        break;
      case 134:
        entry.content = ReadEnum<FileContent>(type, in);
        break;
      case 135:
        extras_.equality_ids = ReadNumbers(type, in);
        break;
      case 137:
        extras_.nan_value_counts = ReadColumnMap<Kind::kLong>(type, in);
        break;
      case 140:
        extras_.sort_order_id = As(Kind::kLong, type, in).ReadInt();
        break;
      case 142:
        entry.first_row_id = number();
        break;
      case 143:
        entry.referenced_data_file = text();
        break;
      case 144:
        entry.content_offset = number();
        break;
      case 145:
        entry.content_size_in_bytes = number();
        break;
      default:
        return false;
    }
    return true;
  }

  std::string_view ReadPartition(const avro::Schema& type, Decoder& in) {
    scratch_.clear();
    ReadManifestPartition(type, in, scratch_);
    if (scratch_ != last_partition_) last_partition_ = batch_.Keep(scratch_);
    return last_partition_;
  }

  void Inherit(ManifestEntry& entry) {
    // Format 1 has no sequence numbers, and its manifests count as number 0.
    const bool inherits = entry.status == EntryStatus::kAdded || file_.sequence_number == 0;
    if (entry.sequence_number == kUnset) {
      if (!inherits && entry.status == EntryStatus::kExisting) {
        throw Error(ErrorCode::kCorrupt, "the entry of {} lacks its sequence number",
                    entry.file_path);
      }
      entry.sequence_number = file_.sequence_number;
    }
    if (entry.file_sequence_number == kUnset) {
      // Early writers of format 2 left this out.
      entry.file_sequence_number = inherits ? file_.sequence_number : entry.sequence_number;
    }
    if (next_row_id_ && !entry.first_row_id && entry.content == FileContent::kData &&
        entry.status != EntryStatus::kDeleted) {
      entry.first_row_id = next_row_id_;
      if (__builtin_add_overflow(*next_row_id_, entry.record_count, &*next_row_id_)) {
        throw Error(ErrorCode::kCorrupt, "{} claims an impossible number of rows", entry.file_path);
      }
    }
  }

  const ManifestFile& file_;
  EntryBatch& batch_;
  std::optional<int64_t> next_row_id_;
  EntryExtras extras_;
  std::string scratch_;
  std::string_view last_partition_;
};

}  // namespace

EntryBatch ParseManifest(std::string_view bytes, const ManifestFile& file) try {
  // Avro has no end mark: a file cut between two blocks would read as one with fewer entries.
  if (std::ssize(bytes) != file.length) {
    throw Error(ErrorCode::kCorrupt, "it has {} bytes, but the manifest list says {}", bytes.size(),
                file.length);
  }
  avro::ContainerReader container(bytes);
  EntryBatch batch;
  // The counts are only a hint: no entry compresses to less than a few bytes.
  const int64_t count =
      int64_t{file.added_files_count} + file.existing_files_count + file.deleted_files_count;
  batch.entries.reserve(std::clamp<int64_t>(count, 0, std::ssize(bytes) / 8));
  EntryReader reader(file, batch);
  while (auto block = container.NextBlock()) {
    block->bytes = batch.Adopt(std::string(block->bytes));
    block->ReadRecords([&](Decoder& in) { reader.Read(container.schema(), in); });
  }
  return batch;
} catch (const Error& error) {
  throw error.In(fmt::format("manifest {} is damaged", file.path));
}

}  // namespace tarn::iceberg
