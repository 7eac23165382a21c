// How the program shows text that is not its own, and tells its user of trouble.
#pragma once
#include <string>
#include <string_view>

#include "base/error.h"

namespace tarn::cli {

// Escapes what a terminal would obey or could not decode. Names and paths may hold anything.
std::string Printable(std::string_view text);

// Prints the error and its hint to stderr, and returns the exit code that goes with it.
int Report(const Error& error);

}  // namespace tarn::cli
