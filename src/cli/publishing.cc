#include "cli/publishing.h"

#include "base/text.h"
#include "base/url.h"

namespace tarn::cli {
namespace {

int ParseFormatVersion(std::string_view text) {
  if (text == "2" || text == "3") return text.front() - '0';
  throw Error(ErrorCode::kInvalidArgument, "Tarn does not publish format '{}'", text)
      .WithHint("pass 2, which every engine reads, or 3");
}

}  // namespace

std::vector<Option> WithPublishingOptions(std::vector<Option> first) {
  first.insert(
      first.end(),
      {{"--output", "URL", "Keep the Iceberg files here, not in <table>/_iceberg"},
       {"--format-version", "2|3", "The Iceberg format (default: 2, unless a new table needs 3)"},
       {"--copy-limit", "SIZE", "The most that repaired copies may take; 0 forbids them",
        FormatByteSize(publish::kDefaultCopyLimit)},
       {"--history", "", "Also publish the earlier versions that Delta still retains"},
       {"--partition-time-zone", "ZONE", "The zone of timestamp partition values that name none"},
       {"--json", "", "Print the result as JSON"}});
  return first;
}

publish::Options PublishingOptions(const Arguments& arguments) {
  publish::Options options{
      .table = arguments.Parse("TABLE", NormalizeUrl),
      .copy_limit = arguments.Parse("--copy-limit", ParseByteSize),
      .history = arguments.Has("--history"),
      .partition_time_zone = arguments.Find("--partition-time-zone").value_or("")};
  if (arguments.Has("--output")) options.output = arguments.Parse("--output", NormalizeUrl);
  if (arguments.Has("--format-version")) {
    options.format_version = arguments.Parse("--format-version", ParseFormatVersion);
  }
  return options;
}

void WriteMembers(const publish::Publication& publication, JsonWriter& json) {
  json.Member("delta_version", publication.delta_version)
      .Member("format_version", publication.metadata.format_version)
      .Member("data_files", publication.data_files)
      .Member("delete_files", publication.delete_files)
      .Member("copied_files", publication.copied_files)
      .Member("copied_bytes", publication.copied_bytes);
  json.Key("warnings").Array(publication.warnings);
}

}  // namespace tarn::cli
