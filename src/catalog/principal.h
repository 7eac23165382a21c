// Who a request comes from, once its token has been checked.
#pragma once
#include <string>
#include <string_view>
#include <vector>

namespace tarn::catalog {

inline constexpr std::string_view kAdminId = "admin";

struct Principal {
  std::string id;
  std::string name;
  // The ids whose grants it holds: its own, and those of all its groups.
  std::vector<std::string> ids;
  bool is_admin = false;
  bool read_only = false;
  std::string default_catalog;
};

}  // namespace tarn::catalog
