#include "verify/verify.h"

#include "base/json_writer.h"
#include "base/url.h"
#include "cli/report.h"
#include "cli/verbs.h"

namespace tarn::cli {
namespace {

void PrintJson(const verify::Report& report) {
  JsonWriter json;
  json.BeginObject()
      .Member("ok", report.differences.empty())
      .Member("delta_version", report.delta_version)
      .Member("data_files", report.data_files)
      .Member("rows_read", report.rows_read);
  fmt::print("{}\n", json.Key("differences").Array(report.differences).EndObject().Take());
}

void PrintText(const verify::Report& report) {
  fmt::print("The Delta and Iceberg views {} at Delta version {} (data files: {}, rows read: {})\n",
             report.differences.empty() ? "agree" : "differ", report.delta_version,
             report.data_files, report.rows_read);
  for (const std::string& difference : report.differences) {
    fmt::print("  {}\n", Printable(difference));
  }
}

int Run(const Arguments& arguments) {
  verify::Options options{.table = arguments.Parse("TABLE", NormalizeUrl),
                          .rows = arguments.Has("--rows")};
  if (arguments.Has("--output")) options.output = arguments.Parse("--output", NormalizeUrl);
  const verify::Report report = verify::Verify(*OpenStorage(), options);
  arguments.Has("--json") ? PrintJson(report) : PrintText(report);
  return report.differences.empty() ? 0 : 1;
}

}  // namespace

Verb VerifyVerb() {
  return {
      .name = "verify",
      .summary = "Check that a Delta table and its Iceberg view agree",
      .options = {{"TABLE", "",
                   "The Delta table: a path, or a file://, s3://, abfss:// or gs:// URL"},
                  {"--output", "URL", "The Iceberg files are here, not in <table>/_iceberg"},
                  {"--rows", "", "Also read every row, and compare checksums and bounds"},
                  {"--json", "", "Print the result as JSON"}},
      .examples = {"tarn verify /data/sales/orders", "tarn verify s3://lake/orders --rows --json"},
      .run = Run,
  };
}

}  // namespace tarn::cli
