#include <algorithm>
#include <array>

#include "base/environment.h"
#include "base/json_writer.h"
#include "cli/importer.h"
#include "cli/report.h"
#include "cli/verbs.h"

namespace tarn::cli {
namespace {

// In the order of ImportReport::Outcome.
constexpr auto kKeys =
    std::to_array<std::string_view>({"imported", "unchanged", "closed", "left_behind"});
constexpr auto kWords =
    std::to_array<std::string_view>({"imported", "unchanged", "closed", "left behind"});

std::string AsJson(const ImportReport& report, bool dry_run) {
  JsonWriter out;
  out.BeginObject().Member("dry_run", dry_run);
  for (size_t i = 0; i < kKeys.size(); ++i) {
    out.Key(kKeys.at(i)).BeginArray();
    for (const auto& [outcome, object, reason] : report.items) {
      if (static_cast<size_t>(outcome) != i) continue;
      out.BeginObject().Member("object", object);
      if (!reason.empty()) out.Member("reason", reason);
      out.EndObject();
    }
    out.EndArray();
  }
  return out.Key("statements").Array(report.statements).EndObject().Take() + '\n';
}

std::string AsText(const ImportReport& report, bool dry_run) {
  std::string text;
  if (dry_run) {
    for (const std::string& statement : report.statements) text += Printable(statement) + ";\n";
  }
  std::string totals;
  for (size_t i = 0; i < kWords.size(); ++i) {
    int64_t count = 0;
    for (const auto& [outcome, object, reason] : report.items) {
      if (static_cast<size_t>(outcome) != i) continue;
      ++count;
      if (outcome == ImportReport::Outcome::kUnchanged) continue;
      text += fmt::format("{:<12} {}{}{}\n", kWords.at(i), Printable(object),
                          reason.empty() ? "" : ": ", Printable(reason));
    }
    totals += fmt::format("{}{} {}", i == 0 ? "" : ", ", count, kWords.at(i));
  }
  return fmt::format("{}{}{}\n", text, totals, dry_run ? " (a dry run: nothing was changed)" : "");
}

int Run(const Arguments& arguments) {
  const auto from = arguments.Find("--from");
  if (!from) {
    throw Error(ErrorCode::kInvalidArgument, "--from is missing")
        .WithHint("give the address of the Unity Catalog to import from");
  }
  const bool dry_run = arguments.Has("--dry-run");
  SqlClient client = SqlClient::FromEnvironment(arguments.Find("--url"));
  ImportSource source(*from, FindVariable({"TARN_SOURCE_TOKEN"}).value_or(""),
                      FindVariable({"SSL_CERT_FILE"}).value_or(""));
  ImportReport report;
  ImportTarget target(client, source, dry_run, report);
  try {
    Import(source, target, arguments.All("--catalog"), report);
  } catch (const Error& error) {
    if (dry_run || report.statements.empty()) throw;
    throw error.In("the import stopped partway, and goes on from there when it is run again");
  }
  Print(arguments.Has("--json") ? AsJson(report, dry_run) : AsText(report, dry_run));
  return 0;
}

}  // namespace

Verb ImportVerb() {
  return {
      .name = "import",
      .summary = "Copy names, locations, owners, comments and grants from a Unity Catalog",
      .options =
          {{"--from", "URL", "The Unity Catalog; its token is in $TARN_SOURCE_TOKEN"},
           {.name = "--catalog", .value = "NAME", .help = "Only this catalog", .repeats = true},
           {"--url", "URL", "The server (default: $TARN_URL); an admin's token is in $TARN_TOKEN"},
           {"--dry-run", "", "Print the statements, and change nothing"},
           {"--json", "", "Print the report as JSON"}},
      .examples = {"tarn import --from https://example.cloud.databricks.com --dry-run",
                   "tarn import --from http://127.0.0.1:8080 --catalog sales --json"},
      .run = Run};
}

}  // namespace tarn::cli
