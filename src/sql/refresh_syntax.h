// The clauses of streaming tables and materialized views.
#pragma once
#include <span>
#include <string>
#include <vector>

#include "derived/refresh_definition.h"
#include "derived/schedule.h"
#include "sql/table_syntax.h"

namespace tarn::sql {

// All that follows the name in a CREATE.
struct RefreshClauses {
  derived::RefreshDefinition definition;
  std::optional<table::Format> format;
  derived::Schedule schedule;
  Clustering clustering;
  PolicyClauses policy;

  static RefreshClauses Parse(Parser& parser, std::string_view kind);
};

// SCHEDULE ... or TRIGGER ..., if one is next.
std::optional<derived::Schedule> AcceptSchedule(Parser& parser);

// FROM source KEYS (...) and the rest of an AUTO CDC. Sets the query and the upserts.
void ParseUpserts(Parser& parser, derived::RefreshDefinition& definition);

std::span<const Statement> RefreshStatements();

}  // namespace tarn::sql
