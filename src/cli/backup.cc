// The verbs that work on a server's own state: backup, restore and rotate.
#include "catalog/backup.h"

#include <filesystem>

#include "catalog/home_secret.h"
#include "cli/serve.h"
#include "cli/verbs.h"

namespace tarn::cli {
namespace {

std::vector<Option> Options(Option first) {
  return {std::move(first),
          HomeOption("~/.tarn"),
          {"--metastore", "URL", "The PostgreSQL database (default: SQLite, in the home)"}};
}

catalog::Settings SettingsOf(const Arguments& arguments) {
  return {.home = HomeFolder(arguments), .metastore = arguments.Find("--metastore").value_or("")};
}

int BackUp(const Arguments& arguments) {
  const std::string& file = arguments.Get("FILE");
  const auto done = catalog::BackUp(SettingsOf(arguments), SystemClock(), file);
  fmt::print("Backed up {} rows of schema {} to {}\nIt holds neither {} nor any table's files.\n",
             done.rows, done.schema, file, catalog::kEncryptionKeyFile);
  return 0;
}

int Restore(const Arguments& arguments) {
  const SystemClock clock;
  const auto done = catalog::Restore(SettingsOf(arguments), clock, arguments.Get("FILE"));
  fmt::print(
      "Restored {} rows from a backup that is {} minutes old\n"
      "No table will be optimized, vacuumed or purged until an admin runs:\n"
      "  ALTER METASTORE RECOVER COMMITS;\n"
      "  ALTER METASTORE RESUME CLEANING;\n",
      done.rows, (clock.NowMs() - done.taken_ms) / kMinuteMs);
  return 0;
}

int Rotate(const Arguments& arguments) {
  const catalog::Settings settings = SettingsOf(arguments);
  const std::string& secret = arguments.Get("SECRET");
  if (secret == catalog::kEncryptionKeyFile) {
    fmt::print("Sealed {} secrets with a new key\n", catalog::RotateEncryptionKey(settings));
  } else if (secret != catalog::kAdminTokenFile) {
    throw Error(ErrorCode::kInvalidArgument, "cannot rotate {}", secret)
        .WithHint("name encryption.key or admin.token");
  } else if (std::filesystem::exists(settings.home + '/' + secret)) {
    catalog::RenewHomeSecret(settings.home, secret);
  } else {
    throw Error(ErrorCode::kNotFound, "{} has no {}", settings.home, secret)
        .WithHint("pass the server's --home");
  }
  fmt::print("Wrote {}/{}\nCopy it to any other replica's home. Servers read it when they start.\n",
             settings.home, secret);
  return 0;
}

}  // namespace

Verb BackupVerb() {
  return {.name = "backup",
          .summary = "Write the metastore to a file, while servers run",
          .options = Options({"FILE", "", "The file to make"}),
          .reads_environment = true,
          .examples = {"tarn backup /backups/monday.tarn --home /var/lib/tarn"},
          .run = BackUp};
}

Verb RestoreVerb() {
  return {.name = "restore",
          .summary = "Fill an empty metastore, of either kind, from a backup",
          .options = Options({"FILE", "", "A file that tarn backup wrote"}),
          .reads_environment = true,
          .examples = {"tarn restore /backups/monday.tarn --metastore postgresql://tarn@db/tarn"},
          .run = Restore};
}

Verb RotateVerb() {
  return {
      .name = "rotate",
      .summary = "Replace the encryption key or the admin token",
      .options = Options({"SECRET", "", "encryption.key or admin.token"}),
      .reads_environment = true,
      .examples = {"tarn rotate admin.token", "tarn rotate encryption.key --home /var/lib/tarn"},
      .run = Rotate};
}

}  // namespace tarn::cli
