// Rewrites a file so that every Iceberg reader gets from it what Delta readers get.
#pragma once
#include <cstdint>
#include <string>

#include "delta/legacy_calendar.h"
#include "publish/layout.h"
#include "publish/verdict.h"
#include "storage/object_store.h"

namespace tarn::publish {

struct SourceFile {
  std::string url;
  int64_t size = 0;
  const Verdict& verdict;
  delta::LegacyCalendar calendar;

  bool UsesLegacyCalendar(const StoredField& leaf) const {
    return calendar.Covers(leaf.type.kind, leaf.storage == Storage::kInt96);
  }
};

// Reads one leaf column, and returns whether the calendar changes any of its values.
bool HoldsLegacyValues(ObjectStore& store, const SourceFile& source, const StoredField& leaf);

// Writes every physical row of `source`, in order, and returns the copy's size. The copy has the
// layout's ids, types and physical names, and no partition column.
int64_t WriteRepairedCopy(ObjectStore& store, const SourceFile& source, const Layout& layout,
                          const std::string& url);

}  // namespace tarn::publish
