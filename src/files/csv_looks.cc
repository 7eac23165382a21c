#include "files/csv_looks.h"

#include "files/spelling.h"

namespace tarn::files {

Look LookAt(const Row& row, size_t column) {
  const std::string_view text = column < row.cells.size() ? Trim(row.cells[column].text) : "";
  if (MeansMissing(text)) return Look::kEmpty;
  const int year = ParseInteger<int>(text).value_or(0);
  if (year >= 1900 && year <= 2100) return Look::kYear;
  std::string buffer;
  if (ParseNumeral(text, DecimalMark::kPoint, buffer) ||
      ParseNumeral(text, DecimalMark::kComma, buffer) || ParseBoolean(text)) {
    return Look::kNumber;
  }
  const bool is_date =
      ParseMoment(text, DateOrder::kDayFirst) || ParseMoment(text, DateOrder::kMonthFirst);
  return is_date ? Look::kDate : Look::kText;
}

bool IsSetApart(std::span<const Line> lines) {
  return lines[0].after_blank && (lines.size() == 1 || !lines[1].after_blank);
}

Tally::Tally(std::span<const Line> lines, size_t column) {
  for (const Line& line : lines) {
    const Look look = LookAt(line, column);
    empty += look == Look::kEmpty ? 1 : 0;
    texts += look == Look::kText ? 1 : 0;
    years += look == Look::kYear ? 1 : 0;
    numbers += look == Look::kYear || look == Look::kNumber ? 1 : 0;
    dates += look == Look::kDate ? 1 : 0;
  }
}

}  // namespace tarn::files
