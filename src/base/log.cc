#include "base/log.h"

#include <spdlog/async.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <array>
#include <atomic>

#include "base/error.h"

namespace tarn {
namespace {

constexpr size_t kQueuedLines = 2048;
// In the order of LogLevel.
constexpr std::array kLevels = {spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                spdlog::level::err};

std::atomic<LogLevel> threshold = LogLevel::kOff;

}  // namespace

LogLevel ParseLogLevel(std::string_view text) {
  const auto* const found = std::ranges::find(kLevels, spdlog::level::from_str(AsciiLower(text)));
  if (found != kLevels.end()) return static_cast<LogLevel>(found - kLevels.begin());
  throw Error(ErrorCode::kInvalidArgument, "'{}' is not a log level", text)
      .WithHint("use debug, info, warning or error");
}

Logging::Logging(LogLevel level) {
  spdlog::init_thread_pool(kQueuedLines, 1);
  const auto logger = spdlog::create_async_nb<spdlog::sinks::stderr_sink_mt>("tarn");
  logger->set_pattern(R"({"time":"%Y-%m-%dT%T.%eZ","level":"%l",%v})",
                      spdlog::pattern_time_type::utc);
  logger->set_level(spdlog::level::debug);
  spdlog::set_default_logger(logger);
  threshold = level;
}

Logging::~Logging() {
  threshold = LogLevel::kOff;
  spdlog::shutdown();
}

Log::Log(LogLevel level, std::string_view event) : level_(level), wanted_(level >= threshold) {
  With("event", event);
}

Log::~Log() {
  if (wanted_) spdlog::log(kLevels[static_cast<size_t>(level_)], members_.Take());
}

}  // namespace tarn
