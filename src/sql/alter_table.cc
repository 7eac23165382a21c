// The statements that commit a new definition of a table, or an old version of it.
#include "sql/alter_table.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <unordered_map>

#include "catalog/as_delta_upkeep.h"
#include "catalog/compatibility.h"
#include "catalog/open_table.h"
#include "catalog/policies.h"
#include "catalog/publishing.h"
#include "query/conform.h"
#include "sql/helpers.h"
#include "sql/table_syntax.h"

namespace tarn::sql {
namespace {

using catalog::RelationName;
using catalog::Securable;
using table::ColumnPath;
using Edits = std::vector<table::Edit>;
namespace edit = table::edit;

// A table that the caller may change, at its newest version.
struct Target {
  Target(Session& in, RelationName named) : session(in), name(std::move(named)) {
    Authorize(session, catalog::Action::kModify, Securable::Of(name));
    table = OpenTable(session.catalog, session.caller, name);
    base = table->Load();
  }

  const table::Layout& layout() const { return base->layout(); }

  std::vector<std::string> Apply(const Edits& edits) {
    if (edits.empty()) return {};
    table::Committed committed = table->Alter(*base, edits, session.caller.principal.name);
    base = std::move(committed.snapshot);
    return std::move(committed.notices);
  }

  Session& session;
  const RelationName name;
  table::TablePtr table;
  table::SnapshotPtr base;
};

using Alteration = std::function<std::vector<std::string>(Target& target)>;

bool HasKey(const StringMap& map, std::string_view key) {
  return std::ranges::any_of(
      map, [&](const auto& entry) { return AsciiLower(entry.first) == AsciiLower(key); });
}

template <typename Parse>
auto LooseList(Parser& parser, const Parse& parse) {
  return parser.Sees("(") ? BracketedList(parser, parse) : CommaList(parser, parse);
}

edit::AddColumn ParseAddition(Parser& parser) {
  edit::AddColumn addition{.parent = ParseColumnPath(parser)};
  addition.column = ParseColumn(parser, addition.parent.back());
  addition.parent.pop_back();
  addition.first = parser.Accept("FIRST");
  if (!addition.first && parser.Accept("AFTER")) addition.after = parser.Name("a column's name");
  return addition;
}

Alteration AddColumns(Parser& parser) {
  return [additions = LooseList(parser, ParseAddition)](Target& target) {
    for (const edit::AddColumn& addition : additions) {
      CheckColumnRules(target.session, addition.column, target.layout().columns);
      if (FindCompatibility(target.session.catalog, target.name)) {
        catalog::CheckCopyable(addition.column.field);
      }
    }
    return target.Apply({additions.begin(), additions.end()});
  };
}

Alteration RenameColumn(Parser& parser) {
  edit::RenameColumn rename{.column = ParseColumnPath(parser)};
  parser.Expect("TO");
  rename.name = parser.Name("the column's new name");
  return [rename](Target& target) { return target.Apply({rename}); };
}

void CheckUnprotected(const Target& target, const Field* column) {
  const auto policy = FindPolicy(target.session.catalog, target.name);
  if (!policy || column == nullptr) return;
  for (const catalog::PolicyCall* call : policy->Calls()) {
    const auto is_it = [&](const auto& used) { return used.FindIn(target.layout()) == column; };
    if (std::ranges::none_of(call->arguments, is_it)) continue;
    throw Error(ErrorCode::kInvalidArgument, "a row filter or a mask uses the column {}",
                column->name)
        .WithHint("have the table's owner drop that first, which also uncovers the older versions");
  }
}

Alteration DropColumns(Parser& parser) {
  const bool if_exists = parser.IfExists();
  return [if_exists, paths = LooseList(parser, ParseColumnPath)](Target& target) {
    Edits edits;
    for (const ColumnPath& path : paths) {
      const Field* column = FindColumn(target.layout().columns, path);
      if (column == nullptr && if_exists) continue;
      CheckUnprotected(target, column);
      edits.emplace_back(edit::DropColumn{path});
    }
    return target.Apply(edits);
  };
}

Alteration AddConstraint(Parser& parser) {
  edit::AddConstraint constraint{.name = parser.Name("a constraint's name")};
  parser.Expect("CHECK (");
  constraint.condition = parser.ExpressionText();
  parser.Expect(")");
  parser.AcceptUnlisted("ENFORCED");
  return [constraint](Target& target) {
    CheckStoredExpression(target.session, constraint.condition, target.layout().columns);
    query::Query query(target.session.services, target.session.caller,
                       target.session.QueryContext());
    query::CheckConstraint(query, *target.base, constraint.name, constraint.condition);
    return target.Apply({constraint});
  };
}

Alteration DropConstraint(Parser& parser) {
  const bool if_exists = parser.IfExists();
  return [if_exists, name = parser.Name("a constraint's name")](Target& target) {
    const bool skips = if_exists && !HasKey(target.layout().constraints, name);
    return target.Apply(skips ? Edits() : Edits{edit::DropConstraint{name}});
  };
}

// To take Iceberg out of a table's formats also ends a publication that had no property behind it.
void FollowFormats(Target& target) {
  const catalog::TablePtr delta = FindDelta(target.session.catalog, target.name);
  if (!delta || publish::EnablesIceberg(target.layout().properties)) return;
  StopPublishing(target.session.catalog, target.session.caller, *delta);
}

std::vector<std::string> Set(const StringMap& properties, Target& target) {
  CheckProperties(properties);
  std::vector<std::string> notices = target.Apply({edit::SetProperties{properties}});
  if (HasKey(properties, publish::kEnabledFormatsProperty)) FollowFormats(target);
  if (target.layout().format == table::Format::kIceberg &&
      publish::EnablesFormat(properties, "delta")) {
    notices.push_back(PublishAsDeltaAndReport(target.session.catalog, target.name));
  }
  return notices;
}

std::vector<std::string> Unset(const std::vector<std::string>& keys, bool if_exists,
                               Target& target) {
  edit::UnsetProperties unset;
  bool has_formats = false;
  for (const std::string& key : keys) {
    const bool is_formats = AsciiLower(key) == AsciiLower(publish::kEnabledFormatsProperty);
    has_formats |= is_formats;
    if (HasKey(target.layout().properties, key)) {
      unset.keys.push_back(key);
    } else if (!if_exists && !is_formats) {
      throw Error(ErrorCode::kInvalidArgument, "{} has no property {}",
                  Securable::Of(target.name).FullName(), key)
          .WithHint("write UNSET TBLPROPERTIES IF EXISTS to pass over it");
    }
  }
  std::vector<std::string> notices = target.Apply(unset.keys.empty() ? Edits() : Edits{unset});
  if (has_formats) FollowFormats(target);
  return notices;
}

// Those of Compatibility Mode take no commit, so a mounted table can have them.
std::vector<std::string> EditProperties(Session& session, const RelationName& name, StringMap set,
                                        std::vector<std::string> unset, bool if_exists) {
  const auto copy =
      catalog::CompatibilityChange::Edit(session.catalog, session.caller, name, set, unset);
  std::vector<std::string> notices;
  if (!copy.is_stated() || !set.empty() || !unset.empty()) {
    Target target(session, name);
    if (!set.empty()) notices = Set(set, target);
    std::ranges::move(Unset(unset, if_exists, target), std::back_inserter(notices));
  }
  copy.Apply(session.catalog, session.caller);
  return notices;
}

Plan AlterProperties(Parser& parser) {
  const Path path = parser.TableName();
  const bool sets = parser.Accept("SET TBLPROPERTIES");
  if (!sets) parser.Expect("UNSET TBLPROPERTIES");
  const bool if_exists = !sets && parser.IfExists();
  const StringMap set = sets ? parser.Options() : StringMap();
  const auto unset = sets ? std::vector<std::string>() : parser.OptionKeys();
  return [=](Session& session) {
    return Notices(EditProperties(session, session.Table(path), set, unset, if_exists));
  };
}

// AUTO starts from the keys that the table has.
Alteration ClusterBy(Parser& parser) {
  return [clustering = Clustering::Parse(parser)](Target& target) {
    const table::Layout& layout = target.layout();
    if (clustering.automatic && !layout.Spec(layout.default_spec_id).fields.empty()) {
      throw Error(ErrorCode::kInvalidArgument, "{} is partitioned, so it cannot be clustered",
                  Securable::Of(target.name).FullName())
          .WithHint("make a clustered copy with CREATE TABLE ... CLUSTER BY AUTO AS SELECT");
    }
    const bool keeps =
        clustering.automatic || (clustering.columns.empty() && layout.cluster_by.empty());
    auto notices = target.Apply(keeps ? Edits() : Edits{edit::SetClustering{clustering.columns}});
    catalog::Catalog& catalog = target.session.catalog;
    const auto lock = catalog.relations().Lock(target.name);
    if (!catalog.relations().Find(target.name)) ThrowMissing(Securable::Of(target.name));
    catalog.grants().EditSettings(target.session.caller, Securable::Of(target.name),
                                  std::bind_front(&Clustering::StoreIn, clustering));
    return notices;
  };
}

Plan AlterTable(Parser& parser) {
  constexpr auto kAlterations =
      std::to_array<std::pair<std::string_view, Alteration (*)(Parser&)>>({
          {"ADD COLUMN|COLUMNS", AddColumns},
          {"RENAME COLUMN", RenameColumn},
          {"DROP COLUMN|COLUMNS", DropColumns},
          {"ADD CONSTRAINT", AddConstraint},
          {"DROP CONSTRAINT", DropConstraint},
          {"CLUSTER BY", ClusterBy},
      });
  const Path path = parser.TableName();
  for (const auto& [phrase, parse] : kAlterations) {
    if (!parser.Accept(phrase)) continue;
    return [path, alter = parse(parser)](Session& session) {
      Target target(session, session.Table(path));
      return Notices(alter(target));
    };
  }
  parser.Fail();
}

int64_t EvaluateTimestampMs(Session& session, std::string_view expression) {
  query::Query query(session.services, session.caller, session.QueryContext());
  const std::string sql = query.Expression(fmt::format("CAST(({}) AS TIMESTAMP)", expression));
  const auto text = query.worker().QueryText("SELECT epoch_ms(" + sql + ")").front().front();
  if (const auto ms = ParseInteger(text.value_or(""))) return *ms;
  throw Error(ErrorCode::kInvalidArgument, "TIMESTAMP AS OF needs a timestamp, and this is NULL");
}

// The files of one version that another lacks, or has with other rows deleted.
struct Tally {
  Tally(const std::vector<table::DataFile>& files, const std::vector<table::DataFile>& others) {
    std::unordered_map<std::string_view, std::string_view> deletes;
    for (const table::DataFile& file : others) deletes[file.url] = file.position_deletes_id;
    for (const table::DataFile& file : files) {
      const auto other = deletes.find(file.url);
      if (other != deletes.end() && other->second == file.position_deletes_id) continue;
      ++count;
      bytes += file.size;
    }
  }

