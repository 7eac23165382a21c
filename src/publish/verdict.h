// Whether Iceberg readers get from a file what Delta readers get, judged by its schema.
#pragma once
#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "publish/file_schema.h"
#include "publish/layout.h"

namespace tarn::publish {

// It points into itself, so it stays where it is made.
class Verdict {
 public:
  // Adds to `names` whatever readers need to find their way in such a file. Throws kCorrupt if a
  // column is stored as a type that Delta cannot read it from.
  Verdict(FileSchema file, const Layout& layout, NameMapping& names);
  Verdict(const Verdict&) = delete;
  Verdict& operator=(const Verdict&) = delete;

  // Where Delta finds a column, or null if the file lacks it.
  const StoredField* Find(const Field& column) const;

  const FileSchema schema;
  // Why the file needs a repaired copy; empty if it does not.
  std::string flaw;
  // The ids of the columns that it lacks.
  std::vector<int32_t> absent_ids;
  // For each of the layout's stats_fields, the result of Find.
  std::vector<const StoredField*> stats_sources;

  // The partition columns that it stores, which some readers prefer to the manifest's values.
  struct PartitionLeaf {
    const StoredField* stored = nullptr;
    size_t position = 0;  // in the partition
  };
  std::vector<PartitionLeaf> partition_leaves;

  // A date or timestamp, whose meaning before 1582 depends on the writer's calendar.
  struct TimeLeaf {
    const StoredField* stored = nullptr;
    std::string column;
    std::optional<size_t> stats_position;
  };
  std::vector<TimeLeaf> time_leaves;

 private:
  class Judge;
  std::unordered_map<int32_t, const StoredField*> sources_;
};

}  // namespace tarn::publish
