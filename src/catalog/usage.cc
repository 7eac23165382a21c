#include "catalog/usage.h"

#include <set>
#include <utility>

#include "catalog/securable.h"

#include "catalog/delta_door.h"

namespace tarn::catalog {
namespace {

using metastore::Connection;

Use UseBy(const Caller& caller, Use::Kind kind, const RelationName& table) {
  return {.kind = kind,
          .table_key = Securable::Of(table).Key(),
          .principal = caller.principal.name,
          .outside = caller.origin.outside};
}

// Only comparisons that a tighter range of values would help.
void GatherColumns(const Predicate& filter, std::set<int32_t>& ids) {
  using enum Predicate::Op;
  if (filter.op == kNot || filter.op == kNotEq || filter.op == kNotIn) return;
  if (!filter.values.empty()) ids.insert(filter.field_id);
  for (const Predicate& child : filter.children) GatherColumns(child, ids);
}

}  // namespace

void Usage::Count(Use use) {
  const int64_t now_ms = clock_.NowMs();
  use.day = now_ms / kDayMs;
  const std::scoped_lock lock(mutex_);
  Tally& tally = waiting_[std::move(use)];
  ++tally.count;
  tally.last_ms = now_ms;
}

void Usage::NoteRead(const Caller& caller, const RelationName& table) {
  Use use = UseBy(caller, Use::Kind::kRead, table);
  if (IsDeltaClient(caller.origin)) use.detail = kDeltaDoor;
  Count(std::move(use));
}

void Usage::NoteWrite(const Caller& caller, const RelationName& table,
                      std::span<const RelationName> sources) {
  Use use = UseBy(caller, Use::Kind::kWrite, table);
  if (sources.empty()) Count(use);
  for (const RelationName& source : sources) {
    use.detail = Securable::Of(source).Key();
    Count(use);
  }
}

void Usage::NoteFilter(const RelationName& table, const Type& columns, const Predicate& filter) {
  std::set<int32_t> ids;
  GatherColumns(filter, ids);
  if (ids.empty()) return;
  VisitFields(columns, [&](const Field& field, const std::string& path) {
    if (!ids.contains(field.id)) return;
    Count({.kind = Use::Kind::kFilter, .table_key = Securable::Of(table).Key(), .detail = path});
  });
}

void Usage::Flush() {
  const std::scoped_lock flushing(flush_mutex_);
  std::unique_lock lock(mutex_);
  const std::map<Use, Tally> counted = std::exchange(waiting_, {});
  lock.unlock();
  if (counted.empty()) return;
  metastore_.Write([&](Connection& db) {
    for (const auto& [use, tally] : counted) AddTally(db, use, tally.count, tally.last_ms);
  });
}

std::vector<Tally> Usage::Load(Use::Kind kind, int64_t since_ms, std::string_view table_key) {
  Flush();
  std::vector<Tally> tallies;
  metastore_.Read([&](Connection& db) { tallies = LoadTallies(db, kind, since_ms, table_key); });
  return tallies;
}

}  // namespace tarn::catalog
