// Catalogs and schemas, and USE.
#include <fmt/ranges.h>

#include <array>

#include "catalog/foreign.h"
#include "sql/helpers.h"
#include "storage/delete_folder.h"

namespace tarn::sql {
namespace {

using catalog::Action;
using catalog::NamespaceName;
using catalog::Securable;

NamespaceName CatalogName(Parser& parser) {
  return {.catalog = catalog::FoldName(parser.Name("a catalog's name"))};
}

void RefuseLocation(Parser& parser) {
  if (!parser.SeesUnlisted("MANAGED|LOCATION")) return;
  throw Error(ErrorCode::kUnsupported, "a catalog or a schema has no location of its own")
      .WithHint(
          "managed tables live under the server's --storage; give a table a LOCATION instead");
}

// Returns true for CASCADE.
bool Cascades(Parser& parser) { return !parser.Accept("RESTRICT") && parser.Accept("CASCADE"); }

Result Drop(Session& session, const NamespaceName& name, bool if_exists, bool cascade) {
  std::optional<Error> left;
  Unless(if_exists, ErrorCode::kNotFound, [&] {
    Authorize(session, Action::kAlter, Securable::Of(name));
    const auto foreign = FindForeignDefinition(session.catalog.grants(), name.catalog);
    // First, since nothing would know of this folder afterwards.
    if (foreign)
      left = Attempt([&] { DeleteFolder(session.catalog.store(), foreign->SanitisedFolder()); });
    session.catalog.catalogs().Drop(session.caller, name, cascade);
    if (foreign) session.catalog.foreign().Forget(name.catalog);
  });
  return left ? Notices({left->In("its sanitised copies are left for you to delete").what()})
              : Result{};
}

Plan CreateCatalog(Parser& parser) {
  const bool if_not_exists = parser.IfNotExists();
  const NamespaceName name = CatalogName(parser);
  const std::string comment = parser.StringAfter("COMMENT").value_or("");
  RefuseLocation(parser);
  return [=](Session& session) {
    Authorize(session, Action::kCreateCatalog, Securable::Metastore());
    return Unless(if_not_exists, ErrorCode::kAlreadyExists, [&] {
      session.catalog.catalogs().Create(session.caller, name.catalog, comment);
    });
  };
}

Plan DropCatalog(Parser& parser) {
  const bool if_exists = parser.IfExists();
  const NamespaceName name = CatalogName(parser);
  const bool cascade = Cascades(parser);
  return [=](Session& session) { return Drop(session, name, if_exists, cascade); };
}

Plan ShowCatalogs(Parser& parser) {
  return [pattern = parser.Like()](Session& session) {
    Authorize(session, Action::kBrowse, Securable::Metastore());
    Result result{.columns = {"catalog"}};
    for (const std::string& name : session.catalog.catalogs().List()) {
      if (pattern.Matches(name) && MaySee(session, Securable::Of(NamespaceName{name}))) {
        result.rows.push_back({name});
      }
    }
    return result;
  };
}

Plan DescribeCatalog(Parser& parser) {
  parser.Accept("EXTENDED");
  return [name = CatalogName(parser)](Session& session) {
    Browse(session, name);
    const catalog::Grants::Entry entry = session.catalog.grants().Get(Securable::Of(name));
    const auto foreign = FindForeignDefinition(session.catalog.grants(), name.catalog);
    Result result{.columns = {"info_name", "info_value"},
                  .rows = {{"Catalog Name", name.catalog},
                           {"Comment", entry.comment},
                           {"Owner", session.catalog.principals().NameOf(entry.owner_id)},
                           {"Catalog Type", foreign ? "Foreign" : "Regular"}}};
    if (!foreign) return result;
    const auto list = [](const auto& items) { return fmt::to_string(fmt::join(items, ",")); };
    result.rows.insert(result.rows.end(),
                       {{"Connection Name", foreign->connection},
                        {"Warehouse", foreign->warehouse},
                        {"Authorized Paths", list(foreign->authorized_paths)},
                        {"Storage Root", foreign->storage_root},
                        {"Allowed Namespaces", list(foreign->allowed_namespaces)}});
    return result;
  };
}

Plan CreateSchema(Parser& parser) {
  const bool if_not_exists = parser.IfNotExists();
  const Path path = parser.SchemaName();
  const std::string comment = parser.StringAfter("COMMENT").value_or("");
  RefuseLocation(parser);
  const StringMap properties =
      parser.Accept("WITH DBPROPERTIES|PROPERTIES") ? parser.Options() : StringMap();
  return [=](Session& session) {
    const NamespaceName name = session.Schema(path);
    name.Check();
    catalog::Namespaces& namespaces = session.catalog.namespaces();
    Authorize(session, Action::kCreateSchema, Securable::Of(namespaces.HomeOfNew(name)));
    return Unless(if_not_exists, ErrorCode::kAlreadyExists,
                  [&] { namespaces.Create(session.caller, name, properties, comment); });
  };
}

Plan AlterSchema(Parser& parser) {
  const Path path = parser.SchemaName();
  StringMap updates;
  std::vector<std::string> removals;
  if (parser.Accept("SET DBPROPERTIES|PROPERTIES")) {
    updates = parser.Options();
  } else {
    parser.Expect("UNSET DBPROPERTIES|PROPERTIES");
    parser.IfExists();
    removals = parser.OptionKeys();
  }
  return [=](Session& session) {
    const NamespaceName name = session.Schema(path);
    Authorize(session, Action::kAlter, Securable::Of(name));
    session.catalog.namespaces().EditProperties(session.caller, name, [&](StringMap& properties) {
      for (const auto& [key, value] : updates) properties[key] = value;
      for (const std::string& key : removals) properties.erase(key);
    });
    return Result{};
  };
}

Plan DropSchema(Parser& parser) {
  const bool if_exists = parser.IfExists();
  const Path path = parser.SchemaName();
  const bool cascade = Cascades(parser);
  return [=](Session& session) { return Drop(session, session.Schema(path), if_exists, cascade); };
}

Plan ShowSchemas(Parser& parser) {
  Path path;
  if (parser.Accept("IN|FROM"))
    path = parser.DottedName(catalog::kMaxNamespaceLevels, "a catalog's name");
  return [path, pattern = parser.Like()](Session& session) {
    const NamespaceName parent =
        path.size() > 1
            ? session.Schema(path)
            : NamespaceName{catalog::FoldName(path.empty() ? session.current_catalog : path[0])};
    Browse(session, parent);
    Result result{.columns = {"databaseName"}};
    for (const std::string& name : session.catalog.namespaces().List(parent, {})) {
      NamespaceName child = parent;
      child.levels.push_back(name);
      if (pattern.Matches(name) && MaySee(session, Securable::Of(child)))
        result.rows.push_back({name});
    }
    return result;
  };
}

Plan DescribeSchema(Parser& parser) {
  const bool extended = parser.Accept("EXTENDED");
  return [extended, path = parser.SchemaName()](Session& session) {
    const NamespaceName name = session.Schema(path);
    Browse(session, name);
    const StringMap properties = session.catalog.namespaces().LoadProperties(name);
    const auto property = [&](std::string_view key) {
      return std::string(Lookup(properties, key).value_or(""));
    };
    const catalog::Grants::Entry entry = session.catalog.grants().Get(Securable::Of(name));
    Result result{.columns = {"database_description_item", "database_description_value"},
                  .rows = {{"Catalog Name", name.catalog},
                           {"Namespace Name", name.Text()},
                           {"Comment", entry.comment.empty() ? property("comment") : entry.comment},
                           {"Location", property("location")},
                           {"Owner", session.catalog.principals().NameOf(entry.owner_id)}}};
    if (extended) result.rows.push_back({"Properties", PropertiesText(properties)});
    return result;
  };
}

Plan UseCatalog(Parser& parser) {
  const std::optional<std::string> text = parser.AcceptString();
  return [name = text ? NamespaceName{catalog::FoldName(*text)}
                      : CatalogName(parser)](Session& session) {
    Browse(session, name);
    session.current_catalog = name.catalog;
    session.current_schema = kDefaultSchema;
    return Result{};
  };
}

Plan UseSchema(Parser& parser) {
  return [path = parser.DottedName(2, "a schema's name")](Session& session) {
    const NamespaceName name = session.Schema(path);
    Browse(session, name);
    session.current_catalog = name.catalog;
    session.current_schema = name.levels.front();
    return Result{};
  };
}

Plan ShowCurrentSchema(Parser& /*parser*/) {
  return [](Session& session) {
    return Result{.columns = {"catalog", "namespace"},
                  .rows = {{session.current_catalog, session.current_schema}}};
  };
}

constexpr auto kStatements = std::to_array<Statement>({
    {"CREATE CATALOG", CreateCatalog},
    {"DROP CATALOG", DropCatalog},
    {"SHOW CATALOGS", ShowCatalogs},
    {"DESCRIBE|DESC CATALOG", DescribeCatalog},
    {"CREATE SCHEMA|DATABASE", CreateSchema},
    {"ALTER SCHEMA|DATABASE", AlterSchema},
    {"DROP SCHEMA|DATABASE", DropSchema},
    {"SHOW SCHEMAS|DATABASES", ShowSchemas},
    {"DESCRIBE|DESC SCHEMA|DATABASE", DescribeSchema},
    {"USE|SET CATALOG", UseCatalog},
    {"USE SCHEMA|DATABASE", UseSchema},
    {"USE", UseSchema},
    {"SHOW CURRENT SCHEMA|NAMESPACE", ShowCurrentSchema},
});

}  // namespace

std::span<const Statement> CatalogStatements() { return kStatements; }

}  // namespace tarn::sql
