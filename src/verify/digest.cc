#include "verify/digest.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_decimal.h>
#include <arrow/array/array_nested.h>
#include <arrow/record_batch.h>
#include <arrow/util/bit_run_reader.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/metadata.h>

#include <bit>
#include <cmath>

#include "base/bytes.h"
#include "base/ids.h"
#include "delta/legacy_calendar.h"
#include "schema/value_text.h"
#include "storage/parquet_file.h"
#include "verify/checksum.h"

namespace tarn::verify {
namespace {

using arrow::ArrayData;

constexpr int64_t kBatchRows = 4096;
constexpr uint64_t kNullWord = 0x6E756C6C5F6E756C;
constexpr uint64_t kNanWord = 0x7FF8000000000000;  // for every NaN, whatever its bits

// Places in an array's buffers, with its offset already counted.
struct Run {
  int64_t begin = 0;
  int64_t end = 0;
};

uint64_t Word(int64_t value) { return value; }
uint64_t Word(double value) {
  return std::isnan(value) ? kNanWord : std::bit_cast<uint64_t>(value);
}
uint64_t Word(Int128 value) { return Mix(Mix(0, value >> 64), value); }
uint64_t Word(std::string_view value) { return Fingerprint::Of(value).low; }

template <typename T>
bool Less(T a, T b) {
  return a < b;
}
bool Less(double a, double b) { return a < b || (a == b && std::signbit(a) && !std::signbit(b)); }

// Adds `read(i)` for each place in the run. `Kept` is the alternative of Value that holds it.
template <typename Kept, typename Read>
void AddValues(Run run, const Read& read, ColumnDigest& digest) {
  using T = decltype(read(0));
  bool any = !IsNull(digest.least);
  T least = any ? T(std::get<Kept>(digest.least)) : T();
  T greatest = any ? T(std::get<Kept>(digest.greatest)) : T();
  bool widened = false;
  uint64_t checksum = digest.checksum;
  for (int64_t i = run.begin; i < run.end; ++i) {
    const T value = read(i);
    checksum = Mix(checksum, Word(value));
    if constexpr (std::is_same_v<T, double>) {
      if (std::isnan(value)) {
        ++digest.nans;
        continue;
      }
    }
    if (any && !Less(value, least) && !Less(greatest, value)) continue;
    if (!any || Less(value, least)) least = value;
    if (!any || Less(greatest, value)) greatest = value;
    any = widened = true;
  }
  digest.checksum = checksum;
  if (widened) std::tie(digest.least, digest.greatest) = std::pair(Kept(least), Kept(greatest));
}

template <typename T>
auto Reader(const ArrayData& array) {
  return [values = array.GetValues<T>(1, 0)](int64_t i) { return values[i]; };
}

bool Bit(const ArrayData& array, int buffer, int64_t i) {
  return arrow::bit_util::GetBit(array.buffers[buffer]->data(), i);
}

std::string_view BytesAt(const ArrayData& array, int64_t i) {
  if (arrow::is_binary_like(array.type->id())) {
    const auto* offsets = array.GetValues<int32_t>(1, 0);
    const char* bytes = array.GetValues<char>(2, 0);
    return {bytes + offsets[i], bytes + offsets[i + 1]};
  }
  const int64_t width = array.type->byte_width();
  return {array.GetValues<char>(1, i * width), static_cast<size_t>(width)};
}

template <typename T>
T Times(T value, T factor) {
  if (!__builtin_mul_overflow(value, factor, &value)) return value;
  throw Error(ErrorCode::kCorrupt, "a value does not fit its column's type");
}

template <typename Read>
void AddIntegers(Run run, const Read& read, ColumnDigest& digest) {
  const Type& type = digest.source.field->type;
  if (type.kind == TypeKind::kDouble) {
    AddValues<double>(run, [&](int64_t i) { return static_cast<double>(read(i)); }, digest);
  } else if (type.kind == TypeKind::kDecimal) {
    const Int128 factor = PowerOfTen(type.scale);
    AddValues<Int128>(run, [&](int64_t i) { return Times<Int128>(read(i), factor); }, digest);
  } else {
    AddValues<int64_t>(run, [&](int64_t i) { return static_cast<int64_t>(read(i)); }, digest);
  }
}

void AddDecimals(const ArrayData& array, Run run, ColumnDigest& digest) {
  const int stored_scale = static_cast<const arrow::DecimalType&>(*array.type).scale();
  const Int128 factor = PowerOfTen(digest.source.field->type.scale - stored_scale);
  const char* bytes = array.GetValues<char>(1, 0);
  const auto read = [&](int64_t i) {
    return Times(LoadLittleEndian<Int128>(bytes + (i * sizeof(Int128))), factor);
  };
  AddValues<Int128>(run, read, digest);
}

// A variant is compared by its encoding, shredded or not.
uint64_t EncodingWord(const ArrayData& array, int64_t i) {
  if (array.IsNull(i - array.offset)) return kNullWord;
  uint64_t word = 0;
  const auto mix = [&](const ArrayData& child, int64_t at) {
    word = Mix(word, EncodingWord(child, child.offset + at));
  };
  if (array.type->id() == arrow::Type::STRUCT) {
    for (const auto& child : array.child_data) mix(*child, i);
  } else if (!array.child_data.empty()) {
    const auto offset = Reader<int32_t>(array);
    for (int64_t at = offset(i); at < offset(i + 1); ++at) mix(*array.child_data[0], at);
  } else if (array.type->id() == arrow::Type::BOOL) {
    word = Bit(array, 1, i) ? 1 : 0;
  } else {
    word = Word(BytesAt(array, i));
  }
  return word;
}

class Digester {
 public:
  Digester(const ParquetReader& file, const Columns& columns, Format format) {
    digest.columns = Start(FindSources(file, columns, format));
    const auto& pairs = file.metadata().key_value_metadata();
    for (int64_t i = 0; format == Format::kDelta && pairs && i < pairs->size(); ++i) {
      calendar_.Note(pairs->key(i), pairs->value(i));
    }
  }

