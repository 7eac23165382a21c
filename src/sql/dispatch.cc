// Finds the statement that a text is, and runs it.
#include "sql/statement.h"

namespace tarn::sql {
namespace {

std::vector<std::span<const Statement>> Groups() {
  return {
      // One to a line.
      GrantStatements(),
      QueryStatements(),
      PrincipalStatements(),
      SecretStatements(),
      StorageStatements(),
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
  return {.catalog = catalog::FoldName(path.size() > 1 ? path.front() : current_catalog),
          .levels = {path.empty() ? current_schema : path.back()}};
}

catalog::RelationName Session::Table(const Path& path) const {
  return {.space = Schema({path.begin(), path.end() - 1}), .name = path.back()};
}

Result Execute(Session& session, const Source& source, const StringMap& parameters) {
  Parser parser(source, parameters);
  return Parse(parser)(session);
}

}  // namespace tarn::sql
