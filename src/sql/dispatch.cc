// Finds the statement that a text is, and runs it.
#include "sql/policy_clauses.h"
#include "sql/refresh_syntax.h"
#include "sql/statement.h"
#include "sql/write_target.h"

namespace tarn::sql {
namespace {

std::vector<std::span<const Statement>> Groups() {
  return {
      // One to a line.
      GrantStatements(),
      MetastoreStatements(),
      FunctionStatements(),
      PolicyStatements(),
      CatalogStatements(),
      FederationStatements(),
      TableStatements(),
      CreateTableStatements(),
      AlterTableStatements(),
      PublishingStatements(),
      DetailStatements(),
      InsightStatements(),
      WriteStatements(),
      QueryStatements(),
      OptimizeStatements(),
      JobStatements(),
      PrincipalStatements(),
      VacuumStatements(),
      SecretStatements(),
      StorageStatements(),
      VolumeStatements(),
      RefreshStatements(),
      // Last, since it takes any word after DESCRIBE for a table.
      DescribeStatements(),
  };
}

Plan Parse(Parser& parser) {
  for (const auto group : Groups()) {
    for (const Statement& statement : group) {
      parser.Rewind();
      if (!parser.Accept(statement.start)) continue;
      try {
        Plan plan = statement.parse(parser);
        if (parser.AtEnd()) return plan;
      } catch (const SyntaxError&) {
        continue;  // the parser remembers which attempt got furthest
      }
    }
  }
  parser.Fail();
}

}  // namespace

catalog::NamespaceName Session::Schema(const Path& path) const {
  if (path.size() > 1) return {catalog::FoldName(path.front()), {path.begin() + 1, path.end()}};
  return {catalog::FoldName(current_catalog), {path.empty() ? current_schema : path.front()}};
}

catalog::RelationName Session::Table(const Path& path) const {
  return {.space = Schema({path.begin(), path.end() - 1}), .name = path.back()};
}

query::Context Session::QueryContext() const {
  return {.catalog = current_catalog,
          .schema = current_schema,
          .parameters = parameters,
          .stop = stop,
          .limits = {.owner = caller.principal.id},
          .parameter_types = parameter_types};
}

Result Execute(Session& session, const Source& source, const StringMap& parameters) {
  Parser parser(source, parameters);
  return Parse(parser)(session);
}

}  // namespace tarn::sql
