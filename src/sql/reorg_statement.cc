// REORG TABLE: rewrites the files that keep a table from being erased from, or from being Iceberg.
#include <fmt/ranges.h>

#include <array>

#include "catalog/spark.h"
#include "engine/scan.h"
#include "maintain/reorg.h"
#include "sql/alter_table.h"
#include "sql/helpers.h"
#include "sql/write_target.h"
#include "table/delta_table.h"
#include "table/delta_trial.h"

namespace tarn::sql {
namespace {

using table::DataFile;
using table::Operation;
using Files = std::vector<DataFile>;

struct Report {
  int64_t removed = 0;
  int64_t added = 0;
  std::vector<std::string> notices;

  Result ToResult() const {
    Result result{.columns = {{"num_removed_files", ColumnType::kLong},
                              {"num_added_files", ColumnType::kLong},
                              "notices"}};
    result.rows.push_back({std::to_string(removed), std::to_string(added),
                           notices.empty() ? Cell() : fmt::to_string(fmt::join(notices, "\n"))});
    return result;
  }
};

// A REORG is one commit, so Spark takes all of it or none.
std::optional<table::Change> RewriteOnSpark(Session& session, const WriteTarget& target,
                                            const table::Snapshot& base, const Files& files) {
  const auto spark = SparkFor(session.catalog, session.caller, target.name, session.stop);
  if (!spark) return std::nullopt;
  std::vector<maintain::Batch> batches{{.files = files}};
  for (const DataFile& file : files) batches.front().bytes += file.size;
  if (maintain::TakeForSpark(*spark, base, batches).empty()) return std::nullopt;
  return maintain::RewriteOnSpark(*spark, base, files);
}

void Rewrite(Session& session, const WriteTarget& target, Report& report,
             const std::function<Files(query::Query&, const table::Snapshot&)>& choose) {
  const auto done =
      CommitModified(session, target, Operation::kReorg, [&](auto& query, auto& base) {
        Files files = choose(query, base);
        if (files.empty()) return query::Modified();
        if (auto change = RewriteOnSpark(session, target, base, files)) {
          return query::Modified{*std::move(change)};
        }
        return query::Modified{
            maintain::RewriteByPartition(query.worker(), base, std::move(files))};
      });
  report.removed += std::ssize(done.change.removed);
  report.added += std::ssize(done.change.added);
}

Result Purge(Session& session, const Path& path, const std::string& condition) {
  const WriteTarget target = OpenTarget(session, path, Operation::kReorg, !condition.empty());
  Report report;
  Rewrite(session, target, report, [&](query::Query& query, const table::Snapshot& base) {
    const Predicate filter =
        condition.empty() ? Predicate() : query.Implied(condition, base.layout(), path.back());
    return maintain::FindPurgeable(session.catalog.store(), base, filter);
  });
  return report.ToResult();
}

// The properties that an upgrade sets, in order. Those of a step that is not needed are empty.
std::array<StringMap, 3> UpgradeSteps(const StringMap& properties, int version) {
  const auto is_on = [&](const std::string& key) {
    return AsciiLower(Lookup(properties, key).value_or("")) == "true";
  };
  const auto compat_key = [](int number) {
    return fmt::format("delta.enableIcebergCompatV{}", number);
  };
  StringMap vectors;
  if (version == 2 && is_on("delta.enableDeletionVectors")) {
    vectors["delta.enableDeletionVectors"] = "false";
  }
  StringMap compat;
  if (!is_on(compat_key(version))) {
    for (const int other : {1, 2, 3}) {
      if (is_on(compat_key(other))) compat[compat_key(other)] = "false";
    }
    compat[compat_key(version)] = "true";
  }
  StringMap uniform;
  const std::string key = "delta.universalFormat.enabledFormats";
  const std::string formats(Lookup(properties, key).value_or(""));
  if (formats.find("iceberg") == std::string::npos) {
    uniform[key] = formats.empty() ? "iceberg" : formats + ",iceberg";
  }
  return {vectors, compat, uniform};
}

// Each step is a commit that leaves a sound table, so after a failure it can be run again.
Result Upgrade(Session& session, const Path& path, int version) {
  const WriteTarget target = OpenTarget(session, path, Operation::kReorg, false);
  Authorize(session, catalog::Action::kAlter, catalog::Securable::Of(target.name));
  const table::SnapshotPtr first = target.table->Load();
  if (first->layout().format != table::Format::kDelta) {
    throw Error(ErrorCode::kInvalidArgument, "{} is an Iceberg table already", target.name.Text());
  }
  const auto is_fit = [&](const DataFile& file) {
    return table::IcebergCompatVersion(file) >= version &&
           (version != 2 || file.position_deletes_id.empty());
  };
  const auto steps = UpgradeSteps(first->layout().properties, version);
  // Whatever the log and the files' footers would refuse is refused before the first commit.
  target.table->CheckWritable(*first, Operation::kReorg);
  table::TryDeltaProperties(*first, steps);
  Files unfit = first->LoadFiles({});
  std::erase_if(unfit, is_fit);
  engine::PrepareScan(session.NewQuery().worker(), *first, unfit, {.seals_variants = true});

  Report report;
  const auto set = [&](const StringMap& properties) {
    if (properties.empty()) return;
    for (auto& notice : SetTableProperties(session, target.name, properties)) {
      report.notices.push_back(std::move(notice));
    }
  };
  const auto rewrite_unless = [&](const std::function<bool(const DataFile&)>& fine) {
    Rewrite(session, target, report, [&](query::Query&, const table::Snapshot& base) {
      Files files = base.LoadFiles({});
      std::erase_if(files, fine);
      return files;
    });
  };
  const auto& [vectors, compat, uniform] = steps;
  set(vectors);
  if (version == 2) {
    rewrite_unless([](const DataFile& file) { return file.position_deletes_id.empty(); });
  }
  set(compat);
  rewrite_unless(is_fit);
  // Last, so that the old files are never published, and so never repaired.
  set(uniform);
  return report.ToResult();
}

}  // namespace

Plan Reorg(Parser& parser) {
  parser.Accept("TABLE");
  const Path path = parser.TableName();
  const std::string condition = parser.Accept("WHERE") ? parser.ExpressionText({"APPLY ("}) : "";
  parser.Expect("APPLY (");
  if (condition.empty() && parser.Accept("UPGRADE UNIFORM ( ICEBERG_COMPAT_VERSION =")) {
    const int64_t version = parser.Integer();
    if (version != 2 && version != 3) parser.Reject("ICEBERG_COMPAT_VERSION is 2 or 3");
    parser.Expect(") )");
    return [=](Session& session) { return Upgrade(session, path, static_cast<int>(version)); };
  }
  parser.Expect("PURGE )");
  return [=](Session& session) { return Purge(session, path, condition); };
}

}  // namespace tarn::sql
