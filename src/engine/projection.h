// Expressions that give a table's columns from those of one shape of file.
#pragma once
#include <map>
#include <optional>
#include <string>

#include "engine/stored_files.h"
#include "engine/variants.h"
#include "publish/name_mapping.h"
#include "table/layout.h"

namespace tarn::engine {

// The file's columns are c0, c1 and so on. Everything throws kCorrupt for a stored type that the
// table's cannot be read from.
class Projection {
 public:
  // Gives the expression of a column's identity partition value, by its id, if it has one.
  using Partition = std::function<std::optional<std::string>(const Field& column)>;

  // The references must outlive it. Without `losses`, variants are sealed.
  Projection(const table::Layout& layout, const Shape& shape, Partition partition = {},
             VariantLosses* losses = nullptr);

  // One of the table's top-level columns, or one of row lineage.
  std::string Column(const Field& column);
  // As Column, with those of its variants sealed that can be.
  std::string Moved(const Field& column);
  // A primitive field beneath structs alone. The table may have dropped it.
  std::string Nested(const Field& field);
  // Appends the file's leaf for each of the column's, or -1 for all if it is NULL throughout.
  // Returns false if the values are not simply those of the leaves.
  bool FindLeaves(const Field& column, std::vector<int>& leaves) const;
  // What this shape stores under that id. Throws kCorrupt if nothing.
  Field StoredAs(int32_t id) const;

  // What the expressions so far need of the files' footers.
  const Amendments& amendments() const { return amendments_; }

 private:
  using StoredField = publish::StoredField;

  // A struct's members, by what the table knows them by.
  struct Members {
    std::map<int32_t, size_t> by_id;
    std::map<std::string, size_t> by_name;
    std::map<std::string, size_t> by_lower_case_name;
  };

  void Index(const StoredField& parent, const publish::NameMapping* mapping, int32_t id);
  std::optional<size_t> Find(const StoredField& parent, const Field& field) const;
  std::string Access(const StoredField& parent, const std::string& value, size_t position) const;
  std::optional<std::string> Search(const StoredField& parent, const std::string& value,
                                    const Field& field);

  bool MatchLeaves(const StoredField* stored, const Field& field, std::vector<int>& leaves) const;
  std::string Member(const StoredField& parent, const std::string& value, const Field& field);
  std::string Absent(const Field& field) const;
  std::string Convert(const StoredField& stored, const std::string& value, const Field& field);
  std::string Variant(const StoredField& stored, const std::string& value, const Field& field);
  bool NeedsOnlyCast(const StoredField& stored, const Field& field);
  std::string Leaf(const StoredField& stored, std::string value, const Field& field);

  const table::Layout& layout_;
  const Shape& shape_;
  Partition partition_;
  VariantLosses* losses_;
  bool moving_ = false;
  bool by_id_ = false;
  std::map<const StoredField*, Members> members_;
  Amendments amendments_;
};

}  // namespace tarn::engine
