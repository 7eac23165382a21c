#include "query/parquet_files.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "base/json_writer.h"
#include "engine/sql_text.h"
#include "engine/variants.h"
#include "query/term.h"

namespace tarn::query {
namespace {

using engine::QuoteString;
using engine::SqlType;
using files::FindMember;
using enum TypeKind;

constexpr size_t kMaxSchemas = 500;

std::string ReadParquet(std::span<const std::string> locations) {
  return fmt::format("read_parquet([{}], hive_partitioning = false, can_have_nan = true)",
                     fmt::join(locations, ", "));
}

// `instants` has the name of each INT96 leaf between line breaks.
Type AsSparkReads(Type type, const std::string& name, const std::string& instants) {
  if (type.kind == kTimestampNs) type.kind = kTimestamp;
  if (type.kind == kTimestamp && instants.find('\n' + name + '\n') != std::string::npos) {
    type.kind = kTimestampTz;
  }
  for (Field& field : type.fields) field.type = AsSparkReads(field.type, field.name, instants);
  return type;
}

// A type for the values of both. `fixed` is the part of `a` that must stay, or null.
Type Merge(Type a, const Type& b, const Type* fixed) {
  if (a.kind == b.kind && a.IsNested()) {
    for (size_t i = 0; i < b.fields.size(); ++i) {
      const Field& field = b.fields[i];
      const auto find = [&](const Type* in) {
        return in == nullptr || a.kind == kStruct ? FindMember(in, field.name) : &in->fields[i];
      };
      const Field* kept = find(fixed);
      if (const Field* own = find(&a)) {
        a.fields[own - a.fields.data()].type =
            Merge(own->type, field.type, kept != nullptr ? &kept->type : nullptr);
      } else {
        a.fields.push_back(field);
      }
    }
    return a;
  }
  if (a.kind == kUnknown) return b;
  if (fixed != nullptr || b.kind == kUnknown || SameType(a, b)) return a;
  if (IsIntegral(a) && IsIntegral(b)) return {kLong};
  if (IsExact(a) && IsExact(b)) return {kDecimal, kMaxDecimalPrecision, std::max(a.scale, b.scale)};
  if (IsNumeric(a) && IsNumeric(b)) return {kDouble};
  return {IsDatetime(a) && IsDatetime(b) ? kTimestampTz : kString};
}

void VoidToString(Type& type) {
  if (type.kind == kUnknown) type.kind = kString;
  for (Field& field : type.fields) VoidToString(field.type);
}

// False where DuckDB would refuse the cast, or give it a meaning such as 1 for true.
bool MayCast(const Type& from, const Type& to) {
  if (!from.IsNested() && !to.IsNested()) {
    return from.kind == to.kind || from.kind == kUnknown || from.kind == kString ||
           to.kind == kString || (IsNumeric(from) && IsNumeric(to)) ||
           (IsDatetime(from) && IsDatetime(to));
  }
  if (from.kind != to.kind) return false;
  bool shares = false;
  for (const Field& field : from.fields) {
    const Field* other =
        to.kind == kStruct ? FindMember(&to, field.name) : &to.fields[&field - from.fields.data()];
    if (other != nullptr && !MayCast(field.type, other->type)) return false;
    shares |= other != nullptr;
  }
  return shares;
}

struct Conversion {
  std::string value;
  std::string misfit;  // a condition, or empty if every value fits
};

// A value fits if it can be cast back unchanged.
Conversion Convert(const std::string& value, const Type& from, const Type& to) {
  const std::string type = SqlType(to);
  if (SameType(from, to)) return {fmt::format("CAST({} AS {})", value, type)};
  if (from.IsNested() && to.kind == kString) return {fmt::format("to_json({})::VARCHAR", value)};
  if (!MayCast(from, to)) return {"NULL::" + type, value + " IS NOT NULL"};
  const std::string cast = fmt::format("TRY_CAST({} AS {})", value, type);
  if (from.kind == kUnknown) return {cast};
  // Text has many spellings of these, and no cast of it rounds to a coarser unit.
  if (from.kind == kString && (IsFloating(to) || to.kind == kTimestampTz)) {
    return {cast, fmt::format("{} IS NULL AND {} IS NOT NULL", cast, value)};
  }
  const std::string misfit =
      fmt::format("TRY_CAST({} AS {}) IS DISTINCT FROM {}", cast, SqlType(from), value);
  return {fmt::format("CASE WHEN {} THEN NULL ELSE {} END", misfit, cast), misfit};
}

// `from`, less the fields that `to` lacks. A struct keeps all if it would keep none.
Type Pruned(Type from, const Type& to) {
  if (from.kind != to.kind) return from;
  std::vector<Field> kept;
  for (size_t i = 0; i < from.fields.size(); ++i) {
    const Field* other = to.kind == kStruct ? FindMember(&to, from.fields[i].name) : &to.fields[i];
    if (other == nullptr) continue;
    kept.push_back(from.fields[i]);
    kept.back().type = Pruned(std::move(kept.back().type), other->type);
  }
  if (!kept.empty()) from.fields = std::move(kept);
  return from;
}

// A field that the column lacks does not cost the others their values.
Conversion ConvertShared(const std::string& value, const Type& from, const Type& to,
                         bool rescues_others) {
  const Type shared = Pruned(from, to);
  if (SameType(shared, from)) return Convert(value, from, to);
  const std::string pruned = fmt::format("CAST({} AS {})", value, SqlType(shared));
  Conversion conversion = Convert(pruned, shared, to);
  if (!rescues_others) return conversion;
  conversion.misfit =
      fmt::format("CAST({} AS {}) IS DISTINCT FROM {}{}{}", pruned, SqlType(from), value,
                  conversion.misfit.empty() ? "" : " OR ", conversion.misfit);
  return conversion;
}

}  // namespace

ParquetFiles::ParquetFiles(engine::Worker& worker, const std::vector<files::JobFile>& files) {
  std::vector<std::string> locations;
  for (const files::JobFile& file : files) locations.push_back(QuoteString(file.location));
  std::map<std::string, std::pair<std::string, std::string>> schemas;  // by location
  for (engine::TextRow& row : worker.QueryText(fmt::format(
           "SELECT file_name, md5(string_agg(to_json([name, type, type_length, repetition_type, "
           "num_children::VARCHAR, converted_type, scale::VARCHAR, precision::VARCHAR, "
           "logical_type]), "
           "'' ORDER BY column_id)), string_agg(name, chr(10)) FILTER (type = 'INT96') "
           "FROM parquet_schema([{}]) GROUP BY file_name",
           fmt::join(locations, ", ")))) {
    schemas[*row[0]] = {*row[1], '\n' + row[2].value_or("") + '\n'};
  }
  std::map<std::string, size_t> by_schema;
  for (size_t i = 0; i < files.size(); ++i) {
    const auto& [schema, instants] = schemas.at(files[i].location);
    const auto [found, is_new] = by_schema.emplace(schema, groups_.size());
    Group& group = is_new ? groups_.emplace_back() : groups_[found->second];
    group.locations.push_back(locations[i]);
    group.indexes.push_back(i);
    if (!is_new) continue;
    if (groups_.size() > kMaxSchemas) {
      throw Error(ErrorCode::kLimitExceeded, "the files have more than {} schemas", kMaxSchemas);
    }
    for (const auto& [name, type] : worker.Describe("FROM " + ReadParquet(group.locations))) {
      group.stored.fields.push_back({.name = name, .type = engine::ParseSqlType(type)});
    }
    if (engine::HasVariant(group.stored)) {
      throw Error(ErrorCode::kUnsupported, "{} has a variant, which read_files does not read",
                  files[i].path);
    }
    group.columns = AsSparkReads(group.stored, "", instants);
  }
}

Type ParquetFiles::Extend(const Type& fixed) const {
  Type type = fixed;
  for (const Group& group : groups_) type = Merge(std::move(type), group.columns, &fixed);
  VoidToString(type);
  return type;
}

std::string ParquetFiles::Select(const Group& group, const Type& columns,
                                 const files::Options& options) {
  std::vector<std::string> values;
  for (const Field& column : columns.fields) values.push_back("NULL::" + SqlType(column.type));
  std::vector<std::string> names;
  std::vector<std::string> rescued{"''"};
  std::vector<std::string> checks{"true"};
  for (const Field& stored : group.columns.fields) {
    const Type& physical = group.stored.fields[names.size()].type;
    std::string value = names.emplace_back(fmt::format("s{}", names.size()));
    if (!SameType(physical, stored.type)) {
      value = fmt::format("CAST({} AS {})", value, SqlType(stored.type));
    }
    const Field* column = FindMember(&columns, stored.name);
    std::string misfit = value + " IS NOT NULL";
    if (column != nullptr) {
      Conversion conversion =
          ConvertShared(value, stored.type, column->type, !options.rescued_column.empty());
      values[column - columns.fields.data()] = std::move(conversion.value);
      misfit = std::move(conversion.misfit);
    }
    if (misfit.empty() || (column == nullptr && options.rescued_column.empty())) continue;
    const std::string member =
        fmt::format("{} || to_json({})", QuoteString(JsonWriter().Key(stored.name).Take()), value);
    if (options.mode == files::Mode::kFailFast || options.rescued_column.empty()) {
      // In a filter, so that it fails whichever columns the query asks for.
      checks.push_back(
          fmt::format("CASE WHEN {} THEN error({} || ' does not fit the columns') ELSE true END",
                      misfit, options.conceals ? "'a value'" : member));
    }
    rescued.push_back(fmt::format("CASE WHEN {} THEN {} || ',' END", misfit, member));
  }
  for (size_t i = 0; i < values.size(); ++i) values[i] += fmt::format(" AS c{}", i);
  values.push_back(fmt::format("nullif(concat({}), '') AS rescued", fmt::join(rescued, ", ")));
  return fmt::format(
      "SELECT {}, [{}][file_index::BIGINT + 1] AS file FROM {} AS stored({}) WHERE {}",
      fmt::join(values, ", "), fmt::join(group.indexes, ", "), ReadParquet(group.locations),
      fmt::join(names, ", "), fmt::join(checks, " AND "));
}

std::string ParquetFiles::Scan(const Type& columns, const files::Options& options) const {
  std::vector<std::string> selects;
  for (const Group& group : groups_) selects.push_back(Select(group, columns, options));
  return fmt::format("({})", fmt::join(selects, " UNION ALL "));
}

}  // namespace tarn::query
