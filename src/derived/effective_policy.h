// What a table's policy comes to for one principal. Those for whom it is the same share copies.
#pragma once
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <unordered_map>
#include <vector>

#include "catalog/policies.h"
#include "query/query.h"

namespace tarn::derived {

// A failure that says nothing of a table's rows or files, so that any reader may be told of it.
class PolicyError : public Error {
 public:
  explicit PolicyError(const Error& error) : Error(error) {}
};

// The server, at work on a policy. A function's body still runs on its definer's rights.
catalog::Caller PolicyCaller(catalog::Catalog& catalog);

// For a query that applies a policy. A statement may be waiting for it, worker in hand.
query::Context PolicyContext(const std::stop_token& stop, const catalog::Principal& reader);

// As Tarn's dialect calls the function.
std::string CallText(const catalog::RelationName& function,
                     const std::vector<std::string>& arguments);

// Everything but the reader that decides what a policy lets through, at one moment.
struct Basis {
  query::Dependence dependence;
  std::string text;  // the policy, its functions, the versions of what they read, and the date
};

// Safe to share between threads.
class EffectivePolicies {
 public:
  explicit EffectivePolicies(const query::Services& services);

  // Throws PolicyError if the policy cannot be applied to anything. Blocks.
  Basis LoadBasis(const catalog::RelationName& table, const catalog::Policy& policy,
                  const std::stop_token& stop);
  // Fit for a folder's name, and tells nothing of what it is made of.
  std::string KeyOf(const Basis& basis, const catalog::Principal& reader) const;

  // For the queries that apply a policy, which may read no protected table.
  query::Services& services() { return services_; }

 private:
  struct Analysis;
  std::shared_ptr<const Analysis> Analyse(const catalog::RelationName& table,
                                          const catalog::Policy& policy,
                                          const std::stop_token& stop);
  std::string VersionOf(const catalog::RelationName& table);

  query::Services services_;
  std::mutex mutex_;
  std::pair<uint64_t, uint64_t> analysed_at_;  // the versions of the grants and the directory
  std::unordered_map<std::string, std::shared_ptr<const Analysis>> analyses_;  // by policy id
};

}  // namespace tarn::derived
