// AWS's Signature Version 4, over exactly the text that is given. The SDK's signer reads the path
// again, and doubles its first slash once it is told to keep the doubled slashes of S3's keys.
#pragma once
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace Aws::Auth {  // NOLINT(readability-identifier-naming): the SDK's own
class AWSCredentials;
}

namespace tarn {

struct AwsRequest {
  std::string_view service;
  std::string_view region;
  std::string_view method;
  std::string_view path;                       // encoded
  std::string_view query;                      // encoded, and in order of name
  std::map<std::string, std::string> headers;  // those to sign, with "host"
  std::optional<std::string> body;             // absent: any body will do
};

// Returns the headers to add.
std::map<std::string, std::string> SignAwsRequest(AwsRequest request,
                                                  const Aws::Auth::AWSCredentials& keys);

// The same, with its keys: those given, or else those that AWS's own tools would find. It may
// block.
using AwsSigner = std::function<std::map<std::string, std::string>(AwsRequest request)>;
AwsSigner OpenAwsSigner(const std::string& region, const std::string& access_key_id,
                        const std::string& secret_access_key, const std::string& session_token);

// Returns the query that lets anyone GET the request's path. The request has no query of its own.
std::string PresignAwsRequest(AwsRequest request, const Aws::Auth::AWSCredentials& keys,
                              int64_t lifetime_s);

}  // namespace tarn
