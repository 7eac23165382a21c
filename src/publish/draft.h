// Snapshots that are being added to a view. Readers see none of them until Commit.
#pragma once
#include <cstdint>
#include <string>
#include <vector>

#include "delta/commit.h"
#include "delta/log.h"
#include "delta/snapshot.h"
#include "publish/copies.h"
#include "publish/evolution.h"
#include "publish/new_files.h"
#include "publish/view.h"

namespace tarn::publish {

// What the published snapshots are to the version that a draft jumps to.
enum class Past : uint8_t {
  kKept,
  kRebuilt,     // the same table's, but about to be published again from further back
  kOtherTable,  // of a table that was at this place before
};

// A step that fails leaves the draft as it was. Dropping a draft deletes what it did not commit.
class Draft {
 public:
  // `known` may spare it reading some of the view's manifests.
  Draft(const Context& context, Copies& copies, View view, Manifests known);

  const View& view() const { return view_; }
  bool HasChanges() const { return changed_; }
  // What happened to the view in this draft that its readers should know.
  std::vector<std::string>& notices() { return notices_; }

  // Adds the snapshot of the commit that follows the bookmark.
  void ApplyCommit(const ObjectInfo& commit_file);
  // Adds the snapshot of any version in `log`, by reading the whole table.
  void JumpTo(const delta::Log& log, int64_t version, Past past);

  void KeepHistory(int64_t snapshots);
  void Expire();

  // Returns false if another publisher has moved on, which leaves the draft of no use.
  [[nodiscard]] bool Commit();

 private:
  View Begin(Past past);
  Evolution Prepare(View& next, delta::Definition definition);
  void Accept(View next, const delta::Commit& commit, const Evolution& evolution);

  const Context& context_;
  Copies& copies_;
  View view_;
  Manifests known_;
  NewFiles files_;
  bool changed_ = false;
  bool read_whole_table_ = false;
  std::vector<std::string> notices_;
};

}  // namespace tarn::publish
