#include "engine/file_function.h"

#include <algorithm>
#include <cstring>
#include <fstream>
#include <memory>
#include <optional>
#include <sstream>
#include <utility>

#include "base/ids.h"
#include "base/worker_pool.h"
#include "engine/duckdb_api.h"
#include "engine/failure.h"
#include "engine/sql_text.h"
#include "files/rows.h"
#include "files/survey.h"

namespace tarn::engine {
namespace {

using Handle = DuckDbApi::Handle;
using files::Column;
using enum TypeKind;

constexpr const char* kSurvey = "tarn_survey_files";
constexpr const char* kScan = "tarn_scan_files";
constexpr int64_t kFewBytes = 2 << 20;
constexpr int64_t kBytesToOpen = 32 << 10;  // what opening a file is counted as

// A worker has one database at a time.
std::optional<DuckDbApi> api;
Handle current_connection = nullptr;

// One of DuckDB's objects.
struct Owned {
  Owned(Handle its_handle, void (*its_destroy)(Handle*))
      : handle(its_handle), destroy(its_destroy) {}
  Owned(Owned&& other) noexcept
      : handle(std::exchange(other.handle, nullptr)), destroy(other.destroy) {}
  ~Owned() { destroy(&handle); }

  Handle handle;
  void (*destroy)(Handle*);
};

Owned LogicalType(const Type& type) {
  std::vector<Owned> owned;
  std::vector<Handle> members;
  std::vector<const char*> names;
  for (const Field& field : type.fields) {
    members.push_back(owned.emplace_back(LogicalType(field.type)).handle);
    names.push_back(field.name.c_str());
  }
  const auto own = [](Handle made) { return Owned(made, api->destroy_logical_type); };
  if (type.kind == kList) return own(api->create_list_type(members[0]));
  if (type.kind == kMap) return own(api->create_map_type(members[0], members[1]));
  if (type.kind == kStruct) {
    return own(api->create_struct_type(members.data(), names.data(), names.size()));
  }
  if (type.kind == kDecimal) return own(api->create_decimal_type(type.precision, type.scale));
  constexpr std::pair<TypeKind, DuckDbApi::TypeId> kIds[] = {
      {kBoolean, DuckDbApi::kBoolean},
      {kInt, DuckDbApi::kInteger},
      {kLong, DuckDbApi::kBigint},
      {kFloat, DuckDbApi::kFloat},
      {kDouble, DuckDbApi::kDouble},
      {kDate, DuckDbApi::kDate},
      {kTimestamp, DuckDbApi::kTimestamp},
      {kString, DuckDbApi::kVarchar},
      {kTimestampTz, DuckDbApi::kTimestampTz},
  };
  for (const auto& [kind, id] : kIds) {
    if (kind == type.kind) return own(api->create_logical_type(id));
  }
  throw Error(ErrorCode::kUnsupported, "JSON and CSV cannot be read as {}", TypeName(type))
      .WithHint("read it as a STRING, and convert that");
}

[[noreturn]] void FailToRead(Handle error_data) {
  const Owned error(error_data, api->destroy_error_data);
  throw Error(ErrorCode::kStorage, "{}", api->error_data_message(error.handle));
}

// Through DuckDB, which knows signed URLs. It reads as much as was listed, so that a file which is
// still growing gives the survey and the scan the same rows.
files::Read OpenFile(const files::JobFile& file) {
  Owned context(nullptr, api->destroy_client_context);
  api->get_client_context(current_connection, &context.handle);
  const Owned system(api->get_file_system(context.handle), api->destroy_file_system);
  const Owned options(api->create_open_options(), api->destroy_open_options);
  api->set_open_flag(options.handle, DuckDbApi::kReadFlag, true);
  const auto open = std::make_shared<Owned>(nullptr, api->destroy_file_handle);
  if (api->file_system_open(system.handle, file.location.c_str(), options.handle, &open->handle)) {
    FailToRead(api->file_system_error_data(system.handle));
  }
  return [open, left = file.size](std::span<char> into) mutable {
    int64_t done = 0;
    while (const int64_t wanted = std::min(std::ssize(into) - done, left)) {
      const int64_t count = api->file_handle_read(open->handle, into.data() + done, wanted);
      if (count < 0) FailToRead(api->file_handle_error_data(open->handle));
      if (count == 0) throw Error(ErrorCode::kStorage, "it was replaced while it was being read");
      done += count;
      left -= count;
    }
    return static_cast<size_t>(done);
  };
}

void SetNull(Handle vector, size_t row, uint64_t*& validity) {
  if (validity == nullptr) {
    api->vector_ensure_validity_writable(vector);
    validity = api->vector_get_validity(vector);
  }
  validity[row / 64] &= ~(uint64_t{1} << (row % 64));
}

void EachSet(const Column& column, size_t count, Handle vector, const auto& set) {
  uint64_t* validity = nullptr;
  for (size_t row = 0; row < count; ++row) {
    column.states[row] == Column::State::kSet ? set(row) : SetNull(vector, row, validity);
  }
}

template <typename Stored, auto kMember>
void CopyAs(const Column& column, size_t count, Handle vector) {
  auto* data = static_cast<char*>(api->vector_get_data(vector));
  EachSet(column, count, vector, [&](size_t row) {
    const auto value = static_cast<Stored>(column.slots[row].*kMember);
    std::memcpy(data + (row * sizeof value), &value, sizeof value);
  });
}

void CopyStrings(const Column& column, size_t count, Handle vector) {
  auto* strings = static_cast<DuckDbApi::ShortString*>(api->vector_get_data(vector));
  EachSet(column, count, vector, [&](size_t row) {
    const auto [data, size] = column.slots[row].text;
    if (size > sizeof strings->text) return api->assign_string(vector, row, data, size);
    strings[row] = {.size = static_cast<uint32_t>(size)};
    std::copy_n(data, size, strings[row].text);
  });
}

void Copy(const Column& column, size_t count, Handle vector) {
  using files::Slot;
  switch (column.type.kind) {
    case kBoolean:
      return CopyAs<bool, &Slot::integer>(column, count, vector);
    case kInt:
    case kDate:
      return CopyAs<int32_t, &Slot::integer>(column, count, vector);
    case kFloat:
      return CopyAs<float, &Slot::real>(column, count, vector);
    case kDouble:
      return CopyAs<double, &Slot::real>(column, count, vector);
    case kDecimal:
      if (column.type.precision <= 4) return CopyAs<int16_t, &Slot::decimal>(column, count, vector);
      if (column.type.precision <= 9) return CopyAs<int32_t, &Slot::decimal>(column, count, vector);
      if (column.type.precision <= 18)
        return CopyAs<int64_t, &Slot::decimal>(column, count, vector);
      return CopyAs<Int128, &Slot::decimal>(column, count, vector);
    case kString:
      return CopyStrings(column, count, vector);
    case kStruct:
      for (size_t i = 0; i < column.members.size(); ++i) {
        Copy(column.members[i], count, api->struct_vector_get_child(vector, i));
      }
      return EachSet(column, count, vector, [](size_t) {});
    case kList:
    case kMap: {
      const size_t total = column.members[0].states.size();
      api->list_vector_reserve(vector, total);
      api->list_vector_set_size(vector, total);
      Handle child = api->list_vector_get_child(vector);
      for (size_t i = 0; i < column.members.size(); ++i) {
        Copy(column.members[i], total,
             column.type.kind == kMap ? api->struct_vector_get_child(child, i) : child);
      }
      std::memset(api->vector_get_data(vector), 0, count * sizeof(Slot::range));
      return CopyAs<decltype(Slot::range), &Slot::range>(column, count, vector);
    }
    default:
      return CopyAs<int64_t, &Slot::integer>(column, count, vector);
  }
}

struct Bound {
  files::Job job;
  files::Options options = files::ParseOptions(job.options);
};

// One run of a scan.
struct Run {
  explicit Run(const Bound& bound) : blocks(bound.job, bound.options, OpenFile) {}

