#include "delta/stats.h"

#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "delta/json_cursor.h"
#include "schema/string_bounds.h"
#include "schema/value_text.h"

namespace tarn::delta {
namespace {

constexpr size_t kDefaultStringPrefix = 32;

enum class Part : uint8_t { kLower, kUpper, kNullCount };

bool HasStats(const Type& type) {
  return !type.IsNested() && type.kind != TypeKind::kUnknown && type.kind != TypeKind::kVariant;
}

void CollectFields(const Field& field, std::vector<const Field*>& fields) {
  if (HasStats(field.type)) fields.push_back(&field);
  if (field.type.kind != TypeKind::kStruct) return;
  for (const Field& member : field.type.fields) CollectFields(member, fields);
}

// The schema, arranged for matching keys against it.
struct Node {
  std::string name;
  TypeKind kind = TypeKind::kStruct;
  int scale = 0;
  size_t column = 0;
  bool plain_name = true;  // JSON writes it with no escape
  std::vector<Node> members;
  std::unordered_map<std::string, size_t> positions;

  void Add(const Field& field, size_t& next_column) {
    if (!HasStats(field.type) && field.type.kind != TypeKind::kStruct) return;
    positions[field.physical_name] = members.size();
    Node& node = members.emplace_back(
        Node{.name = field.physical_name, .kind = field.type.kind, .scale = field.type.scale});
    node.plain_name = node.name.find_first_of("\"\\") == std::string::npos;
    if (HasStats(field.type)) node.column = next_column++;
    for (const Field& member : field.type.fields) node.Add(member, next_column);
  }
};

Value StringBound(std::string text, Part part, size_t prefix_length) {
  // U+FFFD stands for bytes that were not UTF-8, which could sort anywhere.
  const size_t known = text.find("\xEF\xBF\xBD");
  if (known != std::string::npos) text.resize(known);
  if (part == Part::kLower) return text;
  if (known != std::string::npos) return StringAbove(text);
  // A maximum of the prefix's length was perhaps cut, and Spark marks a cut with a high character,
  // which in some versions was not the highest.
  for (const std::string_view mark : {"\x7F", "\xF4\x8F\xBF\xBF"}) {
    if (text.ends_with(mark)) return StringAbove(text.substr(0, text.size() - mark.size()));
  }
  if (text.size() < prefix_length || Utf16Prefix(text, prefix_length - 1) == text) return text;
  return StringAbove(Utf16Prefix(text, prefix_length));
}

// delta-rs passes decimals through a double, and then whole ones through a saturating int64.
Value DecimalBound(std::string_view text, int scale, Part part) {
  const bool lower = part == Part::kLower;
  const auto value = ParseDecimal(text, scale, lower ? Rounding::kDown : Rounding::kUp);
  if (!value) return {};
  const Int128 magnitude = *value < 0 ? -*value : *value;
  if (constexpr Int128 kExactInDouble = PowerOfTen(15); magnitude < kExactInDouble) return *value;
  if (text == "9223372036854775807" || text == "-9223372036854775808") return {};
  const Int128 error = magnitude / PowerOfTen(14);
  return lower ? *value - error : *value + error;
}

Value TimestampBound(std::string_view text, TypeKind kind, Part part) {
  const auto time = ParseTimestamp(text);
  if (!time || (kind == TypeKind::kTimestampTz && !time->offset_us)) return {};
  const int64_t offset_us = kind == TypeKind::kTimestampTz ? *time->offset_us : 0;
  // Zones had offsets with seconds until 1972, and Spark prints an offset without them.
  constexpr int64_t kYear1973Us = 1096 * kDayUs;
  const int64_t error = offset_us != 0 && time->local_us < kYear1973Us ? 60 * kSecondUs : 0;
  const int64_t us = time->local_us - offset_us;
  // Maxima are floored to milliseconds. So are minima, but some writers round those before 1970 up.
  return part == Part::kUpper ? us + error + 999 : us - error - (us < 0 ? 999 : 0);
}

template <typename T>
Value OrNull(const std::optional<T>& value) {
  return value ? Value(*value) : Value();
}

// Keys are a few bytes long, for which a call to memcmp costs more than the comparison.
bool IsSameShortText(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, [](char x, char y) { return x == y; });
}

std::string_view Unquoted(std::string_view token) {
  return token.size() >= 2 && token.front() == '"' ? token.substr(1, token.size() - 2) : token;
}

// These return nullopt if the text is malformed.
[[gnu::noinline]] std::optional<std::string> UnescapeFully(std::string_view text) {
  thread_local simdjson::dom::parser parser;
  if (parser.parse(fmt::format("\"{}\"", text)).get(text) != simdjson::SUCCESS) return std::nullopt;
  return std::string(text);
}

std::optional<std::string> Unescape(std::string_view text) {
  const auto is_plain = [](unsigned char c) { return c != '\\' && c < 0x80; };
  if (std::ranges::all_of(text, is_plain)) return std::string(text);
  return UnescapeFully(text);
}

}  // namespace

struct StatsParser::Plan {
  Node root;
  size_t column_count = 0;
  size_t string_prefix = kDefaultStringPrefix;

