// Tables as Delta clients get them: a name leads to a folder, and to credentials for it. Such a
// client reads and commits to the log by itself.
#pragma once
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "catalog/caller.h"
#include "catalog/names.h"
#include "storage/keys.h"
#include "table/layout.h"

namespace tarn::catalog {

class Catalog;
struct Footprint;

struct TableFacts {
  RelationName name;
  std::string id;
  Kind kind = Kind::kDelta;
  bool managed = false;
  bool foreign = false;
  bool opens_as_delta = false;
  // The folder that holds _delta_log. Empty for a caller who may not read the files there.
  std::string location;
  // Null unless it was asked for and could be read. So are the rest.
  std::shared_ptr<const table::Layout> layout;
  int64_t created_ms = 0;
  int64_t updated_ms = 0;
  std::string view_text;
};

struct FolderAccess {
  std::string url;
  std::optional<ClientCredential> credential;  // a local folder has none
  int64_t expires_ms = 0;
};

struct AccessRequest {
  bool writes = false;
  // The client is known to commit by put-if-absent, so it cannot overwrite a commit of Tarn's.
  bool commits_safely = false;
};

// Each call authorises itself, and blocks. Safe to share between threads.
class DeltaClients {
 public:
  explicit DeltaClients(Catalog& catalog) : catalog_(catalog) {}

  // The first `range.limit` tables and views that the caller may see, in order of folded name.
  std::vector<TableFacts> List(Caller& caller, const NamespaceName& schema,
                               const metastore::Range& range, bool with_layouts);
  // What anyone who may see the table is told.
  TableFacts Browse(Caller& caller, const RelationName& name, bool with_layout);
  // Takes the right to read it, and throws for a table that a Delta client cannot open.
  TableFacts Open(Caller& caller, const RelationName& name);

  FolderAccess VendTable(Caller& caller, std::string_view id, AccessRequest request);
  // For the Delta table in which `location` lies.
  FolderAccess VendPath(Caller& caller, std::string_view location, AccessRequest request);
  // For a folder in which the caller is about to create an external table.
  FolderAccess VendNewFolder(Caller& caller, std::string_view location);

 private:
  struct Head;

  TableFacts Find(const RelationName& name, bool asks_remote = true);
  std::optional<RelationName> FindName(std::string_view id);
  void Load(TableFacts& table);
  // Throws unless it is published as Delta.
  Footprint LoadIceberg(TableFacts& table);
  void Show(const Caller& caller, TableFacts& table, bool with_layout);
  std::shared_ptr<const Head> LoadHead(const std::string& url);
  FolderAccess Vend(Caller& caller, TableFacts table, AccessRequest request);

  Catalog& catalog_;
  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<const Head>> heads_;  // by URL
  size_t head_bytes_ = 0;
};

}  // namespace tarn::catalog
