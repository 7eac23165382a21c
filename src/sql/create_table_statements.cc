// CREATE and REPLACE TABLE, and registering a Delta table that exists.
#include <algorithm>
#include <array>

#include "catalog/compatibility.h"
#include "catalog/open_table.h"
#include "catalog/policies.h"
#include "delta/discovery.h"
#include "engine/write.h"
#include "query/conform.h"
#include "query/data_type.h"
#include "sql/helpers.h"
#include "sql/table_syntax.h"
#include "sql/write_target.h"
#include "table/delta_table.h"

namespace tarn::sql {
namespace {

using catalog::Action;
using catalog::FoldName;
using catalog::RelationName;
using catalog::Securable;
using table::Format;

enum class IfThere : uint8_t { kFail, kKeep, kReplace };

struct Creation {
  Path path;
  IfThere if_there = IfThere::kFail;
  bool must_exist = false;
  bool external = false;
  std::optional<Format> format;
  std::optional<std::string> location;
  Clustering clustering;
  PolicyClauses policy;
  table::Definition definition;
  catalog::CompatibilityChange copy;
  std::string select;
};

// They come in any order, each once.
void ParseClauses(Parser& parser, Creation& creation) {
  table::Definition& definition = creation.definition;
  std::vector<std::string_view> taken;
  const auto accept = [&](std::string_view phrase) {
    if (std::ranges::count(taken, phrase) > 0 || !parser.Accept(phrase)) return false;
    taken.push_back(phrase);
    return true;
  };
  while (true) {
    if (accept("USING")) {
      creation.format = ParseFormat(parser);
    } else if (accept("PARTITIONED BY")) {
      definition.partition_by =
          BracketedList(parser, [&](Parser&) { return ParsePartitionTerm(parser, definition); });
    } else if (accept("CLUSTER BY")) {
      creation.clustering = Clustering::Parse(parser);
      definition.cluster_by = creation.clustering.columns;
    } else if (accept("TBLPROPERTIES")) {
      definition.properties = parser.Options();
    } else if (accept("COMMENT")) {
      definition.comment = parser.String();
    } else if (accept("WITH")) {
      if (!creation.policy.AcceptRowFilter(parser)) parser.Fail();
    } else if (accept("LOCATION")) {
      creation.location = parser.String();
    } else {
      return;
    }
  }
}

void CheckClauses(const Creation& creation) {
  const table::Definition& definition = creation.definition;
  CheckProperties(definition.properties);
  if (creation.external && !creation.location) {
    throw Error(ErrorCode::kInvalidArgument, "an EXTERNAL table needs a LOCATION")
        .WithHint("give one, or leave out EXTERNAL for a table that Tarn manages");
  }
  if (creation.format == Format::kIceberg && creation.location && !creation.external) {
    throw Error(ErrorCode::kInvalidArgument,
                "a managed Iceberg table takes no LOCATION: Tarn chooses its folder, because it "
                "maintains and deletes the files there")
        .WithHint(
            "leave out LOCATION, or write CREATE EXTERNAL TABLE for one that is yours to look "
            "after");
  }
  CheckOneArrangement(definition, creation.clustering);
}

// Where a statement describes a table that exists, it must describe it rightly.
std::string FindMismatch(const table::Definition& stated, const table::Layout& layout) {
  const auto name_of = [&](int32_t id) { return FoldName(FindField(layout.columns, id)->name); };
  const auto is_stated = [&](const Field& field) {
    return std::ranges::any_of(stated.columns, [&](const table::ColumnDefinition& column) {
      return FoldName(column.field.name) == FoldName(field.name) &&
             query::DataTypeName(column.field.type) == query::DataTypeName(field.type);
    });
  };
  if (!stated.columns.empty() && (stated.columns.size() != layout.columns.fields.size() ||
                                  !std::ranges::all_of(layout.columns.fields, is_stated))) {
    return "columns";
  }
  const auto is_partition = [&](const table::PartitionTerm& term, const auto& field) {
    return term.transform == field.transform &&
           FoldName(term.column.back()) == name_of(field.source_id);
  };
  if (!stated.partition_by.empty() &&
      !std::ranges::equal(stated.partition_by, layout.Spec(layout.default_spec_id).fields,
                          is_partition)) {
    return "partitions";
  }
  const auto is_key = [&](const auto& path, int32_t id) {
    return FoldName(path.back()) == name_of(id);
  };
  if (!stated.cluster_by.empty() &&
      !std::ranges::equal(stated.cluster_by, layout.cluster_by, is_key)) {
    return "clustering keys";
  }
  const auto is_set = [&](const auto& property) {
    return Lookup(layout.properties, property.first) == property.second;
  };
  return std::ranges::all_of(stated.properties, is_set) ? "" : "properties";
}

// Both arguments must last until the table is created.
catalog::Grants::SettingsEdit FirstSettings(const Creation& creation,
                                            const catalog::Policy& policy) {
  return [&](StringMap& settings) {
    creation.clustering.StoreIn(settings);
    policy.StoreIn(settings);
    creation.copy.StoreIn(settings);
  };
}

// Returns false if there is no Delta table at the location, and the statement can make one.
bool Register(Session& session, const RelationName& name, const Creation& creation) {
  catalog::Catalog& catalog = session.catalog;
  const table::Definition& stated = creation.definition;
  catalog.relations().CheckFree(catalog::Kind::kDelta, name);
  catalog::Draft draft =
      catalog.relations().DraftExternalDelta(session.caller, name, *creation.location);
  const std::string url = draft.row.metadata_location;
  if (!delta::IsDeltaTable(catalog.store(), url)) {
    if (!stated.columns.empty()) return false;
    throw Error(ErrorCode::kInvalidArgument, "there is no Delta table at {}", url)
        .WithHint("give the folder that holds _delta_log, or list the columns of a new table");
  }
  catalog.relations().AddFolders(session.caller, draft, {});  // before another's log is read
  catalog::Policy policy;
  if (!stated.columns.empty() || !stated.partition_by.empty() || !stated.cluster_by.empty() ||
      !stated.properties.empty() || !creation.policy.Empty() || creation.copy.has_copy()) {
    const auto log = table::OpenDeltaTable(catalog.store(), catalog.clock(), url,
                                           {.check_path = catalog::SharedPaths(catalog, name)});
    if (const std::string what = FindMismatch(stated, log->Load()->layout()); !what.empty()) {
      throw Error(ErrorCode::kInvalidArgument, "the Delta table at {} has other {}", url, what)
          .WithHint("register it with LOCATION alone, and then ALTER it");
    }
    creation.copy.CheckColumns(log->Load()->layout());
    policy = creation.policy.Resolve(session, name, *log->Load());
  }
  draft.comment = stated.comment;
  draft.settings = FirstSettings(creation, policy);
  catalog.relations().RegisterDelta(session.caller, std::move(draft));
  return true;
}

// Points a policy at the columns that now have the names of those that it used.
void Rebind(const table::Layout& before, const table::Layout& after, catalog::Policy& policy) {
  const auto rebind = [&](catalog::PolicyCall& call) {
    for (catalog::PolicyArgument& argument : call.arguments) {
      if (!argument.IsColumn()) continue;
      const Field* old = argument.FindIn(before);
      const Field* now = old != nullptr ? FindColumn(after.columns, {old->name}) : nullptr;
      // A plain name may have been another column's in an older version, which a mask would miss.
      if (now == nullptr || query::DataTypeName(now->type) != query::DataTypeName(old->type) ||
          (now->physical_name == now->name && argument.FindIn(after) != now)) {
        throw Error(
            ErrorCode::kInvalidArgument,
            "a row filter or a mask uses the column {}, which the new table must keep as it is",
            argument.NameIn(before))
            .WithHint("keep its name, its type and the table's column mapping, or drop the policy");
      }
      argument = catalog::PolicyArgument::Of(after, *now);
    }
  };
  if (policy.row_filter) rebind(*policy.row_filter);
  std::ranges::for_each(policy.masks, rebind);
}

// New rows must never be there without their policy, so that is set first, and taken back if the
// commit surely failed.
table::Committed CommitUnder(const catalog::Policy& added, Session& session,
                             const RelationName& name, table::Table& target,
                             const table::Snapshot& draft, const table::Change& change) {
  catalog::Catalog& catalog = session.catalog;
  const Securable object = Securable::Of(name);
  catalog::Policy before;
  std::string set_id;
  try {
    const auto lock = catalog.relations().Lock(name);
    if (!catalog.relations().Find(name)) ThrowMissing(object);
    before = FindPolicy(catalog, name).value_or(catalog::Policy());
    AddPolicy(session, name, added);
    set_id = FindPolicy(catalog, name).value_or(catalog::Policy()).id;
  } catch (const Error&) {
    engine::DiscardFiles(catalog.store(), change.added);
    throw;
  }
  try {
    return engine::CommitFiles(catalog.store(), target, draft, change);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kOutcomeUnknown) throw;
    const auto lock = catalog.relations().Lock(name);
    if (const auto now = FindPolicy(catalog, name); now && now->id == set_id) {
      session.caller.Note("restore policy", object.Text());
      EditPolicy(catalog, session.caller, name, [&](catalog::Policy& policy) { policy = before; });
    }
    throw;
  }
}

// Gives `target` the statement's definition and rows, in place of `old` if there is one. Sets
// `policy` to what its clauses mean there, before the commit.
table::Committed Fill(Session& session, const RelationName& name, const Creation& creation,
                      table::Table& target, catalog::Policy& policy,
                      const table::Snapshot* old = nullptr) {
  table::Definition definition = creation.definition;
  query::Services services = ServicesToRewrite(session, name);
  query::Query query(services, session.caller, session.QueryContext());
  const std::string select = creation.select.empty() ? "" : query.Select(creation.select);
  if (definition.columns.empty() && !select.empty()) {
    for (const Field& field : query.columns().fields) {
      definition.columns.push_back({.field = {.name = field.name, .type = field.type}});
    }
  }
  if (definition.columns.empty()) {
    throw Error(ErrorCode::kInvalidArgument, "a table needs columns")
        .WithHint("list them, add AS SELECT, or give the LOCATION of a Delta table that exists");
  }
  const table::SnapshotPtr draft = target.Draft(definition);
  creation.copy.CheckColumns(draft->layout());
  for (const auto& column : definition.columns) {
    CheckColumnRules(session, column, draft->layout().columns);
  }
  if (auto kept = FindPolicy(session.catalog, name); kept && old != nullptr) {
    Rebind(old->layout(), draft->layout(), *kept);
  }
  // It covers the old rows until the commit, so it must suit both definitions.
  std::optional<catalog::Policy> early;
  if (old != nullptr && !creation.policy.Empty() && !select.empty()) {
    early = creation.policy.Resolve(session, name, *old);
    catalog::Policy trial = *early;
    Rebind(old->layout(), draft->layout(), trial);
  }
  policy = creation.policy.Resolve(session, name, *draft);
  target.CheckWritable(*draft, table::Operation::kCreate);
  table::Change change{.operation = table::Operation::kCreate,
                       .user = session.caller.principal.name};
  // A table that is rebuilt from its own rows must not lose those that arrive meanwhile.
  if (old != nullptr && std::ranges::count(query.sources(), name.Key(), &RelationName::Key) > 0) {
    change.read.op = Predicate::Op::kTrue;
    if (target.Load()->version() != old->version()) {
      throw Error(ErrorCode::kConflict, "{} has just changed", Securable::Of(name).FullName())
          .WithHint("run the statement again");
    }
  }
  if (!select.empty()) {
    change.added = query::WriteQuery(query, draft->layout(), select);
    change.metrics = {{"numFiles", std::to_string(change.added.size())},
                      {"numOutputRows", std::to_string(engine::CountRows(change.added))}};
  }
  table::Committed committed =
      early ? CommitUnder(*early, session, name, target, *draft, change)
            : engine::CommitFiles(session.catalog.store(), target, *draft, change);
  session.catalog.usage().NoteWrite(session.caller, name, query.sources());
  return committed;
}

Result Create(Session& session, const RelationName& name, const Creation& creation) {
  const Format format = creation.format.value_or(Format::kDelta);
  const bool may_register =
      format == Format::kDelta && creation.location && creation.select.empty();
  if (may_register && Register(session, name, creation)) return {};
  catalog::Policy policy;
  const auto target = OpenNewTable(session.catalog, session.caller, name,
                                   {.format = format,
                                    .location = creation.location,
                                    .comment = creation.definition.comment,
                                    .settings = FirstSettings(creation, policy)});
  return Notices(Fill(session, name, creation, *target, policy).notices);
}

// It stays the same table, so it keeps its history, its owner, its grants and its policies.
Result Replace(Session& session, const RelationName& name, const Creation& creation) {
  const Securable object = Securable::Of(name);
  const auto target = OpenTable(session.catalog, session.caller, name);
  const table::SnapshotPtr old = target->Load();
  const table::Layout& layout = old->layout();
  const bool moves = creation.location && catalog::PlainUrl(*creation.location) != layout.location;
  if (moves || creation.format.value_or(layout.format) != layout.format) {
    throw Error(ErrorCode::kInvalidArgument, "replacing {} cannot change its {}", object.FullName(),
                moves ? "location" : "format")
        .WithHint("DROP it first, or create a table of another name");
  }
  if (!creation.policy.Empty()) Authorize(session, Action::kManage, object);
  catalog::Policy added;
  const table::Committed committed = Fill(session, name, creation, *target, added, old.get());
  catalog::Grants& grants = session.catalog.grants();
  const auto lock = session.catalog.relations().Lock(name);
  if (!session.catalog.relations().Find(name)) ThrowMissing(object);
  if (FindPolicy(session.catalog, name)) {
    EditPolicy(session.catalog, session.caller, name, [&](catalog::Policy& policy) {
      Rebind(layout, committed.snapshot->layout(), policy);
    });
  }
  if (!creation.policy.Empty()) AddPolicy(session, name, added);
  grants.EditSettings(session.caller, object,
                      std::bind_front(&Clustering::StoreIn, creation.clustering));
  grants.SetComment(session.caller, object, creation.definition.comment);
  return Notices(committed.notices);
}

// Runs Create or Replace, with the properties of Compatibility Mode kept apart.
Result Define(Session& session, const RelationName& name, Creation creation, bool replaces) {
  if (replaces) Authorize(session, Action::kModify, Securable::Of(name));
  if (!replaces) session.catalog.relations().CheckFree(catalog::Kind::kTable, name);
  creation.copy = catalog::CompatibilityChange::Define(session.catalog, session.caller, name,
                                                       creation.definition.properties, replaces);
  if (creation.copy.is_stated() && !creation.policy.Empty()) catalog::RefuseProtectedCopy();
  Result result = (replaces ? Replace : Create)(session, name, creation);
  creation.copy.Apply(session.catalog, session.caller);
  return result;
}

Result Run(const Creation& creation, Session& session) {
  const RelationName name = session.Table(creation.path);
  CheckClauses(creation);
  if (!creation.must_exist) Authorize(session, Action::kCreateTable, Securable::Of(name.space));
  const auto row = session.catalog.relations().Find(name);
  const bool is_table = row && row->kind != catalog::Kind::kView;
  if (creation.must_exist || (is_table && creation.if_there == IfThere::kReplace)) {
    return Define(session, name, creation, /*replaces=*/true);
  }
  Result result;
  Unless(creation.if_there == IfThere::kKeep, ErrorCode::kAlreadyExists,
         [&] { result = Define(session, name, creation, /*replaces=*/false); });
  return result;
}

Plan ParseRest(Parser& parser, Creation creation) {
  if (creation.if_there == IfThere::kFail && parser.IfNotExists()) {
    creation.if_there = IfThere::kKeep;
  }
  creation.path = parser.TableName();
  if (parser.Sees("(") && !parser.Sees("( SELECT")) {
    creation.definition.columns = BracketedList(parser, [&](Parser&) {
      return ParseColumn(parser, parser.Name("a column's name"), &creation.policy);
    });
  }
  ParseClauses(parser, creation);
  if (parser.SeesUnlisted("LIKE|SHALLOW|DEEP|CLONE")) {
    throw Error(ErrorCode::kUnsupported, "Tarn does not clone a table, or make one LIKE another")
        .WithHint("write CREATE TABLE name AS SELECT * FROM other");
  }
  if (parser.Accept("AS") || parser.SeesUnlisted("SELECT")) creation.select = parser.QueryText();
  return std::bind_front(Run, std::move(creation));
}

Plan CreateTable(Parser& parser) {
  Creation creation;
  if (parser.Accept("OR REPLACE")) creation.if_there = IfThere::kReplace;
  creation.external = parser.Accept("EXTERNAL");
  parser.Expect("TABLE");
  return ParseRest(parser, std::move(creation));
}

Plan ReplaceTable(Parser& parser) {
  return ParseRest(parser, {.if_there = IfThere::kReplace, .must_exist = true});
}

constexpr auto kStatements = std::to_array<Statement>({
    {"CREATE", CreateTable},
    {"REPLACE TABLE", ReplaceTable},
});

}  // namespace

std::span<const Statement> CreateTableStatements() { return kStatements; }

}  // namespace tarn::sql
