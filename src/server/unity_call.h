// What the routes of Unity Catalog's API share.
#pragma once
#include <nlohmann/json_fwd.hpp>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_writer.h"
#include "catalog/delta_clients.h"
#include "server/http.h"
#include "sql/statement.h"

namespace tarn::server {

// One page of a list that is ordered by folded name. A token is the last name of the page before.
class UnityPage {
 public:
  // Reads page_token and max_results. A page has `usual` entries unless the client asks for fewer.
  UnityPage(const Request& request, int64_t usual);

  // One entry more than a page tells whether another page follows.
  metastore::Range Range() const { return {.after_key = after_key_, .limit = size_ + 1}; }

  // Writes the page of `entries`, which are those of Range(), as the member `key` of a reply.
  template <typename Entry, typename NameOf, typename Write>
  Response Reply(std::string_view key, const std::vector<Entry>& entries, const NameOf& name_of,
                 const Write& write) const {
    JsonWriter out;
    out.BeginObject().Key(key).BeginArray();
    for (int64_t i = 0; i < size_ && i < std::ssize(entries); ++i) write(entries[i], out);
    out.EndArray();
    if (std::ssize(entries) > size_) WriteToken(name_of(entries[size_ - 1]), out);
    return JsonResponse(out.EndObject().Take());
  }

 private:
  static void WriteToken(std::string_view name, JsonWriter& out);

  std::string after_key_;
  int64_t size_;
};

struct UnityCall {
  const Request& request;
  sql::Session session;
  catalog::DeltaClients& tables;
  std::string target;  // the name in the path

  nlohmann::json Body() const;
  // Throws kInvalidArgument if the query lacks it.
  std::string Required(std::string_view parameter) const;
  bool Flag(std::string_view parameter) const;

  // A change is made by the statement that means the same, so the two doors cannot differ.
  void Run(const std::string& statement);
  // Applies the "comment" and the "owner" of an update.
  void Update(const catalog::Securable& object, const nlohmann::json& body);

  // Begins an object with its name, owner and comment. `own_comment` stands in for the last.
  void Begin(const catalog::Securable& object, std::string_view name, std::string_view own_comment,
             JsonWriter& out) const;
};

catalog::NamespaceName CatalogName(std::string_view name);
// A nested schema's name has dots between its levels.
catalog::NamespaceName SchemaName(std::string_view catalog, std::string_view schema);
catalog::RelationName NameInSchema(std::string_view full_name);
// As a statement names it, such as TABLE `a`.`b`.`c`.
std::string SqlText(const catalog::Securable& object);
// In brackets, as TBLPROPERTIES takes them.
std::string SqlText(const StringMap& properties);

struct UnityOperation {
  std::string_view name;  // its operationId
  std::string_view method;
  std::string_view path;
  // Runs on a worker thread, so it may block. What it calls authorises it.
  Response (*handle)(UnityCall& call);
};

std::span<const UnityOperation> UnityCatalogOperations();
std::span<const UnityOperation> UnityTableOperations();

}  // namespace tarn::server
