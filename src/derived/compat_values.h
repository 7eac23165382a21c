// A table's types and values as Delta's reader version 1 can hold them. No two values become one.
#pragma once
#include <string>

#include "schema/type.h"

namespace tarn::derived {

Type PlainType(Type type);

// Turns an expression of `type`, from a scan that marks binary, into one of PlainType(type).
std::string PlainValue(const Type& type, const std::string& value);

}  // namespace tarn::derived
