// What every securable has: grants, an owner and a comment.
#include <algorithm>
#include <array>
#include <ranges>

#include "catalog/clone_sources.h"
#include "catalog/foreign.h"
#include "sql/helpers.h"

namespace tarn::sql {
namespace {

using catalog::Action;
using catalog::Privilege;
using catalog::Privileges;
using catalog::Securable;
using catalog::SecurableType;

// A securable as a statement names it.
struct Target {
  SecurableType type = SecurableType::kTable;
  Path path;

  Securable In(const Session& session) const {
    switch (type) {
      case SecurableType::kVolume:
        return Securable::Volume(session.Table(path));
      case SecurableType::kFunction:
        return Securable::Function(session.Table(path));
      case SecurableType::kTable:
        return Securable::Of(session.Table(path));
      case SecurableType::kSchema:
        return Securable::Of(session.Schema(path));
      default:
        return {.type = type, .path = path};
    }
  }
};

std::optional<SecurableType> AcceptType(Parser& parser) {
  if (parser.Accept("CATALOG")) return SecurableType::kCatalog;
  if (parser.Accept("SCHEMA|DATABASE")) return SecurableType::kSchema;
  if (parser.Accept("MATERIALIZED VIEW") || parser.Accept("STREAMING TABLE"))
    return SecurableType::kTable;
  if (parser.Accept("TABLE|VIEW")) return SecurableType::kTable;
  if (parser.Accept("FUNCTION")) return SecurableType::kFunction;
  if (parser.Accept("VOLUME")) return SecurableType::kVolume;
  if (parser.Accept("CONNECTION")) return SecurableType::kConnection;
  if (parser.Accept("STORAGE CREDENTIAL")) return SecurableType::kStorageCredential;
  if (parser.Accept("EXTERNAL LOCATION")) return SecurableType::kExternalLocation;
  return std::nullopt;
}

Target ParseName(Parser& parser, SecurableType type) {
  if (type == SecurableType::kSchema) return {type, parser.SchemaName()};
  const bool in_schema = Securable{type}.IsInSchema();
  return {type, in_schema ? parser.TableName() : parser.DottedName(1)};
}

Target ParseTypeAndName(Parser& parser) {
  const std::optional<SecurableType> type = AcceptType(parser);
  if (!type) parser.Fail();
  return ParseName(parser, *type);
}

// What follows ON, where a table needs no keyword.
Target ParseTarget(Parser& parser) {
  parser.Expect("ON");
  if (parser.Accept("METASTORE")) return {.type = SecurableType::kMetastore};
  return ParseName(parser, AcceptType(parser).value_or(SecurableType::kTable));
}

// What has grants can lose them even when it is gone, or its remote is down.
bool ExistsInForeign(catalog::Catalog& catalog, catalog::ForeignCatalog& foreign,
                     const Securable& object) {
  const catalog::RelationName name = object.Name();
  const auto error = Attempt([&] {
    name.name.empty() ? void(foreign.LoadProperties(name.space)) : void(foreign.Tie(name));
  });
  if (!error || catalog::Grants::Reading(catalog.grants()).Find(object.Key()) != nullptr)
    return true;
  throw Error(*error);
}

bool Exists(catalog::Catalog& catalog, const Securable& object) {
  if (object.type == SecurableType::kMetastore) return true;
  if (object.IsInCatalog() && object.type <= SecurableType::kTable) {
    const catalog::RelationName name = object.Name();
    if (object.type == SecurableType::kCatalog) {
      return catalog.FindCatalog(name.space.catalog).has_value();
    }
    if (const auto foreign = catalog.foreign().Find(name.space.catalog)) {
      return ExistsInForeign(catalog, *foreign, object);
    }
    if (catalog::Mount* mount = catalog.FindMount(name.space)) {
      return name.name.empty() ||
             Await<bool>(catalog, [&](const auto& done) { mount->HasTable(name.name, done); });
    }
  }
  return catalog::Grants::Reading(catalog.grants()).Find(object.Key()) != nullptr;
}

Securable Authorized(Session& session, Action action, const Target& target) {
  Securable object = target.In(session);
  Authorize(session, action, object);
  if (!Exists(session.catalog, object)) ThrowMissing(object);
  return object;
}

// Grants go by name, so a table must not be renamed or replaced while they are changed.
catalog::KeyLocks::Guard Hold(Session& session, const Target& target) {
  std::vector<catalog::RelationName> names;
  if (const Securable object = target.In(session); object.IsInSchema()) {
    names.push_back(object.Name());
  }
  return session.catalog.relations().Lock(names);
}

std::string IdOf(Session& session, const std::string& principal) {
  if (auto id = session.catalog.principals().FindId(principal)) return *std::move(id);
  throw Error(ErrorCode::kNotFound, "Principal does not exist: {}", principal)
      .WithHint("make it with CREATE USER, CREATE GROUP or CREATE SERVICE PRINCIPAL");
}

Privilege ParsePrivilege(Parser& parser) {
  std::string words = parser.Name("a privilege");
  while (!parser.Sees("ON|,") && words.size() < 40) words += " " + parser.Name("ON");
  const std::optional<Privilege> privilege = catalog::FindPrivilege(words);
  if (!privilege) parser.Reject("this is not a privilege; docs/access.md lists them");
  return *privilege;
}

// GRANT and REVOKE differ only in one word.
struct Change {
  Privileges privileges;
  Target target;
  std::string principal;

