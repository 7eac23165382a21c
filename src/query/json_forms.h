// The forms that write and read JSON, whose SQL follows the shape of a type.
#pragma once
#include <optional>

#include "query/functions.h"

namespace tarn::query {

std::optional<Term> ToJson(Call& call);
std::optional<Term> FromJson(Call& call);
// text:a.b[0]. A variant is left to its signature.
std::optional<Term> JsonStep(Call& call);

}  // namespace tarn::query
