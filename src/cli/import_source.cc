#include "cli/import_source.h"

#include <algorithm>
#include <chrono>
#include <set>
#include <thread>

#include "base/error.h"
#include "base/json.h"
#include "base/worker_pool.h"
#include "catalog/names.h"

namespace tarn::cli {
namespace {

using Kind = SourcePrincipal::Kind;

constexpr std::string_view kApi = "/api/2.1/unity-catalog";
constexpr std::string_view kDatabricksScim = "/api/2.0/preview/scim/v2";
constexpr std::string_view kOpenSourceUsers = "/api/1.0/unity-control/scim2/Users";
constexpr int kAttempts = 6;
constexpr int64_t kLongestPauseSeconds = 30;
constexpr size_t kMaxEntries = 1'000'000;
constexpr size_t kMaxPages = 100'000;

bool MayPass(int status) { return status == 429 || status >= 502; }

int64_t PauseSeconds(const HttpReply& reply, int attempt) {
  std::optional<int64_t> asked;
  for (const auto& [name, value] : reply.headers) {
    if (AsciiLower(name) == "retry-after") asked = ParseInteger(Trim(value));
  }
  return std::clamp<int64_t>(asked.value_or(int64_t{1} << attempt), 0, kLongestPauseSeconds);
}

Error RefusalIn(const HttpReply& reply, std::string_view path) {
  std::string message;
  Attempt([&] { message = GetString(ParseJson(reply.body), "message"); });
  const ErrorCode code = reply.status == 401                          ? ErrorCode::kUnauthenticated
                         : reply.status == 403                        ? ErrorCode::kForbidden
                         : reply.status == 404 || reply.status == 501 ? ErrorCode::kNotFound
                         : reply.status / 100 == 4 && reply.status != 429
                             ? ErrorCode::kInvalidArgument
                             : ErrorCode::kUnavailable;
  const Error error(code, "the source answered {} to {}{}{:.500}", reply.status, path,
                    message.empty() ? "" : ": ", message);
  if (reply.status != 401 && reply.status != 403) return error;
  return error.WithHint("set TARN_SOURCE_TOKEN to the token of one of its admins");
}

Error Endless(std::string_view path) {
  return {ErrorCode::kLimitExceeded, "the source's list at {} repeats a page, or passes {} entries",
          path, kMaxEntries};
}

}  // namespace

ImportSource::ImportSource(std::string_view url, std::string_view token, std::string ca_file) {
  url = url.substr(0, std::min(url.find(kApi), url.find_last_not_of('/') + 1));
  base_ = {.url = std::string(url), .ca_file = std::move(ca_file), .max_reply_bytes = 256 << 20};
  if (url.find_first_of("@?#") != std::string_view::npos || !IsPrivateChannel(base_.url)) {
    throw Error(ErrorCode::kInvalidArgument,
                "--from must be a plain https:// URL, or an http:// one on this machine")
        .WithHint(
            "give the workspace's or the server's address, and its token in TARN_SOURCE_TOKEN");
  }
  token = Trim(token);
  if (std::ranges::any_of(token, [](char c) { return c <= ' '; })) {
    throw Error(ErrorCode::kUnauthenticated, "TARN_SOURCE_TOKEN does not hold a token");
  }
  if (!token.empty()) base_.headers.push_back(fmt::format("Authorization: Bearer {}", token));

  const auto failure = Attempt([&] { LoadDatabricksPrincipals(); });
  if (!failure) return;
  if (failure->code() != ErrorCode::kNotFound) throw Error(*failure);
  if (const auto error = Attempt([&] {
        for (const Json& user : ListScim(std::string(kOpenSourceUsers))) {
          const std::string& name = GetString(user, "userName");
          principals_[catalog::FoldName(name)] = {
              .name = name, .active = FindBool(user, "active").value_or(true)};
        }
      })) {
    if (error->code() != ErrorCode::kNotFound) throw Error(*error);
    throw Error(ErrorCode::kNotFound, "there is no Unity Catalog at {}: it lists no users", url)
        .WithHint("give the workspace's or the server's address");
  }
  is_open_source_ = true;
}

void ImportSource::LoadDatabricksPrincipals() {
  const struct {
    Kind kind;
    std::string_view path, name_key;
  } lists[] = {{Kind::kUser, "Users", "userName"},
               {Kind::kServicePrincipal, "ServicePrincipals", "applicationId"},
               {Kind::kGroup, "Groups", "displayName"}};
  StringMap names_by_id;
  for (const auto& [kind, path, name_key] : lists) {
    for (const Json& entry : ListScim(fmt::format("{}/{}", kDatabricksScim, path))) {
      SourcePrincipal principal{.name = GetString(entry, name_key),
                                .kind = kind,
                                .active = FindBool(entry, "active").value_or(true)};
      for (const Json& member : FindArray(entry, "members")) {
        principal.members.push_back(GetString(member, "value"));
      }
      names_by_id[GetString(entry, "id")] = principal.name;
      // Tarn's principals share one set of names, so neither of two that clash can be trusted.
      const auto [stored, is_new] =
          principals_.emplace(catalog::FoldName(principal.name), principal);
      if (!is_new) stored->second.active = false;
    }
  }
  for (auto& [key, group] : principals_) {
    const auto is_unknown = [&](const std::string& id) { return !names_by_id.contains(id); };
    group.has_unknown_members = std::erase_if(group.members, is_unknown) > 0;
    for (std::string& member : group.members) member = names_by_id[member];
  }
}

Json ImportSource::Send(std::string_view path, const StringMap& query) {
  HttpRequest request = base_;
  request.url += path;
  char mark = '?';
  for (const auto& [key, value] : query) {
    request.url += fmt::format("{}{}={}", std::exchange(mark, '&'), key, PercentEncode(value));
  }
  for (int attempt = 0;; ++attempt) {
    bool sent = false;
    const HttpReply reply = http_.Send(request, sent);
    if (reply.status == 200) {
      Json body;
      if (!Attempt([&] { body = ParseJson(reply.body); }) && body.is_object()) return body;
      throw Error(ErrorCode::kUnavailable, "the source's answer to {} is not a JSON object", path)
          .WithHint("check that --from is the address of a Unity Catalog");
    }
    if (!MayPass(reply.status) || attempt + 1 == kAttempts) throw RefusalIn(reply, path);
    std::this_thread::sleep_for(std::chrono::seconds(PauseSeconds(reply, attempt)));
  }
}

// The open-source server's totalResults counts only the page, so the list ends at an empty one.
std::vector<Json> ImportSource::ListScim(const std::string& path) {
  std::vector<Json> all;
  for (std::set<std::string> ids;;) {
    const Json page =
        Send(path, {{"startIndex", std::to_string(all.size() + 1)}, {"count", "100"}});
    const size_t before = all.size();
    for (const Json& entry : FindArray(page, "Resources")) {
      if (ids.insert(GetString(entry, "id")).second) all.push_back(entry);
    }
    if (all.size() == before) return all;
    if (all.size() > kMaxEntries) throw Endless(path);
  }
}

Json ImportSource::Get(std::string_view path) { return Send(fmt::format("{}/{}", kApi, path), {}); }

std::vector<Json> ImportSource::List(std::string_view path, std::string_view key, StringMap query) {
  std::vector<Json> all;
  for (std::set<std::string> tokens;;) {
    const Json page = Send(fmt::format("{}/{}", kApi, path), query);
    for (const Json& entry : FindArray(page, key)) all.push_back(entry);
    const std::string token = FindString(page, "next_page_token").value_or("");
    if (token.empty()) return all;
    if (!tokens.insert(token).second || tokens.size() > kMaxPages || all.size() > kMaxEntries) {
      throw Endless(path);
    }
    query["page_token"] = token;
  }
}

std::vector<SourceGrant> ImportSource::LoadGrants(std::string_view type,
                                                  const std::string& full_name) {
  std::vector<SourceGrant> grants;
  const std::string path = fmt::format("permissions/{}/{}", type, PercentEncode(full_name));
  for (const Json& assignment : List(path, "privilege_assignments")) {
    for (std::string& privilege : FindStrings(assignment, "privileges")) {
      std::ranges::replace(privilege, '_', ' ');
      grants.push_back({GetString(assignment, "principal"), std::move(privilege)});
    }
  }
  return grants;
}

}  // namespace tarn::cli
