// Defines operator new and delete, which makes mimalloc the allocator of every C++ library here.
// A sanitizer needs its own.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#include <mimalloc-new-delete.h>
#endif

#include <cstdio>
#include <exception>
#include <vector>

#include "base/error.h"
#include "cli/report.h"
#include "cli/verbs.h"
#include "engine/worker_main.h"

namespace tarn::cli {
namespace {

std::vector<Verb> Verbs() {
  return {
      // In the order that help lists them.
      SyncVerb(),   CheckVerb(),  VerifyVerb(),  DemoVerb(),   ServeVerb(),           SqlVerb(),
      ImportVerb(), BackupVerb(), RestoreVerb(), RotateVerb(), CompletionVerb(Verbs),
  };
}

int Run(int argc, const char* const* argv) {
  try {
    const int exit_code = RunCommandLine(Verbs(), argc, argv);
    if (std::fflush(stdout) != 0) throw Error(ErrorCode::kStorage, "cannot write to stdout");
    return exit_code;
  } catch (const Error& error) {
    return Report(error);
  } catch (const std::exception& error) {
    return Report(Error(ErrorCode::kInternal, "{}", error.what()));
  }
}

}  // namespace
}  // namespace tarn::cli

int main(int argc, char** argv) {
  tarn::engine::BecomeWorkerIfAsked(argc, argv);
  return tarn::cli::Run(argc, argv);
}
