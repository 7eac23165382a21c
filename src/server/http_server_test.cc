#include "server/http_server.h"

#include <arpa/inet.h>
#include <gmock/gmock.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "base/text.h"

namespace tarn::server {
namespace {

using testing::EndsWith;

class Echo final : public Service {
 public:
  std::optional<Response> Screen(const Request& /*head*/) override { return std::nullopt; }

  void Serve(const Request& request, Responder respond) override {
    if (request.path != "/dropped") return respond(TextResponse(std::string(request.body)));
    const std::jthread elsewhere([dropped = std::move(respond)] {});
  }

  Response Reject(const Request& /*partial*/, int status, std::string_view /*reason*/) override {
    return {.status = status};
  }
};

class Client {
 public:
  explicit Client(const HttpServer& server) {
    const auto port = ParseInteger<uint16_t>(server.url().substr(server.url().rfind(':') + 1));
    const sockaddr_in address{AF_INET, htons(port.value()), {htonl(INADDR_LOOPBACK)}};
    const timeval patience{.tv_sec = 20};
    setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    EXPECT_EQ(connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  }
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client() { close(socket_); }

  bool Send(std::string_view text) const {
    return send(socket_, text.data(), text.size(), MSG_NOSIGNAL) == std::ssize(text);
  }

  std::string ReadUntilClosed() const {
    std::string text;
    std::array<char, 4096> piece{};
    ssize_t count = 0;
    while ((count = read(socket_, piece.data(), piece.size())) > 0)
      text.append(piece.data(), count);
    EXPECT_FALSE(count < 0 && errno == EAGAIN) << "the server kept the connection open";
    return text;
  }

 private:
  int socket_ = socket(AF_INET, SOCK_STREAM, 0);
};

class HttpServerTest : public testing::Test {
 protected:
  const HttpServer& Start(const HttpLimits& limits) {
    server_.emplace(HttpSettings{.listen = "127.0.0.1:0", .limits = limits}).Start(echo_);
    return *server_;
  }

 private:
  Echo echo_;
  std::optional<HttpServer> server_;
};

TEST_F(HttpServerTest, ClosesOnAClientThatStallsAtAnyStep) {
  const HttpServer& server =
      Start({.head_timeout_ms = 500, .transfer_timeout_ms = 500, .idle_timeout_ms = 500});
  const Client silent(server);
  const Client in_head(server);
  const Client in_body(server);
  const Client idle(server);
  in_head.Send("POST / HTTP/1.1\r\nHost");
  in_body.Send("POST / HTTP/1.1\r\nContent-Length: 2\r\n\r\nh");
  idle.Send("POST / HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi");
  for (const Client* client : {&silent, &in_head, &in_body})
    EXPECT_EQ(client->ReadUntilClosed(), "");
  EXPECT_THAT(idle.ReadUntilClosed(), EndsWith("keep-alive\r\n\r\nhi"));
}

TEST_F(HttpServerTest, ATrickleOfBytesBuysNoTime) {
  const Client client(Start({.head_timeout_ms = 100}));
  client.Send("GET /");
  int sent = 0;
  for (; sent < 2000 && client.Send("x"); ++sent) usleep(10'000);
  EXPECT_LT(sent, 2000);
}

TEST_F(HttpServerTest, TurnsAwayConnectionsPastTheLimitAndServesTheRest) {
  const HttpServer& server = Start({.connections = 1, .head_timeout_ms = kMinuteMs});
  const Client first(server);
  EXPECT_EQ(Client(server).ReadUntilClosed(), "");
  first.Send("POST / HTTP/1.0\r\nContent-Length: 2\r\n\r\nhi");
  EXPECT_THAT(first.ReadUntilClosed(), EndsWith("hi"));
}

TEST_F(HttpServerTest, ClosesAConnectionWhoseAnswerIsDropped) {
  const Client client(Start({}));
  client.Send("GET /dropped HTTP/1.1\r\n\r\n");
  EXPECT_EQ(client.ReadUntilClosed(), "");
}

}  // namespace
}  // namespace tarn::server
