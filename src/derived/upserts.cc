#include "derived/upserts.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/url.h"
#include "derived/copy_snapshot.h"
#include "derived/refresh_values.h"
#include "engine/scan.h"
#include "engine/sql_text.h"
#include "engine/write.h"
#include "query/conform.h"
#include "query/merge_keys.h"
#include "query/new_rows.h"
#include "query/quoting.h"
#include "query/store_value.h"

namespace tarn::derived {
namespace {

using engine::QuoteName;
using query::OnChange;
using Texts = std::vector<std::string>;

// The table's columns are c0, c1 and so on, and its keys, as it stores them, are also k0, k1 and so
// on. An event with no sequence says that the source itself has deleted the key.
constexpr std::string_view kEvents = "__tarn_events";
// The event that now stands for each key, where that is a new one.
constexpr std::string_view kWinners = "__tarn_winners";

Texts Numbered(std::string_view prefix, size_t count) {
  Texts names;
  while (names.size() < count) names.push_back(fmt::format("{}{}", prefix, names.size()));
  return names;
}

std::string Listed(const Texts& texts) { return fmt::to_string(fmt::join(texts, ", ")); }

std::string UnionAll(const Texts& selects) {
  return fmt::format("({})", fmt::join(selects, ") UNION ALL ("));
}

void Number(Type& type, int32_t& id) {
  for (Field& field : type.fields) {
    field.id = ++id;
    field.physical_name.clear();
    field.other_json.clear();
    field.required = false;
    Number(field.type, id);
  }
}

bool CanOrder(const Type& type) {
  if (type.kind == TypeKind::kStruct)
    return std::ranges::all_of(type.fields, CanOrder, &Field::type);
  return type.kind != TypeKind::kUnknown && type.kind < TypeKind::kVariant;
}

class Upserter {
 public:
  Upserter(const UpsertBatch& batch, const table::Snapshot& base, const ProgressFolder& folder,
           Progress& next)
      : batch_(batch),
        upserts_(*batch.definition.upserts),
        worker_(batch.query.worker()),
        base_(base),
        layout_(base.layout()),
        folder_(folder),
        next_(next),
        columns_(UpsertedColumns(batch.columns)),
        sequence_(batch.columns.fields[columns_.fields.size()].type) {
    for (const std::string& key : upserts_.keys) keys_.fields.push_back(KeyNamed(key));
    if (!CanOrder(sequence_)) {
      query::Invalid("cannot SEQUENCE BY a value of the type {}", query::TypeText(sequence_));
    }
  }

  query::Modified Run(bool afresh) {
    Gather();
    Choose();
    if (!Any(fmt::format("FROM {}", kWinners))) return {};
    Remember();
    query::RowChanges changes(batch_.query, base_);
    std::string inserted = fmt::format("FROM {} WHERE NOT removes", kWinners);
    if (!afresh) {
      Replace(changes);
      inserted += " AND key NOT IN (SELECT key FROM __tarn_matched)";
    }
    changes.Insert(Conformed(fmt::format("SELECT {} {}", Values(), inserted)));
    return changes.Write();
  }

 private:
  const Field& KeyNamed(const std::string& name) const {
    if (query::FindMember(columns_, name) == nullptr) {
      query::Invalid("the key {} is not among the columns that AUTO CDC keeps", name);
    }
    const Field& key = query::ColumnNamed(layout_, name);
    if (key.type.IsNested() || !CanOrder(key.type) || query::IsFloating(key.type)) {
      throw Error(ErrorCode::kUnsupported, "the key {} has the type {}", name,
                  query::TypeText(key.type))
          .WithHint("make a key of strings, whole numbers, decimals, dates or times");
    }
    return key;
  }

  std::string Values() const { return Listed(Numbered("c", columns_.fields.size())); }
  std::string Keys() const { return Listed(Numbered("k", keys_.fields.size())); }

  bool Any(std::string_view select) const {
    return worker_.QueryText(fmt::format("SELECT EXISTS ({})", select))[0][0] == "true";
  }

  std::string Conformed(const std::string& select, std::string_view carried = "") const {
    return Fitted(batch_.query, batch_.definition, layout_, select, columns_, carried);
  }

