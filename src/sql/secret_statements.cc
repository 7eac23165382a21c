// Personal access tokens, and the client secrets of service principals. Only admins make them:
// otherwise whoever held a token for an hour could turn it into one for years.
#include <array>

#include "sql/statement.h"

namespace tarn::sql {
namespace {

using catalog::Action;
using catalog::PrincipalKind;
using catalog::SecretKind;
using catalog::SecretRow;
using enum catalog::SecretKind;

constexpr int64_t kDefaultTokenLifetimeMs = 90 * kDayMs;

catalog::Principals& Authorized(Session& session, Action action) {
  session.catalog.access().Authorize(session.caller, action, catalog::Securable::Metastore());
  return session.catalog.principals();
}

// Anyone may look at their own, and only admins at another's.
void AuthorizeLook(Session& session, const std::optional<std::string>& holder_id) {
  if (holder_id != session.caller.principal.id) Authorized(session, Action::kObserve);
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
  return {kind == kToken ? PrincipalKind::kUser : PrincipalKind::kServicePrincipal, std::move(name)};
}

template <SecretKind kKind>
Plan Create(Parser& parser) {
  const auto holder = Holder(kKind, parser.Name("a principal's name"));
  catalog::SecretTerms terms = Terms(parser);
  if (kKind == kToken && !terms.lifetime_ms) terms.lifetime_ms = kDefaultTokenLifetimeMs;
  return [=](Session& session) {
    const auto secret = Authorized(session, Action::kAdminister).AddSecret(session.caller, kKind, holder, terms);
    if (kKind == kToken) return Result{{"token"}, {{secret.text}}, /*secret=*/true};
    return Result{{"client_id", "client_secret"}, {{secret.principal_id, secret.text}}, /*secret=*/true};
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
    if (!secret || secret->principal_id != session.caller.principal.id || session.caller.principal.read_only) {
      Authorized(session, Action::kAdminister);
    }
    if (secret || !if_exists) principals.DropSecret(session.caller, kKind, id);
    return Result{};
  };
}

Result Listing(const catalog::Principals& principals, const std::vector<SecretRow>& secrets) {
  Result result{.columns = {"id", "principal", {"created_at", ColumnType::kTimestamp},
                            {"expires_at", ColumnType::kTimestamp}, "comment"}};
  for (const SecretRow& secret : secrets) {
    result.rows.push_back({secret.id, principals.NameOf(secret.principal_id), TimestampCell(secret.created_ms),
                           secret.expires_ms == metastore::kNever ? Cell() : TimestampCell(secret.expires_ms),
                           secret.comment.empty() ? Cell() : secret.comment});
  }
  return result;
}

template <SecretKind kKind>
Plan Show(Parser& parser) {
  const auto name = parser.Accept("FOR") ? std::optional(parser.Name("a principal's name")) : std::nullopt;
  return [=](Session& session) {
    const catalog::Principals& principals = session.catalog.principals();
    std::string holder_id = session.caller.principal.id;
    if (name) {
      AuthorizeLook(session, principals.FindId(*name));
      holder_id = principals.GetMember(Holder(kKind, *name)).id;
    } else if (session.catalog.access().Allows(session.caller, Action::kObserve, catalog::Securable::Metastore())) {
      Authorized(session, Action::kObserve);
      holder_id.clear();
    }
    return Listing(principals, principals.directory().SecretsOf(holder_id, kKind));
  };
}

template <SecretKind kKind>
Plan Describe(Parser& parser) {
  const std::string id = parser.String();
  return [=](Session& session) {
    const catalog::Principals& principals = session.catalog.principals();
    const auto secret = principals.FindSecret(kKind, id);
    AuthorizeLook(session, secret ? std::optional(secret->principal_id) : std::nullopt);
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
