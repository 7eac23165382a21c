// Views as Iceberg stores them, and as Spark reads and writes them.
#pragma once
#include <string>
#include <vector>

#include "iceberg/view_commit.h"
#include "query/translator.h"

namespace tarn::query {

struct ViewText {
  std::string sql;
  // What its short names are relative to. Either may be empty, for the view's own.
  std::string catalog;
  std::vector<std::string> space;
  Type columns;
  // What the query called each column when the view was made. Empty if that is not known.
  std::vector<std::string> query_names;
};

// Throws kUnsupported if it has no text in Spark's dialect.
ViewText TextOf(const iceberg::ViewMetadata& metadata);
iceberg::ViewDefinition DefinitionOf(ViewText view, StringMap properties);

// Gives a query's rows the view's columns, as the tables beneath may have changed since.
Relation Conform(Translator& translator, const Relation& rows, const ViewText& view);

}  // namespace tarn::query
