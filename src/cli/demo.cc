#include <array>

#include "base/url.h"
#include "catalog/home_secret.h"
#include "cli/serve.h"
#include "cli/verbs.h"
#include "publish/publisher.h"
#include "server/routes.h"

namespace tarn::cli {
namespace {

using std::literals::operator""sv;

struct EmbeddedFile {
  std::string_view path;
  std::string_view bytes;
};

// The build lists demo/table here, with the log last.
constexpr auto kTableFiles = std::to_array<EmbeddedFile>({
#include <demo_table.inc>
});

constexpr std::string_view kInstructions = R"(
The Delta table in {folder}
is served as the Iceberg table demo.orders: version {version}, {files} data files, {copies} copied.
Open {url} and sign in with the token below, or paste one of these into a client.
Ctrl-C stops the server.

PyIceberg:

from pyiceberg.catalog import load_catalog
catalog = load_catalog("tarn", type="rest", warehouse="main",
    uri="{uri}",
    token="{token}")
print(catalog.load_table("demo.orders").scan().to_arrow())

DuckDB:

CREATE SECRET tarn (TYPE iceberg, TOKEN '{token}');
ATTACH 'main' AS tarn (TYPE iceberg, SECRET tarn,
    ENDPOINT '{uri}');
SELECT region, sum(amount) FROM tarn.demo.orders GROUP BY region;

Spark:

spark-sql --packages org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:1.12.0 \
    --conf spark.sql.catalog.tarn=org.apache.iceberg.spark.SparkCatalog \
    --conf spark.sql.catalog.tarn.type=rest \
    --conf spark.sql.catalog.tarn.uri={uri} \
    --conf spark.sql.catalog.tarn.warehouse=main \
    --conf spark.sql.catalog.tarn.token={token} \
    -e 'SELECT region, sum(amount) FROM tarn.demo.orders GROUP BY region'

Trino, in etc/catalog/tarn.properties:

connector.name=iceberg
iceberg.catalog.type=rest
iceberg.rest-catalog.uri={uri}
iceberg.rest-catalog.warehouse=main
iceberg.rest-catalog.security=OAUTH2
iceberg.rest-catalog.oauth2.token={token}
fs.local.enabled=true
local.location=/
)";

// Files that are there stay, so a second run keeps whatever was committed since the first.
std::shared_ptr<const publish::Publication> UnpackAndPublish(const std::string& table) {
  const std::unique_ptr<ObjectStore> storage = OpenStorage();
  for (const EmbeddedFile& file : kTableFiles) {
    std::ignore = storage->PutIfAbsent(JoinUrl(table, file.path), file.bytes);
  }
  const SystemClock clock;
  return publish::Publisher(*storage, clock, {.table = table, .history = true}).Sync();
}

int Run(const Arguments& arguments) {
  const std::string home = HomeFolder(arguments);
  const std::string token = catalog::LoadHomeSecret(home, catalog::kAdminTokenFile);
  const std::string lake = NormalizeUrl(home + "/lake");
  const std::string table = JoinUrl(lake, "orders");
  const auto published = UnpackAndPublish(table);
  const auto instructions = [&](const std::string& url) {
    return fmt::format(
        kInstructions, fmt::arg("folder", SplitUrl(table).path),
        fmt::arg("version", published->delta_version), fmt::arg("files", published->data_files),
        fmt::arg("copies", published->copied_files), fmt::arg("token", token), fmt::arg("url", url),
        fmt::arg("uri", url + std::string(server::kIcebergRestPath)));
  };
  Serve({.home = home, .mounts = {{.catalog = "main", .schema = "demo", .url = lake}}},
        {.listen = arguments.Get("--listen")}, {}, LogLevel::kWarning, instructions);
  return 0;
}

}  // namespace

Verb DemoVerb() {
  return {.name = "demo",
          .summary = "Unpack a small Delta table, serve it, and print how to connect",
          .options = {HomeOption("~/.tarn/demo"), ListenOption()},
          .reads_environment = true,
          .examples = {"tarn demo", "tarn demo --home /tmp/demo --listen 127.0.0.1:9000"},
          .run = Run};
}

}  // namespace tarn::cli
