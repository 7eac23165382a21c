// What a condition on rows says about the files that they can be in.
#pragma once
#include <map>

#include "query/functions.h"
#include "schema/predicate.h"

namespace tarn::query {

using Filters = std::map<Route, Predicate>;

// For each scan that it can say something of: true of every stored row that can be part of a row
// for which `condition` is true.
Filters Implied(const Term& condition, const Evaluate& evaluate);

// Adds `more` to `all` by kAnd or kOr.
void Combine(Predicate::Op op, Predicate& all, Predicate more);

}  // namespace tarn::query
