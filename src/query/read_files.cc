#include "query/read_files.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <optional>

#include "base/parallel.h"
#include "base/url.h"
#include "catalog/catalog.h"
#include "engine/file_function.h"
#include "engine/sql_text.h"
#include "files/decoding.h"
#include "query/file_columns.h"
#include "query/file_listing.h"
#include "query/parquet_files.h"
#include "query/term.h"

namespace tarn::query {
namespace {

using files::Evolution;
using files::FindMember;
using files::Format;
using files::Job;
using enum TypeKind;

constexpr size_t kMostRemoteReads = 16;
constexpr size_t kSniffedBytes = 256 << 10;

// For a file whose name does not say.
Format FormatOfBytes(ObjectStore& store, const SourceFile& file, const files::Options& options) {
  std::string bytes(kSniffedBytes, '\0');
  bytes.resize(store.ReadAt(file.url, 0, bytes).value_or(0));
  if (bytes.starts_with("PAR1")) return Format::kParquet;
  std::string_view rest = bytes;
  const auto read = [&](std::span<char> into) {
    const size_t count = rest.copy(into.data(), into.size());
    rest.remove_prefix(count);
    return count;
  };
  std::string head(256, '\0');
  // What is wrong with it is said when it is read.
  Attempt([&] { head.resize(files::Decode(read, options.encoding)(head)); });
  const size_t first = head.find_first_not_of(" \t\r\n[");
  return first != std::string::npos && head[first] == '{' ? Format::kJson : Format::kCsv;
}

// The path of the first field of `all` that `known` lacks, or empty.
std::string FindNewField(const Type& all, const Type& known) {
  for (size_t i = 0; i < all.fields.size(); ++i) {
    if (i >= known.fields.size()) return all.fields[i].name;
    const std::string inner = FindNewField(all.fields[i].type, known.fields[i].type);
    if (!inner.empty()) return all.fields[i].name + '.' + inner;
  }
  return "";
}

void CheckReadable(const Type& columns) {
  VisitFields(columns, [](const Field& field, const std::string& path) {
    const Type& type = field.type;
    const bool readable = IsNumeric(type) || type.kind == kBoolean || type.kind == kString ||
                          type.kind == kDate || type.kind == kTimestamp ||
                          type.kind == kTimestampTz || type.kind == kList ||
                          (type.kind == kStruct && !type.fields.empty()) ||
                          (type.kind == kMap && type.fields[0].type.kind == kString);
    if (readable) return;
    throw Error(ErrorCode::kUnsupported, "JSON and CSV cannot be read as {}, as {} would be",
                TypeText(type), path)
        .WithHint("read it as a STRING, and convert that");
  });
}

// A stream's options may be stated again, when its columns are known.
void Redeclare(Type& known, const Type& declared, const std::string& path) {
  for (const Field& field : declared.fields) {
    const std::string name = path.empty() ? field.name : path + '.' + field.name;
    const auto own = std::ranges::find_if(
        known.fields, [&](const Field& each) { return SameName(each.name, field.name); });
    if (own == known.fields.end()) {
      known.fields.push_back(field);
    } else if (own->type.IsNested() && own->type.kind == field.type.kind) {
      Redeclare(own->type, field.type, name);
    } else if (!SameType(own->type, field.type)) {
      throw Error(ErrorCode::kInvalidArgument, "{} has been read as {}, and is now declared as {}",
                  name, TypeText(own->type), TypeText(field.type))
          .WithHint("CREATE OR REPLACE STREAMING TABLE reads every file again, with the new type");
    }
  }
}

std::string NoRows(const Type& columns) {
  std::string values;
  for (size_t i = 0; i < columns.fields.size(); ++i) {
    values += fmt::format("NULL::{} AS c{}, ", engine::SqlType(columns.fields[i].type), i);
  }
  return fmt::format("(SELECT {}NULL::VARCHAR AS rescued, 0 AS file WHERE false)", values);
}

}  // namespace

struct FileSource::State {
  catalog::Catalog& catalog;
  StringMap given;
  files::Options options;
  Type declared;
  std::string pattern;
  catalog::FilePlace place;

  std::string PathOf(const SourceFile& file) const {
    return file.url == place.url ? place.path : JoinUrl(place.path, file.name);
  }

  // Files whose names do not say are taken to be as the rest.
  std::optional<Format> FormatOf(std::span<const SourceFile> files,
                                 std::optional<Format> format) const {
    if (options.format) return options.format;
    std::string witness = "the files read before";
    for (const SourceFile& file : files) {
      const std::optional<Format> named = files::FormatOfName(file.name);
      if (named && !format) witness = PathOf(file);
      if (!format) format = named;
      if (!named || named == format) continue;
      throw Error(ErrorCode::kInvalidArgument, "{} is {}, unlike {}", PathOf(file), NameOf(*named),
                  witness)
          .WithHint("choose one kind, as with pathGlobFilter => '*.csv'");
    }
    return format || files.empty() ? format : FormatOfBytes(catalog.store(), files[0], options);
  }

