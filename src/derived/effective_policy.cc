#include "derived/effective_policy.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "avro/binary.h"
#include "base/ids.h"
#include "base/url.h"
#include "catalog/catalog.h"
#include "catalog/functions.h"
#include "catalog/open_table.h"
#include "table/delta_table.h"

namespace tarn::derived {
namespace {

using avro::AppendBytes;
using catalog::RelationName;
using catalog::Securable;

PolicyError ProtectedLookUp(const RelationName& table) {
  return PolicyError(Error(ErrorCode::kForbidden,
                           "a policy cannot look up {}, which has a row filter or a mask itself",
                           Securable::Of(table).FullName())
                         .WithHint("keep the mapping in a table that only its owner may read"));
}

// Every function of the policy, called with nulls.
std::string ProbeOf(catalog::Catalog& catalog, const catalog::Policy& policy) {
  std::vector<std::string> calls;
  for (const catalog::PolicyCall* call : policy.Calls()) {
    const auto function = FindFunction(catalog, call->function);
    if (!function || function->id != call->function_id) {
      throw Error(ErrorCode::kNotFound, "{} has been dropped",
                  Securable::Function(call->function).Text());
    }
    calls.push_back(
        CallText(call->function, std::vector<std::string>(call->arguments.size(), "NULL")));
  }
  return fmt::format("SELECT {}", fmt::join(calls, ", "));
}

void AppendDefinition(const catalog::Function& function, std::string& out) {
  for (const auto& part :
       {function.id, function.returns, function.body, function.catalog, function.schema}) {
    AppendBytes(part, out);
  }
  for (const auto& [name, type] : function.parameters) AppendBytes(name + " " + type, out);
}

// Empty unless it is a view.
std::string ViewVersion(catalog::Catalog& catalog, const RelationName& name) {
  const auto row = catalog.relations().Find(name);
  return row && row->kind == catalog::Kind::kView ? row->metadata_location : "";
}

}  // namespace

catalog::Caller PolicyCaller(catalog::Catalog& catalog) {
  return {.principal = *catalog.principals().directory().Resolve(std::string(catalog::kAdminId)),
          .origin = {.endpoint = "sanitise"}};
}

query::Context PolicyContext(const std::stop_token& stop, const catalog::Principal& reader) {
  return {.stop = stop, .limits = {.owner = reader.id, .awaited = true}, .invoker = reader};
}

std::string CallText(const RelationName& function, const std::vector<std::string>& arguments) {
  return fmt::format("{}({})", Securable::Function(function).FullName(),
                     fmt::join(arguments, ", "));
}

// It holds until a grant, a function, a principal or one of its views changes.
struct EffectivePolicies::Analysis {
  Basis basis;
  std::vector<RelationName> tables;
  std::vector<std::pair<RelationName, std::string>> views;  // with their versions
};

EffectivePolicies::EffectivePolicies(const query::Services& services)
    : services_{services.catalog, services.engine} {
  services_.protect = [&access = services.catalog.access()](
                          const catalog::Caller&, const RelationName& name,
                          table::SnapshotPtr snapshot, const std::stop_token&) {
    if (access.IsProtected(name)) throw ProtectedLookUp(name);
    access.CheckUnprotected(name, NormalizeUrl(snapshot->layout().location));
    return snapshot;
  };
}

std::shared_ptr<const EffectivePolicies::Analysis> EffectivePolicies::Analyse(
    const RelationName& table, const catalog::Policy& policy, const std::stop_token& stop) {
  catalog::Catalog& catalog = services_.catalog;
  catalog::Caller server = PolicyCaller(catalog);
  query::Query query(services_, server, PolicyContext(stop, server.principal));
  query.Select(ProbeOf(catalog, policy));
  const auto analysis = std::make_shared<Analysis>();
  Basis& basis = analysis->basis = {query.dependence(), policy.id};
  basis.dependence.snapshots.clear();
  if (basis.dependence.varies) {
    throw Error(ErrorCode::kUnsupported,
                "its result changes from one moment to the next, and readers get stored copies")
        .WithHint("use current_date() for the time, and no random value or system table");
  }
  for (const auto& [key, function] : basis.dependence.functions)
    AppendDefinition(function, basis.text);
  for (const RelationName& source : query.sources()) {
    if (source.Key() == table.Key()) throw ProtectedLookUp(source);
    if (std::string version = ViewVersion(catalog, source); version.empty()) {
      analysis->tables.push_back(source);
    } else {
      AppendBytes(version, basis.text);
      analysis->views.emplace_back(source, std::move(version));
    }
  }
  return analysis;
}

std::string EffectivePolicies::VersionOf(const RelationName& table) {
  catalog::Catalog& catalog = services_.catalog;
  if (catalog.IsDelta(table)) {
    catalog::Caller server = PolicyCaller(catalog);
    const table::SnapshotPtr snapshot = OpenTable(catalog, server, table)->Load();
    const table::DeltaDetail detail = DescribeDelta(*snapshot);
    return fmt::format("{} {} {}", detail.table_id, snapshot->version().value_or(-1),
                       detail.modified_ms);
  }
  const catalog::ViewPtr view = catalog.tables().Load(table);
  const iceberg::TableMetadata& metadata = view->metadata();
  std::string version = fmt::format("{} {}", metadata.table_uuid, metadata.current_schema_id);
  for (const auto& [name, ref] : metadata.refs)
    version += fmt::format(" {} {}", name, ref.snapshot_id);
  return version;
}

Basis EffectivePolicies::LoadBasis(const RelationName& table, const catalog::Policy& policy,
                                   const std::stop_token& stop) try {
  catalog::Catalog& catalog = services_.catalog;
  const std::pair versions(catalog.grants().version(), catalog.principals().directory().version());
  std::shared_ptr<const Analysis> analysis;
  {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(analysed_at_, versions) != versions) analyses_.clear();
    if (const auto found = analyses_.find(policy.id); found != analyses_.end()) {
      analysis = found->second;
    }
  }
  const auto has_changed = [&](const auto& view) {
    return ViewVersion(catalog, view.first) != view.second;
  };
  if (!analysis || std::ranges::any_of(analysis->views, has_changed)) {
    analysis = Analyse(table, policy, stop);
    const std::scoped_lock lock(mutex_);
    if (analysed_at_ == versions) analyses_[policy.id] = analysis;
  }
  Basis basis = analysis->basis;
  for (const RelationName& source : analysis->tables) AppendBytes(VersionOf(source), basis.text);
  if (basis.dependence.date) basis.text += std::to_string(catalog.clock().NowMs() / kDayMs);
  return basis;
} catch (const Error& error) {
  // Any other failure may quote a mapping table's files.
  constexpr std::array kOfNames = {ErrorCode::kNotFound, ErrorCode::kForbidden,
                                   ErrorCode::kInvalidArgument, ErrorCode::kUnsupported};
  if (std::ranges::count(kOfNames, error.code()) == 0) throw;
  // Not kNotFound, which a client takes to be about the table.
  throw PolicyError(Error(ErrorCode::kForbidden, "the policy of {} cannot be applied: {}",
                          Securable::Of(table).FullName(), error.message())
                        .WithHint(error.hint().empty()
                                      ? "its owner must set the row filter or the mask again"
                                      : error.hint()));
}

std::string EffectivePolicies::KeyOf(const Basis& basis, const catalog::Principal& reader) const {
  const query::Dependence& dependence = basis.dependence;
  std::string text = "sanitised copies 3 " + Fingerprint::Of(basis.text).Hex();
  AppendBytes(dependence.user ? reader.name : "", text);
  if (dependence.every_group || !dependence.groups.empty()) {
    for (const std::string& group : query::GroupsOf(services_.catalog, reader)) {
      if (dependence.every_group || dependence.groups.contains(group)) AppendBytes(group, text);
    }
  }
  return ToHex(catalog::AsBytes(services_.catalog.vault().Sign(text)).substr(0, 16));
}

}  // namespace tarn::derived
