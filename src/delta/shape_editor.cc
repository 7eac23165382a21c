#include "delta/shape_editor.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "delta/column_references.h"
#include "delta/properties.h"
#include "delta/schema_editor.h"
#include "delta/shape_rules.h"

namespace tarn::delta {
namespace {

constexpr const char* kMappingMode = "delta.columnMapping.mode";
constexpr const char* kMaxColumnId = "delta.columnMapping.maxColumnId";
constexpr const char* kFormats = "delta.universalFormat.enabledFormats";
constexpr const char* kStatsColumns = "delta.dataSkippingStatsColumns";
constexpr const char* kCommitTimestamps = "delta.enableInCommitTimestamps";
constexpr const char* kRowTracking = "delta.enableRowTracking";

std::string CompatProperty(int version) {
  return fmt::format("delta.enableIcebergCompatV{}", version);
}

void CopyProperty(std::string_view key, const StringMap& from, StringMap& to) {
  to.erase(std::string(key));
  if (const auto value = Lookup(from, key)) to.emplace(key, *value);
}

// They describe the log, and not one version of the table.
void CopyLogProperties(const StringMap& from, StringMap& to) {
  for (const std::string_view key : {std::string_view(kCommitTimestamps),
                                     kTimestampsSinceVersionProperty,
                                     kTimestampsSinceTimeProperty,
                                     {"delta.requireCheckpointProtectionBeforeVersion"}}) {
    CopyProperty(key, from, to);
  }
}

bool Mentions(std::string_view sql, const ColumnPath& column) {
  // An expression reaches into a list or a map without these words.
  const auto inner = std::find_if(column.begin() + 1, column.end(), [](const std::string& name) {
    const std::string lower = AsciiLower(name);
    return lower == "element" || lower == "key" || lower == "value";
  });
  const ColumnPath outer(column.begin(), inner);
  return std::ranges::any_of(ColumnReferences(sql),
                             [&](const ColumnPath& path) { return IsAtOrBeneath(path, outer); });
}

}  // namespace

struct ShapeEditor::Draft {
  const Shape* before = nullptr;
  bool afresh = false;  // the table will have none of its old files
  Json metadata;
  SchemaEditor schema;
  StringMap configuration;
  std::set<std::string> set_now;
  std::vector<std::string> partitioning;
  std::vector<ColumnPath> clustering;  // logical names
  std::vector<ColumnPath> new_columns;
  Protocol wanted;

  bool Enables(std::string_view key) const {
    return AsciiLower(Lookup(configuration, key).value_or("")) == "true";
  }

  std::string Mode() const {
    return AsciiLower(Lookup(configuration, kMappingMode).value_or("none"));
  }

  bool WasMapped() const {
    return before != nullptr && before->definition.column_mapping != ColumnMapping::kNone;
  }

  void CheckUnused(std::string_view verb, const ColumnPath& column) {
    const auto refuse = [&](const std::string& why, const std::string& cure) {
      throw Error(ErrorCode::kInvalidArgument, "cannot {} column {}: {}", verb, FormatPath(column),
                  why)
          .WithHint(cure);
    };
    if (!WasMapped()) {
      refuse("the table has no column mapping",
             "first run ALTER TABLE ... SET TBLPROPERTIES ('delta.columnMapping.mode' = 'name')");
    }
    for (const auto& [key, condition] : configuration) {
      if (!key.starts_with(kConstraintPrefix) || !Mentions(condition, column)) continue;
      const std::string name = key.substr(kConstraintPrefix.size());
      refuse(fmt::format("the constraint {} depends on it", name),
             fmt::format("first run ALTER TABLE ... DROP CONSTRAINT {}", name));
    }
    schema.Visit([&](Json& field, const ColumnPath& path) {
      if (verb == "drop" && IsAtOrBeneath(path, column)) return;
      const auto generated = FindString(field["metadata"], "delta.generationExpression");
      const auto invariant = FindString(field["metadata"], "delta.invariants");
      if (Mentions(invariant ? InvariantCondition({.invariant = *invariant}) : "", column) ||
          Mentions(generated.value_or(""), column)) {
        refuse(fmt::format("the {} column {} depends on it",
                           generated ? "generated" : "invariant of", FormatPath(path)),
               "first drop that column");
      }
    });
  }

