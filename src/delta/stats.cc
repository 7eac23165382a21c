#include "delta/stats.h"

#include <simdjson.h>

#include <algorithm>
#include <cstring>
#include <unordered_map>
#include <utility>

#include "schema/string_bounds.h"
#include "schema/value_text.h"

namespace tarn::delta {
namespace {

namespace json = simdjson::ondemand;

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

// A maximum of the prefix's length was perhaps cut, and Spark marks a cut with a high character,
// which in some versions was not the highest.
Value StringUpperBound(std::string_view text, size_t prefix_length) {
  for (const std::string_view mark : {"\x7F", "\xEF\xBF\xBD", "\xF4\x8F\xBF\xBF"}) {
    if (text.ends_with(mark)) return StringAbove(text.substr(0, text.size() - mark.size()));
  }
  if (text.size() < prefix_length || Utf16Prefix(text, prefix_length - 1) == text)
    return std::string(text);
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

// The text of a number or a string. A string has to be one that needs no unescaping.
std::string_view Token(json::value& value) {
  std::string_view token = value.raw_json_token();
  while (!token.empty() && static_cast<unsigned char>(token.back()) <= ' ') token.remove_suffix(1);
  return token.size() >= 2 && token.front() == '"' ? token.substr(1, token.size() - 2) : token;
}

}  // namespace

struct StatsParser::Plan {
  Node root;
  size_t column_count = 0;
  size_t string_prefix = kDefaultStringPrefix;

  Value ParseBound(const Node& node, Part part, json::value& value) const {
    switch (node.kind) {
      case TypeKind::kBoolean:
        if (bool flag = false; value.get(flag) == simdjson::SUCCESS) return int64_t{flag ? 1 : 0};
        return {};
      case TypeKind::kInt:
      case TypeKind::kLong: {
        int64_t number = 0;
        if (value.get(number) != simdjson::SUCCESS) return {};
        return node.kind == TypeKind::kLong || std::in_range<int32_t>(number) ? Value(number)
                                                                              : Value();
      }
      case TypeKind::kFloat:
      case TypeKind::kDouble:
        return OrNull(ParseFloating(Token(value), node.kind));
      case TypeKind::kDecimal:
        return DecimalBound(Token(value), node.scale, part);
      case TypeKind::kDate:
        return OrNull(ParseDate(Token(value)));
      case TypeKind::kTimestamp:
      case TypeKind::kTimestampTz:
        return TimestampBound(Token(value), node.kind, part);
      case TypeKind::kString: {
        std::string_view text;
        if (value.get(text) != simdjson::SUCCESS) return {};
        return part == Part::kUpper ? StringUpperBound(text, string_prefix) : std::string(text);
      }
      default:
        return {};  // writers do not agree on how to spell binary
    }
  }

  // Keys nearly always come in schema order, so one comparison finds each.
  static const Node* FindMember(const Node& parent, size_t expected, json::field& field) {
    if (expected < parent.members.size()) {
      const Node& node = parent.members[expected];
      if (node.plain_name && field.escaped_key() == node.name) return &node;
    }
    std::string_view key;
    if (field.unescaped_key(false).get(key) != simdjson::SUCCESS) return nullptr;
    const auto found = parent.positions.find(std::string(key));
    return found == parent.positions.end() ? nullptr : &parent.members[found->second];
  }

  // These return false if the JSON is malformed.
  bool ParseStruct(const Node& parent, Part part, json::value& value, FileStats& stats) const {
    json::object object;
    if (value.get(object) != simdjson::SUCCESS) return true;
    size_t expected = 0;
    for (auto member : object) {
      if (member.error() != simdjson::SUCCESS) return false;
      json::field& field = member.value_unsafe();
      const Node* node = FindMember(parent, expected, field);
      if (node == nullptr) continue;
      expected = node - parent.members.data() + 1;
      if (node->kind == TypeKind::kStruct) {
        if (!ParseStruct(*node, part, field.value(), stats)) return false;
        continue;
      }
      ColumnStats& column = stats.columns[node->column];
      if (part != Part::kNullCount) {
        (part == Part::kLower ? column.lower : column.upper) =
            ParseBound(*node, part, field.value());
      } else if (int64_t count = 0; field.value().get(count) == simdjson::SUCCESS && count >= 0) {
        column.null_count = count;
      }
    }
    return true;
  }

  bool ParseDocument(json::document& document, FileStats& stats) const {
    json::object object;
    if (document.get(object) != simdjson::SUCCESS) return false;
    bool tight = true;
    for (auto member : object) {
      if (member.error() != simdjson::SUCCESS) return false;
      const std::string_view key = member.value_unsafe().escaped_key();
      json::value& value = member.value_unsafe().value();
      bool well_formed = true;
      if (key == "minValues") {
        well_formed = ParseStruct(root, Part::kLower, value, stats);
      } else if (key == "maxValues") {
        well_formed = ParseStruct(root, Part::kUpper, value, stats);
      } else if (key == "nullCount") {
        well_formed = ParseStruct(root, Part::kNullCount, value, stats);
      } else if (key == "tightBounds") {
        tight = Token(value) != "false";
      } else if (key == "numRecords") {
        stats.num_records = ParseInteger(Token(value));
      }
      if (!well_formed) return false;
    }
    if (tight) return true;
    for (ColumnStats& column : stats.columns) {
      if (column.null_count != 0 && column.null_count != stats.num_records)
        column.null_count.reset();
    }
    return true;
  }

  void Clear(FileStats& stats) const {
    stats.num_records.reset();
    stats.columns.clear();
    stats.columns.resize(column_count);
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
  thread_local json::parser parser;
  thread_local std::string padded;
  plan_->Clear(stats);
  if (text.empty()) return;
  if (padded.size() < text.size() + simdjson::SIMDJSON_PADDING)
    padded.resize((2 * text.size()) + simdjson::SIMDJSON_PADDING);
  std::memcpy(padded.data(), text.data(), text.size());
  json::document document;
  if (parser.iterate(padded.data(), text.size(), padded.size()).get(document) !=
          simdjson::SUCCESS ||
      !plan_->ParseDocument(document, stats)) {
    plan_->Clear(stats);
  }
}

}  // namespace tarn::delta
