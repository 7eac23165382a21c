// Row filters and masks as CREATE TABLE and ALTER TABLE spell them.
#pragma once
#include <optional>
#include <string>
#include <vector>

#include "catalog/policies.h"
#include "sql/statement.h"
#include "table/snapshot.h"

namespace tarn::sql {

class PolicyClauses {
 public:
  // Each takes its clause, if that is next.
  // ROW FILTER function ON ( [argument, ...] )
  bool AcceptRowFilter(Parser& parser);
  // MASK function [USING COLUMNS ( argument, ... )]
  bool AcceptMask(Parser& parser, std::string column);

  bool Empty() const { return !row_filter_ && masks_.empty(); }

  // Authorises the functions, and throws unless they can be applied to this snapshot. Blocks.
  catalog::Policy Resolve(Session& session, const catalog::RelationName& table,
                          const table::Snapshot& snapshot) const;

 private:
  struct Argument {
    std::string text;
    bool is_column = false;
  };
  struct Clause {
    Path function;
    std::vector<Argument> arguments;
  };

  static void ParseArguments(Parser& parser, Clause& clause);
  static catalog::PolicyCall ResolveCall(Session& session, const Clause& clause,
                                         const table::Layout& layout);

  std::optional<Clause> row_filter_;
  std::vector<Clause> masks_;
};

// Adds to a table's policy, in place of any filter, or mask on the same column, that it has. The
// caller manages the table, and holds its name's lock. Blocks.
void AddPolicy(Session& session, const catalog::RelationName& table, const catalog::Policy& added);

std::span<const Statement> FunctionStatements();
std::span<const Statement> PolicyStatements();

}  // namespace tarn::sql
