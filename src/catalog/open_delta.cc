// A Delta table under the catalog's rules: who may commit to it, its contract, the audit, and what
// a commit means for its publication.
#include <algorithm>
#include <array>

#include "base/log.h"
#include "catalog/open_format.h"
#include "catalog/publishing.h"
#include "delta/log.h"
#include "table/deletion_lock.h"
#include "table/delta_table.h"

namespace tarn::catalog {
namespace {

using table::Committed;
using table::Layout;

// These decide which files need repaired copies.
constexpr auto kCopyProperties = std::to_array<std::string_view>(
    {"delta.columnMapping.mode", "delta.enableIcebergCompatV2", "delta.enableIcebergCompatV3"});

void CheckContract(const MountedTable& entry, const Layout& before, const Layout& after) {
  const Terms terms = entry.terms();
  if (!terms.HasContract()) return;
  if (publish::EnablesIceberg(before.properties) && !publish::EnablesIceberg(after.properties)) {
    throw BreaksContract(entry, "it would no longer be published");
  }
  if (before.columns == after.columns) return;
  if (terms.columns) {
    const std::string loss = FindLoss(ColumnTypes(before.columns), ColumnTypes(after.columns));
    if (!loss.empty()) throw BreaksContract(entry, "its schema may only grow, and " + loss);
  }
  // A view never moves to a newer format unasked, so its lag would grow without end.
  const auto view = entry.Status().publication;
  if (!terms.max_lag_ms || !view || view->metadata.format_version > 2) return;
  VisitFields(after.columns, [&](const Field& field, const std::string& path) {
    if (field.type.kind != TypeKind::kVariant) return;
    throw BreaksContract(entry, fmt::format("Iceberg format 2 cannot hold the variant {}", path));
  });
}

class CatalogedDelta final : public table::Table {
 public:
  CatalogedDelta(Catalog& catalog, Caller& caller, TablePtr entry, bool managed)
      : CatalogedDelta(catalog, caller, entry->relation(), entry->url(), managed) {
    entry_ = std::move(entry);
  }

  CatalogedDelta(Catalog& catalog, Caller& caller, const catalog::Draft& draft)
      : CatalogedDelta(catalog, caller, draft.name, draft.row.metadata_location,
                       !draft.row.managed_folder.empty()) {
    unnamed_ = draft;
  }

  ~CatalogedDelta() override {
    if (unnamed_) catalog_.relations().Unreserve(name_, unnamed_->row.managed_folder);
  }

  table::SnapshotPtr Load(const table::AsOf& as_of) override {
    return Discreetly([&] { return log_->Load(as_of); });
  }

  std::vector<HistoryEntry> LoadHistory(int64_t limit) override {
    return Discreetly([&] { return log_->LoadHistory(limit); });
  }

  table::SnapshotPtr Draft(const table::Definition& definition) override {
    CheckMayCommit();
    table::SnapshotPtr draft = log_->Draft(definition);
    // Before the new rows are written.
    if (entry_ && entry_->terms().HasContract()) {
      CheckContract(*entry_, log_->Load()->layout(), draft->layout());
    }
    return draft;
  }

  void CheckWritable(const table::Snapshot& base, table::Operation operation) override {
    CheckMayCommit();
    log_->CheckWritable(base, operation);
  }

  Committed Commit(const table::Snapshot& base, const table::Change& change) override {
    return Committing([&] { return Discreetly([&] { return log_->Commit(base, change); }); });
  }

  Committed Alter(const table::Snapshot& base, std::span<const table::Edit> edits,
                  std::string_view user) override {
    return Committing([&] { return log_->Alter(base, edits, user); });
  }

  Committed Restore(const table::AsOf& as_of, std::string_view user) override {
    // Before the name's lock, as a vacuum takes them.
    const table::DeletionLock lock(log_->Load()->layout().location);
    return Committing([&] { return log_->Restore(as_of, user); });
  }

 private:
  CatalogedDelta(Catalog& catalog, Caller& caller, RelationName name, const std::string& url,
                 bool managed)
      : catalog_(catalog),
        caller_(caller),
        name_(std::move(name)),
        managed_(managed),
        log_(table::OpenDeltaTable(
            catalog.store(), catalog.clock(), url,
            {.check_path = SharedPaths(catalog, name_),
             .check_commit = std::bind_front(&CatalogedDelta::CheckCommit, this)})) {}

  // What is wrong with a log may be a path or a value in it.
  template <typename Read>
  std::invoke_result_t<Read> Discreetly(const Read& read) const try {
    return read();
  } catch (const Error& error) {
    constexpr std::array kOfContent = {ErrorCode::kCorrupt, ErrorCode::kUnsupported,
                                       ErrorCode::kInvalidArgument};
    const Access& access = catalog_.access();
    const Securable object = Securable::Of(name_);
    if (std::ranges::count(kOfContent, error.code()) == 0 || !access.IsProtected(name_) ||
        access.Allows(caller_, Action::kReadRaw, object)) {
      throw;
    }
    throw Error(error.code(),
                "cannot use the log of {}; the cause is withheld, as it may quote hidden rows",
                object.FullName())
        .WithHint("the table's owner is shown it");
  }

