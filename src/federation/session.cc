#include "federation/session.h"

#include <algorithm>
#include <chrono>
#include <ctime>

#include "base/json.h"
#include "base/long_waits.h"
#include "base/url.h"
#include "federation/haste.h"

namespace tarn::federation {
namespace {

using std::chrono::milliseconds;

constexpr int kMostAttempts = 4;
constexpr int64_t kFirstBackoffMs = 100;
constexpr int64_t kLongestPauseMs = kMinuteMs;
// A remote that has answered nothing for this long is silent, and only so many statements and
// jobs are let wait for it.
constexpr int64_t kSilenceMs = 2 * kSecondMs;
constexpr int kMostWaitingInSilence = 16;
constexpr int64_t kHastyMs = 500;
constexpr int64_t kMaxReplyValues = 4'000'000;
constexpr size_t kMaxQuoteBytes = 900;

// Absent on a shared thread.
thread_local std::optional<int> hops_so_far;

bool IsControl(uint8_t c) { return c < ' ' || c == 0x7f; }

bool MayPass(int status) { return status == 429 || (status >= 502 && status <= 504); }

// RFC 9110 allows a number of seconds, or a date.
std::optional<int64_t> RetryAfterMs(const HttpReply& reply) {
  const std::string text(HeaderOf(reply, "retry-after"));
  if (const auto seconds = ParseInteger<uint32_t>(text)) return *seconds * kSecondMs;
  std::tm date{};
  if (strptime(text.c_str(), "%a, %d %b %Y %H:%M:%S GMT", &date) == nullptr) return std::nullopt;
  return std::max<int64_t>((timegm(&date) * kSecondMs) - SystemClock().NowMs(), 0);
}

// Iceberg's errors, OAuth's and AWS's. Any other body is nothing that its reader should be shown.
std::string ReasonIn(const HttpReply& reply) {
  std::string reason;
  Attempt([&] {
    const Json body = ParseReply(reply);
    const Json* error = FindMember(body, "error");
    reason = error != nullptr && error->is_string() ? error->get<std::string>()
                                                    : GetString(error ? *error : body, "message");
  });
  return reason;
}

std::string TokenForm(const Endpoint& endpoint) {
  std::string form =
      fmt::format("grant_type=client_credentials&client_secret={}&scope={}",
                  PercentEncode(endpoint.client_secret), PercentEncode(endpoint.scope));
  if (!endpoint.client_id.empty()) form += "&client_id=" + PercentEncode(endpoint.client_id);
  return form;
}

AwsSigner SignerOf(const Endpoint& endpoint) {
  if (endpoint.aws_region.empty()) return nullptr;
  return OpenAwsSigner(endpoint.aws_region, endpoint.aws_access_key_id,
                       endpoint.aws_secret_access_key, endpoint.aws_session_token);
}

}  // namespace

OwnThread::OwnThread(std::string_view hops_header) {
  hops_so_far = ParseInteger<uint8_t>(hops_header).value_or(0);
}

OwnThread::~OwnThread() { hops_so_far.reset(); }

std::string_view HeaderOf(const HttpReply& reply, std::string_view name) {
  for (const auto& [key, value] : reply.headers) {
    if (AsciiLower(key) == name) return value;
  }
  return {};
}

Json ParseReply(const HttpReply& reply) {
  // A tree takes up to forty times the memory of its text. Each value follows one of these marks.
  const auto is_mark = [](char c) { return c == ',' || c == '[' || c == '{'; };
  if (std::ranges::count_if(reply.body, is_mark) > kMaxReplyValues) {
    throw Error(ErrorCode::kLimitExceeded, "its reply has over {} JSON values", kMaxReplyValues);
  }
  Json body;
  // The parser's message would quote the text.
  if (!Attempt([&] { body = ParseJson(reply.body); }) && body.is_object()) return body;
  throw Error(ErrorCode::kCorrupt, "its reply is not a JSON object")
      .WithHint("check that the connection's uri is that of an Iceberg REST catalog");
}

Session::Session(Endpoint endpoint, std::function<bool()> is_stopping)
    : endpoint_(std::move(endpoint)),
      is_stopping_(std::move(is_stopping)),
      signer_(SignerOf(endpoint_)) {}

HttpReply Session::Get(std::string_view path, std::string_view query, Deadline deadline,
                       std::string_view etag) {
  const int hops = hops_so_far.value_or(0);
  if (hops >= kMaxHops) {
    throw Error(ErrorCode::kLimitExceeded,
                "foreign catalogs lead through more than {} servers, or in a loop", kMaxHops)
        .WithHint("connect to the catalog that owns the tables");
  }
  if (const std::scoped_lock lock(mutex_);
      answered_ms_ < 0 || (in_flight_ > 0 && SteadyMs() >= waiting_since_ms_ + kSilenceMs)) {
    NoteWait(kLongWaitMs);
    if (Haste::IsOn()) deadline.ms = std::min(deadline.ms, SteadyMs() + kHastyMs);
  }
  std::string token;
  for (bool again = false;; again = true) {
    HttpRequest request{
        .url = fmt::format("{}{}{}{}", endpoint_.uri, path, query.empty() ? "" : "?", query),
        .headers = {"Accept: application/json", fmt::format("{}: {}", kHopsHeader, hops + 1)},
        .max_reply_bytes = kMaxReplyBytes};
    if (!etag.empty()) request.headers.push_back(fmt::format("If-None-Match: {}", etag));
    token = Token(deadline, token);
    if (!token.empty()) request.headers.push_back("Authorization: Bearer " + token);
    if (signer_) Sign(request, path, query);
    HttpReply reply = SendPatiently(std::move(request), deadline);
    const bool expired = reply.status == 401 || reply.status == 419;
    if (!expired || again || endpoint_.client_secret.empty()) return reply;
  }
}

// Threads that find no token each fetch their own, so none waits on another's deadline.
std::string Session::Token(Deadline deadline, std::string_view refused) {
  if (endpoint_.client_secret.empty()) return endpoint_.token;
  const int64_t now_ms = SteadyMs();
  if (const std::scoped_lock lock(mutex_); now_ms < renew_at_ms_ && token_ != refused) {
    return token_;
  }
  const HttpReply reply =
      SendPatiently({.url = endpoint_.oauth2_server_uri,
                     .headers = {"Content-Type: application/x-www-form-urlencoded"},
                     .body = TokenForm(endpoint_),
                     .max_reply_bytes = 1 << 20},
                    deadline);
  if (reply.status != 200) {
    const Error failure = Failure(reply).In("cannot sign in at " + endpoint_.oauth2_server_uri);
    if (reply.status != 400 && reply.status != 404) throw Error(failure);
    throw Error(ErrorCode::kForbidden, "{}", failure.message())
        .WithHint("check the options client_id, client_secret, scope and oauth2_server_uri");
  }
  const Json body = ParseReply(reply);
  std::string token = GetString(body, "access_token");
  if (token.empty() || token.size() > kMaxOptionBytes || std::ranges::any_of(token, IsControl)) {
    throw Error(ErrorCode::kCorrupt, "its access token cannot be sent in a header");
  }
  int64_t seconds = kHourMs / kSecondMs;
  Attempt([&] { seconds = GetInt32(body, "expires_in"); });  // if this is wrong, a 401 tells
  const std::scoped_lock lock(mutex_);
  renew_at_ms_ = now_ms + (seconds * kSecondMs * 9 / 10);
  return token_ = std::move(token);
}

// Every service but S3 signs a path that is encoded once more than it is sent.
void Session::Sign(HttpRequest& request, std::string_view path, std::string_view query) const {
  const UrlParts base = SplitUrl(endpoint_.uri);
  std::string signed_path;
  for (const char c : fmt::format("{}{}", base.path, path)) {
    signed_path += c == '/' ? "/" : PercentEncode({c});
  }
  request.headers.push_back(fmt::format("Host: {}", base.authority));
  for (const auto& [name, value] : signer_({.service = endpoint_.aws_service,
                                            .region = endpoint_.aws_region,
                                            .method = "GET",
                                            .path = signed_path,
                                            .query = query,
                                            .headers = {{"host", std::string(base.authority)}},
                                            .body = ""})) {
    request.headers.push_back(fmt::format("{}: {}", name, value));
  }
}

HttpReply Session::SendPatiently(HttpRequest request, Deadline deadline) {
  int64_t next_ms = 0;
  for (int attempt = 1;; ++attempt) {
    HttpReply reply = Send(request, next_ms, deadline);
    if (!MayPass(reply.status)) return reply;
    const int64_t wait_ms = RetryAfterMs(reply).value_or(kFirstBackoffMs << (attempt - 1));
    next_ms = SteadyMs() + wait_ms;
    const bool gives_up = attempt == kMostAttempts || next_ms >= deadline.ms;
    if (reply.status == 429) {
      // A limit of rate is for all requests, so all of them wait.
      const std::scoped_lock lock(mutex_);
      paused_until_ms_ = std::min(next_ms, SteadyMs() + kLongestPauseMs);
    }
    if (gives_up) return reply;
  }
}

// A kept connection may have been closed meanwhile, so what was sent in vain is sent once more.
HttpReply Session::Send(HttpRequest& request, int64_t not_before_ms, Deadline deadline) {
  int64_t noted_ms = 0;
  request.is_abandoned = [&] {
    const int64_t now_ms = SteadyMs();
    return !NoteWait(now_ms - std::exchange(noted_ms, now_ms)) || is_stopping_();
  };
  request.ca_file = endpoint_.ca_file;
  for (bool again = false;; again = true) {
    Enter(not_before_ms, deadline);
    noted_ms = SteadyMs();
    request.timeout_ms = std::max<int64_t>(deadline.ms - noted_ms, 0) + 2;
    HttpReply reply;
    bool sent = false;
    const auto error = Attempt([&] { reply = http_.Send(request, sent); });
    Leave(/*answered=*/!error);
    if (!error) return reply;
    if (SteadyMs() >= deadline.ms) {
      const std::scoped_lock lock(mutex_);
      answered_ms_ = -1;
      throw TimedOut();
    }
    if (again || !sent) throw error->WithHint("check that it is up, and the connection's uri");
  }
}

void Session::Enter(int64_t not_before_ms, Deadline deadline) {
  std::unique_lock lock(mutex_);
  for (;;) {
    const int64_t now_ms = SteadyMs();
    if (is_stopping_()) throw Error(ErrorCode::kUnavailable, "the server is shutting down");
    if (!NoteWait(0)) throw Error(ErrorCode::kUnavailable, "the wait for it was cancelled");
    if (now_ms >= deadline.ms) throw TimedOut();
    if (paused_until_ms_ >= deadline.ms) {
      throw Error(ErrorCode::kUnavailable, "it is limiting the rate of requests (HTTP 429)")
          .WithHint(
              fmt::format("try again in {} s", 1 + ((paused_until_ms_ - now_ms) / kSecondMs)));
    }
    int64_t until_ms = std::max(paused_until_ms_, not_before_ms);
    if (now_ms >= until_ms) {
      if (hops_so_far || in_flight_ < kMostWaitingInSilence || now_ms < answered_ms_ + kSilenceMs)
        break;
      until_ms = std::min(waiting_since_ms_ + kSilenceMs, deadline.ms);
    }
    if (now_ms >= until_ms) {
      throw Error(ErrorCode::kUnavailable, "it has answered nothing for {} s, and {} requests wait",
                  (now_ms - waiting_since_ms_) / kSecondMs, in_flight_)
          .WithHint("try again once it answers");
    }
    const int64_t wait_ms = std::min(until_ms - now_ms, kSecondMs);
    NoteWait(wait_ms);
    changed_.wait_for(lock, milliseconds(wait_ms));
  }
  if (in_flight_++ == 0) waiting_since_ms_ = SteadyMs();
}

void Session::Leave(bool answered) {
  const std::scoped_lock lock(mutex_);
  --in_flight_;
  if (answered) waiting_since_ms_ = answered_ms_ = SteadyMs();
  changed_.notify_all();
}

Error Session::TimedOut() const {
  return Error(ErrorCode::kUnavailable, "it timed out: {} has not answered in full within {} ms",
               endpoint_.uri, endpoint_.timeout_ms)
      .WithHint("try again, or raise the connection's option timeout");
}

Error Session::Failure(const HttpReply& reply) const {
  const std::string reason = Quote(ReasonIn(reply));
  const auto failure = [&](ErrorCode code, std::string_view what, std::string hint) {
    return Error(code, "{} (HTTP {}){}{}", what, reply.status, reason.empty() ? "" : ": ", reason)
        .WithHint(std::move(hint));
  };
  if (reply.status / 100 == 3) {
    return failure(ErrorCode::kUnsupported, "it answered with a redirect, which Tarn never follows",
                   "if it has moved, give the connection its new uri");
  }
  // Never a 401, which would tell Tarn's own client that its token had lapsed.
  if (reply.status == 401 || reply.status == 403 || reply.status == 419) {
    return failure(ErrorCode::kForbidden, "it refused the connection's credentials",
                   "grant them access there, or renew them with ALTER CONNECTION");
  }
  if (reply.status == 429) {
    return failure(ErrorCode::kUnavailable, "it is limiting the rate of requests",
                   "try again later");
  }
  if (reply.status >= 500) return failure(ErrorCode::kUnavailable, "it failed", "try again later");
  return failure(ErrorCode::kUnsupported, "it refused the request", "");
}

std::string Session::Quote(std::string text) const {
  const std::scoped_lock lock(mutex_);
  text.resize(std::min(text.size(), kMaxQuoteBytes + (3 * kMaxOptionBytes)));
  for (const std::string& secret :
       {token_, endpoint_.token, endpoint_.client_secret, PercentEncode(endpoint_.client_secret),
        endpoint_.aws_secret_access_key, endpoint_.aws_session_token}) {
    constexpr std::string_view kHidden = "(secret)";
    for (size_t at = 0; !secret.empty() && (at = text.find(secret, at)) != std::string::npos;
         at += kHidden.size()) {
      text.replace(at, secret.size(), kHidden);
    }
  }
  text.resize(std::min(text.size(), kMaxQuoteBytes));
  std::ranges::replace_if(text, IsControl, ' ');
  return text;
}

}  // namespace tarn::federation