  void EditStatsColumns(const std::function<void(std::vector<ColumnPath>&)>& edit) {
    const auto found = configuration.find(kStatsColumns);
    if (found == configuration.end()) return;
    std::vector<ColumnPath> paths = ColumnReferences(found->second);
    edit(paths);
    found->second.clear();
    for (const ColumnPath& path : paths)
      found->second += (found->second.empty() ? "" : ",") + FormatPath(path);
  }

  // Returns the version that is on, or 0.
  int SettleIcebergCompat() {
    int version = 0;
    for (const int candidate : {3, 2, 1}) {
      const std::string key = CompatProperty(candidate);
      if (!Enables(key)) continue;
      if (version == 0) {
        version = candidate;
      } else if (set_now.contains(key)) {
        throw Error(ErrorCode::kInvalidArgument, "{} and {} cannot both be true", key,
                    CompatProperty(version))
            .WithHint("set one of them to false");
      } else {
        configuration[key] = "false";
      }
    }
    if (version > 0 && Mode() == "none" && !set_now.contains(kMappingMode) &&
        (afresh || !WasMapped()))
      configuration[kMappingMode] = "name";
    if (version == 3 && !set_now.contains(kRowTracking)) configuration[kRowTracking] = "true";
    // As in Spark, UniForm goes off with what it rests on.
    if (version == 0 && !set_now.contains(kFormats) && before != nullptr &&
        before->IcebergCompatVersion() > 0) {
      configuration.erase(kFormats);
    }
    return version;
  }

  void SettleColumnIds(bool nested) {
    if (Mode() == "none") return;
    const int64_t last_id = before == nullptr ? 0 : before->Integer(kMaxColumnId, 0);
    configuration[kMaxColumnId] =
        fmt::to_string(schema.AssignIds(last_id, !afresh && !WasMapped(), nested));
  }

  void SettleHiddenState() {
    if (Enables(kRowTracking)) {
      configuration.emplace(kRowIdColumnProperty, "_row-id-col-" + RandomUuid());
      configuration.emplace(kRowVersionColumnProperty, "_row-commit-version-col-" + RandomUuid());
    }
    if (!Enables(kCommitTimestamps)) {
      configuration.erase(std::string(kTimestampsSinceVersionProperty));
      configuration.erase(std::string(kTimestampsSinceTimeProperty));
    }
  }

