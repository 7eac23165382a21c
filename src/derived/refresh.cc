#include "derived/refresh.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <set>

#include "base/log.h"
#include "base/sleep.h"
#include "base/worker_pool.h"
#include "catalog/definer.h"
#include "derived/refresh_columns.h"
#include "derived/refresh_values.h"
#include "derived/upserts.h"
#include "engine/write.h"
#include "query/term.h"

namespace tarn::derived {
namespace {

using catalog::Securable;
using table::Operation;

constexpr int kMostLostRaces = 20;
constexpr int64_t kBackOffMs = 20;

// It only saves this process from racing itself. The wait may be long, so it can be cancelled.
class Turn {
 public:
  Turn(std::string key, const std::stop_token& stop) : key_(std::move(key)) {
    std::unique_lock lock(Shared().mutex);
    if (!Shared().freed.wait(lock, stop, [&] { return !Shared().taken.contains(key_); })) {
      throw Error(ErrorCode::kUnavailable, "the refresh was cancelled");
    }
    Shared().taken.insert(key_);
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

  ~Turn() {
    const std::scoped_lock lock(Shared().mutex);
    Shared().taken.erase(key_);
    Shared().freed.notify_all();
  }

 private:
  struct Turns {
    std::mutex mutex;
    std::condition_variable_any freed;
    std::set<std::string> taken;
  };

  static Turns& Shared() {
    static Turns turns;
    return turns;
  }

  const std::string key_;
};

RefreshDefinition DefinitionIn(const StringMap& settings, const Securable& object) {
  auto definition = RefreshDefinition::FindIn(settings);
  if (!definition) ThrowMissing(object);
  return *std::move(definition);
}

catalog::Principal DefinerIn(catalog::Catalog& catalog, const StringMap& settings,
                             const Securable& object) {
  const auto definer = catalog.principals().directory().Resolve(
      std::string(Lookup(settings, catalog::kDefinerSetting).value_or("")));
  if (definer && !definer->read_only) return *definer;
  throw Error(ErrorCode::kForbidden, "{} runs on the rights of a principal that {}",
              object.FullName(), definer ? "is pinned read-only" : "no longer exists")
      .WithHint("its owner can check its query, and then take it over with ALTER ... OWNER TO");
}

// Rows that are kept must have been made by the same rules.
void CheckContinues(const RefreshDefinition& before, const RefreshDefinition& now) {
  const auto rules = [](const RefreshDefinition& definition) {
    const Upserts upserts = definition.upserts.value_or(Upserts());
    std::string text = fmt::format("{} {}", upserts.keys, upserts.sequence);
    for (const auto& [column, transform] : definition.table.partition_by) {
      text += fmt::format(" {} {}", column, transform);
    }
    return AsciiLower(text);
  };
  if (rules(before) == rules(now)) return;
  throw Error(ErrorCode::kInvalidArgument,
              "a streaming table that keeps its rows keeps its partitions, KEYS and SEQUENCE BY")
      .WithHint("CREATE OR REPLACE STREAMING TABLE makes it again from its sources");
}

// A refresh sets the properties before it writes its rows.
void PutBack(table::Table& table, const catalog::Caller& caller, const RefreshDefinition& failed,
             const RefreshDefinition& kept) {
  const auto error = Attempt([&] {
    const table::SnapshotPtr head = table.Load();
    const auto edits = Redeclaration(head->layout(), failed.table, kept.table);
    if (!edits.empty()) table.Alter(*head, edits, caller.principal.name);
  });
  if (error) Log(LogLevel::kWarning, "cannot put properties back").With("error", error->what());
}

}  // namespace

struct Refresher::Tally {
  Refreshed Result() const {
    if (commits == 0) return {"skipped: no source has changed"};
    std::string text = fmt::format("{} {} row{}", afresh ? "rebuilt with" : "inserted", inserted,
                                   inserted == 1 ? "" : "s");
    if (updated + deleted > 0) text += fmt::format(", updated {}, deleted {}", updated, deleted);
    return {text, notices};
  }

  int64_t commits = 0;
  bool afresh = false;
  int64_t inserted = 0;
  int64_t updated = 0;
  int64_t deleted = 0;
  std::vector<std::string> notices;
};

// One commit of rows.
class Refresher::Batch {
 public:
  // `base` is null if the table is yet to be created.
  Batch(const Refresher& owner, catalog::Caller& definer, const RefreshDefinition& definition,
        table::Table& table, table::SnapshotPtr base, Tally& tally)
      : owner_(owner),
        catalog_(owner.services_.catalog),
        definer_(definer),
        definition_(definition),
        table_(table),
        base_(std::move(base)),
        tally_(tally) {}

