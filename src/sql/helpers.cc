#include "sql/helpers.h"

namespace tarn::sql {

void Browse(Session& session, const catalog::NamespaceName& name) {
  const auto object = catalog::Securable::Of(name);
  Authorize(session, catalog::Action::kBrowse, object);
  if (!name.levels.empty()) {
    session.catalog.namespaces().LoadProperties(name);
  } else if (!session.catalog.FindCatalog(name.catalog)) {
    ThrowMissing(object);
  }
}

std::string PropertiesText(const StringMap& properties) {
  std::string text;
  for (const auto& [key, value] : properties) {
    text += fmt::format("{}{}={}", text.empty() ? "" : ", ", key, value);
  }
  return '[' + text + ']';
}

Result Notices(const std::vector<std::string>& notices) {
  if (notices.empty()) return {};
  Result result{.columns = {"notice"}};
  for (const std::string& notice : notices) result.rows.push_back({notice});
  return result;
}

}  // namespace tarn::sql
