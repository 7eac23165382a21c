// What `tarn serve` and `tarn demo` share.
#pragma once
#include <functional>
#include <string>

#include "base/log.h"
#include "catalog/settings.h"
#include "cli/verb.h"
#include "engine/engine.h"
#include "server/http_server.h"

namespace tarn::cli {

Option HomeOption(const std::string& default_folder);
Option ListenOption();

// The folder that --home names, as an absolute path.
std::string HomeFolder(const Arguments& arguments);

// Prints the "Listening on" line and then what `more_text` makes of the server's URL, and serves
// until a stop signal comes.
void Serve(catalog::Settings settings, const server::HttpSettings& http, engine::Settings engine,
           LogLevel log_level,
           const std::function<std::string(const std::string& url)>& more_text = {});

}  // namespace tarn::cli
