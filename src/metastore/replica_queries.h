// The rows through which replicas learn of each other and of each other's changes.
#pragma once
#include <cstdint>
#include <optional>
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
// Makes every running job due.
void EndJobLeases(Connection& db);
bool HasReplica(Connection& db, std::string_view id);

// To anyone else, and under any other table, a scan plan does not exist.
struct PlanKey {
  std::string_view id;
  std::string_view principal_id;
  std::string_view table_key;
};

struct PlanRow {
  int64_t page_count = 0;
  std::string made_from;
  std::string failure;
};

void InsertPlan(Connection& db, const PlanKey& key, std::string_view replica, int64_t now_ms);
// These two do nothing if the plan is gone.
void InsertPlanPage(Connection& db, std::string_view id, int64_t number, std::string_view page);
void FinishPlan(Connection& db, std::string_view id, const PlanRow& row);
// One that is unfinished counts only while its replica runs.
std::optional<PlanRow> FindPlan(Connection& db, const PlanKey& key, int64_t since_ms);
std::optional<std::string> FindPlanPage(Connection& db, std::string_view id, int64_t number);
bool DeletePlan(Connection& db, const PlanKey& key);
// The principal keeps so many plans of one page, and as many others.
void DeleteOldPlans(Connection& db, int64_t before_ms, std::string_view principal_id, int64_t kept);

// A question for another replica.
struct Errand {
  std::string id;
  std::string question;
};

// Also deletes those that were abandoned.
void InsertErrand(Connection& db, const Errand& errand, std::string_view replica, int64_t now_ms);
// Each is given once.
std::vector<Errand> TakeErrands(Connection& db, std::string_view replica);
void SetAnswer(Connection& db, std::string_view id, std::string_view answer);
// Empty until there is one.
std::string LoadAnswer(Connection& db, std::string_view id);
void DeleteErrand(Connection& db, std::string_view id);

}  // namespace tarn::metastore
