// The table properties that start with "delta.".
#pragma once
#include <string>
#include <string_view>
#include <utility>

#include "base/text.h"
#include "delta/protocol.h"

namespace tarn::delta {

inline constexpr std::string_view kFeaturePrefix = "delta.feature.";
inline constexpr std::string_view kConstraintPrefix = "delta.constraints.";
inline constexpr std::string_view kReaderVersionProperty = "delta.minReaderVersion";
inline constexpr std::string_view kWriterVersionProperty = "delta.minWriterVersion";

// The key as Delta spells it, if it is one of Delta's in any letter case. Throws kInvalidArgument
// for one that only writers may change.
std::string CanonicalKey(std::string_view key);

// The same, with the value as Delta spells it. Also throws for a "delta." key that is unknown, and
// for a value that Delta's readers would reject.
std::pair<std::string, std::string> CanonicalProperty(std::string_view key, std::string_view value);

// The features without which these properties would mean nothing.
FeatureSet FeaturesFor(const StringMap& configuration);

}  // namespace tarn::delta
