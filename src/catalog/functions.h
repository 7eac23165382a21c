// SQL functions. Each is kept in its own entry of Grants, so finding one never blocks.
#pragma once
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "catalog/caller.h"
#include "catalog/names.h"

namespace tarn::catalog {

class Catalog;

inline constexpr size_t kMaxFunctionBytes = 256 << 10;

// Types are as query::DataTypeName spells them.
struct Function {
  struct Parameter {
    std::string name;
    std::string type;
  };

  RelationName name;
  std::vector<Parameter> parameters;
  std::string returns;
  std::string body;  // an expression in Tarn's dialect
  // What the body's short names are relative to.
  std::string catalog;
  std::string schema;
  std::string comment;

  // Saving ignores these three.
  std::string id;  // outlasts a replacement, but not a drop
  std::string owner_id;
  std::string definer_id;  // the body runs on this principal's rights
};

// None of these authorises anything.
std::optional<Function> FindFunction(Catalog& catalog, const RelationName& name);
// Those in and beneath a schema or a catalog, in order of name.
std::vector<Function> ListFunctions(Catalog& catalog, const NamespaceName& space);

// For those who may call it or manage it.
bool MaySeeBody(const Catalog& catalog, const Caller& caller, const Function& function);

// These block. `replaced` is the function that the caller may replace, or null.
void SaveFunction(Catalog& catalog, Caller& caller, const Function& function,
                  const Function* replaced);
void DropFunction(Catalog& catalog, Caller& caller, const RelationName& name);

}  // namespace tarn::catalog
