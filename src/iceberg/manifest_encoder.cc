#include <algorithm>
#include <array>

#include "avro/container.h"
#include "iceberg/manifest.h"
#include "iceberg/manifest_avro.h"
#include "iceberg/partition.h"

namespace tarn::iceberg {
namespace {

using avro::WriteBytes;
using avro::WriteLong;

// Stands for the partition's type in a schema that is otherwise built only once.
constexpr std::string_view kPartitionMark = "{partition}";
// Format 1 requires one, and nothing reads it.
constexpr int64_t kBlockSize = 64 << 20;

std::string EntrySchemaTemplate(int format_version) {
  AvroRecord file("r2");
  if (format_version >= 2) file.Required(134, "content", "int");
  file.Required(100, "file_path", "string")
      .Required(101, "file_format", "string")
      .Required(102, "partition", kPartitionMark)
      .Required(103, "record_count", "long")
      .Required(104, "file_size_in_bytes", "long");
  if (format_version == 1) file.Required(105, "block_size_in_bytes", "long");
  file.Optional(108, "column_sizes", AvroRecord::ColumnMap(117, 118, "long"))
      .Optional(109, "value_counts", AvroRecord::ColumnMap(119, 120, "long"))
      .Optional(110, "null_value_counts", AvroRecord::ColumnMap(121, 122, "long"))
      .Optional(137, "nan_value_counts", AvroRecord::ColumnMap(138, 139, "long"))
      .Optional(125, "lower_bounds", AvroRecord::ColumnMap(126, 127, "bytes"))
      .Optional(128, "upper_bounds", AvroRecord::ColumnMap(129, 130, "bytes"))
      .Optional(131, "key_metadata", "bytes")
      .Optional(132, "split_offsets", AvroRecord::List(133, "long"));
  if (format_version >= 2) file.Optional(135, "equality_ids", AvroRecord::List(136, "int"));
  file.Optional(140, "sort_order_id", "int");
  AvroRecord entry("manifest_entry");
  entry.Required(0, "status", "int");
  if (format_version == 1) {
    return entry.Required(1, "snapshot_id", "long").Required(2, "data_file", file.Json()).Json();
  }
  if (format_version >= 3) file.Optional(142, "first_row_id", "long");
  file.Optional(143, "referenced_data_file", "string");
  if (format_version >= 3) {
    file.Optional(144, "content_offset", "long").Optional(145, "content_size_in_bytes", "long");
  }
  return entry.Optional(1, "snapshot_id", "long")
      .Optional(3, "sequence_number", "long")
      .Optional(4, "file_sequence_number", "long")
      .Required(2, "data_file", file.Json())
      .Json();
}

std::string EntrySchema(int format_version, std::string_view partition) {
  CheckWritableVersion(format_version);
  static const std::array kTemplates = {EntrySchemaTemplate(1), EntrySchemaTemplate(2),
                                        EntrySchemaTemplate(3)};
  std::string json = kTemplates.at(format_version - 1);
  json.replace(json.find(kPartitionMark), kPartitionMark.size(), partition);
  return json;
}

size_t MaxEntrySize(const ManifestEntry& entry, std::string_view partition) {
  constexpr size_t kNumbersAndBranches = 40 * avro::kMaxLongSize;
  const EncodedMetrics& metrics = entry.metrics;
  const EntryExtras& extras = *entry.extras;
  return kNumbersAndBranches + entry.file_path.size() + entry.file_format.size() +
         partition.size() + metrics.value_counts.size() + metrics.null_value_counts.size() +
         metrics.lower_bounds.size() + metrics.upper_bounds.size() +
         entry.referenced_data_file.size() + extras.column_sizes.size() +
         extras.nan_value_counts.size() + extras.split_offsets.size() + extras.equality_ids.size() +
         extras.key_metadata.value_or("").size();
}

char* WriteArray(std::string_view encoded, char* out) {
  return encoded.empty() ? WriteAbsent(out) : avro::WriteFixed(encoded, WritePresent(out));
}

char* WriteEntry(int format_version, const ManifestEntry& entry, std::string_view partition,
                 char* out) {
  const EntryExtras& extras = *entry.extras;
  out = WriteLong(static_cast<int>(entry.status), out);
  if (format_version == 1) {
    out = WriteLong(entry.snapshot_id, out);
  } else {
    out = WriteOptionalLong(entry.snapshot_id, out);
    out = WriteOptionalLong(entry.sequence_number, out);
    out = WriteOptionalLong(entry.file_sequence_number, out);
    out = WriteLong(static_cast<int>(entry.content), out);
  }
  out = WriteBytes(entry.file_path, out);
  out = WriteBytes(entry.file_format, out);
  out = avro::WriteFixed(partition, out);
  out = WriteLong(entry.record_count, out);
  out = WriteLong(entry.file_size_in_bytes, out);
  if (format_version == 1) out = WriteLong(kBlockSize, out);
  out = WriteArray(extras.column_sizes, out);
  out = WriteArray(entry.metrics.value_counts, out);
  out = WriteArray(entry.metrics.null_value_counts, out);
  out = WriteArray(extras.nan_value_counts, out);
  out = WriteArray(entry.metrics.lower_bounds, out);
  out = WriteArray(entry.metrics.upper_bounds, out);
  out =
      extras.key_metadata ? WriteBytes(*extras.key_metadata, WritePresent(out)) : WriteAbsent(out);
  out = WriteArray(extras.split_offsets, out);
  if (format_version == 1) return WriteOptionalLong(extras.sort_order_id, out);
  out = WriteArray(extras.equality_ids, out);
  out = WriteOptionalLong(extras.sort_order_id, out);
  if (format_version >= 3) out = WriteOptionalLong(entry.first_row_id, out);
  out = entry.referenced_data_file.empty()
            ? WriteAbsent(out)
            : WriteBytes(entry.referenced_data_file, WritePresent(out));
  if (format_version < 3) return out;
  return WriteOptionalLong(entry.content_size_in_bytes,
                           WriteOptionalLong(entry.content_offset, out));
}

void CheckBelongs(int format_version, ManifestContent content, const ManifestEntry& entry) {
  const bool is_data = entry.content == FileContent::kData;
  if (is_data != (content == ManifestContent::kData) || (format_version == 1 && !is_data) ||
      (format_version < 3 && entry.content_offset)) {
    throw Error(ErrorCode::kUnsupported, "cannot list {} in this kind of format {} manifest",
                entry.file_path, format_version);
  }
}

// The counts and sequence numbers of a manifest list's row.
ManifestFile SummarizeEntries(std::span<const ManifestEntry> entries, int64_t sequence_number) {
  ManifestFile file{.sequence_number = sequence_number, .min_sequence_number = sequence_number};
  for (const ManifestEntry& entry : entries) {
    const auto count = [&](int32_t& files, int64_t& rows) {
      ++files;
      if (__builtin_add_overflow(rows, entry.record_count, &rows)) {
        throw Error(ErrorCode::kCorrupt, "{} claims an impossible number of rows", entry.file_path);
      }
    };
    if (entry.status == EntryStatus::kDeleted) {
      count(file.deleted_files_count, file.deleted_rows_count);
      continue;
    }
    if (entry.status == EntryStatus::kAdded) {
      count(file.added_files_count, file.added_rows_count);
    } else {
      count(file.existing_files_count, file.existing_rows_count);
    }
    file.min_sequence_number = std::min(file.min_sequence_number, entry.sequence_number);
  }
  return file;
}

}  // namespace

struct ManifestEncoder::State {
  int format_version;
  int32_t schema_id;
  int32_t spec_id;
  int64_t snapshot_id;
  int64_t sequence_number;
  std::vector<Type> partition_types;
  std::string schema_json;
  std::string spec_json;
  std::string avro_schema;

