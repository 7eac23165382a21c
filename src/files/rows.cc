#include "files/rows.h"

#include <set>
#include <utility>

#include "base/error.h"
#include "base/json_writer.h"
#include "schema/value_text.h"

namespace tarn::files {
namespace {

using enum TypeKind;
using Kind = Node::Kind;
using State = Column::State;

// New rows are absent. Slots are left as they were, since only a state says that one is set.
void Resize(Column& column, size_t size) {
  column.states.resize(size);
  if (column.slots.size() < size) column.slots.resize(2 * size);
  if (column.type.kind != kStruct && size > 0) return;
  for (Column& member : column.members) Resize(member, size);
}

template <typename T, typename Into>
bool Assign(const std::optional<T>& value, Into& into) {
  if (value) into = *value;
  return value.has_value();
}

bool ParseNumber(std::string_view text, const Column& column, DecimalMark mark, Slot& slot) {
  const Type& type = column.type;
  const bool is_floating = type.kind == kFloat || type.kind == kDouble;
  if (type.kind == kLong && !text.empty() && text[0] > '0' &&
      Assign(ParseInteger(text), slot.integer)) {
    return true;  // the commonest case
  }
  std::string buffer;
  const auto numeral = ParseNumeral(text, mark, buffer);
  if (!numeral) return is_floating && Assign(ParseNonFinite(text), slot.real);
  if (numeral->may_be_code && !column.is_declared) return false;
  if (is_floating) {
    const bool may_round = type.kind == kFloat || (column.is_declared && !numeral->IsWhole());
    return Assign(may_round ? ParseFloating(numeral->plain, type.kind) : ToDouble(*numeral),
                  slot.real);
  }
  if (type.kind == kDecimal) {
    return Assign(ToDecimal(*numeral, type.precision, type.scale), slot.decimal);
  }
  return Assign(ToLong(*numeral), slot.integer) &&
         (type.kind == kLong || std::in_range<int32_t>(slot.integer));
}

bool IsNumeric(TypeKind kind) { return kind >= kInt && kind <= kDecimal; }

std::string Quoted(std::string_view text) { return JsonWriter().Value(text).Take(); }

// NaN and Infinity become strings, and a last comma goes, so that any parser reads the result.
void WriteJson(const Node& node, JsonWriter& out) {
  if (node.kind == Kind::kObject || node.kind == Kind::kArray) {
    const bool is_object = node.kind == Kind::kObject;
    is_object ? out.BeginObject() : out.BeginArray();
    for (const Node* each = node.begin(); each < node.end(); each = each->next()) {
      WriteJson(*each, is_object ? out.Key(each->key) : out);
    }
    is_object ? out.EndObject() : out.EndArray();
  } else if (node.kind == Kind::kNumber ? ParseNonFinite(node.text).has_value()
                                        : node.kind >= Kind::kString && node.kind < Kind::kBroken) {
    out.Value(node.text);
  } else {
    out.Raw(node.text);
  }
}

void Rescue(const Node& node, std::string& rescued) {
  JsonWriter out;
  WriteJson(node, out.Key(node.key));
  rescued.append(out.Take()).append(",");
}

}  // namespace

Column::Column(const Type& its_type, const Type* declared)
    : type(its_type), is_declared(declared != nullptr) {
  for (const Field& field : type.fields) {
    const Field* own = FindMember(declared, field.name);
    if (declared != nullptr && declared->kind == type.kind && type.kind != kStruct) {
      own = &declared->fields[members.size()];
    }
    members.emplace_back(field.type, own != nullptr ? &own->type : nullptr);
    index.Add(field.name);
  }
}

bool ParseCell(std::string_view text, const Column& column, Spelling spelling,
               const Options& options, Slot& slot) {
  const TypeKind kind = column.type.kind;
  if (IsNumeric(kind)) return ParseNumber(text, column, spelling.mark, slot);
  if (kind == kBoolean) {
    if (column.is_declared && (text == "0" || text == "1")) text = text == "1" ? "true" : "false";
    return Assign(ParseBoolean(text), slot.integer);
  }
  const auto moment = ParseMoment(text, spelling.order, options);
  if (!moment || (moment->is_cut && !column.is_declared)) return false;
  slot.integer = kind == kDate ? moment->us / kDayUs : moment->us;
  if (kind == kDate) return moment->us % kDayUs == 0;
  return kind == kTimestampTz || (kind == kTimestamp && !moment->has_zone);
}

Rows::Rows(const Job& job, const Options& options, Blocks& blocks)
    : job_(job), options_(options), blocks_(blocks), root_(job.columns, &job.declared) {}

size_t Rows::Next(size_t most) {
  Resize(root_, 0);
  rescued_.clear();
  while (rescued_.size() < most) {
    if (const Record* record = records_ ? records_->Next() : nullptr) {
      // In steps, so that a wide file of a few rows takes little memory.
      const size_t row = rescued_.size();
      if (row == root_.states.size()) Resize(root_, std::min(most, 8 + (4 * row)));
      Add(*record, row);
      continue;
    }
    if (!rescued_.empty()) break;
    records_.reset();
    if (!blocks_.Next(block_)) break;
    records_.emplace(block_, options_);
    spelling_ = Spelling::Of(job_.files[block_.file].habits, job_.habits, options_);
    if (!block_.csv) spelling_.mark = DecimalMark::kPlain;
  }
  return rescued_.size();
}

void Rows::Add(const Record& record, size_t row) {
  std::string& rescued = rescued_.emplace_back();
  if (!record.nodes.empty()) PutMembers(record.nodes[0], root_, row, rescued);
  if (!record.malformed.empty()) rescued += "\"_corrupt_record\":" + Quoted(record.malformed) + ',';
  if (!record.cause.empty()) rescued += "\"_cause\":" + Quoted(record.cause) + ',';
  if (rescued.empty() || (options_.mode != Mode::kFailFast && !options_.rescued_column.empty())) {
    return;
  }
  rescued.pop_back();
  throw Error(ErrorCode::kInvalidArgument, "{}: {:.300} does not fit the columns",
              job_.files[block_.file].path, options_.conceals ? "a value" : rescued)
      .WithHint("without mode and schemaEvolutionMode, it would go to _rescued_data");
}

void Rows::PutMembers(const Node& object, Column& column, size_t at, std::string& rescued) {
  size_t place = NameIndex::kAbsent;
  for (const Node* node = object.begin(); node < object.end(); node = node->next()) {
    place = column.index.Find(node->key, place);
    if (node->kind == Kind::kNull) continue;
    const bool is_new = place == NameIndex::kAbsent && node->kind != Kind::kSurplus;
    if (is_new && options_.evolution == Evolution::kIgnore && options_.rescued_column.empty())
      continue;
    Column* member = place == NameIndex::kAbsent ? nullptr : &column.members[place];
    if (member == nullptr || member->states[at] != State::kAbsent) {
      Rescue(*node, rescued);
    } else if (node->kind == Kind::kObject && member->type.kind == kStruct) {
      std::string inner;
      member->states[at] = State::kSet;
      PutMembers(*node, *member, at, inner);
      if (inner.empty()) continue;
      inner.pop_back();
      rescued += fmt::format("{}:{{{}}},", Quoted(node->key), inner);
    } else if (!Put(*node, *member, at)) {
      Rescue(*node, rescued);
    }
  }
}

// Returns false if any of it does not fit, and then keeps what does.
bool Rows::Put(const Node& node, Column& column, size_t at) {
  const TypeKind kind = column.type.kind;
  Slot& slot = column.slots[at];
  column.states[at] = State::kNull;
  if (node.kind == Kind::kNull) return true;
  if (node.kind >= Kind::kSurplus) return false;
  if (kind == kString) {
    slot.text = {node.text.data(), node.text.size()};
  } else if (node.kind == Kind::kObject && kind == kStruct) {
    std::string rescued;
    column.states[at] = State::kSet;
    PutMembers(node, column, at, rescued);
    return rescued.empty();
  } else if (node.kind == Kind::kObject || node.kind == Kind::kArray) {
    return kind == (node.kind == Kind::kObject ? kMap : kList) && PutElements(node, column, at);
  } else if (node.kind == Kind::kBoolean) {
    if (kind != kBoolean) return false;
    slot.integer = node.text[0] == 't';
  } else if (node.kind == Kind::kNumber) {
    if (!IsNumeric(kind) || !ParseNumber(node.text, column, DecimalMark::kPlain, slot))
      return false;
  } else {
    const std::string_view text = Trim(node.text);
    if (node.kind == Kind::kCell && MeansMissing(text)) return true;
    if (column.type.IsNested() || !ParseCell(text, column, spelling_, options_, slot)) return false;
  }
  column.states[at] = State::kSet;
  return true;
}

bool Rows::PutElements(const Node& node, Column& column, size_t at) {
  const bool is_map = column.members.size() == 2;
  const size_t first = column.members[0].states.size();
  size_t end = first;
  for (const Node* each = node.begin(); each < node.end(); each = each->next()) ++end;
  for (Column& member : column.members) Resize(member, end);
  bool fits = true;
  std::set<std::string_view> keys;
  end = first;
  for (const Node* each = node.begin(); each < node.end(); each = each->next()) {
    if (is_map && !keys.insert(each->key).second) {
      fits = false;
      continue;
    }
    if (is_map) Put({.text = each->key, .kind = Kind::kString}, column.members[0], end);
    fits &= Put(*each, column.members.back(), end++);
  }
  if (is_map) {
    for (Column& member : column.members) Resize(member, end);
  }
  column.states[at] = State::kSet;
  column.slots[at].range = {first, end - first};
  return fits;
}

}  // namespace tarn::files
