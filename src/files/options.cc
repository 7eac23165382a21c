#include "files/options.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <initializer_list>
#include <vector>

#include "base/error.h"
#include "files/moments.h"

namespace tarn::files {
namespace {

using Names = std::initializer_list<std::string_view>;

// Each call takes an option, if it was given under one of its names.
class Given {
 public:
  explicit Given(const StringMap& options) {
    for (const auto& [name, value] : options) {
      std::string key = AsciiLower(name);
      if (key.starts_with("cloudfiles.")) key.erase(0, key.find('.') + 1);
      if (!left_.emplace(key, std::pair(name, value)).second) Refuse(name, "is given twice");
    }
  }

  template <typename T, typename Parse>
  void Take(Names names, T& into, const Parse& parse) {
    known_.push_back(*names.begin());
    bool taken = false;
    for (const std::string_view name : names) {
      const auto found = left_.extract(AsciiLower(name));
      if (!found) continue;
      if (std::exchange(taken, true)) Refuse(name, "is given twice");
      try {
        into = parse(found.mapped().second);
      } catch (const Error& error) {
        throw error.In(fmt::format("the option {} of read_files", name));
      }
    }
  }

  void Text(Names names, auto& into) { Take(names, into, std::identity()); }

  template <typename T, typename Into>
  void Choice(Names names, Into& into, Names words) {
    Take(names, into, [&](const std::string& value) {
      const auto* found = std::ranges::find(words, AsciiLower(value), AsciiLower);
      if (found != words.end()) return static_cast<T>(found - words.begin());
      throw Error(ErrorCode::kInvalidArgument, "'{:.100}' is not one of {}", value,
                  fmt::join(words, ", "));
    });
  }

  void Flag(Names names, auto& into) { Choice<bool>(names, into, {"false", "true"}); }

  void CheckAllTaken() const {
    if (left_.empty()) return;
    throw Error(ErrorCode::kInvalidArgument, "read_files has no option {:.100}",
                left_.begin()->second.first)
        .WithHint(fmt::format("it has {}", fmt::join(known_, ", ")));
  }

 private:
  [[noreturn]] static void Refuse(std::string_view name, std::string_view problem) {
    throw Error(ErrorCode::kInvalidArgument, "the option {} of read_files {}", name, problem);
  }

