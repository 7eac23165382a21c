// Rows of a CSV file that speak about its table: units, totals and notes. As data they would double
// a sum, or turn a column of numbers into text.
#pragma once
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "files/csv_looks.h"
#include "files/options.h"

namespace tarn::files {

inline constexpr std::string_view kMarkdownFence = "```";

class Remarks {
 public:
  // Takes every row for data.
  Remarks() = default;
  // `lines` are the first beneath the header, and are all that there are if `is_whole`.
  Remarks(std::span<const Line> lines, bool is_whole, const Options& options);

  // Why a row that is not blank is no data, or else empty.
  std::string_view Explain(const Row& row) const;

 private:
  bool BreaksPattern(const Row& total, size_t label) const;

  std::vector<Tally> columns_;  // of the rows that are surely data
  std::string units_;           // the texts of those rows
  std::string total_;
};

}  // namespace tarn::files
