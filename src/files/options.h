// The options of read_files.
#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/text.h"

namespace tarn::files {

enum class Format : uint8_t { kJson, kCsv, kParquet };

// What becomes of a column that the schema lacks.
enum class Evolution : uint8_t { kAdd, kRescue, kFail, kIgnore };
// What becomes of a malformed record.
enum class Mode : uint8_t { kPermissive, kDropMalformed, kFailFast };

// What is absent is found from each file.
struct Options {
  std::optional<Format> format;
  std::string schema;
  std::string hints;
  bool infer_types = true;
  bool infer_timestamps = false;  // in JSON's strings
  Evolution evolution = Evolution::kAdd;
  Mode mode = Mode::kPermissive;
  std::string rescued_column = "_rescued_data";  // if it is empty, a misfit is an error
  bool conceals = false;                         // errors quote no row or value

  std::string name_pattern;
  bool recursive = true;
  std::optional<std::string> partition_columns;
  std::optional<int64_t> modified_after_ms;
  std::optional<int64_t> modified_before_ms;

  std::string encoding;
  std::optional<bool> multi_line;
  std::string date_format;
  std::string timestamp_format;

  std::optional<bool> header;
  std::optional<int64_t> skip_rows;
  std::string separator;
  std::string quote = "\"";
  std::string escape;
  std::string comment;
  std::string decimal_separator;
  std::optional<std::string> null_value;
  bool trim_left = false;
  bool trim_right = false;

  bool include_existing_files = true;
  bool allow_overwrites = false;
  int64_t max_files_per_trigger = 0;
  int64_t max_bytes_per_trigger = 0;
};

// Names are in any letter case, and may start with "cloudFiles.". Throws kInvalidArgument, naming
// the option.
Options ParseOptions(const StringMap& given);

// Some of a file's text, as an error may show it.
std::string Excerpt(std::string_view text, const Options& options);

std::string_view NameOf(Format format);
// By its extension, before any of compression.
std::optional<Format> FormatOfName(std::string_view name);

}  // namespace tarn::files
