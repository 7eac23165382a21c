#include "maintain/spark_columns.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <set>

#include "avro/binary.h"
#include "base/bytes.h"
#include "base/url.h"
#include "engine/write_columns.h"
#include "engine/write_parquet.h"
#include "publish/footer.h"

namespace tarn::maintain {
namespace {

using enum TypeKind;
using publish::Storage;
using publish::StoredField;

constexpr int64_t kPieceBytes = 8 << 20;

class Matcher {
 public:
  Matcher(const table::Layout& layout, const engine::Shape& shape)
      : layout_(layout), shape_(shape) {
    const bool is_iceberg = layout.format == table::Format::kIceberg;
    by_id_ = layout.match == table::ColumnMatch::kById && HasAnyId(shape.schema.root);
    if (is_iceberg && !by_id_) throw NotForSpark("a file has no field ids");
    if (shape.schema.has_old_lists || shape.schema.has_old_maps) {
      throw NotForSpark("a file has lists or maps in an old form");
    }
  }

  Type Match(Type columns) const { return Match(std::move(columns), shape_.schema.root); }

 private:
  const StoredField* Find(const StoredField& parent, const Field& field) const {
    const auto find = [&](const auto& is_it) {
      const auto found = std::ranges::find_if(parent.members, is_it);
      return found == parent.members.end() ? nullptr : &*found;
    };
    const auto& lineage = layout_.row_lineage;
    const bool is_hidden =
        layout_.format == table::Format::kDelta && lineage &&
        (field.name == lineage->row_id.name || field.name == lineage->last_updated.name);
    if (by_id_ && !is_hidden) return find([&](auto& member) { return member.id == field.id; });
    if (auto* exact = find([&](auto& member) { return member.name == field.name; })) return exact;
    return find([&](auto& member) { return AsciiLower(member.name) == AsciiLower(field.name); });
  }

  Type Match(Type type, const StoredField& stored) const {
    if (!type.IsNested() || type.kind != stored.type.kind) {
      const bool is_int96 = stored.storage == Storage::kInt96;
      const bool is_plain = is_int96 || stored.storage == Storage::kStandard ||
                            stored.storage == Storage::kMilliseconds;
      if (!type.IsNested() && is_plain && IsSameOrPromotion(stored.type, type) &&
          !shape_.calendar.Covers(type.kind, is_int96)) {
        return type;
      }
      throw NotForSpark("a file holds {} in a form that needs converting", stored.name);
    }
    bool any_found = false;
    for (size_t i = 0; i < type.fields.size(); ++i) {
      Field& field = type.fields[i];
      const StoredField* member =
          type.kind == kStruct ? Find(stored, field) : &stored.members.at(i);
      if (member != nullptr) {
        field.type = Match(std::move(field.type), *member);
      } else if (field.other_json.find("initial-default") != std::string::npos ||
                 engine::IsPartitionColumn(layout_, field)) {
        throw NotForSpark("a file takes {} from the table's metadata", field.name);
      }
      field.name = member != nullptr ? member->name : fmt::format("__tarn_absent_{}", i);
      any_found |= member != nullptr;
    }
    // Spark would not know in which rows it is null.
    if (!any_found) throw NotForSpark("a file has none of the members of a struct");
    return type;
  }

  const table::Layout& layout_;
  const engine::Shape& shape_;
  bool by_id_ = false;
};

}  // namespace

void CheckSparkTypes(const Type& columns) {
  VisitFields(columns, [](const Field& field, const std::string& path) {
    const std::set lacked{kTime,  kTimestampNs, kTimestampTzNs, kUuid,
                          kFixed, kVariant,     kGeometry,      kGeography};
    if (!lacked.contains(field.type.kind)) return;
    throw NotForSpark("column {} is a {}", path, TypeName(field.type));
  });
}

Type NameAsStored(const table::Layout& layout, const engine::Shape& shape, Type columns) {
  return Matcher(layout, shape).Match(std::move(columns));
}

bool CheckIds(const Type& type, const StoredField& stored, MissingIds& bare) {
  for (size_t i = 0; i < type.fields.size(); ++i) {
    const Field& field = type.fields[i];
    const StoredField& member = stored.members.at(i);
    if (field.id >= 0 && member.id != field.id) {
      if (type.kind == kStruct) return false;
      bare[&member] = field.id;
    }
    if (!CheckIds(field.type, member, bare)) return false;
  }
  return true;
}

int64_t AddIds(ObjectStore& store, const engine::StoredFile& file, const MissingIds& ids) {
  std::deque<std::string> fields;
  engine::Amendments amendments;
  for (const auto& [member, id] : ids) {
    // An i32 numbered 9. Thrift's compact integers are Avro's.
    std::string& field = fields.emplace_back("\x05\x12");
    avro::AppendLong(id, field);
    file.shape->elements.Extend(*member, field, amendments);
  }
  std::atomic<int64_t> length = 0;
  int64_t size = file.size;
  publish::FooterLoader loader(store, ParentUrl(file.url), length);
  const std::string_view footer = loader.Load(file.url, size);
  std::string tail = engine::Amend(footer, amendments);
  AppendLittleEndian(static_cast<uint32_t>(tail.size()), tail);
  tail += "PAR1";
  const int64_t body = size - std::ssize(footer) - 8;
  const auto upload = store.StartUpload(file.url);
  std::string piece;
  for (int64_t at = 0; at < body; at += std::ssize(piece)) {
    piece.resize(std::min(kPieceBytes, body - at));
    if (store.ReadAt(file.url, at, piece) != piece.size()) {
      throw Error(ErrorCode::kStorage, "{} changed while it was read", file.url);
    }
    upload->Append(piece);
  }
  upload->Append(tail);
  upload->Commit();
  store.Delete(fmt::format("{}/.{}.crc", ParentUrl(file.url), BaseName(file.url)));  // Hadoop's
  return body + std::ssize(tail);
}

}  // namespace tarn::maintain