  Definition Parse(const Protocol& protocol) const {
    return ParseDefinition({.protocol = ToJson(protocol), .metadata = ToText(metadata)});
  }
};

ShapeEditor::ShapeEditor(const Shape& table) : draft_(std::make_unique<Draft>()) {
  const Definition& definition = table.definition;
  draft_->before = &table;
  draft_->metadata = ParseJson(definition.actions.metadata);
  draft_->schema = SchemaEditor(GetString(draft_->metadata, "schemaString"));
  draft_->configuration = definition.configuration;
  draft_->partitioning = PartitionNames(definition);
  for (const ColumnPath& path : table.clustering) {
    ColumnPath logical;
    for (const Field* field : FollowPath(definition.columns, path, &Field::physical_name))
      logical.push_back(field->name);
    if (!logical.empty()) draft_->clustering.push_back(std::move(logical));
  }
}

ShapeEditor::ShapeEditor(const Shape* replaced, int64_t now_ms)
    : draft_(std::make_unique<Draft>()) {
  draft_->before = replaced;
  draft_->afresh = true;
  draft_->metadata = {{"id", replaced == nullptr ? RandomUuid() : replaced->definition.table_id},
                      {"format", {{"provider", "parquet"}, {"options", Json::object()}}},
                      {"createdTime", now_ms}};
  if (replaced == nullptr) return;
  const StringMap& old = replaced->definition.configuration;
  CopyLogProperties(old, draft_->configuration);
  CopyProperty(kMaxColumnId, old, draft_->configuration);
  if (draft_->WasMapped()) CopyProperty(kMappingMode, old, draft_->configuration);
}

ShapeEditor::~ShapeEditor() = default;

void ShapeEditor::AddColumn(const ColumnPath& parent, const Field& field, const ColumnRules& rules,
                            bool first, std::string_view after) {
  if (!draft_->afresh &&
      (field.required || !rules.generated_as.empty() || !rules.default_value.empty())) {
    throw Error(ErrorCode::kInvalidArgument,
                "cannot add column {} as {}: in Delta, the rows already there read it as NULL",
                field.name,
                field.required               ? "NOT NULL"
                : rules.generated_as.empty() ? "one with a DEFAULT"
                                             : "a generated column")
        .WithHint("add it as a plain column, or declare it when the table is created");
  }
  draft_->schema.Add(parent, field, rules, first, after);
  draft_->new_columns.emplace_back(parent).push_back(field.name);
}

void ShapeEditor::RenameColumn(const ColumnPath& column, const std::string& name) {
  SchemaEditor renamed = draft_->schema;
  renamed.Rename(column, name);
  draft_->CheckUnused("rename", column);
  draft_->schema = std::move(renamed);
  const auto follow = [&](std::vector<ColumnPath>& paths) {
    for (ColumnPath& path : paths) {
      if (IsAtOrBeneath(path, column)) path[column.size() - 1] = name;
    }
  };
  follow(draft_->clustering);
  draft_->EditStatsColumns(follow);
  for (std::string& partition : draft_->partitioning) {
    if (IsAtOrBeneath({partition}, column)) partition = name;
  }
}

void ShapeEditor::DropColumn(const ColumnPath& column) {
  draft_->schema.Drop(column);
  draft_->CheckUnused("drop", column);
  const auto goes = [&](const ColumnPath& path) { return IsAtOrBeneath(path, column); };
  if (std::ranges::any_of(draft_->partitioning, [&](const auto& name) { return goes({name}); })) {
    throw Error(ErrorCode::kInvalidArgument,
                "cannot drop column {}: the table is partitioned by it", FormatPath(column))
        .WithHint("rewrite the table with CREATE OR REPLACE TABLE ... AS SELECT");
  }
  if (std::ranges::any_of(draft_->clustering, goes)) {
    throw Error(ErrorCode::kInvalidArgument, "cannot drop column {}: the table is clustered by it",
                FormatPath(column))
        .WithHint("first run ALTER TABLE ... CLUSTER BY with other columns, or NONE");
  }
  draft_->EditStatsColumns([&](std::vector<ColumnPath>& paths) { std::erase_if(paths, goes); });
}

void ShapeEditor::SetPartitioning(std::vector<std::string> columns) {
  draft_->partitioning = std::move(columns);
}

void ShapeEditor::SetClustering(std::vector<ColumnPath> columns) {
  if (!columns.empty()) draft_->wanted.features.emplace("clustering");
  draft_->clustering = std::move(columns);
}

void ShapeEditor::SetComment(std::string_view comment) {
  draft_->metadata.erase("description");
  if (!comment.empty()) draft_->metadata["description"] = comment;
}

void ShapeEditor::SetProperty(std::string_view key, std::string_view value) {
  const auto [name, text] = CanonicalProperty(key, value);
  if (name.starts_with(kFeaturePrefix)) {
    draft_->wanted.features.insert(name.substr(kFeaturePrefix.size()));
  } else if (name == kReaderVersionProperty) {
    draft_->wanted.reader_version = ParseInteger<int>(text).value();
  } else if (name == kWriterVersionProperty) {
    draft_->wanted.writer_version = ParseInteger<int>(text).value();
  } else if (name == "comment") {
    SetComment(text);
  } else {
    draft_->configuration[name] = text;
    draft_->set_now.insert(name);
  }
}

void ShapeEditor::UnsetProperty(std::string_view key) {
  const std::string name = CanonicalKey(key);
  if (name.starts_with(kFeaturePrefix) || name == kReaderVersionProperty ||
      name == kWriterVersionProperty) {
    throw Error(ErrorCode::kInvalidArgument, "cannot unset {}: a protocol upgrade is one-way", name)
        .WithHint("copy the rows to a new table with CREATE TABLE ... AS SELECT");
  }
  if (name == "comment") SetComment("");
  draft_->configuration.erase(name);
  draft_->set_now.insert(name);
}

void ShapeEditor::AddConstraint(std::string_view name, std::string_view condition) {
  if (draft_->configuration.emplace(std::string(kConstraintPrefix) + AsciiLower(name), condition)
          .second)
    return;
  throw Error(ErrorCode::kAlreadyExists, "the table already has a constraint called {}", name)
      .WithHint("drop it first, or choose another name");
}

void ShapeEditor::DropConstraint(std::string_view name) {
  const std::string key = std::string(kConstraintPrefix) + AsciiLower(name);
  const auto is_it = [&](const auto& property) { return AsciiLower(property.first) == key; };
  if (std::erase_if(draft_->configuration, is_it) > 0) return;
  throw Error(ErrorCode::kNotFound, "the table has no constraint called {}", name)
      .WithHint("SHOW TBLPROPERTIES lists them, under delta.constraints");
}

ShapePtr ShapeEditor::Finish() {
  Draft& draft = *draft_;
  const int compat = draft.SettleIcebergCompat();
  draft.SettleColumnIds(compat >= 2);
  draft.SettleHiddenState();
  draft.metadata["schemaString"] = draft.schema.ToText();
  draft.metadata["configuration"] = draft.configuration;
  draft.metadata["partitionColumns"] = Json::array();

  // The columns come first, as the partitioning and the protocol depend on them.
  const Definition columns = draft.Parse({.reader_version = 2});
  draft.metadata["partitionColumns"] = ResolvePartitioning(columns.columns, draft.partitioning);
  draft.wanted.features.merge(FeaturesFor(draft.configuration));
  draft.wanted.features.merge(FeaturesFor(columns));
  const Protocol plain = Upgraded({}, {.writer_version = 2});
  const Protocol& old = draft.before == nullptr ? plain : draft.before->protocol;
  if (old.Has("variantType-preview")) draft.wanted.features.erase("variantType");
  if (old.Has("typeWidening-preview")) draft.wanted.features.erase("typeWidening");
  if (old.Has("variantShredding-preview")) draft.wanted.features.erase("variantShredding");

  Shape shape{.protocol = Upgraded(old, draft.wanted)};
  shape.definition = draft.Parse(shape.protocol);
  shape.clustering = ResolveClustering(shape.definition.columns, draft.clustering);
  CheckShape(shape);
  if (draft.before != nullptr) CheckSuccession(*draft.before, shape, draft.afresh);
  for (const ColumnPath& column : draft.new_columns) CheckNewColumn(shape.definition, column);
  if (draft.set_now.contains(kFormats)) CheckUniForm(shape);
  if (draft.set_now.contains(kStatsColumns)) CheckStatsColumns(shape.definition);
  if (compat > 0) {
    draft.schema.Visit([&](Json& field, const ColumnPath& path) {
      for (const Json& change : FindArray(field["metadata"], "delta.typeChanges"))
        CheckIcebergWidening(path, GetString(change, "fromType"), GetString(change, "toType"));
    });
  }
  return std::make_shared<const Shape>(std::move(shape));
}

ShapePtr RestoredShape(const Shape& current, const Shape& target) {
  StringMap configuration = target.definition.configuration;
  CopyLogProperties(current.definition.configuration, configuration);
  if (current.Integer(kMaxColumnId, 0) > target.Integer(kMaxColumnId, 0))
    CopyProperty(kMaxColumnId, current.definition.configuration, configuration);
  if (target.definition.column_mapping == ColumnMapping::kNone) configuration.erase(kMappingMode);
  Json metadata = ParseJson(target.definition.actions.metadata);
  metadata["id"] = current.definition.table_id;
  metadata["configuration"] = configuration;
  ShapePtr shape = ParseShape({.protocol = ToJson(Upgraded(current.protocol, target.protocol)),
                               .metadata = ToText(metadata)},
                              ClusteringJson(target.clustering));
  CheckShape(*shape);
  return shape;
}

}  // namespace tarn::delta
