// Servers for tests of cloud storage, all on loopback.
#pragma once
#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "storage/azure.h"
#include "storage/google.h"
#include "storage/stores.h"

namespace tarn {

// The port of a MinIO server with the one bucket "lake". The first call starts the program that
// TARN_TEST_MINIO names, or throws; it ends with this process.
int MinioPort();

// Settings for a server on this port, with MinIO's keys and short waits. It also keeps the AWS SDK
// away from the user's own settings and the instance metadata service.
S3Settings TestS3Settings(int port);

// The same for Azurite and fake-gcs-server, from the folder that TARN_TEST_EMULATORS names.
int AzuritePort();
int FakeGcsPort();
AzureSettings TestAzureSettings(int port);
GoogleSettings TestGoogleSettings(int port);

inline constexpr const char* kTestContainer = "abfss://lake@tarntest.dfs.core.windows.net";
// Allows everything on Azurite's account.
extern const char* const kTestSasToken;

struct TestCloud {
  std::string name;    // of its emulator
  std::string bucket;  // a URL
  int (*port)();
  std::unique_ptr<ObjectStore> (*open)(int port, const Patience& patience);

  std::unique_ptr<ObjectStore> StoreAt(int at) const { return open(at, {.first_backoff_ms = 2}); }
};
const std::vector<TestCloud>& TestClouds();

// A port on which nothing listens.
int FreePort();

// base/http_client.h has two of these names, and is linked into the same program.
inline namespace mock {

struct HttpRequest {
  std::string head;  // up to the end of the last header's line
  std::string body;

  bool Is(std::string_view method) const { return head.starts_with(method); }
};

inline constexpr std::string_view kClosingHeader = "Connection: close\r\n";

std::string HttpReply(int status, std::string_view body, std::string_view headers = "");

}  // namespace mock

// Passes a request to the server on `port`, and returns its reply, which is empty if none comes.
std::string Forward(const HttpRequest& request, int port);

// Serves one request at a time, with the bytes that `answer` returns. It hangs up after a reply
// that is empty or has kClosingHeader.
class MockServer {
 public:
  // The first request is number 0.
  using Answer = std::function<std::string(const HttpRequest&, int number)>;
  // An answer that keeps the connection open and silent.
  static constexpr const char* kStall = "stall";

  explicit MockServer(Answer answer);
  MockServer(const MockServer&) = delete;
  MockServer& operator=(const MockServer&) = delete;
  ~MockServer();

  int port() const { return port_; }
  int requests() const;

 private:
  void Serve(const Answer& answer);
  // Returns false once it is time to hang up.
  bool Reply(int client, const Answer& answer);

  int listener_;
  int port_;
  mutable std::mutex mutex_;
  int requests_ = 0;
  std::thread thread_;
};

}  // namespace tarn
