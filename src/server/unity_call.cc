#include "server/unity_call.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/hex.h"
#include "base/ids.h"
#include "base/json.h"
#include "base/split.h"
#include "query/quoting.h"
#include "server/rest_call.h"

namespace tarn::server {
namespace {

using catalog::NamespaceName;
using catalog::Securable;
using query::StringToken;

std::vector<std::string> SplitAtDots(std::string_view text) {
  if (std::cmp_greater(std::ranges::count(text, '.'), catalog::kMaxNamespaceLevels + 1)) {
    throw Error(ErrorCode::kInvalidArgument, "'{:.300}' has too many parts for a name", text);
  }
  auto parts = SplitAll<std::string>(text, '.');
  std::ranges::for_each(parts, catalog::CheckName);
  return parts;
}

}  // namespace

UnityPage::UnityPage(const Request& request, int64_t usual) : size_(usual) {
  const auto asked = ParseInteger(request.Query("max_results").value_or("0"));
  if (!asked || *asked < 0) {
    throw Error(ErrorCode::kInvalidArgument, "max_results must be 0 or a positive integer");
  }
  if (*asked > 0) size_ = std::min(*asked, usual);
  const auto after = FromHex(request.Query("page_token").value_or(""));
  if (!after || after->find('\0') != std::string::npos) {
    throw Error(ErrorCode::kInvalidArgument, "page_token is not one that this server gave")
        .WithHint("begin again with no page_token");
  }
  after_key_ = *after;
}

void UnityPage::WriteToken(std::string_view name, JsonWriter& out) {
  out.Member("next_page_token", ToHex(catalog::FoldName(name)));
}

Json UnityCall::Body() const { return ParseBody(request); }

std::string UnityCall::Required(std::string_view parameter) const {
  if (auto value = request.Query(parameter)) return *std::move(value);
  throw Error(ErrorCode::kInvalidArgument, "the query lacks {}", parameter);
}

bool UnityCall::Flag(std::string_view parameter) const {
  return AsciiLower(request.Query(parameter).value_or("")) == "true";
}

void UnityCall::Run(const std::string& statement) { Execute(session, {.text = statement}, {}); }

void UnityCall::Update(const Securable& object, const Json& body) {
  const std::string owner = FindString(body, "owner").value_or("");
  if (const auto comment = FindString(body, "comment")) {
    Run(fmt::format("COMMENT ON {} IS {}", SqlText(object), StringToken(*comment)));
  }
  // Last, as the caller may then have no more rights.
  if (!owner.empty())
    Run(fmt::format("ALTER {} OWNER TO {}", SqlText(object), query::NameToken(owner)));
}

void UnityCall::Begin(const Securable& object, std::string_view name, std::string_view own_comment,
                      JsonWriter& out) const {
  const catalog::Grants::Entry entry = session.catalog.grants().Get(object);
  out.BeginObject().Member("name", name);
  out.Member("full_name", fmt::format("{}", fmt::join(object.path, ".")));
  out.Member("owner", session.catalog.principals().NameOf(entry.owner_id));
  const std::string_view comment = entry.comment.empty() ? own_comment : entry.comment;
  if (!comment.empty()) out.Member("comment", comment);
}

NamespaceName CatalogName(std::string_view name) {
  catalog::CheckName(name);
  if (name.find('.') == std::string_view::npos) return {.catalog = catalog::FoldName(name)};
  throw Error(ErrorCode::kInvalidArgument, "a catalog's name has no dot here, and '{}' has", name);
}

NamespaceName SchemaName(std::string_view catalog, std::string_view schema) {
  NamespaceName name{CatalogName(catalog).catalog, SplitAtDots(schema)};
  if (!name.levels.empty()) return name;
  throw Error(ErrorCode::kInvalidArgument, "a schema's full name is catalog.schema");
}

catalog::RelationName NameInSchema(std::string_view full_name) {
  const std::vector<std::string> parts = SplitAtDots(full_name);
  if (parts.size() < 3) {
    throw Error(ErrorCode::kInvalidArgument, "'{}' is not a full name", full_name)
        .WithHint("write catalog.schema.name");
  }
  return {{catalog::FoldName(parts.front()), {parts.begin() + 1, parts.end() - 1}}, parts.back()};
}

std::string SqlText(const Securable& object) {
  return fmt::format("{} {}", KeywordOf(object.type), query::DottedTokens(object.path));
}

std::string SqlText(const StringMap& properties) {
  std::vector<std::string> pairs;
  for (const auto& [key, value] : properties) {
    pairs.push_back(fmt::format("{} = {}", StringToken(key), StringToken(value)));
  }
  return fmt::format("({})", fmt::join(pairs, ", "));
}

}  // namespace tarn::server
