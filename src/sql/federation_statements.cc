// The statements on connections and foreign catalogs.
#include <array>

#include "catalog/connections.h"
#include "catalog/foreign.h"
#include "sql/helpers.h"

namespace tarn::sql {
namespace {

using catalog::Action;
using catalog::ConnectionInfo;
using catalog::NamespaceName;
using catalog::RelationName;
using catalog::Securable;

std::string ConnectionName(Parser& parser) { return parser.Name("a connection's name"); }

std::string CatalogName(Parser& parser) {
  return catalog::FoldName(parser.Name("a catalog's name"));
}

struct Clauses {
  StringMap options;
  std::string comment;

  // In either order.
  static Clauses Parse(Parser& parser) {
    const auto before = parser.StringAfter("COMMENT");
    const StringMap options = parser.Accept("OPTIONS") ? parser.Options() : StringMap();
    return {options, before ? *before : parser.StringAfter("COMMENT").value_or("")};
  }
};

Plan CreateConnection(Parser& parser) {
  const bool if_not_exists = parser.IfNotExists();
  const std::string name = ConnectionName(parser);
  parser.Expect("TYPE");
  const std::string type = parser.Name(catalog::kConnectionType);
  return [=, clauses = Clauses::Parse(parser)](Session& session) {
    return Unless(if_not_exists, ErrorCode::kAlreadyExists, [&] {
      CreateConnection(session.catalog, session.caller, name, type, clauses.options,
                       clauses.comment);
    });
  };
}

Plan AlterConnection(Parser& parser) {
  const std::string name = ConnectionName(parser);
  if (parser.Accept("RENAME TO")) {
    return [name, to = ConnectionName(parser)](Session& session) {
      RenameConnection(session.catalog, session.caller, name, to);
      return Result{};
    };
  }
  parser.Accept("SET");
  parser.Expect("OPTIONS");
  return [name, options = parser.Options()](Session& session) {
    SetConnectionOptions(session.catalog, session.caller, name, options);
    return Result{};
  };
}

Plan DropConnection(Parser& parser) {
  const bool if_exists = parser.IfExists();
  return [if_exists, name = ConnectionName(parser)](Session& session) {
    return Unless(if_exists, ErrorCode::kNotFound,
                  [&] { DropConnection(session.catalog, session.caller, name); });
  };
}

Result ConnectionRows(Session& session, const std::vector<ConnectionInfo>& connections) {
  Result result{.columns = {"name", "connection_type", "options", "owner", "comment"}};
  for (const auto& [name, options] : connections) {
    const catalog::Grants::Entry entry = session.catalog.grants().Get(Securable::Connection(name));
    result.rows.push_back({name, std::string(catalog::kConnectionType), PropertiesText(options),
                           session.catalog.principals().NameOf(entry.owner_id),
                           entry.comment.empty() ? Cell() : entry.comment});
  }
  return result;
}

Plan ShowConnections(Parser& parser) {
  return [pattern = parser.Like()](Session& session) {
    Authorize(session, Action::kBrowse, Securable::Metastore());
    std::vector<ConnectionInfo> connections = ListConnections(session.catalog);
    std::erase_if(connections, [&](const ConnectionInfo& connection) {
      return !pattern.Matches(connection.name) ||
             !MaySee(session, Securable::Connection(connection.name));
    });
    return ConnectionRows(session, connections);
  };
}

Plan DescribeConnection(Parser& parser) {
  parser.Accept("EXTENDED");
  return [name = ConnectionName(parser)](Session& session) {
    Authorize(session, Action::kBrowse, Securable::Connection(name));
    const auto connection = FindConnection(session.catalog, name);
    if (!connection) ThrowMissing(Securable::Connection(name));
    return ConnectionRows(session, {*connection});
  };
}

Plan CreateCatalog(Parser& parser) {
  const bool if_not_exists = parser.IfNotExists();
  const std::string name = CatalogName(parser);
  parser.Expect("USING CONNECTION");
  const std::string connection = ConnectionName(parser);
  return [=, clauses = Clauses::Parse(parser)](Session& session) {
    return Unless(if_not_exists, ErrorCode::kAlreadyExists, [&] {
      CreateForeignCatalog(session.catalog, session.caller, name, connection, clauses.options,
                           clauses.comment);
    });
  };
}

Plan AlterCatalog(Parser& parser) {
  const std::string name = CatalogName(parser);
  parser.Accept("SET");
  parser.Expect("OPTIONS");
  return [name, options = parser.Options()](Session& session) {
    AlterForeignCatalog(session.catalog, session.caller, name, options);
    return Result{};
  };
}

// Loads tables, which is what moves their grants and policies after a rename, and lists how each
// fared.
class Refresher {
 public:
  Refresher(Session& session, Action action, const Securable& object) : session_(session) {
    Authorize(session, action, object);
    const NamespaceName its_catalog{object.Name().space.catalog};
    catalog::ForeignCatalogs& all = session.catalog.foreign();
    // Starting afresh also ends a pause that the remote asked for, which is not for everyone to do.
    if (object.path.size() == 1 &&
        session.catalog.access().Allows(session.caller, Action::kManage, object)) {
      all.Forget(its_catalog.catalog);
      session.caller.Announce(catalog::kCatalogTopic, its_catalog.catalog);  // for other replicas
      session.catalog.ledger().Write(session.caller, [](metastore::Connection&) {});
    }
    foreign_ = all.Find(its_catalog.catalog);
    if (foreign_) return;
    if (!session.catalog.FindCatalog(its_catalog.catalog)) ThrowMissing(Securable::Of(its_catalog));
    throw Error(ErrorCode::kInvalidArgument, "{} is not a foreign catalog", its_catalog.catalog)
        .WithHint("its tables are always current");
  }

