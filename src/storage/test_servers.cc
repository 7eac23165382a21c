#include "storage/test_servers.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <span>
#include <utility>

#include "base/environment.h"
#include "base/error.h"
#include "base/text.h"
#include "storage/test_store.h"

namespace tarn {
namespace {

constexpr const char* kKey = "tarn-test";
constexpr const char* kSecret = "tarn-test-secret";
constexpr const char* kAzureKey = "dGFybi10ZXN0LXNlY3JldA==";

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

std::string Variable(const char* name) {
  if (auto value = FindVariable({name})) return *value;
  throw Error(ErrorCode::kNotFound, "{} is not set", name).WithHint("use ./run test");
}

std::vector<const char*> Pointers(const std::vector<std::string>& words) {
  std::vector<const char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), &std::string::c_str);
  return pointers;
}

// A server with the one bucket "lake". It runs in a folder that holds data/lake.
class Emulator {
 public:
  struct Recipe {
    std::vector<std::string> command;
    std::vector<std::string> environment;
    std::string first_request;  // a method and a path, which succeed once it is ready
  };

  explicit Emulator(const std::function<Recipe(const std::string& port)>& recipe_for) {
    Recipe recipe = recipe_for(std::to_string(port));
    recipe.environment.push_back("HOME=" + folder_.path());
    mkdir((folder_.path() + "/data").c_str(), 0700);
    mkdir((folder_.path() + "/data/lake").c_str(), 0700);
    Start(Pointers(recipe.command), Pointers(recipe.environment));
    const HttpRequest probe{.head = recipe.first_request +
                                    " HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: 0\r\n"};
    for (int tries = 0; !Forward(probe, port).starts_with("HTTP/1.1 20"); ++tries) {
      if (tries == 2400 || waitpid(process_, nullptr, WNOHANG) != 0) {
        throw Error(ErrorCode::kUnavailable, "{} did not start", recipe.command.front());
      }
      usleep(50'000);
    }
  }
  Emulator(const Emulator&) = delete;
  Emulator& operator=(const Emulator&) = delete;
  ~Emulator() {
    kill(process_, SIGKILL);
    waitpid(process_, nullptr, 0);
  }

  const int port = FreePort();

 private:
  void Start(const std::vector<const char*>& command, const std::vector<const char*>& environment) {
    const std::string folder = folder_.path();
    process_ = fork();
    if (process_ < 0) throw Error(ErrorCode::kInternal, "cannot start a process");
    if (process_ > 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (chdir(folder.c_str()) == 0 && dup2(creat("stdout", 0600), STDOUT_FILENO) >= 0) {
      execve(command.front(), const_cast<char* const*>(command.data()),
             const_cast<char* const*>(environment.data()));
    }
    _exit(127);
  }

  TempFolder folder_;
  pid_t process_ = 0;
};

template <auto SettingsAt, std::unique_ptr<ObjectStore> (*Open)(const decltype(SettingsAt(0))&)>
std::unique_ptr<ObjectStore> OpenAt(int port, const Patience& patience) {
  auto settings = SettingsAt(port);
  settings.patience = patience;
  return Open(settings);
}

}  // namespace

// From generate_account_sas of Azure's Python SDK.
const char* const kTestSasToken =
    "se=2200-01-01T00%3A00%3A00Z&sp=rwdlc&sv=2026-10-06&ss=b&srt=sco&sig=T4%"
    "2BrzyxMJn8ntgnDaEVaGzjNajS/1XDG1abzH/putqE%3D";

int MinioPort() {
  static const Emulator minio([](const std::string& port) {
    return Emulator::Recipe{
        {std::filesystem::absolute(Variable("TARN_TEST_MINIO")), "server", "--quiet", "--address",
         "127.0.0.1:" + port, "data"},
        {fmt::format("MINIO_ROOT_USER={}", kKey), fmt::format("MINIO_ROOT_PASSWORD={}", kSecret),
         "MINIO_BROWSER=off", "MINIO_UPDATE=off"},
        "GET /minio/health/cluster"};
  });
  return minio.port;
}

int AzuritePort() {
  static const Emulator azurite([](const std::string& port) {
    const std::string programs = std::filesystem::absolute(Variable("TARN_TEST_EMULATORS"));
    return Emulator::Recipe{
        {programs + "/node", programs + "/azurite-blob", "--blobHost", "127.0.0.1", "--blobPort",
         port, "--inMemoryPersistence", "--disableTelemetry", "--silent"},
        {fmt::format("AZURITE_ACCOUNTS=tarntest:{}", kAzureKey)},
        fmt::format("PUT /tarntest/lake?restype=container&{}", kTestSasToken)};
  });
  return azurite.port;
}

int FakeGcsPort() {
  static const Emulator server([](const std::string& port) {
    const std::string programs = std::filesystem::absolute(Variable("TARN_TEST_EMULATORS"));
    return Emulator::Recipe{
        {programs + "/fake-gcs-server", "-host", "127.0.0.1", "-port", port, "-scheme", "http",
         "-backend", "memory", "-data", "data", "-log-level", "error"},
        {},
        "GET /storage/v1/b/lake"};
  });
  return server.port;
}

AzureSettings TestAzureSettings(int port) {
  setenv("no_proxy", "127.0.0.1", 1);
  return {.account_name = "tarntest",
          .account_key = kAzureKey,
          .endpoint = fmt::format("http://127.0.0.1:{}/tarntest", port),
          .patience = {.first_backoff_ms = 2}};
}

GoogleSettings TestGoogleSettings(int port) {
  setenv("no_proxy", "127.0.0.1", 1);
  return {.anonymous = true,
          .endpoint = fmt::format("http://127.0.0.1:{}", port),
          .patience = {.first_backoff_ms = 2}};
}

const std::vector<TestCloud>& TestClouds() {
  static const std::vector<TestCloud> clouds = {
      {"minio", "s3://lake", MinioPort, OpenAt<TestS3Settings, OpenS3Store>},
      {"azurite", kTestContainer, AzuritePort, OpenAt<TestAzureSettings, OpenAzureStore>},
      {"fakegcs", "gs://lake", FakeGcsPort, OpenAt<TestGoogleSettings, OpenGoogleStore>}};
  return clouds;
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
          .patience = {.first_backoff_ms = 2}};
}

int FreePort() {
  const int socket = NewSocket();
  const int port = Listen(socket);
  close(socket);
  return port;
}

std::string mock::HttpReply(int status, std::string_view body, std::string_view headers) {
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
  std::vector<pollfd> sockets = {{.fd = listener_, .events = POLLIN}};
  while (poll(sockets.data(), sockets.size(), -1) > 0 || errno == EINTR) {
    for (pollfd& client : std::span(sockets).subspan(1)) {
      if (client.revents != 0 && !Reply(client.fd, answer)) close(std::exchange(client.fd, -1));
    }
    if (sockets.front().revents == 0) continue;
    const int client = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC);
    if (client < 0) break;
    sockets.push_back({.fd = client, .events = POLLIN});
  }
  for (const pollfd& client : std::span(sockets).subspan(1)) close(client.fd);
}

bool MockServer::Reply(int client, const Answer& answer) {
  const HttpRequest request = ReadRequest(client);
  if (request.head.empty()) return false;
  const std::scoped_lock lock(mutex_);
  const std::string reply = answer(request, requests_++);
  if (reply == kStall) return true;
  Send(client, reply);
  return !reply.empty() && reply.find(kClosingHeader) == std::string::npos;
}

}  // namespace tarn
