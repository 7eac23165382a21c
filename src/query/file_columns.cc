#include "query/file_columns.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/json_writer.h"
#include "base/split.h"
#include "base/url.h"
#include "engine/sql_text.h"
#include "files/rows.h"
#include "files/survey.h"
#include "query/data_type.h"
#include "query/term.h"
#include "schema/string_bounds.h"

namespace tarn::query {
namespace {

using files::FindMember;
using enum TypeKind;

constexpr std::string_view kMetadata = "_metadata";
constexpr size_t kMaxFolderKeys = 100;
// In the table of facts, after which come the keys.
constexpr size_t kRescuedFact = 1;

void Declare(Type& parent, std::span<const std::string> path, const Type& type) {
  if (path.empty() ? parent.kind != kUnknown : parent.kind != kUnknown && !parent.IsNested()) {
    Invalid("a column is declared twice");
  }
  if (path.empty()) {
    parent = type;
    return;
  }
  if (parent.kind == kUnknown) parent.kind = path[0] == "element" ? kList : kStruct;
  auto field = std::ranges::find_if(
      parent.fields, [&](const Field& each) { return SameName(each.name, path[0]); });
  if (field == parent.fields.end()) {
    if (parent.kind != kStruct && !parent.fields.empty()) Invalid("a column is declared twice");
    field = parent.fields.insert(field, {.name = path[0]});
  }
  Declare(field->type, path.subspan(1), type);
}

void Relax(Type& type) {
  for (Field& field : type.fields) {
    Relax(field.type);
    field = {.name = field.name,
             .type = field.type,
             .required = type.kind == kMap && field.name == "key"};
  }
}

Value ValueOf(const files::Slot& slot, const Type& type) {
  if (IsFloating(type)) return slot.real;
  return type.kind == kDecimal ? Value(slot.decimal) : Value(slot.integer);
}

// Hive escapes a folder's name, and a person who writes 50%fat does not.
std::string Unescaped(std::string_view text) {
  std::string decoded = PercentDecode(text);
  return IsUtf8(decoded) ? decoded : std::string(text);
}

Type MetadataType() {
  return {.kind = kStruct,
          .fields = {{.name = "file_path", .type = {kString}},
                     {.name = "file_name", .type = {kString}},
                     {.name = "file_size", .type = {kLong}},
                     {.name = "file_block_start", .type = {kLong}},
                     {.name = "file_block_length", .type = {kLong}},
                     {.name = "file_modification_time", .type = {kTimestampTz}}}};
}

}  // namespace

Type ParseDeclaredColumns(std::string_view text) {
  Type columns{kStruct};
  if (Trim(text).empty()) return columns;
  const StringMap no_parameters;
  Cursor in({text}, no_parameters);
  if (in.SeesUnlisted("STRUCT") && Is(in.Peek(1), "<")) {
    columns = ParseDataType(in).type;
  } else {
    do {
      const Path path = in.DottedName(kMaxTypeDepth / 4, "a column's name");
      in.AcceptUnlisted(":");
      Declare(columns, path, ParseDataType(in).type);
      in.Accept("NOT NULL");
      in.StringAfter("COMMENT");
    } while (columns.fields.size() <= files::kMaxFields && in.Accept(","));
  }
  if (!in.AtEnd()) in.Fail();
  Relax(columns);
  return columns;
}

FileFacts::FileFacts(std::span<const SourceFile> files, const files::Job& job,
                     const files::Options& options)
    : files_(files), job_(job), options_(options) {
  for (size_t file = 0; file < files.size(); ++file) {
    const std::string_view name = files[file].name;
    for (const std::string_view folder : Split(name.substr(0, name.rfind('/') + 1), '/')) {
      Note(file, folder);
    }
  }
}

void FileFacts::Note(size_t file, std::string_view folder) {
  const size_t equals = folder.find('=');
  if (equals == 0 || equals == std::string_view::npos) return;
  std::string name = Unescaped(folder.substr(0, equals));
  const auto is_listed = [&](std::string_view listed) { return SameName(Trim(listed), name); };
  if (name.find('\0') != std::string::npos || SameName(name, options_.rescued_column) ||
      (options_.partition_columns &&
       std::ranges::none_of(Split(*options_.partition_columns, ','), is_listed))) {
    return;
  }
  auto key =
      std::ranges::find_if(keys_, [&](const Key& each) { return SameName(each.name, name); });
  if (key == keys_.end()) {
    if (keys_.size() == kMaxFolderKeys) {
      throw Error(ErrorCode::kLimitExceeded, "the folders have more than {} keys", kMaxFolderKeys)
          .WithHint("name those that are columns with partitionColumns");
    }
    key = keys_.insert(key, {std::move(name)});
    key->values.resize(files_.size());
  }
  const std::string value = Unescaped(folder.substr(equals + 1));
  if (!value.empty() && value != "__HIVE_DEFAULT_PARTITION__") key->values[file] = value;
}

void FileFacts::AddKeys(Type& columns) const {
  for (const Key& key : keys_) {
    if (FindMember(&columns, key.name) != nullptr) continue;
    std::vector<std::string_view> values;
    for (const auto& value : key.values) {
      if (value) values.emplace_back(*value);
    }
    columns.fields.push_back({.name = key.name, .type = TypeOfFolders(values, options_)});
  }
}

// As engine::ValueText spells them.
void FileFacts::AddValues(const Key& key, std::vector<engine::TextRow>& rows) const {
  const Field* field = FindMember(&job_.columns, key.name);
  const Type type = field != nullptr ? field->type : Type();
  const files::Column column(type,
                             FindMember(&job_.declared, key.name) != nullptr ? &type : nullptr);
  for (size_t file = 0; file < rows.size(); ++file) {
    std::optional<std::string> text = key.values[file];
    files::Slot slot{};
    if (!text || type.kind == kString) {
      rows[file].push_back(std::move(text));
    } else if (ParseCell(*text, column, {}, options_, slot)) {
      rows[file].push_back(engine::ValueText(type, ValueOf(slot, type)));
    } else {
      rows[file].emplace_back();
      if (files::MeansMissing(*text)) continue;
      if (field != nullptr && options_.rescued_column.empty()) {
        Invalid("{}: its folder's {} does not fit the column", job_.files[file].path, key.name);
      }
      std::optional<std::string>& rescued = rows[file][kRescuedFact];
      rescued = rescued.value_or("") + JsonWriter().Member(key.name, *text).Take() + ',';
    }
  }
}

FileRows FileFacts::Join(engine::Worker& worker, std::string_view scan) const {
  std::vector<engine::TextColumn> facts{{"file", "BIGINT"},  {"rescued", "VARCHAR"},
                                        {"path", "VARCHAR"}, {"name", "VARCHAR"},
                                        {"size", "BIGINT"},  {"modified_ms", "BIGINT"}};
  std::vector<engine::TextRow> rows;
  for (const SourceFile& file : files_) {
    rows.push_back({std::to_string(rows.size()), std::nullopt, job_.files[rows.size()].path,
                    std::string(BaseName(file.url)), std::to_string(file.size),
                    std::to_string(file.modified_ms)});
  }
  FileRows result{.columns = job_.columns};
  std::vector<Field>& fields = result.columns.fields;
  std::vector<std::string> values;
  for (size_t i = 0; i < fields.size(); ++i) values.push_back(fmt::format("r.c{}", i));
  for (const Key& key : keys_) {
    facts.push_back({fmt::format("k{}", facts.size()), "VARCHAR"});
    AddValues(key, rows);
    const Field* field = FindMember(&result.columns, key.name);
    if (field == nullptr || field->type.IsNested()) continue;
    const std::string text = "f." + facts.back().name;
    std::string& value = values[field - fields.data()];
    value = fmt::format("coalesce({}, {})", value,
                        field->type.kind == kString ? text : engine::FromText(field->type, text));
  }
  if (!options_.rescued_column.empty()) {
    fields.push_back({.name = options_.rescued_column, .type = {kString}});
    values.emplace_back(
        "CASE WHEN r.rescued IS NOT NULL OR f.rescued IS NOT NULL THEN "
        R"(concat('{', r.rescued, f.rescued, '"_file_path":', to_json(f.path), '}') END)");
  }
  result.has_metadata = FindMember(&result.columns, kMetadata) == nullptr;
  if (result.has_metadata) {
    fields.push_back({.name = std::string(kMetadata), .type = MetadataType()});
    values.emplace_back(
        "{file_path: f.path, file_name: f.name, file_size: f.size, file_block_start: 0::BIGINT, "
        "file_block_length: f.size, file_modification_time: epoch_ms(f.modified_ms)::TIMESTAMPTZ}");
  }
  for (size_t i = 0; i < fields.size(); ++i)
    values[i] += " AS " + engine::QuoteName(fields[i].name);
  result.sql = fmt::format("SELECT {} FROM {} AS r LEFT JOIN {} AS f ON r.file = f.file",
                           fmt::join(values, ", "), scan, worker.Supply(facts, rows));
  return result;
}

}  // namespace tarn::query
