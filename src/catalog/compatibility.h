// Compatibility Mode: a table's owner has a plain copy of it kept in a folder of their choosing.
// Its three properties are kept in the catalog, and never reach the table's own metadata.
#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/caller.h"
#include "catalog/names.h"
#include "iceberg/table_commit.h"
#include "table/layout.h"

namespace tarn::catalog {

class Catalog;

struct Compatibility {
  std::string id;   // new with each location
  std::string url;  // in the stored form
  // The properties as they were given. The last may be empty.
  std::string formats;
  std::string location;
  std::string interval;
  bool of_refreshed_table = false;

  static std::optional<Compatibility> Read(const StringMap& settings);

  int64_t IntervalMs() const;
  StringMap Properties() const;
  bool operator==(const Compatibility&) const = default;
};

// These two never block.
std::optional<Compatibility> FindCompatibility(Catalog& catalog, const RelationName& table);
// True if Iceberg REST gives this caller the copy. It does not if the formats also ask for
// 'iceberg', which needs no copy, nor to one who may write the table through it.
bool ServesCopy(Catalog& catalog, const Caller& caller, const RelationName& table);

bool IsCompatibilityProperty(std::string_view key);

// Throws kUnsupported, naming the column, unless a copy can hold all of its values exactly.
void CheckCopyable(const Field& column);

[[noreturn]] void RefuseProtectedCopy();
// Does that if a table's settings have both a copy and a policy.
void CheckCopyIsUnprotected(const StringMap& settings);

// What one statement does to a table's copy. Making one authorises it and checks all that can be
// checked, and changes nothing. The default one does nothing at all. Its calls block.
class CompatibilityChange {
 public:
  // For CREATE and REPLACE, whose `properties` are all that the table will have. Takes its own out.
  static CompatibilityChange Define(Catalog& catalog, Caller& caller, const RelationName& table,
                                    StringMap& properties, bool exists);
  // For SET and UNSET. Leaves in both what is still to be done to the table's own properties.
  static CompatibilityChange Edit(Catalog& catalog, Caller& caller, const RelationName& table,
                                  StringMap& set, std::vector<std::string>& unset);
  // For Iceberg REST. Takes its own properties out of the commit's updates.
  static CompatibilityChange OfCommit(Catalog& catalog, Caller& caller, const RelationName& table,
                                      iceberg::TableCommit& commit);

  // False if the statement says nothing of a copy.
  bool is_stated() const { return stated_; }
  bool has_copy() const { return after_.has_value(); }

  void CheckColumns(const table::Layout& layout) const;
  // For the first settings of a new table, so that no crash leaves it without them.
  void StoreIn(StringMap& settings) const;
  // Call it once the table exists. It starts the new copy, and deletes the one that it ends.
  void Apply(Catalog& catalog, Caller& caller) const;

 private:
  void Settle(Catalog& catalog, Caller& caller, bool exists);

  RelationName table_;
  bool stated_ = false;
  std::optional<Compatibility> before_;
  std::optional<Compatibility> after_;
};

}  // namespace tarn::catalog