  State(int version, const Schema& schema, const PartitionSpec& spec, int64_t snapshot,
        int64_t sequence)
      : format_version(version),
        schema_id(schema.schema_id),
        spec_id(spec.spec_id),
        snapshot_id(snapshot),
        sequence_number(sequence),
        partition_types(PartitionTypes(spec, schema)),
        schema_json(ToJsonText(schema)),
        spec_json(FieldsToJsonText(spec)),
        avro_schema(EntrySchema(version, PartitionAvroSchema(spec, partition_types))) {}

  avro::ContainerWriter StartFile(ManifestContent content) const {
    return {avro_schema,
            {{"schema", schema_json},
             {"schema-id", std::to_string(schema_id)},
             {"partition-spec", spec_json},
             {"partition-spec-id", std::to_string(spec_id)},
             {"format-version", std::to_string(format_version)},
             {"content", content == ManifestContent::kData ? "data" : "deletes"}},
            /*deflate=*/true};
  }
};

ManifestEncoder::ManifestEncoder(int format_version, const Schema& schema,
                                 const PartitionSpec& spec, int64_t snapshot_id,
                                 int64_t sequence_number)
    : state_(std::make_unique<State>(format_version, schema, spec, snapshot_id, sequence_number)) {}

ManifestEncoder::~ManifestEncoder() = default;

EncodedManifest ManifestEncoder::Encode(ManifestContent content,
                                        std::span<const ManifestEntry> entries) const {
  const State& state = *state_;
  avro::ContainerWriter writer = state.StartFile(content);
  PartitionSummarizer summarizer(state.partition_types);
  std::optional<std::string_view> last_tuple;
  std::string partition;
  for (const ManifestEntry& entry : entries) {
    CheckBelongs(state.format_version, content, entry);
    if (entry.partition != last_tuple) {
      last_tuple = entry.partition;
      const std::vector<Value> values = DecodePartition(state.partition_types, entry.partition);
      summarizer.Add(values);
      partition.clear();
      WriteManifestPartition(state.partition_types, values, partition);
    }
    char* out = writer.StartRecord(MaxEntrySize(entry, partition));
    writer.EndRecord(WriteEntry(state.format_version, entry, partition, out));
  }

  EncodedManifest manifest{.bytes = std::move(writer).Finish(),
                           .file = SummarizeEntries(entries, state.sequence_number)};
  manifest.file.length = std::ssize(manifest.bytes);
  manifest.file.partition_spec_id = state.spec_id;
  manifest.file.content = content;
  manifest.file.added_snapshot_id = state.snapshot_id;
  manifest.file.partitions = summarizer.Summaries();
  return manifest;
}

}  // namespace tarn::iceberg
