#include "server/rest_call.h"

#include <algorithm>
#include <utility>

#include "base/json.h"
#include "base/json_writer.h"
#include "base/split.h"
#include "catalog/compatibility.h"
#include "server/errors.h"

namespace tarn::server {

void RestCall::Authorize(catalog::Action action, const catalog::RelationName& object) {
  catalog.access().Authorize(caller, action, catalog::Securable::Of(object, kind));
}

bool RestCall::MaySee(const catalog::RelationName& object) const {
  return catalog.access().Allows(caller, catalog::Action::kBrowse, catalog::Securable::Of(object));
}

catalog::VendedPtr RestCall::Vend(const catalog::RelationName& table,
                                  const catalog::Footprint& footprint) const {
  return catalog.vending().Vend({caller, table, footprint, !read_only}, TablePath(table));
}

Json RestCall::Body() const { return ParseBody(request); }

Json ParseBody(const Request& request) {
  // A tree takes up to forty times the memory of its text. Each value follows one of these marks.
  const auto is_mark = [](char c) { return c == ',' || c == '[' || c == '{'; };
  if (std::ranges::count_if(request.body, is_mark) > kMaxBodyValues) {
    throw Error(ErrorCode::kLimitExceeded, "the body has over {} JSON values", kMaxBodyValues)
        .WithHint("split the change into several commits");
  }
  Json body = ParseJson(request.body);
  if (!body.is_object()) throw Error(ErrorCode::kInvalidArgument, "the body is not a JSON object");
  return body;
}

catalog::RelationName RestCall::NameIn(const Json& body) const {
  return {.space = name.space, .name = GetString(body, "name")};
}

catalog::RelationName RestCall::Identifier(const Json& identifier) const {
  catalog::RelationName named{.space = {name.space.catalog, FindStrings(identifier, "namespace")},
                              .name = GetString(identifier, "name")};
  named.Check();
  return named;
}

Response Answering(const std::function<Response()>& handle) {
  Response response;
  const auto error = Attempt([&] {
    try {
      response = handle();
    } catch (const catalog::NameError& name_error) {
      response = ErrorResponse(name_error);
    }
  });
  return error ? ErrorResponse(*error) : response;
}

std::string PrefixOf(std::string_view catalog) { return "catalogs/" + EncodeComponent(catalog); }

std::string TablePath(const catalog::RelationName& table) {
  std::string levels;
  for (const std::string& level : table.space.levels)
    levels += (levels.empty() ? "" : "\x1f") + level;
  return fmt::format("v1/{}/namespaces/{}/tables/{}", PrefixOf(table.space.catalog),
                     EncodeComponent(levels), EncodeComponent(table.name));
}

std::vector<std::string> SplitLevels(std::string_view text) {
  // Deciding access takes the square of the depth, on a network thread. Spark's probes for
  // metadata tables go past the limit by a level or two, and must get a 404.
  if (std::cmp_greater(std::ranges::count(text, '\x1f'), 2 * catalog::kMaxNamespaceLevels)) {
    throw Error(ErrorCode::kInvalidArgument, "a namespace has {} levels at most",
                catalog::kMaxNamespaceLevels);
  }
  return SplitAll<std::string>(text, '\x1f');
}

std::vector<std::string> ListVisible(
    metastore::Range range,
    const std::function<std::vector<std::string>(const metastore::Range&)>& list,
    const std::function<bool(const std::string&)>& keep) {
  const int64_t wanted = range.limit;
  std::vector<std::string> visible;
  while (true) {
    const std::vector<std::string> names = list(range);
    std::ranges::copy_if(names, std::back_inserter(visible), keep);
    if (std::ssize(names) < range.limit || std::ssize(visible) >= wanted) return visible;
    range = {.after_key = catalog::FoldName(names.back()), .limit = 2 * range.limit};
  }
}

Response NoContent() { return {.status = 204}; }

Response IdentifierList(const catalog::NamespaceName& space, const Paging::Page& page) {
  JsonWriter out;
  out.BeginObject().Key("identifiers").BeginArray();
  for (const std::string& name : page.names) {
    out.BeginObject().Key("namespace").Array(space.levels).Member("name", name).EndObject();
  }
  return EndPage(out, page);
}

Response ListRelations(catalog::Kind kind, RestCall& call) {
  const Paging paging(call.request);
  const auto names = ListVisible(
      paging.Range(),
      [&](const auto& range) {
        return call.catalog.relations().List(kind, call.name.space, range);
      },
      [&](const std::string& name) {
        const catalog::RelationName table{call.name.space, name};
        return call.MaySee(table) &&
               (ServesCopy(call.catalog, call.caller, table) ||
                !call.catalog.IsUnpublished(table, /*last_look_will_do=*/true));
      });
  return IdentifierList(call.name.space, paging.Take(names));
}

Response RenameRelation(catalog::Kind kind, RestCall& call) {
  const Json body = call.Body();
  const auto from = call.Identifier(GetMember(body, "source"));
  const auto to = call.Identifier(GetMember(body, "destination"));
  call.Authorize(catalog::Action::kAlter, from);
  call.Authorize(catalog::Action::kCreateTable, {.space = to.space});
  call.catalog.relations().Rename(call.caller, kind, from, to);
  return NoContent();
}

}  // namespace tarn::server
