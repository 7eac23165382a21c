#include "storage/key_options.h"

#include <algorithm>

#include "base/error.h"

namespace tarn {

void ReadOptions(std::string_view cloud, const KeyOptions& options,
                 const std::map<std::string_view, std::string*>& fields,
                 std::string_view free_text) {
  for (const auto& [name, value] : options) {
    const auto field = fields.find(name);
    if (field == fields.end()) {
      std::string names;
      for (const auto& known : fields) names += fmt::format(" {}", known.first);
      throw Error(ErrorCode::kInvalidArgument, "{} keys have no option '{}'", cloud, name)
          .WithHint("the options are" + names);
    }
    // The values go into headers, and some into every client's settings.
    const bool has_space = std::ranges::any_of(value, [](uint8_t c) { return c <= ' '; });
    const bool is_url = (value.starts_with("http://") || value.starts_with("https://")) &&
                        value.find_first_of("@?#") == std::string::npos;
    if (value.empty() || (has_space && name != free_text) ||
        (name.ends_with("endpoint") && !is_url)) {
      throw Error(ErrorCode::kInvalidArgument, "the option {} is not well formed", name)
          .WithHint("write no spaces, and an endpoint as https://host:port");
    }
    *field->second = value;
  }
}

void RequireOption(const KeyOptions& options, const char* given, const char* needed) {
  if (!options.contains(given) || options.contains(needed)) return;
  throw Error(ErrorCode::kInvalidArgument, "the option {} needs {} too", given, needed);
}

}  // namespace tarn
