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

// The same in the shape of Unity Catalog's own API, with its open-source server's codes.
Response UnityErrorResponse(int status, std::string_view code, std::string_view message);
Response UnityErrorResponse(const Error& error);
Response UnityErrorResponse(const catalog::NameError& error);

}  // namespace tarn::server
