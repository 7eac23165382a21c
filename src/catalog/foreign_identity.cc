// Each table that has an entry also has a record, under a name that is made of its identity and
// that no user can write. The record gives the table's name; or, while another table has that name,
// it holds the entry itself.
#include "catalog/foreign_identity.h"

#include <algorithm>

#include "base/ids.h"
#include "base/json.h"
#include "base/json_writer.h"
#include "catalog/catalog.h"
#include "catalog/earlier_uses.h"
#include "catalog/policies.h"
#include "catalog/server_caller.h"
#include "metastore/access_queries.h"

namespace tarn::catalog {
namespace {

using metastore::Connection;

constexpr std::string_view kIdentitySetting = "foreign.table";
constexpr std::string_view kKeySetting = "foreign.key";        // of a record
constexpr std::string_view kParkedSetting = "foreign.parked";  // of a record: the entry's settings
// No column has this id, so a policy that names it closes its table.
constexpr int32_t kLostColumn = -1;

Securable RecordOf(const std::string& catalog_name, std::string_view identity) {
  return {SecurableType::kTable, {catalog_name, "\x1d", Fingerprint::Of(identity).Hex()}};
}

std::string SettingIn(const std::optional<StringMap>& settings, std::string_view name) {
  return std::string(settings ? Lookup(*settings, name).value_or("") : "");
}

// Returns true if it has changed the argument. In another table only the name counts. In the same
// one the id does, unless the name has passed to another column: then either could hold the data.
bool Rebind(PolicyArgument& argument, const Type& columns, bool same_table) {
  if (!argument.IsColumn()) return false;
  const auto& fields = columns.fields;
  const auto by_id = std::ranges::find(fields, argument.field_id, &Field::id);
  const auto is_named = [&](const Field& field) {
    return FoldName(field.name) == FoldName(argument.text);
  };
  const auto by_name = std::ranges::find_if(fields, is_named);
  if (!same_table) {
    const bool found = std::ranges::count_if(fields, is_named) == 1;
    argument.field_id = found ? by_name->id : kLostColumn;
    if (found) argument.text = by_name->name;
    return true;
  }
  if (by_id == fields.end() || by_id->name == argument.text) return false;
  if (by_name == fields.end() || by_name == by_id) {
    argument.text = by_id->name;
  } else {
    argument.field_id = kLostColumn;
  }
  return true;
}

// Returns true if it has changed the policy.
bool Rebind(Policy& policy, const TableView& view, bool same_table) {
  const std::string& location = view.footprint().folders.front();
  bool changed = std::exchange(policy.location, location) != location;
  const auto rebind = [&](PolicyCall& call) {
    for (PolicyArgument& argument : call.arguments) {
      changed |= Rebind(argument, view.metadata().CurrentSchema().columns, same_table);
    }
  };
  if (policy.row_filter) rebind(*policy.row_filter);
  std::ranges::for_each(policy.masks, rebind);
  return changed;
}

// The work of one write. It reads the entries again, since another request may have done it.
class Follower {
 public:
  Follower(Connection& db, Grants& grants, Caller& caller, const RelationName& name,
           const TableView& view)
      : db_(db),
        grants_(grants),
        caller_(caller),
        view_(view),
        identity_(IdentityOf(view)),
        table_(Securable::Of(name)),
        record_(RecordOf(name.space.catalog, identity_)) {}

  // `left_key` is a name that the table is known to have left, if any.
  void Run(const std::string& left_key) {
    const std::optional<StringMap> held = Load(table_);
    const std::string before = SettingIn(held, kIdentitySetting);
    if (before == identity_) return Settle(*held, std::nullopt);
    if (!before.empty()) Park(before, *held);
    const std::optional<Policy> of_name = held ? PolicyIn(*held) : std::nullopt;
    const std::optional<StringMap> record = Load(record_);
    const std::string key = SettingIn(record, kKeySetting);
    if (const std::string parked = SettingIn(record, kParkedSetting); !parked.empty()) {
      MoveSecurable(db_, record_.Key(), table_.Key());
      Settle(ParseJson(parked).get<StringMap>(), of_name);
    } else if (!key.empty() && key == left_key) {
      MoveFrom(Securable::OfKey(key), of_name);
    } else {
      StringMap kept = before.empty() ? held.value_or(StringMap()) : StringMap();
      Policy().StoreIn(kept);
      Settle(kept, of_name);
      if (!key.empty()) return;  // it has two names, and the first keeps the record
    }
    if (!before.empty()) MarkEarlierUses(grants_, db_, caller_, table_);
    Store(record_, {{std::string(kKeySetting), table_.Key()}});
  }