  Result Table(const RelationName& name) {
    Add(name);
    return result_;
  }

  Result Beneath(const NamespaceName& parent) {
    std::vector<NamespaceName> schemas = foreign_->ListSchemas(parent);
    if (!parent.levels.empty()) schemas.insert(schemas.begin(), parent);
    for (const NamespaceName& schema : schemas) {
      if (!MaySee(session_, Securable::Of(schema))) continue;
      Noting({schema}, [&] {
        for (std::string& table : foreign_->ListTables(schema)) {
          const RelationName name{schema, std::move(table)};
          if (MaySee(session_, Securable::Of(name))) Noting(name, [&] { Add(name); });
        }
      });
    }
    return result_;
  }

 private:
  void Add(const RelationName& name) {
    if (session_.stop.stop_requested()) throw Error(ErrorCode::kUnavailable, "it was cancelled");
    foreign_->Load(name, &server_);
    result_.rows.push_back({name.space.Text(), name.name, Cell()});
  }

  // What is wrong with one table hides no other, but failures that are slow end the statement.
  void Noting(const RelationName& name, const std::function<void()>& work) {
    const int64_t start_ms = SteadyMs();
    const auto error = Attempt(work);
    if (!error) return;
    if (error->code() == ErrorCode::kUnavailable) lost_ms_ += SteadyMs() - start_ms;
    if (lost_ms_ >= kSecondMs || session_.stop.stop_requested()) throw Error(*error);
    result_.rows.push_back(
        {name.space.Text(), name.name.empty() ? Cell() : name.name, error->what()});
  }

  Session& session_;
  const catalog::Caller server_{.principal = {.is_admin = true}};  // no row is read
  std::shared_ptr<catalog::ForeignCatalog> foreign_;
  int64_t lost_ms_ = 0;
  Result result_{.columns = {"schema", "table", "error"}};
};

Result Refresh(Session& session, const NamespaceName& name) {
  return Refresher(session, Action::kBrowse, Securable::Of(name)).Beneath(name);
}

Plan RefreshCatalog(Parser& parser) {
  return [name = CatalogName(parser)](Session& session) { return Refresh(session, {name}); };
}

Plan RefreshSchema(Parser& parser) {
  return [path = parser.SchemaName()](Session& session) {
    return Refresh(session, session.Schema(path));
  };
}

Plan RefreshTable(Parser& parser) {
  return [path = parser.TableName()](Session& session) {
    const RelationName name = session.Table(path);
    return Refresher(session, Action::kRead, Securable::Of(name)).Table(name);
  };
}

constexpr auto kStatements = std::to_array<Statement>({
    {"CREATE CONNECTION", CreateConnection},
    {"ALTER CONNECTION", AlterConnection},
    {"DROP CONNECTION", DropConnection},
    {"SHOW CONNECTIONS", ShowConnections},
    {"DESCRIBE|DESC CONNECTION", DescribeConnection},
    {"CREATE FOREIGN CATALOG", CreateCatalog},
    {"ALTER CATALOG", AlterCatalog},
    {"REFRESH FOREIGN CATALOG", RefreshCatalog},
    {"REFRESH FOREIGN SCHEMA|DATABASE", RefreshSchema},
    {"REFRESH FOREIGN TABLE", RefreshTable},
});

}  // namespace

std::span<const Statement> FederationStatements() { return kStatements; }

}  // namespace tarn::sql
