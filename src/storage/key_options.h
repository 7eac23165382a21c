// Checks on the OPTIONS of a storage credential. Each throws kInvalidArgument, and quotes no value.
#pragma once
#include <map>
#include <string>
#include <string_view>

#include "storage/keys.h"

namespace tarn {

// Copies each option to the string of its name. One that ends in "endpoint" must be a URL, and none
// but `free_text` may hold a space.
void ReadOptions(std::string_view cloud, const KeyOptions& options,
                 const std::map<std::string_view, std::string*>& fields,
                 std::string_view free_text = "");

void RequireOption(const KeyOptions& options, const char* given, const char* needed);

}  // namespace tarn
