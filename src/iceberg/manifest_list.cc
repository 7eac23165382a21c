#include <array>

#include "avro/container.h"
#include "base/error.h"
#include "iceberg/manifest.h"
#include "iceberg/manifest_avro.h"

namespace tarn::iceberg {
namespace {

using avro::As;
using avro::Decoder;
using avro::Kind;
using avro::WriteLong;

constexpr size_t kMaxPartitionFields = 10'000;

std::string ListSchema(int format_version) {
  AvroRecord summary("r508");
  summary.Required(509, "contains_null", "boolean")
      .Optional(518, "contains_nan", "boolean")
      .Optional(510, "lower_bound", "bytes")
      .Optional(511, "upper_bound", "bytes");
  AvroRecord file("manifest_file");
  file.Required(500, "manifest_path", "string")
      .Required(501, "manifest_length", "long")
      .Required(502, "partition_spec_id", "int");
  if (format_version >= 2) {
    file.Required(517, "content", "int")
        .Required(515, "sequence_number", "long")
        .Required(516, "min_sequence_number", "long");
  }
  file.Required(503, "added_snapshot_id", "long")
      .Required(504, "added_files_count", "int")
      .Required(505, "existing_files_count", "int")
      .Required(506, "deleted_files_count", "int")
      .Required(512, "added_rows_count", "long")
      .Required(513, "existing_rows_count", "long")
      .Required(514, "deleted_rows_count", "long")
      .Optional(507, "partitions", AvroRecord::List(508, summary.Json()))
      .Optional(519, "key_metadata", "bytes");
  if (format_version >= 3) file.Optional(520, "first_row_id", "long");
  return file.Json();
}

size_t MaxSize(const ManifestFile& file) {
  size_t size = (20 * avro::kMaxLongSize) + file.path.size();
  for (const FieldSummary& summary : file.partitions) {
    size += 3 * avro::kMaxLongSize;
    size += summary.lower_bound ? summary.lower_bound->size() : 0;
    size += summary.upper_bound ? summary.upper_bound->size() : 0;
  }
  return size;
}

char* WriteBoolean(bool value, char* out) {
  *out = value ? 1 : 0;
  return out + 1;
}

char* WriteBound(const std::optional<std::string>& bound, char* out) {
  return bound ? avro::WriteBytes(*bound, WritePresent(out)) : WriteAbsent(out);
}

char* WriteSummaries(std::span<const FieldSummary> summaries, char* out) {
  out = WritePresent(out);
  if (!summaries.empty()) out = WriteLong(std::ssize(summaries), out);
  for (const FieldSummary& summary : summaries) {
    out = WriteBoolean(summary.contains_null, out);
    out = summary.contains_nan ? WriteBoolean(*summary.contains_nan, WritePresent(out))
                               : WriteAbsent(out);
    out = WriteBound(summary.upper_bound, WriteBound(summary.lower_bound, out));
  }
  return WriteLong(0, out);
}

char* WriteManifestFile(int format_version, const ManifestFile& file, char* out) {
  out = avro::WriteBytes(file.path, out);
  const auto write = [&](std::initializer_list<int64_t> numbers) {
    for (const int64_t number : numbers) out = WriteLong(number, out);
  };
  write({file.length, file.partition_spec_id});
  if (format_version >= 2) {
    write({static_cast<int>(file.content), file.sequence_number, file.min_sequence_number});
  }
  write({file.added_snapshot_id, file.added_files_count, file.existing_files_count,
         file.deleted_files_count, file.added_rows_count, file.existing_rows_count,
         file.deleted_rows_count});
  out = WriteSummaries(file.partitions, out);
  out = WriteAbsent(out);  // key_metadata
  return format_version >= 3 ? WriteOptionalLong(file.first_row_id, out) : out;
}

FieldSummary ReadSummary(const avro::Schema& record, Decoder& in) {
  FieldSummary summary;
  avro::ReadFields(record, in, [&](int32_t id, const avro::Schema& type) {
    const auto flag = [&] { return As(Kind::kBoolean, type, in).ReadFixed(1)[0] != 0; };
    switch (id) {
      case 509:
        summary.contains_null = flag();
        break;
      case 510:
        summary.lower_bound = As(Kind::kBytes, type, in).ReadBytes();
        break;
      case 511:
        summary.upper_bound = As(Kind::kBytes, type, in).ReadBytes();
        break;
      case 518:
        summary.contains_nan = flag();
        break;
      default:
        return false;
    }
    return true;
  });
  return summary;
}

std::vector<FieldSummary> ReadSummaries(const avro::Schema& array, Decoder& in) {
  std::vector<FieldSummary> summaries;
  As(Kind::kArray, array, in).ReadItems([&] {
    if (summaries.size() == kMaxPartitionFields)
      avro::ThrowCorrupt("has too many partition fields");
    summaries.push_back(ReadSummary(avro::ReadBranch(*array.members[0].schema, in), in));
  });
  return summaries;
}

ManifestContent ReadContent(Decoder& in) {
  const int64_t number = in.ReadLong();
  if (number != 0 && number != 1) avro::ThrowCorrupt("has an unknown kind of manifest");
  return static_cast<ManifestContent>(number);
}

ManifestFile ReadManifestFile(const avro::Schema& record, Decoder& in) {
  // Format 1 may leave out a count, which then has to be taken for more than zero.
  ManifestFile file{.added_files_count = 1,
                    .existing_files_count = 1,
                    .deleted_files_count = 1,
                    .added_rows_count = 1,
                    .existing_rows_count = 1,
                    .deleted_rows_count = 1};
  avro::ReadFields(record, in, [&](int32_t id, const avro::Schema& type) {
    const auto number = [&]() -> Decoder& { return As(Kind::kLong, type, in); };
    switch (id) {
      case 500:
        file.path = As(Kind::kBytes, type, in).ReadBytes();
        break;
      case 501:
        file.length = number().ReadLong();
        break;
      case 502:
        file.partition_spec_id = number().ReadInt();
        break;
      case 503:
        file.added_snapshot_id = number().ReadLong();
        break;
      case 504:
        file.added_files_count = number().ReadInt();
        break;
      case 505:
        file.existing_files_count = number().ReadInt();
        break;
      case 506:
        file.deleted_files_count = number().ReadInt();
        break;
      case 507:
        file.partitions = ReadSummaries(type, in);
        break;
      case 512:
        file.added_rows_count = number().ReadLong();
        break;
      case 513:
        file.existing_rows_count = number().ReadLong();
        break;
      case 514:
        file.deleted_rows_count = number().ReadLong();
        break;
      case 515:
        file.sequence_number = number().ReadLong();
        break;
      case 516:
        file.min_sequence_number = number().ReadLong();
        break;
      case 517:
        file.content = ReadContent(number());
        break;
      case 520:
        file.first_row_id = number().ReadLong();
        break;
      default:
        return false;
    }
    return true;
  });
  if (file.path.empty() || file.length <= 0)
    avro::ThrowCorrupt("lists a manifest with no path or length");
  return file;
}

std::string NumberOrNull(std::optional<int64_t> number) {
  return number ? std::to_string(*number) : "null";
}

}  // namespace

std::string EncodeManifestList(int format_version, const Snapshot& snapshot,
                               std::span<const ManifestFile* const> manifests) {
  CheckWritableVersion(format_version);
  static const std::array kSchemas = {ListSchema(1), ListSchema(2), ListSchema(3)};
  const std::array values = {std::to_string(snapshot.snapshot_id),
                             NumberOrNull(snapshot.parent_snapshot_id),
                             std::to_string(snapshot.sequence_number),
                             std::to_string(format_version), NumberOrNull(snapshot.first_row_id)};
  avro::Metadata metadata = {{"snapshot-id", values[0]},
                             {"parent-snapshot-id", values[1]},
                             {"sequence-number", values[2]},
                             {"format-version", values[3]}};
  if (format_version >= 3) metadata.emplace_back("first-row-id", values[4]);
  // Every commit writes a list. Only a long one takes longer to write than to compress.
  constexpr size_t kLongestPlainList = 100;
  avro::ContainerWriter writer(kSchemas.at(format_version - 1), metadata,
                               /*deflate=*/manifests.size() > kLongestPlainList);
  for (const ManifestFile* file : manifests) {
    writer.EndRecord(WriteManifestFile(format_version, *file, writer.StartRecord(MaxSize(*file))));
  }
  return std::move(writer).Finish();
}

std::vector<ManifestFile> ParseManifestList(std::string_view bytes) {
  avro::ContainerReader container(bytes);
  std::vector<ManifestFile> manifests;
  while (const auto block = container.NextBlock()) {
    block->ReadRecords(
        [&](Decoder& in) { manifests.push_back(ReadManifestFile(container.schema(), in)); });
  }
  return manifests;
}

}  // namespace tarn::iceberg
