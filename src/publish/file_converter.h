// Turns Delta's adds into the entries of one new snapshot: a data file's, and its delete file's.
#pragma once
#include <atomic>
#include <cstdint>
#include <mutex>
#include <span>
#include <unordered_map>
#include <vector>

#include "delta/partition_value.h"
#include "publish/copies.h"
#include "publish/inspector.h"
#include "publish/manifest_writer.h"
#include "publish/summary.h"
#include "publish/view.h"
#include "schema/row_positions.h"

namespace tarn::publish {

// The FileAction::VectorId that a delete file was made from.
uint64_t VectorIdOf(const iceberg::ManifestEntry& delete_file);

// The ids that format 3 gives a data file's rows.
struct RowIds {
  int64_t first = -1;  // if it has none
  int64_t count = 0;

  static RowIds Of(const iceberg::ManifestEntry& entry) {
    return {.first = entry.first_row_id.value_or(-1), .count = entry.record_count};
  }
};

// Safe to share between threads, until Finish.
class FileConverter {
 public:
  FileConverter(const Context& context, NewFiles& files, Copies& copies, View& view,
                const iceberg::Snapshot& snapshot, ManifestWriter& writer);

  void Add(std::span<const delta::FileAction> files);

  // Adds only the deletion vector of `file`, whose entry is published already.
  void AddVector(const delta::FileAction& file, const iceberg::ManifestEntry& data_file);

  // For a published file that is about to be added again.
  void KeepRowIds(const Fingerprint& key, RowIds ids);

  RowPositions LoadDeletedRows(const delta::FileAction& file);

  // Makes the repaired copies, and returns what was added.
  Tally Finish();

  // Notes in the view what the files showed. Call it last, as it may change the schema.
  void NoteFindings();

 private:
  struct Work;

  void Convert(const delta::FileAction& file, Work& work);
  iceberg::ManifestEntry MakeEntry(const delta::FileAction& file, Work& work,
                                   iceberg::EntryBatch& batch);
  void ConvertFlawed(const delta::FileAction& file, Work& work);
  void WriteVector(const delta::FileAction& file, const iceberg::ManifestEntry& data_file,
                   iceberg::EntryBatch& deletes);
  int64_t TakeRowIds(const delta::FileAction& file, int64_t count);
  void CheckAllowed(std::string_view url);
  void NoteSource(std::string_view url);
  void Deliver(iceberg::ManifestContent content, iceberg::EntryBatch batch);

  const Context& context_;
  NewFiles& files_;
  Copies& copies_;
  View& view_;
  const Layout& layout_;
  const iceberg::Snapshot& snapshot_;
  ManifestWriter& writer_;
  const delta::PartitionParser partitions_;
  const bool tracks_rows_;
  Inspector inspector_;
  std::atomic<int64_t> next_row_id_;
  std::atomic<bool> keeps_row_ids_ = false;  // spares other snapshots the lock

  std::mutex mutex_;
  Tally added_;
  std::unordered_map<Fingerprint, RowIds> kept_row_ids_;
  std::string outside_file_;  // one example of each
  std::string flaw_;
  size_t source_searches_ = 0;
  // The copies wait until all are known, so that the limit is checked before any is made.
  std::vector<Copies::Order> orders_;
  iceberg::EntryBatch ordered_entries_;
  int64_t ordered_files_ = 0;
  int64_t ordered_bytes_ = 0;
};

}  // namespace tarn::publish
