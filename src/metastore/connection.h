// A connection to the metastore's database. Statements are written once, in the SQL that SQLite
// and PostgreSQL share, with parameters as $1, $2 and so on.
#pragma once
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace tarn::metastore {

// A value for a BYTEA column.
struct Bytes {
  std::string_view data;
};

using Parameters = std::initializer_list<std::variant<int64_t, std::string_view, Bytes>>;

// No column is nullable.
struct Row {
  std::vector<std::variant<int64_t, std::string>> values;

  int64_t Number(size_t column) const { return std::get<int64_t>(values.at(column)); }
  const std::string& Text(size_t column) const { return std::get<std::string>(values.at(column)); }
};

enum class Access : uint8_t {
  kPeek,   // no transaction: each statement sees a state of its own
  kRead,   // one state
  kWrite,  // alone among all the database's writers
};

// For one thread at a time. Failures throw kStorage, or kUnavailable while the database is away.
class Connection {
 public:
  virtual ~Connection() = default;

  // True if other servers use the database too.
  virtual bool IsShared() const { return false; }

  virtual void Begin(Access access) {
    if (access != Access::kPeek) Execute("BEGIN");
  }

  // A statement is prepared once and kept, so its text must never hold a user's value.
  virtual std::vector<Row> Query(std::string_view sql, Parameters parameters = {}) = 0;
  // Returns the number of rows that it changed.
  virtual int64_t Execute(std::string_view sql, Parameters parameters = {}) = 0;
  // As Execute, but it may be sent only with the next statement, which saves a round trip. Its
  // failure may then end the whole transaction.
  virtual void Defer(std::string_view sql, Parameters parameters = {}) { Execute(sql, parameters); }
  // Runs several statements.
  virtual void Script(const std::string& sql) = 0;
};

// Makes the file if it is absent. A commit is on disk when it returns, and while a connection is
// open no other process can use the file.
std::unique_ptr<Connection> OpenSqlite(const std::string& path);

}  // namespace tarn::metastore
