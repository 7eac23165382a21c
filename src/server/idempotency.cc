// A write's receipt commits with the write itself, so a repeat never applies it again, whenever the
// server may have died.
#include <algorithm>
#include <cctype>

#include "base/ids.h"
#include "server/delegation.h"

namespace tarn::server {
namespace {

bool IsUuid(std::string_view text) {
  constexpr std::string_view kShape = "00000000-0000-0000-0000-000000000000";
  return std::ranges::equal(text, kShape, [](unsigned char c, char shape) {
    return shape == '-' ? c == '-' : std::isxdigit(c) != 0;
  });
}

std::string FingerprintOf(const Request& request) {
  const std::string text = fmt::format("{} {}?{} {}", request.method, request.path, request.query,
                                       Fingerprint::Of(request.body).Hex());
  return Fingerprint::Of(text).Hex();
}

// A failure of the server may pass, and so may a refusal of the caller.
bool IsFinal(int status) { return status < 500 && status != 401 && status != 403; }

Response Replay(const Operation& operation, RestCall& call, const metastore::Receipt& receipt) {
  if (!receipt.body.empty()) {
    Response response = JsonResponse(receipt.body);
    response.status = receipt.status;
    return response;
  }
  if (operation.replay == nullptr) return NoContent();
  Response response = Answering([&] { return operation.replay(call, receipt.metadata_location); });
  if (response.status < 400) return response;
  // On a 4xx the client would take its commit for lost, and delete the files that it added.
  throw Error(ErrorCode::kOutcomeUnknown,
              "the request has been applied, but its answer, {}, can no longer be read",
              receipt.metadata_location)
      .WithHint("load the table or view afresh");
}

// Java's client takes a 503 to mean that nothing landed, so a receipt is looked for before this.
Response Handle(const Operation& operation, RestCall& call) {
  if (call.catalog.stopping()) throw catalog::ShuttingDown();
  // A drop takes its grants with it, so a repeat could not be authorised: the receipt comes first.
  if (operation.shortcut == nullptr && !operation.rule.in_handler) {
    call.Authorize(operation.rule.action, call.name);
  }
  return operation.handle(call);
}

}  // namespace

Response HandleOnce(const Operation& operation, RestCall& call) {
  const std::string_view key = call.request.Header("Idempotency-Key");
  if (key.empty() || !Writes(operation.rule.action)) return Handle(operation, call);
  if (!IsUuid(key)) throw Error(ErrorCode::kInvalidArgument, "Idempotency-Key must be a UUID");

  catalog::Ledger& ledger = call.catalog.ledger();
  catalog::Caller& caller = call.caller;
  const auto in_use = ledger.UseKey(caller, key, FingerprintOf(call.request));
  if (const auto earlier = ledger.FindReceipt(caller)) {
    return WithAccessAgain(operation, call, Replay(operation, call, *earlier));
  }

  Response response = Answering([&] { return Handle(operation, call); });
  if (!caller.receipt_kept && IsFinal(response.status)) {  // it changed nothing
    caller.changes.clear();
    caller.receipt.status = response.status;
    caller.receipt.metadata_location.clear();
    caller.receipt.body = response.body ? *response.body : "";
    const auto error = Attempt([&] { ledger.Write(caller, [](metastore::Connection&) {}); });
    // A twin of the request, on another replica, has ended first.
    const auto twin = error ? ledger.FindReceipt(caller) : std::nullopt;
    if (twin) return WithAccessAgain(operation, call, Replay(operation, call, *twin));
    if (error) throw Error(ErrorCode::kOutcomeUnknown, "{}", error->what());
  }
  return response;
}

}  // namespace tarn::server
