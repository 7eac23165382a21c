#include "server/console_routes.h"

#include <array>
#include <string_view>
#include <utility>

namespace tarn::server {
namespace {

using std::literals::operator""sv;

// The build lists them here, each with its name.
constexpr auto kFiles = std::to_array<std::pair<std::string_view, std::string_view>>({
#include <console.inc>
});

// The page may reach this server alone, and may not turn text into markup.
constexpr const char* kPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'";

std::string_view TypeOf(std::string_view name) {
  if (name.ends_with(".js")) return "text/javascript; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  return name.ends_with(".svg") ? "image/svg+xml" : "text/html; charset=utf-8";
}

}  // namespace

void AddConsoleRoutes(std::vector<Route>& routes) {
  for (const auto& [name, bytes] : kFiles) {
    Response response = TextResponse(std::string(bytes), TypeOf(name));
    response.headers = {{"Content-Security-Policy", kPolicy},
                        {"X-Content-Type-Options", "nosniff"},
                        {"Referrer-Policy", "no-referrer"},
                        {"Cache-Control", "no-cache"}};
    routes.push_back({"console", "GET", name == "index.html" ? "/" : "/" + std::string(name),
                      [response](Call& call) { call.respond(response); }, /*needs_token=*/false});
  }
}

}  // namespace tarn::server
