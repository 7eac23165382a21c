// Servers for tests of S3 storage, all on loopback.
#pragma once
#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "storage/stores.h"

namespace tarn {

// The port of a MinIO server with the one bucket "lake". The first call starts the program that
// TARN_TEST_MINIO names, or throws; it ends with this process.
int MinioPort();

// Settings for a server on this port, with MinIO's keys and short waits. It also keeps the AWS SDK
// away from the user's own settings and the instance metadata service.
S3Settings TestS3Settings(int port);

// A port on which nothing listens.
int FreePort();

struct HttpRequest {
  std::string head;  // up to the end of the last header's line
  std::string body;

  bool Is(std::string_view method) const { return head.starts_with(method); }
};

inline constexpr std::string_view kClosingHeader = "Connection: close\r\n";

std::string HttpReply(int status, std::string_view body, std::string_view headers = "");

// Passes a request to the server on `port`, and returns its reply, which is empty if none comes.
std::string Forward(const HttpRequest& request, int port);

// Serves one connection at a time, with the bytes that `answer` returns. It hangs up after a reply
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
  // Returns false if it has left the connection stalled.
  bool Converse(int client, const Answer& answer);

  int listener_;
  int port_;
  mutable std::mutex mutex_;
  int requests_ = 0;
  std::thread thread_;
};

}  // namespace tarn
