// VACUUM, and the statements for each of its parts.
#include <algorithm>
#include <array>
#include <cstdlib>

#include "catalog/cleaning.h"
#include "catalog/compatibility_progress.h"
#include "catalog/restored.h"
#include "derived/upkeep.h"
#include "sql/maintenance.h"

namespace tarn::sql {
namespace {

using maintain::Vacuumed;
using maintain::VacuumOptions;

constexpr int64_t kLongestRetentionMs = 365'000 * kDayMs;

// After RETAIN: n HOURS|DAYS, where n may have a fraction.
int64_t Retention(Parser& parser) {
  const auto take_digits = [&] {
    const Token& token = parser.Peek();
    if (token.kind != Token::Kind::kWord ||
        token.text.find_first_not_of("0123456789") != std::string::npos) {
      parser.Want("a number");
    }
    return parser.Take().text;
  };
  std::string digits = take_digits();
  if (parser.AcceptUnlisted(".")) digits += "." + take_digits();
  const double number = std::strtod(digits.c_str(), nullptr);
  const bool in_days = parser.Accept("DAYS|DAY");
  if (!in_days) parser.Expect("HOURS|HOUR");
  const double ms = number * static_cast<double>(in_days ? kDayMs : kHourMs);
  return static_cast<int64_t>(std::min(ms, static_cast<double>(kLongestRetentionMs)));
}

// Takes one clause, if the next is one.
bool AcceptClause(Parser& parser, VacuumOptions& options) {
  if (!options.dry_run && parser.Accept("DRY RUN")) return options.dry_run = true;
  if (options.retention_ms || !parser.Accept("RETAIN")) return false;
  options.retention_ms = Retention(parser);
  return true;
}

Result Report(const Vacuumed& done, const VacuumOptions& options) {
  if (options.dry_run) {
    Result paths{.columns = {"path"}};
    for (const maintain::StoredFile& file : done.files) paths.rows.push_back({file.url});
    return paths;
  }
  return {.columns = {"path",
                      {"deleted_files", ColumnType::kLong},
                      {"deleted_bytes", ColumnType::kLong},
                      {"expired_snapshots", ColumnType::kLong},
                      {"held_files", ColumnType::kLong}},
          .rows = {{done.location, std::to_string(done.files.size()), std::to_string(done.bytes),
                    std::to_string(done.expired_snapshots), std::to_string(done.held_files)}}};
}

Plan Clean(const Path& path, const VacuumOptions& options, decltype(catalog::Vacuum)* clean) {
  return [=](Session& session) {
    const catalog::RelationName name = session.Table(path);
    AuthorizeMaintenance(session, name);
    VacuumOptions running = options;
    running.stop = session.stop;
    const auto done = clean(session.catalog, session.caller, name, std::move(running));
    if (session.catalog.access().IsProtected(name)) {
      derived::RequestUpkeep(session.catalog, name, "it was vacuumed");
    }
    // Rows that are erased from the table must not stay in its copy.
    if (const auto copy = FindCompatibility(session.catalog, name);
        copy && !options.dry_run && options.history) {
      const auto error = Attempt(
          [&] { RefreshNow(session.catalog, name, *copy, session.stop, options.retention_ms); });
      if (error) throw error->In("the table was vacuumed, but its Compatibility Mode copy was not");
    }
    return Report(done, options);
  };
}

// VACUUM t { FULL | LITE | RETAIN n HOURS | DRY RUN } ...
Plan Vacuum(Parser& parser) {
  const Path path = parser.TableName();
  VacuumOptions options;
  for (bool has_mode = false;;) {
    if (AcceptClause(parser, options)) continue;
    if (has_mode || !parser.Sees("FULL|LITE")) break;
    has_mode = true;
    options.orphans = parser.Accept("FULL");
    if (!options.orphans) parser.Expect("LITE");
  }
  return Clean(path, options, catalog::Vacuum);
}

// ALTER TABLE t EXPIRE SNAPSHOTS { RETAIN n HOURS | RETAIN LAST n | DRY RUN } ...
Plan ExpireSnapshots(Parser& parser) {
  const Path path = parser.TableName();
  parser.Expect("EXPIRE SNAPSHOTS");
  VacuumOptions options;
  do {
    if (options.min_snapshots || !parser.Accept("RETAIN LAST")) continue;
    options.min_snapshots = parser.Integer();
    if (*options.min_snapshots < 1) parser.Reject("at least one snapshot is always retained");
  } while (AcceptClause(parser, options));
  return Clean(path, options, catalog::ExpireSnapshots);
}

// ALTER TABLE t REMOVE ORPHAN FILES { RETAIN n HOURS | DRY RUN } ...
Plan RemoveOrphanFiles(Parser& parser) {
  const Path path = parser.TableName();
  parser.Expect("REMOVE ORPHAN FILES");
  VacuumOptions options{.history = false};
  while (AcceptClause(parser, options)) {
  }
  return Clean(path, options, catalog::Vacuum);
}

Plan RewriteManifests(Parser& parser) {
  const Path path = parser.TableName();
  parser.Expect("REWRITE MANIFESTS");
  return [=](Session& session) {
    const catalog::RelationName name = session.Table(path);
    AuthorizeMaintenance(session, name);
    const maintain::RewrittenManifests done =
        catalog::RewriteManifests(session.catalog, session.caller, name, /*only_small=*/false);
    return Result{.columns = {{"rewritten_manifests", ColumnType::kLong},
                              {"added_manifests", ColumnType::kLong}},
                  .rows = {{std::to_string(done.replaced), std::to_string(done.created)}}};
  };
}

Plan ResumeCleaning(Parser& parser) {
  return [force = parser.Accept("FORCE")](Session& session) {
    Authorize(session, catalog::Action::kAdminister, catalog::Securable::Metastore());
    catalog::ResumeCleaning(session.catalog, session.caller, force);
    return Result{};
  };
}

Plan RecoverCommits(Parser& /*parser*/) {
  return [](Session& session) {
    Authorize(session, catalog::Action::kAdminister, catalog::Securable::Metastore());
    Result result{.columns = {"table", "metadata_location", "outcome"}};
    for (const catalog::Behind& one : catalog::RecoverCommits(session.catalog, session.caller)) {
      result.rows.push_back(
          {one.table, one.file, one.obstacle.empty() ? "recovered" : "left: " + one.obstacle});
    }
    return result;
  };
}

constexpr auto kStatements = std::to_array<Statement>({
    {"VACUUM", Vacuum},
    {"ALTER METASTORE RECOVER COMMITS", RecoverCommits},
    {"ALTER METASTORE RESUME CLEANING", ResumeCleaning},
    {"ALTER TABLE", ExpireSnapshots},
    {"ALTER TABLE", RemoveOrphanFiles},
    {"ALTER TABLE", RewriteManifests},
});

}  // namespace

std::span<const Statement> VacuumStatements() { return kStatements; }

}  // namespace tarn::sql
