#include "delta/shape.h"

#include <algorithm>

#include "base/clock.h"
#include "base/error.h"
#include "base/json.h"

namespace tarn::delta {
namespace {

constexpr int64_t kForeverMs = int64_t{1} << 60;

// Spark writes each column as a list of names, and the protocol's example as one name.
std::vector<ColumnPath> ParseClustering(std::string_view configuration) try {
  std::vector<ColumnPath> columns;
  if (configuration.empty()) return columns;
  const Json json = ParseJson(configuration);
  for (const Json& column : FindArray(json, "clusteringColumns")) {
    columns.push_back(column.is_string() ? ColumnPath{column.get<std::string>()}
                                         : column.get<ColumnPath>());
  }
  return columns;
} catch (const std::exception&) {
  return {};  // clustering is only advice, so the table stays readable
}

}  // namespace

bool Shape::IsAppendOnly() const { return definition.Enables("delta.appendOnly"); }

bool Shape::HasChangeDataFeed() const {
  return protocol.Has("changeDataFeed") && definition.Enables("delta.enableChangeDataFeed");
}

bool Shape::MarksDeletedRows() const {
  return protocol.Has("deletionVectors") && definition.Enables("delta.enableDeletionVectors");
}

bool Shape::HasCommitTimestamps() const {
  return protocol.Has("inCommitTimestamp") && definition.Enables("delta.enableInCommitTimestamps");
}

bool Shape::TracksRows() const {
  return protocol.Has("rowTracking") && definition.Enables("delta.enableRowTracking");
}

bool Shape::AssignsRowIds() const {
  return protocol.Has("rowTracking") && !definition.Enables("delta.rowTrackingSuspended");
}

int Shape::IcebergCompatVersion() const {
  for (const int version : {3, 2, 1}) {
    if (protocol.Has(fmt::format("icebergCompatV{}", version)) &&
        definition.Enables(fmt::format("delta.enableIcebergCompatV{}", version))) {
      return version;
    }
  }
  return 0;
}

int64_t Shape::Integer(std::string_view property, int64_t otherwise) const {
  return ParseInteger(Lookup(definition.configuration, property).value_or("")).value_or(otherwise);
}

int64_t Shape::RetentionMs(std::string_view property, int64_t otherwise) const {
  const auto text = Lookup(definition.configuration, property);
  try {
    return text ? ParseDurationMs(*text) : otherwise;
  } catch (const Error&) {
    return kForeverMs;
  }
}

int64_t Shape::TombstoneCutoffMs(int64_t now_ms) const {
  return now_ms - RetentionMs("delta.deletedFileRetentionDuration", 7 * kDayMs);
}

ShapePtr ParseShape(TableActions actions, std::string_view clustering) {
  Shape shape{.definition = ParseDefinition(std::move(actions))};
  shape.protocol = ParseProtocol(shape.definition.actions.protocol);
  if (shape.protocol.Has("clustering")) shape.clustering = ParseClustering(clustering);
  return std::make_shared<const Shape>(std::move(shape));
}

std::string ClusteringJson(const std::vector<ColumnPath>& columns) {
  Json json = {{"domainName", kClusteringDomain}};
  json["clusteringColumns"] = columns;
  return ToText(json);
}

std::vector<const Field*> FollowPath(const Type& columns, const ColumnPath& path,
                                     std::string Field::* name) {
  std::vector<const Field*> fields;
  for (const std::string& part : path) {
    const std::vector<Field>& members = (fields.empty() ? columns : fields.back()->type).fields;
    auto found = std::ranges::find(members, part, name);
    if (found == members.end()) {
      found = std::ranges::find(members, AsciiLower(part),
                                [&](const Field& field) { return AsciiLower(field.*name); });
    }
    if (found == members.end()) return {};
    fields.push_back(&*found);
  }
  return fields;
}

std::string InvariantCondition(const ColumnRules& rules) try {
  return GetString(GetMember(ParseJson(rules.invariant), "expression"), "expression");
} catch (const Error&) {
  throw Error(ErrorCode::kCorrupt, "the column invariant {:.80} is malformed", rules.invariant)
      .WithHint("correct it with the engine that wrote it");
}

std::optional<int64_t> CreatedMs(const Definition& definition) {
  return FindInt64(ParseJson(definition.actions.metadata), "createdTime");
}

}  // namespace tarn::delta
