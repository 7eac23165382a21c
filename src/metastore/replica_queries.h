// The rows through which replicas learn of each other and of each other's changes.
#pragma once
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "metastore/connection.h"

namespace tarn::metastore {

// By PostgreSQL's clock, which all replicas agree on.
int64_t SharedNowMs(Connection& db);

// Writers take turns, so changes are numbered in the order of their commits, without gaps.
struct ChangeRow {
  int64_t number = 0;
  std::string replica;
  std::string topic;
  std::string key;
};

void InsertChange(Connection& db, std::string_view replica, std::string_view topic,
                  std::string_view key);
// There is always one.
ChangeRow FindLastChange(Connection& db);
std::vector<ChangeRow> ListChangesFrom(Connection& db, int64_t number);
bool HasForeignChangeAfter(Connection& db, int64_t number, std::string_view own_replica,
                           std::string_view topic, std::string_view key);
void KeepLastChanges(Connection& db, int64_t count);

// Also forgets the replicas whose leases have run out.
void RenewReplica(Connection& db, std::string_view id, int64_t now_ms, int64_t lease_ms);
void DeleteReplica(Connection& db, std::string_view id);
std::vector<std::string> ListReplicas(Connection& db, int64_t now_ms);

}  // namespace tarn::metastore
