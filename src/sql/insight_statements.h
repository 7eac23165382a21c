// Answers about one table: who can read it, how soon it is published, and how large its files are.
#pragma once
#include <span>

#include "sql/statement.h"

namespace tarn::sql {

std::span<const Statement> InsightStatements();

}  // namespace tarn::sql
