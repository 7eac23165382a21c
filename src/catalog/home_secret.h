// The secrets that the server keeps as files in its home.
#pragma once
#include <string>
#include <string_view>
#include <vector>

namespace tarn::catalog {

inline constexpr std::string_view kAdminTokenFile = "admin.token";
inline constexpr std::string_view kEncryptionKeyFile = "encryption.key";

// Reads the file's lines. The first call makes it, and the folder, for their owner's eyes alone.
std::vector<std::string> LoadHomeSecrets(const std::string& home, std::string_view file_name);
// The first of them.
std::string LoadHomeSecret(const std::string& home, std::string_view file_name);

// Replaces the file, whole and durably, by a new secret followed by the `kept` ones.
void RenewHomeSecret(const std::string& home, std::string_view file_name,
                     const std::vector<std::string>& kept = {});

}  // namespace tarn::catalog
