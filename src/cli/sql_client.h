// One conversation with a server's Statement Execution API.
#pragma once
#include <string>

#include "base/http_client.h"
#include "base/text.h"
#include "query/lexer.h"
#include "sql/result.h"

namespace tarn::cli {

class SqlClient {
 public:
  // `ca_file` may be empty. Throws kInvalidArgument.
  SqlClient(std::string_view url, std::string_view token, std::string ca_file);

  // Waits for the statement to end, and throws its failure. What USE sets lasts.
  sql::Result Execute(const query::Source& source);

 private:
  std::string Send(std::string_view path, std::optional<std::string> body) const;

  HttpRequest base_;
  StringMap session_;
};

}  // namespace tarn::cli
