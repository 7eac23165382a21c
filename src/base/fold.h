// Comparing names in any letter case.
#pragma once
#include <string>
#include <string_view>

namespace tarn {

// Lower case, in any script. Bytes that are not UTF-8 stay as they are.
std::string FoldCase(std::string_view name);

}  // namespace tarn
