// Compares a Delta table with its Iceberg view. Each is read as its own readers read it, with none
// of the publisher's state or logic, so that a fault in the publisher cannot hide itself.
#pragma once
#include <cstdint>
#include <string>
#include <vector>

#include "storage/object_store.h"

namespace tarn::verify {

struct Options {
  std::string table;   // the Delta table's root, as a stored-form URL
  std::string output;  // replaces <table>/_iceberg, unless empty
  // Read the rows of every file. Those of repaired copies are always read.
  bool rows = false;
};

struct Report {
  // The version that the view shows, or the table's newest if the view does not say.
  int64_t delta_version = 0;
  int64_t data_files = 0;
  int64_t rows_read = 0;  // deleted ones included
  // Sorted. Past a hundred, the last says how many more there are.
  std::vector<std::string> differences;
};

// Damage to the view is a difference. Throws if the Delta table cannot be read, if it has no view,
// or if storage fails. Writes nothing.
Report Verify(ObjectStore& store, const Options& options);

}  // namespace tarn::verify
