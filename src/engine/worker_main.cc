#include "engine/worker_main.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <new>
#include <thread>

#include "base/environment.h"
#include "base/text.h"
#include "base/worker_pool.h"
#include "engine/channel.h"
#include "engine/database.h"
#include "engine/fence.h"
#include "engine/pack_job.h"
#include "engine/sql_text.h"

namespace tarn::engine {
namespace {

constexpr int kSocket = STDIN_FILENO;
constexpr unsigned kResetSeconds = 5;
// DuckDB counts only its buffers, and spills when they reach this share of the limit.
constexpr int64_t kBufferPercent = 60;
// The system counts what is mapped, and a thread maps a stack and an arena that it barely touches.
constexpr int64_t kUntouchedBytesPerThread = 32 << 20;

void Await(short events) {
  pollfd socket{.fd = kSocket, .events = events};
  poll(&socket, 1, -1);
}

void Reply(const Message& reply) {
  if (!Send(kSocket, reply.kind, reply.body, Await)) _exit(0);
}

Message NextRequest() {
  std::optional<Message> request = Receive(kSocket, Await);
  if (!request) _exit(0);
  return std::move(*request);
}

Message Failure(const Error& error) { return {Kind::kFailed, error.message().substr(0, 65536)}; }

// What RLIMIT_DATA counts.
int64_t DataBytes() {
  std::ifstream pages("/proc/self/statm");
  int64_t count = 0;
  for (int field = 0; field < 6; ++field) pages >> count;
  return count * sysconf(_SC_PAGESIZE);
}

void LimitData(rlim_t bytes) {
  rlimit limit{};
  getrlimit(RLIMIT_DATA, &limit);
  limit.rlim_cur = std::min(bytes, limit.rlim_max);
  setrlimit(RLIMIT_DATA, &limit);
}

void PrepareProcess(bool background) {
  std::vector<int> open;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    open.push_back(std::stoi(entry.path().filename()));
  }
  for (const int descriptor : open) {
    if (descriptor > STDERR_FILENO) close(descriptor);
  }
  prctl(PR_SET_NAME, "tarn-worker");
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  if (background) setpriority(PRIO_PROCESS, 0, 19);
  const rlimit no_core{};  // it would hold rows
  setrlimit(RLIMIT_CORE, &no_core);
  // When the machine runs out of memory, this process goes and the server stays.
  std::ofstream("/proc/self/oom_score_adj") << 1000;
  std::set_new_handler([] { _exit(kOutOfMemoryExit); });
  // PR_SET_PDEATHSIG would follow the thread that started this process, and not the server.
  std::thread([] {
    Await(POLLRDHUP);
    _exit(0);
  }).detach();
}

// One database, from kBegin to kEnd.
class Session {
 public:
  void Run(int64_t idle_bytes) {
    Begin(SplitFields(NextRequest().body), idle_bytes);
    while (!ended_) std::jthread([this] { ServeInsideFence(); }).join();
  }

 private:
  void Begin(const std::vector<std::string>& fields, int64_t idle_bytes) {
    const std::string& scratch = fields.at(0);
    const int64_t memory_bytes = ParseInteger(fields.at(1)).value();
    data_bytes_ = idle_bytes + memory_bytes;
#ifdef __SANITIZE_ADDRESS__
    data_bytes_ += 512 << 20;  // its allocator pads each block, and unmaps no small ones
#endif
    MakeRoomForThreads(ParseInteger(fields.at(2)).value());
    fence_.AllowScratch(scratch);
    if (const auto certificates = FindVariable({"SSL_CERT_FILE"})) {
      database_.Execute("SET ca_cert_file = " + QuoteString(*certificates));
    }
    // The fence decides about files. Ending external access still ends LOAD, INSTALL and getenv.
    database_.Execute(
        fmt::format("SET memory_limit = '{}B'; SET temp_directory = {};"
                    "SET allowed_directories = ['/', 'http://', 'https://'];"
                    "SET allowed_configs = ['threads', 'preserve_insertion_order', "
                    "'enable_external_file_cache'];"
                    "SET enable_external_access = false; SET lock_configuration = true",
                    memory_bytes / 100 * kBufferPercent, QuoteString(scratch + "/.spill")));
    Reply({Kind::kDone});
  }

