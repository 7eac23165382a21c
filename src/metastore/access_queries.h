// Owners, grants and the audit.
#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "metastore/connection.h"

namespace tarn::metastore {

struct SecurableRow {
  std::string key;
  std::string owner_id;
  std::string comment;
  std::string settings = "{}";  // a JSON object
};

struct GrantRow {
  std::string key;
  std::string principal_id;
  std::string privilege;
};

// Where a dropped table's owner and grants wait. DeleteRelation takes them with it.
inline std::string DroppedKey(std::string_view id) { return "dropped/" + std::string(id); }

// Those with this key, or with no key, all.
std::vector<SecurableRow> LoadSecurables(Connection& db, std::optional<std::string_view> key);
std::vector<GrantRow> LoadGrants(Connection& db, std::optional<std::string_view> key);

// The keys that continue `key` with a slash or a colon, in order.
std::vector<std::string> ListKeysBeneath(Connection& db, std::string_view key);

void PutSecurable(Connection& db, const SecurableRow& row);
// These take its grants with it. A move replaces whatever had the new key.
void DeleteSecurable(Connection& db, std::string_view key);
void MoveSecurable(Connection& db, std::string_view from, std::string_view to);

void PutGrant(Connection& db, const GrantRow& row);
void DeleteGrant(Connection& db, const GrantRow& row);
// Deletes its grants, and gives what it owned to the heir. Returns the keys that this changed.
std::vector<std::string> Disinherit(Connection& db, std::string_view principal_id,
                                    std::string_view heir_id);

std::optional<std::string> FindSetting(Connection& db, std::string_view name);
void PutSetting(Connection& db, std::string_view name, std::string_view value);

// A batch is JSON lines, deflated.
void InsertAuditBatch(Connection& db, int64_t written_ms, std::string_view batch);
struct AuditBatch {
  int64_t number = 0;
  int64_t written_ms = 0;
  std::string events;
};
// The newest one with a lower number.
std::optional<AuditBatch> FindAuditBatchBefore(Connection& db, int64_t number);
// Deletes those of the oldest thousand that were written before `ms`, and returns their count.
int64_t DeleteOldestAuditBatches(Connection& db, int64_t ms);

}  // namespace tarn::metastore
