#include "server/rest_call.h"

#include <algorithm>
#include <ranges>

#include "base/json.h"
#include "base/json_writer.h"
#include "server/errors.h"

namespace tarn::server {

void RestCall::Authorize(catalog::Action action, const catalog::RelationName& object) const {
  catalog::Authorize(catalog.settings(), caller.principal, action, object);
}

Json RestCall::Body() const {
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

catalog::RelationName RestCall::Identifier(catalog::Action action, const Json& identifier) const {
  catalog::RelationName named{.space = {name.space.catalog, FindStrings(identifier, "namespace")},
                              .name = GetString(identifier, "name")};
  named.Check();
  Authorize(action, named);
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

std::vector<std::string> SplitLevels(std::string_view text) {
  std::vector<std::string> levels;
  for (const auto level : std::views::split(text, '\x1f')) {
    levels.emplace_back(level.begin(), level.end());
  }
  return levels;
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
  const auto names = call.catalog.relations().List(kind, call.name.space, paging.Range());
  return IdentifierList(call.name.space, paging.Take(names));
}

Response RenameRelation(catalog::Kind kind, RestCall& call) {
  const Json body = call.Body();
  const auto from = call.Identifier(catalog::Action::kManage, GetMember(body, "source"));
  const auto to = call.Identifier(catalog::Action::kCreate, GetMember(body, "destination"));
  call.catalog.relations().Rename(call.caller, kind, from, to);
  return NoContent();
}

}  // namespace tarn::server
