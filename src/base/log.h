// The server's log: one JSON object a line, on stderr.
#pragma once
#include <cstdint>
#include <string_view>

#include "base/json_writer.h"

namespace tarn {

enum class LogLevel : uint8_t { kDebug, kInfo, kWarning, kError, kOff };

// Reads "debug", "info", "warning" or "error". Throws kInvalidArgument.
LogLevel ParseLogLevel(std::string_view text);

// Nothing is logged except while one of these lives. A thread of its own writes the lines, and
// drops the oldest rather than keep a caller waiting.
class Logging {
 public:
  explicit Logging(LogLevel level);
  ~Logging();
  Logging(const Logging&) = delete;
  Logging& operator=(const Logging&) = delete;
};

// One line, written at the end of the statement: Log(LogLevel::kInfo, "started").With("port", 80);
class Log {
 public:
  Log(LogLevel level, std::string_view event);
  ~Log();
  Log(const Log&) = delete;
  Log& operator=(const Log&) = delete;

  template <typename T>
  Log& With(std::string_view key, const T& value) {
    if (wanted_) members_.Member(key, value);
    return *this;
  }

 private:
  LogLevel level_;
  bool wanted_;
  JsonWriter members_;
};

}  // namespace tarn
