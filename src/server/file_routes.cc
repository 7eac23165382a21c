#include "server/file_routes.h"

#include <fmt/chrono.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <tuple>
#include <utility>

#include "base/json_writer.h"
#include "base/url.h"
#include "catalog/compatibility_folder.h"
#include "catalog/volumes.h"
#include "server/http_server.h"
#include "sql/failures.h"

namespace tarn::server {
namespace {

using catalog::Action;
using catalog::FilePlace;

constexpr std::string_view kRoot = "/api/2.0/fs/";
constexpr size_t kPageSize = 1000;

struct FileCall {
  catalog::Catalog& catalog;
  const Request& request;
  FilePlace place;

  ObjectStore& store() const { return catalog.store(); }

  ObjectInfo File() const {
    if (auto file = place.url == place.root ? std::nullopt : store().Stat(place.url)) return *file;
    throw Error(ErrorCode::kNotFound, "there is no file {}", place.path);
  }
};

Response Refusal(const Error& error) {
  const std::string_view code = error.code() == ErrorCode::kForbidden
                                    ? "PERMISSION_DENIED"
                                    : FailureBy(&sql::Failure::code, error.code()).error_code;
  JsonWriter out;
  out.BeginObject().Member("error_code", code).Member("message", error.what());
  Response response = JsonResponse(out.EndObject().Take());
  response.status = StatusOf(error.code()).http;
  return response;
}

Response Upload(const FileCall& call) {
  const FilePlace& place = call.place;
  if (IsFolder(call.catalog, place)) {
    throw Error(ErrorCode::kAlreadyExists, "{} is a folder", place.path);
  }
  for (auto url = ParentUrl(place.url); url.size() > place.root.size(); url = ParentUrl(url)) {
    if (!call.store().Stat(url)) continue;
    throw Error(ErrorCode::kAlreadyExists, "{} cannot be a folder: it is a file", BaseName(url));
  }
  if (AsciiLower(call.request.Query("overwrite").value_or("true")) == "true") {
    call.store().Put(place.url, call.request.body);
  } else if (call.store().PutIfAbsent(place.url, call.request.body) != PutOutcome::kCreated) {
    throw Error(ErrorCode::kAlreadyExists, "{} already exists", place.path)
        .WithHint("add overwrite=true to replace it");
  }
  return {.status = 204};
}

Response Described(const ObjectInfo& file) {
  const std::chrono::sys_seconds time{std::chrono::seconds(file.modified_ms / kSecondMs)};
  return {.content_type = "application/octet-stream",
          .headers = {{"Last-Modified", fmt::format("{:%a, %d %b %Y %T} GMT", time)},
                      {"Accept-Ranges", "bytes"},
                      {"X-Content-Type-Options", "nosniff"}}};
}

// Its first byte and the one after its last, or nullopt if it has none of the file's.
std::optional<std::pair<int64_t, int64_t>> ParseRange(std::string_view range, int64_t size) {
  constexpr std::string_view kUnit = "bytes=";
  const size_t dash = range.find('-');
  if (!range.starts_with(kUnit) || dash == std::string_view::npos) return std::nullopt;
  auto from = ParseInteger(range.substr(kUnit.size(), dash - kUnit.size()));
  auto to = dash + 1 == range.size() ? INT64_MAX : ParseInteger(range.substr(dash + 1));
  if (dash == kUnit.size() && dash + 1 < range.size() && to > 0) {
    from = std::max<int64_t>(0, size - *std::exchange(to, INT64_MAX));
  }
  if (!from || !to || *from >= size || *to < *from) return std::nullopt;
  return std::pair(*from, std::min(*to, size - 1) + 1);
}

Response Download(const FileCall& call) {
  const ObjectInfo file = call.File();
  Response response = Described(file);
  int64_t first = 0;
  int64_t end = file.size;
  if (const std::string_view range = call.request.Header("Range"); !range.empty()) {
    const auto span = ParseRange(range, file.size);
    if (!span) {
      response = Refusal(Error(ErrorCode::kInvalidArgument,
                               "a range is bytes=FIRST-[LAST] or bytes=-COUNT, within {} bytes",
                               file.size));
      response.status = 416;
      return response;
    }
    std::tie(first, end) = *span;
    response.status = 206;
    response.headers.emplace_back("Content-Range",
                                  fmt::format("bytes {}-{}/{}", first, end - 1, file.size));
  }
  if (end - first > kMaxFileBytes) {
    throw Error(ErrorCode::kInvalidArgument, "one request gets at most {}, and {} is larger",
                FormatByteSize(kMaxFileBytes), call.place.path)
        .WithHint("get it in parts, with a Range header");
  }
  std::string bytes(end - first, '\0');
  if ((!bytes.empty() && call.store().ReadAt(call.place.url, first, bytes) != bytes.size()) ||
      call.File() != file) {
    throw Error(ErrorCode::kUnavailable, "{} changed while it was being read", call.place.path);
  }
  response.body = std::make_shared<const std::string>(std::move(bytes));
  return response;
}

Response Describe(const FileCall& call) {
  const ObjectInfo file = call.File();
  Response response = Described(file);
  response.unsent_bytes = file.size;
  return response;
}

Response Delete(const FileCall& call) {
  call.File();
  call.store().Delete(call.place.url);
  return {.status = 204};
}

// A page's token is the last name of the page before it.
Response List(const FileCall& call) {
  const std::string after = call.request.Query("page_token").value_or("");
  const size_t asked =
      ParseInteger<size_t>(call.request.Query("page_size").value_or("")).value_or(0);
  std::vector<ObjectInfo> objects = ListFolder(call.catalog, call.place);
  std::erase_if(objects, [&](const ObjectInfo& object) { return object.name <= after; });
  JsonWriter out;
  out.BeginObject();
  if (const size_t most = asked > 0 ? std::min(asked, kPageSize) : kPageSize;
      objects.size() > most) {
    objects.resize(most);
    out.Member("next_page_token", objects.back().name);
  }
  out.Key("contents").BeginArray();
  for (const ObjectInfo& object : objects) {
    out.BeginObject().Member("name", object.name).Member("is_directory", object.is_folder);
    out.Member("path", JoinUrl(call.place.path, object.name) + (object.is_folder ? "/" : ""));
    if (!object.is_folder) {
      out.Member("file_size", object.size).Member("last_modified", object.modified_ms);
    }
    out.EndObject();
  }
  return JsonResponse(out.EndArray().EndObject().Take());
}

// A folder comes with its first file, as on an object store.
Response MakeFolder(const FileCall& /*call*/) { return {.status = 204}; }

Response DescribeFolder(const FileCall& call) {
  if (IsFolder(call.catalog, call.place)) return {};
  throw Error(ErrorCode::kNotFound, "there is no folder {}", call.place.path);
}

// In a cloud an empty folder is gone already, and a client that has emptied one must not fail.
Response DeleteFolder(const FileCall& call) {
  const FilePlace& place = call.place;
  if (place.url == place.root || call.store().Stat(place.url) ||
      !call.store().List(place.url, "").empty()) {
    throw Error(ErrorCode::kInvalidArgument, "{} is not an empty folder in a volume", place.path)
        .WithHint("delete each of its files first");
  }
  if (!place.url.starts_with("file:")) return {.status = 204};
  const std::string path(SplitUrl(place.url).path);
  if (rmdir(path.c_str()) == 0 || errno == ENOENT) return {.status = 204};
  throw Error(ErrorCode::kStorage, "cannot delete {}: {}", place.path,
              std::generic_category().message(errno));
}

}  // namespace

void AddFileRoutes(catalog::Catalog& catalog, Workers& workers, std::vector<Route>& routes) {
  const auto add = [&](const std::string& name, const std::string& method, std::string_view kind,
                       Response (*handle)(const FileCall&)) {
    const bool writes = method == "PUT" || method == "DELETE";
    // Those that hold a whole file in memory are few at a time.
    WorkerPool& pool = handle == Upload || handle == Download ? workers.files : workers.reads;
    const auto serve = [=, &catalog, &pool](Call& call) {
      pool.Post([=, &catalog, &request = call.request, respond = call.respond,
                 caller = call.Caller("files/" + name)]() mutable {
        Response response;
        const auto error = Attempt([&] {
          const std::string path =
              PercentDecode(request.path.substr(request.path.find("/Volumes/")));
          FilePlace place = AuthorizePath(catalog, caller, path,
                                          writes ? Action::kWriteFiles : Action::kReadFiles);
          if (writes) CheckOutsideCopies(catalog, place.url);
          response = handle({catalog, request, place});
          if (!writes) return;
          catalog.ledger().audit().Record(caller, name, place.holder.Text(),
                                          catalog::Audit::Outcome::kAllowed, place.path);
        });
        respond(error ? Refusal(*error) : std::move(response));
      });
    };
    routes.push_back({.name = name,
                      .method = method,
                      .pattern = fmt::format("{}{}/Volumes/{{path...}}", kRoot, kind),
                      .handle = serve});
  };
  add("uploadFile", "PUT", "files", Upload);
  add("downloadFile", "GET", "files", Download);
  add("getFileMetadata", "HEAD", "files", Describe);
  add("deleteFile", "DELETE", "files", Delete);
  add("listDirectory", "GET", "directories", List);
  add("createDirectory", "PUT", "directories", MakeFolder);
  add("getDirectoryMetadata", "HEAD", "directories", DescribeFolder);
  add("deleteDirectory", "DELETE", "directories", DeleteFolder);
}

}  // namespace tarn::server
