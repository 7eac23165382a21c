#include "derived/copy.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <unordered_set>

#include "avro/binary.h"

namespace tarn::derived {
namespace {

using avro::AppendBytes;
using avro::AppendLong;

void AppendShape(const Type& type, std::string& out) {
  AppendBytes(TypeName(type), out);
  AppendLong(std::ssize(type.fields), out);
  for (const Field& field : type.fields) {
    AppendLong(field.id, out);
    AppendBytes(field.physical_name, out);
    AppendBytes(field.other_json, out);
    AppendShape(field.type, out);
  }
}

void AppendValue(const Value& value, std::string& out) {
  AppendLong(static_cast<int64_t>(value.index()), out);
  if (const auto* number = std::get_if<int64_t>(&value)) AppendLong(*number, out);
  if (const auto* real = std::get_if<double>(&value))
    AppendLong(std::bit_cast<int64_t>(*real), out);
  if (const auto* wide = std::get_if<Int128>(&value)) out += fmt::format("{};", *wide);
  if (const auto* text = std::get_if<std::string>(&value)) AppendBytes(*text, out);
}

void AppendKey(Fingerprint key, std::string& out) {
  AppendLong(static_cast<int64_t>(key.high), out);
  AppendLong(static_cast<int64_t>(key.low), out);
}

Fingerprint ParseKey(avro::Decoder& in) {
  return {static_cast<uint64_t>(in.ReadLong()), static_cast<uint64_t>(in.ReadLong())};
}

CopyFile ParseFile(avro::Decoder& in) {
  CopyFile file{std::string(in.ReadBytes()), in.ReadLong(), in.ReadLong()};
  for (std::string& array : file.metrics) array = in.ReadBytes();
  return file;
}

}  // namespace

CopyFile CopyFile::Of(const table::NewFile& file, const Type& columns) {
  std::vector<iceberg::MetricsColumn> measured;
  std::vector<ColumnStats> stats;
  VisitFields(columns, [&](const Field& field, const std::string&) {
    const auto found = file.stats.find(field.id);
    if (found == file.stats.end()) return;
    measured.push_back({field.id, &field.type});
    stats.push_back(found->second);
  });
  iceberg::EntryBatch bytes;
  const auto [values, nulls, lower, upper] =
      EncodeMetrics(measured, stats, file.record_count, bytes);
  return {file.url,
          file.size,
          file.record_count,
          {std::string(values), std::string(nulls), std::string(lower), std::string(upper)}};
}

std::vector<CopyPtr> Distinct(std::vector<CopyPtr> copies) {
  std::unordered_set<const Copy*> seen;
  std::erase_if(copies, [&](const CopyPtr& copy) { return !seen.insert(copy.get()).second; });
  return copies;
}

Type CopyColumns(Type columns) {
  for (Field& field : columns.fields) {
    field.required = columns.kind == TypeKind::kMap && &field == columns.fields.data();
    field.physical_name.clear();
    field.other_json.clear();
    field.type = CopyColumns(std::move(field.type));
  }
  return columns;
}

CopyKeys::CopyKeys(const table::Layout& source, const Type& columns, bool mixed) : mixed_(mixed) {
  std::string shape = mixed ? "mixed" : "";
  AppendShape(source.columns, shape);
  AppendShape(columns, shape);
  schema_ = Fingerprint::Of(shape).Hex();
}

Fingerprint CopyKeys::Of(const table::DataFile& file) const {
  std::string text = schema_;
  AppendBytes(file.url, text);
  AppendLong(file.size, text);
  AppendBytes(file.position_deletes_id, text);
  std::vector<std::string_view> deletes;
  for (const auto& equality : file.equality_deletes) deletes.push_back(equality->url);
  std::ranges::sort(deletes);
  AppendLong(std::ssize(deletes), text);
  for (const std::string_view url : deletes) AppendBytes(url, text);
  for (const Value& value : file.partition) AppendValue(value, text);
  return Fingerprint::Of(text);
}

std::string EncodeCopies(std::span<const CopyPtr> copies) {
  std::string out;
  for (const CopyPtr& copy : copies) {
    AppendKey(copy->key, out);
    AppendLong(std::ssize(copy->sources), out);
    for (const auto& [key, url] : copy->sources) {
      AppendKey(key, out);
      AppendBytes(url, out);
    }
    AppendLong(std::ssize(copy->files), out);
    for (const CopyFile& file : copy->files) {
      AppendBytes(file.url, out);
      AppendLong(file.size, out);
      AppendLong(file.record_count, out);
      for (const std::string& array : file.metrics) AppendBytes(array, out);
    }
  }
  return out;
}

std::vector<CopyPtr> ParseCopies(std::string_view bytes) {
  std::vector<CopyPtr> copies;
  for (avro::Decoder in(bytes); in.remaining() > 0;) {
    auto copy = std::make_shared<Copy>();
    copy->key = ParseKey(in);
    for (int64_t count = in.ReadLong(); count > 0; --count) {
      copy->sources.push_back({ParseKey(in), std::string(in.ReadBytes())});
    }
    for (int64_t count = in.ReadLong(); count > 0; --count) copy->files.push_back(ParseFile(in));
    copies.push_back(std::move(copy));
  }
  return copies;
}

}  // namespace tarn::derived