 private:
  std::optional<StringMap> Load(const Securable& object) {
    const auto rows = LoadSecurables(db_, object.Key());
    if (rows.empty()) return std::nullopt;
    return ParseJson(rows.front().settings).get<StringMap>();
  }

  void Store(const Securable& object, const StringMap& settings) {
    grants_.EditSettings(db_, caller_, object, [&](StringMap& stored) { stored = settings; });
  }

  // The table that had the name may yet turn up under another.
  void Park(const std::string& identity, const StringMap& settings) {
    caller_.Note("replace", table_.Text(), "its remote has given the name to another table");
    const Securable record = RecordOf(table_.path.front(), identity);
    if (SettingIn(Load(record), kKeySetting) != table_.Key()) {
      return DeleteSecurable(db_, table_.Key());
    }
    MoveSecurable(db_, table_.Key(), record.Key());
    Store(record, {{std::string(kParkedSetting), JsonWriter().Value(settings).Take()}});
  }

  void MoveFrom(const Securable& from, const std::optional<Policy>& of_name) {
    const StringMap settings = Load(from).value_or(StringMap());
    grants_.Renamed(db_, caller_, from, table_);
    Settle(settings, of_name);
    std::optional<Policy> left = PolicyIn(settings);
    if (!left) return;
    left->location = "none";
    StringMap waiting;
    left->StoreIn(waiting);
    Store(from, waiting);
  }

  // The table's own policy comes before that of its name.
  void Settle(StringMap settings, std::optional<Policy> of_name) {
    if (std::optional<Policy> own = PolicyIn(settings)) {
      if (Rebind(*own, view_, /*same_table=*/true)) own->StoreIn(settings);
    } else if (of_name) {
      Rebind(*of_name, view_, /*same_table=*/false);
      of_name->StoreIn(settings);
    }
    settings[std::string(kIdentitySetting)] = identity_;
    Store(table_, settings);
  }

  Connection& db_;
  Grants& grants_;
  Caller& caller_;
  const TableView& view_;
  const std::string& identity_;
  const Securable table_;
  const Securable record_;
};

}  // namespace

const std::string& IdentityOf(const TableView& view) {
  const std::string& uuid = view.metadata().table_uuid;
  return uuid.empty() ? view.metadata().location : uuid;
}

std::string TiedIdentity(const Grants& grants, const Securable& table) {
  return grants.FindSetting(table, kIdentitySetting).value_or("");
}

void FollowTable(Catalog& catalog, const RelationName& name, const TableView& view, bool ties,
                 const std::function<bool(const RelationName&)>& is_also_at) {
  Grants& grants = catalog.grants();
  const Securable table = Securable::Of(name);
  std::string left_key;
  if (TiedIdentity(grants, table) == IdentityOf(view)) {
    std::optional<Policy> policy = FindPolicy(catalog, name);
    if (!policy || !Rebind(*policy, view, /*same_table=*/true)) return;
  } else {
    const Securable record = RecordOf(name.space.catalog, IdentityOf(view));
    left_key = grants.FindSetting(record, kKeySetting).value_or("");
    if (!left_key.empty() && is_also_at(Securable::OfKey(left_key).Name())) left_key.clear();
    if (!ties && left_key.empty() && !grants.FindSetting(record, kParkedSetting) &&
        Grants::Reading(grants).Find(table.Key()) == nullptr) {
      return;
    }
  }
  Caller server = ServerCaller("federation", {.endpoint = "federation"});
  catalog.ledger().Write(server, [&](Connection& db) {
    const Securable its_catalog = Securable::Of(NamespaceName{name.space.catalog});
    if (LoadSecurables(db, its_catalog.Key()).empty()) ThrowMissing(its_catalog);
    Follower(db, grants, server, name, view).Run(left_key);
  });
}

}  // namespace tarn::catalog