  // Returns whether there is more to take.
  bool Run(const std::function<void(const table::Snapshot&)>& on_draft = nullptr) {
    if (base_) LoadProgress();
    const bool same_epoch = old_.definition.epoch == definition_.epoch;
    afresh_ = !same_epoch || definition_.IsView();
    if (!afresh_) CheckContinues(old_.definition, definition_);
    const Progress nothing;
    Sources sources(catalog_, definer_, definition_, same_epoch ? old_ : nothing,
                    folder_ ? &*folder_ : nullptr);
    query::Services services = ServicesFor(sources);
    query::Query query(services, definer_, Context(sources));
    const bool is_defined_as_before = old_.definition.ToText() == definition_.ToText();
    if (is_defined_as_before && (definition_.query.empty() || !sources.HasNews(query)))
      return false;
    try {
      Write(query, sources, on_draft);
    } catch (const Error&) {
      sources.CheckFilesRemain();
      throw;
    }
    return sources.HasMore();
  }

  // What went wrong may have come of another refresh's tidying up.
  bool WasOvertaken() const {
    catalog_.ledger().changes().CatchUp();  // with another replica's commit to an Iceberg table
    return base_ && ProgressOf(*table_.Load()) != old_.number;
  }

 private:
  void Write(query::Query& query, Sources& sources,
             const std::function<void(const table::Snapshot&)>& on_draft) {
    const bool waits = definition_.query.empty();
    const std::string select = waits ? "" : query.Select(definition_.query);
    CheckNotItself(query);
    const Type given = waits ? Placeholder() : query.columns();
    const Type columns =
        NamedColumns(definition_, definition_.upserts ? UpsertedColumns(given) : given);
    Prepare(TableFor(definition_, columns), sources);
    if (on_draft) on_draft(*base_);

    Progress next = afresh_ ? Progress() : old_;
    next.number = ProgressFolder::NumberAfter(old_.number);
    next.definition = definition_;
    sources.Advance(query, *folder_, next);
    query::Modified modified;
    if (definition_.upserts) {
      const auto* followed = sources.followed();
      const bool is_protected =
          followed != nullptr && catalog_.access().IsProtected(followed->name);
      modified = ApplyUpserts({query, sources, definition_, select, given, is_protected}, *base_,
                              afresh_, *folder_, next);
    } else if (!waits) {
      const table::Layout& layout = base_->layout();
      modified.change.added = engine::WriteFiles(
          query.worker(), layout, Fitted(query, definition_, layout, select, columns));
      modified.inserted = engine::CountRows(modified.change.added);
    }
    CommitRows(std::move(modified), std::move(next));
    catalog_.usage().NoteWrite(definer_, owner_.name_, query.sources());
  }

  void LoadProgress() {
    folder_.emplace(catalog_.store(), base_->layout().location);
    old_.number = ProgressOf(*base_);
    if (auto loaded = folder_->Load(old_.number)) {
      old_ = *std::move(loaded);
      if (old_.definition.generation > definition_.generation) {
        throw Error(ErrorCode::kConflict, "its rows were made by a later definition")
            .WithHint("if the catalog was restored, state it again with CREATE OR REFRESH");
      }
    } else if (!definition_.IsView() &&
               !definition_.epoch.starts_with(fmt::format("{}/", old_.number))) {
      throw Error(ErrorCode::kCorrupt, "the record of the last refresh is gone from {}",
                  folder_->url())
          .WithHint("REFRESH ... FULL makes the table again from its sources");
    }
  }

  query::Services ServicesFor(Sources& sources) const {
    query::Services services = owner_.services_;
    services.protect = [&sources, protect = services.protect](
                           const catalog::Caller& caller, const catalog::RelationName& name,
                           table::SnapshotPtr raw, const std::stop_token& stop) {
      table::SnapshotPtr seen = protect(caller, name, std::move(raw), stop);
      sources.NoteRead(*seen);
      return seen;
    };
    return services;
  }

  query::Context Context(Sources& sources) const {
    return {.catalog = definition_.catalog,
            .schema = definition_.schema,
            .stop = owner_.stop_,
            .limits = {.owner = definer_.principal.id},
            .streams = &sources};
  }

