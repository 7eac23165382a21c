// One commit of a Delta table.
#pragma once
#include <cstdint>
#include <string>
#include <string_view>

#include "delta/actions.h"
#include "delta/definition.h"
#include "storage/object_store.h"

namespace tarn::delta {

struct Commit {
  int64_t version = 0;
  ObjectInfo object;
  // Of its size and first bytes. A re-created table's commit of the same number has another.
  Fingerprint fingerprint;
  ActionBatch actions;

  // When it was made, by the definition in force once it was.
  int64_t TimestampMs(const Definition& definition) const;
};

// Reads the whole of a commit file. Throws kUnavailable if it is gone, and kCorrupt.
Commit LoadCommit(ObjectStore& store, std::string_view table, int64_t version,
                  const ObjectInfo& object, Wanted wanted = Wanted::kLiveFiles);

// `text` is the file, or at least as much of it as LoadCommitStart reads. Throws kCorrupt.
Commit ParseCommit(std::string_view table, int64_t version, const ObjectInfo& object,
                   std::string_view text, Wanted wanted);

// Reads only the start, which gives the fingerprint and the time, but no file action. `object` may
// be a checkpoint, where the commit is gone.
Commit LoadCommitStart(ObjectStore& store, std::string_view table, int64_t version,
                       const ObjectInfo& object);

// Reads the lines that start in [offset, offset + length) of a log file of `size` bytes.
std::string LoadLines(ObjectStore& store, std::string_view url, int64_t size, int64_t offset,
                      int64_t length);

}  // namespace tarn::delta