  // Adds the keys and their hash to a SELECT of these columns, and of perhaps more.
  std::string Keyed(std::string_view select, const Type& columns, const Texts& more = {}) const {
    Texts names = Numbered("c", columns.fields.size());
    Texts keys;
    Texts parts;
    for (const Field& key : keys_.fields) {
      const Field* given = query::FindMember(columns, key.name);
      const std::string& name = names[given - columns.fields.data()];
      keys.push_back(fmt::format(
          "{} AS k{}", query::StoreValue(layout_, key, name, given->type, true), keys.size()));
      parts.push_back(fmt::format("coalesce(strlen(k{0}::VARCHAR) || ':' || k{0}::VARCHAR, '-')",
                                  parts.size()));
    }
    names.insert(names.end(), more.begin(), more.end());
    return fmt::format(
        "SELECT *, left(sha256({}), 32)::UUID AS key FROM (SELECT *, {} FROM ({}) AS given({}))",
        fmt::join(parts, " || "), Listed(keys), select, Listed(names));
  }

  std::string Events(std::string_view select, size_t step) const {
    return fmt::format("SELECT *, {} AS step FROM ({})", step,
                       Keyed(select, columns_, {"sequence", "deletes"}));
  }

  // The keys in some of the source's rows, as the query sees them.
  std::string KeysIn(table::SnapshotPtr rows) const {
    Texts names;
    for (const Field& key : keys_.fields) names.push_back(query::NameToken(key.name));
    batch_.sources.Substitute(std::move(rows));
    const std::string select =
        batch_.query.Select(fmt::format("SELECT {} FROM {}", Listed(names), upserts_.source));
    return fmt::format("SELECT {}, key FROM ({})", Keys(), Keyed(select, batch_.query.columns()));
  }

  // The keys that a step's equality deletes name, if those are all that it deletes and the query
  // sees the keys as they are stored. That saves reading the rows which they delete.
  std::optional<std::string> NamedKeys(const table::Layout& source, const table::Step& step) const {
    const query::From from = *query::ParseSelect("FROM " + upserts_.source, {}).from;
    if (step.removes_rows || batch_.source_is_protected || !from.stream ||
        !from.column_names.empty()) {
      return std::nullopt;
    }
    Type columns{.kind = TypeKind::kStruct};
    std::vector<int32_t> ids;
    for (const Field& key : keys_.fields) {
      ids.push_back(columns.fields.emplace_back(query::ColumnNamed(source, key.name)).id);
    }
    // A delete holds only in its partition, where the key's row need not be.
    for (const iceberg::PartitionSpec& spec : source.specs) {
      const auto is_key = [&](const auto& field) {
        return std::ranges::count(ids, field.source_id) > 0;
      };
      if (!std::ranges::all_of(spec.fields, is_key)) return std::nullopt;
    }
    std::vector<table::DataFile> files;
    for (const table::EqualityDeletes& deletes : step.equality_deletes) {
      if (!std::ranges::is_permutation(deletes.field_ids, ids)) return std::nullopt;
      files.push_back({.url = deletes.url, .size = deletes.size});
    }
    const auto loose = LooseFiles(CopyLayout(columns, source.data_folder), files);
    return fmt::format("SELECT {}, key FROM ({})", Keys(),
                       Keyed(engine::PrepareScan(worker_, *loose, files), columns));
  }

  // An upsert deletes a key's row and adds another, so only a key that is not added back is gone.
  void GatherGone(const Sources::Followed& source, const table::Step& step, size_t place) {
    const auto named = NamedKeys(source.head->layout(), step);
    worker_.Execute(fmt::format(
        "CREATE OR REPLACE TEMP TABLE __tarn_gone AS SELECT DISTINCT * FROM ({}) WHERE key NOT IN "
        "(SELECT key FROM {} WHERE step = {})",
        named ? *named : KeysIn(Affected(source, step)), kEvents, place));
    // Other deletes may be those of a log's old events, which say nothing of their keys.
    const bool deletes_keys =
        !step.equality_deletes.empty() || source.on_change == OnChange::kPropagate;
    if (!named && Any("FROM __tarn_gone")) {
      // A row that comes later must outrank the delete to undo it, but spares the failure below.
      const table::SnapshotPtr left =
          deletes_keys ? source.table->Load({.version = step.version}) : source.head;
      worker_.Execute(
          fmt::format("DELETE FROM __tarn_gone WHERE key IN (SELECT key FROM ({}))", KeysIn(left)));
    }
    if (!deletes_keys && Any("FROM __tarn_gone")) {
      throw ChangedSource(source.name, step,
                          "WITH (propagateDeletes) deletes the keys that have no row left");
    }
    worker_.Execute(fmt::format(
        "INSERT INTO {} BY NAME SELECT *, false AS deletes, {} AS step FROM __tarn_gone", kEvents,
        place));
  }

