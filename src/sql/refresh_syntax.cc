#include "sql/refresh_syntax.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "query/new_rows.h"
#include "query/quoting.h"

namespace tarn::sql {
namespace {

using derived::Schedule;

constexpr int64_t kLongestIntervalMs = 366 * kDayMs;

[[noreturn]] void Refuse(std::string_view what, std::string hint) {
  throw Error(ErrorCode::kUnsupported, "{} is not supported", what).WithHint(std::move(hint));
}

int64_t ParseIntervalMs(Parser& parser) {
  constexpr auto kUnits = std::to_array<std::pair<std::string_view, int64_t>>({
      {"SECOND|SECONDS", kSecondMs},
      {"MINUTE|MINUTES", kMinuteMs},
      {"HOUR|HOURS", kHourMs},
      {"DAY|DAYS", kDayMs},
      {"WEEK|WEEKS", 7 * kDayMs},
  });
  const auto quoted = parser.AcceptString();
  const int64_t count = quoted ? ParseInteger(*quoted).value_or(0) : parser.Integer();
  for (const auto& [words, unit_ms] : kUnits) {
    if (!parser.Accept(words)) continue;
    if (count < 1 || count > kLongestIntervalMs / unit_ms) {
      parser.Reject("an interval is from a second to a year");
    }
    return count * unit_ms;
  }
  parser.Fail();
}

// Its type may be left to the query.
table::ColumnDefinition ParseDeclaredColumn(Parser& parser, PolicyClauses& policy) {
  if (parser.SeesUnlisted("CONSTRAINT") && query::Is(parser.Peek(2), "EXPECT")) {
    Refuse("an expectation", "leave rows out with WHERE, or fail on them with NOT NULL");
  }
  std::string name = parser.Name("a column's name");
  if (!parser.Sees(",|)|COMMENT|MASK")) return ParseColumn(parser, std::move(name), &policy);
  table::ColumnDefinition column{.field = {.name = std::move(name)}};
  column.field.doc = parser.StringAfter("COMMENT");
  policy.AcceptMask(parser, column.field.name);
  return column;
}

// Returns false if none is next.
bool AcceptClause(Parser& parser, RefreshClauses& clauses) {
  table::Definition& table = clauses.definition.table;
  if (!clauses.format && parser.Accept("USING")) {
    clauses.format = ParseFormat(parser);
  } else if (table.partition_by.empty() && parser.Accept("PARTITIONED BY")) {
    table.partition_by =
        BracketedList(parser, [&](Parser&) { return ParsePartitionTerm(parser, table); });
  } else if (table.cluster_by.empty() && parser.Accept("CLUSTER BY")) {
    clauses.clustering = Clustering::Parse(parser);
    table.cluster_by = clauses.clustering.columns;
  } else if (table.properties.empty() && parser.Accept("TBLPROPERTIES")) {
    table.properties = parser.Options();
  } else if (table.comment.empty() && parser.Accept("COMMENT")) {
    table.comment = parser.String();
  } else if (parser.Accept("WITH")) {
    if (!clauses.policy.AcceptRowFilter(parser)) parser.Fail();
  } else if (parser.SeesUnlisted("LOCATION")) {
    Refuse("a LOCATION here", "leave it out: Tarn manages the table's folder");
  } else {
    const bool is_free = clauses.schedule.kind == Schedule::Kind::kManual;
    const auto schedule = is_free ? AcceptSchedule(parser) : std::nullopt;
    if (!schedule) return false;
    clauses.schedule = *schedule;
  }
  return true;
}

std::vector<std::string> ParseNames(Parser& parser) {
  const auto name = [](Parser& in) { return in.Name("a column's name"); };
  return parser.Sees("(") ? BracketedList(parser, name) : CommaList(parser, name);
}

std::string Quoted(std::vector<std::string> names) {
  std::ranges::transform(names, names.begin(), query::NameToken);
  return fmt::to_string(fmt::join(names, ", "));
}

// Several values are compared in turn.
std::string ParseSequence(Parser& parser) {
  const auto values = CommaList(
      parser, [](Parser& in) { return in.ExpressionText({",", "COLUMNS", "STORED", "TRACK"}); });
  return values.size() == 1 ? values[0] : fmt::format("struct({})", fmt::join(values, ", "));
}

std::string ParseKeptColumns(Parser& parser) {
  if (!parser.Accept("COLUMNS")) return "*";
  if (!parser.Accept("*")) return Quoted(ParseNames(parser));
  return parser.Accept("EXCEPT") ? fmt::format("* EXCEPT ({})", Quoted(ParseNames(parser))) : "*";
}

}  // namespace

std::optional<Schedule> AcceptSchedule(Parser& parser) {
  Schedule schedule;
  if (parser.Accept("TRIGGER CONTINUOUS")) {
    schedule.kind = Schedule::Kind::kContinuous;
  } else if (parser.Accept("TRIGGER ON UPDATE")) {
    schedule.kind = Schedule::Kind::kOnUpdate;
    schedule.interval_ms = kMinuteMs;
    if (parser.Accept("AT MOST EVERY INTERVAL")) schedule.interval_ms = ParseIntervalMs(parser);
  } else if (!parser.Accept("SCHEDULE REFRESH") && !parser.Accept("SCHEDULE")) {
    return std::nullopt;
  } else if (parser.Accept("EVERY")) {
    schedule.kind = Schedule::Kind::kEvery;
    schedule.interval_ms = ParseIntervalMs(parser);
  } else {
    parser.Expect("CRON");
    schedule.kind = Schedule::Kind::kCron;
    schedule.cron = Trim(parser.String());
    schedule.zone = parser.StringAfter("AT TIME ZONE").value_or("UTC");
  }
  return schedule;
}

void ParseUpserts(Parser& parser, derived::RefreshDefinition& definition) {
  derived::Upserts& upserts = definition.upserts.emplace();
  const size_t start = parser.Mark();
  parser.Expect("FROM");
  upserts.source = parser.QueryText({"KEYS ("});
  parser.Expect("KEYS");
  upserts.keys = ParseNames(parser);
  if (parser.SeesUnlisted("IGNORE")) Refuse("IGNORE NULL UPDATES", "send whole rows");
  std::string deletes = "false";
  if (parser.Accept("APPLY AS DELETE WHEN")) {
    deletes = parser.ExpressionText({"SEQUENCE BY", "APPLY AS"});
  }
  if (parser.SeesUnlisted("APPLY")) {
    Refuse("APPLY AS TRUNCATE", "empty the source, and then REFRESH ... FULL");
  }
  parser.Expect("SEQUENCE BY");
  upserts.sequence = ParseSequence(parser);
  const std::string columns = ParseKeptColumns(parser);
  if ((parser.Accept("STORED AS SCD TYPE") && parser.Integer() != 1) ||
      parser.SeesUnlisted("TRACK")) {
    Refuse("AUTO CDC of any type but 1", "keep the history in a streaming table of the events");
  }
  definition.body = parser.TextSince(start);
  definition.query = fmt::format("SELECT {}, {} AS __sequence, ({}) IS TRUE AS __deletes FROM {}",
                                 columns, upserts.sequence, deletes, upserts.source);
}

RefreshClauses RefreshClauses::Parse(Parser& parser, std::string_view kind) {
  RefreshClauses clauses{.definition = {.kind = std::string(kind)}};
  derived::RefreshDefinition& definition = clauses.definition;
  if (parser.Sees("(")) {
    definition.table.columns =
        BracketedList(parser, [&](Parser&) { return ParseDeclaredColumn(parser, clauses.policy); });
  }
  while (AcceptClause(parser, clauses)) {
  }
  if (!definition.IsView() && parser.Accept("FLOW AUTO CDC")) {
    ParseUpserts(parser, definition);
  } else if (definition.IsView() || !parser.AtEnd()) {
    parser.Expect("AS");
    definition.body = definition.query = parser.QueryText();
  }
  return clauses;
}

}  // namespace tarn::sql
