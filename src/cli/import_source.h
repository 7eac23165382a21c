// The Unity Catalog that `tarn import` reads: Databricks', or the open-source one. It only reads.
#pragma once
#include <nlohmann/json_fwd.hpp>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/http_client.h"
#include "base/text.h"

namespace tarn::cli {

struct SourcePrincipal {
  enum class Kind : uint8_t { kUser, kServicePrincipal, kGroup };

  std::string name;  // as grants spell it
  Kind kind = Kind::kUser;
  bool active = true;
  std::vector<std::string> members;
  bool has_unknown_members = false;
};

struct SourceGrant {
  std::string principal;
  std::string privilege;
};

// Every call blocks. A failure that may pass is tried again for a while, and then thrown as
// kUnavailable. What the source lacks or refuses is kNotFound or kForbidden.
class ImportSource {
 public:
  // Reads the source's principals. `token` may be empty.
  ImportSource(std::string_view url, std::string_view token, std::string ca_file);

  // It has no EXTERNAL USE SCHEMA, since all access to it is external.
  bool is_open_source() const { return is_open_source_; }
  // By folded name.
  const std::map<std::string, SourcePrincipal>& principals() const { return principals_; }

  // `path` follows /api/2.1/unity-catalog/, and has been escaped.
  nlohmann::json Get(std::string_view path);
  // The entries under `key` of every page.
  std::vector<nlohmann::json> List(std::string_view path, std::string_view key,
                                   StringMap query = {});
  // Those made on the object itself. `type` is as the API spells it, such as "external_location".
  std::vector<SourceGrant> LoadGrants(std::string_view type, const std::string& full_name);

 private:
  nlohmann::json Send(std::string_view path, const StringMap& query);
  std::vector<nlohmann::json> ListScim(const std::string& path);
  void LoadDatabricksPrincipals();

  HttpClient http_;
  HttpRequest base_;
  bool is_open_source_ = false;
  std::map<std::string, SourcePrincipal> principals_;
};

}  // namespace tarn::cli
