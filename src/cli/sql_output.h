// A statement's result as text, a part at a time.
#pragma once
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sql/result.h"

namespace tarn::cli {

// Row after row. Nullopt is NULL.
using Cells = std::span<const std::optional<std::string_view>>;

// Each call returns the text to show next. A result is Begin, then Add once or more, then End.
class Printer {
 public:
  virtual ~Printer() = default;

  virtual std::string Begin(const std::vector<sql::Column>& columns) = 0;
  virtual std::string Add(Cells cells) = 0;
  virtual std::string End() = 0;
};

// For people. Control characters are shown as escapes, so that no value can drive the terminal.
std::unique_ptr<Printer> TablePrinter();
// RFC 4180, with a header. NULL is empty, and an empty string is "".
std::unique_ptr<Printer> CsvPrinter();
// An array of objects, in which numbers, booleans, arrays, maps, structs and variants are JSON's
// own.
std::unique_ptr<Printer> JsonPrinter();

// At once, so that a secret which is shown only once outlasts whatever comes next.
void Print(std::string_view text);

}  // namespace tarn::cli
