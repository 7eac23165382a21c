// The protocol action as a writer sees it: which features a table has, and how it gains more.
#pragma once
#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace tarn::delta {

using FeatureSet = std::set<std::string, std::less<>>;

struct Protocol {
  // From these versions on, features are listed by name.
  static constexpr int kListingReader = 3;
  static constexpr int kListingWriter = 7;

  int reader_version = 1;
  int writer_version = 1;
  FeatureSet features;  // those listed, or those that the versions imply

  bool Has(std::string_view feature) const { return features.contains(feature); }
  bool operator==(const Protocol&) const = default;
};

// Throws kCorrupt.
Protocol ParseProtocol(std::string_view json);
std::string ToJson(const Protocol& protocol);

// The protocol's spelling of a feature's name in any letter case. Throws kUnsupported unless Tarn
// honours the feature.
std::string_view FeatureName(std::string_view name);

// Throws kUnsupported, naming the version or feature, unless Tarn honours them all.
void CheckWriterProtocol(const Protocol& protocol);

// The lowest protocol that allows all that `protocol` does and all that is `wanted`.
Protocol Upgraded(const Protocol& protocol, const Protocol& wanted);

// Tells a user what an upgrade means. Empty if the two are the same.
std::vector<std::string> UpgradeNotices(const Protocol& before, const Protocol& after);

}  // namespace tarn::delta
