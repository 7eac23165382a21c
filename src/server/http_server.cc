// The one file that includes Asio and Beast, which are slow to compile.
#include "server/http_server.h"

#include <sys/resource.h>

#include <boost/asio/dispatch.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include <array>
#include <atomic>
#include <deque>
#include <thread>
#include <unordered_set>

#include "base/error.h"
#include "base/ids.h"
#include "base/log.h"
#include "base/parallel.h"
#include "base/text.h"
#include "base/worker_pool.h"

namespace tarn::server {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using Failure = boost::system::error_code;
using Socket = asio::basic_stream_socket<tcp, asio::io_context::executor_type>;
using std::chrono::milliseconds;

constexpr int64_t kNoDeadline = std::numeric_limits<int64_t>::max();
constexpr size_t kHeadReadBytes = 4 << 10;
constexpr size_t kBodyReadBytes = 64 << 10;
constexpr int64_t kLingerMs = 2 * kSecondMs;

// What all connections share.
struct Common {
  HttpLimits limits;
  Service* service = nullptr;
  std::optional<asio::ssl::context> tls;
  std::atomic<size_t> connections = 0;
  std::atomic<bool> draining = false;
};

class Connection;

// One network thread, and what only that thread touches.
struct Loop {
  std::string id_prefix = ToHex(RandomBytes(6));
  uint64_t requests = 0;
  std::unordered_set<Connection*> connections;
  asio::io_context io{1};
  asio::steady_timer sweeper{io};
  std::jthread thread;
};

// Reads a request, waits for its answer, writes that, and begins again. Each pending step holds a
// reference, so the connection ends when no step follows.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Common& common, Loop& loop, Socket socket)
      : common_(common), loop_(loop), socket_(std::move(socket)) {
    Failure ignored;
    peer_ = socket_.remote_endpoint(ignored).address().to_string();
    socket_.set_option(tcp::no_delay(true), ignored);
    if (common.tls) tls_.emplace(socket_, *common.tls);
    loop_.connections.insert(this);
  }

  ~Connection() {
    loop_.connections.erase(this);
    --common_.connections;
  }

  void Start() {
    Allow(common_.limits.head_timeout_ms);
    if (!tls_) return NextRequest();
    tls_->async_handshake(asio::ssl::stream_base::server, [self = shared_from_this()](Failure f) {
      if (!f) self->NextRequest();
    });
  }

  // One sweep over all connections is cheaper than a timer for each read and write.
  void CloseIfOverdue(int64_t now_ms) {
    Failure ignored;
    if (now_ms >= deadline_ms_ || (idle_ && common_.draining)) socket_.close(ignored);
  }

 private:
  using Step = void (Connection::*)();

  // Holds the connection while the service works. Only the network thread may destroy a connection,
  // so the reference goes back there: with the response, or else when the last responder is
  // dropped.
  struct Wait {
    std::shared_ptr<Connection> connection;

    ~Wait() {
      if (!connection) return;
      const auto executor = connection->socket_.get_executor();
      asio::post(executor, [unanswered = std::move(connection)] {});
    }
  };

  void Allow(int64_t timeout_ms) { deadline_ms_ = SteadyMs() + timeout_ms; }

  void Read(size_t bytes, Step next) {
    auto then = [self = shared_from_this(), next](Failure failure, size_t count) {
      self->input_.commit(count);
      if (!failure) (*self.*next)();
    };
    const auto space = input_.prepare(bytes);
    tls_ ? tls_->async_read_some(space, std::move(then))
         : socket_.async_read_some(space, std::move(then));
  }

  void Write(std::string_view head, std::string_view body, Step next) {
    auto then = [self = shared_from_this(), next](Failure failure, size_t) {
      if (!failure) (*self.*next)();
    };
    const std::array buffers = {asio::buffer(head), asio::buffer(body)};
    // Asio would otherwise write 64 KiB at a time.
    const auto all = [](Failure failure, size_t) { return failure ? 0 : SIZE_MAX; };
    tls_ ? asio::async_write(*tls_, buffers, all, std::move(then))
         : asio::async_write(socket_, buffers, all, std::move(then));
  }

  void NextRequest() {
    if (served_) Allow(common_.limits.idle_timeout_ms);
    idle_ = true;
    response_ = {};
    request_ = {.peer = peer_};
    parser_.emplace();
    parser_->header_limit(common_.limits.header_bytes);
    parser_->body_limit(UINT64_MAX);  // until the head has said what the body is
    input_.size() > 0 ? BeginRequest() : Read(kHeadReadBytes, &Connection::BeginRequest);
  }

