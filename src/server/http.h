// Requests and responses, free of the HTTP library.
#pragma once
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tarn {
class JsonWriter;
}

namespace tarn::server {

// Its views are valid until it has been answered.
struct Request {
  std::string id;  // names it in the log, and in its response's X-Request-Id
  std::string_view peer;
  std::string_view method;
  std::string_view path;   // not decoded
  std::string_view query;  // not decoded, and without its "?"
  std::vector<std::pair<std::string_view, std::string_view>> headers;
  std::string_view body;

  // Matches the name in any letter case. Returns "" if there is none.
  std::string_view Header(std::string_view name) const;
  // What follows this scheme, given in lower case, in the Authorization header; or else "".
  std::string_view Authorization(std::string_view scheme) const;
  // Returns the decoded value of a query parameter.
  std::optional<std::string> Query(std::string_view name) const;
};

struct Response {
  int status = 200;
  std::string_view content_type = "application/json";
  // Values must be the server's own text, never a client's.
  std::vector<std::pair<std::string_view, std::string>> headers;
  // Shared, so that one text can go to many clients without a copy. Null is empty.
  std::shared_ptr<const std::string> body;
  // Sent in place of the body's first bytes: what only this client gets, and no log or receipt.
  struct Splice {
    size_t replaced = 0;
    std::shared_ptr<const std::string> text;
  } splice;
  size_t unsent_bytes = 0;  // of an answer to HEAD, which needs no body
};

Response TextResponse(std::string text, std::string_view content_type = "text/plain");
Response JsonResponse(std::string json);
// For what is one caller's alone. Java's signer, for one, would reuse a signature for another
// principal, and for another body.
Response Uncached(Response response);
// The same, of the object that `out` has begun, which this ends.
Response UncachedObject(JsonWriter& out);

// Decodes one segment of a path, or one part of a query. Java's client sends a space as "+" in
// both.
std::string DecodeComponent(std::string_view text);

// Escapes all but letters, digits, "_" and "-".
std::string EncodeComponent(std::string_view text);

// Sends the response. Call it once, from any thread.
using Responder = std::function<void(Response)>;

// What a server serves. Network threads call it, so it must neither block nor throw.
class Service {
 public:
  virtual ~Service() = default;

  // Called before Screen. If it returns true, Screen waits until `resume` is called, on any thread.
  virtual bool Delays(const Request& /*head*/, const std::function<void()>& /*resume*/) {
    return false;
  }

  // May refuse a request by its head alone, so that its body is never held in memory.
  virtual std::optional<Response> Screen(const Request& head) = 0;

  virtual void Serve(const Request& request, Responder respond) = 0;

  // Words the answer to something that is not an acceptable request.
  virtual Response Reject(const Request& partial, int status, std::string_view reason) = 0;
};

}  // namespace tarn::server
