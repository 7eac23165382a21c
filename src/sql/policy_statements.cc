// Setting and dropping a table's row filter and column masks.
#include <algorithm>
#include <array>

#include "base/worker_pool.h"
#include "catalog/foreign.h"
#include "catalog/foreign_identity.h"
#include "catalog/open_table.h"
#include "derived/upkeep.h"
#include "sql/helpers.h"
#include "sql/policy_clauses.h"

namespace tarn::sql {
namespace {

using catalog::Policy;
using catalog::RelationName;
using catalog::Securable;

// A policy is kept in the catalog, so a mounted table takes one too.
RelationName Managed(Session& session, const Path& path) {
  RelationName name = session.Table(path);
  Authorize(session, catalog::Action::kManage, Securable::Of(name));
  return name;
}

// A policy goes by name, so the name must stay with its table while the policy changes. The table
// cannot be loaded under that lock.
Result Change(Session& session, const RelationName& name, const std::function<void()>& prepare,
              const std::function<void()>& apply) {
  const auto identity = [&] {
    const auto row = session.catalog.relations().Find(name);
    return row ? row->id : TiedIdentity(session.catalog.grants(), Securable::Of(name));
  };
  const std::string before = identity();
  prepare();
  {
    const auto held = session.catalog.relations().Lock(name);
    if (identity() != before) {
      throw Error(ErrorCode::kConflict, "{} has just been replaced", Securable::Of(name).Text())
          .WithHint("nothing was changed: try again");
    }
    apply();
  }
  derived::RequestUpkeep(session.catalog, name, "its policy changed");
  return {};
}

table::SnapshotPtr Load(Session& session, const RelationName& name) {
  return OpenTable(session.catalog, session.caller, name)->Load();
}

Plan Set(const Path& path, const PolicyClauses& clauses) {
  return [=](Session& session) {
    const RelationName name = Managed(session, path);
    if (const auto foreign = session.catalog.foreign().Find(name.space.catalog)) foreign->Tie(name);
    Policy added;
    return Change(
        session, name, [&] { added = clauses.Resolve(session, name, *Load(session, name)); },
        [&] { AddPolicy(session, name, added); });
  };
}

// `remove` is given the table's layout, or an empty one if a protected table cannot be read: its
// policy must be removable even then.
Plan Drop(const Path& path, const std::string& what,
          const std::function<bool(Policy&, const table::Layout&)>& remove) {
  return [=](Session& session) {
    const RelationName name = Managed(session, path);
    table::Layout layout;
    const auto load = [&] {
      const auto error = Attempt([&] { layout = Load(session, name)->layout(); });
      if (error && !session.catalog.access().IsProtected(name)) throw Error(*error);
    };
    return Change(session, name, load, [&] {
      // As in Databricks, dropping what is not there is no error.
      std::optional<Policy> trial = FindPolicy(session.catalog, name);
      if (!remove(trial ? *trial : trial.emplace(), layout)) return;
      session.caller.Note("drop " + what, Securable::Of(name).Text());
      EditPolicy(session.catalog, session.caller, name,
                 [&](Policy& policy) { remove(policy, layout); });
    });
  };
}

bool RemoveMask(const std::string& column, Policy& policy, const table::Layout& layout) {
  const auto is_named = [&](const std::string& name) {
    return AsciiLower(name) == AsciiLower(column);
  };
  const auto found = std::ranges::find_if(policy.masks, is_named, [&](const auto& mask) {
    return mask.arguments.front().NameIn(layout);
  });
  if (found != policy.masks.end()) {
    policy.masks.erase(found);
    return true;
  }
  if (std::ranges::any_of(layout.columns.fields, is_named, &Field::name)) return false;
  throw Error(ErrorCode::kInvalidArgument, "the table has no column {}",
              catalog::QuoteName(column));
}

Plan Alter(Parser& parser) {
  const Path path = parser.TableName();
  PolicyClauses clauses;
  if (parser.Accept("DROP ROW FILTER")) {
    return Drop(path, "row filter", [](Policy& policy, const table::Layout&) {
      return std::exchange(policy.row_filter, std::nullopt).has_value();
    });
  }
  if (parser.Accept("SET")) {
    if (!clauses.AcceptRowFilter(parser)) parser.Fail();
    return Set(path, clauses);
  }
  parser.Expect("ALTER|CHANGE");
  parser.Accept("COLUMN");
  const std::string column = parser.Name("a column's name");
  if (parser.Accept("DROP MASK")) return Drop(path, "mask", std::bind_front(RemoveMask, column));
  parser.Expect("SET");
  if (!clauses.AcceptMask(parser, column)) parser.Fail();
  return Set(path, clauses);
}

constexpr auto kStatements = std::to_array<Statement>({
    {"ALTER TABLE", Alter},
    {"ALTER STREAMING TABLE", Alter},
    {"ALTER MATERIALIZED VIEW", Alter},
});

}  // namespace

std::span<const Statement> PolicyStatements() { return kStatements; }

}  // namespace tarn::sql