  std::map<std::string, std::pair<std::string, std::string>> left_;
  std::vector<std::string_view> known_;
};

template <typename T>
T Needed(std::optional<T> parsed, std::string_view text, std::string_view what) {
  if (parsed) return *std::move(parsed);
  throw Error(ErrorCode::kInvalidArgument, "'{:.100}' is not {}", text, what);
}

int64_t Count(const std::string& text) {
  return Needed(ParseInteger<uint32_t>(text), text, "a count");
}

int64_t TimeMs(const std::string& text) {
  return Needed(ParseMoment(text, DateOrder::kUnknown), text, "a timestamp").us / 1000;
}

std::string Character(const std::string& text) {
  const bool fits = text.size() <= 1 && text != "\n" && text != "\r";
  return Needed(fits ? std::optional(text) : std::nullopt, text, "one ASCII character");
}

std::string Separator(const std::string& text) {
  if (text == "\\t") return "\t";
  const bool fits = !text.empty() && text.size() <= 16 && text.find_first_of("\r\n") == text.npos;
  return Needed(fits ? std::optional(text) : std::nullopt, text, "a separator");
}

std::string DecimalSeparator(const std::string& text) {
  return Needed(text == "." || text == "," ? std::optional(text) : std::nullopt, text,
                "a point or a comma");
}

std::string Pattern(const std::string& text) {
  CheckPattern(text);
  return text;
}

}  // namespace

Options ParseOptions(const StringMap& options) {
  Given given(options);
  Options o;
  given.Choice<Format>({"format"}, o.format, {"json", "csv", "parquet"});
  given.Text({"schema"}, o.schema);
  given.Text({"schemaHints"}, o.hints);
  given.Flag({"inferColumnTypes", "inferSchema"}, o.infer_types);
  given.Flag({"inferTimestamp"}, o.infer_timestamps);
  if (!o.schema.empty()) o.evolution = Evolution::kRescue;
  given.Choice<Evolution>({"schemaEvolutionMode"}, o.evolution,
                          {"addNewColumns", "rescue", "failOnNewColumns", "none"});
  if (o.evolution == Evolution::kIgnore) o.rescued_column.clear();
  given.Text({"rescuedDataColumn"}, o.rescued_column);
  given.Choice<Mode>({"mode"}, o.mode, {"PERMISSIVE", "DROPMALFORMED", "FAILFAST"});
  given.Flag({"concealValues"}, o.conceals);

  given.Text({"pathGlobFilter", "fileNamePattern"}, o.name_pattern);
  given.Flag({"recursiveFileLookup"}, o.recursive);
  given.Text({"partitionColumns"}, o.partition_columns);
  given.Take({"modifiedAfter"}, o.modified_after_ms, TimeMs);
  given.Take({"modifiedBefore"}, o.modified_before_ms, TimeMs);

  given.Text({"encoding", "charset"}, o.encoding);
  given.Flag({"multiLine"}, o.multi_line);
  given.Take({"dateFormat"}, o.date_format, Pattern);
  given.Take({"timestampFormat"}, o.timestamp_format, Pattern);
  given.Flag({"header"}, o.header);
  given.Take({"skipRows"}, o.skip_rows, Count);
  given.Take({"sep", "delimiter"}, o.separator, Separator);
  given.Take({"quote"}, o.quote, Character);
  given.Take({"escape"}, o.escape, Character);
  given.Take({"comment"}, o.comment, Character);
  given.Take({"decimalSeparator"}, o.decimal_separator, DecimalSeparator);
  given.Text({"nullValue"}, o.null_value);
  given.Flag({"ignoreLeadingWhiteSpace"}, o.trim_left);
  given.Flag({"ignoreTrailingWhiteSpace"}, o.trim_right);

  given.Flag({"includeExistingFiles"}, o.include_existing_files);
  given.Flag({"allowOverwrites"}, o.allow_overwrites);
  given.Take({"maxFilesPerTrigger"}, o.max_files_per_trigger, Count);
  given.Take({"maxBytesPerTrigger"}, o.max_bytes_per_trigger, [](std::string size) {
    if (size.find_last_of("kmgtKMGT") == size.size() - 1) size += "iB";  // as in Spark's 10g
    return ParseByteSize(size);
  });
  // Progress is kept with the table, and every file's columns are always merged.
  std::string unused;
  given.Text({"schemaLocation"}, unused);
  given.Text({"mergeSchema"}, unused);
  given.CheckAllTaken();
  if (!o.schema.empty() && !o.hints.empty()) {
    throw Error(ErrorCode::kInvalidArgument, "read_files takes schema or schemaHints, not both");
  }
  return o;
}

std::string Excerpt(std::string_view text, const Options& options) {
  return options.conceals ? "(concealed)" : fmt::format("{:?}", text.substr(0, 100));
}

std::string_view NameOf(Format format) {
  return std::array{"JSON", "CSV", "Parquet"}.at(static_cast<size_t>(format));
}

std::optional<Format> FormatOfName(std::string_view name) {
  std::string lower = AsciiLower(name);
  const auto ends = [&](Names endings) {
    return std::ranges::any_of(endings, [&](auto ending) { return lower.ends_with(ending); });
  };
  if (ends({".gz", ".gzip", ".zst", ".bz2"})) lower.resize(lower.rfind('.'));
  if (ends({".json", ".jsonl", ".ndjson"})) return Format::kJson;
  if (ends({".csv", ".tsv"})) return Format::kCsv;
  if (ends({".parquet", ".parq"})) return Format::kParquet;
  return std::nullopt;
}

}  // namespace tarn::files
