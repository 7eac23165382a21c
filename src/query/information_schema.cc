// The standard description of a catalog, or in catalog `system` of them all, as far as the caller
// may browse it.
#include <algorithm>
#include <array>
#include <map>

#include "base/long_waits.h"
#include "catalog/foreign.h"
#include "catalog/functions.h"
#include "catalog/listing.h"
#include "catalog/open_table.h"
#include "catalog/policies.h"
#include "catalog/refreshed.h"
#include "catalog/volumes.h"
#include "federation/haste.h"
#include "query/data_type.h"
#include "query/system_scan.h"

namespace tarn::query {
namespace {

using catalog::Action;
using catalog::Kind;
using catalog::ListedRelation;
using catalog::NamespaceName;
using catalog::Securable;
using engine::TextRow;

constexpr size_t kMostRemotesAtOnce = 16;
// A remote whose failures have cost one scan this long is not asked again.
constexpr int64_t kMostLostMs = kSecondMs;

std::vector<NamespaceName> CatalogsOf(const SystemScan& scan) {
  std::vector<NamespaceName> catalogs;
  for (const std::string& name : scan.catalog().catalogs().List()) {
    const bool named =
        scan.catalog_name() == catalog::kSystemCatalog || scan.catalog_name() == name;
    if (named && scan.Wants("table_catalog", name) && scan.Wants("catalog_name", name)) {
      catalogs.push_back({.catalog = name});
    }
  }
  std::erase_if(catalogs, [&](const auto& name) {
    return !scan.Allows(Action::kBrowse, Securable::Of(name));
  });
  return catalogs;
}

bool IsOfAll(const SystemScan& scan) { return scan.catalog_name() == catalog::kSystemCatalog; }

// A remote that fails has no rows in `system`, and hides no other catalog's. Its own catalog's
// information_schema says why.
class Failures {
 public:
  explicit Failures(const SystemScan& scan) : scan_(scan) {}

  // Returns what `load` threw, unless that must end the scan.
  std::optional<Error> Try(const NamespaceName& space, const Task& load) {
    if (!IsForeign(scan_.catalog().grants(), space.catalog)) return Attempt(load);
    auto& [lost_ms, last] = by_catalog_[space.catalog];
    if (lost_ms >= kMostLostMs) return last;
    const int64_t start_ms = SteadyMs();
    auto error = Attempt(load);
    if (!error || error->code() != ErrorCode::kUnavailable) return error;
    lost_ms += SteadyMs() - start_ms;
    if (lost_ms >= kMostLostMs && !IsOfAll(scan_)) throw Error(*error);
    return last = error;
  }

  template <typename List>
  auto Listed(const NamespaceName& space, const List& list) {
    decltype(list()) items;
    const auto error = Try(space, [&] { items = list(); });
    if (!error) return items;
    const bool of_one_schema = !space.levels.empty() && error->code() != ErrorCode::kUnavailable;
    if (!IsForeign(scan_.catalog().grants(), space.catalog) || !(IsOfAll(scan_) || of_one_schema))
      throw Error(*error);
    return items;
  }

