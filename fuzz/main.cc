// libFuzzer's entry points. It passes over flags with two dashes, so --target=NAME and --verbose
// are ours.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>

#include "fuzz/targets.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace tarn::fuzz {
namespace {

struct Target {
  std::string_view name;
  void (*run)(std::string_view);
  bool takes_json = false;
};

constexpr auto kTargets = std::to_array<Target>({
    {"manifest", Manifest},
    {"manifest_list", ManifestList},
    {"deletion_vector", DeletionVector},
    {"parquet_footer", ParquetFooter},
    {"csv_file", CsvFile},
    {"json_file", JsonFile},
    {"delta_commit", DeltaCommit, true},
    {"delta_values", DeltaValues, true},
    {"table_metadata", TableMetadata, true},
    {"table_commits", TableCommits, true},
    {"view_metadata", ViewMetadata, true},
    {"view_commits", ViewCommits, true},
    {"scan_filter", ScanFilter, true},
});

const Target* chosen = nullptr;
bool verbose = false;

}  // namespace

void Require(bool holds, std::string_view what) {
  if (holds) return;
  fmt::print(stderr, "broken rule: {}\n", what);
  std::abort();
}

void NoteRefusal(const Error& error) {
  if (verbose) fmt::print(stderr, "refused: {}\n", error.what());
}

std::string_view TakeLine(std::string_view& lines) {
  const std::string_view line = lines.substr(0, lines.find('\n'));
  lines.remove_prefix(std::min(line.size() + 1, lines.size()));
  return line;
}

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  for (const std::string_view argument : std::span(*argv, *argc)) {
    verbose |= argument == "--verbose";
    for (const Target& target : kTargets) {
      if (argument == fmt::format("--target={}", target.name)) chosen = &target;
    }
  }
  Require(chosen != nullptr, "--target=NAME must name a target of fuzz/main.cc");
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Try([&] { chosen->run({reinterpret_cast<const char*>(data), size}); });
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  // Changing bytes at random hardly ever gets past the JSON parser.
  if (chosen->takes_json && seed % 8 != 0) {
    return MutateJson(reinterpret_cast<char*>(data), size, max_size, seed);
  }
  return LLVMFuzzerMutate(data, size, max_size);
}

}  // namespace tarn::fuzz
