// Spark 2, and later ones in LEGACY mode, count days before 15 October 1582 in the Julian calendar
// and say so in the footer. Delta readers convert those values. Iceberg readers do not.
#pragma once
#include <cstdint>
#include <string>
#include <string_view>

#include "schema/type.h"

namespace tarn::delta {

class LegacyCalendar {
 public:
  // Takes one of the key-value pairs of the file's footer.
  void Note(std::string_view key, std::string_view value);

  // No value from this one on needs converting, in any file: a day, or a microsecond.
  static int64_t FirstModernValue(TypeKind kind);

  // Whether values that are stored so are in the legacy calendar.
  bool Covers(TypeKind stored, bool int96) const;

  // The date or microsecond timestamp that Spark reads for `value`. Throws kUnsupported for an old
  // timestamp written in a zone other than UTC, which only Java's own tables of zones can convert.
  int64_t Convert(TypeKind stored, int64_t value) const;

 private:
  bool covers_int96_ = false;
  bool covers_others_ = false;
  std::string zone_ = "UTC";
};

// The day that has, in the proleptic Gregorian calendar, the date that `day` has in the hybrid one.
int64_t RebaseJulianDay(int64_t day);

}  // namespace tarn::delta
