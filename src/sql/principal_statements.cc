// Users, groups and service principals.
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>

#include "sql/principal_access.h"

namespace tarn::sql {
namespace {

using catalog::Action;
using catalog::PrincipalKind;
using catalog::PrincipalName;
using catalog::PrincipalRow;
using enum catalog::PrincipalKind;

PrincipalRow Inspect(Session& session, const PrincipalName& name) {
  catalog::Principals& principals = session.catalog.principals();
  AuthorizeUnlessOwn(session, Action::kObserve, principals.FindId(name.name));
  return principals.GetMember(name);
}

std::optional<PrincipalKind> AcceptKind(Parser& parser) {
  for (const PrincipalKind kind : {kUser, kServicePrincipal, kGroup}) {
    if (parser.Accept(catalog::KeywordOf(kind))) return kind;
  }
  return std::nullopt;
}

std::string NameIn(Parser& parser) { return parser.Name("a principal's name"); }

// USER a, b GROUP c
std::vector<PrincipalName> Members(Parser& parser) {
  std::vector<PrincipalName> members;
  while (const auto kind = AcceptKind(parser)) {
    members.push_back({*kind, NameIn(parser)});
    while (parser.Accept(",")) members.push_back({*kind, NameIn(parser)});
  }
  if (members.empty()) parser.Fail();
  return members;
}

// What a statement sets. An empty text unsets.
struct Attributes {
  std::optional<std::string> name;
  std::optional<bool> read_only;
  std::optional<std::string> default_catalog;
  std::optional<std::string> issuer;
  std::string external_name;

  bool Accept(Parser& parser) {
    if (parser.Accept("READ ONLY")) {
      read_only = true;
    } else if (parser.Accept("READ WRITE")) {
      read_only = false;
    } else if (parser.Accept("DEFAULT CATALOG")) {
      default_catalog = parser.Name("a catalog's name");
    } else if (parser.Accept("IDENTITY")) {
      external_name = parser.String();
      parser.Expect("FROM");
      issuer = parser.String();
    } else {
      return false;
    }
    return true;
  }

  // Checks what they name outside the directory.
  catalog::Principals::Edit Resolve(const catalog::Catalog& catalog) const {
    Attributes checked = *this;
    if (default_catalog && !default_catalog->empty()) {
      checked.default_catalog = catalog.FindCatalog(*default_catalog);
      if (!checked.default_catalog)
        ThrowMissing(catalog::Securable::Of(catalog::NamespaceName{*default_catalog}));
    }
    const auto& providers = catalog.settings().oidc;
    if (issuer && !(*issuer + external_name).empty() &&
        std::ranges::find(providers, *issuer, &catalog::OidcSpec::issuer) == providers.end()) {
      throw Error(ErrorCode::kInvalidArgument, "this server trusts no such issuer")
          .WithHint("list it with tarn serve --oidc, and spell it here exactly so");
    }
    return [checked](PrincipalRow& row) { checked.Apply(row); };
  }

