// One conversation with a server's Statement Execution API.
#pragma once
#include <optional>
#include <string>

#include "base/http_client.h"
#include "base/text.h"
#include "cli/sql_output.h"
#include "query/lexer.h"

namespace tarn::cli {

class SqlClient {
 public:
  // `ca_file` may be empty. Throws kInvalidArgument.
  SqlClient(std::string_view url, std::string_view token, std::string ca_file);

  // Takes what is not given from TARN_URL, TARN_TOKEN and SSL_CERT_FILE.
  static SqlClient FromEnvironment(const std::optional<std::string>& url);

  // Waits for the statement to end, and throws its failure. Its rows go to `printer`, unless that
  // is null, a chunk at a time. What USE sets lasts. Meanwhile Ctrl-C cancels it.
  void Execute(const query::Source& source, Printer* printer);

 private:
  std::string Send(std::string_view path, std::optional<std::string> body) const;
  std::string Await(const query::Source& source) const;

  HttpRequest base_;
  StringMap session_;
};

}  // namespace tarn::cli
