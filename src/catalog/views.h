// Iceberg views. They are loaded far less often than tables, so none is kept in memory.
#pragma once
#include <string>
#include <string_view>

#include "catalog/relations.h"
#include "iceberg/view_commit.h"

namespace tarn::catalog {

struct StoredView {
  std::string metadata_location;
  iceberg::ViewMetadata metadata;
};

// A view, and the id of the principal on whose rights its query runs. That is its owner, unless
// someone else wrote the query or gave the view away: nobody gets another's rights by that means.
// A view that has no definer runs on its reader's rights.
struct DefinedView {
  iceberg::ViewMetadata metadata;
  std::optional<std::string> definer_id;
};

// Safe to share between threads. Its calls block, and throw NameError for an absent name.
class Views {
 public:
  Views(const Clock& clock, const Grants& grants, Relations& relations, MetadataFiles& files)
      : clock_(clock), grants_(grants), relations_(relations), files_(files) {}

  StoredView Load(const RelationName& name);
  DefinedView LoadDefined(const RelationName& name);
  // A version that the catalog has answered with before. Throws kNotFound if its file is gone.
  StoredView LoadVersion(const std::string& metadata_location);

  StoredView Create(Caller& caller, const RelationName& name,
                    const iceberg::ViewDefinition& definition);
  StoredView Register(Caller& caller, const RelationName& name,
                      const std::string& metadata_location);
  // Throws kConflict if a requirement fails.
  StoredView Commit(Caller& caller, const RelationName& name, const iceberg::ViewCommit& commit);

 private:
  StoredView WriteAndSave(Caller& caller, Draft draft, iceberg::ViewMetadata metadata);
  void Save(Caller& caller, const Draft& draft);

  const Clock& clock_;
  const Grants& grants_;
  Relations& relations_;
  MetadataFiles& files_;
};

}  // namespace tarn::catalog
