#include "storage/s3_policy.h"

#include <algorithm>
#include <cctype>
#include <map>

#include "base/error.h"
#include "base/json.h"
#include "base/url.h"
#include "storage/read_only_folders.h"
#include "storage/s3_request.h"

namespace tarn {
namespace {

Error CannotState(std::string_view prefix, std::string_view reason) {
  return Error(ErrorCode::kUnsupported, "cannot mint credentials for exactly {}: {}", prefix,
               reason)
      .WithHint("rename the folder, or have the client ask for remote-signing");
}

std::string BucketArn(std::string_view prefix, const PolicyDialect& dialect) {
  const std::string_view bucket = SplitUrl(prefix).authority;
  const auto is_plain = [](uint8_t c) {
    return std::isalnum(c) || c == '.' || c == '-' || c == '_';
  };
  if (bucket.empty() || !std::ranges::all_of(bucket, is_plain)) {
    throw CannotState(prefix, "no bucket has such a name");
  }
  return fmt::format("arn:{}:s3:::{}", dialect.partition, bucket);
}

// Matches the keys beneath `prefix`, and no others.
std::string KeyPattern(std::string_view prefix, const PolicyDialect& dialect) {
  std::string_view key = SplitUrl(prefix).path;
  if (key.empty()) return "*";
  key.remove_prefix(1);
  if (!IsPlainKey(key)) throw CannotState(prefix, "stores differ on what such a path means");
  if (!dialect.is_aws) {
    if (key.find_first_of("*?") != key.npos || key.find("${") != key.npos) {
      throw CannotState(prefix, "this store's policies have no plain *, ? or ${");
    }
    return fmt::format("{}/*", key);
  }
  std::string pattern;
  for (const char c : key) {
    pattern += c == '*' || c == '?' || c == '$' ? fmt::format("${{{}}}", c) : std::string(1, c);
  }
  return pattern + "/*";
}

Json Allow(const std::vector<std::string>& actions, const std::vector<std::string>& resources) {
  return {{"Effect", "Allow"}, {"Action", actions}, {"Resource", resources}};
}

// A bucket may encrypt with a key that Tarn was not told of, so S3 may use any that the role may.
// A multipart upload decrypts too.
Json AllowKms(bool writes, const PolicyDialect& dialect) {
  std::vector<std::string> actions = {"kms:Decrypt"};
  if (writes) actions.emplace_back("kms:GenerateDataKey");
  Json statement = Allow(actions, {"*"});
  statement["Condition"]["StringLike"]["kms:ViaService"] =
      dialect.partition == "aws-cn" ? "s3.*.amazonaws.com*" : "s3.*.amazonaws.com";
  return statement;
}

}  // namespace

std::string SessionPolicy(const Scope& scope, const PolicyDialect& dialect) {
  std::map<std::string, std::vector<std::string>> patterns_by_bucket;
  Json statements = Json::array();
  const auto allow = [&](const std::vector<std::string>& prefixes,
                         const std::vector<std::string>& actions) {
    std::vector<std::string> objects;
    for (const std::string& prefix : prefixes) {
      const std::string bucket = BucketArn(prefix, dialect);
      objects.push_back(
          JoinUrl(bucket, patterns_by_bucket[bucket].emplace_back(KeyPattern(prefix, dialect))));
    }
    if (!objects.empty()) statements.push_back(Allow(actions, objects));
  };
  allow(scope.write, {"s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload",
                      "s3:ListMultipartUploadParts"});
  allow(scope.read, {"s3:GetObject"});
  for (const std::string& folder : ReadOnlyFolders(scope)) {
    // On MinIO an object with the folder's own name would hide what lies beneath it.
    const std::string beneath = JoinUrl(BucketArn(folder, dialect), KeyPattern(folder, dialect));
    Json denial = Allow({"s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"},
                        {beneath, std::string(ParentUrl(beneath))});
    denial["Effect"] = "Deny";
    statements.push_back(std::move(denial));
  }
  std::vector<std::string> buckets;
  for (const auto& [bucket, patterns] : patterns_by_bucket) {
    Json listing = Allow({"s3:ListBucket"}, {buckets.emplace_back(bucket)});
    listing["Condition"]["StringLike"]["s3:prefix"] = patterns;
    statements.push_back(std::move(listing));
  }
  statements.push_back(Allow({"s3:GetBucketLocation"}, buckets));
  if (dialect.is_aws) statements.push_back(AllowKms(!scope.write.empty(), dialect));
  try {
    return Json{{"Version", "2012-10-17"}, {"Statement", statements}}.dump(-1, ' ', true);
  } catch (const Json::type_error&) {
    throw CannotState((scope.write.empty() ? scope.read : scope.write).front(),
                      "the name of one of its folders is not UTF-8");
  }
}

}  // namespace tarn
