#include "catalog/vended.h"

#include <algorithm>

#include "base/json_writer.h"
#include "storage/key_ring.h"

namespace tarn::catalog {
namespace {

using Credentials = std::vector<ClientCredential>;

StringMap AsStringMap(const std::map<std::string, std::string>& map) {
  return {map.begin(), map.end()};
}

bool ShareOneToken(const Credentials& credentials) {
  return std::ranges::all_of(
      credentials, [&](const auto& other) { return other.config == credentials.front().config; });
}

// Iceberg's Java client fails a refresh that gives more than one credential, so it is told where to
// refresh only if one will do.
Credentials AllOf(const std::vector<Vended::Part>& parts, std::string_view table_path) {
  Credentials all;
  for (const Vended::Part& part : parts) {
    all.insert(all.end(), part.credentials.begin(), part.credentials.end());
  }
  if (!ShareOneToken(all)) return all;
  for (ClientCredential& credential : all) {
    credential.config.emplace(CloudOf(credential.prefix).refresh_property,
                              fmt::format("{}/credentials", table_path));
  }
  return all;
}

// A prefix only chooses among credentials, and confers nothing. Trino takes none that ends in a
// slash.
ClientCredential Merged(const Credentials& credentials) {
  ClientCredential merged = credentials.front();
  std::string& prefix = merged.prefix;
  for (const ClientCredential& other : credentials) {
    const size_t shared = std::ranges::mismatch(prefix, other.prefix).in1 - prefix.begin();
    if (shared < prefix.size())
      prefix.resize(prefix.find_last_not_of('/', prefix.rfind('/', shared - 1)) + 1);
  }
  return merged;
}

void Write(const Credentials& credentials, JsonWriter& out) {
  out.Key("storage-credentials").BeginArray();
  for (const ClientCredential& credential : credentials) {
    out.BeginObject().Member("prefix", credential.prefix);
    out.Member("config", AsStringMap(credential.config)).EndObject();
  }
  out.EndArray();
}

// Where the store can enforce a scope too, it does.
std::vector<std::pair<Scope, const ClientCredential*>> WaysToSign(const Vended::Part& part) {
  if (part.credentials.empty()) return {{part.scope, nullptr}};
  if (ShareOneToken(part.credentials)) return {{part.scope, part.credentials.data()}};
  std::vector<std::pair<Scope, const ClientCredential*>> ways;
  for (const ClientCredential& credential : part.credentials) {
    Scope& scope = ways.emplace_back(Scope(), &credential).first;
    (part.scope.write.empty() ? scope.read : scope.write).push_back(credential.prefix);
  }
  return ways;
}

}  // namespace

void Vended::Render(std::string_view table_path) {
  if (const Credentials all = AllOf(parts, table_path); !all.empty()) {
    // Older clients read only `config`, and older Snowflake only this name for the expiry.
    StringMap config = AsStringMap(all.front().config);
    config["expiration-time"] = std::to_string(all.front().expires_ms);
    JsonWriter out;
    Write(all, out.BeginObject().Member("config", config));
    with_credentials = out.Take();
  }
  if (Signer* signer = parts.empty() ? nullptr : parts.front().keys->signer()) {
    StringMap config = AsStringMap(signer->ClientSettings());
    config["s3.remote-signing-enabled"] = "true";
    config["s3.signer"] = "S3V4RestSigner";  // for PyIceberg
    config["signer.endpoint"] = config["s3.signer.endpoint"] = fmt::format("{}/sign", table_path);
    with_signer = JsonWriter().BeginObject().Member("config", config).Take();
  }
}

std::string Vended::CredentialsJson(std::string_view table_path) const {
  Credentials all = AllOf(parts, table_path);
  if (!all.empty() && ShareOneToken(all)) all = {Merged(all)};
  JsonWriter out;
  Write(all, out.BeginObject());
  return out.EndObject().Take();
}

StorageRequest Vended::Sign(const StorageRequest& request) const {
  std::optional<Error> refusal;
  for (const Part& part : parts) {
    if (part.keys->signer() == nullptr) continue;
    for (const auto& [scope, narrowed] : WaysToSign(part)) {
      try {
        return part.keys->signer()->Sign(request, scope, narrowed);
      } catch (const Error& error) {
        if (error.code() != ErrorCode::kForbidden) throw;
        if (!refusal) refusal = error;
      }
    }
  }
  throw refusal.value_or(obstacle.value_or(
      Error(ErrorCode::kForbidden, "cannot sign the request: the table is not on S3")));
}

}  // namespace tarn::catalog
