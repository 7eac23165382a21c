// One commit in a table's history, in either format.
#pragma once
#include <cstdint>
#include <string>

#include "base/text.h"

namespace tarn {

struct HistoryEntry {
  int64_t version = 0;
  int64_t timestamp_ms = 0;
  std::string user;
  std::string operation;
  StringMap parameters;
  StringMap metrics;
  std::string engine;
};

}  // namespace tarn
