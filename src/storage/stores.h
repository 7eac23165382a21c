// Local disk and S3. azure.h and google.h have the other stores behind OpenStorage.
#pragma once
#include <memory>
#include <string>

#include "storage/object_store.h"
#include "storage/request_failure.h"

namespace tarn {

// Serves file:// URLs.
std::unique_ptr<ObjectStore> OpenLocalStore();

// Whatever is empty comes from where AWS's own tools look: the environment, the profile, the role.
struct S3Settings {
  std::string endpoint;
  std::string access_key_id;
  std::string secret_access_key;
  std::string session_token;
  std::string region;
  // A role to assume with the keys above, and what its trust policy asks for.
  std::string role_arn;
  std::string external_id;
  std::string sts_endpoint;  // empty: the store's own endpoint, if it is not AWS
  std::string kms_key_arn;   // encrypts what is written; empty: the bucket's default
  Patience patience;
};

// Serves s3:// URLs.
std::unique_ptr<ObjectStore> OpenS3Store(const S3Settings& settings);

}  // namespace tarn
