// One request, as the catalog sees it.
#pragma once
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/principal.h"
#include "metastore/queries.h"

namespace tarn::catalog {

struct Origin {
  std::string endpoint;  // such as "iceberg-rest/loadTable" or "sql"
  std::string peer;
  std::string request_id;
  // It is an engine that will touch the files itself, so external access applies.
  bool outside = false;
};

struct Caller {
  Principal principal;
  Origin origin;
  // What a repeat of the request is to be told. It is kept only if it has a key.
  metastore::Receipt receipt;
  bool receipt_kept = false;

  // What the next Ledger::Write records as applied, in its own transaction. Authorize adds each
  // write that it allows.
  struct Change {
    std::string action;
    std::string object;
    std::string detail;
  };
  std::vector<Change> changes;
  // What that write changes of the things that servers hold in memory: see changes.h.
  struct Announcement {
    std::string_view topic;  // a constant
    std::string key;
  };
  std::vector<Announcement> announced;
  // Changes::seen() when it was first authorised for that write.
  std::optional<int64_t> authorised_at;
  // That write runs these when it has ended, however it ended.
  std::vector<std::function<void()>> after_write;

  void Announce(std::string_view topic, std::string key) {
    announced.push_back({topic, std::move(key)});
  }

  // Describes the coming change more closely than its authorisation did. Never give it a secret.
  void Note(std::string action, std::string object, std::string detail = "") {
    changes.push_back({std::move(action), std::move(object), std::move(detail)});
  }
};

}  // namespace tarn::catalog
