// INSERT, UPDATE, DELETE, MERGE and TRUNCATE. The names in the history are Delta's.
#include <algorithm>
#include <array>

#include "engine/write.h"
#include "sql/write_syntax.h"
#include "sql/write_target.h"

namespace tarn::sql {
namespace {

using query::Modified;
using table::Operation;

Result Counts(std::initializer_list<std::pair<const char*, int64_t>> counts) {
  Result result{.rows = {{}}};
  for (const auto& [name, count] : counts) {
    result.columns.emplace_back(name, ColumnType::kLong);
    result.rows[0].emplace_back(std::to_string(count));
  }
  return result;
}

void NoteMetrics(table::Change& change,
                 std::initializer_list<std::pair<const char*, int64_t>> metrics) {
  for (const auto& [name, count] : metrics) change.metrics[name] = std::to_string(count);
}

void NotePredicate(table::Change& change, const std::string& condition) {
  if (!condition.empty()) change.parameters["predicate"] = condition;
}

void NoteRewrite(Modified& done, const std::string& condition) {
  table::Change& change = done.change;
  NotePredicate(change, condition);
  NoteMetrics(change, {{"numAddedFiles", std::ssize(change.added)},
                       {"numRemovedFiles", std::ssize(change.removed)},
                       {"numDeletionVectorsAdded", std::ssize(change.marked)},
                       {"numAddedChangeFiles", std::ssize(change.change_data)},
                       {"numCopiedRows", done.copied}});
}

void NoteInsert(Modified& done, const query::Insert& insert) {
  table::Change& change = done.change;
  change.parameters["mode"] = insert.overwrite ? "Overwrite" : "Append";
  NotePredicate(change, insert.replace_where);
  int64_t bytes = 0;
  for (const table::NewFile& file : change.added) bytes += file.size;
  NoteMetrics(change, {{"numFiles", std::ssize(change.added)},
                       {"numOutputRows", engine::CountRows(change.added)},
                       {"numOutputBytes", bytes}});
}

Plan InsertAfter(Parser& parser, const std::string& with) {
  const bool overwrite = parser.Accept("OVERWRITE");
  if (!overwrite) parser.Expect("INTO");
  parser.Accept("TABLE");
  const Path path = parser.TableName();
  const query::Insert insert = ParseInsert(parser, overwrite, with);
  return [=](Session& session) {
    const Operation operation = insert.overwrite ? Operation::kOverwrite : Operation::kAppend;
    const WriteTarget target = OpenTarget(session, path, operation, !insert.replace_where.empty());
    const Modified result =
        CommitModified(session, target, operation, [&](auto& query, auto& base) {
          Modified done = RunInsert(query, {path.back(), base}, insert);
          NoteInsert(done, insert);
          return done;
        });
    return Counts({{"num_affected_rows", result.inserted}, {"num_inserted_rows", result.inserted}});
  };
}

Plan Update(Parser& parser) {
  const NamedTable table = ParseTarget(parser);
  parser.Expect("SET");
  const auto settings = ParseSettings(parser, {",", "WHERE"});
  const std::string condition = ParseWhere(parser);
  return [=](Session& session) {
    const WriteTarget target = OpenTarget(session, table.path, Operation::kUpdate, true);
    const Modified result =
        CommitModified(session, target, Operation::kUpdate, [&](auto& query, auto& base) {
          Modified done = RunUpdate(query, {table.alias, base}, settings, condition);
          NoteRewrite(done, condition);
          NoteMetrics(done.change, {{"numUpdatedRows", done.updated}});
          return done;
        });
    return Counts({{"num_affected_rows", result.updated}});
  };
}

int64_t DeleteRows(Session& session, const NamedTable& table, const std::string& condition,
                   bool truncates) {
  const WriteTarget target = OpenTarget(session, table.path, Operation::kDelete, !truncates);
  return CommitModified(session, target, Operation::kDelete,
                        [&](auto& query, auto& base) {
                          Modified done = RunDelete(query, {table.alias, base}, condition);
                          NoteRewrite(done, condition);
                          NoteMetrics(done.change, {{"numDeletedRows", done.deleted}});
                          if (truncates) done.change.history_name = "TRUNCATE";
                          return done;
                        })
      .deleted;
}

Plan Delete(Parser& parser) {
  const NamedTable table = ParseTarget(parser);
  const std::string condition = ParseWhere(parser);
  return [=](Session& session) {
    return Counts({{"num_affected_rows", DeleteRows(session, table, condition, false)}});
  };
}

Plan Truncate(Parser& parser) {
  const Path path = parser.TableName();
  if (parser.AcceptUnlisted("PARTITION"))
    parser.Reject("to empty a partition, use DELETE FROM ... WHERE");
  return [=](Session& session) {
    DeleteRows(session, {path, path.back()}, "", true);
    return Result{};
  };
}

void NoteMerge(Modified& done, const query::Merge& merge) {
  table::Change& change = done.change;
  NotePredicate(change, merge.condition);
  // Spark's reader of the change data feed goes by the first three.
  NoteMetrics(change, {{"numTargetRowsInserted", done.inserted},
                       {"numTargetRowsUpdated", done.updated},
                       {"numTargetRowsDeleted", done.deleted},
                       {"numTargetRowsCopied", done.copied},
                       {"numTargetFilesAdded", std::ssize(change.added)},
                       {"numTargetFilesRemoved", std::ssize(change.removed)},
                       {"numTargetDeletionVectorsAdded", std::ssize(change.marked)},
                       {"numTargetChangeFilesAdded", std::ssize(change.change_data)}});
}

Plan MergeAfter(Parser& parser, const std::string& with) {
  if (parser.AcceptUnlisted("WITH")) {
    parser.Reject("MERGE does not evolve a schema: use ALTER TABLE ... ADD COLUMNS first");
  }
  parser.Expect("INTO");
  const NamedTable table = ParseTarget(parser);
  const query::Merge merge = ParseMerge(parser, with);
  const bool only_inserts = std::ranges::all_of(merge.clauses, [](const query::Clause& clause) {
    return clause.when == query::Clause::When::kNotMatched;
  });
  return [=](Session& session) {
    const WriteTarget target = OpenTarget(session, table.path, Operation::kMerge, true);
    const Modified result =
        CommitModified(session, target, Operation::kMerge, [&](auto& query, auto& base) {
          if (!only_inserts)
            target.table->CheckWritable(base, Operation::kUpdate);  // if append-only
          Modified done = RunMerge(query, {table.alias, base}, merge);
          NoteMerge(done, merge);
          return done;
        });
    return Counts({{"num_affected_rows", result.updated + result.deleted + result.inserted},
                   {"num_updated_rows", result.updated},
                   {"num_deleted_rows", result.deleted},
                   {"num_inserted_rows", result.inserted}});
  };
}

Plan With(Parser& parser) {
  // A query's own syntax error would be hidden by one that lies further on.
  size_t ahead = 0;
  while (!IsOneOf(parser.Peek(ahead), "INSERT|MERGE")) {
    if (parser.Peek(ahead++).kind == query::Token::Kind::kEnd) parser.Fail();
  }
  const std::string with = "WITH " + parser.QueryText({"INSERT INTO|OVERWRITE", "MERGE INTO"});
  if (parser.AcceptUnlisted("MERGE")) return MergeAfter(parser, with);
  parser.Expect("INSERT");
  return InsertAfter(parser, with);
}

}  // namespace

std::span<const Statement> WriteStatements() {
  static constexpr std::array kStatements{
      Statement{"INSERT", [](Parser& parser) { return InsertAfter(parser, ""); }},
      Statement{"MERGE", [](Parser& parser) { return MergeAfter(parser, ""); }},
      Statement{"WITH", With},
      Statement{"UPDATE", Update},
      Statement{"DELETE FROM", Delete},
      Statement{"TRUNCATE TABLE", Truncate},
      Statement{"REORG", Reorg},
  };
  return kStatements;
}

}  // namespace tarn::sql
