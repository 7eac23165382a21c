// Lets tests write commits as the JSON that clients send.
#pragma once
#include <gmock/gmock.h>

#include <string>
#include <string_view>

#include "base/error.h"
#include "base/json.h"
#include "iceberg/table_commit.h"

namespace tarn::iceberg {

inline constexpr int64_t kTestNowMs = 1'700'000'000'000;
inline const Offer kTestOffer{"9c12d441-03fe-4693-9a96-a0705ddf69c1", "s3://b/t"};

// Reads JSON in which ' stands for ".
Json Quoted(std::string_view text);

// Has the columns id (1, a required long), at (2, a timestamp), name (3) and tags (4, a list of 5).
TableMetadata TestTable(int format_version = 2);

// Each takes the items of an array, as Quoted reads them.
TableCommit TestCommit(std::string_view updates, std::string_view requirements = "");

// Applies a commit that must change the table, and checks that the result reads back and loads.
TableMetadata After(const TableMetadata& base, std::string_view updates,
                    int64_t now_ms = kTestNowMs);

// An update that adds snapshot `id`, with that sequence number. `changes` are members to override.
std::string AddSnapshot(int64_t id, std::string_view changes = "");
std::string SetRef(std::string_view name, int64_t id, std::string_view type = "branch");

// Adds snapshots 1 to `count` to main, one commit each.
TableMetadata WithSnapshots(TableMetadata table, int count);

inline auto Fails(ErrorCode code, std::string_view text) {
  return testing::Throws<Error>(
      testing::AllOf(testing::Property(&Error::code, code),
                     testing::Property(&Error::what, testing::HasSubstr(std::string(text)))));
}

}  // namespace tarn::iceberg