  FileDigest digest;

  void Add(const arrow::RecordBatch& rows) {
    digest.rows += rows.num_rows();
    AddMembers(rows.column_data(), {.end = rows.num_rows()}, digest.columns);
  }

 private:
  static std::vector<ColumnDigest> Start(std::vector<ColumnSource> sources) {
    std::vector<ColumnDigest> digests(sources.size());
    for (size_t i = 0; i < sources.size(); ++i) {
      digests[i].members = Start(std::move(sources[i].members));
      digests[i].source = std::move(sources[i]);
    }
    return digests;
  }

  static void AddNulls(int64_t count, ColumnDigest& column) {
    column.nulls += count;
    while (count-- > 0) column.checksum = Mix(~column.checksum, kNullWord);
  }

  void AddMembers(const arrow::ArrayDataVector& arrays, Run rows,
                  std::vector<ColumnDigest>& members) const {
    for (ColumnDigest& column : members) {
      if (column.source.position) {
        AddColumn(*arrays[*column.source.position], rows, column);
      } else {
        AddNulls(rows.end - rows.begin, column);
      }
    }
  }

  void AddColumn(const ArrayData& array, Run rows, ColumnDigest& column) const {
    const int64_t begin = array.offset + rows.begin;
    const int64_t length = rows.end - rows.begin;
    int64_t done = 0;
    arrow::internal::VisitSetBitRunsVoid(
        array.GetValues<uint8_t>(0, 0), begin, length, [&](int64_t at, int64_t count) {
          AddNulls(at - done, column);
          AddPresent(array, {.begin = begin + at, .end = begin + at + count}, column);
          column.values += count;
          done = at + count;
        });
    AddNulls(length - done, column);
  }

  // No value in the run is null.
  void AddPresent(const ArrayData& array, Run run, ColumnDigest& column) const {
    const auto mix_each = [&](const auto& word) {
      for (int64_t i = run.begin; i < run.end; ++i) column.checksum = Mix(column.checksum, word(i));
    };
    const TypeKind kind = column.source.field->type.kind;
    if (kind == TypeKind::kVariant) {
      mix_each([&](int64_t i) { return EncodingWord(array, i); });
    } else if (kind == TypeKind::kStruct) {
      mix_each([](int64_t) { return 0; });
      AddMembers(array.child_data, run, column.members);
    } else if (kind == TypeKind::kList || kind == TypeKind::kMap) {
      const auto offset = Reader<int32_t>(array);
      mix_each([&](int64_t i) { return offset(i + 1) - offset(i); });
      const ArrayData& parent = kind == TypeKind::kMap ? *array.child_data[0] : array;
      const int64_t shift = kind == TypeKind::kMap ? parent.offset : 0;
      AddMembers(parent.child_data, {shift + offset(run.begin), shift + offset(run.end)},
                 column.members);
    } else {
      AddPrimitives(array, run, column);
    }
  }

