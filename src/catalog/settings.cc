#include "catalog/settings.h"

#include <map>

#include <algorithm>

#include "base/error.h"
#include "base/http_client.h"
#include "base/split.h"
#include "base/url.h"

namespace tarn::catalog {

void CheckCatalogName(std::string_view name) {
  const auto forbidden = [](uint8_t c) { return c <= ' ' || c == 0x7f || c == '.' || c == '/'; };
  if (!name.empty() && name.size() <= kMaxNameBytes && std::ranges::none_of(name, forbidden))
    return;
  throw Error(ErrorCode::kInvalidArgument, "'{:.300}' cannot name a catalog or a mounted schema",
              name)
      .WithHint(fmt::format("use 1 to {} bytes, with no dot, slash or space", kMaxNameBytes));
}

MountSpec ParseMountSpec(std::string_view text) {
  const std::string_view name = text.substr(0, text.find('='));
  const size_t dot = name.find('.');
  if (name.size() == text.size() || dot == std::string_view::npos) {
    throw Error(ErrorCode::kInvalidArgument, "'{}' is not CATALOG.SCHEMA=URL", text)
        .WithHint("write it like main.sales=s3://bucket/sales");
  }
  CheckCatalogName(name.substr(0, dot));
  CheckCatalogName(name.substr(dot + 1));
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

OidcSpec ParseOidcSpec(std::string_view text) {
  const auto refusal = [](std::string_view problem) {
    return Error(ErrorCode::kInvalidArgument, "{}", problem)
        .WithHint(
            "write issuer=URL,audience=NAME, then any of subject-claim, groups-claim and ca-file");
  };
  OidcSpec spec;
  std::map<std::string_view, std::string*> unset = {{"issuer", &spec.issuer},
                                                    {"audience", &spec.audience},
                                                    {"subject-claim", &spec.subject_claim},
                                                    {"groups-claim", &spec.groups_claim},
                                                    {"ca-file", &spec.ca_file}};
  for (const std::string_view part : Split(text, ',')) {
    const size_t equals = part.find('=');
    const auto field = unset.extract(Trim(part.substr(0, equals)));
    if (!field || equals == std::string_view::npos)
      throw refusal(fmt::format("'{}' is not a setting, or is repeated", part));
    *field.mapped() = Trim(part.substr(equals + 1));
  }
  if (spec.issuer.empty() || spec.audience.empty())
    throw refusal("a provider needs an issuer and an audience");
  if (!IsPrivateChannel(spec.issuer) || spec.issuer.find_first_of("?#") != std::string::npos) {
    throw Error(ErrorCode::kInvalidArgument,
                "the issuer {} is not an https URL without query or fragment", spec.issuer)
        .WithHint("plain http will do on loopback only");
  }
  return spec;
}

int64_t ParseTokenLifetimeMs(std::string_view text) {
  const int64_t lifetime_ms = ParseDurationMs(text);
  if (lifetime_ms >= kSecondMs && lifetime_ms <= kDayMs) return lifetime_ms;
  throw Error(ErrorCode::kInvalidArgument, "an access token lasts from a second to a day")
      .WithHint("CREATE TOKEN makes one that lasts longer");
}

int64_t ParseCredentialLifetimeMs(std::string_view text) {
  const int64_t lifetime_ms = ParseDurationMs(text);
  if (lifetime_ms >= 15 * kMinuteMs && lifetime_ms <= 12 * kHourMs) return lifetime_ms;
  throw Error(ErrorCode::kInvalidArgument, "STS mints no credentials that last {}", text)
      .WithHint("choose from 15m to 12h");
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