  int64_t count = 0;
  int64_t bytes = 0;
};

// Nullopt if it names a file that it may not, which a RESTORE is the cure for.
std::optional<std::vector<table::DataFile>> LoadAllowedFiles(const table::Snapshot& snapshot) try {
  return snapshot.LoadFiles({});
} catch (const Error& error) {
  if (error.code() != ErrorCode::kForbidden) throw;
  return std::nullopt;
}

Result RestoreTo(Target& target, const table::AsOf& as_of) {
  const auto before = LoadAllowedFiles(*target.base);
  const auto after = target.table->Load(as_of)->LoadFiles({});
  const table::Committed committed =
      target.table->Restore(as_of, target.session.caller.principal.name);
  target.session.catalog.usage().NoteWrite(target.session.caller, target.name);
  const Tally all(after, {});
  const Tally removed(before ? *before : after, after);
  const Tally restored(after, before ? *before : after);
  Result result{.rows = {{}}};
  for (const auto& [column, value] : {std::pair("table_size_after_restore", all.bytes),
                                      {"num_of_files_after_restore", all.count},
                                      {"num_removed_files", removed.count},
                                      {"num_restored_files", restored.count},
                                      {"removed_files_size", removed.bytes},
                                      {"restored_files_size", restored.bytes}}) {
    result.columns.emplace_back(column, ColumnType::kLong);
    result.rows.front().emplace_back(std::to_string(value));
  }
  // All but the first two compare with the version that could not be listed.
  if (!before) std::fill(result.rows.front().begin() + 2, result.rows.front().end(), std::nullopt);
  if (committed.notices.empty()) return result;
  result.columns.emplace_back("notice");
  result.rows.front().emplace_back(fmt::to_string(fmt::join(committed.notices, "; ")));
  return result;
}

Plan Restore(Parser& parser) {
  parser.Accept("TABLE");
  const Path path = parser.TableName();
  parser.Accept("TO");
  std::optional<int64_t> version;
  if (parser.Accept("VERSION AS OF")) version = parser.Integer();
  if (!version) parser.Expect("TIMESTAMP AS OF");
  return [path, version, time = version ? "" : parser.ExpressionText()](Session& session) {
    Target target(session, session.Table(path));
    table::AsOf as_of{.version = version};
    if (!version) as_of.timestamp_ms = EvaluateTimestampMs(session, time);
    return RestoreTo(target, as_of);
  };
}

constexpr auto kStatements = std::to_array<Statement>({
    {"ALTER TABLE", AlterTable},
    {"ALTER TABLE", AlterProperties},
    {"RESTORE", Restore},
});

}  // namespace

std::vector<std::string> SetTableProperties(Session& session, const RelationName& name,
                                            const StringMap& properties) {
  return EditProperties(session, name, properties, {}, /*if_exists=*/false);
}

std::span<const Statement> AlterTableStatements() { return kStatements; }

}  // namespace tarn::sql
