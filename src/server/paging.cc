#include "server/paging.h"

#include <algorithm>

#include "base/error.h"
#include "base/hex.h"
#include "base/ids.h"
#include "base/text.h"
#include "catalog/names.h"

namespace tarn::server {

Paging::Paging(const Request& request) {
  const std::optional<std::string> token = request.Query("pageToken");
  if (const auto text = request.Query("pageSize")) {
    const size_t size = ParseInteger<size_t>(*text).value_or(0);
    if (size == 0) throw Error(ErrorCode::kInvalidArgument, "pageSize must be a positive integer");
    // The specification: without a pageToken, even an empty one, everything is returned.
    if (token) size_ = std::min(size, size_);
  }
  const auto after = FromHex(token.value_or(""));
  if (!after) {
    throw Error(ErrorCode::kInvalidArgument, "pageToken is not one that this server gave")
        .WithHint("begin again with an empty pageToken");
  }
  after_ = *after;
}

Paging::Page Paging::Cut(std::span<const std::string> sorted_names) const {
  return Take({std::ranges::upper_bound(sorted_names, after_), sorted_names.end()});
}

// One name more than a page tells whether another page follows.
metastore::Range Paging::Range() const {
  return {.after_key = catalog::FoldName(after_), .limit = static_cast<int64_t>(size_) + 1};
}

Paging::Page Paging::Take(std::span<const std::string> names) const {
  if (names.size() <= size_) return {.names = names};
  return {.names = names.first(size_), .next_token = ToHex(names[size_ - 1])};
}

Response EndPage(JsonWriter& out, const Paging::Page& page) {
  out.EndArray().Key("next-page-token");
  page.next_token ? out.Value(*page.next_token) : out.Raw("null");
  return JsonResponse(out.EndObject().Take());
}

}  // namespace tarn::server
