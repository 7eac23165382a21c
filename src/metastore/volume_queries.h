// The folders that volumes hold.
#pragma once
#include <string>
#include <string_view>
#include <vector>

#include "metastore/connection.h"

namespace tarn::metastore {

struct VolumeRow {
  std::string url;
  // Its securable's key. Empty once a managed volume is dropped, until its files are deleted.
  std::string key;
};

void PutVolume(Connection& db, const VolumeRow& volume);
void DeleteVolume(Connection& db, std::string_view url);
// Those that hold `url` or lie beneath it.
std::vector<VolumeRow> FindVolumesAt(Connection& db, std::string_view url);
// Those whose keys start so.
std::vector<VolumeRow> FindVolumesByKey(Connection& db, std::string_view prefix);
std::vector<VolumeRow> ListDroppedVolumes(Connection& db);

}  // namespace tarn::metastore