  Job JobOf(engine::Worker& worker, std::span<const SourceFile> files,
            std::string_view known) const {
    Job job = known.empty() ? Job() : files::DecodeJob(known);
    const std::optional<Format> format = FormatOf(files, files::ParseOptions(job.options).format);
    job.options = given;
    if (format && !options.format) job.options["format"] = NameOf(*format);
    job.declared = declared;
    if (known.empty() && !options.schema.empty()) job.columns = declared;
    if (!known.empty()) Redeclare(job.columns, declared, "");
    job.threads = std::max(CoreCount(),
                           std::min(kMostRemoteReads, catalog.store().RequestsPerCore(place.url)));
    std::vector<std::string> urls;
    for (const SourceFile& file : files) urls.push_back(file.url);
    std::vector<std::string> locations = worker.Reach(urls);
    if (!files.empty()) {
      worker.ExpectScan(std::ranges::count_if(locations, HasScheme),
                        std::ranges::max(files, {}, &SourceFile::size).size);
    }
    for (size_t i = 0; i < files.size(); ++i) {
      job.files.push_back({std::move(locations[i]), PathOf(files[i]), files[i].size});
    }
    return job;
  }

  // The hints, and the files' columns.
  Type Extended(engine::Worker& worker, Job& job,
                const std::optional<ParquetFiles>& parquet) const {
    if (!parquet && !job.files.empty()) {
      Job found = engine::SurveyFiles(worker, job);
      job.habits = found.habits;
      job.files = std::move(found.files);
      return found.columns;
    }
    Type columns = job.columns;
    for (const Field& field : declared.fields) {
      if (FindMember(&columns, field.name) == nullptr) columns.fields.push_back(field);
    }
    if (parquet) columns = parquet->Extend(columns);
    return columns;
  }
};

FileSource::FileSource(catalog::Catalog& catalog, catalog::Caller& caller, const FileCall& call)
    : state_(std::make_unique<State>(catalog, call.options, files::ParseOptions(call.options))) {
  const files::Options& options = state_->options;
  try {
    state_->declared = ParseDeclaredColumns(options.schema + options.hints);
  } catch (const Error& error) {
    throw error.In(options.schema.empty() ? "the option schemaHints" : "the option schema");
  }
  std::erase_if(state_->declared.fields,
                [&](const Field& field) { return SameName(field.name, options.rescued_column); });
  auto [base, pattern] = SplitAtGlob(call.path);
  state_->pattern = std::move(pattern);
  state_->place = AuthorizePath(catalog, caller, base, catalog::Action::kReadFiles);
}

FileSource::~FileSource() = default;

std::vector<SourceFile> FileSource::List() const {
  return ListFiles(state_->catalog, state_->place, state_->pattern, state_->options);
}

FileRows FileSource::Read(engine::Worker& worker, std::span<const SourceFile> all,
                          std::string_view known) const {
  std::vector<SourceFile> files;
  std::ranges::copy_if(all, std::back_inserter(files), &SourceFile::size);
  Job job = state_->JobOf(worker, files, known);
  const files::Options options = files::ParseOptions(job.options);
  const bool is_parquet = options.format == Format::kParquet;
  std::optional<ParquetFiles> parquet;
  if (is_parquet && !files.empty()) parquet.emplace(worker, job.files);
  if (options.format && !is_parquet) CheckReadable(job.declared);

  const FileFacts facts(files, job, options);
  const bool grows = job.columns.fields.empty() || options.evolution == Evolution::kAdd;
  const bool fails = !grows && options.evolution == Evolution::kFail;
  // CSV is surveyed for its decimal marks too.
  if (grows || fails || options.format == Format::kCsv) {
    Type columns = state_->Extended(worker, job, parquet);
    std::erase_if(columns.fields,
                  [&](const Field& field) { return SameName(field.name, options.rescued_column); });
    if (const std::string added = FindNewField(columns, job.columns); fails && !added.empty()) {
      throw Error(ErrorCode::kInvalidArgument, "the files have a new column, {}", added)
          .WithHint("choose another schemaEvolutionMode, or remove the file");
    }
    if (grows) job.columns = std::move(columns);
  }
  if (grows || known.empty()) facts.AddKeys(job.columns);

  FileRows rows = facts.Join(worker, files.empty() ? NoRows(job.columns)
                                     : parquet     ? parquet->Scan(job.columns, options)
                                                   : engine::ScanFiles(worker, job));
  if (job.columns.fields.empty()) return rows;
  Job learned{.columns = job.columns, .habits = job.habits};
  if (options.format) learned.options["format"] = NameOf(*options.format);
  rows.learned = files::EncodeJob(learned);
  return rows;
}

bool FileSource::include_existing_files() const { return state_->options.include_existing_files; }
bool FileSource::allow_overwrites() const { return state_->options.allow_overwrites; }
int64_t FileSource::max_files_per_trigger() const { return state_->options.max_files_per_trigger; }
int64_t FileSource::max_bytes_per_trigger() const { return state_->options.max_bytes_per_trigger; }
bool FileSource::has_schema() const { return !state_->options.schema.empty(); }

}  // namespace tarn::query
