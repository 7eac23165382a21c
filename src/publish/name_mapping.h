// Iceberg's name mapping, by which readers find columns in files that have no field ids. It is also
// Tarn's record of the ids that it has given out, so within one history nothing leaves it.
#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tarn::publish {

inline constexpr std::string_view kNameMappingProperty = "schema.name-mapping.default";

// Ids that Delta does not choose start here, beyond any that it will.
inline constexpr int32_t kFirstMintedId = 1'000'000'000;
inline constexpr int32_t kFirstReservedId = 2'147'483'447;

class NameMapping {
 public:
  // Stands for the table, as the parent of its top-level columns.
  static constexpr int32_t kRoot = 0;

  // Throws kInvalidArgument.
  static NameMapping Parse(std::string_view json);
  std::string ToJsonText() const;

  std::optional<int32_t> Find(int32_t parent, const std::string& name) const;
  // Prefers the exact name. Delta and DuckDB ignore case, so such names should share an id.
  std::optional<int32_t> FindInAnyCase(int32_t parent, const std::string& name) const;
  bool HasId(int32_t id) const { return fields_.contains(id); }

  // Gives field `id` this name, perhaps beside others. Returns false, and changes nothing, if the
  // name has another id or the id another parent.
  [[nodiscard]] bool Add(int32_t parent, const std::string& name, int32_t id);

  // Unused ids: the next that Delta would choose, and the next of Tarn's own.
  int32_t NextLowId() const { return NextIdIn(1, kFirstMintedId); }
  int32_t NextMintedId() const { return NextIdIn(kFirstMintedId, kFirstReservedId); }

 private:
  using Place = std::pair<int32_t, std::string>;  // a parent's id, and a name beneath it

  struct MappedField {
    int32_t parent = kRoot;
    std::vector<std::string> names;
  };

  int32_t NextIdIn(int32_t first, int32_t end) const;

  std::map<int32_t, MappedField> fields_;
  std::map<Place, int32_t> ids_;
  std::map<Place, int32_t> lower_case_ids_;
};

}  // namespace tarn::publish
