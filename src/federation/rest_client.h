// Reads another Iceberg REST catalog. Of its configuration only the prefix and the namespace
// separator are obeyed, so nothing that it says leads to another host, or changes the credentials.
#pragma once
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/ids.h"
#include "federation/session.h"
#include "iceberg/table_metadata.h"

namespace tarn::federation {

// Of one list.
inline constexpr size_t kMaxPages = 10'000;
inline constexpr size_t kMaxNames = 200'000;

// A namespace, as the remote spells it.
using Levels = std::vector<std::string>;

// What tells that a table is as it was.
struct TableVersion {
  std::string metadata_location;
  std::string etag;
  Fingerprint reply;
};

struct LoadedTable {
  TableVersion version;
  std::optional<iceberg::TableMetadata> metadata;  // absent if it is still the known version
  size_t bytes = 0;
};

// Safe to share between threads. Its calls block, and return nullopt for what the remote lacks.
// They throw kUnavailable for what may pass, and kCorrupt for a reply that breaks the protocol.
class RestClient {
 public:
  RestClient(Endpoint endpoint, std::function<bool()> is_stopping)
      : session_(std::move(endpoint), std::move(is_stopping)) {}

  // The end of the time that an operation has from now, or `times` that.
  Deadline NewDeadline(int times = 1) const;

  // The last levels of those directly beneath `parent`.
  std::optional<std::vector<std::string>> ListNamespaces(const Levels& parent, Deadline deadline);
  std::optional<StringMap> LoadProperties(const Levels& space, Deadline deadline);
  std::optional<std::vector<std::string>> ListTables(const Levels& space, Deadline deadline);
  // `known` is empty, or from an earlier load of this name.
  std::optional<LoadedTable> LoadTable(const Levels& space, const std::string& name,
                                       const TableVersion& known, Deadline deadline);

 private:
  struct Routes {
    std::string namespaces;  // the path that lists them
    std::string separator;   // encoded

    std::string Join(const Levels& levels) const;
    std::string PathOf(const Levels& levels) const { return namespaces + '/' + Join(levels); }
  };
  // Gives the name that an item of a list stands for, if it belongs there.
  using NameOf = std::function<std::optional<std::string>(const nlohmann::json& item)>;

  Routes LoadRoutes(Deadline deadline);
  std::optional<std::vector<std::string>> List(const std::string& path, const std::string& parent,
                                               std::string_view member, const NameOf& name_of,
                                               Deadline deadline);
  void Read(const HttpReply& reply, const std::function<void(const nlohmann::json&)>& read) const;

  Session session_;
  std::mutex mutex_;
  std::optional<Routes> routes_;
};

}  // namespace tarn::federation
