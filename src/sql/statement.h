// A statement is one function. It reads its syntax from the parser, and returns what to do:
//
//   Plan DropCatalog(Parser& parser) {
//     const bool if_exists = parser.IfExists();
//     const std::string name = parser.Name("a catalog's name");
//     return [=](Session& session) { ...; return Result{}; };
//   }
//
// So nothing runs until the whole statement has been read and found well formed.
#pragma once
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "catalog/catalog.h"
#include "query/query.h"
#include "sql/parser.h"
#include "sql/result.h"

namespace tarn::sql {

inline constexpr std::string_view kDefaultSchema = "default";

class ResultRows;

struct Session {
  catalog::Catalog& catalog;
  catalog::Caller& caller;
  query::Services& services;
  // What USE sets, and short names are relative to.
  std::string current_catalog;
  std::string current_schema;
  StringMap parameters;
  std::stop_token stop;
  StringMap parameter_types;
  ResultRows* rows = nullptr;

  query::Context QueryContext() const;
  query::Query NewQuery() const { return {services, caller, QueryContext()}; }

  // These complete a name and fold its catalog. They look nothing up.
  catalog::NamespaceName Schema(const Path& path) const;  // an empty path is the current schema
  catalog::RelationName Table(const Path& path) const;
};

// Runs on a worker thread, so it may block. It authorises what it does, and throws Error.
using Plan = std::function<Result(Session& session)>;

struct Statement {
  // The phrase that it starts with, which `parse` finds already taken. Statements may start alike,
  // as "ALTER" and "ALTER TABLE" do: the first whose syntax fits to the end is the one that runs.
  std::string_view start;
  Plan (*parse)(Parser& parser);
};

// The groups of statements, each in a file of its own and listed in dispatch.cc.
std::span<const Statement> GrantStatements();
std::span<const Statement> MetastoreStatements();
std::span<const Statement> CatalogStatements();
std::span<const Statement> TableStatements();
std::span<const Statement> CreateTableStatements();
std::span<const Statement> AlterTableStatements();
std::span<const Statement> PublishingStatements();
std::span<const Statement> DetailStatements();
std::span<const Statement> DescribeStatements();
std::span<const Statement> QueryStatements();
std::span<const Statement> OptimizeStatements();
std::span<const Statement> JobStatements();
std::span<const Statement> PrincipalStatements();
std::span<const Statement> VacuumStatements();
std::span<const Statement> SecretStatements();
std::span<const Statement> StorageStatements();
std::span<const Statement> FederationStatements();
std::span<const Statement> InsightStatements();
std::span<const Statement> VolumeStatements();

// Throws SyntaxError, or whatever the statement throws.
Result Execute(Session& session, const Source& source, const StringMap& parameters);

}  // namespace tarn::sql
