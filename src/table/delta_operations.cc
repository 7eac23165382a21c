#include "table/delta_operations.h"

#include <algorithm>

#include "base/error.h"
#include "base/json_writer.h"
#include "delta/column_references.h"
#include "delta/shape_editor.h"
#include "table/feed.h"

namespace tarn::table {
namespace {

using delta::FormatPath;
using delta::Transaction;

delta::ColumnRules Rules(const ColumnRules& rules) {
  return {.narrow_type = rules.narrow_type,
          .generated_as = rules.generated_as,
          .default_value = rules.default_value};
}

std::string PartitionColumn(const PartitionTerm& term) {
  if (term.transform == "identity" && term.column.size() == 1) return term.column[0];
  throw Error(ErrorCode::kUnsupported,
              "a Delta table is partitioned only by whole top-level columns, and not by {} of {}",
              term.transform, FormatPath(term.column))
      .WithHint("partition by a generated column, or use CLUSTER BY or USING ICEBERG");
}

struct Applier {
  delta::ShapeEditor& editor;

  void operator()(const edit::AddColumn& add) const {
    editor.AddColumn(add.parent, add.column.field, Rules(add.column.rules), add.first, add.after);
  }
  void operator()(const edit::RenameColumn& e) const { editor.RenameColumn(e.column, e.name); }
  void operator()(const edit::DropColumn& drop) const { editor.DropColumn(drop.column); }
  void operator()(const edit::SetProperties& set) const {
    for (const auto& [key, value] : set.properties) editor.SetProperty(key, value);
  }
  void operator()(const edit::UnsetProperties& unset) const {
    for (const std::string& key : unset.keys) editor.UnsetProperty(key);
  }
  void operator()(const edit::SetClustering& set) const { editor.SetClustering(set.columns); }
  void operator()(const edit::AddConstraint& e) const { editor.AddConstraint(e.name, e.condition); }
  void operator()(const edit::DropConstraint& drop) const { editor.DropConstraint(drop.name); }
};

std::string JsonList(const std::vector<std::string>& texts) {
  return JsonWriter().Array(texts).Take();
}

struct Describer {
  std::vector<std::string> columns;  // of the edits so far

  Transaction operator()(const edit::AddColumn& add) {
    ColumnPath path = add.parent;
    path.push_back(add.column.field.name);
    columns.push_back(FormatPath(path));
    return {.operation = "ADD COLUMNS", .parameters = {{"columns", JsonList(columns)}}};
  }
  Transaction operator()(const edit::RenameColumn& rename) const {
    ColumnPath path = rename.column;
    path.back() = rename.name;
    return {.operation = "RENAME COLUMN",
            .parameters = {{"oldColumnPath", FormatPath(rename.column)},
                           {"newColumnPath", FormatPath(path)}}};
  }
  Transaction operator()(const edit::DropColumn& drop) {
    columns.push_back(FormatPath(drop.column));
    return {.operation = "DROP COLUMNS", .parameters = {{"columns", JsonList(columns)}}};
  }
  Transaction operator()(const edit::SetProperties& set) const {
    return {.operation = "SET TBLPROPERTIES",
            .parameters = {{"properties", JsonWriter().Value(set.properties).Take()}}};
  }
  Transaction operator()(const edit::UnsetProperties& unset) const {
    return {.operation = "UNSET TBLPROPERTIES",
            .parameters = {{"properties", JsonList(unset.keys)}}};
  }
  Transaction operator()(const edit::SetClustering& set) const {
    std::string names;
    for (const ColumnPath& path : set.columns)
      names += (names.empty() ? "" : ",") + FormatPath(path);
    return {.operation = "CLUSTER BY", .parameters = {{"newClusteringColumns", names}}};
  }
  Transaction operator()(const edit::AddConstraint& add) const {
    return {.operation = "ADD CONSTRAINT",
            .parameters = {{"name", add.name}, {"expr", add.condition}}};
  }
  Transaction operator()(const edit::DropConstraint& drop) const {
    return {.operation = "DROP CONSTRAINT", .parameters = {{"name", drop.name}}};
  }
};

std::string OperationName(const Change& change, bool replaces) {
  switch (change.operation) {
    case Operation::kCreate:
      return fmt::format("CREATE {}TABLE{}", replaces ? "OR REPLACE " : "",
                         change.added.empty() ? "" : " AS SELECT");
    case Operation::kAppend:
    case Operation::kOverwrite:
      return "WRITE";
    case Operation::kDelete:
      return "DELETE";
    case Operation::kUpdate:
      return "UPDATE";
    case Operation::kMerge:
      return "MERGE";
    case Operation::kOptimize:
      return "OPTIMIZE";
    case Operation::kReorg:
      return "REORG";
    case Operation::kVacuumStart:
      return "VACUUM START";
    case Operation::kVacuumEnd:
      return "VACUUM END";
  }
  return "";
}

}  // namespace

delta::ShapePtr NewShape(const Definition& definition, const delta::Shape* replaced,
                         int64_t now_ms) {
  delta::ShapeEditor editor(replaced, now_ms);
  for (const ColumnDefinition& column : definition.columns)
    editor.AddColumn({}, column.field, Rules(column.rules), false, "");
  std::vector<std::string> partitioning;
  std::ranges::transform(definition.partition_by, std::back_inserter(partitioning),
                         PartitionColumn);
  editor.SetPartitioning(std::move(partitioning));
  editor.SetClustering(definition.cluster_by);
  editor.SetComment(definition.comment);
  for (const auto& [key, value] : definition.properties) editor.SetProperty(key, value);
  return editor.Finish();
}

delta::ShapePtr EditedShape(const delta::Shape& shape, std::span<const Edit> edits) {
  delta::ShapeEditor editor(shape);
  for (const Edit& edit : edits) std::visit(Applier{editor}, edit);
  return editor.Finish();
}

Transaction Describe(const Change& change, const Layout& layout, bool replaces) {
  Transaction transaction{.operation = change.history_name.empty() ? OperationName(change, replaces)
                                                                   : change.history_name,
                          .user = change.user,
                          .parameters = change.parameters,
                          .metrics = change.metrics};
  if (change.progress)
    transaction.applications = {{std::string(kProgressKey), change.progress->to}};
  const bool appends = change.operation == Operation::kAppend;
  if (appends || change.operation == Operation::kOverwrite) {
    transaction.parameters.emplace("mode", appends ? "Append" : "Overwrite");
  } else if (change.operation != Operation::kCreate) {
    return transaction;
  }
  transaction.blind_append = appends && change.read.op == Predicate::Op::kFalse &&
                             change.removed.empty() && change.marked.empty();
  std::vector<std::string> partitioning;
  for (const auto& field : layout.specs[0].fields) partitioning.push_back(field.name);
  transaction.parameters.emplace("partitionBy", JsonList(partitioning));
  int64_t rows = 0;
  int64_t bytes = 0;
  for (const NewFile& file : change.added) {
    rows += file.record_count;
    bytes += file.size;
  }
  transaction.metrics.insert({{"numFiles", std::to_string(change.added.size())},
                              {"numOutputRows", std::to_string(rows)},
                              {"numOutputBytes", std::to_string(bytes)}});
  return transaction;
}

Transaction Describe(std::span<const Edit> edits) {
  Describer describer;
  Transaction transaction{.operation = "SET TBLPROPERTIES"};
  for (const Edit& edit : edits) transaction = std::visit(describer, edit);
  return transaction;
}

}  // namespace tarn::table
