// What the routes of Iceberg REST share.
#pragma once
#include <nlohmann/json_fwd.hpp>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "catalog/catalog.h"
#include "server/paging.h"
#include "server/router.h"

namespace tarn::derived {
class Sanitiser;
}

namespace tarn::server {

inline constexpr int64_t kMaxBodyValues = 1'000'000;

class Plans;

// Throws kInvalidArgument unless it is a JSON object.
nlohmann::json ParseBody(const Request& request);

struct RestCall {
  catalog::Catalog& catalog;
  const Request& request;
  catalog::Caller caller;
  // What the path names. The parts that it lacks are empty.
  catalog::RelationName name;
  Responder respond;

  catalog::Kind kind = catalog::Kind::kTable;  // what the operation is about

  bool read_only = false;         // it came by the read-only path
  WorkerPool* workers = nullptr;  // for a shortcut that finds that it must block
  derived::Sanitiser* sanitiser = nullptr;
  Plans* plans = nullptr;
  std::string plan_id;  // in the path

  // Every name passes through here before it is acted on.
  void Authorize(catalog::Action action, const catalog::RelationName& object);
  // True if a list may show it.
  bool MaySee(const catalog::RelationName& object) const;

  // As Vending::Vend. Blocks.
  catalog::VendedPtr Vend(const catalog::RelationName& table,
                          const catalog::Footprint& footprint) const;

  // Throws kInvalidArgument unless the body is a JSON object.
  nlohmann::json Body() const;
  // The relation that the body's "name" creates in the path's namespace.
  catalog::RelationName NameIn(const nlohmann::json& body) const;
  // Reads a TableIdentifier.
  catalog::RelationName Identifier(const nlohmann::json& identifier) const;
};

// What an operation's caller must be allowed to do to what its path names.
struct Rule {
  // NOLINTNEXTLINE(google-explicit-constructor): the tables of operations read better
  constexpr Rule(catalog::Action wanted) : action(wanted) {}

  // For an operation whose body or query names its objects, so that its handler authorises them.
  static constexpr Rule InHandler(catalog::Action action) {
    Rule rule(action);
    rule.in_handler = true;
    return rule;
  }

  catalog::Action action;
  bool in_handler = false;
};

struct Operation {
  std::string_view name;  // its operationId
  std::string_view method;
  std::string_view path;  // after /v1/{prefix}
  Rule rule;
  // Runs on a worker thread, so it may block.
  Response (*handle)(RestCall& call) = nullptr;
  // Runs first, on the network thread. Returns true if it has seen to the answer.
  bool (*shortcut)(RestCall& call) = nullptr;
  // Answers a repeat of a request whose answer held this metadata file.
  Response (*replay)(RestCall& call, const std::string& metadata_location) = nullptr;
};

std::span<const Operation> NamespaceOperations();
std::span<const Operation> TableOperations();
std::span<const Operation> ViewOperations();
std::span<const Operation> CredentialOperations();
std::span<const Operation> PlanOperations();

// Counts a scan that a client has planned for itself. Blocks.
void NoteScanReport(RestCall& call, const nlohmann::json& report);

// Runs an operation, and a write at most once for its Idempotency-Key. Blocks.
Response HandleOnce(const Operation& operation, RestCall& call);
// Runs `handle`, and words what it throws.
Response Answering(const std::function<Response()>& handle);

// Clients put these into their URLs as they are. A table's path starts at "v1".
std::string PrefixOf(std::string_view catalog);
std::string TablePath(const catalog::RelationName& table);

// Splits a decoded namespace parameter into its levels.
std::vector<std::string> SplitLevels(std::string_view text);

// The first `range.limit` names that pass `keep`. `list` gives a range of all the names.
std::vector<std::string> ListVisible(
    metastore::Range range,
    const std::function<std::vector<std::string>(const metastore::Range&)>& list,
    const std::function<bool(const std::string&)>& keep);

Response NoContent();
Response IdentifierList(const catalog::NamespaceName& space, const Paging::Page& page);

// The handlers that tables and views have in common.
Response ListRelations(catalog::Kind kind, RestCall& call);
Response RenameRelation(catalog::Kind kind, RestCall& call);

}  // namespace tarn::server
