#include "engine/process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <system_error>
#include <vector>

#include "base/environment.h"
#include "base/error.h"
#include "engine/worker_main.h"

namespace tarn::engine {
namespace {

// Nothing of the server's is passed on but the certificates that it trusts.
std::vector<std::string> Environment() {
  // By default the allocator maps a gigabyte at a time, which would count against the limit.
  std::vector<std::string> variables{"MIMALLOC_ARENA_RESERVE=32MiB"};
  // DuckDB maps and drops large buffers for each row group, which huge pages make cheap.
  variables.emplace_back("GLIBC_TUNABLES=glibc.malloc.hugetlb=1");
  if (const auto file = FindVariable({"AWS_CA_BUNDLE", "SSL_CERT_FILE"})) {
    variables.push_back("SSL_CERT_FILE=" + *file);
  }
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  for (const char* name : {"ASAN_OPTIONS", "TSAN_OPTIONS", "ARROW_DEFAULT_MEMORY_POOL"}) {
    variables.push_back(fmt::format("{}={}", name, FindVariable({name}).value_or("")));
  }
#endif
  return variables;
}

// Returns an error number, or 0.
int Spawn(int socket, bool background, pid_t& pid) {
  std::vector<std::string> arguments{"tarn", std::string(kWorkerVerb)};
  if (background) arguments.emplace_back(kBackgroundArgument);
  std::vector<std::string> environment = Environment();
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, socket, STDIN_FILENO);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  // In a group of its own it misses a terminal's Ctrl-C, and the server can finish with it.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
  const int error = posix_spawn(&pid, "/proc/self/exe", &files, &attributes,
                                Pointers(arguments).data(), Pointers(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return error;
}

Error CannotStart(int error) {
  return {ErrorCode::kUnavailable, "cannot start a worker process: {}",
          std::generic_category().message(error)};
}

}  // namespace

std::vector<char*> Pointers(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

Process::Process(bool background) : background_(background) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) throw CannotStart(errno);
  const int error = Spawn(ends[1], background, pid_);
  close(ends[1]);
  socket_ = ends[0];
  if (error == 0) return;
  close(socket_);
  throw CannotStart(error);
}

bool Process::HasSpoken() const {
  pollfd socket{.fd = socket_, .events = POLLIN};
  return poll(&socket, 1, 0) > 0;
}

void Process::Kill() {
  const std::scoped_lock lock(mutex_);
  if (status_) return;
  kill(pid_, SIGKILL);
  shutdown(socket_, SHUT_RDWR);
}

int Process::Reap() {
  Kill();
  const std::scoped_lock lock(mutex_);
  if (status_) return *status_;
  int status = 0;
  while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) continue;
  close(socket_);
  socket_ = -1;
  return *(status_ = status);
}

}  // namespace tarn::engine
