// Sanitised copies as an ordinary Iceberg table: its manifests, and its metadata.
#pragma once
#include <atomic>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "derived/copy.h"
#include "iceberg/manifest.h"
#include "storage/object_store.h"

namespace tarn::derived {

// Keeps the source's columns, snapshot ids, times, operations and refs, and nothing else of it.
// Each snapshot names a manifest list that exists only while it has a Listing, so a client that
// reads it gets the right rows or an error. A branch's head has the current schema, as its readers
// do.
iceberg::TableMetadata SanitisedMetadata(const iceberg::TableMetadata& source,
                                         const std::string& location);

struct Manifest {
  iceberg::ManifestFile file;
  std::vector<CopyPtr> copies;  // the live ones
};

// One snapshot's copies, listed in storage.
struct Listing {
  // Named after its content, so that no cache of it is ever stale.
  std::string manifest_list;
  // The same under the name that SanitisedMetadata gives it.
  std::string alias;
  StringMap totals;  // for a snapshot's summary
  std::vector<std::shared_ptr<const Manifest>> manifests;
  mutable std::atomic<int64_t> used_ms = 0;
};

using ListingPtr = std::shared_ptr<const Listing>;

// How a snapshot's copies differ from its parent's, which incremental readers go by.
struct SnapshotCopies {
  std::vector<CopyPtr> existing;
  std::vector<CopyPtr> added;
  std::vector<CopyPtr> deleted;  // null for one that was never made
};

// The manifests that are in storage already, by URL.
using KnownManifests = std::map<std::string, std::shared_ptr<const Manifest>>;

// `snapshot` is one of `metadata`, which is sanitised. Blocks.
ListingPtr WriteListing(ObjectStore& store, const iceberg::TableMetadata& metadata,
                        const iceberg::Snapshot& snapshot, const SnapshotCopies& copies,
                        const KnownManifests& known);

}  // namespace tarn::derived
