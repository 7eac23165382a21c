// Google Cloud Storage: gs://bucket/path.
#pragma once
#include <memory>
#include <string>

#include "storage/keys.h"
#include "storage/request_failure.h"

namespace tarn {

struct GoogleSettings {
  std::string service_account_key;  // its JSON; empty for Application Default Credentials
  std::string service_account;      // the address of one to act as
  bool anonymous = false;           // as emulators are reached
  std::string endpoint;             // empty for Google itself
  std::string iam_endpoint = "https://iamcredentials.googleapis.com";
  std::string sts_endpoint = "https://sts.googleapis.com";
  // Google takes one write a second to each name.
  Patience patience{.first_backoff_ms = 250};
};

// With no options, reads the variables of Google's libraries. Throws kInvalidArgument.
GoogleSettings ParseGoogleOptions(const KeyOptions& options);

std::unique_ptr<ObjectStore> OpenGoogleStore(const GoogleSettings& settings);

// Returns what Keys::Presign does. A key signs here, and a service account without one through IAM.
std::function<std::string(std::string_view url, int64_t lifetime_ms)> GooglePresigner(
    const GoogleSettings& settings);

// Throws kInvalidArgument for a name that no bucket can have, which the SDK would not escape.
void CheckGoogleBucket(std::string_view name);

// The JSON of a Credential Access Boundary that allows `scope` and nothing else.
std::string AccessBoundary(const Scope& scope);

}  // namespace tarn