  void Apply(PrincipalRow& row) const {
    row.name = name.value_or(row.name);
    row.read_only = read_only.value_or(row.read_only);
    row.default_catalog = default_catalog.value_or(row.default_catalog);
    if (issuer) std::tie(row.issuer, row.external_name) = std::tie(*issuer, external_name);
  }
};

template <PrincipalKind kKind>
Plan Create(Parser& parser) {
  const bool if_not_exists = parser.IfNotExists();
  const PrincipalName name{kKind, NameIn(parser)};
  const auto members =
      kKind == kGroup && parser.Accept("WITH") ? Members(parser) : std::vector<PrincipalName>();
  Attributes attributes;
  while (attributes.Accept(parser)) {
  }
  return [=](Session& session) {
    catalog::Principals& principals = Authorized(session, Action::kAdminister);
    Result result;
    if (kKind == kServicePrincipal)
      result = {.columns = {"client_id", "client_secret"}, .secret = true};
    try {
      const auto secret =
          principals.Create(session.caller, name, attributes.Resolve(session.catalog), members);
      if (result.secret) result.rows = {{secret.principal_id, secret.text}};
    } catch (const Error& error) {
      if (!if_not_exists || error.code() != ErrorCode::kAlreadyExists) throw;
      principals.Get(name);  // throws if it is of another kind
    }
    return result;
  };
}

Plan AlterMembers(std::string group, bool add, std::vector<PrincipalName> members) {
  return [group = std::move(group), add, members = std::move(members)](Session& session) {
    catalog::Principals& principals = Authorized(session, Action::kAdminister);
    add ? principals.AddMembers(session.caller, group, members)
        : principals.RemoveMembers(session.caller, group, members);
    return Result{};
  };
}

template <PrincipalKind kKind>
Plan Alter(Parser& parser) {
  const PrincipalName name{kKind, NameIn(parser)};
  if (kKind == kGroup && parser.Accept("ADD"))
    return AlterMembers(name.name, true, Members(parser));
  if (kKind == kGroup && parser.Accept("REMOVE|DROP"))
    return AlterMembers(name.name, false, Members(parser));
  Attributes attributes;
  if (parser.Accept("RENAME TO")) {
    attributes.name = NameIn(parser);
  } else if (parser.Accept("UNSET DEFAULT CATALOG")) {
    attributes.default_catalog = "";
  } else if (parser.Accept("UNSET IDENTITY")) {
    attributes.issuer = "";
  } else {
    parser.Expect("SET");
    if (!attributes.Accept(parser)) parser.Fail();
    while (attributes.Accept(parser)) {
    }
  }
  return [=](Session& session) {
    catalog::Principals& principals = Authorized(session, Action::kAdminister);
    principals.Alter(session.caller, name, attributes.Resolve(session.catalog));
    return Result{};
  };
}

template <PrincipalKind kKind>
Plan Drop(Parser& parser) {
  const bool if_exists = parser.IfExists();
  const PrincipalName name{kKind, NameIn(parser)};
  return [=](Session& session) {
    catalog::Principals& principals = Authorized(session, Action::kAdminister);
    if (!if_exists || principals.Find(name.name)) principals.Drop(session.caller, name);
    return Result{};
  };
}

template <PrincipalKind kKind>
Plan Show(Parser& parser) {
  const LikePattern like = parser.Like();
  return [=](Session& session) {
    Result result{.columns = {"name"}};
    if (kKind == kServicePrincipal) result.columns.emplace_back("client_id");
    for (const PrincipalRow& row : Authorized(session, Action::kObserve).directory().List(kKind)) {
      if (!like.Matches(row.name)) continue;
      result.rows.push_back(kKind == kServicePrincipal ? Row{row.name, row.id} : Row{row.name});
    }
    return result;
  };
}

Plan ShowGroupsWith(Parser& parser) {
  const auto kind = AcceptKind(parser);
  if (!kind) parser.Fail();
  const PrincipalName name{*kind, NameIn(parser)};
  const LikePattern like = parser.Like();
  return [=](Session& session) {
    const PrincipalRow member = Inspect(session, name);
    const catalog::Principals& principals = session.catalog.principals();
    std::map<std::string, Row> rows;
    const auto add = [&](const std::string& group, bool direct) {
      if (like.Matches(group)) rows[catalog::FoldName(group)] = {group, BooleanCell(direct)};
    };
    if (const auto resolved = principals.directory().Resolve(member.id)) {
      for (const std::string& id : resolved->ids) {
        const bool everyone = id == catalog::kAllUsersId;
        if (id == member.id || (everyone && member.kind == kGroup)) continue;
        add(principals.NameOf(id), everyone);
      }
    }
    for (const PrincipalRow& group : principals.directory().GroupsOf(member.id))
      add(group.name, true);
    Result result{.columns = {"name", {"directGroup", ColumnType::kBoolean}}};
    for (auto& [key, row] : rows) result.rows.push_back(std::move(row));
    return result;
  };
}

Cell NullIfEmpty(const std::string& text) { return text.empty() ? Cell() : text; }

Cell NamesOf(const std::vector<PrincipalRow>& rows) {
  std::vector<std::string> names;
  names.reserve(rows.size());
  for (const PrincipalRow& row : rows) names.push_back(catalog::QuoteName(row.name));
  return NullIfEmpty(fmt::to_string(fmt::join(names, ", ")));
}

template <PrincipalKind kKind>
Plan Describe(Parser& parser) {
  const PrincipalName name{kKind, NameIn(parser)};
  return [=](Session& session) {
    const PrincipalRow row = Inspect(session, name);
    const catalog::Directory& directory = session.catalog.principals().directory();
    const auto resolved = directory.Resolve(row.id);
    Result result{.columns = {"info_name", "info_value"}};
    const auto add = [&](const char* what, Cell value) {
      if (value) result.rows.push_back({what, std::move(value)});
    };
    add("Name", row.name);
    if (row.kind == kServicePrincipal) add("Client Id", row.id);
    add("Admin", BooleanCell(resolved && resolved->is_admin));
    add("Read Only", BooleanCell(resolved && resolved->read_only));
    add("Default Catalog", NullIfEmpty(row.default_catalog));
    add("Issuer", NullIfEmpty(row.issuer));
    add("Identity", NullIfEmpty(row.external_name));
    add("Groups", NamesOf(directory.GroupsOf(row.id)));
    add("Members", NamesOf(directory.MembersOf(row.id)));
    return result;
  };
}

constexpr auto kStatements = std::to_array<Statement>({
    {"CREATE USER", Create<kUser>},
    {"CREATE GROUP", Create<kGroup>},
    {"CREATE SERVICE PRINCIPAL", Create<kServicePrincipal>},
    {"ALTER USER", Alter<kUser>},
    {"ALTER GROUP", Alter<kGroup>},
    {"ALTER SERVICE PRINCIPAL", Alter<kServicePrincipal>},
    {"DROP USER", Drop<kUser>},
    {"DROP GROUP", Drop<kGroup>},
    {"DROP SERVICE PRINCIPAL", Drop<kServicePrincipal>},
    {"SHOW USERS", Show<kUser>},
    {"SHOW GROUPS", Show<kGroup>},
    {"SHOW GROUPS WITH", ShowGroupsWith},
    {"SHOW SERVICE PRINCIPALS", Show<kServicePrincipal>},
    {"DESCRIBE|DESC USER", Describe<kUser>},
    {"DESCRIBE|DESC GROUP", Describe<kGroup>},
    {"DESCRIBE|DESC SERVICE PRINCIPAL", Describe<kServicePrincipal>},
});

}  // namespace

std::span<const Statement> PrincipalStatements() { return kStatements; }

}  // namespace tarn::sql
