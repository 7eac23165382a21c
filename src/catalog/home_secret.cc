#include "catalog/home_secret.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "base/error.h"
#include "base/ids.h"
#include "base/log.h"
#include "base/text.h"

namespace tarn::catalog {
namespace {

namespace fs = std::filesystem;

constexpr size_t kSecretBytes = 32;
constexpr size_t kShortestSecret = 16;

Error HomeError(std::string_view action, const std::string& path, int code) {
  return Error(ErrorCode::kStorage, "cannot {} {}: {}", action, path,
               std::generic_category().message(code))
      .WithHint("pass --home with a folder that this user owns");
}

// The file appears whole. Unless it `replaces`, the first of several racing servers decides what is
// in it.
void WriteSecret(const std::string& home, const std::string& path,
                 const std::vector<std::string>& kept, bool replaces) {
  std::error_code error;
  if (fs::create_directories(home, error)) fs::permissions(home, fs::perms::owner_all, error);
  if (error) throw HomeError("create", home, error.value());

  std::string text = "tarn_" + ToHex(RandomBytes(kSecretBytes));
  for (const std::string& secret : kept) text += '\n' + secret;
  std::string draft = path + ".XXXXXX";
  const int file = mkstemp(draft.data());  // with mode 0600
  if (file < 0) throw HomeError("create", path, errno);
  const int folder = open(home.c_str(), O_RDONLY | O_CLOEXEC);
  const bool created = write(file, text.data(), text.size()) == std::ssize(text) &&
                       fsync(file) == 0 &&
                       (replaces ? rename(draft.c_str(), path.c_str()) == 0
                                 : link(draft.c_str(), path.c_str()) == 0 || errno == EEXIST) &&
                       fsync(folder) == 0;
  const int code = errno;
  close(folder);
  close(file);
  unlink(draft.c_str());
  if (!created) throw HomeError("write", path, code);
}

}  // namespace

std::vector<std::string> LoadHomeSecrets(const std::string& home, std::string_view file_name) {
  const std::string path = fs::path(home) / file_name;
  if (access(path.c_str(), F_OK) != 0) WriteSecret(home, path, {}, /*replaces=*/false);

  std::ifstream file(path);
  if (!file) throw HomeError("read", path, errno);
  std::vector<std::string> secrets;
  for (std::string line; std::getline(file, line);) {
    if (secrets.empty() || Trim(line).size() >= kShortestSecret) secrets.emplace_back(Trim(line));
  }
  if (secrets.empty() || secrets.front().size() < kShortestSecret) {
    throw Error(ErrorCode::kInvalidArgument, "the secret in {} is shorter than {} characters", path,
                kShortestSecret)
        .WithHint("restore the file, or delete it and the next start makes a new one");
  }
  if ((fs::status(path).permissions() & fs::perms::others_read) != fs::perms::none) {
    Log(LogLevel::kWarning, "every user can read a secret").With("path", path);
  }
  return secrets;
}

std::string LoadHomeSecret(const std::string& home, std::string_view file_name) {
  return LoadHomeSecrets(home, file_name).front();
}

void RenewHomeSecret(const std::string& home, std::string_view file_name,
                     const std::vector<std::string>& kept) {
  WriteSecret(home, fs::path(home) / file_name, kept, /*replaces=*/true);
}

}  // namespace tarn::catalog
