// The two kinds of commit: one changes a table's files, and the other its definition.
#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "table/snapshot.h"

namespace tarn::table {

// A Parquet file that is written, durable, and not yet in the table.
struct NewFile {
  std::string url;
  int64_t size = 0;
  int64_t record_count = 0;
  std::vector<Value> partition;  // by the layout's default spec
  // By field id, for primitives outside lists and maps. A column that may hold NaN has no bounds.
  std::map<int32_t, ColumnStats> stats;
  std::string cluster_tag;  // comes back as DataFile::cluster_tag
};

struct MarkedRows {
  DataFile file;
  RowPositions rows;  // those deleted now, without those deleted before
};

enum class Operation : uint8_t {
  kCreate,  // also to replace a table, with or without rows
  kAppend,
  kOverwrite,
  kDelete,
  kUpdate,
  kMerge,
  // These two leave every row as it was.
  kOptimize,
  kReorg,
  // Delta's notes in the history, with no files. The first has the parameters
  // specifiedRetentionMillis, if the user gave one, and defaultRetentionMillis.
  kVacuumStart,
  kVacuumEnd,
};

struct Change {
  Operation operation = Operation::kAppend;
  std::string user;
  StringMap parameters;  // for the history, as are the metrics
  StringMap metrics;
  std::string history_name;  // such as TRUNCATE, where the operation's own would mislead

  std::vector<NewFile> added;
  std::vector<DataFile> removed;
  std::vector<MarkedRows> marked;    // only under RowDeletes::kMarkRows
  std::vector<NewFile> change_data;  // only with a change data feed

  // The rows that the change depends on. It conflicts with a commit since its base that removed or
  // deleted from a file which may hold one, or that added such a file other than by a blind append.
  // It always conflicts with one that removed or deleted from a file in `removed` or `marked`.
  Predicate read{.op = Predicate::Op::kFalse};

  // A number that the table keeps with its rows: see feed.h. The change conflicts unless it is
  // still `from`.
  struct Progress {
    int64_t from = 0;
    int64_t to = 0;
  };
  std::optional<Progress> progress;
};

// Names of nested columns, outermost first, in any letter case.
using ColumnPath = std::vector<std::string>;

struct ColumnDefinition {
  Field field;  // the ids in it mean nothing
  ColumnRules rules;
};

struct PartitionTerm {
  ColumnPath column;
  std::string transform = "identity";  // as Iceberg spells it
};

struct Definition {
  std::vector<ColumnDefinition> columns;
  std::vector<PartitionTerm> partition_by;
  std::vector<ColumnPath> cluster_by;
  StringMap properties;
  std::string comment;
};

// clang-format off
namespace edit {
struct AddColumn { ColumnPath parent; ColumnDefinition column; bool first = false; std::string after; };
struct RenameColumn { ColumnPath column; std::string name; };
struct DropColumn { ColumnPath column; };
struct SetProperties { StringMap properties; };
struct UnsetProperties { std::vector<std::string> keys; };
struct SetClustering { std::vector<ColumnPath> columns; };
// The caller has checked the rows of the base snapshot.
struct AddConstraint { std::string name; std::string condition; };
struct DropConstraint { std::string name; };
}  // namespace edit
// clang-format on

using Edit = std::variant<edit::AddColumn, edit::RenameColumn, edit::DropColumn,
                          edit::SetProperties, edit::UnsetProperties, edit::SetClustering,
                          edit::AddConstraint, edit::DropConstraint>;

}  // namespace tarn::table