  files::Blocks blocks;
  std::vector<size_t> wanted;  // the columns that the query uses
  bool is_done = false;        // of a survey
};

template <typename T>
void Delete(void* object) {
  delete static_cast<T*>(object);
}

void Guard(void (*report)(Handle, const char*), Handle info, const std::function<void()>& work) {
  if (const auto error = Attempt(work)) report(info, PassThroughDuckDb(*error).c_str());
}

// Its argument is the path of a job in the scratch folder.
template <bool kSurveys>
void Bind(Handle info) {
  Guard(api->bind_set_error, info, [&] {
    const Owned argument(api->bind_get_parameter(info, 0), api->destroy_value);
    const std::unique_ptr<char, void (*)(void*)> path(api->get_varchar(argument.handle), api->free);
    std::ostringstream text;
    text << std::ifstream(path.get()).rdbuf();
    auto* bound = new Bound{files::DecodeJob(text.view())};
    api->bind_set_bind_data(info, bound, Delete<Bound>);
    const auto add = [&](const std::string& name, const Type& type) {
      api->bind_add_result_column(info, name.c_str(), LogicalType(type).handle);
    };
    if (kSurveys) return add("job", {kString});
    const std::vector<Field>& fields = bound->job.columns.fields;
    for (size_t i = 0; i < fields.size(); ++i) add(fmt::format("c{}", i), fields[i].type);
    add("rescued", {kString});
    add("file", {kLong});
    // More rows than files, so that a join with those keeps the rows' order.
    uint64_t rows = 0;
    for (const files::JobFile& file : bound->job.files) rows += 100 + (file.size / 100);
    api->bind_set_cardinality(info, rows, false);
  });
}

template <bool kSurveys>
void Start(Handle info) {
  const auto& bound = *static_cast<const Bound*>(api->init_get_bind_data(info));
  auto* run = new Run(bound);
  for (size_t i = 0; i < api->init_get_column_count(info); ++i) {
    run->wanted.push_back(api->init_get_column_index(info, i));
  }
  api->init_set_init_data(info, run, Delete<Run>);
  // One thread gives a few small files' rows in their order, as people expect to see them.
  int64_t bytes = 0;
  for (const files::JobFile& file : bound.job.files) bytes += file.size + kBytesToOpen;
  api->init_set_max_threads(info, kSurveys || bytes < kFewBytes ? 1 : bound.job.threads);
}

void StartThread(Handle info) {
  api->init_set_init_data(info, new std::optional<files::Rows>, Delete<std::optional<files::Rows>>);
}

void Survey(Handle info, Handle chunk) {
  if (std::exchange(static_cast<Run*>(api->function_get_init_data(info))->is_done, true)) return;
  Guard(api->function_set_error, info, [&] {
    files::Job job = static_cast<const Bound*>(api->function_get_bind_data(info))->job;
    files::Survey(job, OpenFile);
    for (files::JobFile& file : job.files) file = {.habits = file.habits};
    const std::string text = files::EncodeJob(job);
    api->assign_string(api->data_chunk_get_vector(chunk, 0), 0, text.data(), text.size());
    api->data_chunk_set_size(chunk, 1);
  });
}

void CopyRescued(const std::vector<std::string>& rescued, Handle vector) {
  uint64_t* validity = nullptr;
  for (size_t row = 0; row < rescued.size(); ++row) {
    rescued[row].empty()
        ? SetNull(vector, row, validity)
        : api->assign_string(vector, row, rescued[row].data(), rescued[row].size());
  }
}

void Scan(Handle info, Handle chunk) {
  const auto& bound = *static_cast<const Bound*>(api->function_get_bind_data(info));
  auto& run = *static_cast<Run*>(api->function_get_init_data(info));
  auto& rows = *static_cast<std::optional<files::Rows>*>(api->function_get_local_init_data(info));
  Guard(api->function_set_error, info, [&] {
    if (!rows) rows.emplace(bound.job, bound.options, run.blocks);
    const size_t count = rows->Next(api->vector_size());
    const std::vector<Column>& columns = rows->columns().members;
    for (size_t i = 0; i < run.wanted.size(); ++i) {
      Handle vector = api->data_chunk_get_vector(chunk, i);
      if (run.wanted[i] < columns.size()) {
        Copy(columns[run.wanted[i]], count, vector);
      } else if (run.wanted[i] == columns.size()) {
        CopyRescued(rows->rescued(), vector);
      } else if (run.wanted[i] == columns.size() + 1) {
        std::fill_n(static_cast<int64_t*>(api->vector_get_data(vector)), count, rows->file());
      }
    }
    api->data_chunk_set_size(chunk, count);
  });
}

template <bool kSurveys>
void Register() {
  const Owned function(api->create_table_function(), api->destroy_table_function);
  api->set_name(function.handle, kSurveys ? kSurvey : kScan);
  api->add_parameter(function.handle, LogicalType({kString}).handle);
  api->set_bind(function.handle, Bind<kSurveys>);
  api->set_init(function.handle, Start<kSurveys>);
  api->set_local_init(function.handle, StartThread);
  api->set_function(function.handle, kSurveys ? Survey : Scan);
  api->set_pushdown(function.handle, !kSurveys);
  if (api->register_table_function(current_connection, function.handle) != 0) {
    throw Error(ErrorCode::kInternal, "DuckDB refuses Tarn's table function");
  }
}

std::string Call(Worker& worker, std::string_view function, const files::Job& job) {
  const std::string path = fmt::format("{}/.job-{}", worker.scratch_folder(), RandomId());
  if (std::ofstream(path) << files::EncodeJob(job) << std::flush) {
    return fmt::format("{}({})", function, QuoteString(path));
  }
  throw Error(ErrorCode::kStorage, "cannot write {}", path).WithHint("free some space there");
}

}  // namespace

files::Job SurveyFiles(Worker& worker, const files::Job& job) {
  const auto rows = worker.QueryText("FROM " + Call(worker, kSurvey, job));
  files::Job found = files::DecodeJob(rows.at(0).at(0).value());
  for (size_t i = 0; i < job.files.size(); ++i) {
    const files::Habits habits = found.files.at(i).habits;
    (found.files[i] = job.files[i]).habits = habits;
  }
  return found;
}

std::string ScanFiles(Worker& worker, const files::Job& job) { return Call(worker, kScan, job); }

void RegisterFileFunction(const std::string& library, void* connection) {
  if (!api) api.emplace(library);
  current_connection = connection;
  Register<true>();
  Register<false>();
}

}  // namespace tarn::engine
