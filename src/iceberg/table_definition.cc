// Turns a table's definition into the commit that creates it, with fresh ids as Java assigns them.
#include <array>
#include <unordered_map>

#include "iceberg/rules.h"
#include "iceberg/table_commit.h"

namespace tarn::iceberg {
namespace {

// Engines show these among a table's properties, but they are not stored there.
constexpr auto kReservedProperties = std::to_array<std::string_view>(
    {"format-version", "uuid", "snapshot-count", "current-snapshot-id", "current-snapshot-summary",
     "current-snapshot-timestamp-ms", "current-schema", "default-partition-spec",
     "default-sort-order"});

class FreshIds {
 public:
  // Numbers the fields of `type`, and then what is beneath each.
  void Assign(Type& type) {
    for (Field& field : type.fields) {
      const auto [entry, is_new] = by_old_id_.emplace(field.id, ++last_id_);
      if (!is_new) entry->second = kRepeated;
      field.id = last_id_;
    }
    for (Field& field : type.fields) Assign(field.type);
  }

  void Translate(int32_t& id, std::string_view user) const {
    const auto found = by_old_id_.find(id);
    Require(found != by_old_id_.end(), "Cannot find source column {} for {}", id, user);
    Require(found->second != kRepeated, "{} names column {}, but several have that id", user, id);
    id = found->second;
  }

 private:
  static constexpr int32_t kRepeated = -1;

  std::unordered_map<int32_t, int32_t> by_old_id_;
  int32_t last_id_ = 0;
};

TableDefinition WithFreshIds(TableDefinition table) {
  FreshIds ids;
  ids.Assign(table.schema.columns);
  for (int32_t& id : table.schema.identifier_field_ids) ids.Translate(id, "an identifier field");
  int32_t partition_id = kFirstPartitionFieldId;
  for (PartitionField& field : table.spec.fields) {
    ids.Translate(field.source_id, "a partition field");
    field.field_id = partition_id++;
  }
  for (SortField& field : table.order.fields) ids.Translate(field.source_id, "a sort field");
  return table;
}

}  // namespace

StringMap StoredProperties(StringMap properties) {
  for (const std::string_view key : kReservedProperties) properties.erase(std::string(key));
  // As in Java: engines fall back to gzip, for the sake of old tables.
  properties.emplace("write.parquet.compression-codec", "zstd");
  return properties;
}

TableMetadata NewTable(const TableDefinition& definition, const Offer& offer, int64_t now_ms) {
  using namespace update;
  TableDefinition table = WithFreshIds(definition);
  const TableCommit commit{
      .updates = {
          UpgradeFormatVersion{
              IntegerProperty(table.properties, "format-version", TableMetadata().format_version)},
          AddSchema{std::move(table.schema)},
          AddSpec{std::move(table.spec)},
          AddSortOrder{std::move(table.order)},
          SetDefaultSortOrder{},
          SetLocation{table.location.value_or(offer.location)},
          SetProperties{StoredProperties(table.properties)},
      }};
  return NewTable(commit, offer, now_ms);
}

}  // namespace tarn::iceberg
