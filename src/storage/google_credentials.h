// The Google SDK's credentials for Tarn's settings. Include this from .cc files only.
#pragma once
#include <google/cloud/credentials.h>
#include <google/cloud/internal/unified_rest_credentials.h>

#include <memory>

#include "storage/google.h"

namespace tarn {

inline constexpr const char* kGoogleSignInHint =
    "set GOOGLE_APPLICATION_CREDENTIALS, run gcloud auth application-default login, or check the "
    "credential's service_account_key";

// Those that the server signs in with, before it acts as any other service account.
inline std::shared_ptr<google::cloud::Credentials> OwnCredentials(const GoogleSettings& settings) {
  if (settings.anonymous) return google::cloud::MakeInsecureCredentials();
  if (settings.service_account_key.empty()) return google::cloud::MakeGoogleDefaultCredentials();
  return google::cloud::MakeServiceAccountCredentials(settings.service_account_key);
}

// Keeps a token until it nears its end. The SDK's public class for this is in a library that is not
// packaged with the rest.
class GoogleSignIn {
 public:
  explicit GoogleSignIn(const google::cloud::Credentials& credentials)
      : source_(google::cloud::rest_internal::MapCredentials(credentials)) {}

  // Throws RequestFailure.
  google::cloud::AccessToken Token() const {
    auto token = source_->GetToken(std::chrono::system_clock::now());
    if (token) return *std::move(token);
    const bool passing = token.status().code() == google::cloud::StatusCode::kUnavailable;
    throw RequestFailure(passing ? RequestFailure::kUnanswered : RequestFailure::kLasting,
                         "cannot sign in to Google Cloud: " + token.status().message(),
                         kGoogleSignInHint);
  }

  // Empty unless it signs in with a service account's key.
  std::string KeyOwner() const { return source_->KeyId().empty() ? "" : source_->AccountEmail(); }

 private:
  std::shared_ptr<google::cloud::oauth2_internal::Credentials> source_;
};

}  // namespace tarn
