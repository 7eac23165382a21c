// Copies what a Unity Catalog holds into a Tarn server.
#pragma once
#include <span>
#include <string>

#include "cli/import_source.h"
#include "cli/import_target.h"

namespace tarn::cli {

// With no `catalogs`, takes them all. What one object's failure leaves behind goes in the report;
// any other failure is thrown, and the next run goes on from there.
void Import(ImportSource& source, ImportTarget& target, std::span<const std::string> catalogs,
            ImportReport& report);

}  // namespace tarn::cli