  void CheckMayCommit() const {
    if (!entry_) return;
    if (catalog_.FindMount(name_.space) != nullptr) {
      throw Error(ErrorCode::kForbidden, "{} is read-only: it is mounted", entry_->FullName());
    }
    if (entry_->Status().retired) ThrowMissing(Securable::Of(name_));
    if (!managed_) CheckWritersAreSafe(catalog_, *entry_);
  }

  void CheckCommit(const Layout* before, const Layout& after) {
    catalog_.ledger().metastore().CheckFence();
    if (before != nullptr && !entry_) {
      throw Error(ErrorCode::kConflict, "another writer has just made a table at {}",
                  after.location);
    }
    if (before != nullptr) CheckContract(*entry_, *before, after);
    const bool was_on = before != nullptr && publish::EnablesIceberg(before->properties);
    flips_uniform_ = was_on != publish::EnablesIceberg(after.properties);
    changes_copies_ = before != nullptr && std::ranges::any_of(kCopyProperties, [&](auto key) {
                        return Lookup(before->properties, key) != Lookup(after.properties, key);
                      });
  }

  // The name's lock keeps the table from being dropped, or given a contract, in mid-commit.
  Committed Committing(const std::function<Committed()>& commit) {
    Committed committed;
    {
      const auto lock = catalog_.relations().Lock(name_);
      catalog_.ledger().changes().CatchUp();
      unnamed_ ? catalog_.relations().CheckFree(Kind::kDelta, name_) : CheckMayCommit();
      flips_uniform_ = changes_copies_ = false;
      committed = commit();
      caller_.Note("commit", Securable::Of(name_).Text(),
                   fmt::format("version {}", committed.snapshot->version().value_or(0)));
      unnamed_ ? GiveName() : Record(committed);
    }
    entry_->NoteCommit();
    if (flips_uniform_ || changes_copies_) {
      std::ranges::move(PublishAndReport(catalog_, *entry_), std::back_inserter(committed.notices));
    }
    return committed;
  }

  void GiveName() {
    caller_.receipt_kept = false;
    try {
      catalog_.relations().Save(caller_, {&*unnamed_, 1});
    } catch (const Error& error) {
      // Its data files are about to be deleted, unless the error says that they may be in use.
      if (caller_.receipt_kept || error.code() == ErrorCode::kOutcomeUnknown) {
        throw Error(ErrorCode::kOutcomeUnknown, "{}", error.what());
      }
      catalog_.store().Delete(delta::CommitUrl(unnamed_->row.metadata_location, 0));
      throw;
    }
    unnamed_.reset();
    entry_ = catalog_.relations().delta_tables().Find(name_);
    if (entry_) return;
    throw Error(ErrorCode::kOutcomeUnknown, "{} was created, and at once dropped or renamed",
                Securable::Of(name_).FullName());
  }

  // The commit has landed, so a failure here must not make the statement look safe to repeat.
  void Record(Committed& committed) {
    const auto error = Attempt([&] {
      if (!flips_uniform_) return catalog_.ledger().Write(caller_, [](metastore::Connection&) {});
      ChangeTerms(catalog_, caller_, *entry_, [](Terms& terms) { terms.by_property = true; });
    });
    if (!error) return;
    Log(LogLevel::kError, "cannot follow up a commit")
        .With("table", entry_->FullName())
        .With("error", error->what());
    committed.notices.push_back(fmt::format("the commit was made, but then: {}", error->what()));
  }

  Catalog& catalog_;
  Caller& caller_;
  const RelationName name_;
  const bool managed_;
  const table::TablePtr log_;
  // It has one of these two.
  TablePtr entry_;
  std::optional<catalog::Draft> unnamed_;
  bool flips_uniform_ = false;
  bool changes_copies_ = false;
};

}  // namespace

table::TablePtr OpenDelta(Catalog& catalog, Caller& caller, TablePtr entry, bool managed) {
  return std::make_shared<CatalogedDelta>(catalog, caller, std::move(entry), managed);
}

table::TablePtr OpenNewDelta(Catalog& catalog, Caller& caller, const RelationName& name,
                             const NewTable& table) {
  Draft draft = catalog.relations().ReserveDelta(caller, name, table.location);
  draft.comment = table.comment;
  draft.settings = [more = table.settings](StringMap& settings) {
    Terms{.by_property = true}.Write(settings);
    if (more) more(settings);
  };
  return std::make_shared<CatalogedDelta>(catalog, caller, draft);
}

}  // namespace tarn::catalog
