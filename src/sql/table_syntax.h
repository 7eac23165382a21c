// The clauses that CREATE TABLE and ALTER TABLE share.
#pragma once
#include <string>
#include <string_view>
#include <vector>

#include "catalog/predictive.h"
#include "sql/policy_clauses.h"
#include "table/change.h"

namespace tarn::sql {

using catalog::kClusterByAuto;

// Items with commas between them, at least one.
template <typename Parse>
auto CommaList(Parser& parser, const Parse& parse) {
  std::vector<decltype(parse(parser))> items;
  while (items.empty() || parser.Accept(",")) items.push_back(parse(parser));
  return items;
}

template <typename Parse>
auto BracketedList(Parser& parser, const Parse& parse) {
  parser.Expect("(");
  auto items = CommaList(parser, parse);
  parser.Expect(")");
  return items;
}

table::ColumnPath ParseColumnPath(Parser& parser);
// Null if there is none.
const Field* FindColumn(const Type& columns, const table::ColumnPath& path);

// What follows a column's name: its type, then NOT NULL, COMMENT, DEFAULT and GENERATED ALWAYS AS;
// and MASK, if there are `policy` clauses to add it to.
table::ColumnDefinition ParseColumn(Parser& parser, std::string name,
                                    PolicyClauses* policy = nullptr);

struct Clustering {
  std::vector<table::ColumnPath> columns;
  bool automatic = false;

  // What follows CLUSTER BY.
  static Clustering Parse(Parser& parser);
  void StoreIn(StringMap& settings) const;
};

// What follows USING.
table::Format ParseFormat(Parser& parser);
// One item of PARTITIONED BY.
table::PartitionTerm ParsePartitionTerm(Parser& parser, table::Definition& definition);
// Throws if it is both partitioned and clustered.
void CheckOneArrangement(const table::Definition& definition, const Clustering& clustering);

// Throws for a value that Tarn itself would act on and cannot read.
void CheckProperties(const StringMap& properties);

// Throws unless an expression that a table is to keep can be computed from these columns alone.
// With a type, it must also fit a column of that type.
void CheckStoredExpression(Session& session, std::string_view expression, const Type& columns,
                           const Type* type = nullptr);
void CheckColumnRules(Session& session, const table::ColumnDefinition& column, const Type& columns);

// Authorises it too. `called` is what the statement called it: a table or a view.
void DropRelation(Session& session, const catalog::RelationName& name, catalog::Kind called);

}  // namespace tarn::sql
