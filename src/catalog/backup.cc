// A backup is one gzip stream: kMark, the schema's number, the time, kMark sealed with the
// encryption key, and then the rows of each of that schema's tables in turn.
#include "catalog/backup.h"

#include <endian.h>
#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <system_error>

#include "base/error.h"
#include "base/ids.h"
#include "base/worker_pool.h"
#include "catalog/home_secret.h"
#include "catalog/key_marks.h"
#include "catalog/restored.h"
#include "catalog/vault.h"
#include "metastore/contents.h"
#include "metastore/migrations.h"
#include "metastore/postgres.h"
#include "metastore/replica_queries.h"
#include "metastore/sqlite.h"

namespace tarn::catalog {
namespace {

namespace fs = std::filesystem;
using metastore::Connection;
using metastore::Row;
using metastore::TableShape;
using Gzip = std::unique_ptr<gzFile_s, int (*)(gzFile)>;

constexpr std::string_view kMark = "Tarn backup 1\n";
// What comes next. Numbers take 8 bytes, and text follows its length.
constexpr char kNumber = 'n';
constexpr char kText = 't';
constexpr char kEndOfTable = 'e';
constexpr int64_t kRowsPerTrip = 200;

Error FileError(std::string_view action, const std::string& path) {
  return {ErrorCode::kStorage, "cannot {} {}: {}", action, path,
          std::generic_category().message(errno)};
}

// The file appears whole, or not at all.
class Writer {
 public:
  explicit Writer(const std::string& path) : path_(path), draft_(path + ".XXXXXX") {
    if (file_ < 0) throw FileError("write", path_);
    Put(kMark);
  }
  Writer(const Writer&) = delete;
  ~Writer() {
    close(file_);
    unlink(draft_.c_str());
  }

  void Put(std::string_view bytes) {
    if (gzfwrite(bytes.data(), 1, bytes.size(), gzip_.get()) != bytes.size()) {
      throw FileError("write", path_);
    }
  }

  void Put(const Row& row) {
    for (const auto& value : row.values) {
      const auto* text = std::get_if<std::string>(&value);
      const uint64_t number =
          htole64(text != nullptr ? std::ssize(*text) : std::get<int64_t>(value));
      Put({text != nullptr ? &kText : &kNumber, 1});
      Put({reinterpret_cast<const char*>(&number), sizeof number});
      if (text != nullptr) Put(*text);
    }
  }

  void Commit() {
    if (gzclose(gzip_.release()) != Z_OK || fsync(file_) != 0 ||
        renameat2(AT_FDCWD, draft_.c_str(), AT_FDCWD, path_.c_str(), RENAME_NOREPLACE) != 0 ||
        syncfs(file_) != 0) {
      throw FileError("write", path_);
    }
  }

 private:
  const std::string path_;
  std::string draft_;
  const int file_ = mkstemp(draft_.data());  // with mode 0600
  Gzip gzip_{gzdopen(dup(file_), "wb1"), gzclose};
};

class Reader {
 public:
  // Reads the file through once, so that its checksum is judged before any of its contents.
  explicit Reader(const std::string& path) : path_(path) {
    if (!gzip_) throw FileError("read", path);
    const bool is_backup = Take(kMark.size()) == kMark && gzdirect(gzip_.get()) == 0;
    while (is_backup && !Take(1 << 20).empty()) continue;
    if (!is_backup) {
      throw Error(ErrorCode::kInvalidArgument, "{} is not a backup, or is damaged", path)
          .WithHint("name a file that tarn backup wrote, still compressed");
    }
    size_ = gztell(gzip_.get());
    gzseek(gzip_.get(), kMark.size(), SEEK_SET);
  }

  // Nullopt at the end of a table.
  std::optional<Row> Next(size_t columns) {
    Row row;
    while (row.values.size() < columns) {
      const char kind = Exactly(1).front();
      if (kind == kEndOfTable && row.values.empty()) return std::nullopt;
      uint64_t number = 0;
      Exactly(sizeof number).copy(reinterpret_cast<char*>(&number), sizeof number);
      number = le64toh(number);
      if (kind != kNumber && kind != kText) throw Damaged();
      if (kind == kNumber) row.values.emplace_back(static_cast<int64_t>(number));
      if (kind == kText) row.values.emplace_back(Exactly(number));
    }
    return row;
  }

