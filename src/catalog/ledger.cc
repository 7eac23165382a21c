#include "catalog/ledger.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "metastore/postgres.h"
#include "metastore/replica_queries.h"

namespace tarn::catalog {

using metastore::Connection;

Ledger::Ledger(const Settings& settings, const Clock& clock)
    : clock_(clock), metastore_([home = settings.home, url = settings.metastore] {
        return url.empty() ? metastore::OpenSqlite(home + "/metastore.db")
                           : metastore::OpenPostgres(url);
      }) {}

int64_t Ledger::NowMs(Connection& db) const { return shared() ? SharedNowMs(db) : clock_.NowMs(); }

void Ledger::Write(Caller& caller, const metastore::Metastore::Work& work) {
  const bool only_moves_pointers =
      !caller.announced.empty() && std::ranges::all_of(caller.announced, [](const auto& one) {
        return one.topic == kPointerTopic;
      });
  std::exception_ptr failure;
  try {
    metastore_.Write([&](Connection& db) {
      // No other replica can write now, so the work may rest its checks on what is in memory.
      if (!only_moves_pointers) changes_.CatchUp();
      work(db);
      audit_.RecordChanges(db, caller);
      changes_.Store(db, caller.announced);
      if (!caller.receipt.request_key.empty()) InsertReceipt(db, caller.receipt);
    });
    caller.receipt_kept = true;
  } catch (...) {
    failure = std::current_exception();
  }
  caller.changes.clear();
  caller.authorised_at.reset();
  const auto unshown = Attempt([&] { changes_.Show(std::exchange(caller.announced, {})); });
  for (const auto& task : std::exchange(caller.after_write, {})) task();
  if (failure) std::rethrow_exception(failure);
  if (!unshown) return;
  throw Error(ErrorCode::kOutcomeUnknown, "the change was made, but cannot be read back: {}",
              unshown->what());
}

KeyLocks::Guard Ledger::UseKey(Caller& caller, std::string_view key, std::string fingerprint) {
  // Each principal has keys of its own, so that none can be given another's answer.
  caller.receipt = {.request_key = fmt::format("{} {}", AsciiLower(key), caller.principal.id),
                    .fingerprint = std::move(fingerprint),
                    .expires_ms = clock_.NowMs() + 2 * kRequestKeyLifetimeMs,
                    .status = 200};
  return keys_in_use_.Lock({caller.receipt.request_key});
}

std::optional<metastore::Receipt> Ledger::FindReceipt(const Caller& caller) {
  std::optional<metastore::Receipt> receipt;
  const auto error = Attempt([&] {
    metastore_.Peek(
        [&](Connection& db) { receipt = metastore::FindReceipt(db, caller.receipt.request_key); });
  });
  if (error) throw Error(ErrorCode::kOutcomeUnknown, "{}", error->what());
  if (receipt && receipt->fingerprint != caller.receipt.fingerprint) {
    throw Error(ErrorCode::kInvalidArgument, "this Idempotency-Key came with a different request")
        .WithHint("make a new key for each operation");
  }
  return receipt;
}

void Ledger::ForgetExpiredReceipts() {
  metastore_.Write([&](Connection& db) { DeleteExpiredReceipts(db, clock_.NowMs()); });
}

}  // namespace tarn::catalog