  void AddPrimitives(const ArrayData& array, Run run, ColumnDigest& column) const {
    switch (array.type->id()) {
      case arrow::Type::BOOL:
        return AddIntegers(run, [&](int64_t i) { return Bit(array, 1, i); }, column);
      case arrow::Type::INT8:
        return AddIntegers(run, Reader<int8_t>(array), column);
      case arrow::Type::INT16:
        return AddIntegers(run, Reader<int16_t>(array), column);
      case arrow::Type::INT32:
        return AddIntegers(run, Reader<int32_t>(array), column);
      case arrow::Type::INT64:
        return AddIntegers(run, Reader<int64_t>(array), column);
      case arrow::Type::UINT8:
        return AddIntegers(run, Reader<uint8_t>(array), column);
      case arrow::Type::UINT16:
        return AddIntegers(run, Reader<uint16_t>(array), column);
      case arrow::Type::UINT32:
        return AddIntegers(run, Reader<uint32_t>(array), column);
      case arrow::Type::UINT64:
        return AddIntegers(run, Reader<uint64_t>(array), column);
      case arrow::Type::FLOAT:
        return AddValues<double>(
            run, [read = Reader<float>(array)](int64_t i) { return double{read(i)}; }, column);
      case arrow::Type::DOUBLE:
        return AddValues<double>(run, Reader<double>(array), column);
      case arrow::Type::DECIMAL128:
        return AddDecimals(array, run, column);
      case arrow::Type::DATE32:
        return AddDates(array, run, column);
      case arrow::Type::TIMESTAMP:
        return AddTimestamps(array, run, column);
      default:
        return AddValues<std::string>(run, [&](int64_t i) { return BytesAt(array, i); }, column);
    }
  }

  void AddDates(const ArrayData& array, Run run, ColumnDigest& column) const {
    const bool legacy = calendar_.Covers(TypeKind::kDate, /*int96=*/false);
    const int64_t factor = column.source.field->type.kind == TypeKind::kDate ? 1 : kDayUs;
    const auto read = [&, day = Reader<int32_t>(array)](int64_t i) {
      return Times<int64_t>(legacy ? calendar_.Convert(TypeKind::kDate, day(i)) : day(i), factor);
    };
    AddValues<int64_t>(run, read, column);
  }

  void AddTimestamps(const ArrayData& array, Run run, ColumnDigest& column) const {
    const auto& type = static_cast<const arrow::TimestampType&>(*array.type);
    const TypeKind kind = type.timezone().empty() ? TypeKind::kTimestamp : TypeKind::kTimestampTz;
    const bool legacy = calendar_.Covers(kind, column.source.is_int96);
    const auto read = [&, unit = type.unit(), stored = Reader<int64_t>(array)](int64_t i) {
      int64_t us = stored(i);
      if (unit == arrow::TimeUnit::MILLI) us = Times<int64_t>(us, 1000);
      if (unit == arrow::TimeUnit::NANO) us /= 1000;
      return legacy ? calendar_.Convert(TypeKind::kTimestampTz, us) : us;
    };
    AddValues<int64_t>(run, read, column);
  }

  delta::LegacyCalendar calendar_;  // Iceberg's readers know of none
};

}  // namespace

std::vector<FileDigest> DigestFile(ObjectStore& store, const std::string& url, int64_t size,
                                   const Columns& columns, const std::vector<Format>& formats) try {
  ParquetReader file(store, url, size);
  std::vector<Digester> digesters;
  for (const Format format : formats) digesters.emplace_back(file, columns, format);
  file.ScanAll(kBatchRows);
  while (const auto rows = file.Next()) {
    for (Digester& digester : digesters) digester.Add(*rows);
  }
  std::vector<FileDigest> digests;
  for (Digester& digester : digesters) digests.push_back(std::move(digester.digest));
  return digests;
} catch (const Error& error) {
  if (error.message().find(url) != std::string::npos) throw;
  throw error.In(url);
}

int64_t CountRows(ObjectStore& store, const std::string& url, int64_t size) {
  return ParquetReader(store, url, size).metadata().num_rows();
}

}  // namespace tarn::verify