  Error Damaged() const {
    return Error(ErrorCode::kCorrupt, "the backup {} is damaged or cut short", path_)
        .WithHint("copy it again, or restore another");
  }

 private:
  std::string Take(size_t most) {
    std::string bytes(most, '\0');
    bytes.resize(gzfread(bytes.data(), 1, most, gzip_.get()));
    int status = Z_OK;
    gzerror(gzip_.get(), &status);
    if (status == Z_ERRNO) throw FileError("read", path_);
    if (status != Z_OK) throw Damaged();
    return bytes;
  }

  std::string Exactly(size_t count) {
    std::string bytes = Take(std::min(count, size_));
    if (bytes.size() != count) throw Damaged();
    return bytes;
  }

  const std::string path_;
  const Gzip gzip_{gzopen(path_.c_str(), "rbe"), gzclose};
  size_t size_ = 0;
};

std::string SqlitePath(const Settings& settings) { return settings.home + "/metastore.db"; }

std::unique_ptr<Connection> Connect(const Settings& settings, bool claims) {
  if (!settings.metastore.empty()) return metastore::OpenPostgres(settings.metastore);
  return (claims ? metastore::OpenSqlite : metastore::PeekIntoSqlite)(SqlitePath(settings));
}

// A Vault would make a key where there is none.
Vault ExistingVault(const Settings& settings) {
  if (fs::exists(fs::path(settings.home) / kEncryptionKeyFile)) return Vault(settings.home);
  throw Error(ErrorCode::kNotFound, "{} has no {}", settings.home, kEncryptionKeyFile)
      .WithHint("pass the server's --home, or copy the catalog's key file into this one");
}

void CheckKnown(std::string_view what, int64_t schema) {
  if (schema <= std::ssize(metastore::Migrations())) return;
  throw Error(ErrorCode::kUnsupported, "{} has schema {}, and this program knows only up to {}",
              what, schema, metastore::Migrations().size())
      .WithHint("run the newer Tarn that wrote it");
}

// Returns the number of its schema. Throws unless the vault has this metastore's key.
int64_t CheckMetastore(Connection& db, const Vault& vault, const Settings& settings) {
  const int64_t schema = db.Query("SELECT count(*) FROM migrations").front().Number(0);
  CheckKnown("the metastore", schema);
  if (db.IsShared()) CheckKey(db, vault, settings.home);
  for (const Row& row : db.Query("SELECT sealed_options FROM storage_credentials")) {
    vault.Open(row.Text(0));
  }
  return schema;
}

// One that did could open no secret afterwards, and would seal new ones with the old key.
void CheckNoneServes(Connection& db) {
  if (ListReplicas(db, SharedNowMs(db)).empty()) return;
  throw Error(ErrorCode::kConflict, "a server is using this metastore")
      .WithHint("stop every replica first; one that was killed counts for 10 s more");
}

// A secret is sealed as bytes, or in hexadecimal within text. Its tag tells it from anything else.
int64_t Reseal(const Vault& vault, std::string& value, bool is_binary) {
  if (is_binary) {
    return value.starts_with('\1') && !Attempt([&] { value = vault.Seal(vault.Open(value)); }) ? 1
                                                                                               : 0;
  }
  constexpr std::string_view kDigits = "0123456789abcdef";
  int64_t count = 0;
  for (size_t at = 0; (at = value.find("\"01", at)) != value.npos;) {
    const size_t end = std::min(value.find_first_not_of(kDigits, ++at), value.size());
    std::string bytes;
    for (size_t i = at; i + 1 < end; i += 2) {
      bytes += static_cast<char>((kDigits.find(value[i]) * 16) + kDigits.find(value[i + 1]));
    }
    if (Reseal(vault, bytes, /*is_binary=*/true) == 0) continue;
    value.replace(at, 2 * bytes.size(), ToHex(bytes));
    ++count;
  }
  return count;
}

}  // namespace

BackupSummary BackUp(const Settings& settings, const Clock& clock, const std::string& path) {
  if (fs::exists(path)) {
    throw Error(ErrorCode::kAlreadyExists, "{} exists", path).WithHint("name a new file");
  }
  const Vault vault = ExistingVault(settings);
  const auto db = Connect(settings, /*claims=*/false);
  db->Begin(metastore::Access::kRead);
  BackupSummary summary{.taken_ms = clock.NowMs(), .schema = CheckMetastore(*db, vault, settings)};
  Writer out(path);
  out.Put(Row{{summary.schema, summary.taken_ms, vault.Seal(kMark)}});
  for (const TableShape& table : metastore::ShapesAfter(summary.schema)) {
    VisitRows(*db, table, [&](const Row& row) {
      out.Put(row);
      ++summary.rows;
    });
    out.Put({&kEndOfTable, 1});
  }
  out.Commit();
  return summary;
}

BackupSummary Restore(const Settings& settings, const Clock& clock, const std::string& path) {
  Reader in(path);
  const Row head = in.Next(3).value();
  BackupSummary summary{.taken_ms = head.Number(1), .schema = head.Number(0)};
  CheckKnown("the backup", summary.schema);
  const Vault vault = ExistingVault(settings);
  if (Attempt([&] { vault.Open(head.Text(2)); })) {
    throw Error(ErrorCode::kInvalidArgument, "the backup was made with another {} than that in {}",
                kEncryptionKeyFile, settings.home)
        .WithHint("copy in the key file of that time, or a later one of the same catalog");
  }

  const auto db = Connect(settings, /*claims=*/true);
  db->Begin(metastore::Access::kWrite);  // rolled back unless it gets to the end
  if (const auto error = Attempt([&] { Migrate(*db, {}); })) {
    if (error->code() != ErrorCode::kUnsupported) throw Error(*error);
    throw Error(ErrorCode::kAlreadyExists, "the metastore is not empty")
        .WithHint("restore into a new database or home, or move metastore.db* aside");
  }
  Migrate(*db, metastore::Migrations().first(summary.schema));
  const std::vector<TableShape> tables = metastore::ShapesAfter(summary.schema);
  // Migrations put in the first rows of some.
  for (auto table = tables.rbegin(); table != tables.rend(); ++table) {
    db->Execute("DELETE FROM " + table->name);
  }
  for (const TableShape& table : tables) {
    for (; const auto row = in.Next(table.columns.size()); ++summary.rows) {
      InsertRow(*db, table, *row);
      if (summary.rows % kRowsPerTrip == 0) db->Query("SELECT 1");
    }
  }
  Migrate(*db, metastore::Migrations());
  NoteRestore(*db, summary.taken_ms, clock.NowMs());
  if (db->IsShared()) {
    MarkKey(*db, vault);
    db->Script("ANALYZE");  // or PostgreSQL plans as if for empty tables
  }
  db->Execute("COMMIT");
  return summary;
}

int64_t RotateEncryptionKey(const Settings& settings) {
  const Vault old = ExistingVault(settings);
  if (settings.metastore.empty()) Connect(settings, /*claims=*/false);  // it must be there
  const auto db = Connect(settings, /*claims=*/true);
  db->Begin(metastore::Access::kWrite);
  const int64_t schema = CheckMetastore(*db, old, settings);
  if (db->IsShared()) CheckNoneServes(*db);
  // The key is durable before anything depends on it.
  RenewHomeSecret(settings.home, kEncryptionKeyFile,
                  LoadHomeSecrets(settings.home, kEncryptionKeyFile));
  const Vault vault(settings.home);
  int64_t count = 0;
  for (const TableShape& table : metastore::ShapesAfter(schema)) {
    if (table.key.empty() || table.name == "audit") continue;
    VisitRows(*db, table, [&](Row& row) {
      const int64_t before = count;
      for (size_t i = 0; i < row.values.size(); ++i) {
        auto* text = std::get_if<std::string>(&row.values[i]);
        if (text != nullptr) count += Reseal(vault, *text, table.is_binary[i]);
      }
      if (count != before) UpdateRow(*db, table, row);
    });
  }
  if (db->IsShared()) MarkKey(*db, vault);
  db->Execute("COMMIT");
  return count;
}

}  // namespace tarn::catalog
