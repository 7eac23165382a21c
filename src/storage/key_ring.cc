#include "storage/key_ring.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/url.h"

namespace tarn {
namespace {

constexpr auto kClouds = std::to_array<Cloud>({
    {"S3", "s3", OpenS3Keys, " endpoint region role_arn sts_endpoint kms_key_arn ",
     " secret_access_key ", "client.refresh-credentials-endpoint"},
    {"AZURE", "abfss", OpenAzureKeys, " account_name endpoint tenant_id client_id ",
     " account_key sas_token connection_string client_secret ",
     "adls.refresh-credentials-endpoint"},
    {"GCS", "gs", OpenGoogleKeys, " service_account endpoint iam_endpoint sts_endpoint ",
     " service_account_key ", "gcs.oauth2.refresh-credentials-endpoint"},
});

bool IsLocal(std::string_view url) { return url.starts_with("file://"); }

bool Lists(std::string_view options, std::string_view option) {
  return options.find(fmt::format(" {} ", option)) != std::string_view::npos;
}

}  // namespace

bool Cloud::IsPublic(std::string_view option) const { return Lists(public_options, option); }

bool Cloud::IsKey(std::string_view option) const { return Lists(key_options, option); }

std::span<const Cloud> Clouds() { return kClouds; }

const Cloud& CloudOf(std::string_view url) {
  const auto* cloud = std::ranges::find(kClouds, url.substr(0, url.find("://")), &Cloud::scheme);
  if (cloud != kClouds.end()) return *cloud;
  std::string schemes;
  for (const Cloud& known : kClouds) schemes += fmt::format(" {}://", known.scheme);
  throw Error(ErrorCode::kUnsupported, "cannot reach {}: this kind of storage is not supported",
              url)
      .WithHint("use a local folder, or a URL that starts with one of" + schemes);
}

const std::shared_ptr<Keys>& EnvironmentKeys::For(std::string_view url) {
  const Cloud& cloud = CloudOf(url);
  Slot& slot = slots_[&cloud - kClouds.data()];
  std::call_once(slot.opened, [&] { slot.keys = cloud.open({}, clock_); });
  return slot.keys;
}

void KeyRing::Assign(Assignments by_folder) {
  const std::scoped_lock lock(mutex_);
  assigned_.swap(by_folder);
}

std::shared_ptr<Keys> KeyRing::KeysFor(std::string_view url) {
  if (IsLocal(url)) return nullptr;
  std::shared_ptr<Keys> keys = FindAssigned(url);
  return keys ? keys : environment_.For(url);
}

KeyRing::StorePtr KeyRing::Route(std::string_view url) {
  const std::shared_ptr<Keys> keys = IsLocal(url) ? nullptr : FindAssigned(url);
  return keys ? StorePtr(keys, &keys->store()) : Lasting(others_);
}

std::shared_ptr<Keys> KeyRing::FindAssigned(std::string_view url) const {
  const std::scoped_lock lock(mutex_);
  for (std::string_view folder = url; folder.find('/') != std::string_view::npos;
       folder = ParentUrl(folder)) {
    const auto found = assigned_.find(folder);
    if (found != assigned_.end() && IsWithin(url, folder)) return found->second;
  }
  return nullptr;
}

}  // namespace tarn
