// Changes a Delta schema as JSON, so that whatever Tarn does not read survives. Include this from
// .cc files only.
#pragma once
#include <cstdint>
#include <string>
#include <string_view>

#include "base/json.h"
#include "delta/shape.h"

namespace tarn::delta {

// Paths are of logical names in any letter case, and pass through a list's "element" or a map's
// "key" or "value". Every change throws kInvalidArgument if it cannot be made.
class SchemaEditor {
 public:
  SchemaEditor();
  explicit SchemaEditor(std::string_view json);

  void Add(const ColumnPath& parent, const Field& field, const ColumnRules& rules, bool first,
           std::string_view after);
  void Rename(const ColumnPath& column, const std::string& name);
  void Drop(const ColumnPath& column);

  // Gives an id above `last_id` and a physical name to each column that lacks them, and with
  // `nested` an id to each element, key and value. With `keep_names` every column is mapped afresh,
  // under the name that files already have. Returns the greatest id.
  int64_t AssignIds(int64_t last_id, bool keep_names, bool nested);

  // Calls `visit` with each struct field's JSON and path, parents first.
  void Visit(const std::function<void(Json& field, const ColumnPath& path)>& visit);

  std::string ToText() const { return tarn::ToText(schema_); }

 private:
  Json& FieldsOf(const ColumnPath& parent);

  Json schema_;
};

}  // namespace tarn::delta
