// The interactive form of `tarn sql`.
#pragma once
#include <functional>
#include <string>

#include "query/lexer.h"

namespace tarn::cli {

// Reads statements from the terminal until its end. What `run` throws is reported, and the shell
// goes on. With no `history_file`, history lasts only as long as the shell.
void RunShell(const std::string& history_file,
              const std::function<void(const query::Source&)>& run);

}  // namespace tarn::cli
