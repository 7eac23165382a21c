// How the program tells its user of trouble.
#pragma once
#include <fmt/format.h>

#include <cstdio>

#include "base/error.h"

namespace tarn::cli {

// Prints the error and its hint to stderr, and returns the exit code that goes with it.
inline int Report(const Error& error) {
  fmt::print(stderr, "error: {}\n", error.message());
  if (!error.hint().empty()) fmt::print(stderr, "hint: {}\n", error.hint());
  return StatusOf(error.code()).exit_code;
}

}  // namespace tarn::cli
