// Failures in the shape of Iceberg's REST errors, with the type names that its Java client uses.
#pragma once
#include <string_view>

#include "base/error.h"
#include "catalog/names.h"
#include "server/http.h"

namespace tarn::server {

Response ErrorResponse(int status, std::string_view type, std::string_view message);
Response ErrorResponse(const Error& error);
Response ErrorResponse(const catalog::NameError& error);

}  // namespace tarn::server
