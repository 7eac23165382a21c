// What the server asks of a worker that reads JSON or CSV, and what it learns.
#pragma once
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "schema/type.h"

namespace tarn::files {

// Of all fields at all depths.
inline constexpr size_t kMaxFields = 4000;

// How a file is seen to spell its numbers and dates, as a set of these.
using Habits = uint8_t;
inline constexpr Habits kDecimalPoint = 1;
inline constexpr Habits kDecimalComma = 2;
inline constexpr Habits kDayFirst = 4;
inline constexpr Habits kMonthFirst = 8;

struct JobFile {
  std::string location;  // as the worker opens it
  std::string path;      // as the user knows it
  int64_t size = 0;
  Habits habits = 0;
};

struct Job {
  StringMap options;  // which name a format
  std::vector<JobFile> files;
  Type declared{TypeKind::kStruct};  // by the option schema or schemaHints
  Type columns{TypeKind::kStruct};   // those that are known, or are to be read
  Habits habits = 0;                 // of all files so far, for one that shows none
  size_t threads = 1;
};

// Streaming tables store this text, so it must stay readable.
std::string EncodeJob(const Job& job);
Job DecodeJob(std::string_view text);

// The member of a struct that has this name in any letter case, or null. `type` may be null.
const Field* FindMember(const Type* type, std::string_view name);

}  // namespace tarn::files
