#include "table/manifest.h"

#include <algorithm>
#include <unordered_map>

#include "avro/container.h"
#include "base/bytes.h"
#include "iceberg/column_maps.h"
#include "schema/value_text.h"

namespace tarn::table {
namespace {

using iceberg::ManifestEntry;

std::optional<int64_t> FindCount(std::string_view array, int32_t field_id) {
  std::optional<int64_t> found;
  iceberg::ForEachCount(array, [&](int64_t id, int64_t count) {
    if (id == field_id) found = count;
  });
  return found;
}

Value FindBound(std::string_view array, int32_t field_id, const Type& type) {
  std::optional<std::string_view> found;
  iceberg::ForEachBound(array, [&](int64_t id, std::string_view bytes) {
    if (id == field_id) found = bytes;
  });
  return found ? ParseBound(type, *found) : Value();
}

const avro::Schema& MemberOf(const avro::Schema& record, int32_t field_id) {
  static const avro::Schema kAbsent;
  const auto found = std::ranges::find(record.members, field_id, &avro::Member::field_id);
  return found == record.members.end() ? kAbsent : *found->schema;
}

// A type whose values are held as those of this Avro type are.
Type HeldAs(const avro::Schema& stored) {
  using avro::Kind;
  if (stored.kind == Kind::kUnion) {
    const auto found = std::ranges::find_if(
        stored.members, [](const avro::Member& m) { return m.schema->kind != Kind::kNull; });
    if (found != stored.members.end()) return HeldAs(*found->schema);
  }
  if (stored.is_decimal) return {.kind = TypeKind::kDecimal};
  if (stored.kind == Kind::kBoolean) return {.kind = TypeKind::kBoolean};
  if (stored.kind == Kind::kLong) return {.kind = TypeKind::kLong};
  const bool is_floating = stored.kind == Kind::kFloat || stored.kind == Kind::kDouble;
  return {.kind = is_floating ? TypeKind::kDouble : TypeKind::kBinary};
}

// Reads tuples by the manifest's own schema, which also serves a transform that Tarn does not know
// and a column that has been dropped.
class TupleReader {
 public:
  TupleReader(std::string_view manifest, const iceberg::PartitionSpec& spec) {
    if (spec.fields.empty()) return;
    const avro::ContainerReader container(manifest);
    const auto& stored = MemberOf(MemberOf(container.schema(), 2), 102).members;
    for (const avro::Member& member : stored) types_.push_back(HeldAs(*member.schema));
    for (const iceberg::PartitionField& field : spec.fields) {
      const auto found = std::ranges::find(stored, field.field_id, &avro::Member::field_id);
      // Format 1 did not keep the ids.
      const bool by_position = found == stored.end() && stored.size() == spec.fields.size();
      positions_.push_back(by_position ? positions_.size() : found - stored.begin());
    }
  }

  Manifest::Partition Read(std::string_view tuple) const {
    Manifest::Partition partition;
    if (positions_.empty()) return partition;
    const std::vector<Value> stored = iceberg::DecodePartition(types_, tuple);
    for (const size_t at : positions_) {
      const bool known = at < stored.size();
      partition.values.push_back(known ? stored[at] : Value());
      partition.ranges.push_back(known ? ValueRange::Of(stored[at]) : ValueRange());
    }
    return partition;
  }

 private:
  std::vector<Type> types_;
  std::vector<size_t> positions_;  // of each field of the spec
};

size_t HeapBytes(const Value& value) {
  const auto* text = std::get_if<std::string>(&value);
  return text != nullptr && text->size() >= sizeof(std::string) / 2 ? text->capacity() : 0;
}

size_t BytesOf(const std::vector<ValueRange>& ranges) {
  size_t bytes = ranges.capacity() * sizeof(ValueRange);
  for (const ValueRange& range : ranges) bytes += HeapBytes(range.lower) + HeapBytes(range.upper);
  return bytes;
}

}  // namespace

Value ParseBound(const Type& type, std::string_view bytes) {
  if (type.kind == TypeKind::kUnknown || type.kind > TypeKind::kBinary) return {};
  const bool in_nanoseconds = type.kind == TypeKind::kTimestampNs;
  if (bytes.size() == sizeof(int32_t) && (type.kind == TypeKind::kTimestamp || in_nanoseconds)) {
    int64_t time = 0;  // the column was a date
    const bool overflows = __builtin_mul_overflow(LoadLittleEndian<int32_t>(bytes.data()),
                                                  kDayUs * (in_nanoseconds ? 1000 : 1), &time);
    return overflows ? Value() : time;
  }
  return ParseBinaryValue(type, bytes);
}

ColumnStats StatsOf(const ManifestEntry& entry, int32_t field_id, const Type& type) {
  return {.null_count = FindCount(entry.metrics.null_value_counts, field_id),
          .lower = FindBound(entry.metrics.lower_bounds, field_id, type),
          .upper = FindBound(entry.metrics.upper_bounds, field_id, type)};
}

Manifest::Manifest(std::string_view bytes, iceberg::ManifestFile file,
                   const iceberg::PartitionSpec& spec)
    : file_(std::move(file)), batch_(iceberg::ParseManifest(bytes, file_)) {
  const TupleReader reader(bytes, spec);
  std::unordered_map<std::string_view, uint32_t> seen;
  partition_of_.reserve(batch_.entries.size());
  for (const ManifestEntry& entry : batch_.entries) {
    const auto [found, is_new] = seen.try_emplace(entry.partition, partitions_.size());
    if (is_new) {
      partitions_.push_back(reader.Read(entry.partition));
      decoded_bytes_ += sizeof(Partition) + (3 * BytesOf(partitions_.back().ranges) / 2);
    }
    partition_of_.push_back(found->second);
  }
  decoded_bytes_ += partition_of_.size() * sizeof(uint32_t);
}

const Manifest::Partition& Manifest::PartitionOf(const ManifestEntry& entry) const {
  return partitions_[partition_of_[&entry - batch_.entries.data()]];
}

const Manifest::Column& Manifest::ColumnOf(int32_t field_id, const Type& type) const {
  const std::scoped_lock lock(mutex_);
  const std::pair key(field_id, type.kind);
  if (const auto found = columns_.find(key); found != columns_.end()) return found->second;
  const bool is_floating = type.kind == TypeKind::kFloat || type.kind == TypeKind::kDouble;
  Column column;
  column.entries.reserve(batch_.entries.size());
  for (const ManifestEntry& entry : batch_.entries) {
    if (column.entries.size() % kBlockSize == 0) column.blocks.push_back(ValueRange::Empty());
    const auto nans = is_floating ? FindCount(entry.extras->nan_value_counts, field_id) : 0;
    column.entries.push_back(
        ValueRange::Of(StatsOf(entry, field_id, type), entry.record_count, nans));
    column.blocks.back().Add(column.entries.back());
  }
  for (const ValueRange& block : column.blocks) column.whole.Add(block);
  decoded_bytes_ += sizeof column + BytesOf(column.entries) + BytesOf(column.blocks);
  return columns_.emplace(key, std::move(column)).first->second;
}

size_t Manifest::ByteSize() const {
  const std::scoped_lock lock(mutex_);
  return sizeof(Manifest) + file_.path.size() + batch_.ByteSize() + decoded_bytes_;
}

}  // namespace tarn::table
