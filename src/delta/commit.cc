#include "delta/commit.h"

#include <algorithm>
#include <utility>

#include "base/url.h"
#include "delta/log.h"

namespace tarn::delta {
namespace {

constexpr int64_t kStartBytes = 16 << 10;
constexpr int64_t kMaxLineBytes = 256 << 20;

void AppendRange(ObjectStore& store, std::string_view url, int64_t offset, int64_t length,
                 std::string& out) {
  if (length == 0) return;
  const size_t before = out.size();
  out.resize(before + length);
  const auto count = store.ReadAt(url, offset, std::span(out).subspan(before));
  if (count != static_cast<size_t>(length)) {
    throw Error(ErrorCode::kUnavailable, "{} was {} while it was being read", url,
                count ? "cut short" : "deleted")
        .WithHint("try again");
  }
}

}  // namespace

int64_t Commit::TimestampMs(const Definition& definition) const {
  const auto& recorded = actions.commit_info.in_commit_timestamp_ms;
  return recorded && definition.Enables("delta.enableInCommitTimestamps") ? *recorded
                                                                          : object.modified_ms;
}

Commit ParseCommit(std::string_view table, int64_t version, const ObjectInfo& object,
                   std::string_view text, Wanted wanted) {
  Commit commit{.version = version,
                .object = object,
                .fingerprint = Fingerprint::Of(text.substr(0, kStartBytes)),
                .actions = ActionBatch(table)};
  commit.fingerprint.high ^= static_cast<uint64_t>(object.size);
  ParseActions(text, wanted, commit.actions);
  return commit;
}

Commit LoadCommit(ObjectStore& store, std::string_view table, int64_t version,
                  const ObjectInfo& object, Wanted wanted) {
  const std::string url = JoinUrl(LogFolder(table), object.name);
  if (url != CommitUrl(table, version)) {
    return {.version = version, .object = object, .actions = ActionBatch(table)};
  }
  try {
    const int64_t length = wanted == Wanted::kAllButFiles ? kStartBytes : object.size;
    return ParseCommit(table, version, object, LoadLines(store, url, object.size, 0, length),
                       wanted);
  } catch (const Error& error) {
    throw InLogFile(error, url);
  }
}

Commit LoadCommitStart(ObjectStore& store, std::string_view table, int64_t version,
                       const ObjectInfo& object) {
  return LoadCommit(store, table, version, object, Wanted::kAllButFiles);
}

std::string LoadLines(ObjectStore& store, std::string_view url, int64_t size, int64_t offset,
                      int64_t length) {
  // The byte before `offset` tells whether a line starts there.
  const int64_t first = std::max<int64_t>(offset - 1, 0);
  const int64_t owned = std::min(offset + length, size) - first;
  std::string text;
  AppendRange(store, url, first, std::min(owned + kStartBytes, size - first), text);
  const size_t newline = offset == 0 ? 0 : text.find('\n');
  const size_t start = offset == 0 ? 0 : newline + 1;
  if (newline == std::string::npos || std::cmp_greater_equal(start, owned)) return "";

  size_t end = text.find('\n', owned - 1);
  while (end == std::string::npos && first + std::ssize(text) < size) {
    const int64_t read = std::ssize(text);
    if (read - owned > kMaxLineBytes) {
      throw Error(ErrorCode::kCorrupt, "a line is longer than {}", FormatByteSize(kMaxLineBytes));
    }
    AppendRange(store, url, first + read, std::min(read, size - first - read), text);
    end = text.find('\n', read);
  }
  if (end != std::string::npos) text.resize(end + 1);
  // Blanking the piece of the previous line saves moving the rest.
  std::fill_n(text.begin(), start, '\n');
  return text;
}

}  // namespace tarn::delta
