// A table's row filter and column masks. They are kept in its entry of Grants, so they follow it
// through a rename, a drop and a recovery.
#pragma once
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "catalog/caller.h"
#include "catalog/names.h"
#include "table/layout.h"

namespace tarn::catalog {

class Catalog;

// A column, known by what a rename leaves alone, or else a constant.
struct PolicyArgument {
  std::string text;           // a column's name when the policy was set, or a constant's SQL
  int32_t field_id = 0;       // in an Iceberg table
  std::string physical_name;  // in a Delta table, whose ids may be made up

  static PolicyArgument Of(const table::Layout& layout, const Field& column);

  bool IsColumn() const { return field_id != 0 || !physical_name.empty(); }
  bool IsSameColumn(const PolicyArgument& other) const {
    return IsColumn() && field_id == other.field_id && physical_name == other.physical_name;
  }
  // Null if the layout has no such column.
  const Field* FindIn(const table::Layout& layout) const;
  // A column's present name, as far as `layout` tells.
  const std::string& NameIn(const table::Layout& layout) const;
};

struct PolicyCall {
  RelationName function;
  std::string function_id;                // so that no later function of that name takes its place
  std::vector<PolicyArgument> arguments;  // a mask's first is the column that it masks

  // As SQL lists the arguments from `first` on.
  std::string ArgumentsText(const table::Layout& layout, size_t first = 0) const;
};

struct Policy {
  std::string id;        // new after each change
  std::string location;  // the table's
  std::optional<PolicyCall> row_filter;
  std::vector<PolicyCall> masks;

  // The filter first.
  std::vector<const PolicyCall*> Calls() const;
  // Gives it a new id, and puts it in a table's settings; or removes it there, if it is empty.
  void StoreIn(StringMap& settings) const;
};

// The reverse of Policy::StoreIn.
std::optional<Policy> PolicyIn(const StringMap& settings);

// None of these authorises anything, and only the last blocks.
std::optional<Policy> FindPolicy(Catalog& catalog, const RelationName& table);
// In and beneath a schema or a catalog; with no catalog, everywhere. The names are folded.
std::vector<RelationName> ListProtected(Catalog& catalog, const NamespaceName& space = {});
// `edit` may throw to change nothing.
void EditPolicy(Catalog& catalog, Caller& caller, const RelationName& table,
                const std::function<void(Policy&)>& edit);

}  // namespace tarn::catalog