  static Change Parse(Parser& parser, std::string_view preposition) {
    Change change;
    do {
      change.privileges = change.privileges | Privileges{ParsePrivilege(parser)};
    } while (parser.Accept(","));
    change.target = ParseTarget(parser);
    parser.Expect(preposition);
    change.principal = parser.Name("a principal's name");
    return change;
  }

  void Check() const {
    const auto misplaced = (privileges - GrantableOn(target.type)).Members();
    if (misplaced.empty()) return;
    throw Error(ErrorCode::kInvalidArgument, "{} does not apply to a {}", NameOf(misplaced.front()),
                KeywordOf(target.type))
        .WithHint(fmt::format("these do: {}", Names(GrantableOn(target.type))));
  }

  static std::string Names(Privileges privileges) {
    std::string names;
    for (const Privilege privilege : privileges.Members()) {
      (names += names.empty() ? "" : ", ") += NameOf(privilege);
    }
    return names;
  }
};

Plan Grant(Parser& parser) {
  return [change = Change::Parse(parser, "TO")](Session& session) {
    change.Check();
    const auto held = Hold(session, change.target);
    const Securable object = Authorized(session, Action::kManage, change.target);
    if (change.privileges.Has(Privilege::kExternalUseSchema)) {
      Authorize(session, Action::kGrantExternalUse, object);
    }
    session.caller.Note(
        "grant", object.Text(),
        fmt::format("{} to {}", Change::Names(change.privileges), change.principal));
    session.catalog.grants().Grant(session.caller, object, change.privileges,
                                   IdOf(session, change.principal));
    return Result{};
  };
}

Plan Revoke(Parser& parser) {
  return [change = Change::Parse(parser, "FROM")](Session& session) {
    change.Check();
    const auto held = Hold(session, change.target);
    const Securable object = Authorized(session, Action::kManage, change.target);
    session.caller.Note(
        "revoke", object.Text(),
        fmt::format("{} from {}", Change::Names(change.privileges), change.principal));
    session.catalog.grants().Revoke(session.caller, object, change.privileges,
                                    IdOf(session, change.principal));
    return Result{};
  };
}

// Its own grants, and those that reach it from above.
Result ListGrants(Session& session, const Securable& object, const std::optional<std::string>& id) {
  Result result{.columns = {"Principal", "ActionType", "ObjectType", "ObjectKey"}};
  for (Securable level = object;; level = level.Parent()) {
    const size_t first = result.rows.size();
    const catalog::Grants::Entry entry = session.catalog.grants().Get(level);
    for (const auto& [holder, granted] : entry.granted) {
      if (id && holder != *id) continue;
      for (const Privilege privilege : (granted & GrantableOn(object.type)).Members()) {
        result.rows.push_back({session.catalog.principals().NameOf(holder),
                               std::string(NameOf(privilege)), std::string(KeywordOf(level.type)),
                               level.FullName()});
      }
    }
    std::ranges::sort(result.rows | std::views::drop(first));
    if (!level.IsInCatalog() || level.path.size() == 1) return result;
  }
}

Plan ShowGrants(Parser& parser) {
  std::optional<std::string> principal;
  if (!parser.Sees("ON")) principal = parser.Name("a principal's name");
  return [principal, target = ParseTarget(parser)](Session& session) {
    const bool own =
        principal && session.catalog.principals().FindId(*principal) == session.caller.principal.id;
    const Securable object = Authorized(session, own ? Action::kBrowse : Action::kInspect, target);
    return ListGrants(session, object,
                      principal ? std::optional(IdOf(session, *principal)) : std::nullopt);
  };
}

Plan SetOwner(Parser& parser) {
  const Target target = ParseTypeAndName(parser);
  parser.Accept("SET");
  parser.Expect("OWNER TO");
  return [target, owner = parser.Name("a principal's name")](Session& session) {
    const auto held = Hold(session, target);
    const Securable object = Authorized(session, Action::kManage, target);
    session.caller.Note("set owner", object.Text(), "to " + owner);
    const std::string owner_id = IdOf(session, owner);
    catalog::KeepDefiner(session.catalog, session.caller, object);
    session.catalog.grants().SetOwner(session.caller, object, owner_id);
    return Result{};
  };
}

Plan Comment(Parser& parser) {
  const Target target = ParseTypeAndName(parser);
  parser.Expect("IS");
  return [target, text = parser.Accept("NULL") ? "" : parser.String()](Session& session) {
    const auto held = Hold(session, target);
    const Securable object = Authorized(session, Action::kManage, target);
    session.caller.Note("comment", object.Text());
    session.catalog.grants().SetComment(session.caller, object, text);
    return Result{};
  };
}

constexpr auto kStatements = std::to_array<Statement>({
    {"GRANT", Grant},
    {"REVOKE", Revoke},
    {"SHOW GRANTS|GRANT", ShowGrants},
    {"ALTER", SetOwner},
    {"COMMENT ON", Comment},
});

}  // namespace

std::span<const Statement> GrantStatements() { return kStatements; }

}  // namespace tarn::sql
