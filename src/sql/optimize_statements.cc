// OPTIMIZE and ANALYZE.
#include <array>

#include "catalog/open_table.h"
#include "catalog/policies.h"
#include "catalog/spark.h"
#include "catalog/statistics.h"
#include "maintain/analyze.h"
#include "maintain/cluster_order.h"
#include "maintain/optimize.h"
#include "sql/helpers.h"
#include "sql/maintenance.h"
#include "table/iceberg_definition.h"

namespace tarn::sql {
namespace {

using catalog::Action;
using catalog::Securable;

std::vector<Path> ColumnList(Parser& parser, size_t most_parts) {
  std::vector<Path> columns;
  do {
    columns.push_back(parser.DottedName(most_parts, "a column's name"));
  } while (parser.Accept(","));
  return columns;
}

const Field& MeasurableColumn(const table::Layout& layout, const Path& path) {
  const Field& column = table::GetColumn(layout.columns, path);
  if (maintain::CanAnalyze(column.type)) return column;
  throw Error(ErrorCode::kInvalidArgument, "column {} is a {}, which has no statistics",
              column.name, TypeName(column.type))
      .WithHint("name columns of numbers, times or text");
}

// Counts of the files that a condition keeps, or their order, would tell of hidden values.
void RefuseIfProtected(Session& session, const catalog::RelationName& name, std::string_view what) {
  const Securable object = Securable::Of(name);
  Authorize(session, Action::kRead, object);
  if (!FindPolicy(session.catalog, name)) return;
  throw Error(ErrorCode::kForbidden, "{} has a row filter or a mask, which {} would see past",
              object.FullName(), what)
      .WithHint("leave that out");
}

std::unique_ptr<engine::Worker> TakeWorker(Session& session) {
  return session.services.engine.Take(session.stop, session.QueryContext().limits);
}

struct Optimization {
  Path path;
  bool full = false;
  std::string condition;
  std::vector<Path> keys;

  Result operator()(Session& session) const {
    const catalog::RelationName name = session.Table(path);
    AuthorizeMaintenance(session, name);
    const table::TablePtr table = OpenTable(session.catalog, session.caller, name);
    const table::SnapshotPtr base = table->Load();
    const auto take_worker = [&] { return TakeWorker(session); };
    const maintain::Optimized done =
        maintain::Optimize(take_worker, *table, *base, Options(session, name, base->layout()));
    const auto number = [](const char* title) { return Column(title, ColumnType::kLong); };
    return {.columns = {number("num_files_removed"), number("num_files_added"),
                        number("num_bytes_removed"), number("num_bytes_added"),
                        number("num_files_yielded")},
            .rows = {{std::to_string(done.files_removed), std::to_string(done.files_added),
                      std::to_string(done.bytes_removed), std::to_string(done.bytes_added),
                      std::to_string(done.files_yielded)}}};
  }

  maintain::OptimizeOptions Options(Session& session, const catalog::RelationName& name,
                                    const table::Layout& layout) const {
    maintain::OptimizeOptions options{
        .effort = full ? maintain::Effort::kFull : maintain::Effort::kNormal,
        .user = session.caller.principal.name,
        .spark = SparkFor(session.catalog, session.caller, name, session.stop)};
    if (!condition.empty()) {
      RefuseIfProtected(session, name, "WHERE");
      options.filter = session.NewQuery().Implied(condition, layout, name.name);
    }
    if (!keys.empty() && !layout.cluster_by.empty()) {
      throw Error(ErrorCode::kInvalidArgument, "{} has clustering keys of its own", name.name)
          .WithHint("leave out ZORDER BY, or change them with ALTER TABLE ... CLUSTER BY");
    }
    for (const Path& key : keys) options.keys.push_back(MeasurableColumn(layout, key).id);
    return options;
  }
};

Plan Optimize(Parser& parser) {
  Optimization plan{.path = parser.TableName(), .full = parser.Accept("FULL")};
  if (parser.Accept("WHERE")) plan.condition = parser.ExpressionText({"ZORDER BY"});
  if (parser.Accept("ZORDER BY")) {
    const bool bracketed = parser.Accept("(");
    plan.keys = ColumnList(parser, kMaxTypeDepth);
    if (plan.keys.size() > maintain::kMostClusterKeys)
      parser.Reject(fmt::format("the most is {} keys", maintain::kMostClusterKeys));
    if (bracketed) parser.Expect(")");
  }
  return plan;
}

struct Analysis {
  Path path;
  bool scan = true;
  bool all_columns = false;
  std::vector<Path> named;

  Result operator()(Session& session) const {
    const catalog::RelationName name = session.Table(path);
    AuthorizeMaintenance(session, name);
    const table::TablePtr table = OpenTable(session.catalog, session.caller, name);
    RefuseIfProtected(session, name, "ANALYZE");
    const table::SnapshotPtr snapshot = table->Load();
    const std::vector<Field> columns = Columns(snapshot->layout());
    const std::vector<table::DataFile> files = snapshot->LoadFiles({});
    catalog::Statistics statistics;
    for (const table::DataFile& file : files) statistics.bytes += file.size;
    if (scan) {
      const maintain::Analysis found =
          maintain::Analyze(*TakeWorker(session), *snapshot, files, columns);
      maintain::ShareWithEngines(session.catalog.store(), *table, *snapshot, found);
      statistics.rows = found.rows;
      for (size_t i = 0; i < columns.size(); ++i) {
        statistics.columns[catalog::StatisticsKey(snapshot->layout(), columns[i])] =
            found.figures[i];
      }
    }
    StoreStatistics(session.catalog, session.caller, name, statistics);
    return {};
  }

  std::vector<Field> Columns(const table::Layout& layout) const {
    std::vector<Field> columns;
    for (const Path& name : named) columns.push_back(MeasurableColumn(layout, name));
    for (const Field& column : layout.columns.fields) {
      if (all_columns && maintain::CanAnalyze(column.type)) columns.push_back(column);
    }
    return columns;
  }
};

Plan Analyze(Parser& parser) {
  Analysis plan{.path = parser.TableName()};
  parser.Expect("COMPUTE STATISTICS");
  plan.scan = !parser.Accept("NOSCAN");
  plan.all_columns = plan.scan && parser.Accept("FOR ALL COLUMNS");
  if (plan.scan && !plan.all_columns && parser.Accept("FOR COLUMNS")) {
    plan.named = ColumnList(parser, 1);
  }
  return plan;
}

constexpr auto kStatements = std::to_array<Statement>({
    {"OPTIMIZE", Optimize},
    {"ANALYZE TABLE", Analyze},
});

}  // namespace

std::span<const Statement> OptimizeStatements() { return kStatements; }

}  // namespace tarn::sql
