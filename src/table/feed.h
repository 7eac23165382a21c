// What a table's commits have done to its rows since a reader last looked, and how far a writer
// that copies from elsewhere has got.
#pragma once
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "table/table.h"

namespace tarn::table {

// Where Change::progress is kept: the application of a Delta `txn`, and an Iceberg property.
inline constexpr std::string_view kProgressKey = "tarn.progress";

// What the last change with a progress set it to, or 0.
int64_t ProgressOf(const Snapshot& snapshot);
// Throws kConflict unless the change, if it has a progress, follows `current`.
void CheckProgress(const Change& change, int64_t current);
int64_t ProgressIn(const StringMap& iceberg_properties);

struct Bookmark {
  std::string table_id;
  std::optional<int64_t> version;  // nullopt before the table's first

  bool operator==(const Bookmark&) const = default;
};

// One commit that takes rows out, or a run of commits that only add some.
struct Step {
  int64_t version = 0;  // of the last of them
  std::optional<int64_t> parent;
  std::vector<DataFile> added;  // with the deletes that their own commit made
  bool removes_rows = false;    // older ones, with their file or by position
  std::vector<EqualityDeletes> equality_deletes;

  bool OnlyAdds() const { return !removes_rows && equality_deletes.empty(); }
};

struct Feed {
  std::vector<Step> steps;  // oldest first. Compaction makes none.
  Bookmark end;             // short of the head if there was too much for one feed
};

// Every call blocks. `head` is a snapshot that `table` gave.
Bookmark BookmarkOf(Table& table, const Snapshot& head);

// With no version in `after`, the one step is all of `head`. Throws kNotFound if the table was
// replaced or rolled back since, or the commits in between are gone.
Feed LoadFeed(Table& table, const Snapshot& head, const Bookmark& after, size_t most_steps);

// The files that held the rows which a step takes out, as they were before it. Throws kNotFound if
// that version is gone.
SnapshotPtr LoadAffected(Table& table, const Step& step);

// A snapshot of just these files, which are `whole`'s, or of an earlier version of its table.
SnapshotPtr Subset(SnapshotPtr whole, std::vector<DataFile> files);
// A snapshot of plain files that belong to no table.
SnapshotPtr LooseFiles(Layout layout, std::vector<DataFile> files);

}  // namespace tarn::table
