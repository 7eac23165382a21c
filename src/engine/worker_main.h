// The worker process. It is the program that started it, run again.
#pragma once
#include <string_view>

namespace tarn::engine {

inline constexpr std::string_view kWorkerVerb = "__worker";
inline constexpr std::string_view kBackgroundArgument = "background";

// A program that has an Engine calls this first. It returns unless the process is a worker.
void BecomeWorkerIfAsked(int argc, const char* const* argv);

}  // namespace tarn::engine
