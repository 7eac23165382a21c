#include "catalog/admin_token.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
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
constexpr size_t kShortestToken = 16;

Error HomeError(std::string_view action, const std::string& path, int code) {
  return Error(ErrorCode::kStorage, "cannot {} {}: {}", action, path,
               std::generic_category().message(code))
      .WithHint("pass --home with a folder that this user owns");
}

// The file appears whole, and the first of several racing servers decides what is in it.
void CreateToken(const std::string& home, const std::string& path) {
  std::error_code error;
  if (fs::create_directories(home, error)) fs::permissions(home, fs::perms::owner_all, error);
  if (error) throw HomeError("create", home, error.value());

  const std::string token = "tarn_" + ToHex(RandomBytes(kSecretBytes));
  std::string draft = path + ".XXXXXX";
  const int file = mkstemp(draft.data());  // with mode 0600
  if (file < 0) throw HomeError("create", path, errno);
  const bool created = write(file, token.data(), token.size()) == std::ssize(token) &&
                       fsync(file) == 0 &&
                       (link(draft.c_str(), path.c_str()) == 0 || errno == EEXIST);
  const int code = errno;
  close(file);
  unlink(draft.c_str());
  if (!created) throw HomeError("write", path, code);
}

}  // namespace

std::string LoadAdminToken(const std::string& home) {
  const std::string path = fs::path(home) / "admin.token";
  if (access(path.c_str(), F_OK) != 0) CreateToken(home, path);

  std::ifstream file(path);
  if (!file) throw HomeError("read", path, errno);
  std::string line;
  std::getline(file, line);
  const std::string_view token = Trim(line);
  if (token.size() < kShortestToken) {
    throw Error(ErrorCode::kInvalidArgument, "the token in {} is shorter than {} characters", path,
                kShortestToken)
        .WithHint("delete the file, and the next start makes a new token");
  }
  if ((fs::status(path).permissions() & fs::perms::others_read) != fs::perms::none) {
    Log(LogLevel::kWarning, "every user can read the admin token").With("path", path);
  }
  return std::string(token);
}

}  // namespace tarn::catalog
