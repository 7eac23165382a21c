#include <unistd.h>

#include <cstdio>
#include <memory>
#include <system_error>

#include "base/environment.h"
#include "cli/report.h"
#include "cli/sql_client.h"
#include "cli/sql_output.h"
#include "cli/sql_shell.h"
#include "cli/verbs.h"

namespace tarn::cli {
namespace {

using Format = std::unique_ptr<Printer> (*)();

Format ParseFormat(std::string_view name) {
  if (name == "table") return TablePrinter;
  if (name == "csv") return CsvPrinter;
  if (name == "json") return JsonPrinter;
  throw Error(ErrorCode::kInvalidArgument, "there is no format '{}'", name)
      .WithHint("use table, csv or json");
}

std::string ReadScript(const std::string& path) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const std::unique_ptr<FILE, int (*)(FILE*)> opened(
      path == "-" ? nullptr : std::fopen(path.c_str(), "rb"), std::fclose);
  FILE* file = path == "-" ? stdin : opened.get();
  std::string text;
  for (int c = 0; file != nullptr && (c = std::getc(file)) != EOF;) text += static_cast<char>(c);
  if (file == nullptr || std::ferror(file) != 0) {
    throw Error(ErrorCode::kNotFound, "cannot read {}: {}", path,
                std::generic_category().message(errno));
  }
  return text.starts_with(kByteOrderMark) ? text.substr(kByteOrderMark.size()) : text;
}

void Execute(SqlClient& client, const query::Source& source, Printer* printer) {
  try {
    client.Execute(source, printer);
  } catch (const Error& error) {
    const Error shown =
        Error(error.code(), "{}", Printable(error.message())).WithHint(error.hint());
    const bool placed = error.message().starts_with("Syntax error at");
    if (placed || (source.start.line == 1 && source.start.column == 1)) throw Error(shown);
    throw shown.In(fmt::format("line {}, column {}", source.start.line, source.start.column));
  }
}

void RunScript(SqlClient& client, std::string_view text, Format format) {
  query::Script script(text);
  const auto printer = format();
  auto source = script.Next();
  if (!source && format == JsonPrinter) Print("[]\n");
  while (source) {
    const auto next = script.Next();
    Execute(client, *source, next && format == JsonPrinter ? nullptr : printer.get());
    source = next;
  }
}

int Run(const Arguments& arguments) {
  const Format format = arguments.Parse("--format", ParseFormat);
  const auto command = arguments.Find("--command");
  const auto file = arguments.Find("--file");
  if (command && file) throw Error(ErrorCode::kInvalidArgument, "give -c or -f, not both");
  SqlClient client = SqlClient::FromEnvironment(arguments.Find("--url"));
  if (command || file || isatty(STDIN_FILENO) == 0) {
    RunScript(client, command ? *command : ReadScript(file.value_or("-")), format);
    return 0;
  }
  const std::string home = FindVariable({"HOME"}).value_or("");
  RunShell(home.empty() ? "" : home + "/.tarn_history",
           [&](const query::Source& source) { Execute(client, source, format().get()); });
  return 0;
}

}  // namespace

Verb SqlVerb() {
  return {
      .name = "sql",
      .summary = "Run SQL on a server, as the principal whose token is in TARN_TOKEN",
      .options =
          {{"--url", "URL", "The server (default: $TARN_URL, or http://127.0.0.1:8181)"},
           {.name = "--command", .value = "SQL", .help = "Run these statements", .letter = 'c'},
           {.name = "--file", .value = "FILE", .help = "Run the statements in FILE", .letter = 'f'},
           {"--format", "FORMAT", "table, csv or json; json prints only the last result", "table"}},
      .examples = {"tarn sql -c 'SHOW CATALOGS'", "tarn sql -f grants.sql",
                   "tarn sql --format json -c 'USE main.sales; SHOW TABLES'", "tarn sql"},
      .run = Run,
  };
}

}  // namespace tarn::cli
