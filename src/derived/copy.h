// What a policy lets through of one data file, or of several whose rows are mixed.
#pragma once
#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/ids.h"
#include "iceberg/manifest.h"
#include "table/change.h"

namespace tarn::derived {

struct CopyFile {
  std::string url;
  int64_t size = 0;
  int64_t record_count = 0;
  std::array<std::string, 4> metrics;  // the members of EncodedMetrics, in order

  static CopyFile Of(const table::NewFile& file, const Type& columns);
  iceberg::EncodedMetrics Metrics() const {
    return {metrics[0], metrics[1], metrics[2], metrics[3]};
  }
  bool operator==(const CopyFile&) const = default;
};

struct Copy {
  struct Source {
    Fingerprint key;
    std::string url;
  };

  Fingerprint key;  // its source's, if it has only one
  std::vector<Source> sources;
  std::vector<CopyFile> files;  // none if no row passes
  mutable std::atomic<int64_t> used_ms = 0;
};

using CopyPtr = std::shared_ptr<const Copy>;

// Each once, null too, in the order of first appearance.
std::vector<CopyPtr> Distinct(std::vector<CopyPtr> copies);

// The columns of a table's copies. A mask may give NULL, so none is required; and a default is a
// raw value, so none has one.
Type CopyColumns(Type columns);

// Gives each file of a snapshot a key, which differs whenever its copy would under one policy. A
// renamed column changes nothing.
class CopyKeys {
 public:
  // `columns` are those of the copies. With `mixed`, a copy must not show which file a row is from.
  CopyKeys(const table::Layout& source, const Type& columns, bool mixed = false);

  Fingerprint Of(const table::DataFile& file) const;
  bool mixed() const { return mixed_; }

 private:
  std::string schema_;
  bool mixed_;
};

std::string EncodeCopies(std::span<const CopyPtr> copies);
// Throws kCorrupt.
std::vector<CopyPtr> ParseCopies(std::string_view bytes);

}  // namespace tarn::derived
