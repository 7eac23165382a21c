// A checkpoint's values as the JSON that a commit would hold, so that one parser serves both.
#pragma once
#include <cstdint>

#include "base/json_writer.h"

namespace arrow {
class Array;
}

namespace tarn::delta {

// Null members of a struct are left out. A type that JSON cannot hold, such as binary, is null.
JsonWriter& WriteAsJson(const arrow::Array& array, int64_t row, JsonWriter& out);

}  // namespace tarn::delta
