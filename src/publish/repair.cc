#include "publish/repair.h"

#include <arrow/array.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/compute/cast.h>
#include <arrow/record_batch.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/metadata.h>

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "delta/arrow_type.h"
#include "storage/parquet_file.h"

namespace tarn::publish {
namespace {

using ArrayPtr = std::shared_ptr<arrow::Array>;
using FieldPtr = std::shared_ptr<arrow::Field>;
using TypePtr = std::shared_ptr<arrow::DataType>;

constexpr int64_t kBatchRows = 4096;

// A column of voids has nothing to store.
bool HasValues(const Type& type) {
  const auto has = [](const Field& field) { return HasValues(field.type); };
  if (type.kind == TypeKind::kStruct) return std::ranges::any_of(type.fields, has);
  return type.kind != TypeKind::kUnknown && std::ranges::all_of(type.fields, has);
}

template <typename Integer>
ArrayPtr RebaseAs(const arrow::Array& array, const SourceFile& source, const StoredField& leaf) {
  const auto data = array.data()->Copy();
  std::vector<Integer> values(data->offset + data->length);
  for (int64_t i = 0; i < data->length; ++i) {
    if (array.IsNull(i)) continue;
    const int64_t value = source.calendar.Convert(leaf.type.kind, data->GetValues<Integer>(1)[i]);
    values[data->offset + i] = static_cast<Integer>(value);
  }
  data->buffers[1] = arrow::Buffer::FromVector(std::move(values));
  return arrow::MakeArray(data);
}

ArrayPtr Cast(const arrow::Array& array, const TypePtr& type, const StoredField& leaf) {
  arrow::compute::CastOptions options;
  options.allow_time_truncate = true;  // Delta's timestamps stop at microseconds
  return Check(arrow::compute::Cast(array, type, options), "its column " + leaf.name);
}

ArrayPtr Rebase(const arrow::Array& array, const SourceFile& source, const StoredField& leaf) {
  if (leaf.type.kind == TypeKind::kDate) return RebaseAs<int32_t>(array, source, leaf);
  return RebaseAs<int64_t>(*Cast(array, delta::ArrowType(leaf.type), leaf), source, leaf);
}

// Parquet's writer refuses nulls in a required member, such as a variant's, even beneath a null.
void FillRequired(arrow::ArrayData& nulls) {
  for (int i = 0; i < nulls.type->num_fields(); ++i) {
    arrow::ArrayData& member = *nulls.child_data[i];
    if (!nulls.type->field(i)->nullable()) {
      member.buffers[0] = nullptr;
      member.null_count = 0;
    }
    FillRequired(member);
  }
}

// Turns a file's arrays into the layout's.
class Converter {
 public:
  explicit Converter(const SourceFile& source) : source_(source) {}

  struct Columns {
    arrow::FieldVector fields;
    arrow::ArrayVector arrays;
  };

  // `stored` is the parent of `arrays`, or null if the file lacks it.
  void Add(const Field& column, const StoredField* stored, const arrow::ArrayVector& arrays,
           int64_t length, bool nullable, Columns& out) const {
    if (!HasValues(column.type)) return;
    const StoredField* member = stored != nullptr ? source_.verdict.Find(column) : nullptr;
    if (member != nullptr && member->storage == Storage::kAllNull) member = nullptr;
    const ArrayPtr array =
        member != nullptr ? Convert(column, *member, arrays.at(member - stored->members.data()))
                          : Nulls(column, length);
    const auto id = arrow::key_value_metadata({"PARQUET:field_id"}, {std::to_string(column.id)});
    out.fields.push_back(arrow::field(column.physical_name, array->type(), nullable, id));
    out.arrays.push_back(array);
  }

 private:
  Columns Members(const Field& column, const StoredField* stored,
                  const arrow::ArrayData* parent) const {
    arrow::ArrayVector arrays;
    if (parent != nullptr) {
      for (const auto& child : parent->child_data) arrays.push_back(arrow::MakeArray(child));
    }
    Columns members;
    for (const Field& field : column.type.fields) {
      const bool is_key = column.type.kind == TypeKind::kMap && field.name == "key";
      Add(field, stored, arrays, arrays.empty() ? 0 : arrays[0]->length(), !is_key, members);
    }
    return members;
  }

