// Makes sanitised copies ahead of their readers, and deletes those that are no longer wanted.
#pragma once
#include <map>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include "base/long_waits.h"
#include "catalog/job_queue.h"
#include "derived/sanitiser.h"

namespace tarn::derived {

inline constexpr std::string_view kSanitiseJob = "sanitise";

// Has a table's copies brought up to date soon, and those of any dropped policy deleted. Blocks.
void RequestUpkeep(catalog::Catalog& catalog, const catalog::RelationName& table,
                   std::string reason);

// Its calls block. One thread at a time may survey, and any number may run jobs.
class Upkeep {
 public:
  explicit Upkeep(Sanitiser& sanitiser);

  // Adds a job for each table whose rows, policy or readers have changed, and hourly for the rest.
  // The look at a catalog that waits long for a remote goes on after this returns.
  void Survey(const std::stop_token& stop);
  std::string Run(const catalog::Job& job, const std::stop_token& stop);
  // Waits for those looks.
  void Stop() { relay_.Stop(); }

 private:
  // One for each effective policy that is worth its copies, by key.
  using Readers = std::map<std::string, catalog::Principal>;

  struct Seen {
    std::string access;   // changes whenever `readers` may
    std::string readers;  // their keys
    std::string rows;
  };
  struct SeenCatalog {
    std::mutex looking;
    std::map<std::string, Seen> tables;  // by policy id
  };

  Readers ChooseReaders(const catalog::RelationName& table, const Basis& basis);
  Seen Look(const catalog::RelationName& table, const catalog::Policy& policy, const Seen& before,
            const std::stop_token& stop);
  void SurveyCatalog(const std::vector<catalog::RelationName>& tables, SeenCatalog& before,
                     const std::stop_token& stop);
  void DeleteDropped(const std::stop_token& stop);
  void MakeAhead(const catalog::RelationName& table, const catalog::Policy& policy,
                 const Readers& readers, const table::Snapshot& newest,
                 const std::stop_token& stop);
  std::string Refresh(const catalog::RelationName& table, const catalog::Policy& policy,
                      const std::stop_token& stop);

  Sanitiser& sanitiser_;
  catalog::Catalog& catalog_;
  std::map<std::string, std::shared_ptr<SeenCatalog>> seen_;  // by name
  std::mutex sweeping_;
  std::optional<uint64_t> swept_at_;  // the version of the policies
  Relay relay_;
};

}  // namespace tarn::derived
