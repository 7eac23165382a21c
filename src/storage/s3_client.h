// The AWS SDK's S3 client with Tarn's settings, retries and error messages. Include this from .cc
// files only.
#pragma once
#include <aws/core/Aws.h>
#include <aws/s3/S3Client.h>

#include <memory>
#include <string>
#include <string_view>

#include "base/error.h"
#include "storage/stores.h"

namespace tarn {

inline constexpr size_t kS3RequestsPerCore = 32;

class S3Client {
 public:
  explicit S3Client(const S3Settings& settings);
  S3Client(const S3Client&) = delete;
  S3Client& operator=(const S3Client&) = delete;
  ~S3Client();

  // Calls `send` with the SDK's client until its outcome is a success, a lasting failure, or one
  // failure too many. Sets `*in_doubt` if the server may have acted on an attempt that failed.
  template <typename Send>
  auto Retry(const Send& send, bool* in_doubt = nullptr) const {
    for (int attempt = 0;; ++attempt) {
      auto outcome = send(*client_);
      if (outcome.IsSuccess()) return outcome;
      if (in_doubt != nullptr && MayHaveActed(outcome.GetError())) *in_doubt = true;
      if (!WaitToRetry(outcome.GetError(), attempt)) return outcome;
    }
  }

  // Says "cannot `verb` `url`", with the cause and the cure.
  Error Explain(const Aws::S3::S3Error& error, std::string_view verb, std::string_view url,
                bool in_doubt = false) const;

  // Sleeps for a random time that doubles with each attempt.
  void BackOff(int attempt) const;

 private:
  static bool MayHaveActed(const Aws::S3::S3Error& error);
  bool WaitToRetry(const Aws::S3::S3Error& error, int attempt) const;
  std::string HintFor(const Aws::S3::S3Error& error, std::string_view bucket) const;

  Aws::SDKOptions options_;
  std::string endpoint_;  // empty for AWS itself
  int first_backoff_ms_;
  std::string region_;
  std::shared_ptr<Aws::Auth::AWSCredentialsProvider> credentials_;
  std::unique_ptr<Aws::S3::S3Client> client_;
};

}  // namespace tarn