  void BeginRequest() {
    if (served_) Allow(common_.limits.head_timeout_ms);
    idle_ = false;
    request_.id = fmt::format("{}-{:x}", loop_.id_prefix, ++loop_.requests);
    ReadHead();
  }

  // Feeds the parser once. Returns false if that has ended the request.
  bool Parse(Step again, size_t read_bytes) {
    Failure failure = http::error::need_more;
    if (input_.size() > 0) input_.consume(parser_->put(input_.data(), failure));
    if (failure == http::error::need_more && input_.size() <= common_.limits.header_bytes) {
      Read(read_bytes, again);
    } else if (failure) {
      Reject(failure);
    }
    return !failure;
  }

  uint64_t BodyLimit() const {
    return request_.path.starts_with(kUploadPath) ? kMaxFileBytes : common_.limits.body_bytes;
  }

  void Reject(Failure failure) {
    int status = 400;
    std::string reason = fmt::format("not a valid HTTP request: {}", failure.message());
    if (failure == http::error::body_limit) {
      status = 413;
      reason = fmt::format("the body is over {}", FormatByteSize(BodyLimit()));
    } else if (failure == http::error::header_limit || failure == http::error::need_more) {
      status = 431;
      reason = fmt::format("the head is over {}", FormatByteSize(common_.limits.header_bytes));
    }
    Send(common_.service->Reject(request_, status, reason));
  }

  void ReadHead() {
    while (!parser_->is_header_done()) {
      if (!Parse(&Connection::ReadHead, kHeadReadBytes)) return;
    }
    ViewMessage();
    if (parser_->is_done()) return Serve();
    if (parser_->content_length().value_or(0) > BodyLimit()) return Reject(http::error::body_limit);
    parser_->body_limit(BodyLimit());
    const auto resume = [self = shared_from_this()] {
      asio::post(self->socket_.get_executor(), [self] { self->Screen(); });
    };
    if (!common_.service->Delays(request_, resume)) Screen();
  }

  void Screen() {
    if (auto refusal = common_.service->Screen(request_)) return Send(*std::move(refusal));
    Allow(common_.limits.transfer_timeout_ms);
    parser_->eager(true);
    if (AsciiLower(request_.Header("Expect")) != "100-continue") return ReadBody();
    Write("HTTP/1.1 100 Continue\r\n\r\n", "", &Connection::ReadBody);
  }

  void ReadBody() {
    while (!parser_->is_done()) {
      if (!Parse(&Connection::ReadBody, kBodyReadBytes)) return;
    }
    request_.body = parser_->get().body();
    Serve();
  }

  void ViewMessage() {
    const auto& message = parser_->get();
    const std::string_view target = message.target();
    request_.method = message.method_string();
    request_.path = target.substr(0, target.find('?'));
    request_.query = target.substr(std::min(request_.path.size() + 1, target.size()));
    request_.headers.reserve(8);
    for (const auto& field : message) {
      request_.headers.emplace_back(field.name_string(), field.value());
    }
  }

  void Serve() {
    deadline_ms_ = kNoDeadline;
    auto wait = std::make_shared<Wait>(shared_from_this());
    common_.service->Serve(request_, [wait = std::move(wait)](Response response) {
      const auto executor = wait->connection->socket_.get_executor();
      asio::dispatch(executor,
                     [self = std::move(wait->connection), sent = std::move(response)]() mutable {
                       self->Send(std::move(sent));
                     });
    });
  }

  void Send(Response response) {
    response_ = std::move(response);
    served_ = true;
    const bool keep_alive = parser_->is_done() && parser_->keep_alive() && !common_.draining;
    std::string_view body = response_.body ? *response_.body : std::string_view();
    const auto& [replaced, spliced] = response_.splice;
    body.remove_prefix(replaced);
    FormatHead(body.size() + response_.unsent_bytes + (spliced ? spliced->size() : 0), keep_alive);
    if (spliced) head_ += *spliced;
    Allow(common_.limits.transfer_timeout_ms);
    Write(head_, request_.method == "HEAD" ? "" : body,
          keep_alive ? &Connection::NextRequest : &Connection::Finish);
  }

