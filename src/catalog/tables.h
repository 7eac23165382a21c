// The Iceberg tables that engines write through the catalog, managed and external.
#pragma once
#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "catalog/relations.h"
#include "iceberg/table_commit.h"

namespace tarn::catalog {

inline constexpr size_t kMaxTablesPerCommit = 1000;

struct TableChange {
  RelationName name;
  iceberg::TableCommit commit;
  // If not empty, the change is for this table alone, and not for another that has taken its name.
  std::string relation_id;
  // For a table that the change creates.
  std::string comment;
  Grants::SettingsEdit settings;
};

// Safe to share between threads. All but LoadCached block, and throw NameError for an absent name.
class Tables {
 public:
  Tables(const Context& context, Relations& relations, MetadataFiles& files)
      : context_(context), relations_(relations), files_(files) {}

  // Returns null unless it can answer at once.
  ViewPtr LoadCached(const RelationName& name);
  ViewPtr Load(const RelationName& name);
  // A version that the catalog has answered with before. Throws kNotFound if its file is gone.
  ViewPtr LoadVersion(const std::string& metadata_location);

  ViewPtr Create(Caller& caller, const RelationName& name,
                 const iceberg::TableDefinition& definition);
  // Returns what Create would, and reserves its folder. A commit that asserts creation finishes it.
  ViewPtr Stage(Caller& caller, const RelationName& name,
                const iceberg::TableDefinition& definition);
  ViewPtr Register(Caller& caller, const RelationName& name, std::string_view metadata_location,
                   bool overwrite);
  // Returns the table's last state.
  ViewPtr Unregister(Caller& caller, const RelationName& name);

  // Applies every change or none, and returns the tables' new states. Throws kConflict if a
  // requirement fails.
  std::vector<ViewPtr> Commit(Caller& caller, std::span<const TableChange> changes);

 private:
  // One table's part in a change.
  struct Step {
    StoredTablePtr base;  // null for a new table
    StoredTablePtr next;  // `base`, if nothing changes
    Draft draft;
  };

  // These are called with the name's lock held.
  StoredTablePtr Find(const RelationName& name);
  StoredTablePtr Get(const RelationName& name);
  Step Prepare(Caller& caller, const TableChange& change);
  Step StepTo(Draft draft, iceberg::TableMetadata metadata, StoredTablePtr base) const;
  std::vector<ViewPtr> Save(Caller& caller, const std::vector<Step>& steps);
  void DeleteOldMetadata(const Step& step);

  iceberg::TableMetadata LoadMetadata(std::string_view location);

  const Context& context_;
  Relations& relations_;
  MetadataFiles& files_;
};

}  // namespace tarn::catalog
