#include "storage/test_servers.h"

#include <arpa/inet.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "base/error.h"
#include "base/text.h"
#include "storage/test_store.h"

namespace tarn {
namespace {

constexpr const char* kKey = "tarn-test";
constexpr const char* kSecret = "tarn-test-secret";

sockaddr_in Loopback(int port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

int NewSocket() { return socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0); }

// Returns the port that it was given.
int Listen(int socket) {
  sockaddr_in address = Loopback(0);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (bind(socket, generic, size) != 0 || listen(socket, 64) != 0 ||
      getsockname(socket, generic, &size) != 0) {
    throw Error(ErrorCode::kInternal, "cannot listen on loopback");
  }
  return ntohs(address.sin_port);
}

// Returns false at the end of the stream.
bool Receive(int socket, std::string& into) {
  std::array<char, 65536> buffer{};
  const ssize_t count = read(socket, buffer.data(), buffer.size());
  if (count > 0) into.append(buffer.data(), count);
  return count > 0;
}

void Send(int socket, std::string_view bytes) {
  send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

HttpRequest ReadRequest(int socket) {
  constexpr std::string_view kLength = "content-length: ";
  std::string text;
  while (text.find("\r\n\r\n") == std::string::npos) {
    if (!Receive(socket, text)) return {};
  }
  const size_t end = text.find("\r\n\r\n");
  HttpRequest request{.head = text.substr(0, end + 2), .body = text.substr(end + 4)};
  const size_t at = AsciiLower(request.head).find(kLength);
  const size_t size =
      at == std::string::npos ? 0 : std::stoul(text.substr(at + kLength.size(), 20));
  while (request.body.size() < size && Receive(socket, request.body)) {
  }
  return request;
}

class Minio {
 public:
  Minio() {
    const char* program = std::getenv("TARN_TEST_MINIO");
    if (program == nullptr) {
      throw Error(ErrorCode::kNotFound, "TARN_TEST_MINIO does not name a MinIO program")
          .WithHint("use ./run test");
    }
    Start(program);
    const HttpRequest probe{.head = "GET /minio/health/cluster HTTP/1.1\r\nHost: 127.0.0.1\r\n"};
    for (int tries = 0; !Forward(probe, port).starts_with("HTTP/1.1 200"); ++tries) {
      if (tries == 1200 || waitpid(process_, nullptr, WNOHANG) != 0) {
        throw Error(ErrorCode::kUnavailable, "{} did not start", program);
      }
      usleep(50'000);
    }
  }
  Minio(const Minio&) = delete;
  Minio& operator=(const Minio&) = delete;
  ~Minio() {
    kill(process_, SIGKILL);
    waitpid(process_, nullptr, 0);
  }

  const int port = FreePort();

 private:
  void Start(const char* program) {
    const std::string data = folder_.path() + "/data";
    mkdir(data.c_str(), 0700);
    mkdir((data + "/lake").c_str(), 0700);
    const std::string address = fmt::format("127.0.0.1:{}", port);
    const std::array settings = {"HOME=" + folder_.path(), fmt::format("MINIO_ROOT_USER={}", kKey),
                                 fmt::format("MINIO_ROOT_PASSWORD={}", kSecret)};
    const std::array<const char*, 6> environment = {settings[0].c_str(), settings[1].c_str(),
                                                    settings[2].c_str(), "MINIO_BROWSER=off",
                                                    "MINIO_UPDATE=off",  nullptr};
    process_ = fork();
    if (process_ < 0) throw Error(ErrorCode::kInternal, "cannot start a process");
    if (process_ > 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    execle(program, program, "server", "--quiet", "--address", address.c_str(), data.c_str(),
           nullptr, environment.data());
    _exit(127);
  }

  TempFolder folder_;
  pid_t process_ = 0;
};

}  // namespace

int MinioPort() {
  static const Minio minio;
  return minio.port;
}

S3Settings TestS3Settings(int port) {
  setenv("AWS_EC2_METADATA_DISABLED", "true", 1);
  setenv("AWS_CONFIG_FILE", "/dev/null", 1);
  setenv("AWS_SHARED_CREDENTIALS_FILE", "/dev/null", 1);
  setenv("AWS_DEFAULT_REGION", "us-east-1", 1);
  setenv("AWS_REGION", "us-east-1", 1);
  setenv("no_proxy", "127.0.0.1", 1);
  return {.endpoint = fmt::format("http://127.0.0.1:{}", port),
          .access_key_id = kKey,
          .secret_access_key = kSecret,
          .first_backoff_ms = 2};
}

int FreePort() {
  const int socket = NewSocket();
  const int port = Listen(socket);
  close(socket);
  return port;
}

std::string HttpReply(int status, std::string_view body, std::string_view headers) {
  return fmt::format("HTTP/1.1 {} Mock\r\n{}Content-Length: {}\r\n{}\r\n{}", status, kClosingHeader,
                     body.size(), headers, body);
}

std::string Forward(const HttpRequest& request, int port) {
  const int socket = NewSocket();
  const sockaddr_in address = Loopback(port);
  std::string reply;
  if (connect(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) {
    Send(socket, fmt::format("{}{}\r\n{}", request.head, kClosingHeader, request.body));
    while (Receive(socket, reply)) {
    }
  }
  close(socket);
  return reply;
}

MockServer::MockServer(Answer answer)
    : listener_(NewSocket()),
      port_(Listen(listener_)),
      thread_([this, answer = std::move(answer)] { Serve(answer); }) {}

MockServer::~MockServer() {
  shutdown(listener_, SHUT_RDWR);
  thread_.join();
  close(listener_);
}

int MockServer::requests() const {
  const std::scoped_lock lock(mutex_);
  return requests_;
}

void MockServer::Serve(const Answer& answer) {
  std::vector<int> stalled;
  for (int client = 0; (client = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC)) >= 0;) {
    if (Converse(client, answer)) {
      close(client);
    } else {
      stalled.push_back(client);
    }
  }
  for (const int client : stalled) close(client);
}

bool MockServer::Converse(int client, const Answer& answer) {
  while (true) {
    const HttpRequest request = ReadRequest(client);
    if (request.head.empty()) return true;
    const std::scoped_lock lock(mutex_);
    const std::string reply = answer(request, requests_++);
    if (reply == kStall) return false;
    Send(client, reply);
    if (reply.empty() || reply.find(kClosingHeader) != std::string::npos) return true;
  }
}

}  // namespace tarn
