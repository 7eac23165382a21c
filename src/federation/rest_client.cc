#include "federation/rest_client.h"

#include <algorithm>
#include <cctype>
#include <ranges>
#include <unordered_set>

#include "base/json.h"
#include "base/split.h"
#include "base/url.h"
#include "base/worker_pool.h"

namespace tarn::federation {
namespace {

constexpr size_t kMaxSettingBytes = 4096;  // of a prefix, a page token or an ETag
constexpr size_t kMaxListBytes = 64 << 20;

std::optional<std::string> Configured(const Json& config, std::string_view key) {
  for (const char* part : {"overrides", "defaults"}) {
    const Json* settings = FindMember(config, part);
    if (auto value = settings ? FindString(*settings, key) : std::nullopt) return value;
  }
  return std::nullopt;
}

// A prefix comes ready for a URL. It must not lead out of the catalog's own path on its host.
std::string PrefixPath(std::string_view prefix) {
  if (prefix.size() > kMaxSettingBytes) throw Error(ErrorCode::kCorrupt, "its prefix is too long");
  std::string path;
  for (const std::string_view part : Split(prefix, '/')) {
    const std::string plain = '/' + PercentDecode(part) + '/';
    if (plain.find("/../") != std::string::npos || plain.find("/..;") != std::string::npos ||
        plain == "/./" || plain.find('\\') != std::string::npos) {
      throw Error(ErrorCode::kCorrupt, "its prefix leads out of the catalog's path");
    }
    if (!part.empty()) path += '/';
    for (const char c : part) {
      path += std::string_view("%:@=,+").find(c) != std::string_view::npos ? std::string{c}
                                                                           : PercentEncode({c});
    }
  }
  return path;
}

std::string UsableTag(std::string_view etag) {
  const auto is_plain = [](uint8_t c) { return c >= ' ' && c < 0x7f; };
  const bool usable = etag.size() <= kMaxSettingBytes && std::ranges::all_of(etag, is_plain);
  return std::string(usable ? etag : "");
}

// The specification forbids a reader that cannot apply them to return any row.
void RefuseRestrictions(const Json& result) {
  const Json* restrictions = FindMember(result, "read-restrictions");
  const auto is_empty = [](const Json& member) { return member.empty(); };
  if (restrictions == nullptr ||
      std::all_of(restrictions->begin(), restrictions->end(), is_empty)) {
    return;
  }
  throw Error(ErrorCode::kUnsupported, "it asks its readers to apply a row filter or a mask")
      .WithHint("connect as a principal that may read the whole table, and set the policy in Tarn");
}

}  // namespace

std::string RestClient::Routes::Join(const Levels& levels) const {
  std::string text;
  for (const std::string& level : levels) {
    text += (text.empty() ? "" : separator) + PercentEncode(level);
  }
  return text;
}

Deadline RestClient::NewDeadline(int times) const {
  return {SteadyMs() + (times * session_.endpoint().timeout_ms)};
}

void RestClient::Read(const HttpReply& reply, const std::function<void(const Json&)>& read) const {
  if (reply.status != 200) throw session_.Failure(reply);
  const Json body = ParseReply(reply);
  const auto error = Attempt([&] { read(body); });
  if (!error) return;
  if (!error->hint().empty() && error->code() != ErrorCode::kInvalidArgument) throw Error(*error);
  throw Error(ErrorCode::kCorrupt, "its reply is not valid Iceberg REST: {}",
              session_.Quote(error->message()));
}

RestClient::Routes RestClient::LoadRoutes(Deadline deadline) {
  if (const std::scoped_lock lock(mutex_); routes_) return *routes_;
  const std::string& warehouse = session_.endpoint().warehouse;
  const HttpReply reply = session_.Get(
      "/v1/config", warehouse.empty() ? "" : "warehouse=" + PercentEncode(warehouse), deadline);
  if (reply.status == 400 || reply.status == 404) {
    throw session_.Failure(reply).WithHint("check the options uri and warehouse");
  }
  Routes routes;
  Read(reply, [&](const Json& config) {
    if (!FindMember(config, "overrides") && !FindMember(config, "defaults")) {
      throw Error(ErrorCode::kCorrupt, "its configuration has neither 'defaults' nor 'overrides'");
    }
    routes.namespaces =
        "/v1" + PrefixPath(Configured(config, "prefix").value_or("")) + "/namespaces";
    const std::string separator =
        PercentDecode(Configured(config, "namespace-separator").value_or("%1F"));
    if (separator.empty() || separator.size() > 8) {
      throw Error(ErrorCode::kCorrupt, "its namespace separator is empty or too long");
    }
    routes.separator = PercentEncode(separator);
  });
  const std::scoped_lock lock(mutex_);
  return routes_.emplace(std::move(routes));
}

std::optional<std::vector<std::string>> RestClient::List(const std::string& path,
                                                         const std::string& parent,
                                                         std::string_view member,
                                                         const NameOf& name_of, Deadline deadline) {
  std::vector<std::string> names;
  std::unordered_set<Fingerprint> tokens;
  std::string token;
  size_t bytes = 0;
  do {
    std::string query = token.empty() ? "" : "pageToken=" + PercentEncode(token);
    if (!parent.empty()) query += (query.empty() ? "parent=" : "&parent=") + parent;
    const HttpReply reply = session_.Get(path, query, deadline);
    if (token.empty() && reply.status == 404) return std::nullopt;
    // Catalogs of one level, such as Glue, refuse to be asked for a second.
    if (token.empty() && !parent.empty() && (reply.status == 406 || reply.status == 400)) break;
    Read(reply, [&](const Json& page) {
      for (const Json& item : GetArray(page, member)) {
        if (auto name = name_of(item)) names.push_back(*std::move(name));
      }
      token = FindString(page, "next-page-token").value_or("");
      if (token.size() > kMaxSettingBytes || !tokens.insert(Fingerprint::Of(token)).second) {
        throw Error(ErrorCode::kCorrupt, "a page token is too long, or the pages go in a circle");
      }
    });
    bytes += reply.body.size();
    if (tokens.size() > kMaxPages || names.size() > kMaxNames || bytes > kMaxListBytes) {
      throw Error(ErrorCode::kLimitExceeded, "its list has over {} pages, {} names or {}",
                  kMaxPages, kMaxNames, FormatByteSize(kMaxListBytes));
    }
  } while (!token.empty());
  return names;
}

std::optional<std::vector<std::string>> RestClient::ListNamespaces(const Levels& parent,
                                                                   Deadline deadline) {
  const Routes routes = LoadRoutes(deadline);
  // Some catalogs ignore `parent`, and answer with the top level again.
  const auto name_of = [&](const Json& item) -> std::optional<std::string> {
    const auto levels = item.get<Levels>();
    const bool is_child = levels.size() == parent.size() + 1 &&
                          std::ranges::equal(parent, levels | std::views::take(parent.size()));
    return is_child ? std::optional(levels.back()) : std::nullopt;
  };
  auto names = List(routes.namespaces, routes.Join(parent), "namespaces", name_of, deadline);
  if (names || !parent.empty()) return names;
  const std::scoped_lock lock(mutex_);
  routes_.reset();  // its prefix may have changed
  throw Error(ErrorCode::kUnavailable, "it no longer has this warehouse (HTTP 404)")
      .WithHint("check the option warehouse, and what the connection's credentials may see");
}

std::optional<StringMap> RestClient::LoadProperties(const Levels& space, Deadline deadline) {
  const HttpReply reply = session_.Get(LoadRoutes(deadline).PathOf(space), "", deadline);
  if (reply.status == 404) return std::nullopt;
  StringMap properties;
  Read(reply, [&](const Json& body) { properties = FindStringMap(body, "properties"); });
  return properties;
}

std::optional<std::vector<std::string>> RestClient::ListTables(const Levels& space,
                                                               Deadline deadline) {
  const auto name_of = [](const Json& item) { return std::optional(GetString(item, "name")); };
  return List(LoadRoutes(deadline).PathOf(space) + "/tables", "", "identifiers", name_of, deadline);
}

std::optional<LoadedTable> RestClient::LoadTable(const Levels& space, const std::string& name,
                                                 const TableVersion& known, Deadline deadline) {
  const HttpReply reply =
      session_.Get(LoadRoutes(deadline).PathOf(space) + "/tables/" + PercentEncode(name), "",
                   deadline, known.etag);
  if (reply.status == 404) return std::nullopt;
  if (reply.status == 304 && !known.etag.empty()) return LoadedTable{.version = known};
  LoadedTable table{.version = {.metadata_location = known.metadata_location,
                                .etag = UsableTag(HeaderOf(reply, "etag")),
                                .reply = Fingerprint::Of(reply.body)},
                    .bytes = reply.body.size()};
  if (reply.status == 200 && table.version.reply == known.reply) return table;
  Read(reply, [&](const Json& result) {
    RefuseRestrictions(result);
    table.version.metadata_location = FindString(result, "metadata-location").value_or("");
    table.metadata = iceberg::ParseTableMetadata(ToText(GetMember(result, "metadata")));
  });
  return table;
}

}  // namespace tarn::federation
