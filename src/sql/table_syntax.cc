#include "sql/table_syntax.h"

#include <algorithm>

#include "query/casts.h"
#include "query/query.h"

namespace tarn::sql {

table::ColumnPath ParseColumnPath(Parser& parser) {
  return parser.DottedName(kMaxTypeDepth, "a column's name");
}

const Field* FindColumn(const Type& columns, const table::ColumnPath& path) {
  const Field* field = nullptr;
  for (const std::string& name : path) {
    const std::vector<Field>& fields = (field != nullptr ? field->type : columns).fields;
    const auto found = std::ranges::find_if(fields, [&](const Field& each) {
      return catalog::FoldName(each.name) == catalog::FoldName(name);
    });
    if (found == fields.end()) return nullptr;
    field = &*found;
  }
  return field;
}

table::ColumnDefinition ParseColumn(Parser& parser, std::string name, PolicyClauses* policy) {
  table::ColumnDefinition column = parser.DataType();
  Field& field = column.field;
  table::ColumnRules& rules = column.rules;
  field.name = std::move(name);
  while (true) {
    const bool computed = !rules.default_value.empty() || !rules.generated_as.empty();
    if (!field.required && parser.Accept("NOT NULL")) {
      field.required = true;
    } else if (!field.doc && parser.Accept("COMMENT")) {
      field.doc = parser.String();
    } else if (!computed && parser.Accept("DEFAULT")) {
      rules.default_value =
          parser.ExpressionText({",", "NOT NULL", "COMMENT", "MASK", "FIRST", "AFTER"});
    } else if (!computed && parser.Accept("GENERATED")) {
      const bool always = parser.Accept("ALWAYS AS");
      if (parser.SeesUnlisted(always ? "IDENTITY" : "BY")) {
        throw Error(ErrorCode::kUnsupported, "Tarn does not create identity columns")
            .WithHint("give the values in each INSERT, or use DEFAULT uuid()");
      }
      if (!always) parser.Fail();
      parser.Expect("(");
      rules.generated_as = parser.ExpressionText();
      parser.Expect(")");
    } else if (policy == nullptr || !policy->AcceptMask(parser, field.name)) {
      return column;
    }
  }
}

Clustering Clustering::Parse(Parser& parser) {
  if (parser.Accept("AUTO")) return {.automatic = true};
  if (parser.Accept("NONE")) return {};
  return {.columns = BracketedList(parser, ParseColumnPath)};
}

void Clustering::StoreIn(StringMap& settings) const {
  settings.erase(std::string(kClusterByAuto));
  if (automatic) settings.emplace(kClusterByAuto, "true");
}

namespace {

// What is in the brackets after a transform's name. Its width may come first or last.
table::PartitionTerm ParseTransform(Parser& parser, std::string name) {
  if (name == "bucket" || name == "truncate") {
    const bool width_first = ParseInteger(parser.Peek().text).has_value();
    table::ColumnPath column = width_first ? table::ColumnPath() : ParseColumnPath(parser);
    if (!width_first) parser.Expect(",");
    const int64_t width = parser.Integer();
    if (width_first) parser.Expect(",");
    return {width_first ? ParseColumnPath(parser) : column, fmt::format("{}[{}]", name, width)};
  }
  if (name == "date") name = "day";
  if (name == "date_hour") name = "hour";
  if (name.ends_with('s')) name.pop_back();
  if (name != "year" && name != "month" && name != "day" && name != "hour") {
    parser.Reject("expected years, months, days, hours, bucket or truncate");
  }
  return {ParseColumnPath(parser), std::move(name)};
}

}  // namespace

table::Format ParseFormat(Parser& parser) {
  const std::string name = AsciiLower(parser.Name("DELTA or ICEBERG"));
  if (name == "delta") return table::Format::kDelta;
  if (name == "iceberg") return table::Format::kIceberg;
  throw Error(ErrorCode::kUnsupported, "Tarn has only Delta and Iceberg tables")
      .WithHint("write USING DELTA or USING ICEBERG");
}

// As in Hive, a name with a type also defines that column.
table::PartitionTerm ParsePartitionTerm(Parser& parser, table::Definition& definition) {
  const table::ColumnPath path = ParseColumnPath(parser);
  if (path.size() == 1 && parser.Accept("(")) {
    table::PartitionTerm term = ParseTransform(parser, AsciiLower(path.front()));
    parser.Expect(")");
    return term;
  }
  if (path.size() == 1 && !parser.Sees(",|)")) {
    definition.columns.push_back(ParseColumn(parser, path.front()));
  }
  return {.column = path};
}

void CheckOneArrangement(const table::Definition& definition, const Clustering& clustering) {
  if (!definition.partition_by.empty() &&
      (!definition.cluster_by.empty() || clustering.automatic)) {
    throw Error(ErrorCode::kInvalidArgument, "a table is either partitioned or clustered")
        .WithHint("leave out PARTITIONED BY or CLUSTER BY");
  }
}

void CheckProperties(const StringMap& properties) {
  const auto lag = Lookup(properties, catalog::kMaxLagProperty);
  if (!lag) return;
  if (const auto error = Attempt([&] { catalog::ParseMaxLagMs(*lag); })) {
    throw error->In(catalog::kMaxLagProperty);
  }
}

void CheckStoredExpression(Session& session, std::string_view expression, const Type& columns,
                           const Type* type) {
  query::Query query = session.NewQuery();
  const query::Term value = query.StoredExpression(expression, {{"t", columns}});
  if (type == nullptr) return;
  const query::Term stored = query::Cast(value, *type);
  // Only its value shows that a default such as 'abc' is no number.
  if (columns.fields.empty()) query.worker().QueryText("SELECT " + stored.sql);
}

void CheckColumnRules(Session& session, const table::ColumnDefinition& column,
                      const Type& columns) {
  const auto& [field, rules] = column;
  try {
    if (!rules.default_value.empty()) {
      CheckStoredExpression(session, rules.default_value, {}, &field.type);
    }
    if (!rules.generated_as.empty()) {
      CheckStoredExpression(session, rules.generated_as, columns, &field.type);
    }
  } catch (const Error& error) {
    throw error.In("the column " + catalog::QuoteName(field.name));
  }
}

}  // namespace tarn::sql
