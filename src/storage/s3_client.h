// The AWS SDK's S3 client with Tarn's settings and error messages. Include this from .cc files
// only.
#pragma once
#include <aws/core/Aws.h>
#include <aws/s3/S3Client.h>
#include <aws/s3/model/ServerSideEncryption.h>

#include <memory>
#include <string>
#include <string_view>

#include "base/error.h"
#include "storage/stores.h"

namespace Aws::STS {  // NOLINT(readability-identifier-naming)
class STSClient;
}

namespace tarn {

class S3Client {
 public:
  explicit S3Client(const S3Settings& settings);
  S3Client(const S3Client&) = delete;
  S3Client& operator=(const S3Client&) = delete;
  ~S3Client();

  const Aws::S3::S3Client& sdk() const { return *client_; }
  RequestFailure FailureOf(const Aws::S3::S3Error& error, std::string_view bucket) const;

  const std::string& endpoint() const { return endpoint_; }
  const std::string& region() const { return region_; }
  bool IsAws() const;
  // Those that requests to S3 are signed with, which are the role's if there is one.
  const std::shared_ptr<Aws::Auth::AWSCredentialsProvider>& credentials() const {
    return credentials_;
  }

  // A client that holds the keys themselves, never the role's: AWS ends a chained session after an
  // hour. It must not outlive this.
  std::shared_ptr<Aws::STS::STSClient> OpenSts() const;

  template <typename Request>
  void Encrypt(Request& write) const {
    if (settings_.kms_key_arn.empty()) return;
    write.WithServerSideEncryption(Aws::S3::Model::ServerSideEncryption::aws_kms)
        .SetSSEKMSKeyId(settings_.kms_key_arn);
  }

 private:
  std::string HintFor(const Aws::S3::S3Error& error, std::string_view bucket) const;

  Aws::SDKOptions options_;
  S3Settings settings_;
  std::string endpoint_;  // empty for AWS itself
  std::string region_;
  std::shared_ptr<Aws::Auth::AWSCredentialsProvider> own_credentials_;
  std::shared_ptr<Aws::Auth::AWSCredentialsProvider> credentials_;
  std::unique_ptr<Aws::S3::S3Client> client_;
};

}  // namespace tarn
