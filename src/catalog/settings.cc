#include "catalog/settings.h"

#include <algorithm>

#include "base/error.h"
#include "base/url.h"

namespace tarn::catalog {
namespace {

bool IsValidName(std::string_view name) {
  const auto forbidden = [](uint8_t c) { return c <= ' ' || c == 0x7f || c == '.' || c == '/'; };
  return !name.empty() && name.size() <= kMaxNameBytes && std::ranges::none_of(name, forbidden);
}

}  // namespace

MountSpec ParseMountSpec(std::string_view text) {
  const std::string_view name = text.substr(0, text.find('='));
  const size_t dot = name.find('.');
  if (name.size() == text.size() || dot == std::string_view::npos) {
    throw Error(ErrorCode::kInvalidArgument, "'{}' is not CATALOG.SCHEMA=URL", text)
        .WithHint("write it like main.sales=s3://bucket/sales");
  }
  for (const std::string_view part : {name.substr(0, dot), name.substr(dot + 1)}) {
    if (IsValidName(part)) continue;
    throw Error(ErrorCode::kInvalidArgument, "'{}' cannot name a catalog or a schema", part)
        .WithHint(fmt::format("use 1 to {} bytes, with no dot, slash or space", kMaxNameBytes));
  }
  return {.catalog = FoldName(name.substr(0, dot)),
          .schema = FoldName(name.substr(dot + 1)),
          .url = NormalizeUrl(text.substr(name.size() + 1))};
}

int64_t ParseMaxLagMs(std::string_view text) {
  if (AsciiLower(Trim(text)) == "none") return kNoMaxLag;
  try {
    return ParseDurationMs(text);
  } catch (const Error& error) {
    throw error.WithHint(error.hint() + ", or none");
  }
}

const MountSpec* FindMountSpec(const Settings& settings, const NamespaceName& name) {
  if (name.levels.empty()) return nullptr;
  const std::string schema = FoldName(name.levels.front());
  const auto found = std::ranges::find_if(settings.mounts, [&](const MountSpec& mount) {
    return mount.catalog == name.catalog && mount.schema == schema;
  });
  return found == settings.mounts.end() ? nullptr : &*found;
}

}  // namespace tarn::catalog
