// Storage credentials, external locations, and the folders that staged tables have reserved.
#pragma once
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "metastore/connection.h"

namespace tarn::metastore {

struct CredentialRow {
  std::string id;
  std::string name;
  std::string type;
  std::string sealed_options;
};

std::vector<CredentialRow> ListCredentials(Connection& db);
// Replaces the row of that id, if there is one.
void PutCredential(Connection& db, std::string_view name_key, const CredentialRow& row);
void DeleteCredential(Connection& db, std::string_view id);

struct LocationRow {
  std::string id;
  std::string name;
  std::string url;
  std::string credential_id;  // empty if it has none
};

std::vector<LocationRow> ListLocations(Connection& db);
void PutLocation(Connection& db, std::string_view name_key, const LocationRow& row);
void DeleteLocation(Connection& db, std::string_view id);

// A folder in which one principal is writing a table that it has yet to commit.
struct Reservation {
  std::string url;
  std::string principal_id;
  std::string table_key;
  // Until then it may hold credentials for the folder, so nobody else can have it.
  int64_t held_until_ms = 0;
};

// Those at, above or beneath `url`.
std::vector<Reservation> FindReservations(Connection& db, std::string_view url);
std::vector<std::string> ListReservedFolders(Connection& db, std::string_view principal_id,
                                             std::string_view table_key);
void PutReservation(Connection& db, const Reservation& reservation);
void DeleteReservation(Connection& db, std::string_view url);
void DeleteReservationsBefore(Connection& db, int64_t held_until_ms);

}  // namespace tarn::metastore
