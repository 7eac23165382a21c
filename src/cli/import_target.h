// The server that `tarn import` fills, through its SQL API: what it holds, what earlier imports
// did there, and the principals that this one needs.
#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "catalog/securable.h"
#include "cli/import_source.h"
#include "cli/sql_client.h"

namespace tarn::cli {

// Holds the journal, and the functions of imported policies. Nobody is granted anything in it.
inline constexpr std::string_view kImportCatalog = "tarn_import";
inline constexpr std::string_view kImportSchema = "tarn_import.state";

struct ImportReport {
  enum class Outcome : uint8_t { kImported, kUnchanged, kClosed, kLeftBehind };
  struct Item {
    Outcome outcome;
    std::string object;
    std::string reason;
  };

  std::vector<Item> items;
  // Every change that was made, or in a dry run would be, apart from the journal's.
  std::vector<std::string> statements;

  void Leave(std::string object, std::string reason) {
    items.push_back({Outcome::kLeftBehind, std::move(object), std::move(reason)});
  }
};

// True for a failure that is about one object, so that the import can go on without it.
bool IsRefusal(const Error& error);

class ImportTarget {
 public:
  using Rows = std::vector<std::vector<std::string>>;
  struct Object {
    std::string owner;  // folded
    std::string comment;
  };

  // Reads the server's state. Throws kForbidden unless the caller is an admin.
  ImportTarget(SqlClient& client, const ImportSource& source, bool dry_run, ImportReport& report);

  const std::string& importer() const { return importer_; }  // folded

  // These five tell how things stood at the start.
  const Object* Find(const catalog::Securable& object) const;
  bool HoldsAnything(const catalog::Securable& object) const;
  bool IsForeign(const std::string& catalog_name) const;
  bool HasCredential(std::string_view name) const;
  const std::vector<std::string>& location_urls() const { return location_urls_; }

  // NULL is read as "".
  Rows Query(const std::string& statement);
  // Does nothing in a dry run, but list it.
  void Change(const std::string& statement);

  // The journal lists what was ever imported, so that what is dropped here does not come back.
  bool WasImported(const std::string& key) const { return journal_.contains(key); }
  void Record(const std::string& key);
  void Flush();
  // Makes the import's own schema, if need be.
  void Prepare();

  // Creates the principal if need be. Returns why it cannot be had, or nothing.
  std::string Need(const std::string& name);
  // True if it can be had, with every member that it has in the source, at every depth.
  bool NeedWholeGroup(const std::string& name);

 private:
  Rows QueryOwnCatalogs(std::string_view table, std::string_view names, std::string_view more);
  void LoadObjects();
  void LoadHolders();
  std::string FindObstacle(const std::string& key, const SourcePrincipal& principal) const;
  void Create(const std::string& key, const SourcePrincipal& principal);
  void JoinEarlierGroups(const std::string& key, const SourcePrincipal& principal);
  const SourcePrincipal* InSource(const std::string& name) const;

  SqlClient& client_;
  const ImportSource& source_;
  const bool dry_run_;
  ImportReport& report_;

  std::string importer_;
  std::map<std::string, Object> objects_;  // by key
  std::set<std::string> parents_;          // the keys of those that hold another
  std::set<std::string> foreign_catalogs_;
  std::set<std::string> credentials_;
  std::vector<std::string> location_urls_;
  std::map<std::string, SourcePrincipal::Kind> principals_;  // by folded name
  std::map<std::string, std::string> obstacles_;             // of those that were needed
  std::set<std::string> journal_;
  std::vector<std::string> unflushed_;
  bool prepared_ = false;
};

}  // namespace tarn::cli
