// Gives the readers of a table that has a row filter or a mask its sanitised copies instead.
//
//   <storage>/_sanitised/<home>/<policy id>/<effective policy>/{data,metadata}
//   <storage>/_sanitised/<home>/<policy id>/_index/<effective policy>
//   <storage>/_sanitised/<home>/<policy id>/_index/<effective policy>.used      (among replicas)
//
// For a foreign table, <storage root>/_sanitised/<catalog id> stands before the policy id.
#pragma once
#include <atomic>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "base/worker_pool.h"
#include "catalog/compatibility_progress.h"
#include "derived/sanitising.h"

namespace tarn::derived {

// Runs `work`, which touches a protected table. A failure that could hold a raw value, a path or a
// count goes to the log, and the caller learns only where to find it.
void Discreetly(const catalog::RelationName& table, const std::function<void()>& work);

// The folder of all that is kept for a table's policy.
std::string CopiesUrl(catalog::Catalog& catalog, const catalog::RelationName& table,
                      const std::string& policy_id);

// Its callers have authorised the read. Safe to share between threads, and its calls block.
class Sanitiser {
 public:
  // Uses all of `services` but `protect`.
  explicit Sanitiser(const query::Services& services);
  ~Sanitiser() { Stop(); }

  // For query::Services::protect.
  table::SnapshotPtr Protect(const catalog::Principal& reader, const catalog::RelationName& table,
                             table::SnapshotPtr source, const std::stop_token& stop);

  // The table as it would be served if it had no policy. Throws NameError if there is none.
  catalog::ViewPtr LoadSource(const catalog::RelationName& table);
  // The same, or its Compatibility Mode copy if this caller is to have that.
  catalog::ViewPtr LoadFor(const catalog::Caller& caller, const catalog::RelationName& table);

  // `source` itself if the table has no policy. Otherwise its copies as an Iceberg table, in which
  // these snapshots can be read. Waits as a load does, and then throws kUnavailable while the work
  // goes on.
  catalog::ViewPtr Protect(const catalog::Principal& reader, const catalog::RelationName& table,
                           const catalog::ViewPtr& source, std::span<const int64_t> snapshot_ids);

  // What the reader's credentials may reach of a table that lies at `source`. Makes no copies.
  catalog::Footprint FootprintFor(const catalog::Principal& reader,
                                  const catalog::RelationName& table,
                                  const catalog::Footprint& source);

  int64_t files_sanitised() const { return files_sanitised_; }
  void Stop();

  // The rest is for the upkeep.
  EffectivePolicies& policies() { return policies_; }
  Sanitising Begin(const catalog::Principal& reader, const catalog::RelationName& table,
                   const catalog::Policy& policy, const std::stop_token& stop);
  // Tells the next four whose policy this is, as Begin and ListPolicies do.
  void Place(const catalog::RelationName& table, const std::string& policy_id);
  std::shared_ptr<PolicyFolder> Folder(const std::string& policy_id, const std::string& key);
  // True if no reader has come for it lately, to any replica.
  bool IsIdle(const std::string& policy_id, const std::string& key, int64_t idle_ms);
  // Has the other replicas forget what they know of this policy's files, after some were deleted.
  void AnnounceDeletion(const std::string& policy_id);
  // The policies, and the effective policies of one, that have anything in storage.
  std::set<std::string> ListPolicies();
  std::set<std::string> ListKeys(const std::string& policy_id);
  void Delete(const std::string& policy_id, const std::string& key, const std::stop_token& stop);
  void Delete(const std::string& policy_id, const std::stop_token& stop);

 private:
  std::string FolderOf(const std::string& policy_id);
  std::optional<catalog::Policy> PolicyOver(const catalog::RelationName& table,
                                            std::string_view location);
  // Returns false, without calling `work`, if the table has no policy.
  bool WithPolicy(const catalog::Principal& reader, const catalog::RelationName& table,
                  std::string_view location, const std::stop_token& stop,
                  const std::function<void(const Sanitising&)>& work);
  void NoteUse(const Sanitising& work);
  std::string UseMarkOf(const std::string& policy_id, const std::string& key);
  catalog::ViewPtr AwaitView(const Sanitising& work, const catalog::ViewPtr& source,
                             std::span<const int64_t> snapshot_ids);

  catalog::Catalog& catalog_;
  EffectivePolicies policies_;
  const std::string root_;
  std::atomic<int64_t> files_sanitised_ = 0;
  std::stop_source stop_;
  catalog::CopyViews compatibility_views_;

  std::mutex mutex_;
  StringMap foreign_roots_;  // by policy id
  // By policy id and key.
  std::map<std::pair<std::string, std::string>, std::shared_ptr<PolicyFolder>> folders_;
  std::map<std::string, std::shared_future<catalog::ViewPtr>> views_in_hand_;
  WorkerPool makers_{64};
};

}  // namespace tarn::derived
