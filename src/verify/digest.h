// What a data file's rows come to, column by column, as one format's readers see them.
#pragma once
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "schema/value.h"
#include "storage/object_store.h"
#include "verify/stored_columns.h"

namespace tarn::verify {

struct ColumnDigest {
  ColumnSource source;  // without its members
  // Of its nulls, lengths and values in order, but not its members'. Values count as the table's
  // type, so the checksum does not depend on how a file stores them.
  uint64_t checksum = 0;
  int64_t nulls = 0;  // where its parent is not null
  int64_t values = 0;
  int64_t nans = 0;
  Value least;  // of the values but NaN
  Value greatest;
  std::vector<ColumnDigest> members;
};

struct FileDigest {
  int64_t rows = 0;
  std::vector<ColumnDigest> columns;
};

// Reads the file once, deleted rows included, and returns a digest for each of `formats`. Throws
// kNotFound and kCorrupt.
std::vector<FileDigest> DigestFile(ObjectStore& store, const std::string& url, int64_t size,
                                   const Columns& columns, const std::vector<Format>& formats);

// Reads only the footer.
int64_t CountRows(ObjectStore& store, const std::string& url, int64_t size);

}  // namespace tarn::verify
