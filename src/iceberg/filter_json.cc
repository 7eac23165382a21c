#include "iceberg/filter_json.h"

#include <algorithm>
#include <array>

#include "base/json.h"
#include "iceberg/rules.h"
#include "iceberg/transform.h"
#include "iceberg/value_json.h"

namespace tarn::iceberg {
namespace {

using Op = Predicate::Op;
using enum Predicate::Op;

constexpr int64_t kMaxNameBytes = int64_t{4} << 20;

// In the order of Op.
constexpr auto kOpNames = std::to_array<std::string_view>(
    {"true", "false", "and", "or", "not", "is-null", "not-null", "is-nan", "not-nan", "eq",
     "not-eq", "lt", "lt-eq", "gt", "gt-eq", "in", "not-in", "starts-with", "not-starts-with"});

std::string_view NameOf(Op op) { return kOpNames.at(static_cast<size_t>(op)); }

std::string TypeOf(const Json& node) {
  return node.is_object() ? AsciiLower(GetString(node, "type")) : "";
}

bool IsLiteral(const Json& node) { return !node.is_object() || TypeOf(node) == "literal"; }

// The same test with its two sides swapped.
Op Mirrored(Op op) {
  if (op == kLt || op == kLtEq) return op == kLt ? kGt : kGtEq;
  if (op == kGt || op == kGtEq) return op == kGt ? kLt : kLtEq;
  return op;
}

// Empty for a function that is not Iceberg's own.
std::string FunctionName(const Json& function) {
  if (function.is_string()) return function.get<std::string>();
  const bool is_object = function.is_object();
  if (is_object &&
      FindString(function, "catalog").value_or("iceberg_functions") != "iceberg_functions") {
    return "";
  }
  const Json& parts = is_object ? GetArray(function, "identifier") : function;
  return parts.is_array() && parts.size() == 1 && parts[0].is_string() ? parts[0].get<std::string>()
                                                                       : "";
}

// A column, or a transform of one.
struct Term {
  const ColumnNames::Column* column = nullptr;  // null for any other expression
  std::string transform;
};

class Parser {
 public:
  Parser(const ColumnNames& columns, Literals literals) : columns_(columns), literals_(literals) {}

  Filter Parse(const Json& json) {
    Predicate predicate = Node(json, 1);
    return {.predicate = std::move(predicate), .json = has_json_ ? out_.Take() : ""};
  }

 private:
  static void Limit(int64_t count, int64_t most, std::string_view what) {
    if (count <= most) return;
    throw Error(ErrorCode::kLimitExceeded, "the filter has over {} {}", most, what)
        .WithHint("send a simpler filter, and apply the rest to the rows");
  }

  Predicate Node(const Json& json, int depth) {
    Limit(depth, kMaxFilterDepth, "levels");
    Limit(++nodes_, kMaxFilterNodes, "parts");
    Require(json.is_object() || json.is_boolean(), "a predicate must be an object, true or false");
    std::string name = json.is_boolean() ? ToText(json) : TypeOf(json);
    if (name == "literal") name = GetBool(json, "value") ? "true" : "false";
    const auto* const found = std::ranges::find(kOpNames, name);
    Require(found != kOpNames.end(), "'{:.100}' is not a type of predicate", name);
    Predicate predicate{.op = static_cast<Op>(found - kOpNames.begin())};
    if (predicate.op >= kIsNull) return Leaf(predicate.op, json);
    if (predicate.op <= kFalse) {
      out_.Raw(name);
      return predicate;
    }
    const auto add = [&](std::string_view key) {
      out_.Key(key);
      predicate.children.push_back(Node(GetMember(json, key), depth + 1));
    };
    out_.BeginObject().Member("type", name);
    add(predicate.op == kNot ? "child" : "left");
    if (predicate.op != kNot) add("right");
    out_.EndObject();
    return predicate;
  }

  Predicate Leaf(Op op, const Json& json) {
    const bool is_comparison = op >= kEq && op != kIn && op != kNotIn;
    if (const Json* term = FindMember(json, "term")) {
      return Test(op, ReadTerm(*term), is_comparison ? GetMember(json, "value") : json);
    }
    if (!is_comparison) return Test(op, ReadTerm(GetMember(json, "child")), json);
    const Json& left = GetMember(json, "left");
    const Json& right = GetMember(json, "right");
    if (!IsLiteral(left) && IsLiteral(right)) return Test(op, ReadTerm(left), right);
    if (IsLiteral(left) && !IsLiteral(right) && op < kStartsWith) {
      return Test(Mirrored(op), ReadTerm(right), left);
    }
    return Test(op, {}, json);
  }

  // `operand` is a comparison's literal, or else the whole predicate.
  Predicate Test(Op op, const Term& term, const Json& operand) {
    has_json_ &= term.column != nullptr;
    if (term.column == nullptr) return {.op = kIsNull, .field_id = -1};
    // A short id may stand for a long name, which is then written out each time.
    Limit(name_bytes_ += std::ssize(term.column->path), kMaxNameBytes, "bytes of column names");
    Predicate predicate{.op = op, .field_id = term.column->field->id, .transform = term.transform};
    WriteTerm(term, out_.BeginObject().Member("type", NameOf(op)).Key("term"));
    try {
      const Type type = TypeFor(op, term);
      if (op == kIn || op == kNotIn) {
        const Json& values = GetMember(operand, "values");
        out_.Key("values").BeginArray();
        for (const Json& value : GetArray(values.is_object() ? values : operand, "values")) {
          predicate.values.push_back(Literal(type, value, values.is_object() ? values : value));
        }
        out_.EndArray();
      } else if (op >= kEq) {
        out_.Key("value");
        predicate.values.push_back(Literal(type, operand, operand));
      }
    } catch (const Error& error) {
      throw error.In(fmt::format("the filter on {}", term.column->path));
    }
    out_.EndObject();
    return predicate;
  }

