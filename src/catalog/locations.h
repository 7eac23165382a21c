// Where tables and views may keep their files. No two of them overlap, so that whatever is done to
// one folder, or granted on it, reaches one table.
#pragma once
#include <atomic>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/context.h"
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
  // A fresh name for the metadata file after `previous`, which is empty for the first.
  std::string NextMetadataLocation(std::string_view previous) const;
};

// True if `url` is `folder` or lies beneath it, with no symbolic link on the way down. Blocks.
bool LiesIn(std::string_view url, std::string_view folder);

// Safe to share between threads.
class Locations {
 public:
  // Makes the storage folder if it is local and absent.
  explicit Locations(const Context& context);

  // A fresh id, and the managed location that is made of it. Blocks.
  iceberg::Offer NewOffer() const;

  // Returns the stored form of a file or a folder that a client chose. Throws kInvalidArgument
  // unless it lies beneath the storage folder and clear of all else that the server keeps or
  // serves. Blocks.
  std::string Check(std::string_view location) const;
  // Also throws if a file stands where the folder would be.
  std::string CheckFolder(std::string_view location) const;

 private:
  void CheckStorage() const;
  void CheckClear(const std::string& url) const;

  const Context& context_;
  std::string storage_;
  std::string managed_;
  mutable std::atomic<bool> storage_checked_ = false;
};

// Throws kInvalidArgument if one of `urls` overlaps another relation that is in use.
void CheckUnclaimed(metastore::Connection& db, std::string_view relation_id,
                    std::span<const std::string> urls);

// Checks that again, and reserves the URLs for as long as the relation exists: its files stay in a
// folder even after it has moved on. A dropped relation that they overlap is no longer recoverable,
// and none of its files will be deleted.
void Claim(metastore::Connection& db, std::string_view relation_id,
           std::span<const std::string> urls);

}  // namespace tarn::catalog
