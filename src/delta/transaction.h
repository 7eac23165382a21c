// What a commit means to do, whether it still can, and its text.
#pragma once
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>

#include "delta/state.h"

namespace tarn::delta {

struct Transaction {
  std::string operation;
  std::string user;
  StringMap parameters;
  StringMap metrics;
  bool blind_append = false;
  int64_t read_version = -1;

  ShapePtr shape;                                            // null to keep the table's
  std::map<std::string, int64_t, std::less<>> applications;  // the versions of `txn` actions
  // Their bytes belong to the caller. An add with no row id gets one if the table assigns them, for
  // which its statistics must count its rows.
  std::span<const FileAction> adds;
  std::span<const FileAction> removes;
  std::span<const FileAction> change_data;
};

// The version in an application's last `txn` action, or 0.
int64_t ApplicationVersion(const State& state, std::string_view application);

// The commit that follows `latest`. Every call gives different text.
std::string EncodeCommit(const Transaction& transaction, const State& latest, int64_t now_ms);

// Throws kConflict unless a transaction that read `base` may follow the `winners`, by Delta's
// WriteSerializable level, or by Serializable if the table asks for that. `was_read` tells whether
// a file may hold rows that the transaction depends on, and is null if it depends on none.
void CheckFileConflicts(const State& base, std::span<const CommitPtr> winners,
                        std::span<const FileAction> removes,
                        const std::function<bool(const FileAction&)>& was_read);

// `what` is the winner's deed, such as "changed the table's columns".
Error Conflict(const Commit& winner, std::string_view what);

}  // namespace tarn::delta