  Value ParseBound(const Node& node, Part part, std::string_view token) const {
    switch (node.kind) {
      case TypeKind::kBoolean:
        return token == "true" || token == "false" ? int64_t{token == "true" ? 1 : 0} : Value();
      case TypeKind::kInt:
        return OrNull<int64_t>(ParseInteger<int32_t>(token));
      case TypeKind::kLong:
        return OrNull(ParseInteger(token));
      case TypeKind::kFloat:
      case TypeKind::kDouble:
        return OrNull(ParseFloating(Unquoted(token), node.kind));
      case TypeKind::kDecimal:
        return DecimalBound(Unquoted(token), node.scale, part);
      case TypeKind::kDate:
        return OrNull(ParseDate(Unquoted(token)));
      case TypeKind::kTimestamp:
      case TypeKind::kTimestampTz:
        return TimestampBound(Unquoted(token), node.kind, part);
      case TypeKind::kString: {
        auto text = token.starts_with('"') ? Unescape(Unquoted(token)) : std::nullopt;
        if (!text) return {};
        return StringBound(std::move(*text), part, string_prefix);
      }
      default:
        return {};  // writers do not agree on how to spell binary
    }
  }

  static const Node* FindMember(const Node& parent, std::string_view escaped_key) {
    const std::optional<std::string> key = Unescape(escaped_key);
    const auto found = key ? parent.positions.find(*key) : parent.positions.end();
    return found == parent.positions.end() ? nullptr : &parent.members[found->second];
  }

  // These return false if the JSON is malformed.
  [[gnu::flatten]] bool ParseStruct(const Node& parent, Part part, JsonCursor& json,
                                    FileStats& stats) const {
    if (!json.AtObject()) return !json.TakeValue().empty();
    const Node* expected = parent.members.data();
    const Node* const end = expected + parent.members.size();
    return json.VisitMembers([&](std::string_view key) {
      // Keys nearly always come in schema order, so one comparison finds each.
      const bool in_order =
          expected != end && expected->plain_name && IsSameShortText(key, expected->name);
      const Node* node = in_order ? expected : FindMember(parent, key);
      if (node == nullptr) return !json.TakeValue().empty();
      expected = node + 1;
      if (node->kind == TypeKind::kStruct) return ParseStruct(*node, part, json, stats);
      const std::string_view token = json.TakeValue();
      ColumnStats& column = stats.columns[node->column];
      if (part != Part::kNullCount) {
        (part == Part::kLower ? column.lower : column.upper) = ParseBound(*node, part, token);
      } else if (const std::optional<int64_t> count = ParseInteger(token); count >= 0) {
        column.null_count = *count;
      }
      return !token.empty();
    });
  }

  bool ParseDocument(JsonCursor json, FileStats& stats) const {
    bool tight = true;
    const bool well_formed = json.VisitMembers([&](std::string_view key) {
      if (key == "minValues") return ParseStruct(root, Part::kLower, json, stats);
      if (key == "maxValues") return ParseStruct(root, Part::kUpper, json, stats);
      if (key == "nullCount") return ParseStruct(root, Part::kNullCount, json, stats);
      const std::string_view token = json.TakeValue();
      if (key == "tightBounds") tight = Unquoted(token) != "false";
      if (key == "numRecords") stats.num_records = ParseInteger(Unquoted(token));
      return !token.empty();
    });
    if (tight) return well_formed;
    for (ColumnStats& column : stats.columns) {
      if (column.null_count != 0 && column.null_count != stats.num_records) {
        column.null_count.reset();
      }
    }
    return well_formed;
  }

  void Clear(FileStats& stats) const {
    stats.num_records.reset();
    stats.columns.resize(column_count);
    for (ColumnStats& column : stats.columns) {
      column.null_count.reset();
      column.lower.emplace<std::monostate>();
      column.upper.emplace<std::monostate>();
    }
  }
};

std::vector<const Field*> StatsFields(const Type& columns, const Definition& definition) {
  std::vector<const Field*> fields;
  for (size_t i = 0; i < columns.fields.size(); ++i) {
    if (!definition.IsPartitionColumn(i)) CollectFields(columns.fields[i], fields);
  }
  return fields;
}

StatsParser::StatsParser(const Definition& definition) {
  auto plan = std::make_unique<Plan>();
  for (size_t i = 0; i < definition.columns.fields.size(); ++i) {
    if (!definition.IsPartitionColumn(i))
      plan->root.Add(definition.columns.fields[i], plan->column_count);
  }
  // Older files were cut at the default, so a longer setting changes nothing.
  const auto prefix = Lookup(definition.configuration, "delta.dataSkippingStringPrefixLength");
  plan->string_prefix =
      std::clamp<size_t>(ParseInteger<size_t>(prefix.value_or("")).value_or(kDefaultStringPrefix),
                         1, kDefaultStringPrefix);
  plan_ = std::move(plan);
}

StatsParser::~StatsParser() = default;

void StatsParser::Parse(std::string_view text, FileStats& stats) const {
  plan_->Clear(stats);
  if (!plan_->ParseDocument(JsonCursor(text), stats)) plan_->Clear(stats);
}

void WidenFloating(bool maybe_float, ColumnStats& stats) {
  auto* lower = std::get_if<double>(&stats.lower);
  auto* upper = std::get_if<double>(&stats.upper);
  // The log's "1.1" is not the double that a widened float 1.1 becomes.
  if (maybe_float) {
    if (lower != nullptr) *lower = std::min<double>(*lower, static_cast<float>(*lower));
    if (upper != nullptr) *upper = std::max<double>(*upper, static_cast<float>(*upper));
  }
  // Writers take the two zeros as equal, and Iceberg does not.
  if (lower != nullptr && *lower == 0) *lower = -0.0;
  if (upper != nullptr && *upper == 0) *upper = 0.0;
}

}  // namespace tarn::delta
