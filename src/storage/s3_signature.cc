#include "storage/s3_signature.h"

#include <aws/core/auth/AWSCredentials.h>
#include <aws/core/utils/HashingUtils.h>
#include <fmt/format.h>

#include "base/http_client.h"
#include "base/text.h"

namespace tarn {
namespace {

using Aws::Utils::ByteBuffer;
using Aws::Utils::HashingUtils;

std::string HexHash(const std::string& text) {
  return HashingUtils::HexEncode(HashingUtils::CalculateSHA256(text));
}

ByteBuffer Bytes(std::string_view text) {
  return {reinterpret_cast<const unsigned char*>(text.data()), text.size()};
}

std::string Now() { return Aws::Utils::DateTime::Now().ToGmtString("%Y%m%dT%H%M%SZ"); }

std::string ScopeOf(const AwsRequest& request, const std::string& time) {
  return fmt::format("{:.8}/{}/{}/aws4_request", time, request.region, request.service);
}

std::string SignedHeaders(const AwsRequest& request) {
  std::string names;
  for (const auto& [name, value] : request.headers) names += (names.empty() ? "" : ";") + name;
  return names;
}

std::string PayloadOf(const AwsRequest& request) {
  return request.body ? HexHash(*request.body) : "UNSIGNED-PAYLOAD";
}

std::string Signature(const AwsRequest& request, const Aws::Auth::AWSCredentials& keys,
                      const std::string& time) {
  std::string lines;
  for (const auto& [name, value] : request.headers) {
    lines += fmt::format("{}:{}\n", name, Trim(value));
  }
  const std::string canonical =
      fmt::format("{}\n{}\n{}\n{}\n{}\n{}", request.method, request.path, request.query, lines,
                  SignedHeaders(request), PayloadOf(request));
  const std::string text =
      fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", time, ScopeOf(request, time), HexHash(canonical));
  const std::string day = time.substr(0, 8);
  ByteBuffer mac = Bytes("AWS4" + keys.GetAWSSecretKey());
  for (const std::string_view part : std::initializer_list<std::string_view>{
           day, request.region, request.service, "aws4_request", text}) {
    mac = HashingUtils::CalculateSHA256HMAC(Bytes(part), mac);
  }
  return HashingUtils::HexEncode(mac);
}

}  // namespace

std::map<std::string, std::string> SignAwsRequest(AwsRequest request,
                                                  const Aws::Auth::AWSCredentials& keys) {
  const std::string time = Now();
  std::map<std::string, std::string> added = {{"x-amz-date", time},
                                              {"x-amz-content-sha256", PayloadOf(request)}};
  if (!keys.GetSessionToken().empty()) added["x-amz-security-token"] = keys.GetSessionToken();
  request.headers.insert(added.begin(), added.end());
  added["authorization"] = fmt::format(
      "AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}", keys.GetAWSAccessKeyId(),
      ScopeOf(request, time), SignedHeaders(request), Signature(request, keys, time));
  return added;
}

std::string PresignAwsRequest(AwsRequest request, const Aws::Auth::AWSCredentials& keys,
                              int64_t lifetime_s) {
  const std::string time = Now();
  const std::string& token = keys.GetSessionToken();
  const std::string query = fmt::format(
      "X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential={}&X-Amz-Date={}&X-Amz-Expires={}{}"
      "&X-Amz-SignedHeaders={}",
      PercentEncode(keys.GetAWSAccessKeyId() + "/" + ScopeOf(request, time)), time, lifetime_s,
      token.empty() ? "" : "&X-Amz-Security-Token=" + PercentEncode(token),
      PercentEncode(SignedHeaders(request)));
  request.query = query;
  return query + "&X-Amz-Signature=" + Signature(request, keys, time);
}

}  // namespace tarn
