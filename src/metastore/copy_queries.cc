#include "metastore/copy_queries.h"

#include <fmt/format.h>

#include "metastore/access_queries.h"

namespace tarn::metastore {
namespace {

std::vector<CopyRow> Select(Connection& db, const std::string& where, Parameters parameters) {
  std::vector<CopyRow> copies;
  for (const Row& row :
       db.Query("SELECT id, url, ended, progress FROM compatibility_copies" + where, parameters)) {
    copies.push_back({row.Text(0), row.Text(1), row.Number(2) != 0, row.Text(3)});
  }
  return copies;
}

}  // namespace

std::optional<CopyRow> FindCopy(Connection& db, std::string_view id) {
  const std::vector<CopyRow> found = Select(db, " WHERE id = $1", {id});
  return found.empty() ? std::nullopt : std::optional(found.front());
}

std::vector<CopyRow> FindCopies(Connection& db, std::string_view url) {
  // The bounds are those of FindClaimants.
  return Select(db, " WHERE (url > $1 AND url < $2) OR substr($1, 1, length(url) + 1) = url || '/'",
                {fmt::format("{}/", url), fmt::format("{}0", url)});
}

std::vector<CopyRow> ListCopies(Connection& db) { return Select(db, "", {}); }

void PutCopy(Connection& db, const CopyRow& row) {
  db.Execute(
      "INSERT INTO compatibility_copies VALUES ($1, $2, $3, $4) "
      "ON CONFLICT (id) DO UPDATE SET ended = $3, progress = $4",
      {row.id, row.url, int64_t{row.ended ? 1 : 0}, row.progress});
}

void DeleteEndedCopy(Connection& db, std::string_view id) {
  db.Execute("DELETE FROM compatibility_copies WHERE id = $1 AND ended = 1", {id});
}

bool IsCopyWanted(Connection& db, std::string_view id) {
  return !db.Query("SELECT key FROM securables WHERE settings LIKE $1 AND key NOT LIKE $2 LIMIT 1",
                   {fmt::format(R"(%"{}":"{}"%)", kCopySetting, id), DroppedKey("%")})
              .empty();
}

}  // namespace tarn::metastore
