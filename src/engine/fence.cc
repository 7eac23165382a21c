#include "engine/fence.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/environment.h"
#include "base/error.h"
#include "engine/database.h"

namespace tarn::engine {
namespace {

// From linux/landlock.h, which is newer than the compiler's system headers.
constexpr long kCreateRuleset = 444;
constexpr long kAddRule = 445;
constexpr long kRestrictSelf = 446;
constexpr int kPathRule = 1;
constexpr int kPortRule = 2;
constexpr uint64_t kExecute = 1;
constexpr uint64_t kReadFile = 4;
constexpr uint64_t kBindTcp = 1;
constexpr uint64_t kConnectTcp = 2;

struct [[gnu::packed]] PathRule {
  uint64_t access;
  int32_t descriptor;
};

long Version() {
  static const long version = syscall(kCreateRuleset, nullptr, 0, 1);
  return version;
}

bool FencesPorts() { return Version() >= 4; }

// Versions 2 and 3 added moving a file and truncating one.
uint64_t AllFileAccess() { return Version() >= 3 ? 0x7fff : Version() == 2 ? 0x3fff : 0x1fff; }

long Checked(long result) {
  if (result >= 0) return result;
  throw Error(ErrorCode::kInternal, "cannot fence the worker: {}",
              std::generic_category().message(errno));
}

}  // namespace

bool Fence::IsSupported() { return Version() >= 1; }

Fence::Fence() {
  if (!IsSupported()) return;
  const uint64_t handled[] = {AllFileAccess(), FencesPorts() ? kBindTcp | kConnectTcp : 0};
  ruleset_ = static_cast<int>(Checked(syscall(kCreateRuleset, handled, sizeof handled, 0)));
}

Fence::~Fence() { close(ruleset_); }

void Fence::Allow(const std::string& path, uint64_t on_file, uint64_t on_folder) const {
  const int file = ruleset_ < 0 ? -1 : open(path.c_str(), O_PATH | O_CLOEXEC);
  if (file < 0) return;
  struct stat status{};
  fstat(file, &status);
  const PathRule rule{S_ISDIR(status.st_mode) ? on_folder : on_file, file};
  const long result = rule.access == 0 ? 0 : syscall(kAddRule, ruleset_, kPathRule, &rule, 0);
  close(file);
  Checked(result);
}

void Fence::AllowFile(const std::string& path) const { Allow(path, kReadFile, 0); }

void Fence::AllowScratch(const std::string& folder) const {
  Allow(folder, 0, AllFileAccess() & ~kExecute);
}

void Fence::AllowPort(uint16_t port) const {
  const std::string installed = InstallFolder();
  for (const std::string& path : std::initializer_list<std::string>{
           "/etc/hosts", "/etc/host.conf", "/etc/gai.conf", "/etc/resolv.conf",
           "/etc/nsswitch.conf", "/etc/ld.so.cache", "/etc/ssl/certs", "/etc/pki/ca-trust",
           "/etc/pki/tls/certs", "/usr/share/ca-certificates", "/lib", "/lib64", installed + "/lib",
           installed + "/ssl", FindVariable({"SSL_CERT_FILE"}).value_or("")}) {
    Allow(path, kReadFile, kReadFile);
  }
  const uint64_t rule[] = {kConnectTcp, port};
  if (FencesPorts()) Checked(syscall(kAddRule, ruleset_, kPortRule, rule, 0));
}

void Fence::Enter() const {
  if (ruleset_ < 0) return;
  Checked(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
  Checked(syscall(kRestrictSelf, ruleset_, 0));
}

}  // namespace tarn::engine