  void FormatHead(size_t body_size, bool keep_alive) {
    const int status = response_.status;
    const std::string_view reason = http::obsolete_reason(http::int_to_status(status));
    fmt::memory_buffer head;
    const fmt::appender out(head);
    fmt::format_to(out, "HTTP/1.1 {} {}\r\nX-Request-Id: {}\r\n", status, reason, request_.id);
    if (body_size > 0) fmt::format_to(out, "Content-Type: {}\r\n", response_.content_type);
    if (status != 204 && status != 304) fmt::format_to(out, "Content-Length: {}\r\n", body_size);
    for (const auto& [name, value] : response_.headers) {
      fmt::format_to(out, "{}: {}\r\n", name, value);
    }
    fmt::format_to(out, "Connection: {}\r\n\r\n", keep_alive ? "keep-alive" : "close");
    head_.assign(head.data(), head.size());
  }

  void Finish() {
    Allow(kLingerMs);
    if (!parser_->is_done()) {
      // Closing with input unread would reset the connection before the client saw the answer.
      Failure ignored;
      if (!tls_) socket_.shutdown(tcp::socket::shutdown_send, ignored);
      Discard();
    } else if (tls_) {
      tls_->async_shutdown([self = shared_from_this()](Failure) {});
    }
  }

  void Discard() {
    input_.clear();
    Read(kBodyReadBytes, &Connection::Discard);
  }

  Common& common_;
  Loop& loop_;
  Socket socket_;
  std::optional<asio::ssl::stream<Socket&>> tls_;
  std::string peer_;
  int64_t deadline_ms_ = kNoDeadline;
  bool idle_ = true;
  bool served_ = false;

  boost::beast::flat_buffer input_;
  std::optional<http::request_parser<http::string_body>> parser_;
  Request request_;
  Response response_;
  std::string head_;
};

tcp::endpoint Resolve(asio::io_context& io, const std::string& listen) {
  const size_t colon = listen.rfind(':');
  const auto port = ParseInteger<uint16_t>(listen.substr(colon + 1));
  if (colon == std::string::npos || colon == 0 || !port) {
    throw Error(ErrorCode::kInvalidArgument, "cannot listen on '{}': it is not HOST:PORT", listen)
        .WithHint("write it like 127.0.0.1:8181 or [::1]:8181");
  }
  std::string host = listen.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  Failure failure;
  const auto found = tcp::resolver(io).resolve(host, "0", tcp::resolver::passive, failure);
  if (failure) {
    throw Error(ErrorCode::kInvalidArgument, "cannot listen on {}: {}", listen, failure.message());
  }
  return {found.begin()->endpoint().address(), *port};
}

asio::ssl::context LoadTls(const HttpSettings& settings) {
  if (settings.tls_certificate.empty() || settings.tls_key.empty()) {
    throw Error(ErrorCode::kInvalidArgument, "TLS needs both a certificate and its key")
        .WithHint("pass --tls-cert and --tls-key");
  }
  asio::ssl::context tls(asio::ssl::context::tls_server);
  SSL_CTX_set_min_proto_version(tls.native_handle(), TLS1_2_VERSION);
  tls.set_password_callback([](auto...) { return std::string(); });  // never prompt
  Failure failure;
  tls.use_certificate_chain_file(settings.tls_certificate, failure);
  const std::string& file = failure ? settings.tls_certificate : settings.tls_key;
  if (!failure) tls.use_private_key_file(settings.tls_key, asio::ssl::context::pem, failure);
  if (failure || SSL_CTX_check_private_key(tls.native_handle()) != 1) {
    throw Error(ErrorCode::kInvalidArgument, "cannot use {} for TLS: {}", file,
                failure ? failure.message() : "it is not the certificate's key")
        .WithHint("give a PEM certificate chain and its unencrypted PEM key");
  }
  return tls;
}

// Raises the limit on open files as far as it goes, and leaves half of them for storage.
size_t AffordableConnections() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  return files.rlim_max / 2;
}

}  // namespace

