// What the footers of the files in a scan say, and how a worker gets at those files.
#pragma once
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/ids.h"
#include "delta/legacy_calendar.h"
#include "engine/engine.h"
#include "engine/schema_elements.h"

namespace tarn::engine {

// Files of one shape are read alike.
struct Shape {
  Fingerprint key;
  publish::FileSchema schema;
  SchemaElements elements;
  delta::LegacyCalendar calendar;  // it covers nothing if no value is old enough
};

struct StoredFile {
  std::string_view url;
  int64_t size = 0;
  std::shared_ptr<const Shape> shape;
  int64_t row_count = 0;
};

// Completes each file, of which only the URL and the size are given. Blocks.
void LoadShapes(ObjectStore& store, std::string_view table_location, std::span<StoredFile> files);

// Returns a FROM item of files of one shape. It calls their columns c0, c1 and so on, and has
// DuckDB's file_index and file_row_number. With any amendment it reads copies. Blocks.
std::string ReadFiles(Worker& worker, std::span<const StoredFile> files,
                      const Amendments& amendments);

}  // namespace tarn::engine
