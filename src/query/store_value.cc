#include "query/store_value.h"

#include <algorithm>

#include "base/error.h"
#include "engine/nested_sql.h"
#include "engine/sql_text.h"
#include "query/casts.h"

namespace tarn::query {
namespace {

using enum TypeKind;
using engine::QuoteString;
using Sql = std::string;

bool IsBytes(const Type& type) { return type.kind == kBinary || type.kind == kFixed; }

// Of char(n) or varchar(n).
int LengthOf(std::string_view type) {
  const size_t open = type.find('(');
  return ParseInteger<int>(type.substr(open + 1, type.size() - open - 2)).value();
}

class Storer {
 public:
  Storer(const table::Layout& layout, bool by_name) : layout_(layout), by_name_(by_name) {}

  Sql Store(const Field& field, const std::string& path, const Sql& value, const Type& from) const {
    const Type& to = field.type;
    if (IsVoid(from)) return IsVoid(to) ? "NULL" : engine::SqlValue(to, {});
    if (!to.IsNested() || from.kind != to.kind) {
      return Narrow(field, path, Convert(path, value, from, to));
    }
    bool same = true;
    const auto part = [&](size_t i, const Field& source) {
      return [&, i](const Sql& item) {
        Sql stored = Store(to.fields[i], path + '.' + to.fields[i].name, item, source.type);
        same &= stored == item;
        return stored;
      };
    };
    Sql rebuilt;
    if (to.kind == kList) {
      rebuilt = engine::MapElements(value, part(0, from.fields[0]));
    } else if (to.kind == kMap) {
      rebuilt = engine::MapEntries(value, part(0, from.fields[0]), part(1, from.fields[1]));
    } else {
      std::vector<engine::Member> members;
      for (const Field* source : MatchFields(path, from, to)) {
        const size_t i = members.size();
        same &= source == &from.fields[i] && source->name == to.fields[i].name;
        members.push_back(
            {to.fields[i].name, part(i, *source)(engine::MemberOf(value, source->name))});
      }
      rebuilt = engine::RebuildStruct(value, members);
    }
    return same ? value : rebuilt;
  }

 private:
  static Error Mismatch(const std::string& path, const Type& from, const Type& to) {
    return Error(ErrorCode::kInvalidArgument, "cannot store {} in column {}, which is {}",
                 IsInterval(from) ? from.parameters : DataTypeName(from), path, DataTypeName(to))
        .WithHint("convert the value with CAST");
  }

  std::vector<const Field*> MatchFields(const std::string& path, const Type& from,
                                        const Type& to) const {
    if (from.fields.size() != to.fields.size()) throw Mismatch(path, from, to);
    const bool named = by_name_ && std::ranges::any_of(to.fields, [&](const Field& field) {
                         return FindMember(from, field.name) != nullptr;
                       });
    std::vector<const Field*> sources;
    for (const Field& field : to.fields) {
      sources.push_back(named ? FindMember(from, field.name) : &from.fields[sources.size()]);
      if (sources.back() == nullptr) throw Mismatch(path, from, to);
    }
    return sources;
  }

  static Sql Refuse(const Sql& condition, const std::string& path, std::string_view type,
                    const Sql& value, const Sql& otherwise) {
    const std::string end = fmt::format(" does not fit column {}, which is {}", path, type);
    return engine::FailIf(
        condition,
        fmt::format("'the value ' || left({}::VARCHAR, 100) || {}", value, QuoteString(end)),
        otherwise);
  }

  static Sql Convert(const std::string& path, const Sql& value, const Type& from, const Type& to) {
    const auto both = [&](bool (*test)(const Type&)) { return test(from) && test(to); };
    if (from.IsNested() || to.IsNested() || to.kind == kUnknown) throw Mismatch(path, from, to);
    // DuckDB may give a computed decimal fewer digits than its type has.
    if (to.kind != kDecimal && (SameType(from, to) || both(IsBytes))) return value;
    if (IsSameOrPromotion(from, to) || to.kind == kString || to.kind == kVariant) {
      return Exactly(Cast({value, from}, to)).sql;
    }
    if (from.kind != kString && !both(IsNumeric) && !both(IsDatetime))
      throw Mismatch(path, from, to);
    const Sql stored = Cast({value, from}, to, OnFailure::kNull).sql;
    return Refuse(fmt::format("{} IS NOT NULL AND {} IS NULL", value, stored), path,
                  DataTypeName(to), value, stored);
  }

  Sql Narrow(const Field& field, const std::string& path, const Sql& value) const {
    const auto rules = layout_.column_rules.find(field.id);
    if (rules == layout_.column_rules.end() || rules->second.narrow_type.empty()) return value;
    const std::string& type = rules->second.narrow_type;
    if (field.type.kind == kInt) {
      const int limit = type == "byte" ? 128 : 32'768;
      return Refuse(fmt::format("{} NOT BETWEEN {} AND {}", value, -limit, limit - 1), path,
                    DataTypeName(field.type, type), value, value);
    }
    // As in the SQL standard, only spaces may be cut, and CHAR is padded with them.
    const int length = LengthOf(type);
    return engine::FailIf(
        fmt::format("length(rtrim({}, ' ')) > {}", value, length),
        QuoteString(fmt::format("a value is too long for column {}, which is {}", path, type)),
        type.starts_with("char") ? fmt::format("rpad({}, {}, ' ')", value, length)
                                 : fmt::format("left({}, {})", value, length));
  }

  const table::Layout& layout_;
  const bool by_name_;
};

}  // namespace

std::string StoreValue(const table::Layout& layout, const Field& column, const std::string& value,
                       const Type& from, bool by_name) {
  return Storer(layout, by_name).Store(column, column.name, value, from);
}

int CharLength(const table::Layout& layout, const Field& column) {
  const auto rules = layout.column_rules.find(column.id);
  if (rules == layout.column_rules.end()) return 0;
  const std::string& type = rules->second.narrow_type;
  return type.starts_with("char") ? LengthOf(type) : 0;
}

const Field* FindMember(const Type& parent, std::string_view name) {
  const auto found = std::ranges::find_if(
      parent.fields, [&](const Field& field) { return SameName(field.name, name); });
  return parent.kind != kStruct || found == parent.fields.end() ? nullptr : &*found;
}

}  // namespace tarn::query