  static void WriteTerm(const Term& term, JsonWriter& out) {
    if (term.transform.empty()) {
      out.Value(term.column->path);
    } else {
      out.BeginObject().Member("type", "transform").Member("transform", term.transform);
      out.Member("term", term.column->path).EndObject();
    }
  }

  static Type TypeFor(Op op, const Term& term) {
    const Type& source = term.column->field->type;
    Type type{.kind = source.kind, .precision = source.precision, .scale = source.scale};
    if (!term.transform.empty()) {
      const Transform transform = ParseTransform(term.transform);
      if (transform.kind == Transform::Kind::kUnknown) return {};
      Require(transform.Accepts(type), "{} cannot take a {}", term.transform, TypeName(type));
      type = transform.ResultType(type);
    }
    const bool is_floating = type.kind == TypeKind::kFloat || type.kind == TypeKind::kDouble;
    Require((is_floating || (op != kIsNan && op != kNotNan)) &&
                (type.kind == TypeKind::kString || op < kStartsWith),
            "{} cannot test a {}", NameOf(op), TypeName(type));
    return type;
  }

  // `holder` may state the literal's own type.
  Value Literal(const Type& type, const Json& json, const Json& holder) {
    Limit(++values_, kMaxFilterValues, "values");
    const Json& bare = json.is_object() ? GetMember(json, "value") : json;
    out_.Raw(ToText(bare));
    if (literals_ == Literals::kHidden) return {};
    const auto stated = holder.is_object() ? FindString(holder, "data-type") : std::nullopt;
    if (!stated) return ParseLiteral(type, bare);
    const std::optional<Type> own = ParsePrimitiveType(*stated);
    Require(own.has_value(), "'{:.100}' is not a primitive type", *stated);
    if (IsSameOrPromotion(*own, type)) return ParseLiteral(*own, bare);
    const auto is_exact = [](const Type& t) {
      return t.kind == TypeKind::kInt || t.kind == TypeKind::kLong || t.kind == TypeKind::kDecimal;
    };
    return is_exact(*own) && is_exact(type) ? ParseLiteral(type, bare) : Value();
  }

  // Null unless it is a reference.
  const ColumnNames::Column* Reference(const Json& json) const {
    if (json.is_string()) return &columns_.Get(json.get_ref<const std::string&>());
    if (TypeOf(json) != "reference") return nullptr;
    if (const auto id = FindInt32(json, "id")) return &columns_.Get(*id);
    return &columns_.Get(GetString(json, FindMember(json, "term") != nullptr ? "term" : "name"));
  }

  Term ReadTerm(const Json& json) const {
    const std::string type = TypeOf(json);
    if (type == "transform")
      return {Reference(GetMember(json, "term")), GetString(json, "transform")};
    if (type != "apply") return {Reference(json), ""};
    std::string name = FunctionName(GetMember(json, "function"));
    const Json& arguments = GetArray(json, "arguments");
    const bool has_width = name == "bucket" || name == "truncate";
    if (name.empty() || arguments.size() != (has_width ? 2U : 1U) || IsLiteral(arguments.back())) {
      return {};
    }
    if (has_width) {
      if (!IsLiteral(arguments[0])) return {};
      const Json& width =
          arguments[0].is_object() ? GetMember(arguments[0], "value") : arguments[0];
      name += fmt::format("[{:.20}]", ToText(width));
    }
    if (ParseTransform(name).kind == Transform::Kind::kUnknown) return {};
    return {Reference(arguments.back()), name};
  }

  const ColumnNames& columns_;
  const Literals literals_;
  JsonWriter out_;
  bool has_json_ = true;
  int nodes_ = 0;
  int values_ = 0;
  int64_t name_bytes_ = 0;
};

}  // namespace

ColumnNames::ColumnNames(const Type& columns, const Type& other, bool case_sensitive)
    : case_sensitive_(case_sensitive) {
  Add(columns);
  if (&other != &columns) Add(other);
}

void ColumnNames::Add(const Type& columns) {
  std::unordered_map<std::string, Column> folded;
  VisitFields(columns, [&](const Field& field, const std::string& path) {
    // Whatever it is called, a column has the type that it has in the first schema.
    const Column column{by_id_.try_emplace(field.id, &field, path).first->second.field, path};
    by_name_.emplace(path, column);
    if (case_sensitive_) return;
    const auto [found, is_new] = folded.emplace(AsciiLower(path), column);
    if (!is_new) found->second = {};
  });
  by_folded_name_.merge(folded);
}

const ColumnNames::Column& ColumnNames::Get(std::string_view name) const {
  if (const auto found = by_name_.find(std::string(name)); found != by_name_.end()) {
    return found->second;
  }
  const auto found = by_folded_name_.find(AsciiLower(name));
  Require(found != by_folded_name_.end(), "the table has no column '{:.200}'{}", name,
          case_sensitive_ ? " in this letter case" : "");
  Require(found->second.field != nullptr,
          "several columns are called '{:.200}' in some letter case: spell one exactly", name);
  return found->second;
}

const ColumnNames::Column& ColumnNames::Get(int32_t id) const {
  const auto found = by_id_.find(id);
  Require(found != by_id_.end(), "the table has no column with the id {}", id);
  return found->second;
}

Filter ParseFilter(const Json& filter, const ColumnNames& columns, Literals literals) {
  return Parser(columns, literals).Parse(filter);
}

}  // namespace tarn::iceberg