  // A table must have a column.
  Type Placeholder() const {
    Type columns{.kind = TypeKind::kStruct};
    if (definition_.table.columns.empty()) {
      columns.fields.push_back({.name = "_awaiting_flow", .type = {TypeKind::kString}});
    }
    return columns;
  }

  void CheckNotItself(const query::Query& query) const {
    if (std::ranges::count(query.sources(), owner_.name_.Key(), &catalog::RelationName::Key) > 0) {
      query::Invalid("{} is defined by itself", Securable::Of(owner_.name_).FullName());
    }
  }

  // Leaves in base_ the snapshot to commit on, which has room for every column.
  void Prepare(const table::Definition& wanted, const Sources& sources) {
    const bool is_protected = catalog_.access().IsProtected(owner_.name_);
    if (base_ && (!afresh_ || (old_.definition.LayoutText() == definition_.LayoutText() &&
                               KeepsColumns(base_->layout(), wanted, !is_protected)))) {
      operation_ = afresh_ ? Operation::kOverwrite : Operation::kAppend;
      if (!afresh_ && old_.definition.LayoutText() != definition_.LayoutText()) {
        CheckDeclaration(base_->layout(), definition_.table);
      }
      Grow(wanted, sources);
    } else if (base_ && is_protected) {
      throw Error(ErrorCode::kInvalidArgument,
                  "{} has a row filter or a mask, so it must keep its columns and partitions",
                  Securable::Of(owner_.name_).FullName())
          .WithHint("DROP it, and create it again with its policy");
    } else {
      operation_ = Operation::kCreate;
      base_ = table_.Draft(wanted);
      if (!folder_) folder_.emplace(catalog_.store(), base_->layout().location);
    }
    table_.CheckWritable(*base_, operation_);
  }

  void Grow(const table::Definition& wanted, const Sources& sources) {
    std::vector<table::Edit> edits = Additions(base_->layout(), wanted);
    // The types of new columns are settled first. After a crash, further files could suggest
    // others.
    if (!edits.empty() && !afresh_ && !sources.learned().empty()) {
      Progress settled = old_;
      settled.number = ProgressFolder::NumberAfter(old_.number);
      for (const auto& [key, learned] : sources.learned()) settled.learned[key] = learned;
      Commit({.operation = Operation::kAppend}, std::move(settled));
    }
    std::ranges::move(Redeclaration(base_->layout(), old_.definition.table, definition_.table),
                      std::back_inserter(edits));
    if (!edits.empty()) Take(table_.Alter(*base_, edits, definer_.principal.name));
  }

  void CommitRows(query::Modified modified, Progress next) {
    table::Change& change = modified.change;
    const bool merges = !change.removed.empty() || !change.marked.empty();
    change.operation = merges ? Operation::kMerge : operation_;
    if (operation_ == Operation::kOverwrite) change.removed = base_->LoadFiles({});
    next.refreshed_ms = catalog_.clock().NowMs();
    Commit(std::move(change), std::move(next));
    ++tally_.commits;
    tally_.afresh |= afresh_ && operation_ != Operation::kAppend;
    tally_.inserted += modified.inserted;
    tally_.updated += modified.updated;
    tally_.deleted += modified.deleted;
    if (const auto error = Attempt([&] { folder_->Tidy(old_); })) {
      Log(LogLevel::kWarning, "cannot delete old records of refreshes")
          .With("error", error->what());
    }
  }

  void Commit(table::Change change, Progress next) {
    folder_->Save(next);
    change.user = definer_.principal.name;
    change.progress = {old_.number, next.number};
    if (change.operation == Operation::kAppend) change.history_name = "STREAMING UPDATE";
    Take(engine::CommitFiles(catalog_.store(), table_, *base_, change));
    old_ = std::move(next);
  }

  void Take(table::Committed committed) {
    base_ = std::move(committed.snapshot);
    std::ranges::move(committed.notices, std::back_inserter(tally_.notices));
  }

