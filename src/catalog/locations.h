// Where tables and views may keep their files. No two of them overlap, so that whatever is done to
// one folder, or granted on it, reaches one table.
#pragma once
#include <atomic>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/context.h"
#include "catalog/external_storage.h"
#include "catalog/table_view.h"
#include "iceberg/table_commit.h"
#include "metastore/queries.h"

namespace tarn::catalog {

inline constexpr size_t kMaxLocationBytes = 800;
inline constexpr size_t kMaxClaimsPerRelation = 100;

// What a table's or a view's metadata says about its files. Locations are as the client spelt them.
struct Placement {
  std::string_view location;
  const StringMap& properties;

  // Every folder that writers are told to use.
  std::vector<std::string_view> Folders() const;
  // The same in the stored form, less any that has none.
  std::vector<std::string> Urls() const;
  // A fresh name for the metadata file after `previous`, which is empty for the first.
  std::string NextMetadataLocation(std::string_view previous) const;
};

// True if `url` is `folder` or lies beneath it, with no symbolic link on the way down. Blocks.
bool LiesIn(std::string_view url, std::string_view folder);

bool Overlap(std::string_view a, std::string_view b);

// Returns the stored form. Throws kInvalidArgument unless every engine takes the text to mean that.
std::string PlainUrl(std::string_view location);

// Where managed tables lie, and beneath that, where protected tables' sanitised copies do.
std::string StorageFolder(const Settings& settings);
std::string SanitisedFolder(const Settings& settings);

// Safe to share between threads. Its calls block, and refuse with kInvalidArgument.
class Locations {
 public:
  using Connection = metastore::Connection;
  using Urls = std::span<const std::string>;

  // Makes the storage folder if it is local and absent.
  Locations(const Context& context, Ledger& ledger, const Access& access,
            const ExternalStorage& external);

  // A fresh id, and the managed location that is made of it.
  iceberg::Offer NewOffer() const;

  // Returns the stored form of a file or a folder that a client chose. It must lie beneath the
  // storage folder, or in an external location that the caller may use, and clear of all else that
  // the server keeps or serves. `own` are the folders that the relation holds already.
  std::string Check(Caller& caller, std::string_view location, Urls own = {}) const;
  // Also throws if a file stands where the folder would be.
  std::string CheckFolder(Caller& caller, std::string_view location, Urls own = {}) const;
  // As Check, for a folder that may itself be a Delta table.
  std::string CheckDeltaTable(Caller& caller, std::string_view location) const;
  // As CheckFolder, for an external volume, which must lie in an external location.
  std::string CheckVolume(Caller& caller, std::string_view location) const;
  // Throws if a folder that a table has held for a while may no longer be vended.
  void CheckAgain(const std::string& url, const Footprint& table) const;
  // Throws unless it lies in an external location, and clear of all that the server keeps or
  // serves.
  void CheckForeign(const std::string& url) const;

  // Throws if one of `urls` overlaps another relation that is in use, or what another principal has
  // dropped or reserved.
  void CheckUnclaimed(Connection& db, const Caller& caller, std::string_view relation_id,
                      Urls urls) const;
  // Checks that again, and reserves the URLs for as long as the relation exists: its files stay in
  // a folder even after it has moved on. A dropped relation that they overlap is no longer
  // recoverable, and none of its files will be deleted.
  void Claim(Connection& db, const Caller& caller, std::string_view relation_id, Urls urls) const;

  // Keeps others from a staged table's folders, for as long as the caller may hold credentials for
  // them. The caller itself may stage there again, as the retry of a failed job does.
  void Reserve(Connection& db, const Caller& caller, const RelationName& name, Urls urls) const;
  // Throws kConflict unless they are all still the caller's.
  void Prolong(Connection& db, const Caller& caller, Urls urls) const;

 private:
  // The storage folder or an external location, whichever lies closer above a URL.
  struct Root {
    std::string url;
    std::optional<Securable> location;
  };

  Root RootOf(const std::string& url) const;
  Root Admit(Caller& caller, const std::string& url, Urls own) const;
  void CheckVacant(const Caller& caller, const std::string& url) const;
  void CheckStorage() const;
  void CheckApart(const std::string& url) const;
  void CheckOutsideDelta(const std::string& url, std::string_view from, const Root& root) const;
  int64_t HoldUntilMs() const;

  const Context& context_;
  Ledger& ledger_;
  const Access& access_;
  const ExternalStorage& external_;
  std::string storage_;
  std::string managed_;
  mutable std::atomic<bool> storage_checked_ = false;
};

}  // namespace tarn::catalog