 private:
  const SystemScan& scan_;
  std::map<std::string, std::pair<int64_t, std::optional<Error>>> by_catalog_;
};

// By catalog. The remotes are asked together, so that their waits do not add up.
std::vector<std::vector<NamespaceName>> AllSchemasOf(const SystemScan& scan) {
  const std::vector<NamespaceName> catalogs = CatalogsOf(scan);
  std::vector<std::vector<NamespaceName>> schemas(catalogs.size());
  const auto fill = [&](size_t i) {
    const auto list = [&] { return ListSchemas(scan.catalog(), catalogs[i].catalog); };
    schemas[i] = Failures(scan).Listed(catalogs[i], list);
  };
  std::vector<size_t> remotes;
  for (size_t i = 0; i < catalogs.size(); ++i) {
    const bool may_be_left_out =
        IsOfAll(scan) && IsForeign(scan.catalog().grants(), catalogs[i].catalog);
    may_be_left_out ? remotes.push_back(i) : fill(i);
  }
  WaitInParallel(remotes.size(), kMostRemotesAtOnce, [&](size_t i) {
    const federation::Haste haste;
    fill(remotes[i]);
  });
  return schemas;
}

std::vector<NamespaceName> SchemasOf(const SystemScan& scan) {
  std::vector<NamespaceName> schemas;
  for (std::vector<NamespaceName>& of_one : AllSchemasOf(scan)) {
    for (NamespaceName& name : of_one) {
      if (scan.Wants("table_schema", name.Text()) &&
          scan.Allows(Action::kBrowse, Securable::Of(name))) {
        schemas.push_back(std::move(name));
      }
    }
  }
  return schemas;
}

std::vector<ListedRelation> RelationsOf(const SystemScan& scan) {
  std::vector<ListedRelation> relations;
  Failures failures(scan);
  for (const NamespaceName& schema : SchemasOf(scan)) {
    const auto list = [&] { return ListRelations(scan.catalog(), schema); };
    for (ListedRelation& relation : failures.Listed(schema, list)) {
      if (scan.Wants("table_name", relation.name.name) &&
          scan.Allows(Action::kBrowse, Securable::Of(relation.name))) {
        relations.push_back(std::move(relation));
      }
    }
  }
  return relations;
}

// The parts of its name, and then `more`.
TextRow RowOf(const Securable& object, const TextRow& more) {
  const catalog::RelationName name = object.Name();
  TextRow row{name.space.catalog};
  if (!name.space.levels.empty()) row.emplace_back(name.space.Text());
  if (!name.name.empty()) row.emplace_back(name.name);
  row.insert(row.end(), more.begin(), more.end());
  return row;
}

void AddOwned(SystemScan& scan, const Securable& object, TextRow before = {}) {
  const catalog::Grants::Entry entry = scan.catalog().grants().Get(object);
  before.emplace_back(scan.catalog().principals().NameOf(entry.owner_id));
  before.push_back(UnlessEmpty(entry.comment));
  scan.Add(RowOf(object, before));
}

void FillCatalogs(SystemScan& scan) {
  for (const NamespaceName& name : CatalogsOf(scan)) AddOwned(scan, Securable::Of(name));
}

void FillSchemata(SystemScan& scan) {
  for (const NamespaceName& name : SchemasOf(scan)) AddOwned(scan, Securable::Of(name));
}

void FillTables(SystemScan& scan) {
  for (const auto& [name, kind, managed] : RelationsOf(scan)) {
    const bool foreign = IsForeign(scan.catalog().grants(), name.space.catalog);
    const StringMap settings = scan.catalog().grants().Get(Securable::Of(name)).settings;
    const TextRow table{foreign ? "FOREIGN" : catalog::TableType(settings, managed),
                        kind == Kind::kDelta ? "DELTA" : "ICEBERG"};
    AddOwned(scan, Securable::Of(name), kind == Kind::kView ? TextRow{"VIEW", {}} : table);
  }
}

table::Layout LayoutOf(const SystemScan& scan, const ListedRelation& relation) {
  if (relation.kind != Kind::kView) {
    return OpenTable(scan.catalog(), scan.caller(), relation.name)->Load()->layout();
  }
  return {.columns = scan.catalog().views().Load(relation.name).metadata.CurrentSchema().columns};
}

std::optional<int64_t> PartitionIndex(const table::Layout& layout, int32_t id) {
  if (layout.specs.empty()) return std::nullopt;
  const auto& fields = layout.Spec(layout.default_spec_id).fields;
  const auto found = std::ranges::find(fields, id, &iceberg::PartitionField::source_id);
  return found == fields.end() ? std::nullopt : std::optional(found - fields.begin());
}

// As Databricks has it: the type's name without its parameters.
std::string BareType(std::string_view type) {
  if (type == "bigint") return "LONG";
  if (type == "smallint") return "SHORT";
  if (type == "tinyint") return "BYTE";
  std::string bare(type.substr(0, type.find_first_of("(<")));
  std::ranges::transform(bare, bare.begin(), [](unsigned char c) { return std::toupper(c); });
  return bare;
}

void FillColumns(SystemScan& scan) {
  Failures failures(scan);
  for (const ListedRelation& relation : RelationsOf(scan)) {
    table::Layout layout;
    // A table that cannot be opened has no rows here, and hides no other's. DESCRIBE says why.
    if (failures.Try(relation.name.space, [&] { layout = LayoutOf(scan, relation); })) continue;
    for (int64_t position = 0; const Field& field : layout.columns.fields) {
      const table::ColumnRules& rules = layout.column_rules[field.id];
      const std::string type = DataTypeName(field.type, rules.narrow_type);
      scan.Add(RowOf(Securable::Of(relation.name),
                     {field.name, NumberCell(position++), UnlessEmpty(rules.default_value),
                      field.required ? "NO" : "YES", type, BareType(type),
                      NumberCell(PartitionIndex(layout, field.id)), field.doc}));
    }
  }
}

void FillViews(SystemScan& scan) {
  for (const ListedRelation& relation : RelationsOf(scan)) {
    if (relation.kind != Kind::kView) continue;
    iceberg::ViewMetadata view;
    if (Attempt([&] { view = scan.catalog().views().Load(relation.name).metadata; })) continue;
    const auto& texts = view.CurrentVersion().representations;
    scan.Add(RowOf(Securable::Of(relation.name), {texts.empty() ? "" : texts.front().sql}));
  }
}

// As SHOW GRANTS does: all of them for who may inspect the object, and else the caller's own.
void AddPrivileges(SystemScan& scan, const Securable& object) {
  const bool all = scan.Allows(Action::kInspect, object);
  const std::vector<std::string>& own = scan.caller().principal.ids;
  for (Securable level = object;; level = level.Parent()) {
    const catalog::Grants::Entry entry = scan.catalog().grants().Get(level);
    const std::string_view origin = level.type == object.type ? "NONE" : KeywordOf(level.type);
    for (const auto& [id, granted] : entry.granted) {
      if (!all && std::ranges::find(own, id) == own.end()) continue;
      for (const catalog::Privilege privilege : (granted & GrantableOn(object.type)).Members()) {
        std::string name(NameOf(privilege));
        std::ranges::replace(name, ' ', '_');
        scan.Add(
            RowOf(object, {scan.catalog().principals().NameOf(id), name, std::string(origin)}));
      }
    }
    if (level.path.size() == 1) return;
  }
}

template <auto kList>
void FillNamespacePrivileges(SystemScan& scan) {
  for (const NamespaceName& name : kList(scan)) AddPrivileges(scan, Securable::Of(name));
}

void FillTablePrivileges(SystemScan& scan) {
  for (const auto& relation : RelationsOf(scan)) AddPrivileges(scan, Securable::Of(relation.name));
}

void FillRoutines(SystemScan& scan) {
  for (const NamespaceName& parent : CatalogsOf(scan)) {
    for (const catalog::Function& function : ListFunctions(scan.catalog(), parent)) {
      const Securable object = Securable::Function(function.name);
      if (!scan.Allows(Action::kBrowse, object)) continue;
      const bool shown = MaySeeBody(scan.catalog(), scan.caller(), function);
      AddOwned(scan, object,
               {"FUNCTION", function.returns, UnlessEmpty(shown ? function.body : "")});
    }
  }
}

void FillVolumes(SystemScan& scan) {
  for (const NamespaceName& parent : CatalogsOf(scan)) {
    for (const catalog::Volume& volume : ListVolumes(scan.catalog(), parent)) {
      const Securable object = Securable::Volume(volume.name);
      if (!scan.Allows(Action::kBrowse, object)) continue;
      AddOwned(scan, object, {volume.managed ? "MANAGED" : "EXTERNAL", volume.url});
    }
  }
}

void FillVolumePrivileges(SystemScan& scan) {
  for (const NamespaceName& parent : CatalogsOf(scan)) {
    for (const catalog::Volume& volume : ListVolumes(scan.catalog(), parent)) {
      const Securable object = Securable::Volume(volume.name);
      if (scan.Allows(Action::kBrowse, object)) AddPrivileges(scan, object);
    }
  }
}

template <bool kMasks>
void FillPolicies(SystemScan& scan) {
  Failures failures(scan);
  for (const ListedRelation& relation : RelationsOf(scan)) {
    const auto policy = FindPolicy(scan.catalog(), relation.name);
    if (!policy) continue;
    table::Layout layout;  // without it, columns go by the names that they were set under
    failures.Try(relation.name.space, [&] { layout = LayoutOf(scan, relation); });
    const auto add = [&](const catalog::PolicyCall& call, TextRow row) {
      row.emplace_back(Securable::Function(call.function).FullName());
      row.push_back(UnlessEmpty(call.ArgumentsText(layout, kMasks ? 1 : 0)));
      scan.Add(RowOf(Securable::Of(relation.name), row));
    };
    if (kMasks) {
      for (const auto& mask : policy->masks) add(mask, {mask.arguments.front().NameIn(layout)});
    } else if (policy->row_filter) {
      add(*policy->row_filter, {});
    }
  }
}

constexpr auto kTables = std::to_array<SystemTable>({
    {"catalogs", "catalog_name, catalog_owner, comment", FillCatalogs},
    {"schemata", "catalog_name, schema_name, schema_owner, comment", FillSchemata},
    {"tables",
     "table_catalog, table_schema, table_name, table_type, data_source_format, table_owner, "
     "comment",
     FillTables},
    {"columns",
     "table_catalog, table_schema, table_name, column_name, ordinal_position int, column_default, "
     "is_nullable, full_data_type, data_type, partition_index int, comment",
     FillColumns},
    {"views", "table_catalog, table_schema, table_name, view_definition", FillViews},
    {"routines",
     "routine_catalog, routine_schema, routine_name, routine_type, data_type, routine_definition, "
     "routine_owner, comment",
     FillRoutines},
    {"volumes",
     "volume_catalog, volume_schema, volume_name, volume_type, storage_location, volume_owner, "
     "comment",
     FillVolumes},
    {"volume_privileges",
     "volume_catalog, volume_schema, volume_name, grantee, privilege_type, inherited_from",
     FillVolumePrivileges},
    {"row_filters", "table_catalog, table_schema, table_name, filter_name, target_columns",
     FillPolicies<false>},
    {"column_masks",
     "table_catalog, table_schema, table_name, column_name, mask_name, using_columns",
     FillPolicies<true>},
    {"catalog_privileges", "catalog_name, grantee, privilege_type, inherited_from",
     FillNamespacePrivileges<CatalogsOf>},
    {"schema_privileges", "catalog_name, schema_name, grantee, privilege_type, inherited_from",
     FillNamespacePrivileges<SchemasOf>},
    {"table_privileges",
     "table_catalog, table_schema, table_name, grantee, privilege_type, inherited_from",
     FillTablePrivileges},
});

}  // namespace

std::span<const SystemTable> InformationSchema() { return kTables; }

}  // namespace tarn::query
