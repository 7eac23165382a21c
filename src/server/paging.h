// Iceberg REST's paging, over sorted names. A token is the last name of the page before, so that
// names which come or go between pages shift nothing.
#pragma once
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "base/json_writer.h"
#include "metastore/queries.h"
#include "server/http.h"

namespace tarn::server {

class Paging {
 public:
  // Reads pageToken and pageSize. Throws kInvalidArgument.
  explicit Paging(const Request& request);

  bool IsFirstPage() const { return after_.empty(); }

  struct Page {
    std::span<const std::string> names;
    std::optional<std::string> next_token;
  };
  // For all the names, sorted as they are spelled.
  Page Cut(std::span<const std::string> sorted_names) const;

  // For names in the metastore: what to ask it for, and the page of its answer.
  metastore::Range Range() const;
  Page Take(std::span<const std::string> names) const;

 private:
  std::string after_;
  size_t size_ = INT32_MAX;
};

// Ends a reply whose array of names is still open.
Response EndPage(JsonWriter& out, const Paging::Page& page);

}  // namespace tarn::server
