// Makes sanitised copies ahead of their readers, and deletes those that are no longer wanted.
#pragma once
#include <map>
#include <stop_token>
#include <string>

#include "catalog/job_queue.h"
#include "derived/sanitiser.h"

namespace tarn::derived {

inline constexpr std::string_view kSanitiseJob = "sanitise";

// Has a table's copies brought up to date soon, and those of any dropped policy deleted. Blocks.
void RequestUpkeep(catalog::Catalog& catalog, const catalog::RelationName& table,
                   std::string reason);

// For one thread at a time. Its calls block.
class Upkeep {
 public:
  explicit Upkeep(Sanitiser& sanitiser);

  // Adds a job for each table whose rows, policy or readers have changed, and hourly for the rest.
  void Survey(const std::stop_token& stop);
  std::string Run(const catalog::Job& job, const std::stop_token& stop);

 private:
  // One for each effective policy that is worth its copies, by key.
  using Readers = std::map<std::string, catalog::Principal>;

  struct Seen {
    std::string access;   // changes whenever `readers` may
    std::string readers;  // their keys
    std::string rows;
  };

  Readers ChooseReaders(const catalog::RelationName& table, const Basis& basis);
  Seen Look(const catalog::RelationName& table, const catalog::Policy& policy,
            const std::stop_token& stop);
  void DeleteDropped(const std::stop_token& stop);
  void MakeAhead(const catalog::RelationName& table, const catalog::Policy& policy,
                 const Readers& readers, const table::Snapshot& newest,
                 const std::stop_token& stop);
  std::string Refresh(const catalog::RelationName& table, const catalog::Policy& policy,
                      const std::stop_token& stop);

  Sanitiser& sanitiser_;
  catalog::Catalog& catalog_;
  std::map<std::string, Seen> seen_;  // by policy id
  std::optional<uint64_t> swept_at_;  // the version of the policies
};

}  // namespace tarn::derived
