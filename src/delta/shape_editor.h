// Works out the shape that a CREATE, an ALTER or a RESTORE gives a table. Does no I/O.
#pragma once
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "delta/shape.h"

namespace tarn::delta {

// Columns are named by their logical names, in any letter case. Every call throws kInvalidArgument
// or kUnsupported, with the cure, for what Delta does not allow.
class ShapeEditor {
 public:
  // Starts from the table as it is.
  explicit ShapeEditor(const Shape& table);
  // Starts with no columns, for a new table or for one that takes the place of `replaced`.
  ShapeEditor(const Shape* replaced, int64_t now_ms);
  ~ShapeEditor();

  void AddColumn(const ColumnPath& parent, const Field& field, const ColumnRules& rules, bool first,
                 std::string_view after);
  void RenameColumn(const ColumnPath& column, const std::string& name);
  void DropColumn(const ColumnPath& column);
  void SetPartitioning(std::vector<std::string> columns);
  void SetClustering(std::vector<ColumnPath> columns);
  void SetComment(std::string_view comment);
  void SetProperty(std::string_view key, std::string_view value);
  void UnsetProperty(std::string_view key);
  void AddConstraint(std::string_view name, std::string_view condition);
  void DropConstraint(std::string_view name);

  // Turns on whatever the edits need, and finds the lowest protocol that allows the result.
  ShapePtr Finish();

 private:
  struct Draft;
  std::unique_ptr<Draft> draft_;
};

// The shape of `target`, but for what never goes back: the protocol, the table's id, its column ids
// and its in-commit timestamps.
ShapePtr RestoredShape(const Shape& current, const Shape& target);

}  // namespace tarn::delta
