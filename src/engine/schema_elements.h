// A Parquet footer's schema, element by element, for the forms that DuckDB reads in its own way.
#pragma once
#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "publish/file_schema.h"

namespace tarn::engine {

// Logical types to add to a footer, by the offset at which each goes.
using Amendments = std::map<size_t, std::string_view>;

std::string Amend(std::string_view footer, const Amendments& amendments);

class SchemaElements {
 public:
  // `schema` is publish::Footer::schema() of a footer that Arrow has accepted.
  explicit SchemaElements(std::string_view schema);

  // True for an old list's element that is a struct of one member. DuckDB gives just the member.
  bool IsUnwrapped(const publish::StoredField& field) const;

  // Spark 4.0 does not mark its variants, and DuckDB decodes only those that are marked.
  void MarkVariant(const publish::StoredField& field, Amendments& amendments) const;
  void UnmarkVariant(const publish::StoredField& field, Amendments& amendments) const;
  // DuckDB keeps nanoseconds only in a timestamp that has no zone.
  void MarkZoneless(const publish::StoredField& field, Amendments& amendments) const;
  // `bytes` is a field in Thrift's long form, and outlives `amendments`.
  void Extend(const publish::StoredField& field, std::string_view bytes,
              Amendments& amendments) const {
    amendments[elements_[Find(field)].end] = bytes;
  }

 private:
  struct Element {
    size_t parent = 0;
    size_t end = 0;  // the offset of its last byte
    int64_t children = 0;
    bool is_repeated = false;
    bool is_list = false;
    size_t logical_type = 0;  // the offset of that field's header, if it has one
  };

  size_t Find(const publish::StoredField& field) const;

  std::vector<Element> elements_;
  std::vector<size_t> leaves_;
};

}  // namespace tarn::engine
