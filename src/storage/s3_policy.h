// The session policy that narrows S3 keys to a scope.
#pragma once
#include <cstddef>
#include <string>

#include "storage/keys.h"

namespace tarn {

// STS takes no longer one.
inline constexpr size_t kMaxSessionPolicyBytes = 2048;

struct PolicyDialect {
  // Only AWS is known to take ${*}, ${?} and ${$} for the plain characters.
  bool is_aws = true;
  std::string partition = "aws";
};

// Returns compact ASCII JSON. Throws kUnsupported for a prefix that it cannot state exactly.
std::string SessionPolicy(const Scope& scope, const PolicyDialect& dialect);

}  // namespace tarn
