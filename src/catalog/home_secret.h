// The secrets that the server keeps as files in its home.
#pragma once
#include <string>
#include <string_view>

namespace tarn::catalog {

inline constexpr std::string_view kAdminTokenFile = "admin.token";
inline constexpr std::string_view kEncryptionKeyFile = "encryption.key";

// Reads the file's one line. The first call makes it, and the folder, for their owner's eyes alone.
std::string LoadHomeSecret(const std::string& home, std::string_view file_name);

}  // namespace tarn::catalog
