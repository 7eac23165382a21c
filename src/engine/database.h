// One in-memory DuckDB database, through ADBC. Only a worker process makes one.
#pragma once
#include <memory>
#include <string>

#include "engine/channel.h"

namespace tarn::engine {

// The folder that holds lib/libduckdb.so.
std::string InstallFolder();

// A failure throws an Error with DuckDB's own message. Any call but Next ends the open query.
class Database {
 public:
  // It starts no thread.
  Database();
  ~Database();

  void Execute(const std::string& sql);
  void Open(const std::string& sql);
  // Some of the open query's rows. Sets `last` if there are no more.
  Rows Next(bool& last);
  // Makes a temporary table.
  void Supply(const std::string& name, const Rows& rows);

 private:
  bool ReadPieces();

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tarn::engine
