#include "metastore/sqlite.h"

#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <map>

#include "base/error.h"
#include "base/text.h"

namespace tarn::metastore {
namespace {

constexpr const char* kPragmas = R"(
  PRAGMA busy_timeout = 2000;
  PRAGMA journal_mode = WAL;
  PRAGMA synchronous = FULL;
  PRAGMA foreign_keys = ON;
  PRAGMA temp_store = MEMORY;
  PRAGMA secure_delete = FAST;
)";

const char* HintFor(int status) {
  switch (status) {
    case SQLITE_BUSY:
      return "a server is using this home: stop it first. A second server needs another --home";
    case SQLITE_FULL:
      return "the disk is full: free some space and try again";
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
      return "restore the file from a backup";
    case SQLITE_CANTOPEN:
    case SQLITE_READONLY:
      return "pass --home with a folder that this user owns";
    default:
      return "";
  }
}

Row ReadRow(sqlite3_stmt* statement) {
  Row row;
  for (int column = 0; column < sqlite3_column_count(statement); ++column) {
    if (sqlite3_column_type(statement, column) == SQLITE_INTEGER) {
      row.values.emplace_back(int64_t{sqlite3_column_int64(statement, column)});
      continue;
    }
    const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement, column));
    row.values.emplace_back(std::string(bytes, bytes + sqlite3_column_bytes(statement, column)));
  }
  return row;
}

// SQLite would take a null pointer for NULL.
const char* Data(std::string_view text) { return text.empty() ? "" : text.data(); }

class Sqlite final : public Connection {
 public:
  Sqlite(const std::string& path, bool claims) : path_(path) {
    constexpr int kFlags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
    sqlite3* opened = nullptr;
    const int status = sqlite3_open_v2(path.c_str(), &opened, kFlags, nullptr);
    database_.reset(opened);
    Check(status);
    if (claims) Claim();
    Script(kPragmas);
  }

  std::vector<Row> Query(std::string_view sql, Parameters parameters) override {
    // Resetting ends the statement's read of the database, also after a failure.
    const Statement statement(Prepared(sql), sqlite3_reset);
    Bind(statement.get(), parameters);
    std::vector<Row> rows;
    int status = 0;
    while ((status = sqlite3_step(statement.get())) == SQLITE_ROW) {
      rows.push_back(ReadRow(statement.get()));
    }
    Check(status);
    return rows;
  }

  int64_t Execute(std::string_view sql, Parameters parameters) override {
    Query(sql, parameters);
    return sqlite3_changes64(database_.get());
  }

  void Script(const std::string& sql) override {
    Check(sqlite3_exec(database_.get(), sql.c_str(), nullptr, nullptr, nullptr));
  }

 private:
  using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

  // A server's caches are right only while it alone writes. SQLite's own exclusive lock would shut
  // out a backup too. This kind of lock is the process's, so its connections share it.
  void Claim() {
    const std::string lock = path_ + "-lock";
    mknod(lock.c_str(), S_IFREG | S_IRUSR | S_IWUSR, 0);  // whoever can open it can hold it
    claim_.reset(std::fopen(lock.c_str(), "ae"));
    if (claim_ && lockf(fileno(claim_.get()), F_TLOCK, 0) == 0) return;
    throw Error(ErrorCode::kStorage, "cannot use the metastore {}: {}", path_,
                claim_ ? "database is locked" : "its folder is read-only")
        .WithHint(HintFor(claim_ ? SQLITE_BUSY : SQLITE_READONLY));
  }

  void Check(int status) const {
    if (status == SQLITE_OK || status == SQLITE_DONE) return;
    throw Error(ErrorCode::kStorage, "cannot use the metastore {}: {}", path_,
                sqlite3_errmsg(database_.get()))
        .WithHint(HintFor(status));
  }

  sqlite3_stmt* Prepared(std::string_view sql) {
    if (const auto found = statements_.find(sql); found != statements_.end()) {
      return found->second.get();
    }
    sqlite3_stmt* statement = nullptr;
    Check(sqlite3_prepare_v3(database_.get(), sql.data(), static_cast<int>(sql.size()),
                             SQLITE_PREPARE_PERSISTENT, &statement, nullptr));
    statements_.emplace(sql, Statement(statement, sqlite3_finalize));
    return statement;
  }

  // To SQLite, $2 is a name, and its place is that of its first use.
  void Bind(sqlite3_stmt* statement, Parameters parameters) const {
    for (int place = 1; place <= sqlite3_bind_parameter_count(statement); ++place) {
      const char* name = sqlite3_bind_parameter_name(statement, place);
      const size_t index = ParseInteger<size_t>(name + 1).value_or(0) - 1;
      if (index >= parameters.size()) throw Error(ErrorCode::kInternal, "{} has no value", name);
      const auto& value = std::data(parameters)[index];
      if (const auto* number = std::get_if<int64_t>(&value)) {
        Check(sqlite3_bind_int64(statement, place, *number));
      } else if (const auto* text = std::get_if<std::string_view>(&value)) {
        Check(sqlite3_bind_text64(statement, place, Data(*text), text->size(), SQLITE_STATIC,
                                  SQLITE_UTF8));
      } else {
        const std::string_view bytes = std::get<Bytes>(value).data;
        Check(sqlite3_bind_blob64(statement, place, Data(bytes), bytes.size(), SQLITE_STATIC));
      }
    }
  }

  std::string path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> claim_{nullptr, std::fclose};
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_{nullptr, sqlite3_close};
  std::map<std::string, Statement, std::less<>> statements_;
};

}  // namespace

std::unique_ptr<Connection> OpenSqlite(const std::string& path) {
  // SQLite would let every user read a new file, and gives its log the same mode. If this fails,
  // the file is there already, or opening it says what is wrong.
  mknod(path.c_str(), S_IFREG | S_IRUSR | S_IWUSR, 0);
  return std::make_unique<Sqlite>(path, /*claims=*/true);
}

std::unique_ptr<Connection> PeekIntoSqlite(const std::string& path) {
  return std::make_unique<Sqlite>(path, /*claims=*/false);
}

}  // namespace tarn::metastore