  static TypePtr NestedType(TypeKind kind, const arrow::FieldVector& fields) {
    if (kind == TypeKind::kList) return arrow::list(fields[0]);
    if (kind == TypeKind::kMap) return std::make_shared<arrow::MapType>(fields[0], fields[1]);
    return arrow::struct_(fields);
  }

  ArrayPtr Nulls(const Field& column, int64_t length) const {
    TypePtr type = delta::ArrowType(column.type);
    if (column.type.IsNested()) {
      type = NestedType(column.type.kind, Members(column, nullptr, nullptr).fields);
    } else if (column.type.kind == TypeKind::kVariant) {
      type = arrow::struct_(
          {arrow::field("metadata", type, false), arrow::field("value", type, false)});
    }
    const auto data =
        Check(arrow::MakeArrayOfNull(type, length), "its column " + column.name)->data();
    FillRequired(*data);
    return arrow::MakeArray(data);
  }

  ArrayPtr Convert(const Field& column, const StoredField& stored, ArrayPtr array) const {
    if (column.type.kind == TypeKind::kVariant) return array;
    if (!column.type.IsNested()) {
      if (source_.UsesLegacyCalendar(stored)) array = Rebase(*array, source_, stored);
      return Cast(*array, delta::ArrowType(column.type), stored);
    }
    // Offsets and nulls stay as they are. A map's members lie in a struct of pairs.
    const auto data = array->data()->Copy();
    const bool is_map = column.type.kind == TypeKind::kMap;
    const auto parent = is_map ? data->child_data[0] = data->child_data[0]->Copy() : data;
    const Columns members = Members(column, &stored, parent.get());
    parent->child_data.clear();
    for (const ArrayPtr& member : members.arrays) parent->child_data.push_back(member->data());
    data->type = NestedType(column.type.kind, members.fields);
    if (is_map) parent->type = data->type->field(0)->type();
    return arrow::MakeArray(data);
  }

  const SourceFile& source_;
};

std::shared_ptr<arrow::RecordBatch> Repair(const arrow::RecordBatch& rows, const SourceFile& source,
                                           const Layout& layout) {
  const StoredField& root = source.verdict.schema.root;
  const Converter converter(source);
  Converter::Columns out;
  for (size_t i = 0; i < layout.columns.fields.size(); ++i) {
    if (layout.definition.IsPartitionColumn(i)) continue;
    converter.Add(layout.columns.fields[i], &root, rows.columns(), rows.num_rows(), true, out);
  }
  // Row lineage is in columns with reserved ids.
  for (int i = 0; i < rows.num_columns(); ++i) {
    if (root.members.at(i).id < kFirstReservedId) continue;
    out.fields.push_back(rows.schema()->field(i));
    out.arrays.push_back(rows.column(i));
  }
  return arrow::RecordBatch::Make(arrow::schema(out.fields), rows.num_rows(), out.arrays);
}

}  // namespace

bool HoldsLegacyValues(ObjectStore& store, const SourceFile& source, const StoredField& leaf) {
  ParquetReader reader(store, source.url, source.size);
  std::vector<int> row_groups(reader.metadata().num_row_groups());
  std::iota(row_groups.begin(), row_groups.end(), 0);
  reader.Scan(row_groups, {leaf.leaf}, kBatchRows);
  while (const auto rows = reader.Next()) {
    std::shared_ptr<arrow::ArrayData> data = rows->column_data(0);
    while (!data->child_data.empty()) data = data->child_data[0];
    const ArrayPtr values = Cast(*arrow::MakeArray(data), delta::ArrowType(leaf.type), leaf);
    if (!Rebase(*values, source, leaf)->Equals(values)) return true;
  }
  return false;
}

int64_t WriteRepairedCopy(ObjectStore& store, const SourceFile& source, const Layout& layout,
                          const std::string& url) {
  ParquetReader reader(store, source.url, source.size);
  const auto no_rows = Check(arrow::RecordBatch::MakeEmpty(reader.schema()), source.url);
  ParquetWriter writer(store, url, Repair(*no_rows, source, layout)->schema());
  reader.ScanAll(kBatchRows);
  while (const auto rows = reader.Next()) writer.Write(*Repair(*rows, source, layout));
  return writer.Commit();
}

}  // namespace tarn::publish
