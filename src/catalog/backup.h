// What an operator does to a whole metastore, outside any server. Each takes the home and the
// metastore from `settings`, and blocks.
#pragma once
#include <cstdint>
#include <string>

#include "catalog/settings.h"

namespace tarn::catalog {

struct BackupSummary {
  int64_t taken_ms = 0;
  int64_t schema = 0;
  int64_t rows = 0;
};

// Writes one state of the metastore to a new file, which holds no key. Servers may be running.
BackupSummary BackUp(const Settings& settings, const Clock& clock, const std::string& path);

// Fills an empty metastore, in one transaction, and migrates it. It deletes no file afterwards
// until ResumeCleaning.
BackupSummary Restore(const Settings& settings, const Clock& clock, const std::string& path);

// Puts a new encryption key before the old, and returns how many secrets it sealed again.
int64_t RotateEncryptionKey(const Settings& settings);

}  // namespace tarn::catalog
