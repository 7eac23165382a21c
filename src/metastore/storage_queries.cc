#include "metastore/storage_queries.h"

#include <fmt/format.h>

namespace tarn::metastore {

std::vector<CredentialRow> ListCredentials(Connection& db) {
  std::vector<CredentialRow> rows;
  for (const Row& row :
       db.Query("SELECT id, name, type, sealed_options FROM storage_credentials")) {
    rows.push_back({row.Text(0), row.Text(1), row.Text(2), row.Text(3)});
  }
  return rows;
}

void PutCredential(Connection& db, std::string_view name_key, const CredentialRow& row) {
  DeleteCredential(db, row.id);
  db.Execute(
      "INSERT INTO storage_credentials (id, name_key, name, type, sealed_options) "
      "VALUES ($1, $2, $3, $4, $5)",
      {row.id, name_key, row.name, row.type, Bytes{row.sealed_options}});
}

void DeleteCredential(Connection& db, std::string_view id) {
  db.Execute("DELETE FROM storage_credentials WHERE id = $1", {id});
}

std::vector<LocationRow> ListLocations(Connection& db) {
  std::vector<LocationRow> rows;
  for (const Row& row : db.Query("SELECT id, name, url, credential_id FROM external_locations")) {
    rows.push_back({row.Text(0), row.Text(1), row.Text(2), row.Text(3)});
  }
  return rows;
}

void PutLocation(Connection& db, std::string_view name_key, const LocationRow& row) {
  DeleteLocation(db, row.id);
  db.Execute(
      "INSERT INTO external_locations (id, name_key, name, url, credential_id) "
      "VALUES ($1, $2, $3, $4, $5)",
      {row.id, name_key, row.name, row.url, row.credential_id});
}

void DeleteLocation(Connection& db, std::string_view id) {
  db.Execute("DELETE FROM external_locations WHERE id = $1", {id});
}

std::vector<Reservation> FindReservations(Connection& db, std::string_view url) {
  std::vector<Reservation> found;
  const auto select = [&](const char* condition, Parameters parameters) {
    const std::string query =
        "SELECT url, principal_id, table_key, held_until_ms FROM reservations WHERE ";
    for (const Row& row : db.Query(query + condition, parameters)) {
      found.push_back({row.Text(0), row.Text(1), row.Text(2), row.Number(3)});
    }
  };
  // "0" follows "/".
  select("url > $1 AND url < $2", {fmt::format("{}/", url), fmt::format("{}0", url)});
  for (; url.find('/') != std::string_view::npos; url = url.substr(0, url.rfind('/'))) {
    select("url = $1", {url});
  }
  return found;
}

std::vector<std::string> ListReservedFolders(Connection& db, std::string_view principal_id,
                                             std::string_view table_key) {
  std::vector<std::string> urls;
  for (const Row& row :
       db.Query("SELECT url FROM reservations WHERE principal_id = $1 AND table_key = $2 "
                "ORDER BY held_until_ms DESC, url LIMIT 8",
                {principal_id, table_key})) {
    urls.push_back(row.Text(0));
  }
  return urls;
}

void PutReservation(Connection& db, const Reservation& reservation) {
  DeleteReservation(db, reservation.url);
  db.Execute(
      "INSERT INTO reservations (url, principal_id, table_key, held_until_ms) "
      "VALUES ($1, $2, $3, $4)",
      {reservation.url, reservation.principal_id, reservation.table_key,
       reservation.held_until_ms});
}

void DeleteReservation(Connection& db, std::string_view url) {
  db.Execute("DELETE FROM reservations WHERE url = $1", {url});
}

void DeleteReservationsBefore(Connection& db, int64_t held_until_ms) {
  db.Execute("DELETE FROM reservations WHERE held_until_ms < $1", {held_until_ms});
}

}  // namespace tarn::metastore