  const Refresher& owner_;
  catalog::Catalog& catalog_;
  catalog::Caller& definer_;
  const RefreshDefinition& definition_;
  table::Table& table_;
  table::SnapshotPtr base_;
  Tally& tally_;
  std::optional<ProgressFolder> folder_;
  Progress old_;
  bool afresh_ = false;
  Operation operation_ = Operation::kAppend;
};

void Refresher::Drain(Tally& tally) {
  catalog::Catalog& catalog = services_.catalog;
  const Securable object = Securable::Of(name_);
  for (int lost = 0;;) {
    const Turn turn(object.Key(), stop_);
    catalog.ledger().changes().CatchUp();
    // The table is opened between two looks at its definition, as its name may pass to another.
    const StringMap settings = catalog.grants().Get(object).settings;
    const RefreshDefinition definition = DefinitionIn(settings, object);
    catalog::Caller definer{DefinerIn(catalog, settings, object), origin_};
    const table::TablePtr table = OpenTable(catalog, definer, name_);
    Batch batch(*this, definer, definition, *table, table->Load(), tally);
    try {
      if (DefinitionIn(catalog.grants().Get(object).settings, object).epoch != definition.epoch) {
        throw Error(ErrorCode::kConflict, "{} has just been redefined", object.FullName());
      }
      if (!batch.Run()) return;
      lost = 0;
    } catch (const Error& error) {
      if (stop_.stop_requested() || ++lost == kMostLostRaces) throw;
      if (error.code() != ErrorCode::kConflict && !batch.WasOvertaken()) throw;
      SleepUnlessStopped(std::chrono::milliseconds(RandomId() % (kBackOffMs * lost)), stop_);
    }
  }
}

Refreshed Refresher::Refresh() {
  Tally tally;
  Drain(tally);
  return tally.Result();
}

Refreshed Refresher::Create(catalog::Caller& caller, const Creation& creation) {
  RefreshDefinition definition = creation.definition;
  definition.epoch = RandomUuid();
  StringMap own{{std::string(catalog::kDefinerSetting), caller.principal.id}};
  definition.StoreIn(own);
  catalog::NewTable placed = creation.table;
  placed.format = definition.format;
  placed.settings = [&](StringMap& settings) {
    settings.insert(own.begin(), own.end());
    creation.table.settings(settings);
  };
  Tally tally;
  const table::TablePtr table = OpenNewTable(services_.catalog, caller, name_, placed);
  const bool has_more =
      Batch(*this, caller, definition, *table, nullptr, tally).Run(creation.on_draft);
  tally.afresh = false;
  creation.created();
  if (has_more) Drain(tally);
  return tally.Result();
}

int64_t Refresher::CommittedGeneration(catalog::Caller& caller) const {
  services_.catalog.ledger().changes().CatchUp();
  const table::SnapshotPtr head = OpenTable(services_.catalog, caller, name_)->Load();
  const auto progress =
      ProgressFolder(services_.catalog.store(), head->layout().location).Load(ProgressOf(*head));
  return progress ? progress->definition.generation : 0;
}

// The definition changes first, so that any refresh that follows makes the same rows, and one that
// is in flight cannot add its own to them.
Refreshed Refresher::Redefine(catalog::Caller& caller,
                              const std::function<void(RefreshDefinition&)>& edit,
                              bool takes_over) {
  catalog::Grants& grants = services_.catalog.grants();
  const Securable object = Securable::Of(name_);
  const std::string definer_key(catalog::kDefinerSetting);
  const int64_t number = ProgressOf(*OpenTable(services_.catalog, caller, name_)->Load());
  const int64_t committed = CommittedGeneration(caller);
  RefreshDefinition before;
  RefreshDefinition after;
  std::string definer_id;
  grants.EditSettings(caller, object, [&](StringMap& settings) {
    after = before = DefinitionIn(settings, object);
    edit(after);
    // An epoch names the progress that it means to discard, which then need not be readable.
    if (after.epoch.empty()) after.epoch = fmt::format("{}/{}", number, RandomUuid());
    // The table is ahead of a catalog that was restored from a backup.
    if (after.ToText() != before.ToText() || committed > before.generation) {
      after.generation = std::max(before.generation, committed) + 1;
    }
    after.StoreIn(settings);
    definer_id = settings[definer_key];
    if (takes_over) settings[definer_key] = caller.principal.id;
  });
  try {
    return Refresh();
  } catch (const Error&) {
    const bool differs = after.generation != before.generation;
    if (differs ? CommittedGeneration(caller) >= after.generation
                : !takes_over || definer_id == caller.principal.id) {
      throw;
    }
    bool stands = false;
    grants.EditSettings(caller, object, [&](StringMap& settings) {
      stands = DefinitionIn(settings, object).ToText() == after.ToText();
      if (!stands) return;
      if (differs) before.generation = after.generation + 1;
      before.StoreIn(settings);
      settings[definer_key] = definer_id;
    });
    if (stands) PutBack(*OpenTable(services_.catalog, caller, name_), caller, after, before);
    throw;
  }
}

}  // namespace tarn::derived
