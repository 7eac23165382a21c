// Single values as JSON: the specification's Appendix D.
#pragma once
#include <nlohmann/json_fwd.hpp>

#include <string>
#include <string_view>

#include "base/json_writer.h"
#include "schema/value.h"

namespace tarn::iceberg {

// Writes null for a value that is not of this type.
void WriteValue(const Type& type, const Value& value, JsonWriter& out);

// Binary as Java spells it, in capitals.
std::string ToUpperHex(std::string_view bytes);

// Reads that form, and the others in which clients send a filter's literals, such as a date's days.
// Gives null for a literal that is in order but no value of the type, such as 1.5 for an int.
// Throws kInvalidArgument for any other.
Value ParseLiteral(const Type& type, const nlohmann::json& literal);

}  // namespace tarn::iceberg
