#include <algorithm>
#include <mutex>
#include <optional>

#include "base/parallel.h"
#include "cli/progress_bar.h"
#include "cli/publishing.h"
#include "cli/report.h"
#include "cli/verbs.h"
#include "delta/discovery.h"

namespace tarn::cli {
namespace {

// What a sync would do with one table: it has a publication or a refusal.
struct Row {
  std::string table;
  std::optional<publish::Publication> publication;
  std::optional<Error> refusal;
};

// Beneath a folder, each table's output has the same place under --output as the table has there.
Row CheckTable(ObjectStore& store, publish::Options options, const std::string& table) {
  if (!options.output.empty()) options.output += table.substr(options.table.size());
  options.table = table;
  try {
    publish::Publication publication = publish::Preview(store, SystemClock(), std::move(options));
    // The metadata of thousands of tables would add up, and only its version is shown.
    publication.metadata = {.format_version = publication.metadata.format_version};
    return {.table = table, .publication = std::move(publication)};
  } catch (const Error& error) {
    return {.table = table, .refusal = error};
  }
}

std::vector<Row> CheckTables(publish::Options options) {
  const std::unique_ptr<ObjectStore> store = OpenStorage();
  const delta::Finds finds = delta::FindTables(*store, options.table);
  const std::vector<std::string>& tables = finds.tables;
  if (tables.empty() && finds.unreadable.empty()) {
    throw Error(ErrorCode::kNotFound, "there is no Delta table at or beneath {}", options.table)
        .WithHint("give a folder that holds _delta_log, or one above it");
  }
  ProgressBar bar;
  if (tables.size() == 1) {
    options.on_progress = [&](const publish::Progress& progress) {
      bar.Show(progress.activity, progress.done, progress.total);
    };
  }
  std::vector<Row> rows(tables.size());
  std::mutex mutex;
  int64_t done = 0;
  ParallelFor(tables.size(), 2 * CoreCount(), [&](size_t i, size_t) {
    rows[i] = CheckTable(*store, options, tables[i]);
    const std::scoped_lock lock(mutex);
    bar.Show("checking tables", ++done, std::ssize(tables));
  });
  for (const auto& [url, error] : finds.unreadable)
    rows.push_back({.table = url, .refusal = error});
  return rows;
}

void PrintJson(const std::vector<Row>& rows) {
  JsonWriter json;
  json.BeginArray();
  for (const Row& row : rows) {
    json.BeginObject().Member("table", row.table);
    json.Member("outcome", row.refusal ? "refuse" : "publish");
    if (row.refusal) json.Member("error", row.refusal->what());
    if (row.publication) WriteMembers(*row.publication, json);
    json.EndObject();
  }
  fmt::print("{}\n", json.EndArray().Take());
}

void PrintText(const std::vector<Row>& rows) {
  constexpr std::string_view kLine = "{:<7}  {:>7}  {:>6}  {:>9}  {:>10}  {:>8}  {}\n";
  fmt::print(kLine, "OUTCOME", "VERSION", "FORMAT", "FILES", "COPIES", "WARNINGS", "TABLE");
  for (const Row& row : rows) {
    if (const auto& found = row.publication) {
      fmt::print(kLine, "publish", found->delta_version, found->metadata.format_version,
                 found->data_files,
                 found->copied_files == 0 ? "none" : FormatByteSize(found->copied_bytes),
                 found->warnings.size(), Printable(row.table));
    } else {
      fmt::print(kLine, "refuse", "-", "-", "-", "-", "-", Printable(row.table));
    }
  }
  for (const Row& row : rows) {
    if (row.refusal) {
      fmt::print("\n{}\n  refused: {}\n", Printable(row.table), Printable(row.refusal->what()));
    }
    if (!row.publication || row.publication->warnings.empty()) continue;
    fmt::print("\n{}\n", Printable(row.table));
    for (const std::string& text : row.publication->warnings) {
      fmt::print("  warning: {}\n", Printable(text));
    }
  }
}

int Run(const Arguments& arguments) {
  const std::vector<Row> rows = CheckTables(PublishingOptions(arguments));
  arguments.Has("--json") ? PrintJson(rows) : PrintText(rows);
  return std::ranges::any_of(rows, [](const Row& row) { return row.refusal.has_value(); }) ? 1 : 0;
}

}  // namespace

Verb CheckVerb() {
  return {
      .name = "check",
      .summary = "Say what publishing would do, refuse or warn of, and write nothing",
      .options = WithPublishingOptions(
          {{"TABLE", "", "A Delta table, or a folder with Delta tables anywhere beneath it"}}),
      .examples = {"tarn check /data/sales/orders", "tarn check s3://lake --json"},
      .run = Run,
  };
}

}  // namespace tarn::cli