  static table::SnapshotPtr Affected(const Sources::Followed& source, const table::Step& step) try {
    return LoadAffected(*source.table, step);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kNotFound) throw;
    throw Error(ErrorCode::kInvalidArgument,
                "the history of {} no longer shows what its version {} deleted",
                catalog::Securable::Of(source.name).FullName(), step.version)
        .WithHint("REFRESH ... FULL starts again from the source as it is now");
  }

  void CheckSequences() const {
    Texts nulls{"sequence IS NULL"};
    for (const Field& part : sequence_.fields) {
      nulls.push_back(fmt::format("sequence.{} IS NULL", QuoteName(part.name)));
    }
    if (!Any(fmt::format("FROM {} WHERE {}", kEvents, fmt::join(nulls, " OR ")))) return;
    throw Error(ErrorCode::kInvalidArgument, "an event has NULL for SEQUENCE BY {}",
                upserts_.sequence)
        .WithHint("leave such events out, as in FROM (SELECT * FROM STREAM source WHERE ...)");
  }

  // Each step is read as its own commit left it, since a later upsert may be an older event.
  void Gather() {
    const Sources::Followed* source = batch_.sources.followed();
    Texts selects{Events(batch_.select, 0)};
    std::vector<size_t> deleting;
    for (size_t place = 0; source != nullptr && place < source->feed.steps.size(); ++place) {
      const table::Step& step = source->feed.steps[place];
      if (!step.OnlyAdds() && source->on_change == OnChange::kSkip) continue;
      if (!step.OnlyAdds()) deleting.push_back(place);
      batch_.sources.Substitute(Subset(source->head, step.added));
      selects.push_back(Events(batch_.query.Select(batch_.definition.query), place));
    }
    worker_.Execute(fmt::format("CREATE TEMP TABLE {} AS {}", kEvents, UnionAll(selects)));
    CheckSequences();
    for (const size_t place : deleting) GatherGone(*source, source->feed.steps[place], place);
    has_gone_ = !deleting.empty();
  }

  table::Layout RunLayout() const {
    Type columns{.kind = TypeKind::kStruct,
                 .fields = {{.name = "key", .type = {TypeKind::kUuid}},
                            {.name = "deletes", .type = {TypeKind::kBoolean}},
                            {.name = "sequence", .type = sequence_}}};
    int32_t id = 0;
    Number(columns, id);
    return CopyLayout(columns, JoinUrl(folder_.url(), std::to_string(next_.number)));
  }

  std::string ScanRuns(const std::vector<derived::Run>& runs) const {
    std::vector<table::DataFile> files;
    for (const derived::Run& run : runs) {
      files.push_back(
          {.url = JoinUrl(folder_.url(), run.name), .size = run.size, .record_count = run.count});
    }
    return engine::PrepareScan(worker_, *LooseFiles(RunLayout(), files), files);
  }

  // Of equal sequences a delete wins, and then the later to arrive. A key that the source deleted
  // takes the highest sequence that it had by then.
  void Choose() const {
    worker_.Execute(fmt::format(
        "CREATE TEMP TABLE {0} AS SELECT e.* REPLACE (w.reached AS sequence), "
        "e.deletes OR e.sequence IS NULL AS removes FROM {1} e JOIN ("
        "FROM (SELECT *, {2} AS reached FROM ("
        "SELECT key, deletes, sequence, step, rowid AS event FROM {1} UNION ALL "
        "SELECT *, -1, -1 FROM ({3}) WHERE key IN (SELECT key FROM {1}))) "
        "QUALIFY row_number() OVER (PARTITION BY key "
        "ORDER BY reached DESC NULLS LAST, deletes DESC, step DESC, event DESC) = 1"
        ") w ON w.event = e.rowid WHERE w.reached IS NOT NULL",
        kWinners, kEvents,
        has_gone_ ? "coalesce(sequence, max(sequence) OVER (PARTITION BY key ORDER BY step))"
                  : "sequence",
        ScanRuns(next_.keys)));
  }

