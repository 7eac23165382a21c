// Brings a view's schema, partitioning and properties in line with a Delta definition. No I/O.
#pragma once
#include <cstdint>
#include <set>
#include <string>

#include "delta/definition.h"
#include "publish/view.h"

namespace tarn::publish {

enum class Continuity : uint8_t {
  kExtend,      // the published files stand as they are
  kRecheck,     // every file is published again, and earlier snapshots stay
  kNewHistory,  // earlier snapshots could not be read under the new schema, and are gone
};

struct Evolution {
  Continuity continuity = Continuity::kExtend;
  std::string reason;  // for a new history
};

// The format version of a first publication, unless the options choose one.
int FirstFormat(const delta::Definition& definition);

// `view` needs its details. Throws kUnsupported if its format version cannot hold the table.
Evolution Evolve(View& view, delta::Definition definition, const Options& options);

// True if the options ask for a view other than this, even of the same Delta version.
bool OptionsDiffer(const View& view, const Options& options);

// Forgets every snapshot, and the ids that they used.
void StartNewHistory(View& view);

// Makes these columns, and all beneath them, optional.
void RelaxColumns(const std::set<int32_t>& ids, iceberg::TableMetadata& metadata);

}  // namespace tarn::publish
