// Settings to paste into each engine. They name a service principal's id and secret by placeholders,
// and never hold the viewer's token.
import { type Child, fill, h } from "../dom";
import { type Path, quote, sqlName } from "../names";
import { card, note, snippet } from "../widgets";
import { isDelta, type Table } from "./description";

interface Target {
  uri: string;
  tokenUri: string;
  catalog: string;
  rest: Path; // the schema's levels, and the table
  location: string;
}

const CREDENTIAL = "CLIENT_ID:CLIENT_SECRET";

const doubled = (mark: string) => (text: string) =>
  mark + text.replaceAll(mark, mark + mark) + mark;
const [literal, name, backticked] = [doubled("'"), doubled('"'), doubled("`")];
const shellWord = (text: string) => `'${text.replaceAll("'", `'\\''`)}'`;
const python = (text: string) => JSON.stringify(text);
const snowflakeLiteral = (text: string) => literal(text.replaceAll("\\", "\\\\"));

// For an engine whose schemas do not nest.
const flatName = ({ rest }: Target) => `${name(rest.slice(0, -1).join("."))}.${name(rest.at(-1)!)}`;

function javaOptions({ uri, tokenUri, catalog }: Target): [string, string][] {
  return Object.entries({
    uri,
    warehouse: catalog,
    credential: CREDENTIAL,
    "oauth2-server-uri": tokenUri,
    scope: "all-apis",
  });
}

/** The cloud as Trino's settings and Iceberg's bundles name it. Local disk has none. */
function cloudOf(location: string): [system?: string, bundle?: string] {
  if (location.startsWith("file:")) return [];
  if (location.startsWith("abfs")) return ["azure", "azure"];
  return location.startsWith("gs:") ? ["gcs", "gcp"] : ["s3", "aws"];
}

function trinoStorage(location: string): string {
  const [system] = cloudOf(location);
  if (!system) return "fs.local.enabled=true\nlocal.location=/";
  return `iceberg.rest-catalog.vended-credentials-enabled=true\nfs.${system}.enabled=true`;
}

const trino = (t: Target) => [
  `# etc/catalog/tarn.properties
connector.name=iceberg
iceberg.catalog.type=rest
iceberg.rest-catalog.uri=${t.uri}
iceberg.rest-catalog.warehouse=${t.catalog.replaceAll("\\", "\\\\")}
iceberg.rest-catalog.nested-namespace-enabled=true
iceberg.rest-catalog.security=OAUTH2
iceberg.rest-catalog.oauth2.credential=${CREDENTIAL}
iceberg.rest-catalog.oauth2.server-uri=${t.tokenUri}
iceberg.rest-catalog.oauth2.scope=all-apis
${trinoStorage(t.location)}`,
  `SELECT * FROM tarn.${flatName(t)} LIMIT 10;`,
];

function spark(t: Target): string[] {
  const option = ([key, value]: [string, string]) =>
    `  --conf ${shellWord(`spark.sql.catalog.tarn.${key}=${value}`)}`;
  const [, bundle] = cloudOf(t.location);
  const packages = ["spark-runtime-4.1_2.13", ...(bundle ? [`${bundle}-bundle`] : [])];
  const lines = [
    `spark-sql --packages ${packages.map((own) => `org.apache.iceberg:iceberg-${own}:1.12.0`).join(",")}`,
    "  --conf spark.sql.catalog.tarn=org.apache.iceberg.spark.SparkCatalog",
    ...[["type", "rest"] as [string, string], ...javaOptions(t)].map(option),
  ];
  return [lines.join(" \\\n"), `SELECT * FROM tarn.${sqlName(t.rest)} LIMIT 10;`];
}

const snowflake = (t: Target) => [
  `CREATE CATALOG INTEGRATION tarn
  CATALOG_SOURCE = ICEBERG_REST
  TABLE_FORMAT = ICEBERG
  REST_CONFIG = (
    CATALOG_URI = ${snowflakeLiteral(t.uri)}
    CATALOG_NAME = ${snowflakeLiteral(t.catalog)}
    ACCESS_DELEGATION_MODE = VENDED_CREDENTIALS)
  REST_AUTHENTICATION = (
    TYPE = OAUTH
    OAUTH_TOKEN_URI = ${snowflakeLiteral(t.tokenUri)}
    OAUTH_CLIENT_ID = 'CLIENT_ID'
    OAUTH_CLIENT_SECRET = 'CLIENT_SECRET'
    OAUTH_ALLOWED_SCOPES = ('all-apis'))
  ENABLED = TRUE;`,
  `CREATE ICEBERG TABLE ${name(t.rest.at(-1)!)}
  CATALOG = 'tarn'
  CATALOG_NAMESPACE = ${snowflakeLiteral(t.rest.slice(0, -1).join("."))}
  CATALOG_TABLE_NAME = ${snowflakeLiteral(t.rest.at(-1)!)}
  AUTO_REFRESH = TRUE;`,
];

const duckdb = (t: Target) => [
  `CREATE SECRET tarn (TYPE iceberg, CLIENT_ID 'CLIENT_ID', CLIENT_SECRET 'CLIENT_SECRET',
  OAUTH2_SERVER_URI ${literal(t.tokenUri)}, OAUTH2_SCOPE 'all-apis');
