#include "storage/s3_signature.h"

#include <aws/core/auth/AWSCredentials.h>
#include <aws/core/utils/HashingUtils.h>
#include <fmt/format.h>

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

}  // namespace

std::map<std::string, std::string> SignAwsRequest(AwsRequest request,
                                                  const Aws::Auth::AWSCredentials& keys) {
  const std::string time = Aws::Utils::DateTime::Now().ToGmtString("%Y%m%dT%H%M%SZ");
  const std::string day = time.substr(0, 8);
  const std::string payload = request.body ? HexHash(*request.body) : "UNSIGNED-PAYLOAD";
  std::map<std::string, std::string> added = {{"x-amz-date", time},
                                              {"x-amz-content-sha256", payload}};
  if (!keys.GetSessionToken().empty()) added["x-amz-security-token"] = keys.GetSessionToken();
  request.headers.insert(added.begin(), added.end());

  std::string lines;
  std::string names;
  for (const auto& [name, value] : request.headers) {
    lines += fmt::format("{}:{}\n", name, Trim(value));
    names += (names.empty() ? "" : ";") + name;
  }
  const std::string canonical = fmt::format("{}\n{}\n{}\n{}\n{}\n{}", request.method, request.path,
                                            request.query, lines, names, payload);
  const std::string scope =
      fmt::format("{}/{}/{}/aws4_request", day, request.region, request.service);
  const std::string text =
      fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", time, scope, HexHash(canonical));
  ByteBuffer mac = Bytes("AWS4" + keys.GetAWSSecretKey());
  for (const std::string_view part : std::initializer_list<std::string_view>{
           day, request.region, request.service, "aws4_request", text}) {
    mac = HashingUtils::CalculateSHA256HMAC(Bytes(part), mac);
  }
  added["authorization"] =
      fmt::format("AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}",
                  keys.GetAWSAccessKeyId(), scope, names, HashingUtils::HexEncode(mac));
  return added;
}

}  // namespace tarn
