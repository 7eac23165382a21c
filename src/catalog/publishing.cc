#include "catalog/publishing.h"

#include "base/url.h"
#include "catalog/await.h"

namespace tarn::catalog {
namespace {

std::string SqlName(const MountedTable& table) {
  return Securable::Of(table.relation()).FullName();
}

// `change` works on the stored terms, which another replica may just have changed.
void StoreTerms(Catalog& catalog, Caller& caller, const MountedTable& table,
                const std::function<void(Terms& terms)>& change) {
  const Terms known = table.terms();
  catalog.grants().EditSettings(caller, Securable::Of(table.relation()), [&](StringMap& settings) {
    if (table.Status().retired) ThrowMissing(Securable::Of(table.relation()));
    Terms terms = Terms::Read(settings);
    // These two move on with the log, before they are stored.
    terms.by_property |= known.by_property;
    if (terms.columns && known.columns && FindLoss(*terms.columns, *known.columns).empty()) {
      terms.columns = known.columns;
    }
    change(terms);
    terms.Write(settings);
  });
}

}  // namespace

TablePtr FindDelta(Catalog& catalog, const RelationName& name) {
  Mount* mount = catalog.FindMount(name.space);
  if (mount == nullptr) return catalog.relations().delta_tables().Find(name);
  return Await<TablePtr>(catalog, [&](const auto& done) { mount->Find(name.name, done); });
}

void ChangeTerms(Catalog& catalog, Caller& caller, MountedTable& table,
                 const std::function<void(Terms& terms)>& change) {
  StoreTerms(catalog, caller, table, change);
  // Where the metastore is shared, the table follows it, and may have later terms by now.
  if (!catalog.ledger().shared()) {
    table.SetTerms(Terms::Read(catalog.grants().Get(Securable::Of(table.relation())).settings));
  }
  table.Settle();
}

void StopPublishing(Catalog& catalog, Caller& caller, MountedTable& table) {
  const auto lock = catalog.relations().Lock(table.relation());
  caller.Note("stop publishing", Securable::Of(table.relation()).Text());
  ChangeTerms(catalog, caller, table, [&](Terms& terms) {
    if (terms.HasContract() && table.Status().published) {
      throw BreaksContract(table, "it would no longer be published");
    }
    terms.by_property = true;
  });
}

void RecordTerms(Catalog& catalog, MountedTable& table) {
  const auto lock = catalog.relations().Lock(table.relation());
  if (table.Status().retired) return;
  Caller server;
  StoreTerms(catalog, server, table, [](Terms&) {});
}

std::vector<std::string> PublishAndReport(Catalog& catalog, MountedTable& table) {
  const auto error =
      Attempt([&] { Await<ViewPtr>(catalog, [&](const auto& done) { table.Load(done); }); });
  if (error) return {fmt::format("Iceberg engines cannot read it yet: {}", error->what())};
  const TableStatus status = table.Status();
  if (!status.published || !status.publication) return {};
  const publish::Publication& view = *status.publication;
  std::vector<std::string> notices = {fmt::format(
      "{} is published as Iceberg format {} at Delta version {}; {} of its {} files need repaired "
      "copies, which take {} bytes",
      SqlName(table), view.metadata.format_version, view.delta_version, view.copied_files,
      view.data_files, view.copied_bytes)};
  notices.insert(notices.end(), view.warnings.begin(), view.warnings.end());
  if (status.failing) notices.push_back("later versions are not published: " + status.error);
  return notices;
}

void CheckWritersAreSafe(Catalog& catalog, const MountedTable& table) {
  if (SplitUrl(table.url()).scheme != "s3" ||
      catalog.grants().FindSetting(Securable::Of(table.relation()), kSafeWritersSetting)) {
    return;
  }
  throw Error(ErrorCode::kUnsupported,
              "cannot commit to {}, an S3 table that Tarn does not manage: a writer that does not "
              "use put-if-absent, such as Spark with its default S3 log store, could overwrite the "
              "commit",
              SqlName(table))
      .WithHint(fmt::format(
          "if every writer uses put-if-absent, or none writes while Tarn does, have its owner run: "
          "ALTER TABLE {0} DECLARE WRITERS SAFE; to publish it as Iceberg with no commit, run: "
          "ALTER TABLE {0} START PUBLISHING",
          SqlName(table)));
}

Error BreaksContract(const MountedTable& table, std::string_view how) {
  return Error(ErrorCode::kInvalidArgument, "this would break the contract of {}: {}",
               SqlName(table), how)
      .WithHint(
          fmt::format("once its readers agree, have its owner run: ALTER TABLE {} DROP CONTRACT",
                      SqlName(table)));
}

}  // namespace tarn::catalog
