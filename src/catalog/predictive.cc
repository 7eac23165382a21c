#include "catalog/predictive.h"

namespace tarn::catalog {

std::string Predictive::Text(const Securable& object) const {
  const char* word = enabled ? "ENABLE" : "DISABLE";
  if (set_on && set_on->Key() == object.Key()) return word;
  return fmt::format("{} (inherited from {})", word, set_on ? set_on->Text() : "METASTORE");
}

Predictive FindPredictive(const Grants& grants, Securable object) {
  for (;; object = object.Parent()) {
    if (const auto setting = grants.FindSetting(object, kPredictiveSetting)) {
      return {.enabled = *setting == "true", .set_on = std::move(object)};
    }
    if (object.path.size() == 1) return {};
  }
}

}  // namespace tarn::catalog