class HttpServer::State {
 public:
  explicit State(const HttpSettings& settings)
      : common_{.limits = settings.limits}, loops_(CoreCount()), acceptor_(loops_.front().io) {
    common_.limits.connections = std::min(settings.limits.connections, AffordableConnections());
    if (!settings.tls_certificate.empty() || !settings.tls_key.empty()) {
      common_.tls.emplace(LoadTls(settings));
    }
    const tcp::endpoint endpoint = Resolve(loops_.front().io, settings.listen);
    if (!common_.tls && !endpoint.address().is_loopback() && !settings.allow_plain_http) {
      throw Error(ErrorCode::kInvalidArgument,
                  "plain HTTP on {} would send tokens across the network unencrypted",
                  settings.listen)
          .WithHint("pass --tls-cert and --tls-key, or --allow-plain-http behind a TLS proxy");
    }
    try {
      acceptor_ = tcp::acceptor(loops_.front().io, endpoint);
    } catch (const boost::system::system_error& error) {
      throw Error(ErrorCode::kInvalidArgument, "cannot listen on {}: {}", settings.listen,
                  error.code().message())
          .WithHint("choose another address with --listen; port 0 picks a free one");
    }
    url_ = fmt::format("{}://{}:{}", common_.tls ? "https" : "http",
                       settings.listen.substr(0, settings.listen.rfind(':')),
                       acceptor_.local_endpoint().port());
  }

  ~State() { Stop(); }

  const std::string& url() const { return url_; }

  void Start(Service& service) {
    common_.service = &service;
    Accept();
    for (Loop& loop : loops_) {
      Sweep(loop);
      loop.thread = std::jthread([&loop] {
        while (const auto error = Attempt([&] { loop.io.run(); })) {
          Log(LogLevel::kError, "connection failed").With("error", error->what());
        }
      });
    }
  }

  void Drain(int64_t timeout_ms) {
    common_.draining = true;
    asio::post(loops_.front().io, [this] { acceptor_.close(); });
    const int64_t deadline_ms = SteadyMs() + timeout_ms;
    do {
      for (Loop& loop : loops_) asio::post(loop.io, [&loop] { CloseOverdue(loop); });
      std::this_thread::sleep_for(milliseconds(5));
    } while (common_.connections > 0 && SteadyMs() < deadline_ms);
  }

  void Stop() {
    for (Loop& loop : loops_) {
      loop.io.stop();
      if (loop.thread.joinable()) loop.thread.join();
    }
  }

 private:
  // Waits for readiness instead of accepting asynchronously, so that no pending operation of one
  // loop holds a socket of another.
  void Accept() {
    acceptor_.non_blocking(true);
    acceptor_.async_wait(tcp::acceptor::wait_read, [this](Failure failure) {
      if (failure || !acceptor_.is_open()) return;
      while (!failure) {
        Loop& loop = loops_[accepted_ % loops_.size()];
        Socket socket = acceptor_.accept(loop.io, failure);
        if (!failure) Admit(loop, std::move(socket));
      }
      if (failure == asio::error::would_block) return Accept();
      // Out of descriptors, most likely: trying again at once would spin.
      Log(LogLevel::kWarning, "cannot accept").With("error", failure.message());
      auto pause = std::make_shared<asio::steady_timer>(loops_.front().io, milliseconds(100));
      pause->async_wait([this, pause](Failure) {
        if (acceptor_.is_open()) Accept();
      });
    });
  }

  void Admit(Loop& loop, Socket socket) {
    if (common_.connections >= common_.limits.connections) {
      Log(LogLevel::kWarning, "connection refused")
          .With("limit", static_cast<int64_t>(common_.limits.connections));
      return;
    }
    ++accepted_;
    ++common_.connections;
    asio::post(loop.io, [this, &loop, socket = std::move(socket)]() mutable {
      std::make_shared<Connection>(common_, loop, std::move(socket))->Start();
    });
  }

  static void CloseOverdue(Loop& loop) {
    const int64_t now_ms = SteadyMs();
    for (Connection* connection : loop.connections) connection->CloseIfOverdue(now_ms);
  }

  void Sweep(Loop& loop) {
    CloseOverdue(loop);
    loop.sweeper.expires_after(milliseconds(common_.limits.head_timeout_ms / 10));
    loop.sweeper.async_wait([this, &loop](Failure failure) {
      if (!failure) Sweep(loop);
    });
  }

  Common common_;
  std::deque<Loop> loops_;
  tcp::acceptor acceptor_;
  size_t accepted_ = 0;
  std::string url_;
};

HttpServer::HttpServer(const HttpSettings& settings) : state_(std::make_unique<State>(settings)) {}
HttpServer::~HttpServer() = default;
const std::string& HttpServer::url() const { return state_->url(); }
void HttpServer::Start(Service& service) { state_->Start(service); }
void HttpServer::Drain(int64_t timeout_ms) { state_->Drain(timeout_ms); }
void HttpServer::Stop() { state_->Stop(); }

}  // namespace tarn::server
