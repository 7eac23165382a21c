// Delta's schema serialisation.
#pragma once
#include <string_view>

#include "delta/definition.h"

namespace tarn::delta {

// Delta's name for a primitive type, or nullopt if it has none.
std::optional<std::string> PrimitiveName(const Type& type);

// Fills in the definition's columns, by its column mapping mode. Throws kInvalidArgument for a
// malformed schema, and kUnsupported for a type or a type change that Tarn does not know.
void ParseSchema(std::string_view json, Definition& definition);

}  // namespace tarn::delta