  void Remember() {
    const auto count = worker_.QueryText(fmt::format("SELECT count(*) FROM {}", kWinners));
    const auto merged = TakeRunsToMerge(next_.keys, ParseInteger(count[0][0].value()).value());
    const std::string select = fmt::format(
        "FROM (SELECT key, deletes, sequence FROM {} UNION ALL ({})) QUALIFY row_number() OVER "
        "(PARTITION BY key ORDER BY sequence DESC, deletes DESC) = 1",
        kWinners, ScanRuns(merged));
    for (const table::NewFile& file : engine::WriteFiles(
             worker_, RunLayout(), select, {.file_bytes = int64_t{4} << 30, .order_by = "key"})) {
      next_.keys.push_back(
          {file.url.substr(folder_.url().size() + 1), file.size, file.record_count});
    }
  }

  // True of each of the table's rows that has a winner's key.
  Predicate Filter() const {
    Texts named;
    Texts tests;
    Texts nulls;
    for (const Field& key : keys_.fields) {
      nulls.push_back(fmt::format("k{} IS NULL", named.size()));
      named.push_back(fmt::format("k{} AS {}", named.size(), QuoteName(key.name)));
      tests.push_back(fmt::format("t.{0} = s.{0}", query::NameToken(key.name)));
    }
    if (Any(fmt::format("FROM {} WHERE {}", kWinners, fmt::join(nulls, " OR ")))) return {};
    const std::vector<query::Input> inputs{{"t", layout_.columns}, {"s", keys_}};
    const query::Term on =
        batch_.query.TypedExpression(fmt::to_string(fmt::join(tests, " AND ")), inputs);
    return {.op = Predicate::Op::kAnd,
            .children = KeyFilters(worker_, on, inputs[0], inputs[1],
                                   fmt::format("(SELECT {} FROM {})", Listed(named), kWinners))};
  }

  void Replace(query::RowChanges& changes) const {
    Texts same;
    for (const Field& key : keys_.fields) {
      same.push_back(
          fmt::format("t.{} IS NOT DISTINCT FROM w.k{}", QuoteName(key.name), same.size()));
    }
    changes.Consider(Filter());
    changes.Pick(
        fmt::format("SELECT t.{}, t.{}, w.removes, w.key AS __tarn_key FROM ({}) t JOIN {} w ON {}",
                    engine::kFileColumn, engine::kPositionColumn, changes.Scan(), kWinners,
                    fmt::join(same, " AND ")));
    worker_.Execute(
        fmt::format("CREATE TEMP TABLE __tarn_matched AS SELECT __tarn_key AS key, {} FROM ({})",
                    engine::kRowIdColumn, changes.Picked()));
    changes.Replace(Conformed(
        fmt::format("SELECT {}, {} FROM {} JOIN __tarn_matched USING (key) WHERE NOT removes",
                    Values(), engine::kRowIdColumn, kWinners),
        engine::kRowIdColumn));
  }

  const UpsertBatch& batch_;
  const Upserts& upserts_;
  engine::Worker& worker_;
  const table::Snapshot& base_;
  const table::Layout& layout_;
  const ProgressFolder& folder_;
  Progress& next_;
  const Type columns_;
  const Type sequence_;
  Type keys_{.kind = TypeKind::kStruct};  // as the table has them
  bool has_gone_ = false;
};

}  // namespace

Type UpsertedColumns(Type columns) {
  columns.fields.resize(columns.fields.size() - 2);
  return columns;
}

query::Modified ApplyUpserts(const UpsertBatch& batch, const table::Snapshot& base, bool afresh,
                             const ProgressFolder& folder, Progress& next) {
  return Upserter(batch, base, folder, next).Run(afresh);
}

}  // namespace tarn::derived
