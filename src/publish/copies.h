// The repaired copies in a view's data folder. Beside each lies a note that names its source, so
// that it can be deleted once VACUUM has deleted that.
#pragma once
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "publish/context.h"
#include "publish/repair.h"
#include "publish/view.h"

namespace tarn::publish {

// The same for every publisher, and after a RESTORE or a new deletion vector.
std::string CopyUrl(const Context& context, const Layout& layout, const Fingerprint& source_key,
                    int64_t source_size, std::string_view source_footer);

struct StoredCopies {
  std::string source;
  std::vector<std::string> urls;  // its copies, and then its note
};
// Reads every note. Blocks.
std::vector<StoredCopies> ListCopies(ObjectStore& store, const OutputFolder& output);

class Copies {
 public:
  // One source's copies, and then its note, which is so the last to be deleted.
  using Family = std::vector<const ObjectInfo*>;

  explicit Copies(const Context& context) : context_(context) {}

  // Throws kLimitExceeded unless copies of `files` more files, of `bytes` in all, are allowed.
  void CheckRoom(const View& view, int64_t files, int64_t bytes, std::string_view flaw);

  struct Order {
    SourceFile source;
    std::string url;
  };
  // Returns the copies' sizes.
  std::vector<int64_t> Make(std::span<const Order> orders, const View& view);

  // Deletes the copies whose sources are gone or were another table's. Returns whether some remain
  // whose sources the table has removed.
  bool DeleteOrphans(const std::vector<ObjectInfo>& listing, const View& view);

 private:
  std::string Owner(const View& view) const;
  bool IsOrphan(const ObjectInfo& note_file, const View& view, int64_t as_of_ms) const;
  // Moves the orphans out of `families`.
  std::vector<Family> TakeOrphans(std::vector<Family>& families, const View& view,
                                  int64_t as_of_ms) const;

  const Context& context_;
  std::optional<int64_t> stored_bytes_;
};

}  // namespace tarn::publish
