// The metastore's rows, and every query on them. A key is a name in the form in which names are
// compared; the catalog makes them.
#pragma once
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "metastore/connection.h"

namespace tarn::metastore {

// Part of a list that is ordered by key.
struct Range {
  std::string after_key;
  int64_t limit = std::numeric_limits<int64_t>::max();
};

struct NamespaceKey {
  std::string parent;  // the catalog, and any namespaces above this one
  std::string name;
};

struct NamespaceRow {
  std::string id;
  std::string name;        // its last level, as its creator spelled it
  std::string properties;  // a JSON object
};

std::optional<NamespaceRow> FindNamespace(Connection& db, const NamespaceKey& key);
std::vector<std::string> ListNamespaces(Connection& db, std::string_view parent_key,
                                        const Range& range);
void InsertNamespace(Connection& db, const NamespaceKey& key, const NamespaceRow& row);
void SetNamespaceProperties(Connection& db, std::string_view id, std::string_view properties);
void DeleteNamespace(Connection& db, std::string_view id);

// Iceberg tables, views and registered Delta tables share one set of names.
enum class Kind : uint8_t { kTable, kView, kDelta };

enum class State : uint8_t {
  kLive,
  kDropped,  // recoverable until it expires; its files stay even then
  kDoomed,   // recoverable until it expires; then its files are deleted
  kPurging,  // its files are being deleted
  kStaged,   // only a folder, reserved until it expires for a table that is yet to be committed
};

struct RelationRow {
  std::string id;
  Kind kind = Kind::kTable;
  std::string name;
  std::string metadata_location;  // a Delta table's own folder
  // The folder that the catalog chose, and that holds nothing else. Empty for an external table.
  std::string managed_folder;
  State state = State::kLive;
};

// For a query that calls the table of relations "r", and has these columns from `first` on.
inline constexpr std::string_view kRelationColumns =
    "r.id, r.kind, r.name, r.metadata_location, r.managed_folder, r.state";
RelationRow ReadRelation(const Row& row, size_t first);

// These see only live ones. A list of tables includes the Delta tables.
std::optional<RelationRow> FindRelation(Connection& db, const NamespaceKey& space,
                                        std::string_view name_key);
std::vector<std::string> ListRelations(Connection& db, std::string_view namespace_id, Kind kind,
                                       const Range& range);

void InsertRelation(Connection& db, std::string_view namespace_id, std::string_view name_key,
                    const RelationRow& row, int64_t expires_ms = 0);
// The compare-and-swap of a commit. False unless it is live and still at `old_location`.
[[nodiscard]] bool SwapMetadata(Connection& db, const RelationRow& row,
                                std::string_view old_location);
void RenameRelation(Connection& db, std::string_view id, std::string_view namespace_id,
                    std::string_view name_key, std::string_view name);
void SetRelationState(Connection& db, std::string_view id, State state, int64_t expires_ms);
// Its namespace may be dropped next, so the row remembers that namespace's whole key.
void DropRelation(Connection& db, std::string_view id, State state, int64_t expires_ms,
                  std::string_view namespace_key);
// False unless it was still staged.
[[nodiscard]] bool DeleteStagedRelation(Connection& db, std::string_view id);
// Its claims go with it.
void DeleteRelation(Connection& db, std::string_view id);
// The one that expired first, if any has.
std::optional<RelationRow> FindExpiredRelation(Connection& db, int64_t now_ms);

// A claim reserves a URL, and all beneath it, for one relation.
void InsertClaim(Connection& db, std::string_view url, std::string_view relation_id);
std::vector<std::string> ListClaims(Connection& db, std::string_view relation_id);
// Those with a claim at, above or beneath `url`.
std::vector<RelationRow> FindClaimants(Connection& db, std::string_view url);

// A local file whose bytes are kept here until the file itself is durable.
struct UnsyncedFile {
  int64_t number = 0;
  std::string url;
};

void InsertUnsyncedFile(Connection& db, const UnsyncedFile& file, std::string_view bytes);
std::vector<UnsyncedFile> ListUnsyncedFiles(Connection& db);
// Those of the first `count` files after `after_number`, in order.
std::vector<std::string> LoadUnsyncedBytes(Connection& db, int64_t after_number, int64_t count);
void DeleteUnsyncedFiles(Connection& db, int64_t through_number);

// How a request with an idempotency key ended. At most one of the last two members is set.
struct Receipt {
  std::string request_key;
  std::string fingerprint;  // of the request
  int64_t expires_ms = 0;
  int status = 0;
  std::string metadata_location;  // stands for an answer that holds this file
  std::string body;
};

std::optional<Receipt> FindReceipt(Connection& db, std::string_view request_key);
// Throws kConflict if its key has one.
void InsertReceipt(Connection& db, const Receipt& receipt);
void DeleteExpiredReceipts(Connection& db, int64_t now_ms);

}  // namespace tarn::metastore
