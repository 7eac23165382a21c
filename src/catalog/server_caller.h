// The caller for what the server does of its own accord.
#pragma once
#include <string>
#include <string_view>
#include <utility>

#include "catalog/caller.h"

namespace tarn::catalog {

// The audit shows it as `name`, and what it creates is admin's. It holds no privilege.
inline Caller ServerCaller(std::string_view name, Origin origin) {
  return {.principal = {.id = std::string(kAdminId), .name = std::string(name)},
          .origin = std::move(origin)};
}

}  // namespace tarn::catalog
