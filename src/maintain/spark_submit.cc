// One run of spark-submit.
#include <fcntl.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <system_error>
#include <thread>

#include "base/error.h"
#include "base/ids.h"
#include "base/json_writer.h"
#include "base/sleep.h"
#include "base/worker_pool.h"
#include "engine/process.h"
#include "maintain/spark.h"

namespace tarn::maintain {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kJob =
#include <spark_job.inc>
    ;
constexpr std::chrono::milliseconds kLookPeriod(50);
constexpr int64_t kGraceMs = 5 * kSecondMs;
constexpr size_t kMostQuotedBytes = 1500;

// Spark gets these of the server's variables, and so none of its keys.
constexpr auto kInherited = std::to_array<std::string_view>(
    {"PATH=", "HOME=", "LANG=", "JAVA_HOME=", "SPARK_", "PYSPARK_",
     "HADOOP_CONF_DIR=", "YARN_CONF_DIR=", "KUBECONFIG=", "KRB5CCNAME="});

// Unlike a setting, a variable is on no command line, and in none of Spark's pages or logs.
std::vector<std::string> Environment(const StringMap& credentials) {
  std::vector<std::string> variables{"TARN_CREDENTIALS=" + JsonWriter().Value(credentials).Take()};
  for (char** next = environ; *next != nullptr; ++next) {
    const std::string_view variable(*next);
    if (std::ranges::any_of(kInherited, [&](auto start) { return variable.starts_with(start); })) {
      variables.emplace_back(variable);
    }
  }
  return variables;
}

// The driver's processes and their folder, which both end with this.
class Driver {
 public:
  explicit Driver(fs::path folder) : folder_(std::move(folder)) { fs::create_directories(folder_); }
  Driver(const Driver&) = delete;

  ~Driver() {
    if (pid_ > 0) {
      // Given a moment, the driver lets go of its executors.
      kill(-pid_, SIGTERM);
      const int64_t end_ms = SteadyMs() + kGraceMs;
      while (!HasEnded() && SteadyMs() < end_ms) std::this_thread::sleep_for(kLookPeriod);
      kill(-pid_, SIGKILL);
      waitpid(pid_, nullptr, 0);
    }
    close(lifeline_);
    std::error_code ignored;
    fs::remove_all(folder_, ignored);
  }

  void Start(const Spark& spark, std::string_view plan, std::vector<std::string> environment) {
    std::ofstream(folder_ / "job.py") << kJob;
    std::ofstream(folder_ / "plan.json") << plan;
    // The driver waits for this lock, and ends if it gets it: the server has died then.
    lifeline_ = open((folder_ / "plan.json").c_str(), O_RDONLY | O_CLOEXEC);
    flock(lifeline_, LOCK_EX);
    std::vector<std::string> arguments{spark.program, "--deploy-mode", "client",
                                       folder_ / "job.py"};
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, (folder_ / "log").c_str(),
                                     O_WRONLY | O_CREAT, S_IRUSR | S_IWUSR);
    posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
    const int error =
        posix_spawnp(&pid_, spark.program.c_str(), &files, &attributes,
                     engine::Pointers(arguments).data(), engine::Pointers(environment).data());
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    if (error == 0) return;
    pid_ = -1;
    throw Error(ErrorCode::kUnavailable, "cannot run {}: {}", spark.program,
                std::generic_category().message(error))
        .WithHint("check the server's --spark-submit");
  }

  // It is not reaped, so the number of its group stays its own.
  bool HasEnded() const {
    siginfo_t info{};
    return waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
  }

  std::string Read(std::string_view name) const {
    std::ifstream file(folder_ / name);
    return {std::istreambuf_iterator<char>(file), {}};
  }

 private:
  const fs::path folder_;
  int lifeline_ = -1;
  pid_t pid_ = -1;
};

// What the job said of its failure, or else the end of what Spark printed.
std::string Cause(const Driver& driver, const StringMap& credentials) {
  const std::string failure = driver.Read("failure");
  std::string text = failure.empty() ? driver.Read("log") : failure;
  for (const auto& [name, value] : credentials) {
    if (!name.ends_with("-token") && name.find("access-key") == std::string::npos) continue;
    for (size_t at = 0; !value.empty() && (at = text.find(value, at)) != std::string::npos;) {
      text.replace(at, value.size(), "...");
    }
  }
  const size_t length = std::min(text.size(), kMostQuotedBytes);
  return std::string(Trim(text.substr(failure.empty() ? text.size() - length : 0, length)));
}

}  // namespace

std::string SubmitToSpark(const Spark& spark, std::string_view plan, const StringMap& credentials) {
  const int64_t end_ms = SteadyMs() + spark.timeout_ms;
  Driver driver(fs::path(spark.scratch_folder) / ("spark-" + RandomUuid()));
  driver.Start(spark, plan, Environment(credentials));
  do {
    if (!SleepUnlessStopped(kLookPeriod, spark.stop)) {
      throw Error(ErrorCode::kUnavailable, "the rewrite on Spark was cancelled");
    }
    if (SteadyMs() > end_ms) {
      throw Error(ErrorCode::kLimitExceeded, "Spark did not finish rewriting {} in time",
                  spark.table_name)
          .WithHint("see that the cluster has free workers, or raise --spark-timeout");
    }
  } while (!driver.HasEnded());
  if (std::string result = driver.Read("result.json"); !result.empty()) return result;
  throw Error(ErrorCode::kStorage, "Spark failed to rewrite {}, which is unchanged: {}",
              spark.table_name, Cause(driver, credentials));
}

}  // namespace tarn::maintain
