// Answers about one table: who can read it, how soon it is published, and how large its files are.
#include <algorithm>
#include <array>
#include <map>
#include <ranges>

#include "base/worker_pool.h"
#include "catalog/compatibility.h"
#include "catalog/publishing.h"
#include "engine/write.h"
#include "publish/view.h"
#include "query/system_scan.h"
#include "sql/description.h"
#include "sql/helpers.h"

namespace tarn::sql {
namespace {

using catalog::Action;
using catalog::RelationName;
using catalog::Securable;
using enum ColumnType;

catalog::PrincipalPtr GetPrincipal(Session& session, const std::string& name) {
  catalog::Principals& principals = session.catalog.principals();
  if (const auto id = principals.FindId(name)) {
    if (auto principal = principals.directory().Resolve(*id)) return principal;
  }
  throw Error(ErrorCode::kNotFound, "Principal does not exist: {}", name);
}

// As Access decides it, with no request made and none audited.
Row Verdict(Session& session, const catalog::Principal& reader, const RelationName& name,
            bool outside) {
  const Securable table = Securable::Of(name);
  const catalog::Access& access = session.catalog.access();
  const catalog::Caller caller{.principal = reader, .origin = {.outside = outside}};
  std::optional<Error> refusal = access.FindRefusal(caller, Action::kRead, table);
  const bool gets_copy = outside && ServesCopy(session.catalog, caller, name);
  if (!refusal && outside && !gets_copy && session.catalog.IsUnpublished(name)) {
    refusal = Error(ErrorCode::kNotFound, "{} is not published as Iceberg", table.FullName())
                  .WithHint(fmt::format("ask an owner to run: ALTER TABLE {} START PUBLISHING",
                                        table.FullName()));
  }
  const char* const door = outside ? "Iceberg REST" : "SQL";
  if (refusal) return {door, BooleanCell(false), refusal->message(), refusal->hint()};
  Cell note;
  if (access.IsProtected(name)) note = "row filters and masks apply";
  if (gets_copy) note = "it is given the Compatibility Mode copy";
  return {door, BooleanCell(true), note, std::nullopt};
}

// A view reads its tables on its definer's rights, so it fails alike for all who may read it. It is
// tried as the caller, who so learns no more than a query would tell.
Row ViewVerdict(Session& session, const catalog::Principal& reader, const RelationName& name) {
  const Securable view = Securable::Of(name);
  const catalog::Access& access = session.catalog.access();
  if (access.FindRefusal({.principal = reader}, Action::kRead, view)) {
    return Verdict(session, reader, name, /*outside=*/false);
  }
  if (!access.Allows(session.caller, Action::kRead, view)) {
    return {"SQL", BooleanCell(true), "only its readers may ask if its query works", std::nullopt};
  }
  const auto failure =
      Attempt([&] { session.NewQuery().Check("SELECT * FROM " + view.FullName()); });
  if (!failure) return {"SQL", BooleanCell(true), std::nullopt, std::nullopt};
  return {"SQL", BooleanCell(false), failure->message(),
          "the view runs on its definer's rights: grant them what it reads, or replace it"};
}

Plan ExplainAccess(Parser& parser) {
  parser.Accept("TABLE|VIEW");
  const Path path = parser.TableName();
  parser.Expect("FOR");
  return [path, who = parser.Name("a principal's name")](Session& session) {
    const RelationName name = session.Table(path);
    const bool own = session.catalog.principals().FindId(who) == session.caller.principal.id;
    Authorize(session, own ? Action::kBrowse : Action::kInspect, Securable::Of(name));
    const auto row = session.catalog.relations().Find(name);
    if (!row) {
      Description::Load(session, Action::kBrowse, name);  // throws unless it is mounted or foreign
    }
    // The caller's token may bring groups that the directory does not know of.
    const catalog::Principal reader = own ? session.caller.principal : *GetPrincipal(session, who);
    const bool is_view = row && row->kind == catalog::Kind::kView;
    return Result{.columns = {"interface", {"allowed", kBoolean}, "reason", "cure"},
                  .rows = {is_view ? ViewVerdict(session, reader, name)
                                   : Verdict(session, reader, name, /*outside=*/false),
                           Verdict(session, reader, name, /*outside=*/true)}};
  };
}

Row PublicationRow(const iceberg::Snapshot& snapshot) {
  const auto number = [&](std::string_view key) {
    return ParseInteger(Lookup(snapshot.summary, key).value_or(""));
  };
  const auto version = number(publish::kDeltaVersionProperty);
  const auto committed_ms = number(publish::kDeltaTimestampProperty);
  const auto published_ms = number(publish::kPublishedAtSummary);
  Cell lag;
  if (committed_ms && published_ms) {
    lag = std::to_string(std::max<int64_t>(*published_ms - *committed_ms, 0));
  }
  return {query::NumberCell(version), TimestampCell(committed_ms),
          std::to_string(snapshot.snapshot_id), TimestampCell(published_ms), lag};
}

Plan ShowPublications(Parser& parser) {
  const Path path = parser.TableName();
  const int64_t limit = parser.Accept("LIMIT") ? parser.Integer() : INT64_MAX;
  return [=](Session& session) {
    const auto table = Description::Load(session, Action::kRead, session.Table(path));
    Result result{.columns = {{"delta_version", kLong},
                              {"delta_timestamp", kTimestamp},
                              {"snapshot_id", kLong},
                              {"published_at", kTimestamp},
                              {"lag_ms", kLong}}};
    if (!table.delta) return result;
    PublishAndReport(session.catalog, *table.delta);
    const catalog::TableStatus status = table.delta->Status();
    if (!status.published || !status.publication) return result;
    for (const auto& snapshot :
         status.publication->metadata.snapshots | std::views::reverse | std::views::take(limit)) {
      result.rows.push_back(PublicationRow(*snapshot));
    }
    return result;
  };
}

Plan ShowFileSizes(Parser& parser) {
  return [path = parser.TableName()](Session& session) {
    const auto table = Description::Load(session, Action::kReadRaw, session.Table(path));
    const int64_t target = engine::TargetFileBytes(table.layout());
    struct Band {
      int64_t files = 0;
      int64_t bytes = 0;
      int64_t with_deletes = 0;
    };
    // By their least size. OPTIMIZE merges the files under three quarters of the target.
    const int64_t full = target / 4 * 3;
    std::map<int64_t, Band> bands;
    for (const int64_t least :
         {int64_t{0}, target / 128, target / 16, target / 4, full, target * 2}) {
      bands[least] = {};
    }
    for (const table::DataFile& file : table.snapshot->LoadFiles({})) {
      Band& band = std::prev(bands.upper_bound(std::max<int64_t>(file.size, 0)))->second;
      ++band.files;
      band.bytes += file.size;
      band.with_deletes +=
          file.position_deletes_id.empty() && file.equality_deletes.empty() ? 0 : 1;
    }
    Result result{.columns = {{"min_size", kLong},
                              {"is_small", kBoolean},
                              {"num_files", kLong},
                              {"size_in_bytes", kLong},
                              {"num_files_with_deletes", kLong}}};
    for (const auto& [least, band] : bands) {
      result.rows.push_back({std::to_string(least), BooleanCell(least < full),
                             std::to_string(band.files), std::to_string(band.bytes),
                             std::to_string(band.with_deletes)});
    }
    return result;
  };
}

constexpr auto kStatements = std::to_array<Statement>({
    {"EXPLAIN ACCESS TO", ExplainAccess},
    {"SHOW PUBLICATIONS OF", ShowPublications},
    {"SHOW FILE SIZES OF", ShowFileSizes},
});

}  // namespace

std::span<const Statement> InsightStatements() { return kStatements; }

}  // namespace tarn::sql
