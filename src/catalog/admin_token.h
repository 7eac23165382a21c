// The secret that stands for the principal `admin`.
#pragma once
#include <string>

namespace tarn::catalog {

// Reads <home>/admin.token. The first call makes it, and the folder, for their owner's eyes alone.
std::string LoadAdminToken(const std::string& home);

}  // namespace tarn::catalog
