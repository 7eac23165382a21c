#include "metastore/volume_queries.h"

namespace tarn::metastore {
namespace {

std::vector<VolumeRow> Select(Connection& db, const std::string& where, Parameters parameters) {
  std::vector<VolumeRow> volumes;
  for (const Row& row :
       db.Query("SELECT url, volume_key FROM volumes WHERE " + where, parameters)) {
    volumes.push_back({row.Text(0), row.Text(1)});
  }
  return volumes;
}

}  // namespace

void PutVolume(Connection& db, const VolumeRow& volume) {
  db.Execute(
      "INSERT INTO volumes (url, volume_key) VALUES ($1, $2) "
      "ON CONFLICT (url) DO UPDATE SET volume_key = excluded.volume_key",
      {volume.url, volume.key});
}

void DeleteVolume(Connection& db, std::string_view url) {
  db.Execute("DELETE FROM volumes WHERE url = $1", {url});
}

std::vector<VolumeRow> FindVolumesAt(Connection& db, std::string_view url) {
  const std::string whole(url);
  // "0" follows "/", so these bounds hold what lies beneath `url` and none of its siblings.
  std::vector<VolumeRow> found = Select(db, "url > $1 AND url < $2", {whole + '/', whole + '0'});
  for (; url.find('/') != std::string_view::npos; url = url.substr(0, url.rfind('/'))) {
    for (VolumeRow& row : Select(db, "url = $1", {url})) found.push_back(std::move(row));
  }
  return found;
}

std::vector<VolumeRow> FindVolumesByKey(Connection& db, std::string_view prefix) {
  return Select(db, "volume_key >= $1 AND volume_key < $2", {prefix, std::string(prefix) + '~'});
}

std::vector<VolumeRow> ListDroppedVolumes(Connection& db) {
  return Select(db, "volume_key = ''", {});
}

}  // namespace tarn::metastore
