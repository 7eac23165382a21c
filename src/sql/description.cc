#include "sql/description.h"

#include "catalog/compatibility.h"
#include "catalog/open_table.h"
#include "catalog/publishing.h"
#include "query/data_type.h"
#include "sql/helpers.h"
#include "table/iceberg_snapshot.h"

namespace tarn::sql {
namespace {

// Empty if there is no such field.
std::string PathText(const Type& type, int32_t id) {
  for (const Field& field : type.fields) {
    if (field.id == id) return catalog::QuoteName(field.name);
    const std::string rest = PathText(field.type, id);
    if (!rest.empty()) return catalog::QuoteName(field.name) + '.' + rest;
  }
  return "";
}

}  // namespace

Description Description::Load(Session& session, catalog::Action action,
                              const catalog::RelationName& name) {
  const auto object = catalog::Securable::Of(name);
  Authorize(session, action, object);
  const auto row = session.catalog.relations().Find(name);
  if (row && row->kind == catalog::Kind::kView) {
    throw Error(ErrorCode::kInvalidArgument, "{} is a view, not a table", object.FullName())
        .WithHint("DESCRIBE EXTENDED shows its text");
  }
  Description description{.name = name,
                          .entry = session.catalog.grants().Get(object),
                          .policy = FindPolicy(session.catalog, name),
                          .managed = row && !row->managed_folder.empty(),
                          .delta = FindDelta(session.catalog, name),
                          .table = OpenTable(session.catalog, session.caller, name)};
  description.snapshot = description.table->Load();
  description.restricted =
      description.policy &&
      !session.catalog.access().Allows(session.caller, catalog::Action::kReadRaw, object);
  if (description.restricted) return description;
  description.properties = description.layout().properties;
  if (const auto copy = catalog::Compatibility::Read(description.entry.settings)) {
    for (auto& [key, value] : copy->Properties()) description.properties[key] = value;
  }
  if (description.delta) return description;
  // The first two are shown as clauses of their own.
  description.properties.erase("comment");
  description.properties.erase(std::string(table::kClusterByProperty));
  description.properties["format-version"] =
      std::to_string(session.catalog.tables().Load(name)->metadata().format_version);
  return description;
}

std::vector<std::string> Description::PartitionTerms() const {
  std::vector<std::string> terms;
  for (const iceberg::PartitionField& field : layout().Spec(layout().default_spec_id).fields) {
    const std::string column = PathText(layout().columns, field.source_id);
    const std::string_view transform = field.transform;
    if (column.empty() || transform == "void") continue;
    if (const size_t bracket = transform.find('['); bracket != std::string_view::npos) {
      const std::string_view width = transform.substr(bracket + 1, transform.size() - bracket - 2);
      terms.push_back(fmt::format("{}({}, {})", transform.substr(0, bracket), width, column));
    } else {
      terms.push_back(transform == "identity" ? column : fmt::format("{}s({})", transform, column));
    }
  }
  return terms;
}

std::vector<std::string> Description::ClusteringKeys() const {
  std::vector<std::string> keys;
  for (const int32_t id : layout().cluster_by) keys.push_back(PathText(layout().columns, id));
  return keys;
}

std::string CallText(const table::Layout& layout, const catalog::PolicyCall& call, bool is_mask) {
  const std::string function = catalog::Securable::Function(call.function).FullName();
  const std::string arguments = call.ArgumentsText(layout, is_mask ? 1 : 0);
  if (is_mask && arguments.empty()) return function;
  return fmt::format("{} {} ({})", function, is_mask ? "USING COLUMNS" : "ON", arguments);
}

std::string TypeText(const table::Layout& layout, const Field& column) {
  const auto rules = layout.column_rules.find(column.id);
  return query::DataTypeName(column.type,
                             rules == layout.column_rules.end() ? "" : rules->second.narrow_type);
}

}  // namespace tarn::sql
