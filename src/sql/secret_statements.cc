// Personal access tokens, and the client secrets of service principals. Only admins make them:
// otherwise whoever held a token for an hour could turn it into one for years.
#include <array>

#include "sql/principal_access.h"

namespace tarn::sql {
namespace {

using catalog::Action;
using catalog::PrincipalKind;
using catalog::SecretKind;
using catalog::SecretRow;
using enum catalog::SecretKind;

constexpr int64_t kDefaultTokenLifetimeMs = 90 * kDayMs;

std::optional<std::string> HolderId(const std::optional<SecretRow>& secret) {
  return secret ? std::optional(secret->principal_id) : std::nullopt;
}

// [LIFETIME '90 days'] [COMMENT '...']
catalog::SecretTerms Terms(Parser& parser) {
  catalog::SecretTerms terms;
  if (const auto text = parser.StringAfter("LIFETIME")) {
    if (Attempt([&] { terms.lifetime_ms = ParseDurationMs(*text); })) {
      parser.Reject("a lifetime is a duration, such as '90 days' or '12 hours'");
    }
  }
  terms.comment = parser.StringAfter("COMMENT");
  return terms;
}

catalog::PrincipalName Holder(SecretKind kind, std::string name) {
  return {kind == kToken ? PrincipalKind::kUser : PrincipalKind::kServicePrincipal,
          std::move(name)};
}

template <SecretKind kKind>
Plan Create(Parser& parser) {
  const auto holder = Holder(kKind, parser.Name("a principal's name"));
  catalog::SecretTerms terms = Terms(parser);
  if (kKind == kToken && !terms.lifetime_ms) terms.lifetime_ms = kDefaultTokenLifetimeMs;
  return [=](Session& session) {
    const auto secret =
        Authorized(session, Action::kAdminister).AddSecret(session.caller, kKind, holder, terms);
    if (kKind == kToken) return Result{{"token"}, {{secret.text}}, /*secret=*/true};
    return Result{
        {"client_id", "client_secret"}, {{secret.principal_id, secret.text}}, /*secret=*/true};
  };
}

template <SecretKind kKind>
Plan Alter(Parser& parser) {
  const std::string id = parser.String();
  parser.Expect("SET");
  const catalog::SecretTerms terms = Terms(parser);
  if (!terms.lifetime_ms && !terms.comment) parser.Fail();
  return [=](Session& session) {
    Authorized(session, Action::kAdminister).AlterSecret(session.caller, kKind, id, terms);
    return Result{};
  };
}

template <SecretKind kKind>
Plan Drop(Parser& parser) {
  const bool if_exists = parser.IfExists();
  const std::string id = parser.String();
  return [=](Session& session) {
    catalog::Principals& principals = session.catalog.principals();
    const auto secret = principals.FindSecret(kKind, id);
    // Whoever has leaked their own need not wait for an admin.
    AuthorizeUnlessOwn(session, Action::kAdminister, HolderId(secret));
    if (secret || !if_exists) principals.DropSecret(session.caller, kKind, id);
    return Result{};
  };
}

Result Listing(const catalog::Principals& principals, const std::vector<SecretRow>& secrets) {
  Result result{.columns = {"id",
                            "principal",
                            {"created_at", ColumnType::kTimestamp},
                            {"expires_at", ColumnType::kTimestamp},
                            "comment"}};
  for (const SecretRow& secret : secrets) {
    result.rows.push_back(
        {secret.id, principals.NameOf(secret.principal_id), TimestampCell(secret.created_ms),
         secret.expires_ms == metastore::kNever ? Cell() : TimestampCell(secret.expires_ms),
         secret.comment.empty() ? Cell() : secret.comment});
  }
  return result;
}

template <SecretKind kKind>
Plan Show(Parser& parser) {
  const auto name =
      parser.Accept("FOR") ? std::optional(parser.Name("a principal's name")) : std::nullopt;
  return [=](Session& session) {
    const catalog::Principals& principals = session.catalog.principals();
    const bool sees_all = session.catalog.access().Allows(session.caller, Action::kObserve,
                                                          catalog::Securable::Metastore());
    std::string holder_id = sees_all ? "" : session.caller.principal.id;
    AuthorizeUnlessOwn(session, Action::kObserve, name ? principals.FindId(*name) : holder_id);
    if (name) holder_id = principals.GetMember(Holder(kKind, *name)).id;
    return Listing(principals, principals.directory().SecretsOf(holder_id, kKind));
  };
}

template <SecretKind kKind>
Plan Describe(Parser& parser) {
  const std::string id = parser.String();
  return [=](Session& session) {
    const catalog::Principals& principals = session.catalog.principals();
    AuthorizeUnlessOwn(session, Action::kObserve, HolderId(principals.FindSecret(kKind, id)));
    return Listing(principals, {principals.GetSecret(kKind, id)});
  };
}

constexpr auto kStatements = std::to_array<Statement>({
    {"CREATE TOKEN FOR", Create<kToken>},
    {"CREATE SECRET FOR", Create<kClientSecret>},
    {"ALTER TOKEN", Alter<kToken>},
    {"ALTER SECRET", Alter<kClientSecret>},
    {"DROP TOKEN", Drop<kToken>},
    {"DROP SECRET", Drop<kClientSecret>},
    {"SHOW TOKENS", Show<kToken>},
    {"SHOW SECRETS", Show<kClientSecret>},
    {"DESCRIBE|DESC TOKEN", Describe<kToken>},
    {"DESCRIBE|DESC SECRET", Describe<kClientSecret>},
});

}  // namespace

std::span<const Statement> SecretStatements() { return kStatements; }

}  // namespace tarn::sql
