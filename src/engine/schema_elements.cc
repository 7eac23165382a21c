#include "engine/schema_elements.h"

#include "publish/thrift.h"

namespace tarn::engine {
namespace {

using publish::StoredField;
using publish::ThriftReader;
using std::literals::operator""sv;

// From parquet.thrift.
constexpr int kFileSchema = 2;
constexpr int kPhysicalType = 1;
constexpr int kRepetition = 3;
constexpr int kChildCount = 5;
constexpr int kConvertedType = 6;
constexpr int kLogicalType = 10;
constexpr int64_t kRepeated = 2;
constexpr int64_t kList = 3;

// The field kLogicalType, in Thrift's compact form. A reader keeps the last of two.
constexpr std::string_view kVariant = "\x0c\x14\x0c\x20\0\0"sv;
constexpr std::string_view kZonelessNanoseconds = "\x0c\x14\x8c\x12\x1c\x3c\0\0\0\0"sv;
// A field numbered 100. The next one's number is counted from it, so a reader skips both.
constexpr std::string_view kUnknownField = "\x01\xc8\x01"sv;

}  // namespace

std::string Amend(std::string_view footer, const Amendments& amendments) {
  std::string amended;
  size_t done = 0;
  for (const auto& [offset, bytes] : amendments) {
    amended.append(footer.substr(done, offset - done)).append(bytes);
    done = offset;
  }
  return amended.append(footer.substr(done));
}

SchemaElements::SchemaElements(std::string_view schema) {
  ThriftReader in(schema);
  int id = 0;
  for (auto kind = in.NextField(id); id != kFileSchema; kind = in.NextField(id)) in.Skip(kind);
  std::vector<size_t> vacancies;  // a group, once for each of its children that is yet to come
  in.ReadList([&](size_t index, ThriftReader::Kind) {
    Element element;
    bool has_type = false;
    in.ReadStruct([&](int field, ThriftReader::Kind kind) {
      has_type |= field == kPhysicalType;
      if (field == kLogicalType) element.logical_type = in.position() - schema.data() - 1;
      if (kind != ThriftReader::Kind::kI32) return false;
      const int64_t value = in.ReadInteger();
      element.is_repeated |= field == kRepetition && value == kRepeated;
      element.is_list |= field == kConvertedType && value == kList;
      if (field == kChildCount) element.children = value;
      return true;
    });
    element.end = in.position() - schema.data() - 1;
    if (!vacancies.empty()) {
      element.parent = vacancies.back();
      vacancies.pop_back();
    }
    if (element.children < 0 || vacancies.size() + element.children > schema.size()) {
      ThriftReader::Fail();
    }
    vacancies.insert(vacancies.end(), element.children, index);
    if (element.children == 0 && has_type) leaves_.push_back(index);
    elements_.push_back(element);
  });
}

size_t SchemaElements::Find(const StoredField& field) const {
  if (field.members.empty()) {
    if (field.leaf < 0 || field.leaf >= std::ssize(leaves_)) ThriftReader::Fail();
    return leaves_[field.leaf];
  }
  const size_t member = Find(field.members.front());
  const size_t parent = elements_[member].parent;
  if (field.type.kind == TypeKind::kStruct) return parent;
  const bool is_element_repeated = elements_[member].is_repeated && !elements_[member].is_list;
  if (field.type.kind == TypeKind::kMap || !is_element_repeated) {
    return elements_[member].is_repeated ? parent : elements_[parent].parent;
  }
  return elements_[parent].is_list ? parent : member;
}

bool SchemaElements::IsUnwrapped(const StoredField& field) const {
  return field.type.kind == TypeKind::kStruct && field.members.size() == 1 &&
         elements_[Find(field)].is_repeated;
}

void SchemaElements::MarkVariant(const StoredField& field, Amendments& amendments) const {
  const Element& element = elements_[Find(field)];
  if (element.logical_type == 0) amendments[element.end] = kVariant;
}

void SchemaElements::UnmarkVariant(const StoredField& field, Amendments& amendments) const {
  const Element& element = elements_[Find(field)];
  if (element.logical_type != 0) amendments[element.logical_type] = kUnknownField;
}

void SchemaElements::MarkZoneless(const StoredField& field, Amendments& amendments) const {
  amendments[elements_[Find(field)].end] = kZonelessNanoseconds;
}

}  // namespace tarn::engine
