// Partition tuples on their way into and out of manifests.
//
// An entry holds its tuple in a form that a type promotion leaves unchanged, so that it can move to
// a newer manifest and still equal its partition's other entries: each field is an Avro union of
// null and a boolean, long, double or bytes, with decimals in their fewest bytes. A manifest has
// the same but for floats, decimals and fixed types, which take their exact width.
#pragma once
#include <span>
#include <string>
#include <vector>

#include "avro/schema.h"
#include "iceberg/manifest.h"

namespace tarn::iceberg {

// The Avro schema of a spec's tuples in a manifest.
std::string PartitionAvroSchema(const PartitionSpec& spec, std::span<const Type> types);

// Appends a tuple as that schema has it.
void WriteManifestPartition(std::span<const Type> types, std::span<const Value> values,
                            std::string& out);

// Reads a tuple as any writer's manifest has it, and appends it as EncodePartition would.
void ReadManifestPartition(const avro::Schema& record, avro::Decoder& in, std::string& out);

// Gathers a manifest's partition summaries.
class PartitionSummarizer {
 public:
  explicit PartitionSummarizer(std::span<const Type> types)
      : types_(types), ranges_(types.size()) {}

  void Add(std::span<const Value> values);
  std::vector<FieldSummary> Summaries() const;

 private:
  struct Range {
    bool has_null = false;
    bool has_nan = false;
    Value lower;
    Value upper;
  };

  std::span<const Type> types_;
  std::vector<Range> ranges_;
};

}  // namespace tarn::iceberg
