#include "base/json.h"
#include "fuzz/targets.h"
#include "iceberg/view_commit.h"

namespace tarn::fuzz {
namespace {

constexpr int64_t kNowMs = 1'700'000'000'000;
const iceberg::Offer kOffer{.uuid = "9c12d441-03fe-4693-9a96-a0705ddf69c1", .location = "s3://b/t"};

template <typename Metadata>
void CheckRoundTrip(const Metadata& metadata, Metadata (*parse)(std::string_view)) {
  Must([&] {
    const std::string text = ToJsonText(metadata);
    Require(ToJsonText(parse(text)) == text, "round trip");
  });
}

// No request may leave metadata that cannot be loaded again.
template <typename Metadata>
void CheckResult(const Metadata& metadata, Metadata (*parse)(std::string_view)) {
  CheckRoundTrip(metadata, parse);
  Must([&] { CheckLoadable(metadata); });
}

}  // namespace

void TableMetadata(std::string_view lines) {
  const iceberg::TableMetadata metadata = iceberg::ParseTableMetadata(lines);
  CheckRoundTrip(metadata, iceberg::ParseTableMetadata);
  CheckLoadable(metadata);
  ToJsonText(WithReferencedSnapshots(metadata));
}

void TableCommits(std::string_view lines) {
  iceberg::TableMetadata table =
      NewTable(iceberg::ParseTableDefinition(ParseJson(TakeLine(lines))), kOffer, kNowMs);
  while (!lines.empty()) {
    Try([&] {
      const iceberg::TableCommit commit = iceberg::ParseTableCommit(ParseJson(TakeLine(lines)));
      table = commit.Creates()
                  ? NewTable(commit, kOffer, kNowMs)
                  : ApplyCommit(table, "s3://b/t/m.json", commit, kNowMs).value_or(table);
    });
  }
  CheckResult(table, iceberg::ParseTableMetadata);
}

void ViewMetadata(std::string_view lines) {
  const iceberg::ViewMetadata metadata = iceberg::ParseViewMetadata(lines);
  CheckRoundTrip(metadata, iceberg::ParseViewMetadata);
  CheckLoadable(metadata);
}

void ViewCommits(std::string_view lines) {
  iceberg::ViewMetadata view =
      NewView(iceberg::ParseViewDefinition(ParseJson(TakeLine(lines))), kOffer, kNowMs);
  while (!lines.empty()) {
    Try([&] {
      const iceberg::ViewCommit commit = iceberg::ParseViewCommit(ParseJson(TakeLine(lines)));
      view = ApplyCommit(view, commit, kNowMs).value_or(view);
    });
  }
  CheckResult(view, iceberg::ParseViewMetadata);
}

}  // namespace tarn::fuzz
