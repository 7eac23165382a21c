#include "catalog/audit.h"

#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <utility>

#include "avro/compression.h"
#include "base/error.h"
#include "base/json_writer.h"
#include "metastore/access_queries.h"

namespace tarn::catalog {
namespace {

constexpr size_t kMostWaitingBytes = size_t{64} << 20;
constexpr size_t kLongestText = 4096;

constexpr auto kOutcomes = std::to_array<std::string_view>({"allowed", "denied", "applied"});

// The time is a line's first member.
int64_t TimeOf(std::string_view line) {
  const size_t start = line.find(':') + 1;
  return ParseInteger(line.substr(start, line.find(',') - start)).value_or(0);
}

}  // namespace

std::string Audit::Line(const Caller& caller, std::string_view action, std::string_view object,
                        Outcome outcome, std::string_view detail) const {
  JsonWriter out;
  out.Reserve(320);
  out.BeginObject().Member("time_ms", clock_.NowMs());
  out.Member("principal", caller.principal.name).Member("action", action);
  out.Member("object", object.substr(0, kLongestText));
  out.Member("outcome", kOutcomes.at(static_cast<size_t>(outcome)));
  if (!detail.empty()) out.Member("detail", detail.substr(0, kLongestText));
  const Origin& origin = caller.origin;
  out.Member("endpoint", origin.endpoint).Member("peer", origin.peer);
  return out.Member("request_id", origin.request_id).EndObject().Take() + '\n';
}

void Audit::Record(const Caller& caller, std::string_view action, std::string_view object,
                   Outcome outcome, std::string_view detail) {
  const std::string line = Line(caller, action, object, outcome, detail);
  const std::scoped_lock lock(mutex_);
  if (waiting_.size() > kMostWaitingBytes) {
    throw Error(ErrorCode::kUnavailable, "the audit cannot be written, so nothing is allowed")
        .WithHint("see the server's log for why its metastore is failing");
  }
  waiting_ += line;
}

void Audit::Insert(metastore::Connection& db, std::string_view lines) const {
  std::string scratch;
  InsertAuditBatch(db, clock_.NowMs(), avro::Deflate(lines, scratch));
}

void Audit::RecordChanges(metastore::Connection& db, const Caller& caller) const {
  std::string lines;
  for (const auto& [action, object, detail] : caller.changes) {
    lines += Line(caller, action, object, Outcome::kApplied, detail);
  }
  if (!lines.empty()) Insert(db, lines);
}

void Audit::Flush() {
  const std::scoped_lock flushing(flush_mutex_);
  std::unique_lock lock(mutex_);
  std::string lines = std::exchange(waiting_, {});
  lock.unlock();
  if (lines.empty()) return;
  try {
    std::string scratch;
    const std::string_view batch = avro::Deflate(lines, scratch);  // before it holds commits up
    metastore_.Write([&](auto& db) { InsertAuditBatch(db, clock_.NowMs(), batch); });
  } catch (const Error&) {
    lock.lock();
    waiting_ = std::move(lines) + waiting_;
    throw;
  }
}

// Each batch is a read of its own, so that a long visit holds up no other reader.
void Audit::Visit(const Visitor& visit) {
  Flush();
  std::string scratch;
  for (int64_t before = INT64_MAX;;) {
    std::optional<metastore::AuditBatch> batch;
    metastore_.Read([&](auto& db) { batch = FindAuditBatchBefore(db, before); });
    if (!batch) return;
    const std::string_view lines =
        avro::Decompress(avro::Codec::kDeflate, batch->events, 4 * kMostWaitingBytes, scratch);
    if (!visit(batch->written_ms, lines)) return;
    before = batch->number;
  }
}

bool Audit::ForgetSomeBefore(int64_t ms) {
  int64_t deleted = 0;
  metastore_.Write([&](auto& db) { deleted = DeleteOldestAuditBatches(db, ms); });
  return deleted > 0;
}

// A decision waits before it is stored, so a batch may hold events older than the batch before it.
std::vector<std::string> Audit::Latest(int64_t count) {
  std::multimap<int64_t, std::string, std::greater<>> newest;
  Visit([&](int64_t written_ms, std::string_view lines) {
    const bool full = std::ssize(newest) >= count;
    if (full && (newest.empty() || written_ms <= newest.rbegin()->first)) return false;
    for (size_t end = lines.size() - 1; end != std::string_view::npos;) {
      const size_t before = lines.rfind('\n', end - 1);
      const std::string_view line = lines.substr(before + 1, end - before - 1);
      newest.emplace(TimeOf(line), line);
      if (std::ssize(newest) > count) newest.erase(std::prev(newest.end()));
      end = before;
    }
    return true;
  });
  const auto events = newest | std::views::values;
  return {events.begin(), events.end()};
}

}  // namespace tarn::catalog