  // The limit never falls, since what a thread has mapped outlasts it.
  void MakeRoomForThreads(int64_t threads) {
    threads_ = threads;
    most_threads_ = std::max(most_threads_, threads);
    LimitData(data_bytes_ + ((most_threads_ + 1) * kUntouchedBytesPerThread));
  }

  // Returns at the end, or when the fence has widened.
  void ServeInsideFence() {
    fence_.Enter();
    bool has_threads = false;
    for (;;) {
      Message request = NextRequest();
      ended_ = request.kind == Kind::kEnd;
      if (ended_) return;
      const bool widens = request.kind == Kind::kReach;
      Message reply;
      const auto error = Attempt([&] {
        // DuckDB's threads are made anew, so that they inherit this one's fence.
        if (!widens && !std::exchange(has_threads, true)) {
          database_.Execute(fmt::format("SET threads = 1; SET threads = {}", threads_));
        }
        reply = Handle(std::move(request));
      });
      if (error) reply = Failure(*error);
      Reply(reply);
      if (widens) return;
    }
  }

  Message Handle(Message request) {
    switch (request.kind) {
      case Kind::kReach:
        for (const std::string& field : SplitFields(request.body)) {
          const auto port = ParseInteger<uint16_t>(field);
          port ? fence_.AllowPort(*port) : fence_.AllowFile(field);
          if (port) database_.Execute("SET enable_external_file_cache = true");
        }
        return {Kind::kDone};
      case Kind::kThreads:
        MakeRoomForThreads(ParseInteger(request.body).value());
        database_.Execute(fmt::format("SET threads = {}", threads_));
        return {Kind::kDone};
      case Kind::kExecute:
        database_.Execute(request.body);
        return {Kind::kDone};
      case Kind::kSupply: {
        const std::string name = request.body.c_str();
        database_.Supply(name, DecodeRows(std::move(request.body.erase(0, name.size() + 1))));
        return {Kind::kDone};
      }
      case Kind::kPack:
        return {Kind::kDone, Encode(RunPackJob(DecodePackJob(request.body)))};
      case Kind::kQuery:
        database_.Open(request.body);
        return NextRows();
      default:
        return NextRows();
    }
  }

  Message NextRows() {
    bool last = false;
    std::string rows = EncodeRows(database_.Next(last));
    if (rows.size() <= kMaxReplyBytes)
      return {last ? Kind::kLastRows : Kind::kRows, std::move(rows)};
    throw Error(ErrorCode::kLimitExceeded, "Limit Error: a row of the result is larger than {}",
                FormatByteSize(kMaxReplyBytes));
  }

  Database database_;
  Fence fence_;
  int64_t data_bytes_ = 0;
  int64_t threads_ = 1;
  int64_t most_threads_ = 1;
  bool ended_ = false;
};

[[noreturn]] void Work(bool background) {
  const auto error = Attempt([&] {
    PrepareProcess(background);
    std::optional<Session> session(std::in_place);
    const int64_t idle_bytes = DataBytes();
    for (;;) {
      Reply({Kind::kReady, std::to_string(DataBytes() - idle_bytes)});
      session->Run(idle_bytes);
      LimitData(RLIM_INFINITY);
      // An abandoned query may ignore its interruption, and the next statement must not wait.
      alarm(kResetSeconds);
      session.emplace();
      alarm(0);
    }
  });
  Reply(Failure(*error));
  _exit(1);
}

}  // namespace

void BecomeWorkerIfAsked(int argc, const char* const* argv) {
  if (argc >= 2 && argv[1] == kWorkerVerb) Work(argc > 2 && argv[2] == kBackgroundArgument);
}

}  // namespace tarn::engine