ATTACH ${literal(t.catalog)} AS tarn (TYPE iceberg, SECRET tarn,
  ENDPOINT ${literal(t.uri)}${t.rest.length > 2 ? ", SUPPORT_NESTED_NAMESPACES true" : ""});
SELECT * FROM tarn.${flatName(t)} LIMIT 10;`,
];

const pyiceberg = (t: Target) => [
  `from pyiceberg.catalog import load_catalog

catalog = load_catalog("tarn", **{
    "type": "rest",
${javaOptions(t)
  .map(([key, value]) => `    ${python(key)}: ${python(value)},`)
  .join("\n")}
})
print(catalog.load_table((${t.rest.map(python).join(", ")})).scan(limit=10).to_arrow())`,
];

function flink(t: Target): string[] {
  // A database is one level, beneath the catalog's base.
  const base = t.rest.slice(0, -2).join(".");
  const options = javaOptions(t).concat(base ? [["base-namespace", base]] : []);
  return [
    `CREATE CATALOG tarn WITH (
  'type' = 'iceberg',
  'catalog-type' = 'rest',
${options.map(([key, value]) => `  ${literal(key)} = ${literal(value)}`).join(",\n")}
);
SELECT * FROM tarn.${t.rest.slice(-2).map(backticked).join(".")} LIMIT 10;`,
  ];
}

const ENGINES = {
  Trino: trino,
  Spark: spark,
  Snowflake: snowflake,
  DuckDB: duckdb,
  PyIceberg: pyiceberg,
  Flink: flink,
};

function caveat(engine: string, { location }: Target): Child {
  if (engine === "Snowflake") {
    return note(
      "Snowflake must reach this server by HTTPS, and the table must lie in cloud storage.",
    );
  }
  const [system] = cloudOf(location);
  if (!system)
    return note("The table lies on the server's disk: the engine needs it at the same path.");
  return (
    engine === "Trino" &&
    system === "s3" &&
    note("For MinIO, add s3.region, s3.endpoint and s3.path-style-access=true.")
  );
}

function grantsFor(table: Table): string {
  const unpublished = isDelta(table) && table.publication.size + table.copy.size === 0;
  return [
    "CREATE SERVICE PRINCIPAL engine;  -- prints CLIENT_ID and CLIENT_SECRET",
    `GRANT USE CATALOG ON CATALOG ${quote(table.path[0]!)} TO engine;`,
    `GRANT USE SCHEMA, EXTERNAL USE SCHEMA ON SCHEMA ${sqlName(table.path.slice(0, -1))} TO engine;`,
    `GRANT SELECT ON TABLE ${table.name} TO engine;`,
    ...(unpublished ? [`ALTER TABLE ${table.name} START PUBLISHING;`] : []),
  ].join("\n");
}

export function connectTab(table: Table): Child {
  // The copy may lie in another kind of storage than the table.
  const isCopyServed = table.copy.size > 0 && table.publication.size === 0;
  const target: Target = {
    uri: new URL("api/2.1/unity-catalog/iceberg-rest", location.href).href,
    tokenUri: new URL("oidc/v1/token", location.href).href,
    catalog: table.path[0]!,
    rest: table.path.slice(1),
    location:
      (isCopyServed ? table.copy.get("Copy location") : table.details.get("Location")) ?? "",
  };
  const settings = h("div", { class: "settings" });
  const buttons = Object.entries(ENGINES).map(([engine, texts]) => {
    const onclick = () => {
      for (const other of buttons) other.setAttribute("aria-pressed", String(other === button));
      fill(settings, caveat(engine, target), texts(target).map(snippet));
    };
    const button: HTMLButtonElement = h("button", { onclick }, engine);
    return button;
  });
  buttons[0]!.click();
  return [
    card("1. Give the engine a principal", snippet(grantsFor(table))),
    card("2. Paste its settings", h("div", { class: "choices" }, buttons), settings),
  ];
}
